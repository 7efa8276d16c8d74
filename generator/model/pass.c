#include "model/pass.h"

#include "header/declare.h"
#include "spec/spec.h"
#include "support/match.h"

bool pass_is_bundled(const struct pass *pass, const json_t *node)
{
    const char *file = spec_location(pass->source, node).file;
    return file && !strings_contain(&pass->source->files, file);
}

static bool has_bundled_headers(const struct pass *pass)
{
    return pass_is_bundled(pass, json_object_get(pass->spec, "headers"));
}

static bool could_not_have_known(const struct pass *pass, const json_t *at)
{
    return get_flag(pass->subject, "current") ||
           (has_bundled_headers(pass) && (!at || pass_is_bundled(pass, at)));
}

void pass_error(struct pass *pass, const json_t *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(pass->arena, format, arguments);
    va_end(arguments);
    diag_error(pass->diag, spec_location(pass->source, at), "%s", message);
    json_array_append_new(pass->misfits, json_string(message));
    const char *name = get_string(pass->subject, "name");
    if (name && could_not_have_known(pass, at) && !json_object_get(pass->excused, name))
        set_string(pass->excused, name, message);
}

void pass_unused(struct pass *pass, const json_t *entry, const char *message)
{
    if (pass->misfits || !has_bundled_headers(pass) || !pass_is_bundled(pass, entry))
        pass_error(pass, entry, "%s", message);
    else
        diag_warning(pass->diag, spec_location(pass->source, entry), "%s", message);
}

void pass_undecided(struct pass *pass, const json_t *function, bool is_safe, const char *why)
{
    const char *name = get_string(function, "name");
    if (get_flag(function, "current") || json_object_get(pass->excused, name))
        return;
    struct location at = spec_location(pass->source, NULL);
    if (is_safe || has_bundled_headers(pass)) {
        diag_warning(pass->diag, at, "%s %s", name, why);
        if (!pass->diag->strict)
            diag_mend(pass->diag, "until then, its shim passes calls straight through");
    } else {
        diag_error(pass->diag, at, "%s %s", name, why);
    }
    if (pass->undecided) {
        json_t *item = named_object(name);
        set_string(item, "reason", why);
        json_array_append_new(pass->undecided, item);
    }
}

bool pass_applies(const struct pass *pass, const json_t *entry)
{
    const json_t *version = json_object_get(pass->model, "version");
    const json_t *since = json_object_get(entry, "since");
    const json_t *until = json_object_get(entry, "until");
    return !json_is_integer(version) ||
           ((!since || json_integer_value(version) >= json_integer_value(since)) &&
            (!until || json_integer_value(version) < json_integer_value(until)));
}

static bool excuses(const struct pass *pass, const json_t *entry)
{
    return get_flag(entry, "optional") || !pass_applies(pass, entry);
}

static bool may_be_absent(const struct pass *pass, const char *pattern, const json_t *entry)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(pass->spec, "functions"), key, value)
        if (excuses(pass, value) && glob_match(key, pattern))
            return true;
    json_object_foreach (pass->skipped, key, value)
        if (glob_match(pattern, key))
            return true;
    return excuses(pass, entry);
}

static const char *public_name_of(const struct pass *pass, const char *symbol)
{
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (pass->functions, name, function)
        if (member_is(function, "symbol", symbol) ||
            get_named(json_object_get(function, "aliases"), symbol))
            return name;
    return NULL;
}

static void report_absent(struct pass *pass, const char *pattern, const json_t *entry)
{
    const char *header =
        get_string(json_array_get(json_object_get(pass->model, "headers"), 0), "name");
    if (json_object_get(pass->model, "version"))
        header = arena_printf(pass->arena, "%s (version %" JSON_INTEGER_FORMAT ")", header,
                              get_integer(pass->model, "version"));
    pass_unused(pass, entry,
                arena_printf(pass->arena, "%s has no function %s\"%s\"", header,
                             glob_is_pattern(pattern) ? "that matches " : "", pattern));
    const char *name = public_name_of(pass, pattern);
    diag_suggest(pass->diag, name ? name : suggest_key(pattern, pass->functions));
    if (!name)
        diag_mend(pass->diag, "if only some versions have it, give it \"optional\": true, "
                              "\"since\" or \"until\" under \"functions\"");
}

static void add_match(const struct pass *pass, json_t *matches, json_t *function)
{
    json_array_append(matches, function);
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(function, "older_names"), i, name)
        json_array_append(matches, pass_find_function(pass, json_string_value(name)));
}

json_t *pass_find_matches(const struct pass *pass, const char *pattern, const json_t *entry)
{
    json_t *matches = json_array();
    if (!pass_applies(pass, entry))
        return matches;
    if (glob_is_pattern(pattern)) {
        const char *name = NULL;
        json_t *function = NULL;
        json_object_foreach (pass->functions, name, function)
            if (glob_match(pattern, name) && !get_flag(function, "current"))
                add_match(pass, matches, function);
    } else if (pass_find_function(pass, pattern)) {
        add_match(pass, matches, pass_find_function(pass, pattern));
    }
    return matches;
}

json_t *pass_match(struct pass *pass, const char *pattern, const json_t *entry)
{
    json_t *matches = pass_find_matches(pass, pattern, entry);
    if (json_array_size(matches) == 0 && pass_applies(pass, entry) &&
        !may_be_absent(pass, pattern, entry))
        report_absent(pass, pattern, entry);
    for (size_t i = json_array_size(matches); i-- > 0;)
        if (json_object_get(pass->excused, get_string(json_array_get(matches, i), "name")))
            json_array_remove(matches, i);
    return matches;
}

json_t *pass_function(struct pass *pass, const char *name, const json_t *entry)
{
    if (!glob_is_pattern(name))
        return json_array_get(pass_match(pass, name, entry), 0);
    pass_error(pass, entry, "\"%s\" is a pattern, but one function's name is needed here", name);
    return NULL;
}

json_t *pass_find_function(const struct pass *pass, const char *name)
{
    return json_object_get(pass->functions, name);
}

json_t *pass_find_parameter(const json_t *function, const char *name)
{
    return get_named(json_object_get(function, "parameters"), name);
}

json_t *pass_parameter(struct pass *pass, const json_t *function, const char *name,
                       const json_t *at)
{
    json_t *parameter = pass_find_parameter(function, name);
    if (parameter || !function)
        return parameter;
    const char *owner = get_string(function, "name");
    pass_error(pass, at, "%s has no parameter \"%s\"", owner ? owner : "the callback", name);
    const char *likely = suggest_key(name, index_by_name(json_object_get(function, "parameters")));
    diag_suggest(pass->diag, likely);
    if (!likely)
        diag_mend(pass->diag, "it takes (%s)", get_string(function, "declarations"));
    return NULL;
}

/* Passes on what was found, reporting if that is nothing. */
static json_t *require(struct pass *pass, json_t *found, const char *what, const char *name,
                       const json_t *candidates, const json_t *at)
{
    if (!found) {
        pass_error(pass, at, "the header has no %s \"%s\"", what, name);
        diag_suggest(pass->diag, suggest_key(name, candidates));
    }
    return found;
}

static json_t *find_tagged(const struct pass *pass, const json_t *index, const char *kind,
                           const char *name)
{
    const char *tag = get_string(json_object_get(pass_find_typedef(pass, name), "type"), kind);
    json_t *found = json_object_get(index, name);
    return found || !tag ? found : json_object_get(index, tag);
}

json_t *pass_find_record(const struct pass *pass, const char *name)
{
    return find_tagged(pass, pass->records, "record", name);
}

json_t *pass_find_enum(const struct pass *pass, const char *name)
{
    return find_tagged(pass, pass->enums, "enum", name);
}

json_t *pass_record(struct pass *pass, const char *name, const json_t *at)
{
    return require(pass, pass_find_record(pass, name), "struct or union", name, pass->typedefs, at);
}

json_t *pass_find_field(const struct pass *pass, const json_t *record, const char *name)
{
    const json_t *fields = json_object_get(record, "fields");
    json_t *found = get_named(fields, name);
    for (size_t i = 0; !found && i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *inner = get_string(json_object_get(field, "type"), "record");
        if (inner && get_flag(field, "anonymous"))
            found = pass_find_field(pass, json_object_get(pass->records, inner), name);
    }
    return found;
}

json_t *pass_field(struct pass *pass, const json_t *record, const char *name, const json_t *at)
{
    json_t *field = pass_find_field(pass, record, name);
    if (!field && record) {
        pass_error(pass, at, "%s has no field \"%s\"", get_string(record, "name"), name);
        diag_suggest(pass->diag,
                     suggest_key(name, index_by_name(json_object_get(record, "fields"))));
    }
    return field;
}

json_t *pass_find_constant(const struct pass *pass, const char *name)
{
    return json_object_get(pass->constants, name);
}

json_t *pass_constant(struct pass *pass, const char *name, const json_t *at)
{
    return require(pass, pass_find_constant(pass, name), "constant", name, pass->constants, at);
}

json_t *pass_find_typedef(const struct pass *pass, const char *name)
{
    return json_object_get(pass->typedefs, name);
}

json_t *pass_typedef(struct pass *pass, const char *name, const json_t *at)
{
    return require(pass, pass_find_typedef(pass, name), "typedef", name, pass->typedefs, at);
}

const char *pass_declare(struct pass *pass, const json_t *type, const char *name)
{
    return type_declare(pass->arena, type, name);
}

bool pass_differs_on_windows(const struct pass *pass, const char *name)
{
    size_t i;
    const json_t *pattern;
    json_array_foreach (json_object_get(json_object_get(pass->spec, "windows"), "differs"), i,
                        pattern)
        if (glob_match(json_string_value(pattern), name))
            return true;
    return false;
}
