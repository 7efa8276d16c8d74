/* Builds one tree from the files of a spec: objects merge, null deletes, the rest replaces. */
#include "spec/load.h"

#include "support/match.h"

#include <string.h>

/* An object is not a note, so a function or parameter of that name can still have an entry. */
static bool is_note(const char *key, const json_t *value)
{
    return strcmp(key, "note") == 0 && (json_is_string(value) || json_is_array(value));
}

/* `value` as it stands in the merged tree, in the place of `inherited`, which may be NULL. */
static json_t *merged(struct load *load, json_t *inherited, json_t *value)
{
    if (json_is_object(value)) {
        json_t *object = json_is_object(inherited) ? inherited : json_object();
        spec_merge(load, object, value);
        return object;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set(value, i, merged(load, NULL, json_array_get(value, i)));
    return value;
}

static void delete_key(struct load *load, json_t *base, const char *key, struct location at)
{
    if (json_object_del(base, key) == 0 || load->incomplete || load_has_given_up(load))
        return;
    diag_error(load->diag, at, "null deletes an inherited key, but \"%s\" is not inherited", key);
    const char *likely = suggest_key(key, base);
    if (likely)
        diag_suggest(load->diag, likely);
    else
        diag_mend(load->diag, "leave the key out");
}

void spec_merge(struct load *load, json_t *base, json_t *over)
{
    places_set(load->places, base, NULL, places_get(load->places, over, NULL));
    const char *key;
    json_t *value;
    json_object_foreach (over, key, value) {
        struct location at = places_get(load->places, over, key);
        if (json_is_null(value)) {
            delete_key(load, base, key, at);
        } else if (!is_note(key, value)) {
            json_object_set_nocheck(base, key, merged(load, json_object_get(base, key), value));
            places_set(load->places, base, key, at);
        }
    }
}

void spec_sort(struct arena *arena, json_t *node)
{
    for (size_t i = 0; i < json_array_size(node); i++)
        spec_sort(arena, json_array_get(node, i));

    struct strings keys = {0};
    const char *key;
    json_t *value;
    json_object_foreach (node, key, value)
        strings_add(arena, &keys, arena_strdup(arena, key));
    strings_sort(&keys);
    /* Jansson iterates in the order of insertion. */
    for (size_t i = 0; i < keys.count; i++) {
        value = json_incref(json_object_get(node, keys.items[i]));
        json_object_del(node, keys.items[i]);
        json_object_set_new_nocheck(node, keys.items[i], value);
        spec_sort(arena, value);
    }
}
