/* The last step: the names of each function's further shims, and of its shims' variables. */
#include "bind/bind.h"

#include <string.h>

/* A variable gets an underscore where the function has a parameter of its name. */
static const char *const variables[] = {
    "call", "client", "copy",   "data",     "drop",     "function", "handle", "real",
    "ref",  "status", "packed", "pointees", "tracking", "work",     "room",   "filled"};

static bool hides_a_variable(const json_t *holder)
{
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(holder, "parameters"), i, parameter) {
        const char *name = get_string(parameter, "name");
        for (size_t j = 0; j < sizeof variables / sizeof *variables; j++)
            if (*name == *variables[j] && strcmp(name, variables[j]) == 0)
                return true;
    }
    return false;
}

static void name_variables(struct pass *pass, json_t *holder)
{
    if (holder != pass->model && !hides_a_variable(holder))
        return;
    json_t *names = json_object();
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *name = variables[i];
        while (pass_find_parameter(holder, name))
            name = arena_printf(pass->arena, "%s_", name);
        set_string(names, variables[i], name);
    }
    json_object_set(holder, "var", names);
}

static void name_form(struct pass *pass, json_t *function, const char *key, const char *suffix)
{
    size_t i;
    json_t *variant, *variants = json_object_get(function, "variants");
    json_array_foreach (variants, i, variant)
        set_string(variant, key,
                   arena_printf(pass->arena, "%s%s", get_string(variant, "shim"), suffix));
    json_object_set(function, key, json_object_get(json_array_get(variants, 0), key));
}

/* The caller of a registration holds a token, for which the library must get its own handle. */
static bool add_token_user(struct pass *pass, json_t *function)
{
    const json_t *sites = json_object_get(pass->model, "site_of_handle_type");
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        const char *type = get_string(json_object_get(parameter, "type"), "spelling");
        if (!get_string(sites, type))
            continue;
        json_object_set(function, "token_user",
                        json_pack("{ssssss}", "parameter", get_string(parameter, "name"), "type",
                                  type, "site", get_string(sites, type)));
        return true;
    }
    return false;
}

/* A shim that does more than jump has a variable of that type. */
static void check_result_is_visible(struct pass *pass, const json_t *function)
{
    const char *type = get_string(json_object_get(function, "result"), "spelling");
    if (!pass_find_parameter(function, type))
        return;
    pass_error(pass, NULL, "a parameter of %s hides its result's type %s",
               get_string(function, "name"), type);
    diag_mend(pass->diag, "rename it in the header, or \"exclude\" that function");
}

static void name_shims(struct pass *pass, json_t *function)
{
    const json_t *create = json_object_get(function, "create");
    const json_t *closure = json_object_get(function, "closure");
    if (closure)
        name_form(pass, function, "closure_shim", "_closure");
    if (!closure && get_flag(create, "can_be_owned")) {
        name_form(pass, function, "owned_shim", "_owned");
        json_object_set(function, "owned",
                        json_pack("{ssss}", "kind", get_string(create, "kind_name"), "handle",
                                  get_string(create, "handle")));
    }

    static const char *const roles[] = {"create", "destroy", "start", "unregister",
                                        "getter", "lookup",  "namer", "notices"};
    size_t count = get_flag(closure, "serves_plain_form");
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        count += get_flag(function, roles[i]);
    if (count == 0 && !closure)
        count = add_token_user(pass, function);
    if (count > 1 || (get_flag(function, "unregister") && get_flag(function, "work")))
        pass_error(pass, NULL, "the spec gives %s two roles that one shim cannot combine",
                   get_string(function, "name"));
    if (count > 0 || closure || get_flag(function, "work"))
        check_result_is_visible(pass, function);
    set_string(function, "public_name", get_string(function, "name"));
    set_flag(function, "explains_refusal",
             get_flag(function, "returns_status") && !get_flag(function, "if_missing_given"));
    set_flag(function, "stores_if_missing",
             get_flag(function, "cleared_output") || get_flag(function, "status_output"));
    /* A shim that has another role calls its work as an inner function. */
    json_t *work = json_object_get(function, "work");
    if (work)
        set_flag(work, "is_inner", count > 0);
    set_flag(function, "is_plain", count == 0 && !work);
    /* Such a shim only jumps through its slot, and a binding that has the same files can do so. */
    set_flag(function, "shares_slot",
             get_flag(function, "is_plain") && get_flag(pass->model, "standalone"));
    set_flag(function, "is_tracked", work || (count > 0 && !get_flag(function, "namer")));
    set_flag(function, "has_variant", json_array_size(json_object_get(function, "variants")) > 1);
}

void bind_names(struct pass *pass)
{
    set_string(pass->model, "upper_prefix",
               text_upper(pass->arena, get_string(pass->model, "prefix")));
    name_variables(pass, pass->model);
    size_t i;
    json_t *each;
    json_array_foreach (json_object_get(pass->model, "callbacks"), i, each)
        name_variables(pass, each);
    json_array_foreach (json_object_get(pass->model, "functions"), i, each) {
        name_variables(pass, each);
        pass->subject = each;
        name_shims(pass, each);
    }
    pass->subject = NULL;
}
