/* Which creates, and which launches of graphs, are tried again when they run out of memory. */
#include "bind/bind.h"

/* NULL if the library has no code that means only that. */
static const char *out_of_memory_code(const struct pass *pass)
{
    const json_t *status = json_object_get(pass->model, "status");
    const char *code = get_string(status, "out_of_memory");
    static const char *const others[] = {"no_library", "no_function", "invalid"};
    for (size_t i = 0; code && i < sizeof others / sizeof *others; i++)
        if (member_is(status, others[i], code))
            return NULL;
    return code;
}

/* A failed call must have left nothing behind, and have used nothing up. */
static bool can_repeat(const json_t *function, const json_t *create)
{
    return get_flag(function, "returns_status") && !get_flag(function, "closure") &&
           !get_flag(create, "ends_capture") &&
           !get_flag(json_object_get(create, "extras"), "output");
}

static void add_error_reset(struct pass *pass)
{
    const json_t *name = json_object_get(json_object_get(pass->spec, "special"), "error_reset");
    const json_t *function = name ? pass_function(pass, json_string_value(name), name) : NULL;
    if (get_flag(function, "parameters"))
        pass_error(pass, name, "%s must have no parameters", get_string(function, "name"));
    else if (function)
        set_string(pass->model, "error_reset", get_string(function, "symbol"));
}

void bind_retries(struct pass *pass)
{
    add_error_reset(pass);
    const char *usual = out_of_memory_code(pass);
    size_t i;
    json_t *function;
    json_array_foreach (json_object_get(pass->model, "functions"), i, function) {
        json_t *work = json_object_get(function, "work");
        if (get_flag(work, "launches"))
            set_string(work, "retry", usual && can_repeat(function, NULL) ? usual : "");
        json_t *create = json_object_get(function, "create");
        if (!create)
            continue;
        pass->subject = function;
        const json_t *choice = json_object_get(create, "retry");
        const char *code = json_is_false(choice)    ? NULL
                           : json_is_string(choice) ? constant_text(pass, choice)
                                                    : usual;
        if (is_truthy(choice) && !(code && can_repeat(function, create)))
            pass_error(pass, choice, "%s cannot be tried again", get_string(function, "name"));
        set_string(create, "retry", code && can_repeat(function, create) ? code : "");
    }
    pass->subject = NULL;
}
