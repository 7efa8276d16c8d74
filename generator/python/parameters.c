/* Gives each parameter a role. Without a rule its type decides: a value or a pointer to const goes
 * in, a void pointer is an address, and any other pointer is one output. */
#include "python/python.h"

#include "support/match.h"

#include <string.h>

struct signature {
    struct python *python;
    const char *owner;
    const json_t *source; /* a function of the model, or a function TYPE */
    json_t *rows, *rules; /* by position; a rule may be null */
};

static const char *direction_of(const json_t *type, const json_t *rule)
{
    const json_t *pointee = pointee_of(type);
    if (get_string(rule, "direction"))
        return get_string(rule, "direction");
    return get_flag(pointee, "const") || is_kind(pointee, "void") ? "in" : "out";
}

static bool has_length(const json_t *type, const json_t *rule)
{
    return json_object_get(rule, "length") || get_integer(type, "length") > 0;
}

static const char *role_of_bytes(const json_t *type, const json_t *rule)
{
    const char *direction = direction_of(type, rule);
    if (strcmp(direction, "out") == 0)
        return has_length(type, rule) ? "out_bytes" : NULL;
    return has_length(type, rule) || strcmp(direction, "fill") == 0 ? "buffer" : "value";
}

static const char *role_of_pointer(const json_t *type, const json_t *rule)
{
    const json_t *pointee = pointee_of(type);
    const char *direction = direction_of(type, rule);
    bool out = strcmp(direction, "out") == 0;
    if (get_string(rule, "options"))
        return "options";
    if (get_string(rule, "size_of"))
        return "variant_size";
    if (get_string(rule, "variant"))
        return !out ? "variant" : is_kind(pointee, "void") ? "out_variant" : "out_variants";
    if (is_kind(pointee, "void") || is_char(pointee))
        return role_of_bytes(type, rule);
    if (strcmp(direction, "inout") == 0)
        return is_kind(pointee, "record") ? "reference" : "inout";
    if (has_length(type, rule))
        return !out                                         ? "list"
               : pointee_of(pointee) && !is_handle(pointee) ? "out_borrowed"
                                                            : "out_list";
    if (out)
        return "out";
    /* A pointer to constant numbers is nearly always an array, whose length must be known. */
    return is_kind(pointee, "record") || get_string(rule, "direction") ? "reference" : NULL;
}

/* "as" names the pointer itself, unless that leads to an output or to a list of memory. */
static const char *role_as_told(const json_t *type, const json_t *rule)
{
    if (member_is(rule, "direction", "out"))
        return "out";
    if (!member_is(rule, "as", "memory") || !is_kind(pointee_of(type), "pointer"))
        return "value";
    return has_length(type, rule) ? "list" : NULL;
}

static json_t *type_for_role(struct python *python, const json_t *type, const char *role,
                             const char *hint)
{
    const json_t *pointee = pointee_of(type);
    if (strcmp(role, "value") == 0 || strcmp(role, "callback") == 0)
        return is_kind(type, "array") ? python_plain_type(python, "address")
                                      : python_type(python, type, hint);
    if (strcmp(role, "buffer") == 0 && is_char(pointee))
        return python_plain_type(python, "string");
    if (is_kind(pointee, "void"))
        return strcmp(role, "out_bytes") == 0 ? python_named_type(python, "bool", NULL)
                                              : python_plain_type(python, "address");
    return python_type(python, strcmp(role, "out_borrowed") == 0 ? pointee_of(pointee) : pointee,
                       hint);
}

static const char *slot_of(const json_t *type)
{
    if (is_kind(pointee_of(type), "function"))
        return "function";
    if (is_kind(type, "float"))
        return get_integer(type, "size") == sizeof(float) ? "single" : "real";
    return pointee_of(type) || is_kind(type, "record") ? "pointer" : "integer";
}

/* `role` is NULL to have the type and the rule decide. Returns why that failed, or NULL. */
static const char *add_row(struct signature *signature, const json_t *parameter, const char *role)
{
    struct python *python = signature->python;
    struct arena *arena = python->pass->arena;
    const json_t *type = json_object_get(parameter, "type");
    const char *name = get_string(parameter, "name");
    bool is_pointer = pointee_of(type) && !is_handle(type);
    json_t *rule = python_rule_for_type(python, signature->owner, name, type, is_pointer);
    const char *as = get_string(rule, "as");
    if (!role && is_kind(pointee_of(type), "function"))
        role = "callback";
    else if (!role)
        role = !is_pointer ? "value" : as ? role_as_told(type, rule) : role_of_pointer(type, rule);
    if (!role)
        return arena_printf(arena, "the spec gives no length for '%s'", name);
    json_t *shown = as ? python_plain_type(python, as)
                       : type_for_role(python, type, role,
                                       arena_printf(arena, "%s_%s", signature->owner, name));
    if (!shown || (strcmp(role, "callback") == 0 && !get_flag(shown, "callback")))
        return arena_printf(arena, "Python cannot represent the type of '%s'", name);

    const char *keyword = get_string(json_object_get(python->section, "keywords"), name);
    json_t *row = json_pack("{sssssOsOsssO}", "c_name", name, "name",
                            python_identifier(python, keyword ? keyword : name), "type", shown,
                            "index", json_object_get(parameter, "index"), "slot", slot_of(type),
                            "spelling", json_object_get(type, "spelling"));
    set_flag(row, "by_value_record", is_kind(type, "record"));
    set_flag(row, "is_address", pointee_of(type) != NULL);
    set_flag(row, "function_pointer", is_kind(pointee_of(type), "function"));
    if (get_integer(type, "length") > 0)
        set_integer(row, "extra", get_integer(type, "length"));
    python_set_word(python, row, "role", role);
    json_array_append_new(signature->rows, row);
    json_array_append(signature->rules, rule ? rule : json_null());
    return NULL;
}

/* Sets `key` to the distance of the parameter that `name` names, and returns its row. */
static json_t *link_to(const struct signature *signature, size_t index, const char *key,
                       const json_t *name)
{
    int distance =
        python_distance(signature->python, signature->rows, index, signature->owner, name);
    if (!distance)
        return NULL;
    set_integer(json_array_get(signature->rows, index), key, distance);
    return json_array_get(signature->rows, index + distance);
}

static bool is_integer_row(const json_t *row)
{
    const json_t *type = json_object_get(row, "type");
    return (python_is(type, "int") || python_is(type, "handle")) && !get_flag(type, "pointer");
}

static void apply_length(const struct signature *signature, size_t index, const json_t *rule)
{
    struct pass *pass = signature->python->pass;
    json_t *row = json_array_get(signature->rows, index);
    const json_t *length = json_object_get(rule, "length");
    const char *text = json_string_value(length);
    if (json_is_integer(length) || json_object_get(rule, "less"))
        set_integer(row, "extra", json_integer_value(length) - get_integer(rule, "less"));
    if (text && text_ends_with(text, "()")) {
        const char *name = arena_strndup(pass->arena, text, strlen(text) - 2);
        if (pass_function(pass, name, length))
            set_string(row, "measure", name);
        return;
    }
    const json_t *counter = link_to(signature, index, "length", length);
    if (counter && !is_integer_row(counter))
        pass_error(pass, length, "\"%s\" of %s is not an integer", text, signature->owner);
}

static void apply_keeps(const struct signature *signature, size_t index, const json_t *name)
{
    const json_t *row = json_array_get(signature->rows, index);
    const json_t *whole = link_to(signature, index, "whole", name);
    bool gives_handles = (python_is(row, "out") || python_is(row, "out_list")) &&
                         python_is(json_object_get(row, "type"), "handle");
    if (whole && !(gives_handles && python_is(whole, "value")))
        pass_error(signature->python->pass, name,
                   "\"keeps\" is for a handle that %s returns, and names a value that it takes",
                   signature->owner);
}

static void apply_rule(const struct signature *signature, size_t index)
{
    static const char *const flags[] = {"nullable", "kept", "on_failure", "defaults_to_zero"};
    struct python *python = signature->python;
    json_t *row = json_array_get(signature->rows, index);
    json_t *rule = json_array_get(signature->rules, index);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        set_flag(row, flags[i], get_flag(rule, flags[i]));
    set_flag(row, "writable", member_is(rule, "direction", "fill"));
    apply_length(signature, index, rule);
    python_apply_shared_rule(python, signature->rows, index, signature->owner, rule);
    if (get_flag(rule, "kept") && python_is(row, "value"))
        python_add_keeping_option(python, signature->rows, index, signature->owner,
                                  json_object_get(rule, "when"));
    apply_keeps(signature, index, json_object_get(rule, "keeps"));
    link_to(signature, index, "sizes", json_object_get(rule, "sizes"));
    link_to(signature, index, "selector", json_object_get(rule, "size_of"));

    const json_t *selector =
        link_to(signature, index, "selector", json_object_get(rule, "variant"));
    if (selector)
        python_add_variants(python, row, selector, rule);
    if ((selector = link_to(signature, index, "selector", json_object_get(rule, "options"))))
        python_add_option_sizes(python, row, selector);
    if (python_is(row, "reference") && get_flag(signature->source, "closure"))
        python_add_callback_tag(python, row, signature->owner);
}

static const char *link_callbacks(const struct signature *signature)
{
    const json_t *data = json_object_get(json_object_get(signature->source, "closure"), "data");
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach (signature->rows, i, row) {
        const json_t *callback = json_object_get(json_object_get(row, "type"), "callback");
        if (!python_is(row, "callback") || !get_flag(callback, "has_data"))
            continue;
        json_t *data_row = link_to(signature, i, "selector", data);
        if (!data_row)
            return "it has no closure shim to keep its callback alive";
        python_set_word(signature->python, data_row, "role", "user_data");
    }
    return NULL;
}

static bool is_counted_by(const struct signature *signature, size_t counter)
{
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach (signature->rows, i, row)
        if (get_integer(row, "length") && i + get_integer(row, "length") == counter)
            return true;
    return false;
}

/* Taking an array for one value would overrun it, so a count that no rule explains is a doubt. */
static const char *find_doubt(const struct signature *signature)
{
    const char *count = NULL, *pointer = NULL;
    size_t i = 0, j = 0;
    json_t *row = NULL, *pattern = NULL;
    json_array_foreach (signature->rows, i, row) {
        const char *name = get_string(row, "c_name");
        bool is_count = false;
        json_array_foreach (json_object_get(signature->python->section, "counts"), j, pattern)
            is_count |= is_integer_row(row) && glob_match(json_string_value(pattern), name);
        if (is_count && !is_counted_by(signature, i))
            count = name;
        if (!is_count && json_is_null(json_array_get(signature->rules, i)) &&
            (python_is(row, "out") || python_is(row, "reference")) && !is_counted_by(signature, i))
            pointer = name;
    }
    if (!count || !pointer)
        return NULL;
    return arena_printf(signature->python->pass->arena,
                        "the spec does not say whether '%s' counts '%s'", count, pointer);
}

json_t *python_parameters(struct python *python, const json_t *function, const char **why_not)
{
    struct signature signature = {python, get_string(function, "name"), function, json_array(),
                                  json_array()};
    size_t i = 0;
    json_t *parameter = NULL;
    *why_not = NULL;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        const char *problem = add_row(&signature, parameter, NULL);
        *why_not = *why_not ? *why_not : problem;
    }
    for (i = 0; !*why_not && i < json_array_size(signature.rows); i++)
        apply_rule(&signature, i);
    if (!*why_not)
        *why_not = link_callbacks(&signature);
    if (!*why_not)
        *why_not = find_doubt(&signature);
    return *why_not ? NULL : signature.rows;
}

/* A callback's first void pointer is its user data. Nothing is an output. */
static const char *role_in_callback(const struct signature *signature, const json_t *parameter,
                                    bool *has_data)
{
    const json_t *type = json_object_get(parameter, "type");
    const json_t *pointee = is_handle(type) ? NULL : pointee_of(type);
    if (is_kind(pointee, "void") && !*has_data) {
        *has_data = true;
        return "user_data";
    }
    if (is_char(pointee) && has_length(type, python_rule(signature->python, signature->owner,
                                                         get_string(parameter, "name"))))
        return "buffer";
    return is_kind(pointee, "record") && !get_flag(pointee, "opaque") ? "reference" : "value";
}

/* The "lengths" under "callbacks" imply rules, of which Python can follow those for text that an
 * integer counts. */
static void drop_unusable_rule(const struct signature *signature, const json_t *parameter)
{
    struct pass *pass = signature->python->pass;
    const char *name = get_string(parameter, "name");
    const json_t *types = json_object_get(json_object_get(pass->spec, "callbacks"), "types");
    const json_t *length =
        json_object_get(json_object_get(json_object_get(types, signature->owner), "lengths"), name);
    if (!length)
        return;
    const json_t *counter = pass_find_parameter(signature->source, json_string_value(length));
    if (is_char(pointee_of(json_object_get(parameter, "type"))) &&
        (json_is_integer(length) || is_kind(json_object_get(counter, "type"), "int")))
        return;
    json_t *rules = json_object_get(signature->python->section, "rules");
    const char *place = arena_printf(pass->arena, "%s.%s", signature->owner, name);
    if (json_object_get(json_object_get(rules, place), "length") == length)
        json_object_del(rules, place);
}

json_t *python_callback(struct python *python, const json_t *type, const char *name)
{
    struct signature signature = {python, name, type, json_array(), json_array()};
    const json_t *result = json_object_get(type, "result");
    bool has_data = false;
    size_t i = 0;
    json_t *parameter = NULL;
    json_array_foreach (json_object_get(type, "parameters"), i, parameter)
        drop_unusable_rule(&signature, parameter);
    json_array_foreach (json_object_get(type, "parameters"), i, parameter)
        if (i == PYTHON_MAX_PARAMETERS || is_kind(json_object_get(parameter, "type"), "record") ||
            add_row(&signature, parameter, role_in_callback(&signature, parameter, &has_data)))
            return NULL;
    if (get_flag(type, "variadic") ||
        !(is_kind(result, "void") || is_kind(result, "int") || is_kind(result, "enum")))
        return NULL;
    for (i = 0; i < json_array_size(signature.rows); i++)
        apply_rule(&signature, i);
    return json_pack("{sOsisbsOsOsO?}", "rows", signature.rows, "count", (int)i, "has_data",
                     has_data, "result_prefix", json_object_get(type, "result_prefix"),
                     "declarations", json_object_get(type, "declarations"), "returns",
                     is_kind(result, "void") ? NULL : python_type(python, result, NULL));
}
