/* Finds the spec's rule for a parameter or field, and holds the helpers that apply one. */
#include "python/python.h"

#include "support/match.h"

#include <string.h>

json_t *python_best_match(const struct python *python, json_t *by_pattern, const char *name,
                          const char **best)
{
    const char *key = NULL;
    json_t *value = NULL;
    *best = NULL;
    json_object_foreach (by_pattern, key, value)
        if (glob_match(key, name) && pass_applies(python->pass, value) &&
            (!*best || glob_weight(key) > glob_weight(*best)))
            *best = key;
    return *best ? json_object_get(by_pattern, *best) : NULL;
}

json_t *python_rule(struct python *python, const char *owner, const char *name)
{
    const char *key = NULL;
    const char *place = arena_printf(python->pass->arena, "%s.%s", owner, name);
    json_t *rule =
        python_best_match(python, json_object_get(python->section, "rules"), place, &key);
    set_flag(python->places, place, true);
    if (rule)
        set_flag(python->used_rules, key, true);
    return rule;
}

json_t *python_rule_for_type(struct python *python, const char *owner, const char *name,
                             const json_t *type, bool is_pointer)
{
    const json_t *row =
        is_handle(type) && !pointee_of(type) ? python_type(python, type, NULL) : NULL;
    bool is_memory = get_flag(json_object_get(row, "speaks"), "device_memory");
    return is_pointer || is_memory ? python_rule(python, owner, name) : NULL;
}

/* A spec that extends another may leave out functions that its rules are about. */
static bool is_about_a_skipped_function(const struct python *python, const char *key)
{
    const char *owner = arena_strndup(python->pass->arena, key, strcspn(key, "."));
    const char *name = NULL;
    json_t *skipped = NULL;
    json_object_foreach (python->pass->skipped, name, skipped)
        if (glob_match(owner, name))
            return true;
    return false;
}

void python_report_unused_rules(struct python *python)
{
    const char *key = NULL;
    json_t *rule = NULL;
    json_object_foreach (json_object_get(python->section, "rules"), key, rule) {
        if (get_flag(python->used_rules, key) || get_flag(rule, "optional") ||
            !pass_applies(python->pass, rule) || is_about_a_skipped_function(python, key))
            continue;
        pass_unused(python->pass, rule,
                    arena_printf(python->pass->arena,
                                 "no pointer parameter or field takes its rule from \"%s\"", key));
        diag_suggest(python->pass->diag, suggest_key(key, python->places));
    }
    json_object_foreach (json_object_get(python->section, "fields"), key, rule)
        if (!get_flag(python->used_rules, key) && pass_applies(python->pass, rule))
            pass_unused(python->pass, rule,
                        arena_printf(python->pass->arena, "no field matches \"%s\"", key));
}

int python_distance(struct python *python, const json_t *items, size_t from, const char *owner,
                    const json_t *name)
{
    if (!json_is_string(name))
        return 0;
    struct suggestion suggestion = {.wanted = json_string_value(name)};
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *candidate = get_string(json_array_get(items, i), "c_name");
        if (i == from)
            continue;
        if (glob_match(suggestion.wanted, candidate))
            return (int)i - (int)from;
        suggestion_offer(&suggestion, candidate);
    }
    pass_error(python->pass, name, "%s has no other \"%s\"", owner, suggestion.wanted);
    diag_suggest(python->pass->diag, suggestion.best);
    return 0;
}

static json_t *make_box(struct python *python, const json_t *items, size_t index, const char *owner,
                        json_t *rule)
{
    json_t *box = json_object(), *value = NULL;
    const char *key = NULL;
    const json_t *edges = json_object_get(rule, "box");
    if (!json_object_get(edges, "width") || json_object_get(edges, "side"))
        pass_error(python->pass, edges, "a box needs a \"width\", or a \"shape\" and its \"side\"");
    json_object_foreach ((json_t *)edges, key, value) {
        int distance = python_distance(python, items, index, owner, value);
        append_to(box, "edges", json_pack("{sssi}", "name", key, "distance", distance));
    }
    json_object_foreach (json_object_get(rule, "when"), key, value) {
        set_integer(box, "tag", python_distance(python, items, index, owner, json_string(key)));
        if (json_array_size(value) > 2)
            pass_error(python->pass, value, "a box applies for one constant or two, not more");
        json_t *values = json_array();
        json_object_set_new(box, "tag_values", values);
        for (size_t i = 0; i < 2; i++) {
            const json_t *name =
                json_is_array(value) ? json_array_get(value, i % json_array_size(value)) : value;
            const json_t *constant = pass_constant(python->pass, json_string_value(name), name);
            json_array_append_new(values,
                                  json_pack("{sI}", "value", get_integer(constant, "value")));
        }
    }
    return box;
}

/* A struct may name its kernel in a second field, of the type that passes for the first's.
 * An address right after the arguments is another way to pass them. */
static void link_kernel(struct python *python, json_t *items, size_t index, const char *owner,
                        const json_t *name)
{
    json_t *row = json_array_get(items, index), *other = NULL;
    int distance = python_distance(python, items, index, owner, name);
    if (!distance)
        return;
    json_t *kernel = json_array_get(items, index + distance);
    const json_t *type = json_object_get(kernel, "type");
    if (!python_is(json_object_get(row, "type"), "arguments") ||
        !(python_is(type, "handle") || python_is(type, "address"))) {
        pass_error(python->pass, name,
                   "\"kernel\" is for a kernel's arguments, and names a handle or an address");
        return;
    }
    set_integer(row, "kernel", distance);
    set_flag(kernel, "is_kernel", true);
    const json_t *next = json_object_get(json_array_get(items, index + 1), "type");
    set_flag(row, "or_next", python_is(next, "address"));
    size_t i = 0;
    json_array_foreach (items, i, other) {
        if (json_object_get(other, "type") == json_object_get(type, "element")) {
            set_integer(row, "other_kernel", (json_int_t)i - (json_int_t)index);
            set_flag(other, "is_kernel", true);
        }
    }
}

void python_apply_shared_rule(struct python *python, json_t *items, size_t index, const char *owner,
                              json_t *rule)
{
    json_t *row = json_array_get(items, index);
    if (json_object_get(rule, "box"))
        json_object_set_new(row, "box", make_box(python, items, index, owner, rule));
    if (json_object_get(rule, "unit"))
        set_integer(row, "unit", get_integer(rule, "unit"));
    link_kernel(python, items, index, owner, json_object_get(rule, "kernel"));
}

void python_set_word(struct python *python, json_t *row, const char *key, const char *word)
{
    set_string(row, key, text_upper(python->pass->arena, word));
    json_object_set_new(row, "is", json_pack("{sb}", word, true));
}

bool python_is(const json_t *row, const char *word)
{
    return get_flag(json_object_get(row, "is"), word);
}

const char *python_identifier(struct python *python, const char *name)
{
    static const char keywords[] = " False None True and as assert async await class def del elif "
                                   "except finally from global import in is lambda nonlocal not or "
                                   "pass raise try with yield ";
    struct arena *arena = python->pass->arena;
    return strstr(keywords, arena_printf(arena, " %s ", name)) ? arena_printf(arena, "%s_", name)
                                                               : name;
}
