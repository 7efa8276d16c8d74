/* The fields of a record's class. Those of anonymous members become the record's own. */
#include "python/python.h"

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
        if (json_object_get(field, "bits"))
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

void python_add_fields(struct python *python, json_t *row, const json_t *record)
{
    collect(python, row, record, 0);
    python_add_former_fields(python, row);
    json_t *fields = json_object_get(row, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++)
        apply_rule(python, fields, i, get_string(row, "id"));
}
