#include "model/steps.h"

#include <stdlib.h>
#include <string.h>

/* "{MACRO}" or "{MACRO/1000}" within a soname or folder. */
struct placeholder {
    const char *start, *end;
    const char *macro; /* NULL if it is malformed */
    long long divisor;
};

static bool next_placeholder(struct arena *arena, const char *text, struct placeholder *found)
{
    *found = (struct placeholder){.start = strchr(text, '{'), .divisor = 1};
    if (!found->start)
        return false;
    const char *name = found->start + 1;
    size_t length = strcspn(name, "/}");
    const char *macro = arena_strndup(arena, name, length);
    found->end = name + length;
    if (*found->end == '/') {
        char *end = NULL;
        found->divisor = strtoll(found->end + 1, &end, 10);
        found->end = end;
    }
    if (*found->end == '}' && found->divisor > 0 && text_is_identifier(macro)) {
        found->macro = macro;
        found->end++;
    }
    return true;
}

/* A list, or one string that stands for a list. */
static json_t *as_list(const json_t *spec, const char *key)
{
    json_t *value = json_object_get(spec, key);
    return json_is_string(value) ? json_pack("[O]", value) : value;
}

void library_wanted(struct arena *arena, const json_t *spec, struct strings *wanted)
{
    if (get_string(spec, "version"))
        strings_add(arena, wanted, get_string(spec, "version"));
    const json_t *windows = json_object_get(spec, "windows");
    const json_t *lists[] = {as_list(spec, "library"), as_list(spec, "search"),
                             as_list(windows, "library"), as_list(windows, "search"),
                             as_list(windows, "preload")};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        for (size_t j = 0; j < json_array_size(lists[i]); j++) {
            const char *text = json_string_value(json_array_get(lists[i], j));
            struct placeholder found;
            for (; next_placeholder(arena, text, &found) && found.macro; text = found.end)
                strings_add(arena, wanted, found.macro);
        }
    }
}

static json_t *integer_constant(struct pass *pass, const char *name, const json_t *at)
{
    json_t *value = json_object_get(pass_constant(pass, name, at), "value");
    if (value && !json_is_integer(value))
        pass_error(pass, at, "%s is not an integer", name);
    return json_is_integer(value) ? value : NULL;
}

/* Some headers have their version only in their symbols, as in __fooCreate_13_0. */
static long long placeholder_value(struct pass *pass, const char *name, const json_t *at)
{
    const char *symbol = get_string(pass_find_function(pass, name), "symbol");
    if (!symbol)
        return json_integer_value(integer_constant(pass, name, at));
    const char *digits = strpbrk(symbol, "0123456789");
    if (!digits)
        pass_error(pass, at, "the symbol of %s is %s, which holds no number", name, symbol);
    return digits ? strtoll(digits, NULL, 10) : 0;
}

static const char *expand(struct pass *pass, const json_t *node)
{
    struct text expanded = {.arena = pass->arena};
    const char *text = json_string_value(node);
    for (struct placeholder found; next_placeholder(pass->arena, text, &found); text = found.end) {
        if (!found.macro) {
            pass_error(pass, node, "cannot read \"%s\"", found.start);
            diag_mend(pass->diag, "write {MACRO}, or {MACRO/1000} to divide it");
            break;
        }
        text_append(&expanded, text, (size_t)(found.start - text));
        text_printf(&expanded, "%lld", placeholder_value(pass, found.macro, node) / found.divisor);
    }
    text_add(&expanded, text);
    return text_string(&expanded);
}

static json_t *expand_all(struct pass *pass, const json_t *section, const char *key)
{
    const json_t *list = as_list(section, key);
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = expand(pass, json_array_get(list, i));
        json_t *item = named_object(name);
        set_string(item, "literal", text_c_literal(pass->arena, name));
        json_array_append_new(items, item);
    }
    return items;
}

/* Under a header where one of these differs, the shims would load another release's library. */
static void list_soname_macros(struct pass *pass)
{
    const char *text = json_string_value(json_array_get(as_list(pass->spec, "library"), 0));
    const char *soname =
        get_string(json_array_get(json_object_get(pass->model, "libraries"), 0), "literal");
    for (struct placeholder found; next_placeholder(pass->arena, text, &found) && found.macro;
         text = found.end) {
        const json_t *constant = pass_find_constant(pass, found.macro);
        if (constant)
            append_to(pass->model, "soname_macros",
                      json_pack("{sssIsIss}", "name", found.macro, "divisor",
                                (json_int_t)found.divisor, "value",
                                get_integer(constant, "value") / found.divisor, "soname", soname));
    }
}

static json_t *describe_windows(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "windows");
    json_t *windows = json_object();
    json_object_set_new(windows, "libraries", expand_all(pass, section, "library"));
    json_object_set_new(windows, "search", expand_all(pass, section, "search"));
    json_object_set_new(windows, "preload", expand_all(pass, section, "preload"));
    json_object_set_new(windows, "is_system",
                        json_boolean(json_is_true(json_object_get(section, "system"))));
    return windows;
}

/* The shims' header makes this comparison too, and would not compile. */
static void check_oldest(struct pass *pass, const json_t *macro, const json_t *version)
{
    const json_t *oldest = json_object_get(json_object_get(pass->spec, "versions"), "oldest");
    if (oldest && !macro) {
        pass_error(pass, oldest, "\"oldest\" has nothing to be compared with");
        diag_mend(pass->diag, "name the header's version macro under \"version\"");
    } else if (oldest && version && json_integer_value(version) < json_integer_value(oldest)) {
        pass_error(pass, oldest, "the header is too old: %s is %lld, and the spec starts at %lld",
                   json_string_value(macro), json_integer_value(version),
                   json_integer_value(oldest));
        diag_mend(pass->diag, "name the folder of a newer header with -I");
    }
}

void library_decorate(struct pass *pass)
{
    json_t *macro = json_object_get(pass->spec, "version");
    json_t *version = macro ? integer_constant(pass, json_string_value(macro), macro) : NULL;
    check_oldest(pass, macro, version);
    if (version) {
        json_object_set(pass->model, "version_macro", macro);
        json_object_set(pass->model, "version", version);
    }
    json_object_set_new(pass->model, "libraries", expand_all(pass, pass->spec, "library"));
    json_object_set_new(pass->model, "search", expand_all(pass, pass->spec, "search"));
    json_object_set_new(pass->model, "windows", describe_windows(pass));
    list_soname_macros(pass);
}
