/* Writes out the keys that a spec states once and needs in several places. This happens after each
 * file, so that a file which extends it can override or delete any of them. */
#include "spec/load.h"

#include "support/match.h"
#include "support/value.h"

#include <stdint.h>
#include <string.h>

static json_t *member_of(const json_t *root, const char *section, const char *key)
{
    return json_object_get(json_object_get(root, section), key);
}

static json_t *with_side(struct load *load, json_t *value, const char *side)
{
    static const char placeholder[] = "{side}";
    const char *path = json_string_value(value);
    const char *place = side && path ? strstr(path, placeholder) : NULL;
    if (!place)
        return value;
    json_t *filled = json_string(arena_printf(load->arena, "%.*s%s%s", (int)(place - path), path,
                                              side, place + strlen(placeholder)));
    places_set(load->places, filled, NULL, places_get(load->places, value, NULL));
    return filled;
}

static void report_unknown_shape(struct load *load, json_t *shapes, const json_t *entry)
{
    const char *name = get_string(entry, "shape");
    if (load->incomplete || load_has_given_up(load))
        return;
    diag_error(load->diag, places_get_value(load->places, entry, "shape"),
               "\"shapes\" has no \"%s\" before this point", name);
    if (!json_object_get(shapes, name))
        diag_suggest(load->diag, suggest_key(name, shapes));
}

/* Gives an entry those keys of its "shape" that it lacks. The schema reports a wrong type. */
static void copy_shape(struct load *load, json_t *shapes, json_t *entry, const char *side)
{
    const char *key = get_string(entry, "shape");
    if (!key)
        return;
    json_t *shape = json_object_get(shapes, key), *value;
    if (!shape || json_object_get(shape, "shape")) {
        report_unknown_shape(load, shapes, entry);
        shape = NULL;
    }
    json_object_foreach (shape, key, value) {
        if (json_object_get(entry, key))
            continue;
        json_object_set(entry, key, with_side(load, value, side));
        places_set(load->places, entry, key, places_get(load->places, shape, key));
    }
    json_object_del(entry, "shape");
}

static void copy_shapes(struct load *load, json_t *root)
{
    json_t *shapes = json_object_get(root, "shapes"), *entry;
    const char *key;
    size_t i;
    json_object_foreach (shapes, key, entry)
        copy_shape(load, shapes, entry, NULL);
    json_array_foreach (member_of(root, "checks", "ranges"), i, entry)
        copy_shape(load, shapes, entry, NULL);
    json_object_foreach (member_of(root, "parameters", "rules"), key, entry) {
        json_t *box = json_object_get(entry, "box");
        const char *side = get_string(box, "side");
        if (!get_string(box, "shape"))
            continue;
        copy_shape(load, shapes, box, side);
        if (side)
            json_object_del(box, "side");
    }
}

static bool has_rule(json_t *rules, const char *place)
{
    const char *key;
    json_t *rule;
    json_object_foreach (rules, key, rule)
        if (glob_match(key, place))
            return true;
    return false;
}

/* A rule's length is one sibling or a small number; that of a callback may also be a product. */
static bool suits_a_rule(const json_t *length)
{
    return json_is_string(length)
               ? text_is_identifier(json_string_value(length))
               : json_integer_value(length) > 0 && json_integer_value(length) <= INT16_MAX;
}

/* A rule that a file wrote, changed or deleted stays as it is. */
static void imply_rule(struct load *load, json_t *section, const char *place, const json_t *type,
                       json_t *length)
{
    json_t *rules = json_object_get(section, "rules"), *rule = json_object_get(rules, place);
    const json_t *earlier = json_object_get(load->implied_lengths, place);
    if (earlier ? json_object_get(rule, "length") != earlier : has_rule(rules, place))
        return;
    if (!rule) {
        rule = json_pack("{sbsO*sO*}", "optional", true, "since", json_object_get(type, "since"),
                         "until", json_object_get(type, "until"));
        places_set(load->places, rule, NULL, places_get(load->places, length, NULL));
        if (!rules)
            json_object_set(section, "rules", rules = json_object());
        json_object_set(rules, place, rule);
    }
    json_object_set(rule, "length", length);
    json_object_set(load->implied_lengths, place, length);
}

static void copy_callback_lengths(struct load *load, json_t *root)
{
    json_t *section = json_object_get(root, "parameters"), *type, *length;
    const char *name, *argument;
    if (!json_is_object(section))
        return;
    if (!load->implied_lengths)
        load->implied_lengths = json_object();
    json_object_foreach (member_of(root, "callbacks", "types"), name, type)
        json_object_foreach (json_object_get(type, "lengths"), argument, length)
            if (suits_a_rule(length))
                imply_rule(load, section, arena_printf(load->arena, "%s.%s", name, argument), type,
                           length);
}

void spec_keep_shapes(struct load *load, const json_t *base, const json_t *over)
{
    json_t *shapes = json_object_get(over, "shapes"), *shape;
    const char *name;
    json_object_foreach (shapes, name, shape) {
        if (!json_is_object(shape) || !member_of(base, "shapes", name) || load_has_given_up(load))
            continue;
        diag_error(load->diag, places_get(load->places, shapes, name),
                   "the shape \"%s\" is inherited, and its rules have their copies already", name);
        diag_mend(load->diag, "give yours another name, or override the keys of those rules");
    }
}

void spec_imply(struct load *load, json_t *root)
{
    copy_shapes(load, root);
    copy_callback_lengths(load, root);
}
