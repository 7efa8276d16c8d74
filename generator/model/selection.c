#include "model/steps.h"
#include "support/match.h"

static void check_bounds(struct pass *pass, const json_t *entry)
{
    const json_t *since = json_object_get(entry, "since");
    const json_t *until = json_object_get(entry, "until");
    if ((since || until) && !json_object_get(pass->spec, "version")) {
        pass_error(pass, since ? since : until, "this bound has no version to compare with");
        diag_mend(pass->diag, "name the header's version macro in \"version\"");
    } else if (since && until && json_integer_value(since) >= json_integer_value(until)) {
        pass_error(pass, until, "\"until\" is not above \"since\", so no version is within them");
    }
}

/* The reasons that the spec gives for leaving functions out, by name. */
static json_t *collect_reasons(struct pass *pass)
{
    json_t *reasons = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    const json_t *patterns = json_object_get(pass->spec, "exclude");
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));
        if (!glob_is_pattern(pattern)) {
            set_string(reasons, pattern, "excluded by the spec");
            continue;
        }
        json_object_foreach (pass->functions, key, value)
            if (glob_match(pattern, key))
                set_string(reasons, key, "excluded by the spec");
    }

    json_object_foreach (json_object_get(pass->spec, "functions"), key, value) {
        check_bounds(pass, value);
        pass_match(pass, key, value);
        const json_t *matches =
            get_flag(value, "skip") ? pass_find_matches(pass, key, value) : NULL;
        for (size_t i = 0; i < json_array_size(matches); i++)
            set_string(reasons, get_string(json_array_get(matches, i), "name"),
                       get_string(value, "skip"));
    }
    return reasons;
}

static void name_shim(struct pass *pass, json_t *object)
{
    const char *stem = get_string(object, "shim_stem");
    set_string(object, "shim",
               arena_printf(pass->arena, "%s%s", get_string(pass->model, "prefix"),
                            stem ? stem : get_string(object, "symbol")));
}

static void name_shims(struct pass *pass, json_t *function)
{
    const json_t *variants = json_object_get(function, "variants");
    name_shim(pass, function);
    for (size_t i = 0; i < json_array_size(variants); i++)
        name_shim(pass, json_array_get(variants, i));
}

const char *selection_fit_for_comment(struct arena *arena, const char *reason)
{
    struct text text = {.arena = arena};
    for (const char *at = reason; *at; at++) {
        text_append(&text, *at == '\\' && !at[1] ? "/" : at, 1);
        if (text_starts_with(at, "*/") || text_starts_with(at, "/*") || text_starts_with(at, "??"))
            text_add(&text, " ");
    }
    return text_string(&text);
}

static void skip(struct pass *pass, const char *name, const char *reason)
{
    json_t *skipped = named_object(name);
    set_string(skipped, "reason", selection_fit_for_comment(pass->arena, reason));
    append_to(pass->model, "skipped", skipped);
    json_object_set(pass->skipped, name, skipped);
    json_object_del(pass->functions, name);
}

void selection_decorate(struct pass *pass)
{
    const json_t *reasons = collect_reasons(pass);
    const json_t *declared = json_object_get(pass->model, "functions");
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(declared); i++) {
        json_t *function = json_array_get(declared, i);
        const char *name = get_string(function, "name");
        const char *reason = get_string(reasons, name);
        if (!reason && get_flag(function, "current"))
            reason = get_string(reasons, get_string(function, "current"));
        if (reason) {
            skip(pass, name, reason);
        } else {
            name_shims(pass, function);
            json_array_append(kept, function);
        }
    }
    json_object_set_new(pass->model, "functions", kept);
    if (json_array_size(kept) == 0) {
        pass_error(pass, json_object_get(pass->spec, "headers"), "there is no function to shim");
        diag_mend(pass->diag, "check \"include\" and \"exclude\", and list in \"headers\" the "
                              "header that declares the functions");
    }
}
