/* Parsing cushim.h on every run would cost more than all the rest of this folder. So
 * scripts/regenerate exports its model once, and that file is built into the program. */
#include "describe/describe.h"
#include "support/embedded.h"

#define EXPORTED "generated/runtime/cushim_runtime.json"

static const char loader_functions[] =
    "[{\"name\":\"load\",\"may_block\":true,"
    "  \"result\":{\"spelling\":\"cushim_status\",\"kind\":\"int\",\"size\":4,\"signed\":true,"
    "              \"typedef\":\"cushim_status\"},"
    "  \"parameters\":[{\"name\":\"path\",\"direction\":\"in\",\"nullable\":true}]},"
    " {\"name\":\"has\",\"may_block\":true,"
    "  \"result\":{\"spelling\":\"int\",\"kind\":\"int\",\"size\":4,\"signed\":true},"
    "  \"parameters\":[{\"name\":\"symbol\",\"direction\":\"in\"}]}]";

/* These are their own shims. */
static void name_function(json_t *function, const char *name)
{
    set_string(function, "name", name);
    set_string(function, "symbol", name);
    set_string(function, "shim", name);
    json_object_set(function, "variants", json_pack("[{ssss}]", "symbol", name, "shim", name));
    json_object_del(function, "callback_lifetime");
}

static json_t *describe_loaders(struct arena *arena, const json_t *model)
{
    json_t *functions = json_loads(loader_functions, 0, NULL), *function = NULL;
    json_t *character = json_pack("{sssssisbsb}", "spelling", "const char", "kind", "int", "size",
                                  1, "const", true, "signed", true);
    size_t i = 0;
    json_array_foreach (functions, i, function) {
        name_function(function,
                      arena_printf(arena, "%s%s_%s", get_string(model, "prefix"),
                                   get_string(model, "name"), get_string(function, "name")));
        json_object_set(json_array_get(json_object_get(function, "parameters"), 0), "type",
                        describe_pointer_to(character, "const char *"));
    }
    return functions;
}

json_t *runtime_describe(struct arena *arena, const json_t *model)
{
    /* The runtime's own model does not hold a copy of itself. */
    if (member_is(json_array_get(json_object_get(model, "headers"), 0), "name", "cushim.h"))
        return json_object();
    const struct embedded_file *file = embedded_find(EXPORTED);
    const json_t *exported = json_loadb(file->data, file->size, 0, NULL);
    json_t *runtime = json_object(), *each = NULL;
    static const char *const lists[] = {"functions", "enums", "typedefs", "constants", "records"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        json_object_set(runtime, lists[i], json_object_get(exported, lists[i]));
    size_t i = 0;
    json_array_foreach (json_object_get(runtime, "functions"), i, each)
        name_function(each, arena_strdup(arena, get_string(each, "name")));
    json_array_foreach (json_object_get(runtime, "typedefs"), i, each)
        set_flag(each, "libc", !text_starts_with(get_string(each, "name"), "cushim_"));
    return json_pack("{sOsO}", "runtime", runtime, "loader_functions",
                     describe_loaders(arena, model));
}
