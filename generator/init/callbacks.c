/* Generation wants a decision for every function pointer. The spec gets the one that changes
 * nothing, "unmanaged"; a lifetime is proposed for review where there is user data to look after.
 */
#include "init/guess.h"

#include "bind/bind.h"

#include <string.h>

#define DURING_CALL_WORDS \
    "each foreach visit walk iterate enumerate traverse exec sort search dump load"
#define DATA_WORDS "user userdata context ctx opaque cookie closure payload arg data"

static const json_t *type_of(const json_t *parameters, size_t index)
{
    return json_object_get(json_array_get(parameters, index), "type");
}

/* The only void *; among several, the one that is best named for it. */
static const json_t *find_data(struct arena *arena, const json_t *parameters, size_t *candidates)
{
    const json_t *found = NULL;
    const json_t *named = NULL;
    int best = -1;
    *candidates = 0;
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        if (!type_is(type_of(parameters, i), "void *"))
            continue;
        found = json_array_get(parameters, i);
        ++*candidates;
        int rank = name_rank(arena, get_string(found, "name"), DATA_WORDS);
        if (rank >= 0 && (best < 0 || rank < best)) {
            best = rank;
            named = found;
        }
    }
    return *candidates == 1 ? found : named;
}

static const json_t *data_beside(struct arena *arena, const json_t *parameters, size_t pointer)
{
    size_t candidates;
    if (type_is(type_of(parameters, pointer + 1), "void *"))
        return json_array_get(parameters, pointer + 1);
    return find_data(arena, parameters, &candidates);
}

/* Fills in "function" and "data", if this parameter is a callback that gets its data back. */
static bool describe_pointer(struct guess *guess, const json_t *function, size_t index,
                             json_t *entry)
{
    const json_t *parameters = json_object_get(function, "parameters");
    const json_t *signature = json_object_get(type_of(parameters, index), "pointee");
    size_t candidates;
    const json_t *received =
        find_data(guess->arena, json_object_get(signature, "parameters"), &candidates);
    const json_t *data = data_beside(guess->arena, parameters, index);
    if (!received || !data || get_flag(signature, "variadic"))
        return false;

    set_string(entry, "function", get_string(json_array_get(parameters, index), "name"));
    set_string(entry, "data", get_string(data, "name"));
    if (candidates > 1) {
        const char *type = get_string(type_of(parameters, index), "typedef");
        json_t *types = guess_section(guess_section(guess->review, "callbacks"), "types");
        set_string(guess_section(types, type ? type : get_string(function, "name")), "data",
                   get_string(received, "name"));
    }
    return true;
}

/* "manual" is the lifetime that is never too short. */
static void propose(struct guess *guess, const json_t *function, const json_t *paths)
{
    const char *name = get_string(function, "name");
    bool during_call = name_rank(guess->arena, name, DURING_CALL_WORDS) >= 0;
    json_t *entry = json_pack("{ss}", "lifetime", during_call ? "call" : "manual");
    size_t count = json_array_size(json_object_get(function, "parameters"));
    size_t index = 0;
    while (index < count && !describe_pointer(guess, function, index, entry))
        index++;
    if (index == count)
        return;
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!member_is(entry, "function", json_string_value(json_array_get(paths, i))))
            append_to(entry, "unmanaged", json_array_get(paths, i));
    json_object_set(guess_section(guess_section(guess->review, "callbacks"), "functions"), name,
                    entry);
}

void guess_callbacks(struct guess *guess)
{
    struct pass pass = {.arena = guess->arena, .records = index_by_name(guess->header.records)};
    json_t *barren = json_object();
    for (size_t i = 0; i < json_array_size(guess->header.functions); i++) {
        const json_t *function = json_array_get(guess->header.functions, i);
        const json_t *paths = function_pointers_of(&pass, function, barren);
        if (json_array_size(paths) == 0)
            continue;
        json_t *entries = guess_section(guess_section(guess->spec, "callbacks"), "functions");
        set_string(guess_section(entries, get_string(function, "name")), "lifetime", "unmanaged");
        propose(guess, function, paths);
    }
}
