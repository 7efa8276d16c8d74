#include "model/steps.h"
#include "support/match.h"

#include <string.h>

void status_wanted(struct arena *arena, const json_t *spec, struct strings *wanted)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(spec, "status"), key, value)
        if (json_is_string(value) && strcmp(key, "field") != 0)
            strings_add(arena, wanted, json_string_value(value));
    json_object_foreach (json_object_get(spec, "functions"), key, value)
        if (get_string(value, "if_missing"))
            strings_add(arena, wanted, get_string(value, "if_missing"));
}

/* An integer or a constant's name, as C text. */
static const char *constant_text(struct pass *pass, const json_t *node)
{
    if (json_is_integer(node))
        return arena_printf(pass->arena, "%" JSON_INTEGER_FORMAT, json_integer_value(node));
    if (strcmp(json_string_value(node), "NULL") != 0)
        pass_constant(pass, json_string_value(node), node);
    return json_string_value(node);
}

/* The TYPE that the spec names: a typedef, or whatever a function returns under that spelling. */
static const json_t *find_status_type(struct pass *pass, const json_t *node)
{
    const char *spelling = json_string_value(node);
    const json_t *type = json_object_get(pass_find_typedef(pass, spelling), "type");
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (pass->functions, name, function)
        if (!type && member_is(json_object_get(function, "result"), "spelling", spelling))
            type = json_object_get(function, "result");
    if (!type && strcmp(spelling, "int") != 0)
        pass_typedef(pass, spelling, node);
    return type;
}

static void check_field(struct pass *pass, const json_t *status, const json_t *type)
{
    const char *record = get_string(type, "record");
    const json_t *field = json_object_get(status, "field");
    if (record && field) {
        pass_field(pass, pass_find_record(pass, record), json_string_value(field), field);
    } else if (record) {
        pass_error(pass, status, "the status type %s is a struct", get_string(status, "type"));
        diag_mend(pass->diag, "name the member that holds the code in \"field\"");
    } else if (field && type) {
        pass_error(pass, field, "the status type %s has no fields", get_string(status, "type"));
    }
}

static json_t *status_as_text(struct pass *pass, json_t *status)
{
    json_t *texts = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (status, key, value) {
        bool is_name = strcmp(key, "type") == 0 || strcmp(key, "field") == 0;
        set_string(texts, key, is_name ? json_string_value(value) : constant_text(pass, value));
    }
    return texts;
}

/* An enum or struct is the status under any of its names; an integer only under the spec's. */
static bool is_status(const json_t *result, const char *spelling, const json_t *type)
{
    return member_is(result, "spelling", spelling) ||
           member_is(result, "enum", get_string(type, "enum")) ||
           member_is(result, "record", get_string(type, "record"));
}

static const char *result_text(struct pass *pass, const json_t *function, const char *code)
{
    const json_t *status = json_object_get(pass->model, "status");
    const json_t *result = json_object_get(function, "result");
    if (get_flag(function, "returns_status") && get_flag(status, "field"))
        return arena_printf(pass->arena, "(%s){.%s = %s}", get_string(status, "type"),
                            get_string(status, "field"), code);
    if (member_is(result, "kind", "pointer") && strcmp(code, "NULL") != 0)
        return arena_printf(pass->arena, "(%s)%s", get_string(result, "spelling"), code);
    return code;
}

static const char *default_result(struct pass *pass, const json_t *function)
{
    const json_t *result = json_object_get(function, "result");
    if (get_flag(function, "returns_status"))
        return result_text(pass, function,
                           get_string(json_object_get(pass->model, "status"), "no_function"));
    if (member_is(result, "kind", "record") || member_is(result, "kind", "other"))
        return arena_printf(pass->arena, "(%s){0}", get_string(result, "spelling"));
    if (member_is(result, "kind", "pointer"))
        return "NULL";
    return get_flag(function, "returns_void") ? "" : "0";
}

static void apply_if_missing(struct pass *pass, const char *pattern, const json_t *entry)
{
    const json_t *node = json_object_get(entry, "if_missing");
    const char *code = NULL;
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (pass->functions, name, function) {
        if (!glob_match(pattern, name))
            continue;
        const json_t *result = json_object_get(function, "result");
        if (get_flag(function, "returns_void") ||
            (member_is(result, "kind", "record") && !get_flag(function, "returns_status"))) {
            if (!glob_is_pattern(pattern))
                pass_error(pass, node, "%s returns %s, which cannot take this value", name,
                           get_string(result, "spelling"));
            continue;
        }
        code = code ? code : constant_text(pass, node);
        set_string(function, "if_missing", result_text(pass, function, code));
        set_flag(function, "if_missing_given", true);
    }
}

void status_decorate(struct pass *pass)
{
    json_t *status = json_object_get(pass->spec, "status");
    const json_t *type = NULL;
    if (status) {
        type = find_status_type(pass, json_object_get(status, "type"));
        check_field(pass, status, type);
        json_object_set_new(pass->model, "status", status_as_text(pass, status));
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (pass->functions, key, value) {
        set_flag(value, "returns_status",
                 is_status(json_object_get(value, "result"), get_string(status, "type"), type));
        set_string(value, "if_missing", default_result(pass, value));
    }
    /* Patterns go first, so that a function's own entry has the last word. */
    for (int exact = 0; exact < 2; exact++)
        json_object_foreach (json_object_get(pass->spec, "functions"), key, value)
            if (glob_is_pattern(key) != exact && json_object_get(value, "if_missing") &&
                pass_applies(pass, value))
                apply_if_missing(pass, key, value);
}
