/* The "special" section: functions that name a status, and functions that hand out functions. */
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

/* Each value once, under its first name. */
static void list_codes(struct pass *pass)
{
    const char *tag = get_string(code_type(pass), "enum");
    json_t *seen = json_object(), *value;
    size_t i;
    json_object_set(pass->model, "codes", json_array());
    json_array_foreach (json_object_get(tag ? pass_find_enum(pass, tag) : NULL, "values"), i,
                        value) {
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

void bind_special(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "special");
    list_codes(pass);
    list_refusals(pass);
    size_t i;
    json_t *pair, *pairs = functions_of(pass, json_object_get(section, "status_names"));
    json_array_foreach (pairs, i, pair)
        add_namer(pass, json_object_get(pair, "function"), json_object_get(pair, "entry"));
    pairs = functions_of(pass, json_object_get(section, "lookups"));
    json_array_foreach (pairs, i, pair)
        add_lookup(pass, json_object_get(pair, "function"), json_object_get(pair, "entry"));
}
