/* The status type is the commonest result that holds one. It is switched on at once, with its
 * doubts noted: it decides only what a call returns that cannot be made, which would otherwise be
 * 0, the usual success. Only an int that looks like a truth value is left for review. */
#include "init/guess.h"
#include "model/codes.h"

#include <string.h>

enum { RARE = 10 }; /* one function in so many */

static const char *const refusals[] = {"no_library", "no_function", "invalid", "out_of_memory"};

struct candidate {
    struct codes codes;
    const json_t *functions; /* that return it */
};

/* Maps each result's spelling to the functions that return it. */
static json_t *group_by_result(const json_t *functions)
{
    json_t *groups = json_object(), *function;
    size_t i;
    json_array_foreach (functions, i, function) {
        const json_t *result = json_object_get(function, "result");
        if (!get_flag(result, "const"))
            append_to(groups, get_string(result, "spelling"), function);
    }
    return groups;
}

static bool is_certain(const struct codes *codes)
{
    return codes->meaning == ZERO_IS_SUCCESS || (codes->ok && codes->meaning == NO_STATUS);
}

static bool is_better(const struct candidate *candidate, const struct candidate *than)
{
    if (!is_certain(&candidate->codes) && candidate->codes.meaning != PERHAPS_A_STATUS)
        return false;
    if (than->functions && is_certain(&candidate->codes) != is_certain(&than->codes))
        return is_certain(&candidate->codes);
    return json_array_size(candidate->functions) > json_array_size(than->functions);
}

static void doubt(struct guess *guess, json_t *entry, const char *text)
{
    append_to(entry, "note", json_string(text));
    strings_add(guess->arena, &guess->remarks,
                arena_printf(guess->arena, "Review \"status\": %s", text));
}

/* A constant that is named for neither this refusal nor failure in general would mislead. */
static void add_refusals(struct guess *guess, const struct codes *codes, json_t *entry)
{
    const json_t *general = codes_failure(guess->arena, codes, NULL);
    bool is_enum = !member_is(codes->type, "kind", "int");
    const json_t *any = general || !is_enum ? general : json_array_get(codes->failures, 0);
    struct strings unnamed = {0};
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++) {
        const json_t *named = codes_failure(guess->arena, codes, refusals[i]);
        if (!named)
            strings_add(guess->arena, &unnamed, refusals[i]);
        if (named || any)
            set_string(entry, refusals[i], get_string(named ? named : any, "name"));
        else
            set_integer(entry, refusals[i], get_integer(codes->ok, "value") == -1 ? 0 : -1);
    }
    if (unnamed.count && any)
        doubt(guess, entry,
              arena_printf(guess->arena, "no constant fits %s, so %s stands in.",
                           strings_join(guess->arena, &unnamed, ", "), get_string(any, "name")));
}

static json_t *describe(struct guess *guess, const struct candidate *status)
{
    struct codes codes = status->codes;
    size_t users = json_array_size(status->functions);
    const char *type = get_string(codes.type, "spelling");
    json_t *entry = json_object();
    append_to(entry, "note",
              json_string(arena_printf(
                  guess->arena, "To review: guessed from the %zu function%s with this result.",
                  users, users == 1 ? "" : "s")));
    set_string(entry, "type", type);
    if (codes.field)
        set_string(entry, "field", codes.field);
    if (!is_certain(&codes))
        codes.ok = codes.failures = NULL;
    if (codes.ok)
        set_string(entry, "ok", get_string(codes.ok, "name"));
    else
        set_integer(entry, "ok", 0);

    if (!codes.ok)
        doubt(guess, entry,
              "no constant says that 0 means success. If it means false, -1 reads as true.");
    else if (codes.generic)
        doubt(guess, entry,
              arena_printf(guess->arena,
                           "%s may also be a count or a truth value. Give such functions an "
                           "\"if_missing\".",
                           type));
    if (users * RARE < json_array_size(guess->header.functions))
        doubt(
            guess, entry,
            arena_printf(guess->arena, "few functions return %s. It may not be the status.", type));
    add_refusals(guess, &codes, entry);
    return entry;
}

/* A library that keeps its errors in a struct has functions that return true or false. */
static bool keeps_errors_elsewhere(struct vocabulary *vocabulary)
{
    size_t i, j;
    json_t *record, *field;
    json_array_foreach (vocabulary->records, i, record) {
        json_array_foreach (json_object_get(record, "fields"), j, field) {
            const json_t *type = json_object_get(field, "type");
            if (member_is(type, "kind", "enum") && codes_of(vocabulary, type).ok)
                return true;
        }
    }
    return false;
}

/* An error code would read as true, or as an amount. */
static void spare_questions(struct guess *guess, const struct candidate *status)
{
    size_t i;
    json_t *function;
    json_array_foreach (status->functions, i, function)
        if (answers_a_question(guess->arena, function))
            set_integer(guess_section(guess_section(guess->spec, "functions"),
                                      get_string(function, "name")),
                        "if_missing", 0);
}

void guess_status(struct guess *guess)
{
    const struct header *header = &guess->header;
    struct vocabulary vocabulary = {.arena = guess->arena,
                                    .functions = header->functions,
                                    .enums = header->enums,
                                    .records = header->records,
                                    .constants = header->constants};
    struct candidate best = {0};
    const char *spelling;
    json_t *group, *groups = group_by_result(header->functions);
    json_object_foreach (groups, spelling, group) {
        struct candidate candidate = {
            codes_of(&vocabulary, json_object_get(json_array_get(group, 0), "result")), group};
        if (is_better(&candidate, &best))
            best = candidate;
    }
    if (!best.functions)
        return;
    /* A success that does not speak for these functions belongs to an error that is kept apart. */
    bool truth_values =
        !is_certain(&best.codes) && (best.codes.ok || keeps_errors_elsewhere(&vocabulary));
    json_object_set(truth_values ? guess->review : guess->spec, "status", describe(guess, &best));
    if (best.codes.generic && !truth_values)
        spare_questions(guess, &best);
}
