/* Adds what the simulator's templates need to the model:
 *   symbols:  [{symbol, family, public_name, since, per_thread, declarations, arguments,
 *               returns_status, result_type, behaviour, declares}], by family, then version, then
 *             stream variant
 *   statuses: [{name}], and status_count
 * `behaviour` is the symbol whose hand-written function serves this one, and is missing where the
 * symbol has no shim. `declares` is set on that symbol itself. */
#include "model/older.h"

#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int order = strcmp(get_string(a, "family"), get_string(b, "family"));
    json_int_t age = get_integer(a, "since") - get_integer(b, "since");
    if (order == 0)
        order = (age > 0) - (age < 0);
    return order ? order : strcmp(get_string(a, "symbol"), get_string(b, "symbol"));
}

static json_t *sorted(struct arena *arena, json_t *by_symbol)
{
    size_t count = 0;
    json_t **items = arena_alloc(arena, (json_object_size(by_symbol) + 1) * sizeof *items), *item;
    const char *symbol = NULL;
    json_object_foreach (by_symbol, symbol, item)
        items[count++] = item;
    qsort(items, count, sizeof *items, compare);
    json_t *result = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(result, items[i]);
    return result;
}

static json_t *add_symbol(json_t *by_symbol, const char *symbol, const char *family,
                          json_int_t since, bool per_thread)
{
    json_t *entry = json_pack("{ss ss ss sI sb ss sb}", "symbol", symbol, "family", family,
                              "public_name", family, "since", since, "per_thread", per_thread,
                              "declarations", "void", "returns_status", true);
    json_object_set(by_symbol, symbol, entry);
    return entry;
}

/* Versions that take the same arguments share a behaviour. Its name must not depend on the header:
 * it is that of the latest of them that every supported release has, or else of the first. */
static const json_t *behaviour_of(const struct pass *pass, const json_t *function,
                                  const json_t *by_name, const json_t *successors)
{
    json_int_t oldest = get_integer(pass->model, "oldest_release");
    while (get_integer(function, "since") > oldest && get_flag(function, "replaces")) {
        const json_t *older = json_object_get(by_name, get_string(function, "replaces"));
        if (!older || !same_signature(function, older))
            break;
        function = older;
    }
    for (;;) {
        const json_t *newer = json_object_get(successors, get_string(function, "name"));
        if (!newer || get_integer(newer, "since") > oldest || !same_signature(function, newer))
            return function;
        function = newer;
    }
}

static void add_function(json_t *by_symbol, const json_t *function, const json_t *behaviour)
{
    const char *name = get_string(function, get_flag(function, "current") ? "family" : "name");
    size_t index;
    json_t *variant;
    json_array_foreach (json_object_get(function, "variants"), index, variant) {
        const char *symbol = get_string(variant, "symbol");
        json_t *entry = json_object_get(by_symbol, symbol);
        if (!entry)
            entry = add_symbol(by_symbol, symbol, name, 0, get_flag(variant, "per_thread"));
        set_string(entry, "public_name", name);
        set_string(entry, "behaviour", get_string(behaviour, "symbol"));
        set_flag(entry, "declares", member_is(behaviour, "symbol", symbol));
        set_string(entry, "declarations", get_string(function, "declarations"));
        set_string(entry, "arguments", get_string(function, "arguments"));
        set_flag(entry, "returns_status", get_flag(function, "returns_status"));
        set_string(entry, "result_type",
                   get_string(json_object_get(function, "result"), "spelling"));
    }
}

static void add_statuses(struct pass *pass)
{
    const json_t *status = json_object_get(pass->spec, "status");
    const char *name = get_string(status, "type");
    const json_t *type = name ? json_object_get(pass_find_typedef(pass, name), "type") : NULL;
    const char *enumeration = get_string(type, "enum");
    if (!enumeration) {
        pass_error(pass, status ? status : pass->spec, "target sim needs a status that is an enum");
        return;
    }
    json_t *values = json_object_get(pass_find_enum(pass, enumeration), "values");
    json_object_set(pass->model, "statuses", values);
    set_integer(pass->model, "status_count", (json_int_t)json_array_size(values));
}

void sim_decorate(struct pass *pass)
{
    add_statuses(pass);
    json_t *by_symbol = json_object(), *successors = json_object(), *function;
    const struct releases *releases = &pass->older->releases;
    for (size_t i = 0; i < releases->count; i++) {
        const struct release *at = &releases->at[i];
        json_t *entry = add_symbol(by_symbol, at->symbol, at->family, at->since, *at->suffix);
        json_object_set(entry, "result_type",
                        json_object_get(json_object_get(pass->spec, "status"), "type"));
    }

    const json_t *functions = json_object_get(pass->model, "all_functions");
    const json_t *by_name = index_by_name(functions);
    size_t index;
    json_array_foreach (functions, index, function)
        if (get_flag(function, "replaces"))
            json_object_set(successors, get_string(function, "replaces"), function);
    json_array_foreach (functions, index, function)
        add_function(by_symbol, function, behaviour_of(pass, function, by_name, successors));
    json_object_set(pass->model, "symbols", sorted(pass->arena, by_symbol));
}
