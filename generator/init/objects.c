/* A pair is a function named like a create that gives a handle, and one named like a destroy that
 * takes only a handle of that type. */
#include "init/guess.h"

#include <ctype.h>
#include <string.h>

#define CREATE_WORDS "create new open alloc malloc calloc allocate make load init prepare dup clone"
#define DESTROY_WORDS "destroy free delete close finalize dispose release unload cleanup unref"
#define ANY_POINTER "void *"

struct role {
    const json_t *function;
    const char *handle;   /* the parameter; NULL for the result */
    const char *type;     /* the same for every spelling of the handle's type */
    struct strings nouns; /* the words of its name, without the verb */
    int rank;             /* of the verb */
    json_t *kind;         /* of a destroy: its entry in the spec, once a create has chosen it */
};

/* NULL if values of the type are not handles. */
static const char *handle_type(const json_t *type)
{
    const json_t *pointee = json_object_get(type, "pointee");
    const char *name = get_string(type, "typedef");
    if (get_flag(pointee, "const"))
        return NULL;
    if (get_string(pointee, "record"))
        return get_string(pointee, "record");
    if (member_is(pointee, "kind", "void"))
        return name ? name : ANY_POINTER;
    bool is_number = !name || strstr(name, "int") == name || strstr(name, "uint") == name ||
                     strstr(name, "size_t");
    return member_is(type, "kind", "int") && !is_number ? name : NULL;
}

/* Parts a first word that is a prefix and a verb run together, as in gzopen. */
static struct strings words_around(struct arena *arena, const char *name, const char *verbs)
{
    struct strings words = words_of(arena, name);
    const char *first = words.count ? words.items[0] : "";
    if (name_rank(arena, name, verbs) >= 0 || strstr(first, "realloc"))
        return words;
    for (size_t i = 0; first[i]; i++)
        if (word_rank(first + i, verbs) >= 0)
            return words_of(arena, arena_printf(arena, "%.*s_%s", (int)i, first,
                                                strings_join(arena, &words, "_") + i));
    return words;
}

static bool find_verb(struct arena *arena, const char *verbs, struct role *role)
{
    struct strings words = words_around(arena, get_string(role->function, "name"), verbs);
    role->rank = -1;
    for (size_t i = 0; i < words.count; i++) {
        int rank = word_rank(words.items[i], verbs);
        if (rank < 0)
            strings_add(arena, &role->nouns, words.items[i]);
        else if (role->rank < 0)
            role->rank = rank;
    }
    return role->rank >= 0;
}

static bool as_destroy(struct arena *arena, const json_t *function, struct role *role)
{
    const json_t *parameters = json_object_get(function, "parameters");
    const json_t *only = json_array_size(parameters) == 1 ? json_array_get(parameters, 0) : NULL;
    *role = (struct role){.function = function,
                          .handle = get_string(only, "name"),
                          .type = handle_type(json_object_get(only, "type"))};
    return role->type && find_verb(arena, DESTROY_WORDS, role);
}

static size_t shared_nouns(const struct role *a, const struct role *b)
{
    size_t shared = 0;
    for (size_t i = 0; i < a->nouns.count; i++)
        shared += strings_contain(&b->nouns, a->nouns.items[i]);
    return shared;
}

/* More shared nouns first, then fewer others, then the stronger verb. */
static long fitness(const struct role *create, const struct role *destroy)
{
    long shared = (long)shared_nouns(create, destroy);
    long others = (long)destroy->nouns.count - shared;
    /* Where the type says nothing, the name has to. */
    if (strcmp(create->type, ANY_POINTER) == 0 && others > 0)
        return 0;
    return 1000000 + 10000 * shared - 100 * others - destroy->rank;
}

static struct role *best_destroy(const struct role *create, struct role *destroys, size_t count)
{
    struct role *best = NULL;
    for (size_t i = 0; create->type && i < count; i++)
        if (strcmp(destroys[i].type, create->type) == 0 &&
            fitness(create, &destroys[i]) > (best ? fitness(create, best) : 0))
            best = &destroys[i];
    return best;
}

/* Tries the result, and then each parameter that could receive a handle. */
static struct role *pair_up(struct role *create, struct role *destroys, size_t count)
{
    const json_t *parameters = json_object_get(create->function, "parameters");
    create->type = handle_type(json_object_get(create->function, "result"));
    struct role *destroy = best_destroy(create, destroys, count);
    for (size_t i = 0; !destroy && i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        const json_t *target = json_object_get(json_object_get(parameter, "type"), "pointee");
        create->handle = get_string(parameter, "name");
        create->type = get_flag(target, "const") ? NULL : handle_type(target);
        destroy = best_destroy(create, destroys, count);
    }
    return destroy;
}

static const char *type_spelling(const struct role *destroy)
{
    const json_t *parameters = json_object_get(destroy->function, "parameters");
    const json_t *type = json_object_get(json_array_get(parameters, 0), "type");
    const char *name = get_string(type, "typedef");
    return name ? name : get_string(type, "spelling");
}

/* The first that is free of: the destroy's nouns, if there are more than the library's prefix; the
 * words of the type; the destroy's name. */
static const char *kind_name(struct arena *arena, const json_t *kinds, const struct role *destroy)
{
    struct strings type_words = words_of(arena, type_spelling(destroy));
    if (type_words.count > 1 && strcmp(type_words.items[type_words.count - 1], "t") == 0)
        type_words.count--;
    const char *names[] = {
        destroy->nouns.count > 1 ? strings_join(arena, &destroy->nouns, " ") : "",
        strcmp(destroy->type, ANY_POINTER) == 0 ? "memory" : strings_join(arena, &type_words, " ")};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (isalpha((unsigned char)*names[i]) && !json_object_get(kinds, names[i]))
            return names[i];
    return arena_printf(arena, "object of %s", get_string(destroy->function, "name"));
}

static void propose(struct guess *guess, const struct role *create, struct role *destroy)
{
    if (!destroy->kind) {
        json_t *kinds = guess_section(guess_section(guess->review, "objects"), "kinds");
        destroy->kind = guess_section(kinds, kind_name(guess->arena, kinds, destroy));
        set_string(destroy->kind, "type", type_spelling(destroy));
        guess_section(destroy->kind, "create");
        append_to(destroy->kind, "destroy", json_object_get(destroy->function, "name"));
    }
    json_t *creates = guess_section(destroy->kind, "create");
    set_string(guess_section(creates, get_string(create->function, "name")), "handle",
               create->handle ? create->handle : "return");
}

/* A destroy that no create chose, such as close_v2 beside close, ends the same kind. */
static void add_variant(const struct role *variant, const struct role *destroys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct role *chosen = &destroys[i];
        if (chosen->kind && strcmp(chosen->type, variant->type) == 0 &&
            strcmp(chosen->type, ANY_POINTER) != 0 && chosen->rank == variant->rank &&
            shared_nouns(chosen, variant) == chosen->nouns.count) {
            append_to(chosen->kind, "destroy", json_object_get(variant->function, "name"));
            return;
        }
    }
}

void guess_objects(struct guess *guess)
{
    const json_t *functions = guess->header.functions;
    struct role *destroys =
        arena_alloc(guess->arena, json_array_size(functions) * sizeof *destroys);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(functions); i++)
        count += as_destroy(guess->arena, json_array_get(functions, i), &destroys[count]);

    for (size_t i = 0; i < json_array_size(functions); i++) {
        struct role create = {.function = json_array_get(functions, i)};
        if (!find_verb(guess->arena, CREATE_WORDS, &create) ||
            as_destroy(guess->arena, create.function, &(struct role){0}))
            continue;
        struct role *destroy = pair_up(&create, destroys, count);
        if (destroy)
            propose(guess, &create, destroy);
    }
    for (size_t i = 0; i < count; i++)
        if (!destroys[i].kind)
            add_variant(&destroys[i], destroys, count);
}
