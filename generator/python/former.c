/* Keeps the names that a module had when it was generated from an older header. */
#include "python/python.h"

#include <string.h>

static void add_former_keyword(struct python *python, const char *key, const json_t *now)
{
    struct arena *arena = python->pass->arena;
    const char *dot = strchr(key, '.');
    const json_t *member =
        json_object_get(python->members, arena_strndup(arena, key, (size_t)(dot - key)));
    json_t *row = get_named(json_object_get(json_object_get(member, "function"), "rows"),
                            json_string_value(now));
    if (row)
        set_string(row, "former_name", dot + 1);
}

/* An entry does nothing under a header that still has the name, or lacks what it became. */
void python_add_former_names(struct python *python)
{
    const char *name = NULL;
    json_t *now = NULL;
    json_object_foreach (json_object_get(python->section, "former"), name, now) {
        if (json_is_integer(now)) {
            if (!pass_find_constant(python->pass, name))
                append_to(python->output, "integers",
                          json_pack("{sssO}", "name", name, "value", now));
        } else if (strchr(name, '.')) {
            add_former_keyword(python, name, now);
        } else {
            const json_t *member = json_object_get(python->members, json_string_value(now));
            if (json_object_get(member, "class"))
                python_add_member(python, name, "class", json_object_get(member, "class"));
        }
    }
}
