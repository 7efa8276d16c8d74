#include "diff/shape.h"

static void add_shape(struct text *text, const json_t *type);

static void add_function(struct text *text, const json_t *function)
{
    const json_t *parameters = json_object_get(function, "parameters");
    text_add(text, "(");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *type = json_object_get(json_array_get(parameters, i), "type");
        if (member_is(type, "kind", "array")) {
            text_add(text, "*");
            type = json_object_get(type, "element");
        }
        add_shape(text, type);
        text_add(text, ",");
    }
    text_add(text, get_flag(function, "variadic") ? "...)" : ")");
    add_shape(text, json_object_get(function, "result"));
}

static void add_shape(struct text *text, const json_t *type)
{
    const char *tag = get_string(type, member_is(type, "kind", "enum") ? "enum" : "record");
    if (json_object_get(type, "result")) {
        add_function(text, type);
    } else if (member_is(type, "kind", "pointer")) {
        text_add(text, "*");
        add_shape(text, json_object_get(type, "pointee"));
    } else if (member_is(type, "kind", "array")) {
        text_printf(text, "[%" JSON_INTEGER_FORMAT "]", get_integer(type, "length"));
        add_shape(text, json_object_get(type, "element"));
    } else if (tag) {
        text_printf(text, "%s %s", get_string(type, "kind"), tag);
    } else {
        text_printf(text, "%s %s%" JSON_INTEGER_FORMAT, get_flag(type, "signed") ? "signed" : "",
                    get_string(type, "kind"), get_integer(type, "size"));
    }
}

const char *type_shape(struct arena *arena, const json_t *type)
{
    struct text text = {.arena = arena};
    add_shape(&text, type);
    return text_string(&text);
}

struct flattening {
    struct arena *arena;
    const json_t *records;
    json_t *fields;
};

static void flatten(const struct flattening *into, const json_t *record, const char *prefix,
                    json_int_t base)
{
    const json_t *fields = json_object_get(record, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        json_t *field = json_array_get(fields, i);
        const json_t *type = json_object_get(field, "type");
        const char *name = arena_printf(into->arena, "%s%s", prefix, get_string(field, "name"));
        json_int_t offset = base + get_integer(field, "offset");
        if (get_flag(type, "anonymous") && get_flag(type, "record")) {
            flatten(into, json_object_get(into->records, get_string(type, "record")),
                    get_flag(field, "name") ? arena_printf(into->arena, "%s.", name) : prefix,
                    offset);
        } else if (get_flag(field, "name")) {
            json_t *flat = json_copy(field);
            set_string(flat, "name", name);
            set_integer(flat, "offset", offset);
            json_array_append_new(into->fields, flat);
        }
    }
}

json_t *flat_fields(struct arena *arena, const json_t *records_by_name, const json_t *record)
{
    struct flattening into = {arena, records_by_name, json_array()};
    flatten(&into, record, "", 0);
    return into.fields;
}
