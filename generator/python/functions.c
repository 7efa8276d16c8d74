/* One row for each function that can be bound, and a reason for each that cannot. */
#include "python/python.h"

#include <string.h>

void python_add_unbound(struct python *python, const char *name, const char *reason)
{
    append_to(
        python->output, "unbound",
        json_pack("{ssss}", "name", name, "reason", text_c_literal(python->pass->arena, reason)));
}

static bool is_output(const json_t *row)
{
    static const char *const roles[] = {"out",         "out_bytes",    "out_list", "out_borrowed",
                                        "out_variant", "out_variants", "inout",    "result"};
    const json_t *is = json_object_get(row, "is");
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (json_object_get(is, roles[i]))
            return true;
    return false;
}

static bool is_input(const json_t *row)
{
    return python_is(row, "inout") || !(is_output(row) || python_is(row, "variant_size"));
}

/* A function that returns text or a struct gives it as its last output, after a status of success.
 */
static const char *add_result(struct python *python, const json_t *function, json_t *rows)
{
    if (get_flag(function, "returns_status"))
        return NULL;
    const json_t *result = json_object_get(function, "result"), *pointee = pointee_of(result);
    bool is_text = is_char(pointee) && get_flag(pointee, "const");
    json_t *type = is_text || is_kind(result, "record") ? python_type(python, result, NULL) : NULL;
    if (!type)
        return "it returns no status, text or struct";
    json_t *row = json_pack("{sssO}", "name", "result", "type", type);
    python_set_word(python, row, "role", "result");
    json_array_append_new(rows, row);
    return NULL;
}

/* Where an input is the object's key, as a device is of its context, Python owns the output. Where
 * the key is a field of an output, Python owns that struct. */
static const char *owned_parameter(struct arena *arena, const json_t *function, const json_t *rows)
{
    const char *handle = get_string(json_object_get(function, "owned"), "handle"), *output = NULL;
    if (handle)
        handle = arena_strndup(arena, handle, strcspn(handle, "-"));
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach (rows, i, row) {
        if (!handle || (member_is(row, "c_name", handle) && is_output(row)))
            return handle;
        if (!output && python_is(row, "out") && python_is(json_object_get(row, "type"), "handle"))
            output = get_string(row, "c_name");
    }
    return output ? output : handle;
}

static void sort_parameters(struct arena *arena, json_t *bound, const json_t *function)
{
    const char *handle = owned_parameter(arena, function, json_object_get(bound, "rows"));
    json_int_t optional = 0;
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach (json_object_get(bound, "rows"), i, row) {
        bool is_handle = handle && member_is(row, "c_name", handle);
        set_flag(row, "is_owned", is_handle);
        if (is_handle) {
            set_integer(bound, "handle", (json_int_t)i);
            json_object_set(bound, "owned_input", is_output(row) ? NULL : row);
        }
        if (!python_is(row, "result"))
            append_to(bound, "passed", row);
        if (is_output(row))
            append_to(bound, "outputs", row);
        if (is_input(row)) {
            append_to(bound, "inputs", row);
            optional = get_flag(row, "defaults_to_zero") ? optional + 1 : 0;
        }
    }
    if (optional)
        set_integer(bound, "optional", optional);
    set_integer(bound, "count", (json_int_t)i);
}

static void add_members(struct python *python, json_t *bound, const json_t *function)
{
    const char *name = get_string(function, "name");
    python_add_member(python, name, "function", bound);
    size_t i = 0;
    json_t *alias = NULL;
    json_array_foreach (json_object_get(function, "aliases"), i, alias)
        python_add_member(python, get_string(alias, "name"), "function", bound);
    if (get_flag(bound, "has_owned_form"))
        python_add_member(python, arena_printf(python->pass->arena, "%s_owned", name),
                          "owned_function", bound);
}

/* The names of the functions that a list of patterns in the section matches. */
static json_t *matched_by(struct python *python, const char *key)
{
    json_t *names = json_object(), *pattern = NULL, *function = NULL;
    size_t i = 0, j = 0;
    json_array_foreach (json_object_get(python->section, key), i, pattern) {
        const json_t *matches = pass_match(python->pass, json_string_value(pattern), pattern);
        json_array_foreach (matches, j, function)
            set_flag(names, get_string(function, "name"), true);
    }
    return names;
}

static void add_function(struct python *python, const json_t *function, const json_t *quick,
                         const json_t *loaders)
{
    const char *name = get_string(function, "name"), *why_not = NULL;
    if (json_object_get(python->pass->excused, name)) {
        python_add_unbound(python, name, "the spec does not fit it");
        return;
    }
    python->pass->subject = function;
    json_t *rows = python_parameters(python, function, &why_not);
    python->pass->subject = NULL;
    if (json_array_size(rows) > PYTHON_MAX_PARAMETERS)
        why_not = "it has too many parameters";
    if (why_not || (why_not = add_result(python, function, rows))) {
        python_add_unbound(python, name, why_not);
        return;
    }
    json_t *bound = json_pack("{sssOsbsb}", "id", name, "rows", rows, "never_blocks",
                              get_flag(quick, name), "loads_code", get_flag(loaders, name));
    static const char *const copied[] = {"shim",     "owned_shim", "closure_shim",
                                         "variants", "deprecated", "returns_status"};
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        json_object_set(bound, copied[i], json_object_get(function, copied[i]));
    set_flag(bound, "has_owned_form",
             get_flag(function, "owned_shim") || get_flag(function, "closure_shim"));
    sort_parameters(python->pass->arena, bound, function);
    if (is_kind(json_object_get(function, "result"), "record"))
        json_object_set(bound, "returned",
                        json_object_get(json_object_get(function, "result"), "spelling"));
    python_add_effect(bound, function);
    append_to(python->output, "bound", bound);
    add_members(python, bound, function);
}

/* A function that measures another's buffer is declared ahead of the tables. */
static void declare_measures(struct python *python)
{
    size_t i = 0, j = 0;
    json_t *bound = NULL, *row = NULL;
    json_array_foreach (json_object_get(python->output, "bound"), i, bound) {
        json_array_foreach (json_object_get(bound, "rows"), j, row) {
            const char *name = get_string(row, "measure");
            if (!name)
                continue;
            const json_t *query =
                json_object_get(json_object_get(python->members, name), "function");
            const json_t *inputs = json_object_get(query, "inputs");
            if (json_array_size(json_object_get(query, "outputs")) != 1 ||
                json_array_size(inputs) > j ||
                !python_is(json_array_get(json_object_get(query, "rows"), json_array_size(inputs)),
                           "out"))
                pass_error(python->pass, NULL,
                           "%s cannot measure for %s: it must take the first arguments of that "
                           "function, then a pointer to the length",
                           name, get_string(bound, "id"));
            append_to(python->output, "measures", json_pack("{ss}", "name", name));
        }
    }
}

void python_add_functions(struct python *python)
{
    const json_t *quick = matched_by(python, "never_block"),
                 *loaders = matched_by(python, "load_code");
    json_t *function = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(python->pass->model, "functions"), i, function)
        add_function(python, function, quick, loaders);
    declare_measures(python);
}
