/* Tells the library's headers from those of others, by their names and those of their functions.
 * An umbrella header has no functions of its own, and may include its parts in any way. */
#include "init/guess.h"

#include "support/match.h"

#include <ctype.h>
#include <string.h>

struct source {
    const json_t *json;
    const char *name;
    struct strings functions;
    const char *family; /* the first word of most of its functions; NULL without any */
    bool own;
};

struct sources {
    struct arena *arena;
    struct source *at;
    size_t count;
    const char *header, *library; /* as the user gave them */
};

static const char *first_word(struct arena *arena, const char *name)
{
    struct strings words = words_of(arena, name);
    return words.count ? words.items[0] : "";
}

static struct source read_source(struct arena *arena, const json_t *json)
{
    static const char *const lists[] = {"exported", "defined"};
    struct source source = {.json = json, .name = get_string(json, "name")};
    json_t *counts = json_object(), *name;
    for (size_t list = 0, i; list < sizeof lists / sizeof *lists; list++) {
        json_array_foreach (json_object_get(json, lists[list]), i, name) {
            strings_add(arena, &source.functions, json_string_value(name));
            const char *word = first_word(arena, json_string_value(name));
            set_integer(counts, word, get_integer(counts, word) + 1);
            if (!source.family || get_integer(counts, word) > get_integer(counts, source.family))
                source.family = word;
        }
    }
    return source;
}

/* acme.h has acme_net.h and acme/net.h; acme/api.h has all of acme/. */
static bool is_named_as_part(const struct sources *all, const struct source *source)
{
    size_t stem = strcspn(all->header, strchr(all->header, '/') ? "/" : ".");
    return strncmp(source->name, all->header, stem) == 0 &&
           !islower((unsigned char)source->name[stem]) && source->name[stem] != '.';
}

static bool is_namesake(const struct sources *all, const struct source *source)
{
    const char *library = path_name(all->library);
    const char *const names[] = {path_name(all->header),
                                 library + (text_starts_with(library, "lib") ? 3 : 0)};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(source->family, first_word(all->arena, names[i])) == 0)
            return true;
    return false;
}

static bool is_near(const struct sources *all, const struct source *source)
{
    (void)all;
    return get_flag(source->json, "near");
}

static bool is_installed_apart(const struct sources *all, const struct source *source)
{
    (void)all;
    return !get_flag(source->json, "system");
}

static bool has_own_family(const struct sources *all, const char *family)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct source *source = &all->at[i];
        for (size_t j = 0; source->own && j < source->functions.count; j++)
            if (strcmp(family, first_word(all->arena, source->functions.items[j])) == 0)
                return true;
    }
    return false;
}

static void choose_own(struct sources *all)
{
    bool found = false;
    for (size_t i = 0; i < all->count; i++) {
        struct source *source = &all->at[i];
        source->own = get_flag(source->json, "listed") || is_named_as_part(all, source);
        found = found || (source->own && source->family);
    }
    /* For an umbrella whose parts are not named after it, the best evidence that there is. */
    static bool (*const signs[])(const struct sources *, const struct source *) = {
        is_namesake, is_near, is_installed_apart};
    for (size_t sign = 0; !found && sign < sizeof signs / sizeof *signs; sign++)
        for (size_t i = 0; i < all->count; i++)
            if (all->at[i].family && signs[sign](all, &all->at[i]))
                found = all->at[i].own = true;

    json_t *joining = json_array(), *index;
    size_t i;
    for (i = 0; i < all->count; i++)
        if (!all->at[i].own && all->at[i].family && is_near(all, &all->at[i]) &&
            has_own_family(all, all->at[i].family))
            json_array_append_new(joining, json_integer((json_int_t)i));
    json_array_foreach (joining, i, index)
        all->at[json_integer_value(index)].own = true;
}

static bool matches_any(const char *pattern, const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (glob_match(pattern, names->items[i]))
            return true;
    return false;
}

/* Its first word and a star, or as much more as it takes to match none of the others. */
static void cover(struct arena *arena, struct strings *patterns, const char *name,
                  const struct strings *others)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_match(patterns->items[i], name))
            return;
    size_t length = strspn(name, "_") + strlen(first_word(arena, name));
    const char *pattern = arena_printf(arena, "%.*s*", (int)length, name);
    if (matches_any(pattern, others) && isupper((unsigned char)name[length]))
        pattern = arena_printf(arena, "%.*s[A-Z]*", (int)length, name);
    while (matches_any(pattern, others) && name[length])
        pattern = arena_printf(arena, "%.*s*", (int)++length, name);
    strings_add(arena, patterns, matches_any(pattern, others) ? name : pattern);
}

static struct strings choose_patterns(const struct sources *all)
{
    struct strings others = {0}, patterns = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct source *source = &all->at[i];
        bool in_reach = is_near(all, source) || is_installed_apart(all, source);
        for (size_t j = 0; in_reach && !source->own && j < source->functions.count; j++)
            strings_add(all->arena, &others, source->functions.items[j]);
    }
    for (size_t i = 0; i < all->count; i++) {
        const struct source *source = &all->at[i];
        bool exports = source->own && get_flag(source->json, "exported");
        for (size_t j = 0; exports && j < source->functions.count; j++)
            if (text_is_identifier(source->functions.items[j]))
                cover(all->arena, &patterns, source->functions.items[j], &others);
    }
    return patterns;
}

struct scope guess_scope(const struct guess *guess, const char *library)
{
    struct arena *arena = guess->arena;
    struct sources all = {
        .arena = arena,
        .count = json_array_size(guess->header.sources),
        .header = json_string_value(json_array_get(json_object_get(guess->spec, "headers"), 0)),
        .library = library};
    all.at = arena_alloc(arena, all.count * sizeof *all.at);
    for (size_t i = 0; i < all.count; i++)
        all.at[i] = read_source(arena, json_array_get(guess->header.sources, i));
    choose_own(&all);

    struct scope scope = {.patterns = choose_patterns(&all)};
    for (size_t i = 0; i < all.count; i++) {
        const struct source *source = &all.at[i];
        size_t exported = json_array_size(json_object_get(source->json, "exported"));
        if (source->own) {
            scope.exported += exported;
            scope.defined += source->functions.count - exported;
        }
        if (source->own && !is_near(&all, source) && exported &&
            get_flag(source->json, "bracketed"))
            strings_add(arena, &scope.parts, source->name);
        if (!source->own && is_near(&all, source) && exported)
            strings_add(arena, &scope.foreign, source->name);
    }
    return scope;
}
