/* The wording of failed assertions. */
#include "testing.h"

#include <inttypes.h>

_Atomic(const char *) subject = "";

void fail_order(int64_t actual, int orders, int64_t other, const char *text, const char *file,
                int line)
{
    static const char *const words[] = {
        [ORDER_EQUAL] = "not",
        [ORDER_LESS | ORDER_GREATER] = "and should differ from",
        [ORDER_LESS] = "not below",
        [ORDER_GREATER] = "not above",
        [ORDER_LESS | ORDER_EQUAL] = "above",
        [ORDER_GREATER | ORDER_EQUAL] = "below",
    };
    fail_at(file, line, "%s is %" PRId64 ", %s %" PRId64, text, actual, words[orders], other);
}

static const char *shown(const char *text)
{
    return text ? text : "(null)";
}

void expect_string(const char *actual, const char *expected, const char *text, const char *file,
                   int line)
{
    if (actual && expected ? strcmp(actual, expected) != 0 : actual != expected)
        fail_at(file, line, "%s is \"%.1600s\", not \"%.1600s\"", text, shown(actual),
                shown(expected));
}

void expect_part(const char *whole, const char *part, const char *text, const char *file, int line)
{
    if (!whole || !strstr(whole, part))
        fail_at(file, line, "\"%s\" is not in %s:\n%s", part, text, shown(whole));
}
