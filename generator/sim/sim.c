/* Adds what the simulator's templates need to the model:
 *   symbols:  [{symbol, family, public_name, since, per_thread, declarations, arguments,
 *               behaviour, declares}], by family, then version, then stream variant
 *   statuses: [{name}], and status_count
 * `behaviour` is the symbol whose hand-written function serves this one, and is missing where the
 * signature is unknown. `declares` is set on that symbol itself. */
#include "sim/releases.h"

#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int order = strcmp(get_string(a, "family"), get_string(b, "family"));
    json_int_t age = get_integer(a, "since") - get_integer(b, "since");
    if (order == 0)
        order = (age > 0) - (age < 0);
    return order ? order : strcmp(get_string(a, "suffix"), get_string(b, "suffix"));
}

static json_t *sorted(struct arena *arena, const json_t *releases)
{
    size_t count = json_array_size(releases);
    json_t **items = arena_alloc(arena, (count + 1) * sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(releases, i);
    qsort(items, count, sizeof *items, compare);
    json_t *result = json_array();
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare(&items[i - 1], &items[i]) != 0)
            json_array_append(result, items[i]);
    return result;
}

/* A family's first signature is exported under its bare name, and the next ones as _v2, _v3 and
 * so on. A stream variant adds its suffix to the symbol that was current when it came. */
static json_t *name_symbols(struct arena *arena, const json_t *releases)
{
    json_t *by_symbol = json_object(), *release;
    const char *previous = "";
    int generation = 0;
    size_t index;
    json_array_foreach (releases, index, release) {
        const char *family = get_string(release, "family");
        bool per_thread = get_flag(release, "suffix");
        generation = (strcmp(family, previous) == 0 ? generation : 0) + !per_thread;
        previous = family;
        const char *base =
            generation > 1 ? arena_printf(arena, "%s_v%d", family, generation) : family;
        const char *symbol = arena_printf(arena, "%s%s", base, get_string(release, "suffix"));
        set_string(release, "symbol", symbol);
        set_string(release, "public_name", family);
        set_flag(release, "per_thread", per_thread);
        if (get_flag(release, "declarations"))
            set_string(release, "behaviour", base);
        else
            set_string(release, "declarations", "void");
        json_object_set(by_symbol, symbol, release);
    }
    return by_symbol;
}

/* The main header has the last word on what it declares. */
static void add_declared(json_t *releases, const json_t *by_symbol, const json_t *function)
{
    size_t index;
    json_t *variant;
    json_array_foreach (json_object_get(function, "variants"), index, variant) {
        const char *symbol = get_string(variant, "symbol");
        json_t *release = json_object_get(by_symbol, symbol);
        if (!release) {
            release = json_pack("{ss ss si ss sb}", "symbol", symbol, "family",
                                get_string(function, "name"), "since", 0, "suffix", symbol,
                                "per_thread", get_flag(variant, "per_thread"));
            json_array_append(releases, release);
        }
        set_string(release, "public_name", get_string(function, "name"));
        set_string(release, "behaviour", get_string(function, "symbol"));
        set_string(release, "declarations", get_string(function, "declarations"));
        set_string(release, "arguments", get_string(function, "arguments"));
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
    json_t *releases = releases_read(pass);
    if (!releases)
        return;
    releases = sorted(pass->arena, releases);
    json_t *by_symbol = name_symbols(pass->arena, releases), *item;
    size_t index;
    json_array_foreach (json_object_get(pass->model, "functions"), index, item)
        add_declared(releases, by_symbol, item);
    json_array_foreach (releases, index, item)
        set_flag(item, "declares", get_flag(item, "behaviour") && !get_flag(item, "per_thread"));
    json_object_set(pass->model, "symbols", sorted(pass->arena, releases));
}
