#include "model/codes.h"

#include "support/text.h"
#include "support/words.h"

#include <string.h>

#define SUCCESS_WORDS "success ok succeeded okay noerror good"
#define ERROR_WORDS "status error err errno errnum errcode errorcode"
#define STATUS_WORDS ERROR_WORDS " result rc ret retcode return"
#define FAILURE_WORDS "error err errno fail failed failure invalid"
#define TRUTH_WORDS "is has have can supports exists equal equals contains enabled threadsafe"
#define AMOUNT_WORDS "version libversion count size length len num bytes"
#define NO_STATUS_TYPE_WORDS "bool boolean gboolean char size ssize off ptrdiff intptr time"

/* Parts of names, best first, in lower case and without underscores. */
static const struct {
    const char *key;
    bool whole; /* a name that says more, as FOO_FORMAT_NOT_SUPPORTED does, means something else */
    const char *parts[10];
} roles[] = {
    {"no_library",
     true,
     {"librarynotfound", "sharedobjectinitfailed", "notinitialized", "uninitialized", "notloaded",
      "initializationfailed", "setupfailed", "devicenotfound"}},
    {"no_function",
     true,
     {"functionnotfound", "sharedobjectsymbolnotfound", "symbolnotfound", "notsupported",
      "notimplemented", "unimplemented", "unsupported", "invalidoperation"}},
    {"invalid",
     false,
     {"invalidvalue", "invalidarg", "invalidparam", "invalidinput", "badparam", "badarg", "misuse",
      "paramerror", "inval"}},
    {"out_of_memory",
     false,
     {"outofmemory", "outofhostmemory", "nomem", "allocfailed", "allocationfailed",
      "memoryallocation", "memerror", "errormemory"}},
};

static const char *const any_failure[] = {
    "internalerror", "errorinternal", "errorunknown", "unknownerror",
    "progerror",     "fail",          "err",          NULL};

static const char *squeezed(struct arena *arena, const json_t *constant)
{
    struct strings words = words_of(arena, get_string(constant, "name"));
    return strings_join(arena, &words, "");
}

static const char *last_word(struct arena *arena, const char *name)
{
    struct strings words = words_of(arena, name);
    return words.count ? words.items[words.count - 1] : "";
}

static bool is_shorter(const json_t *constant, const json_t *than)
{
    return !than || strlen(get_string(constant, "name")) < strlen(get_string(than, "name"));
}

static bool says_success(struct arena *arena, const json_t *constant)
{
    return word_rank(last_word(arena, get_string(constant, "name")), SUCCESS_WORDS) >= 0;
}

static bool says_no_error(struct arena *arena, const json_t *constant)
{
    const char *name = squeezed(arena, constant);
    return text_ends_with(name, "noerror") || text_ends_with(name, "noerr") ||
           text_ends_with(name, "errornone") || text_ends_with(name, "errnone") ||
           text_ends_with(name, "zeroerror");
}

static const json_t *find_success(struct arena *arena, const json_t *values, bool zero)
{
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *constant = json_array_get(values, i);
        if ((get_integer(constant, "value") == 0) == zero && is_shorter(constant, best) &&
            (says_success(arena, constant) || says_no_error(arena, constant)))
            best = constant;
    }
    return best;
}

static const json_t *find_named(struct arena *arena, const json_t *values, const char *const *parts)
{
    const json_t *best = NULL;
    for (; *parts && !best; parts++)
        for (size_t i = 0; i < json_array_size(values); i++)
            if (is_shorter(json_array_get(values, i), best) &&
                strstr(squeezed(arena, json_array_get(values, i)), *parts))
                best = json_array_get(values, i);
    return best;
}

static bool any_sounds_bad(struct arena *arena, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        if (name_rank(arena, get_string(json_array_get(values, i), "name"), FAILURE_WORDS) >= 0)
            return true;
    return false;
}

static void forget_enums_of(json_t *enums, const json_t *members)
{
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *type = json_object_get(json_array_get(members, i), "type");
        const json_t *pointee = json_object_get(type, "pointee");
        json_object_del(enums, get_string(pointee ? pointee : type, "enum"));
    }
}

/* What a plain integer may hold: macros, and the enums that no result or field has as its type. */
static json_t *loose_constants(const struct vocabulary *vocabulary)
{
    json_t *enums = index_by_name(vocabulary->enums), *each;
    size_t i;
    json_array_foreach (vocabulary->functions, i, each)
        json_object_del(enums, get_string(json_object_get(each, "result"), "enum"));
    json_array_foreach (vocabulary->records, i, each)
        forget_enums_of(enums, json_object_get(each, "fields"));
    json_t *loose = json_array();
    json_array_foreach (vocabulary->constants, i, each)
        if (json_is_integer(json_object_get(each, "value")))
            json_array_append(loose, each);
    const char *name;
    json_object_foreach (enums, name, each)
        json_array_extend(loose, json_object_get(each, "values"));
    return loose;
}

/* `family` begins the names of those that go with the success. Where errors are negative, callers
 * take any other value for success. */
static json_t *list_failures(struct arena *arena, const json_t *values, const json_t *ok,
                             const char *family)
{
    json_t *failures = json_array(), *negative = json_array(), *constant;
    size_t i;
    json_array_foreach (values, i, constant) {
        if (get_integer(constant, "value") == get_integer(ok, "value") ||
            !text_starts_with(squeezed(arena, constant), family) ||
            name_rank(arena, get_string(constant, "name"), "warning warn " SUCCESS_WORDS) >= 0)
            continue;
        json_array_append(failures, constant);
        if (get_integer(constant, "value") < 0)
            json_array_append(negative, constant);
    }
    bool most = 2 * json_array_size(negative) >= json_array_size(failures);
    return most || any_sounds_bad(arena, negative) ? negative : failures;
}

/* In an enum that is called a status, a first value that does not sound bad is the success. */
static const json_t *unnamed_success(struct arena *arena, const json_t *type, const json_t *values)
{
    json_t *first = json_array_get(values, 0);
    bool is_status = name_rank(arena, get_string(type, "spelling"), "status result") >= 0 &&
                     any_sounds_bad(arena, values);
    return is_status && get_integer(first, "value") == 0 &&
                   name_rank(arena, get_string(first, "name"), FAILURE_WORDS) < 0
               ? first
               : NULL;
}

static void examine_enum(struct vocabulary *vocabulary, const json_t *type, struct codes *codes)
{
    struct arena *arena = vocabulary->arena;
    const json_t *values =
        json_object_get(get_named(vocabulary->enums, get_string(type, "enum")), "values");
    codes->ok = find_success(arena, values, true);
    if (!codes->ok && any_sounds_bad(arena, values))
        codes->ok = find_success(arena, values, false);
    if (!codes->ok)
        codes->ok = unnamed_success(arena, type, values);
    if (!codes->ok)
        return;
    codes->failures = list_failures(arena, values, codes->ok, "");
    codes->meaning = get_integer(codes->ok, "value") == 0 ? ZERO_IS_SUCCESS : NO_STATUS;
}

/* FOO_OK and FOO_STATUS_OK speak for a whole library. FOO_PARSER_OK is about something else, and
 * FOO_NO_ERROR about what a function that returned false has left behind. */
static bool speaks_for_library(struct arena *arena, const json_t *ok)
{
    struct strings words = words_of(arena, get_string(ok, "name"));
    return says_success(arena, ok) &&
           (words.count == 2 ||
            (words.count == 3 && word_rank(words.items[1], STATUS_WORDS " e") >= 0));
}

/* What the loose constants say, which is the same for every integer type. */
struct loose_codes {
    const json_t *ok;
    json_t *failures;
    bool zero_is_success, zero_is_failure; /* in the whole library */
};

static const struct loose_codes *loose_codes(struct vocabulary *vocabulary)
{
    if (vocabulary->loose)
        return vocabulary->loose;
    struct arena *arena = vocabulary->arena;
    const json_t *values = loose_constants(vocabulary);
    const json_t *ok = find_success(arena, values, true);
    const json_t *other = find_success(arena, values, false);
    struct loose_codes *loose = vocabulary->loose = arena_alloc(arena, sizeof *loose);
    loose->ok = ok;
    loose->zero_is_success = ok && speaks_for_library(arena, ok);
    loose->zero_is_failure = other && speaks_for_library(arena, other) && !loose->zero_is_success;
    if (ok) {
        struct strings words = words_of(arena, get_string(ok, "name"));
        loose->failures = list_failures(arena, values, ok, words.count > 1 ? words.items[0] : "");
    }
    return loose;
}

static void examine_integer(struct vocabulary *vocabulary, const json_t *type, struct codes *codes)
{
    struct arena *arena = vocabulary->arena;
    const char *spelling = get_string(type, "spelling");
    if (name_rank(arena, spelling, NO_STATUS_TYPE_WORDS) >= 0)
        return;
    codes->generic = name_rank(arena, spelling, STATUS_WORDS) < 0;
    if (codes->generic && (!get_flag(type, "signed") || get_integer(type, "size") != sizeof(int)))
        return;

    const struct loose_codes *loose = loose_codes(vocabulary);
    if (loose->zero_is_failure)
        return;
    bool certain = !codes->generic || loose->zero_is_success;
    codes->meaning = certain ? ZERO_IS_SUCCESS : PERHAPS_A_STATUS;
    codes->ok = loose->ok;
    codes->failures = loose->failures;
}

static struct codes examine(struct vocabulary *vocabulary, const json_t *type)
{
    struct codes codes = {.type = type, .chosen = json_object()};
    const json_t *record = get_named(vocabulary->records, get_string(type, "record"));
    const json_t *field = json_array_get(json_object_get(record, "fields"), 0);
    const json_t *code = field ? json_object_get(field, "type") : type;
    codes.field = get_string(field, "name");
    if (member_is(code, "kind", "enum"))
        examine_enum(vocabulary, code, &codes);
    else if (member_is(type, "kind", "int"))
        examine_integer(vocabulary, type, &codes);
    return codes;
}

struct codes codes_of(struct vocabulary *vocabulary, const json_t *type)
{
    const void *key = type;
    struct codes *codes = table_get(&vocabulary->examined, &key, sizeof key);
    if (!codes) {
        codes = arena_alloc(vocabulary->arena, sizeof *codes);
        *codes = examine(vocabulary, type);
        table_put(vocabulary->arena, &vocabulary->examined, &key, sizeof key, codes);
    }
    return *codes;
}

/* FOO_ERROR beside FOO_OK is the best there is; then anything that sounds bad. */
static const json_t *general_failure(struct arena *arena, const struct codes *codes)
{
    size_t length = codes->ok ? words_of(arena, get_string(codes->ok, "name")).count : 0;
    for (size_t i = 0; i < json_array_size(codes->failures); i++) {
        const json_t *constant = json_array_get(codes->failures, i);
        struct strings words = words_of(arena, get_string(constant, "name"));
        if (words.count == length && word_rank(words.items[length - 1], FAILURE_WORDS) >= 0)
            return constant;
    }
    return find_named(arena, codes->failures, any_failure);
}

/* The failure whose name is the part, after no more than the success's prefix and "error". */
static const json_t *find_whole(struct arena *arena, const struct codes *codes,
                                const char *const *parts)
{
    if (!codes->ok)
        return NULL;
    size_t room = strlen(squeezed(arena, codes->ok)) + strlen("error") -
                  strlen(last_word(arena, get_string(codes->ok, "name")));
    for (; *parts; parts++) {
        for (size_t i = 0; i < json_array_size(codes->failures); i++) {
            const char *name = squeezed(arena, json_array_get(codes->failures, i));
            if (text_ends_with(name, *parts) && strlen(name) <= room + strlen(*parts))
                return json_array_get(codes->failures, i);
        }
    }
    return NULL;
}

static const json_t *choose_failure(struct arena *arena, const struct codes *codes, const char *key)
{
    for (size_t i = 0; key && i < sizeof roles / sizeof *roles; i++)
        if (strcmp(roles[i].key, key) == 0)
            return roles[i].whole ? find_whole(arena, codes, roles[i].parts)
                                  : find_named(arena, codes->failures, roles[i].parts);
    return general_failure(arena, codes);
}

const json_t *codes_failure(struct arena *arena, const struct codes *codes, const char *key)
{
    if (!codes->failures)
        return NULL;
    const json_t *failure = json_object_get(codes->chosen, key ? key : "");
    if (!failure) {
        failure = choose_failure(arena, codes, key);
        json_object_set(codes->chosen, key ? key : "", failure ? (json_t *)failure : json_null());
    }
    return json_is_null(failure) ? NULL : failure;
}

bool answers_a_question(struct arena *arena, const json_t *function)
{
    const char *name = get_string(function, "name");
    if (name_rank(arena, name, TRUTH_WORDS) >= 0)
        return true;
    /* foo_set_size and foo_get_size(foo, &size) return something else than the size. */
    const json_t *parameters = json_object_get(function, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *type = json_object_get(json_array_get(parameters, i), "type");
        const json_t *pointee = json_object_get(type, "pointee");
        if (pointee && !get_flag(pointee, "const") && !member_is(pointee, "kind", "record"))
            return false;
    }
    return name_rank(arena, name, "set") < 0 &&
           word_rank(last_word(arena, name), AMOUNT_WORDS) >= 0;
}

bool tells_a_status(struct arena *arena, const json_t *function)
{
    return word_rank(last_word(arena, get_string(function, "name")), ERROR_WORDS) >= 0;
}

/* "errcode_ret" and "pStatus" are; "error_base" and "max_error" are not. */
static bool is_named_for_status(struct arena *arena, const char *name)
{
    struct strings words = words_of(arena, name);
    for (size_t i = 0; i < words.count; i++)
        if (word_rank(words.items[i], STATUS_WORDS " code p ptr out") < 0)
            return false;
    return name_rank(arena, name, ERROR_WORDS) >= 0;
}

const json_t *find_status_output(struct vocabulary *vocabulary, const json_t *function)
{
    const json_t *parameters = json_object_get(function, "parameters");
    for (size_t i = json_array_size(parameters); i-- > 0;) {
        const json_t *parameter = json_array_get(parameters, i);
        const json_t *target = json_object_get(json_object_get(parameter, "type"), "pointee");
        if (get_flag(target, "const") ||
            !(member_is(target, "kind", "int") || member_is(target, "kind", "enum")))
            continue;
        struct codes codes = codes_of(vocabulary, target);
        if (codes.generic
                ? codes.meaning != NO_STATUS &&
                      is_named_for_status(vocabulary->arena, get_string(parameter, "name"))
                : codes.ok || codes.meaning != NO_STATUS)
            return parameter;
    }
    return NULL;
}
