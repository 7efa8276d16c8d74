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

static json_t *former_type(struct python *python, const json_t *entry)
{
    const char *name = get_string(entry, "type");
    json_t *type =
        strcmp(name, "char") == 0
            ? json_pack("{sssi}", "kind", "int", "size", 1)
            : json_copy(json_object_get(pass_typedef(python->pass, name, entry), "type"));
    if (type && strcmp(name, "char") != 0)
        set_string(type, "typedef", name);
    json_int_t length = get_integer(entry, "length");
    if (type && length)
        type = json_pack("{sssOsIsI}", "kind", "array", "element", type, "length", length, "size",
                         length * get_integer(type, "size"));
    return type ? python_type(python, type, NULL) : NULL;
}

bool python_is_former_field(const struct python *python, const char *owner, const char *name)
{
    const json_t *entry = json_object_get(json_object_get(python->section, "former"),
                                          arena_printf(python->pass->arena, "%s.%s", owner, name));
    return json_is_object(entry) && pass_applies(python->pass, entry);
}

void python_add_former_fields(struct python *python, json_t *row)
{
    const char *owner = arena_printf(python->pass->arena, "%s.", get_string(row, "id")),
               *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(python->section, "former"), key, entry) {
        if (!json_is_object(entry) || !text_starts_with(key, owner) ||
            !pass_applies(python->pass, entry))
            continue;
        const char *name = key + strlen(owner);
        json_t *type = former_type(python, entry);
        json_int_t offset = get_integer(entry, "offset");
        if (!type || offset > get_integer(row, "size") - get_integer(type, "size")) {
            pass_error(python->pass, entry, "%s is no field that fits in its struct", key);
            continue;
        }
        append_to(
            row, "fields",
            json_pack("{sssssOsI}", "c_name", name, "name", name, "type", type, "offset", offset));
    }
}

/* An entry does nothing under a header that still has the name, or lacks what it became. */
void python_add_former_names(struct python *python)
{
    const char *name = NULL;
    json_t *now = NULL;
    json_object_foreach (json_object_get(python->section, "former"), name, now) {
        if (json_is_object(now))
            continue; /* a field, which was added with its struct */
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
