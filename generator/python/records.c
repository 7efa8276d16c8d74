/* The fields of a record's class. Those of anonymous members become the record's own. */
#include "python/python.h"

#include <string.h>

static json_t *field_type(struct python *python, const json_t *type, const json_t *rule,
                          const char *hint)
{
    const json_t *pointee = json_object_get(type, "pointee");
    const char *as = get_string(rule, "as");
    if (as && strcmp(as, "memory") == 0 && is_kind(pointee, "pointer"))
        return python_list_type(python, python_plain_type(python, as));
    if (as)
        return python_plain_type(python, as);
    if (!pointee || is_handle(type) || is_char(pointee) ||
        (is_kind(pointee, "pointer") && !is_handle(pointee)))
        return python_type(python, type, hint);
    return python_list_type(python, python_type(python, pointee, NULL));
}

static void collect(struct python *python, json_t *row, const json_t *record, json_int_t base)
{
    const char *owner = get_string(row, "id");
    size_t i = 0;
    json_t *field = NULL;
    json_array_foreach (json_object_get(record, "fields"), i, field) {
        const json_t *type = json_object_get(field, "type");
        const char *name = get_string(field, "name");
        json_int_t offset = base + get_integer(field, "offset");
        if (get_flag(field, "anonymous")) {
            collect(python, row, pass_find_record(python->pass, get_string(type, "record")),
                    offset);
            continue;
        }
        if (json_object_get(field, "bits") || python_is_former_field(python, owner, name))
            continue;
        json_t *rule = python_rule_for_type(python, owner, name, type, is_kind(type, "pointer"));
        json_t *shown =
            field_type(python, type, rule, arena_printf(python->pass->arena, "%s_%s", owner, name));
        if (shown)
            append_to(row, "fields",
                      json_pack("{sssssOsIsO*}", "c_name", name, "name",
                                python_identifier(python, name), "type", shown, "offset", offset,
                                "rule", rule));
    }
}

static void apply_rule(struct python *python, json_t *fields, size_t index, const char *owner)
{
    json_t *field = json_array_get(fields, index);
    json_t *rule = json_object_get(field, "rule");
    int length = python_distance(python, fields, index, owner, json_object_get(rule, "length"));
    int data = python_distance(python, fields, index, owner, json_object_get(rule, "data"));
    if (length)
        set_integer(field, "length", length);
    if (data && !get_flag(json_object_get(field, "type"), "callback")) {
        pass_error(python->pass, rule, "only a function pointer has \"data\"");
    } else if (data) {
        set_integer(field, "data", data);
        set_flag(json_array_get(fields, index + data), "is_data", true);
    }
    set_flag(field, "writable", member_is(rule, "direction", "fill"));
    python_apply_shared_rule(python, fields, index, owner, rule);
    json_object_del(field, "rule");
}

static bool is_counted_list(const json_t *field)
{
    return python_is(json_object_get(field, "type"), "list") && get_flag(field, "length");
}

/* A record has one pair at most: two neighbouring lists with the same length. */
static bool add_pair(json_t *row, size_t index)
{
    const json_t *fields = json_object_get(row, "fields");
    json_t *first = json_array_get(fields, index), *second = json_array_get(fields, index + 1);
    if (get_flag(row, "is_paired") || !is_counted_list(first) || !is_counted_list(second) ||
        get_integer(first, "length") != get_integer(second, "length") + 1)
        return false;
    json_object_set_new(row, "pair", json_pack("[OO]", first, second));
    set_flag(row, "is_paired", true);
    return true;
}

/* From the section's "fields". */
static void apply_manner(struct python *python, json_t *row, size_t index)
{
    json_t *field = json_array_get(json_object_get(row, "fields"), index);
    const char *key = NULL,
               *place = arena_printf(python->pass->arena, "%s.%s", get_string(row, "id"),
                                     get_string(field, "c_name"));
    json_t *manner =
        python_best_match(python, json_object_get(python->section, "fields"), place, &key);
    const json_t *type = json_object_get(field, "type");
    if (!manner)
        return;
    bool fits = member_is(manner, "is", "text")      ? python_is(type, "bytes")
                : member_is(manner, "is", "counted") ? is_counted_list(field)
                : member_is(manner, "is", "paired")
                    ? add_pair(row, index)
                    : python_is(type, "int") || python_is(type, "record");
    if (!fits)
        pass_error(python->pass, manner, "%s cannot be \"%s\"", place, get_string(manner, "is"));
    set_string(field, "manner", text_upper(python->pass->arena, get_string(manner, "is")));
    set_flag(python->used_rules, key, true);
}

/* Appends a row for a field of a nested struct, such as "extent.width", unless it has one. */
static json_t *add_inner(struct python *python, json_t *row, const char *path)
{
    json_t *fields = json_object_get(row, "fields"), *field = get_named(fields, path);
    if (field || !path)
        return field;
    json_int_t offset = 0;
    const json_t *type = row;
    for (const char *at = path; type && *at; at += *at == '.') {
        const char *name = arena_strndup(python->pass->arena, at, strcspn(at, "."));
        field = get_named(json_object_get(type, "fields"), name);
        offset += get_integer(field, "offset");
        type = json_object_get(field, "type");
        at += strlen(name);
    }
    if (!type)
        return NULL;
    field = json_pack("{sssssOsIsb}", "c_name", path, "name", path, "type", type, "offset", offset,
                      "is_inner", true);
    json_array_append_new(fields, field);
    set_integer(row, "inner", get_integer(row, "inner") + 1);
    return field;
}

/* A rule for "OWNER.nested.pointer" bounds that pointer by fields outside its own struct. */
static void add_inner_fields(struct python *python, json_t *row)
{
    const char *owner = arena_printf(python->pass->arena, "%s.", get_string(row, "id"));
    const char *key = NULL, *name = NULL;
    json_t *rule = NULL, *value = NULL;
    json_object_foreach (json_object_get(python->section, "rules"), key, rule) {
        if (!text_starts_with(key, owner) || !strchr(key + strlen(owner), '.') ||
            !pass_applies(python->pass, rule))
            continue;
        json_t *field = add_inner(python, row, key + strlen(owner));
        if (!field)
            continue;
        json_object_set(field, "rule", rule);
        set_flag(python->used_rules, key, true);
        json_object_foreach (json_object_get(rule, "box"), name, value)
            add_inner(python, row, json_string_value(value));
        json_object_foreach (json_object_get(rule, "when"), name, value)
            add_inner(python, row, name);
    }
}

void python_add_fields(struct python *python, json_t *row, const json_t *record)
{
    collect(python, row, record, 0);
    python_add_former_fields(python, row);
    json_t *fields = json_object_get(row, "fields");
    set_integer(row, "count", (json_int_t)json_array_size(fields));
    add_inner_fields(python, row);
    for (size_t i = 0; i < json_array_size(fields); i++)
        apply_rule(python, fields, i, get_string(row, "id"));
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (!get_flag(json_array_get(fields, i), "is_inner"))
            apply_manner(python, row, i);
}
