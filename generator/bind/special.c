/* The "special" section: functions that name a status, explain an error, hand out functions or
 * make a context. */
#include "bind/bind.h"

static const json_t *code_type(struct pass *pass)
{
    const json_t *status = json_object_get(pass->spec, "status");
    const char *name = get_string(status, "type"), *field = get_string(status, "field");
    if (!name)
        return NULL;
    const json_t *holder = field ? pass_find_field(pass, pass_find_record(pass, name), field)
                                 : pass_find_typedef(pass, name);
    return json_object_get(holder, "type");
}

/* Whether a macro gives the enumerator's name another meaning. */
static bool is_hidden(const struct pass *pass, const json_t *value)
{
    const json_t *meant = pass_find_constant(pass, get_string(value, "name"));
    return !json_equal(json_object_get(meant, "value"), json_object_get(value, "value")) ||
           member_is(json_object_get(meant, "type"), "kind", "pointer");
}

/* Each value once, under its first name. */
static void list_codes(struct pass *pass)
{
    const char *tag = get_string(code_type(pass), "enum");
    json_t *seen = json_object(), *value;
    size_t i;
    json_object_set(pass->model, "codes", json_array());
    json_array_foreach (json_object_get(tag ? pass_find_enum(pass, tag) : NULL, "values"), i,
                        value) {
        if (is_hidden(pass, value))
            continue;
        const char *key = arena_printf(pass->arena, "%lld", get_integer(value, "value"));
        if (!get_flag(seen, key))
            append_to(pass->model, "codes", value);
        set_flag(seen, key, true);
    }
}

/* The codes that the runtime returns and recognises. One that the library lacks equals "ok". */
static void list_refusals(struct pass *pass)
{
    static const char *const names[] = {"ok",
                                        "no_library",
                                        "no_function",
                                        "invalid",
                                        "out_of_memory",
                                        "not_permitted",
                                        "deinitialized",
                                        "invalid_handle",
                                        "not_initialized"};
    enum { REQUIRED = 5 };
    const json_t *status = json_object_get(pass->model, "status");
    const char *ok = status ? get_string(status, "ok") : "0";
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = get_string(status, names[i]);
        if (!value)
            value = i > 0 && i < REQUIRED ? "-1" : ok;
        append_to(pass->model, "refusals", json_pack("{ssss}", "name", names[i], "value", value));
    }
    const json_t *driver = json_object_get(pass->model, "driver");
    if (get_flag(driver, "is_this_library"))
        append_to(pass->model, "refusals",
                  json_pack("{sssO}", "name", "stub", "value", json_object_get(driver, "stub")));
}

static void add_namer(struct pass *pass, json_t *function, const json_t *entry)
{
    const json_t *parameters = json_object_get(function, "parameters");
    const json_t *code = json_array_get(parameters, 0), *output = json_array_get(parameters, 1);
    bool stores = json_array_size(parameters) == 2 && get_flag(function, "returns_status") &&
                  type_is(json_object_get(output, "type"), "const char **");
    bool returns = json_array_size(parameters) == 1 &&
                   type_is(json_object_get(function, "result"), "const char *");
    if (!get_flag(pass->model, "codes") || !(stores || returns) ||
        get_string(json_object_get(code, "type"), "record")) {
        pass_error(pass, entry,
                   "%s must take a status that is an enum, and return or store a const char *",
                   get_string(function, "name"));
        return;
    }
    json_object_set(function, "namer",
                    json_pack("{ssss}", "code", get_string(code, "name"), "output",
                              stores ? get_string(output, "name") : ""));
}

static void add_lookup(struct pass *pass, json_t *function, const json_t *entry)
{
    const json_t *name = json_object_get(entry, "result");
    const json_t *result = pass_parameter(pass, function, json_string_value(name), name);
    if (result && (!type_is(json_object_get(result, "type"), "void **") ||
                   !get_flag(function, "returns_status")))
        pass_error(pass, name, "%s must return a status and store into a void **",
                   get_string(function, "name"));
    json_t *lookup = json_pack("{sOss}", "output", name, "flags", "");
    const json_t *flags = json_object_get(entry, "flags");
    if (flags) {
        name = json_object_get(flags, "parameter");
        pass_parameter(pass, function, json_string_value(name), name);
        json_object_set(lookup, "flags", (json_t *)name);
        set_string(lookup, "legacy_flag", constant_text(pass, json_object_get(flags, "legacy")));
        set_string(lookup, "per_thread_flag",
                   constant_text(pass, json_object_get(flags, "per_thread")));
    }
    json_object_set(function, "lookup", lookup);
}

static void add_error_text(struct pass *pass, json_t *function, const json_t *entry)
{
    const json_t *parameters = json_object_get(function, "parameters");
    const json_t *buffer = json_array_get(parameters, 0), *size = json_array_get(parameters, 1);
    if (type_is(json_object_get(function, "result"), "const char *")) {
        set_string(function, "if_missing", "cushim_last_error()");
    } else if (get_flag(function, "returns_void") &&
               type_is(json_object_get(buffer, "type"), "char *") &&
               type_is(json_object_get(size, "type"), "size_t")) {
        json_object_set(function, "error_buffer",
                        json_pack("{ssss}", "text", get_string(buffer, "name"), "room",
                                  get_string(size, "name")));
        set_flag(pass->model, "has_error_buffers", true);
    } else {
        pass_error(pass, entry, "%s must return a const char *, or fill a char * of a given size_t",
                   get_string(function, "name"));
    }
}

static void add_context_maker(struct pass *pass, const json_t *name)
{
    const json_t *function = name ? pass_function(pass, json_string_value(name), name) : NULL;
    if (!function)
        return;
    struct text zeros = {.arena = pass->arena};
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter)
        text_printf(&zeros, "%s%s", i ? ", " : "",
                    type_pointee(json_object_get(parameter, "type")) ? "NULL" : "0");
    json_object_set(pass->model, "context_maker",
                    json_pack("{ssss}", "symbol", get_string(function, "symbol"), "arguments",
                              text_string(&zeros)));
}

/* They keep their shims, since another release of the library may have them. */
static void mark_unexported(struct pass *pass, json_t *function, const json_t *entry)
{
    (void)entry;
    append_to(pass->model, "unexported", named_object(get_string(function, "name")));
}

static void mark_linux_only(struct pass *pass)
{
    size_t i;
    json_t *function;
    json_array_foreach (json_object_get(pass->model, "functions"), i, function)
        if (pass_differs_on_windows(pass, get_string(function, "name")))
            set_flag(function, "varies", true);
}

void bind_special(struct pass *pass)
{
    mark_linux_only(pass);
    const json_t *section = json_object_get(pass->spec, "special");
    list_codes(pass);
    list_refusals(pass);
    for_each_function(pass, json_object_get(section, "status_names"), NULL, add_namer);
    for_each_function(pass, json_object_get(section, "error_texts"), NULL, add_error_text);
    for_each_function(pass, json_object_get(section, "lookups"), NULL, add_lookup);
    for_each_function(pass, json_object_get(section, "unexported"), NULL, mark_unexported);
    add_context_maker(pass, json_object_get(section, "context_maker"));
}
