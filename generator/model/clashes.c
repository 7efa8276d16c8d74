/* A shim is named after its function, so a function called "flush" would take a name of the
 * runtime's, one called NAME_load that of its own library's loader, and one called X_owned that of
 * a form of X. */
#include "model/steps.h"
#include "support/embedded.h"
#include "support/table.h"

#define RUNTIME_PREFIX "cushim_"
#define LETTERS "abcdefghijklmnopqrstuvwxyz_"

static void add_names(struct arena *arena, struct table *names, const struct embedded_file *header)
{
    static const char tag[] = "struct "; /* a tag clashes with no function */
    const char *text = header->data;
    for (const char *at = text; (at = strstr(at, RUNTIME_PREFIX)); at += strspn(at, LETTERS))
        if ((size_t)(at - text) < strlen(tag) || !text_starts_with(at - strlen(tag), tag))
            table_put(arena, names, at, strspn(at, LETTERS), (void *)header);
}

static struct table runtime_names(struct arena *arena)
{
    struct table names = {0};
    for (const struct embedded_file *file = embedded_runtime; file->path; file++)
        if (text_starts_with(file->path, "runtime/include/"))
            add_names(arena, &names, file);
    return names;
}

static void report(struct pass *pass, const json_t *function, const char *shim, const char *owner,
                   const char *key)
{
    pass_error(pass, json_object_get(pass->spec, key),
               "the shim of %s would be %s, which is a name of %s", get_string(function, "name"),
               shim, owner);
    diag_mend(pass->diag, "give the spec another \"%s\", or \"exclude\" that function", key);
}

/* `owners` maps each name that is in use, without the prefix, to its function. */
static void claim(struct pass *pass, struct table *owners, json_t *function, const char *name)
{
    const json_t *owner = table_get_name(owners, name);
    if (owner && owner != function) {
        pass_error(pass, NULL, "the shims of both %s and %s need the name %s",
                   get_string(owner, "name"), get_string(function, "name"), name);
        diag_mend(pass->diag, "\"exclude\" one of them");
    }
    table_put_name(pass->arena, owners, name, function);
}

static void claim_all(struct pass *pass, struct table *owners, json_t *function, size_t prefix_size)
{
    static const char *const forms[] = {"owned_shim", "closure_shim"};
    size_t i;
    json_t *variant;
    json_array_foreach (json_object_get(function, "variants"), i, variant) {
        claim(pass, owners, function, get_string(variant, "symbol"));
        if (get_flag(variant, "shim_stem"))
            claim(pass, owners, function, get_string(variant, "shim_stem"));
        for (size_t j = 0; j < sizeof forms / sizeof *forms; j++)
            if (get_flag(variant, forms[j]))
                claim(pass, owners, function, get_string(variant, forms[j]) + prefix_size);
    }
}

struct reserved {
    struct table of_runtime;
    const char *load, *has;
};

static void check_reserved(struct pass *pass, const struct reserved *reserved,
                           const json_t *function, const char *shim)
{
    if (table_get(&reserved->of_runtime, shim, strlen(shim)))
        report(pass, function, shim, "the runtime", "prefix");
    else if (strcmp(shim, reserved->load) == 0 || strcmp(shim, reserved->has) == 0)
        report(pass, function, shim, "this library's loader", "name");
}

void clashes_decorate(struct pass *pass)
{
    const char *prefix = get_string(pass->model, "prefix"), *name = get_string(pass->model, "name");
    const struct reserved reserved = {runtime_names(pass->arena),
                                      arena_printf(pass->arena, "%s%s_load", prefix, name),
                                      arena_printf(pass->arena, "%s%s_has", prefix, name)};
    struct table owners = {0};
    size_t i, j;
    json_t *function, *variant;
    json_array_foreach (json_object_get(pass->model, "all_functions"), i, function) {
        const char *shim = get_string(function, "shim");
        check_reserved(pass, &reserved, function, shim);
        json_array_foreach (json_object_get(function, "variants"), j, variant)
            if (!member_is(variant, "shim", shim))
                check_reserved(pass, &reserved, function, get_string(variant, "shim"));
        claim_all(pass, &owners, function, strlen(prefix));
    }
}
