/* Adds what the templates of `cushim run` need to the model, under "run":
 *   functions: [{name, family, variants, declarations, arguments, lookup, frequent, uses,
 *               words, traced}]
 *   types:     [{id, form, size, item, members: [{name, type, value}]}], each after those it uses
 * `words` are the arguments as C text of 64 bits each, and `traced` says how to print them. */
#include "bind/bind.h"
#include "support/match.h"

#include <string.h>

struct tables {
    struct pass *pass;
    const json_t *section; /* the spec's "parameters" */
    json_t *output, *described;
};

static const char *describe(struct tables *tables, const json_t *type);

static const char *add_type(struct tables *tables, const char *id, const char *form,
                            json_int_t size, const char *item, json_t *members)
{
    if (!get_flag(tables->described, id))
        append_to(tables->output, "types",
                  json_pack("{ss ss sI ss so}", "id", id, "form", form, "size", size, "item",
                            item ? item : "", "members", members ? members : json_array()));
    set_flag(tables->described, id, true);
    return id;
}

static const char *add_scalar(struct tables *tables, const char *form, json_int_t size)
{
    return add_type(tables, arena_printf(tables->pass->arena, "%s_%lld", form, size), form, size,
                    NULL, NULL);
}

static void add_member(json_t *members, const char *name, const char *type, json_int_t value)
{
    json_array_append_new(members,
                          json_pack("{ss ss sI}", "name", name, "type", type, "value", value));
}

static const char *describe_enum(struct tables *tables, const json_t *type)
{
    const char *name = get_string(type, "enum");
    const char *id = arena_printf(tables->pass->arena, "enum_%s", name);
    if (get_flag(tables->described, id))
        return id;
    json_t *members = json_array(), *value;
    size_t i;
    json_array_foreach (json_object_get(pass_find_enum(tables->pass, name), "values"), i, value)
        add_member(members, get_string(value, "name"), "", get_integer(value, "value"));
    return add_type(tables, id, "ENUM", get_integer(type, "size"), NULL, members);
}

static bool is_padding(const char *name)
{
    return text_starts_with(name, "reserved") || text_starts_with(name, "pad") || *name == '_';
}

/* Nothing says which member of a union is meant, so it is shown as its bytes. */
static const char *describe_record(struct tables *tables, const json_t *type)
{
    const char *name = get_string(type, "record");
    const char *id = arena_printf(tables->pass->arena, "record_%s", name);
    const json_t *record = pass_find_record(tables->pass, name);
    if (get_flag(tables->described, id))
        return id;
    json_t *members = json_array(), *field;
    size_t i;
    json_array_foreach (json_object_get(record, "fields"), i, field)
        if (!get_flag(record, "union") && !get_flag(field, "bits") &&
            !is_padding(get_string(field, "name")))
            add_member(members, get_string(field, "name"),
                       describe(tables, json_object_get(field, "type")),
                       get_integer(field, "offset"));
    json_int_t size = get_integer(type, "size");
    return json_array_size(members) ? add_type(tables, id, "RECORD", size, NULL, members)
                                    : add_scalar(tables, "BYTES", size);
}

static bool is_byte(const json_t *type)
{
    return member_is(type, "kind", "int") && get_integer(type, "size") == 1;
}

static bool is_address(const struct tables *tables, const json_t *type)
{
    const char *name = get_string(type, "typedef");
    const json_t *rule =
        name ? json_object_get(json_object_get(tables->section, "types"), name) : NULL;
    return member_is(type, "kind", "pointer") || member_is(rule, "protocol", "device_memory");
}

static const char *describe(struct tables *tables, const json_t *type)
{
    json_int_t size = get_integer(type, "size");
    const json_t *element = json_object_get(type, "element");
    if (member_is(type, "kind", "enum"))
        return describe_enum(tables, type);
    if (member_is(type, "kind", "record"))
        return describe_record(tables, type);
    if (member_is(type, "kind", "array") && !is_byte(element)) {
        const char *item = describe(tables, element);
        return add_type(tables, arena_printf(tables->pass->arena, "%s_in_%lld", item, size),
                        "ARRAY", size, item, NULL);
    }
    if (is_address(tables, type))
        return add_scalar(tables, type_is(type, "const char *") ? "TEXT" : "ADDRESS", size);
    if (member_is(type, "kind", "int") || member_is(type, "kind", "bool"))
        return add_scalar(tables, get_flag(type, "signed") ? "SIGNED" : "UNSIGNED", size);
    return add_scalar(tables, member_is(type, "kind", "float") ? "FLOAT" : "BYTES", size);
}

/* Counted from 1; 0 if it has no such parameter. */
static json_int_t position_of(const json_t *function, const char *name)
{
    json_t *parameter;
    size_t i;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter)
        if (name && member_is(parameter, "name", name))
            return (json_int_t)i + 1;
    return 0;
}

/* A string is a value, and so is a list of addresses whose length nobody knows. */
static bool is_followed(const json_t *parameter)
{
    const json_t *type = json_object_get(parameter, "type");
    if (type_is(type, "void **") && member_is(parameter, "direction", "in"))
        return get_flag(parameter, "length");
    return get_flag(parameter, "direction") && get_integer(type_pointee(type), "size") > 0 &&
           !type_is(type, "const char *");
}

static json_t *trace_parameter(struct tables *tables, const json_t *function,
                               const json_t *parameter)
{
    const json_t *type = json_object_get(parameter, "type"), *length = NULL;
    const char *passing = member_is(type, "kind", "record") ? "COPY" : "VALUE";
    bool is_buffer = false;
    if (is_followed(parameter)) {
        type = type_pointee(type);
        is_buffer = is_byte(type) && get_flag(type, "signed");
        length = json_object_get(parameter, "length");
        passing = text_upper(tables->pass->arena, get_string(parameter, "direction"));
    }
    return json_pack("{ss ss ss sI sI}", "name", get_string(parameter, "name"), "type",
                     is_buffer ? add_scalar(tables, "CHARACTER", 1) : describe(tables, type),
                     "passing", passing, "counter",
                     position_of(function, get_string(length, "parameter")), "length",
                     get_integer(length, "value") - get_integer(length, "less"));
}

static const char *word_of(struct arena *arena, const json_t *parameter)
{
    const json_t *type = json_object_get(parameter, "type");
    const char *name = get_string(parameter, "name");
    if (member_is(type, "kind", "float"))
        return arena_printf(arena, "run_bits_of(&%s, sizeof %s)", name, name);
    return arena_printf(
        arena, member_is(type, "kind", "record") ? "(uintptr_t)&%s" : "(uint64_t)%s", name);
}

/* The name that all its ABI versions share. */
static const char *family_of(struct arena *arena, const char *name)
{
    const char *suffix = strrchr(name, '_');
    return suffix && glob_match("_v[0-9]", suffix) ? arena_strndup(arena, name, suffix - name)
                                                   : name;
}

static void add_function(struct tables *tables, const json_t *function)
{
    struct arena *arena = tables->pass->arena;
    const char *family = family_of(arena, get_string(function, "name"));
    json_t *row = json_pack("{ss s[] s[] ss}", "family", family, "traced", "words", "wanted", "");
    static const char *const kept[] = {"name",   "variants", "declarations", "arguments",
                                       "lookup", "frequent", "uses"};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        json_object_set(row, kept[i], json_object_get(function, kept[i]));
    json_t *parameter;
    size_t i;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        append_to(row, "traced", trace_parameter(tables, function, parameter));
        append_to(row, "words", json_string(word_of(arena, parameter)));
        if (type_is(json_object_get(parameter, "type"), "const char *"))
            set_string(row, "wanted", get_string(parameter, "name"));
    }
    append_to(tables->output, "functions", row);
}

/* Gives the functions that "special" lists under a key a flag of that name. */
static void mark_functions(struct pass *pass, const char *key)
{
    const json_t *list = json_object_get(json_object_get(pass->spec, "special"), key);
    const json_t *matches = functions_of(pass, list);
    for (size_t i = 0; i < json_array_size(matches); i++)
        set_flag(json_object_get(json_array_get(matches, i), "function"), key, true);
}

void run_decorate(struct pass *pass)
{
    const char *status = get_string(json_object_get(pass->spec, "status"), "type");
    const json_t *type = status ? json_object_get(pass_find_typedef(pass, status), "type") : NULL;
    if (!get_flag(json_object_get(pass->model, "driver"), "is_this_library") ||
        !member_is(type, "kind", "enum")) {
        pass_error(pass, NULL, "target run is for the driver's own spec");
        return;
    }
    struct tables tables = {pass, json_object_get(pass->spec, "parameters"), json_object(),
                            json_object()};
    json_object_set(pass->model, "run", tables.output);
    set_string(tables.output, "statuses", describe(&tables, type));
    mark_functions(pass, "untouched");
    mark_functions(pass, "frequent");
    json_t *function;
    size_t i;
    json_array_foreach (json_object_get(pass->model, "all_functions"), i, function)
        if (get_flag(function, "returns_status") && !get_flag(function, "untouched"))
            add_function(&tables, function);
}
