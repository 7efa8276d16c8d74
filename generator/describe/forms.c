/* A function has a shim for each variant, and each of those may have an _owned or a _closure form.
 * This lists them flat, each with the whole of its signature. */
#include "describe/describe.h"

static json_t *runtime_type(const struct description *description, const char *name)
{
    json_t *type = json_copy(json_object_get(json_object_get(description->typedefs, name), "type"));
    set_string(type, "spelling", name);
    set_string(type, "typedef", name);
    return type;
}

static json_t *add_parameter(struct arena *arena, json_t *form, const char *name, json_t *type)
{
    json_t *parameters = json_object_get(form, "parameters");
    while (get_named(parameters, name))
        name = arena_printf(arena, "%s_", name);
    json_t *parameter = json_pack("{sssOsI}", "name", name, "type", type, "index",
                                  (json_int_t)json_array_size(parameters));
    set_string(parameter, "declaration",
               arena_printf(arena, "%s %s", get_string(type, "spelling"), name));
    json_array_append(parameters, parameter);
    return parameter;
}

static void add_own_parameters(const struct description *description, json_t *form, bool closure)
{
    struct arena *arena = description->arena;
    if (closure) {
        add_parameter(
            arena, form, "client",
            describe_pointer_to(runtime_type(description, "cushim_client"), "cushim_client *"));
        add_parameter(arena, form, "drop", runtime_type(description, "cushim_drop_fn"));
    }
    json_t *ref = describe_pointer_to(runtime_type(description, "cushim_ref"), "cushim_ref *");
    set_string(add_parameter(arena, form, "ref", ref), "direction", "out");
}

static void add_variant(const struct description *description, json_t *function, const char *name,
                        const json_t *variant)
{
    static const struct {
        const char *word, *shim, *suffix;
    } forms[] = {{"plain", "shim", ""},
                 {"owned", "owned_shim", "_owned"},
                 {"closure", "closure_shim", "_closure"}};
    static const char *const shared[] = {"result",         "may_block", "deprecated",
                                         "returns_status", "since",     "companion"};
    bool per_thread = get_flag(variant, "per_thread");
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (!get_flag(variant, forms[i].shim))
            continue;
        json_t *form = named_object(arena_printf(description->arena, "%s%s%s", name,
                                                 per_thread ? "_per_thread" : "", forms[i].suffix));
        describe_as(form, forms[i].word);
        set_string(form, "shim", get_string(variant, forms[i].shim));
        set_string(form, "symbol", get_string(variant, "symbol"));
        if (get_flag(function, "shares_slot") && !*forms[i].suffix)
            set_string(form, "slot",
                       arena_printf(description->arena, "%sslot_%s", description->prefix,
                                    get_string(variant, "symbol")));
        set_flag(form, "renamed", !member_is(form, "name", get_string(form, "shim")));
        set_flag(form, "per_thread", per_thread);
        set_flag(form, "alias", !member_is(function, "name", name));
        for (size_t j = 0; j < sizeof shared / sizeof *shared; j++)
            json_object_set(form, shared[j], json_object_get(function, shared[j]));
        json_object_set(form, "parameters", json_copy(json_object_get(function, "parameters")));
        if (*forms[i].suffix)
            add_own_parameters(description, form, strcmp(forms[i].word, "closure") == 0);
        append_to(function, "forms", form);
    }
}

void forms_add(struct description *description, json_t *function)
{
    size_t i = 0, j = 0;
    json_t *variant = NULL, *alias = NULL;
    json_array_foreach (json_object_get(function, "variants"), i, variant) {
        add_variant(description, function, get_string(function, "name"), variant);
        json_array_foreach (json_object_get(function, "aliases"), j, alias)
            add_variant(description, function, get_string(alias, "name"), variant);
    }
}
