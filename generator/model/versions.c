/* Adds the older ABI versions to the model's functions, where the other passes treat each as they
 * treat its `current`: the function that its family's name means in this header. */
#include "model/older.h"
#include "model/steps.h"

#include <ctype.h>
#include <string.h>

struct versions {
    struct pass *pass;
    json_t *by_symbol; /* the functions */
    json_t *by_alias;  /* the same, under the other names that the header gives them */
};

static bool same_type(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"kind", "size", "signed", "const", "record", "enum"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const json_t *left = json_object_get(a, keys[i]), *right = json_object_get(b, keys[i]);
        if (left != right && !json_equal(left, right))
            return false;
    }
    if (member_is(a, "kind", "pointer"))
        return same_type(json_object_get(a, "pointee"), json_object_get(b, "pointee"));
    if (member_is(a, "kind", "array"))
        return same_type(json_object_get(a, "element"), json_object_get(b, "element"));
    return !member_is(a, "kind", "function") || same_signature(a, b);
}

static bool same_parameter(const json_t *a, const json_t *b)
{
    return a && b && same_type(json_object_get(a, "type"), json_object_get(b, "type"));
}

bool same_signature(const json_t *a, const json_t *b)
{
    const json_t *left = json_object_get(a, "parameters");
    const json_t *right = json_object_get(b, "parameters");
    bool same = json_array_size(left) == json_array_size(right) &&
                same_type(json_object_get(a, "result"), json_object_get(b, "result"));
    for (size_t i = 0; same && i < json_array_size(left); i++)
        same = same_parameter(json_array_get(left, i), json_array_get(right, i));
    return same;
}

/* A spec knows parameters by the names and typedefs that the current version gives them. */
static json_t *counterpart(const json_t *signature, size_t index, const json_t *current)
{
    json_t *own = json_array_get(json_object_get(signature, "parameters"), index);
    json_t *other = pass_find_parameter(current, get_string(own, "name"));
    if (!other) {
        other = json_array_get(json_object_get(current, "parameters"), index);
        if (other && pass_find_parameter(signature, get_string(other, "name")))
            return own;
    }
    return same_parameter(own, other) ? other : own;
}

static void copy_signature(struct arena *arena, json_t *function, const json_t *signature,
                           const json_t *current)
{
    static const char *const keys[] = {"result", "result_prefix", "returns_void"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        json_object_set(function, keys[i], json_object_get(signature, keys[i]));
    struct strings declarations = {0}, arguments = {0};
    json_object_set(function, "parameters", json_array());
    for (size_t i = 0; i < json_array_size(json_object_get(signature, "parameters")); i++) {
        json_t *parameter = json_copy(counterpart(signature, i, current));
        set_integer(parameter, "index", (json_int_t)i);
        append_to(function, "parameters", parameter);
        strings_add(arena, &declarations, get_string(parameter, "declaration"));
        strings_add(arena, &arguments, get_string(parameter, "name"));
    }
    set_string(function, "declarations",
               arguments.count ? strings_join(arena, &declarations, ", ") : "void");
    set_string(function, "arguments", strings_join(arena, &arguments, ", "));
}

static json_t *current_of(const struct versions *versions, const char *family)
{
    json_t *function = pass_find_function(versions->pass, family);
    return function ? function : json_object_get(versions->by_alias, family);
}

/* The bare name means a later version, so the first is called _v1. */
static const char *name_of(struct arena *arena, const char *symbol, const char *family)
{
    return strcmp(symbol, family) == 0 ? arena_printf(arena, "%s_v1", symbol) : symbol;
}

static void list_as_skipped(struct pass *pass, const char *name, const char *reason)
{
    json_t *skipped = named_object(name);
    set_string(skipped, "reason", selection_fit_for_comment(pass->arena, reason));
    set_flag(skipped, "is_older", true);
    append_to(pass->model, "skipped", skipped);
}

static void add_variant(json_t *function, const char *symbol, const char *name, bool per_thread)
{
    json_t *variant = json_object();
    set_string(variant, "symbol", symbol);
    set_string(variant, "shim_stem", name);
    set_flag(variant, "per_thread", per_thread);
    append_to(function, "variants", variant);
}

/* NULL if it gets no shim. */
static json_t *add_older(struct versions *versions, const char *symbol, const char *family,
                         const char *reason_to_skip)
{
    struct pass *pass = versions->pass;
    json_t *current = current_of(versions, family);
    const json_t *signature = json_object_get(pass->older->signatures, symbol);
    const char *name = name_of(pass->arena, symbol, family);
    if (!current)
        return NULL;
    if (!reason_to_skip && !signature)
        reason_to_skip = "an older version, whose types the header does not declare";
    if (!reason_to_skip &&
        (pass_find_function(pass, name) || json_object_get(versions->by_symbol, name)))
        reason_to_skip = "an older version, whose name another function has";
    if (reason_to_skip) {
        list_as_skipped(pass, name, reason_to_skip);
        return NULL;
    }

    json_t *function = named_object(name);
    copy_signature(pass->arena, function, signature, current);
    set_string(function, "symbol", symbol);
    set_string(function, "shim_stem", name);
    set_string(function, "current", get_string(current, "name"));
    json_object_set(function, "companion", json_object_get(current, "companion"));
    json_object_set(function, "aliases", json_array());
    add_variant(function, symbol, name, false);
    append_to(current, "older_names", json_string(name));
    append_to(pass->model, "functions", function);
    json_object_set(pass->functions, name, function);
    json_object_set(versions->by_symbol, symbol, function);
    return function;
}

/* `replaces` is the name of the family's latest version before it that has a shim. */
static void follow(json_t *function, const json_t *previous, const char *family)
{
    set_string(function, "family", family);
    if (previous)
        set_string(function, "replaces", get_string(previous, "name"));
}

static void add_released(struct versions *versions)
{
    struct pass *pass = versions->pass;
    const struct releases *releases = &pass->older->releases;
    json_t *function = NULL, *previous = NULL;
    for (size_t i = 0; i < releases->count; i++) {
        const struct release *at = &releases->at[i];
        if (i == 0 || strcmp(at->family, at[-1].family) != 0)
            function = previous = NULL;
        if (*at->suffix) {
            bool lacks_twin = json_array_size(json_object_get(function, "variants")) == 1;
            if (lacks_twin && get_flag(function, "current") &&
                get_flag(pass->model, "per_thread_macro"))
                add_variant(
                    function, at->symbol,
                    arena_printf(pass->arena, "%s%s", get_string(function, "name"), at->suffix),
                    true);
            continue;
        }
        function = json_object_get(versions->by_symbol, at->symbol);
        if (!function && (at->until || previous))
            function =
                add_older(versions, at->symbol, at->family, older_reason_to_skip(pass->spec, at));
        if (!function)
            continue;
        set_integer(function, "since", at->since);
        if (at->until)
            set_integer(function, "replaced_in", at->until);
        follow(function, previous, at->family);
        previous = function;
    }
}

/* The symbol without its _v2, _v3 and so on. */
static const char *family_of(struct arena *arena, const char *symbol)
{
    size_t end = strlen(symbol);
    while (end > 0 && isdigit((unsigned char)symbol[end - 1]))
        end--;
    bool has_suffix = symbol[end] && end > 2 && strncmp(symbol + end - 2, "_v", 2) == 0;
    return has_suffix ? arena_strndup(arena, symbol, end - 2) : symbol;
}

/* With no releases to go by, the suffixes give the order. */
static void add_numbered(struct versions *versions)
{
    struct arena *arena = versions->pass->arena;
    const char *symbol = NULL;
    json_t *signature = NULL, *families = json_object();
    json_object_foreach (versions->pass->older->signatures, symbol, signature) {
        if (json_object_get(versions->by_symbol, symbol))
            continue;
        const char *family = family_of(arena, symbol);
        if (add_older(versions, symbol, family, NULL))
            set_flag(families, family, true);
    }
    enum { MOST_VERSIONS = 16 };
    const char *family = NULL;
    json_object_foreach (families, family, signature) {
        const json_t *previous = NULL;
        for (int number = 1; number <= MOST_VERSIONS; number++) {
            json_t *function = json_object_get(
                versions->by_symbol,
                number > 1 ? arena_printf(arena, "%s_v%d", family, number) : family);
            if (function) {
                follow(function, previous, family);
                previous = function;
            }
        }
    }
}

void versions_decorate(struct pass *pass)
{
    if (!pass->older->releases.count && !json_object_size(pass->older->signatures))
        return;
    struct versions versions = {pass, json_object(), json_object()};
    size_t i, j;
    json_t *function, *alias;
    json_array_foreach (json_object_get(pass->model, "functions"), i, function) {
        json_object_set(versions.by_symbol, get_string(function, "symbol"), function);
        json_array_foreach (json_object_get(function, "aliases"), j, alias)
            json_object_set(versions.by_alias, get_string(alias, "name"), function);
    }
    add_released(&versions);
    if (get_flag(json_object_get(pass->spec, "versions"), "macro"))
        add_numbered(&versions);
}
