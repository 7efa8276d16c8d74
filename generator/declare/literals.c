#include "declare/declare.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *spell_integer(struct arena *arena, const json_t *value, const char *suffix)
{
    if (json_is_string(value))
        return arena_printf(arena, "%s%s", json_string_value(value),
                            *suffix == 'U' ? suffix : "ULL");
    long long number = json_integer_value(value);
    /* C has no negative literals, and these two have no positive twin of their type. */
    if (number == LLONG_MIN || (number == INT_MIN && !*suffix))
        return arena_printf(arena, "%lld%s - 1", number + 1, suffix);
    return arena_printf(arena, "%lld%s", number, suffix);
}

/* With the fewest digits that give the value back. */
static const char *spell_real(struct arena *arena, double value, bool single, const char *suffix)
{
    const char *digits = "";
    for (int count = FLT_DIG; count <= DBL_DECIMAL_DIG; count++) {
        digits = arena_printf(arena, "%.*g", count, value);
        if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    return arena_printf(arena, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0", suffix);
}

/* NULL if no literal has this type. A literal also serves in #if, where a cast does not. */
static const char *suffix_of(const char *type)
{
    static const char *const suffixes[][2] = {
        {"int", ""},         {"unsigned int", "U"},         {"long", "L"},  {"unsigned long", "UL"},
        {"long long", "LL"}, {"unsigned long long", "ULL"}, {"float", "F"}, {"double", ""},
        {"long double", "L"}};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (strcmp(type, suffixes[i][0]) == 0)
            return suffixes[i][1];
    return NULL;
}

const char *spell_constant(struct pass *pass, const json_t *constant)
{
    struct arena *arena = pass->arena;
    const char *enumerator = get_string(constant, "same_as");
    if (enumerator && pass_find_constant(pass, enumerator))
        return enumerator;
    if (get_flag(constant, "literal"))
        return get_string(constant, "literal");

    const json_t *value = json_object_get(constant, "value");
    const json_t *type = json_object_get(constant, "type");
    const char *spelling = get_string(type, "spelling");
    if (get_flag(type, "const") && written_base(type) == type &&
        text_starts_with(spelling, "const "))
        spelling += strlen("const ");
    const char *suffix = suffix_of(spelling);
    const char *number =
        json_is_real(value)
            ? spell_real(arena, json_real_value(value), get_integer(type, "size") == sizeof(float),
                         suffix ? suffix : "")
            : spell_integer(arena, value,
                            suffix                               ? suffix
                            : member_is(type, "kind", "pointer") ? "ULL"
                                                                 : "");
    if (*number == '-')
        number = arena_printf(arena, "(%s)", number);
    return suffix ? number : arena_printf(arena, "((%s)%s)", spelling, number);
}
