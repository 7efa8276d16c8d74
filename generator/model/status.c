/* What each function gives when it cannot be called. That must never read as success, whatever the
 * spec says or leaves unsaid. */
#include "model/codes.h"
#include "model/steps.h"
#include "spec/spec.h"
#include "support/match.h"
#include "support/words.h"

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

static json_int_t value_of(const struct pass *pass, const json_t *node)
{
    return json_is_integer(node)
               ? json_integer_value(node)
               : get_integer(pass_find_constant(pass, json_string_value(node)), "value");
}

/* A failure as C text. A generic integer gets a negative one, since 1 may mean success. */
static const char *failure_text(struct pass *pass, const struct codes *codes)
{
    const json_t *failure = codes_failure(pass->arena, codes, "no_library");
    if (!failure)
        failure = codes_failure(pass->arena, codes, NULL);
    if (!failure && !member_is(codes->type, "kind", "int"))
        failure = json_array_get(codes->failures, 0);
    return failure && (!codes->generic || get_integer(failure, "value") < 0)
               ? get_string(failure, "name")
               : "-1";
}

/* Such a spec was accepted once, so it is corrected and not refused. */
static void replace_successes(struct pass *pass, struct vocabulary *vocabulary, const json_t *type,
                              json_t *texts)
{
    static const char *const refusals[] = {"no_library", "no_function", "invalid", "out_of_memory"};
    const json_t *status = json_object_get(pass->spec, "status");
    json_int_t ok = value_of(pass, json_object_get(status, "ok"));
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++) {
        const json_t *node = json_object_get(status, refusals[i]);
        if (value_of(pass, node) != ok)
            continue;
        const char *failure = "0";
        if (ok == 0) {
            struct codes codes = type ? codes_of(vocabulary, type) : (struct codes){0};
            failure = failure_text(pass, &codes);
        }
        diag_warning(pass->diag, spec_location(pass->source, node),
                     "\"%s\" equals \"ok\", so shims give %s in its place", refusals[i], failure);
        diag_mend(pass->diag, "name a status that means failure");
        set_string(texts, refusals[i], failure);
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

static enum meaning meaning_of(struct pass *pass, const json_t *function, const struct codes *codes)
{
    const json_t *pointee = json_object_get(codes->type, "pointee");
    if (get_string(pointee, "record") && !get_flag(pointee, "const") &&
        name_rank(pass->arena, get_string(codes->type, "spelling"), "status error") >= 0)
        return PERHAPS_A_STATUS; /* an error object, where NULL is success; none can be made up */
    if (member_is(codes->type, "kind", "int") && codes->meaning != ZERO_IS_SUCCESS &&
        tells_a_status(pass->arena, function) && !answers_a_question(pass->arena, function))
        return ZERO_IS_SUCCESS;
    if (codes->generic && answers_a_question(pass->arena, function))
        return NO_STATUS;
    return codes->meaning;
}

static const char *zero_text(struct pass *pass, const json_t *result)
{
    if (member_is(result, "kind", "record") || member_is(result, "kind", "other"))
        return arena_printf(pass->arena, "(%s){0}", get_string(result, "spelling"));
    if (member_is(result, "kind", "pointer"))
        return "NULL";
    return member_is(result, "kind", "void") ? "" : "0";
}

static const char *typed_failure(struct pass *pass, const struct codes *codes)
{
    const char *spelling = get_string(codes->type, "spelling"), *code = failure_text(pass, codes);
    if (codes->field)
        return arena_printf(pass->arena, "(%s){.%s = %s}", spelling, codes->field, code);
    return *code == '-' && !get_flag(codes->type, "signed")
               ? arena_printf(pass->arena, "(%s)%s", spelling, code)
               : code;
}

/* For a function that does not return the spec's status. False if its 0 may read as success. */
static bool infer_result(struct pass *pass, struct vocabulary *vocabulary, json_t *function)
{
    struct codes codes = codes_of(vocabulary, json_object_get(function, "result"));
    enum meaning meaning = meaning_of(pass, function, &codes);
    set_string(function, "if_missing",
               meaning == ZERO_IS_SUCCESS ? typed_failure(pass, &codes)
                                          : zero_text(pass, codes.type));
    return meaning != PERHAPS_A_STATUS;
}

static void set_status_output(struct pass *pass, struct vocabulary *vocabulary, json_t *function,
                              const json_t *parameter, const json_t *status_type)
{
    json_object_del(function, "status_output");
    if (!parameter)
        return;
    const json_t *target = json_object_get(json_object_get(parameter, "type"), "pointee");
    json_t *output = named_object(get_string(parameter, "name"));
    struct codes codes = codes_of(vocabulary, target);
    set_string(output, "if_missing", typed_failure(pass, &codes));
    set_flag(
        output, "is_status",
        is_status(target, get_string(json_object_get(pass->spec, "status"), "type"), status_type));
    json_object_set(function, "status_output", output);
}

static void apply_status_output(struct pass *pass, struct vocabulary *vocabulary,
                                const char *pattern, const json_t *entry, const json_t *status_type)
{
    const json_t *node = json_object_get(entry, "status_output");
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (pass->functions, name, function) {
        if (!glob_match(pattern, name))
            continue;
        const json_t *parameter =
            json_is_string(node) ? pass_parameter(pass, function, json_string_value(node), node)
                                 : NULL;
        const json_t *target = json_object_get(json_object_get(parameter, "type"), "pointee");
        bool fits = member_is(target, "kind", "int") || member_is(target, "kind", "enum") ||
                    is_status(target, NULL, status_type);
        if (parameter && (!fits || get_flag(target, "const")))
            pass_error(pass, node, "%s cannot store a status through %s", name,
                       get_string(parameter, "declaration"));
        else
            set_status_output(pass, vocabulary, function, parameter, status_type);
    }
}

static void warn_of_zeros(struct pass *pass, const json_t *doubtful)
{
    struct strings names = {0};
    for (size_t i = 0; i < json_array_size(doubtful); i++)
        if (!get_flag(json_array_get(doubtful, i), "if_missing_given"))
            strings_add(pass->arena, &names, get_string(json_array_get(doubtful, i), "name"));
    if (names.count == 0)
        return;
    diag_warning(
        pass->diag, spec_location(pass->source, NULL),
        "without the library, %s%s would return 0, which may read as success", names.items[0],
        names.count > 1 ? arena_printf(pass->arena, " and %zu more", names.count - 1) : "");
    diag_mend(pass->diag, "give the spec a \"status\", or them an \"if_missing\" under "
                          "\"functions\"; it may be 0");
}

static void apply_if_missing(struct pass *pass, const char *pattern, const json_t *entry)
{
    const json_t *node = json_object_get(entry, "if_missing");
    const char *code = NULL;
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (pass->functions, name, function) {
        if (!glob_match(pattern, name) && !member_is(function, "current", pattern))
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

/* Patterns go first, so that a function's own entry has the last word. */
static void apply_entries(struct pass *pass, struct vocabulary *vocabulary, const json_t *type)
{
    const char *key = NULL;
    json_t *entry = NULL;
    for (int exact = 0; exact < 2; exact++) {
        json_object_foreach (json_object_get(pass->spec, "functions"), key, entry) {
            if (glob_is_pattern(key) == exact || !pass_applies(pass, entry))
                continue;
            if (json_object_get(entry, "if_missing"))
                apply_if_missing(pass, key, entry);
            if (json_object_get(entry, "status_output"))
                apply_status_output(pass, vocabulary, key, entry, type);
        }
    }
}

void status_decorate(struct pass *pass)
{
    struct vocabulary vocabulary = {.arena = pass->arena,
                                    .functions = json_object_get(pass->model, "functions"),
                                    .enums = json_object_get(pass->model, "enums"),
                                    .records = json_object_get(pass->model, "records"),
                                    .constants = json_object_get(pass->model, "constants")};
    json_t *status = json_object_get(pass->spec, "status"), *texts = NULL;
    const json_t *type = NULL;
    if (status) {
        size_t errors = pass->diag->errors;
        type = find_status_type(pass, json_object_get(status, "type"));
        check_field(pass, status, type);
        texts = status_as_text(pass, status);
        if (pass->diag->errors == errors)
            replace_successes(pass, &vocabulary, type, texts);
        json_object_set_new(pass->model, "status", texts);
    }
    const char *name = NULL;
    json_t *function = NULL, *doubtful = json_array();
    json_object_foreach (pass->functions, name, function) {
        bool returns_status =
            is_status(json_object_get(function, "result"), get_string(status, "type"), type);
        set_flag(function, "returns_status", returns_status);
        if (returns_status) {
            set_string(function, "if_missing",
                       result_text(pass, function, get_string(texts, "no_function")));
            continue;
        }
        const json_t *output = find_status_output(&vocabulary, function);
        set_status_output(pass, &vocabulary, function, output, type);
        /* Beside a status of another type, an int is a count or a truth value. */
        if (!infer_result(pass, &vocabulary, function) && !output && !status)
            json_array_append(doubtful, function);
    }
    apply_entries(pass, &vocabulary, type);
    warn_of_zeros(pass, doubtful);
}
