/* The status type is the commonest result that has a constant for success. It is switched on at
 * once: it decides only what a call returns that cannot be made, which would otherwise be 0, the
 * usual success. Only a bare int with no convincing constant is left for review. */
#include "init/guess.h"

#include <string.h>

#define SUCCESS_WORDS "success ok succeeded okay noerror good"
#define BARE_INTEGERS "int int32_t"
#define STATUS_WORDS "status result error err errno rc ret return code"

/* Parts of names, best first, in lower case and without underscores. */
static const struct {
    const char *key, *parts[10];
} roles[] = {
    {"no_library",
     {"librarynotfound", "objectinitfailed", "notinitialized", "uninitialized", "notloaded"}},
    {"no_function",
     {"functionnotfound", "symbolnotfound", "notsupported", "notimplemented", "unimplemented",
      "unsupported"}},
    {"invalid",
     {"invalidvalue", "invalidarg", "invalidparam", "invalidinput", "badparam", "badarg", "misuse",
      "paramerror", "inval"}},
    {"out_of_memory",
     {"outofmemory", "nomem", "allocfailed", "allocationfailed", "memoryallocation", "memerror",
      "errormemory"}},
};

static const char *const any_failure[] = {
    "internalerror", "errorinternal", "errorunknown", "unknownerror",
    "progerror",     "fail",          "err",          NULL};

struct candidate {
    const json_t *type;
    const char *field;
    json_t *values; /* the constants that it may hold */
    const json_t *ok;
};

static const char *squeezed(struct arena *arena, const json_t *constant)
{
    struct strings words = words_of(arena, get_string(constant, "name"));
    return strings_join(arena, &words, "");
}

static bool is_shorter(const json_t *constant, const json_t *than)
{
    return !than || strlen(get_string(constant, "name")) < strlen(get_string(than, "name"));
}

static const json_t *find_success(struct arena *arena, const json_t *values, bool only_zero)
{
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *constant = json_array_get(values, i);
        struct strings words = words_of(arena, get_string(constant, "name"));
        const char *name = squeezed(arena, constant);
        bool named = (words.count && word_rank(words.items[words.count - 1], SUCCESS_WORDS) >= 0) ||
                     text_ends_with(name, "noerror") || text_ends_with(name, "errornone");
        if (named && (get_integer(constant, "value") == 0 || !only_zero) &&
            is_shorter(constant, best))
            best = constant;
    }
    return best;
}

/* Macros, and the enums that are not some other function's result. */
static json_t *loose_constants(const struct header *header)
{
    json_t *enums = index_by_name(header->enums);
    for (size_t i = 0; i < json_array_size(header->functions); i++)
        json_object_del(
            enums,
            get_string(json_object_get(json_array_get(header->functions, i), "result"), "enum"));
    json_t *values = json_array();
    for (size_t i = 0; i < json_array_size(header->constants); i++)
        if (json_is_integer(json_object_get(json_array_get(header->constants, i), "value")))
            json_array_append(values, json_array_get(header->constants, i));
    const char *name;
    json_t *entry;
    json_object_foreach (enums, name, entry)
        json_array_extend(values, json_object_get(entry, "values"));
    return values;
}

static bool may_be_integer_status(struct arena *arena, const json_t *type)
{
    const char *spelling = get_string(type, "spelling");
    return member_is(type, "kind", "int") && (word_rank(spelling, BARE_INTEGERS) >= 0 ||
                                              name_rank(arena, spelling, STATUS_WORDS) >= 0);
}

static struct candidate examine(const struct guess *guess, const json_t *result)
{
    const struct header *header = &guess->header;
    struct candidate candidate = {.type = result};
    const json_t *record = get_named(header->records, get_string(result, "record"));
    const json_t *field = json_array_get(json_object_get(record, "fields"), 0);
    const json_t *code = field ? json_object_get(field, "type") : result;
    candidate.field = get_string(field, "name");
    bool is_enum = member_is(code, "kind", "enum");
    if (is_enum)
        candidate.values =
            json_object_get(get_named(header->enums, get_string(code, "enum")), "values");
    else if (may_be_integer_status(guess->arena, result))
        candidate.values = loose_constants(header);
    candidate.ok = find_success(guess->arena, candidate.values, true);
    if (!candidate.ok && is_enum)
        candidate.ok = find_success(guess->arena, candidate.values, false);
    return candidate;
}

/* Maps each result's spelling to the TYPE, once for every function that returns it. */
static json_t *group_results(const json_t *functions)
{
    json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *result = json_object_get(json_array_get(functions, i), "result");
        if (!get_flag(result, "const"))
            append_to(groups, get_string(result, "spelling"), result);
    }
    return groups;
}

/* Among loose constants, only those that begin as the success does are of its family. */
static json_t *failures_of(struct arena *arena, const struct candidate *status)
{
    struct strings ok_words = words_of(arena, get_string(status->ok, "name"));
    bool loose = member_is(status->type, "kind", "int") && ok_words.count > 1;
    json_t *failures = json_array();
    for (size_t i = 0; i < json_array_size(status->values); i++) {
        json_t *constant = json_array_get(status->values, i);
        if (get_integer(constant, "value") != get_integer(status->ok, "value") &&
            (!loose || text_starts_with(squeezed(arena, constant), ok_words.items[0])))
            json_array_append(failures, constant);
    }
    return failures;
}

static json_t *find_failure(struct arena *arena, const json_t *failures, const char *const *parts)
{
    const json_t *best = NULL;
    for (; *parts && !best; parts++)
        for (size_t i = 0; i < json_array_size(failures); i++)
            if (strstr(squeezed(arena, json_array_get(failures, i)), *parts) &&
                is_shorter(json_array_get(failures, i), best))
                best = json_array_get(failures, i);
    return json_object_get(best, "name");
}

/* FOO_ERROR beside FOO_OK is the best there is; then anything that sounds bad. */
static json_t *general_failure(struct arena *arena, const struct candidate *status,
                               const json_t *failures)
{
    size_t ok_length = words_of(arena, get_string(status->ok, "name")).count;
    for (size_t i = 0; i < json_array_size(failures); i++) {
        json_t *name = json_object_get(json_array_get(failures, i), "name");
        struct strings words = words_of(arena, json_string_value(name));
        if (words.count == ok_length &&
            word_rank(words.items[ok_length - 1], "error err fail failed failure") >= 0)
            return name;
    }
    json_t *name = find_failure(arena, failures, any_failure);
    if (!name && !member_is(status->type, "kind", "int"))
        name = json_object_get(json_array_get(failures, 0), "name");
    return name ? name : json_integer(-1);
}

static json_t *describe(struct arena *arena, const struct candidate *status, size_t users)
{
    json_t *entry = json_object();
    set_string(entry, "note",
               arena_printf(arena, "To review: guessed from the %zu function%s with this result.",
                            users, users == 1 ? "" : "s"));
    set_string(entry, "type", get_string(status->type, "spelling"));
    if (status->field)
        set_string(entry, "field", status->field);
    set_string(entry, "ok", get_string(status->ok, "name"));
    const json_t *failures = failures_of(arena, status);
    json_t *general = general_failure(arena, status, failures);
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        json_t *name = find_failure(arena, failures, roles[i].parts);
        json_object_set(entry, roles[i].key, name ? name : general);
    }
    return entry;
}

/* With no constant to go by, an int may as well be a count or a truth value. */
static json_t *describe_plain_int(void)
{
    json_t *entry = json_object();
    set_string(entry, "note", "Without this, a call that cannot be made returns 0.");
    set_string(entry, "type", "int");
    set_integer(entry, "ok", 0);
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        set_integer(entry, roles[i].key, -1);
    return entry;
}

/* FOO_OK vouches for a bare int. FOO_PARSER_OK or an enumerator may be about something else, and
 * the int a truth value, for which a guessed failure would read as success. */
static bool is_convincing(const struct guess *guess, const struct candidate *status)
{
    const char *ok = get_string(status->ok, "name");
    return word_rank(get_string(status->type, "spelling"), BARE_INTEGERS) < 0 ||
           (get_named(guess->header.constants, ok) && words_of(guess->arena, ok).count <= 2);
}

void guess_status(struct guess *guess)
{
    json_t *groups = group_results(guess->header.functions);
    struct candidate best = {0};
    size_t most = 0;
    const char *spelling;
    json_t *group;
    json_object_foreach (groups, spelling, group) {
        if (json_array_size(group) <= most)
            continue;
        struct candidate candidate = examine(guess, json_array_get(group, 0));
        if (candidate.ok) {
            best = candidate;
            most = json_array_size(group);
        }
    }
    if (best.ok)
        json_object_set(is_convincing(guess, &best) ? guess->spec : guess->review, "status",
                        describe(guess->arena, &best, most));
    else if (json_object_get(groups, "int"))
        json_object_set(guess->review, "status", describe_plain_int());
}
