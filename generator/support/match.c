#include "support/match.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

bool glob_match(const char *pattern, const char *name)
{
    /* Most patterns fail on their literal start, which is far cheaper to compare. */
    for (; *pattern != '*' && *pattern != '?' && *pattern != '['; pattern++, name++)
        if (*pattern != *name || !*name)
            return *pattern == *name;
    if (*pattern == '*' && !pattern[1])
        return true;
    /* Most others lack the letter that follows a star. */
    if (*pattern == '*' && isalpha((unsigned char)pattern[1]) && !strchr(name, pattern[1]))
        return false;
    return fnmatch(pattern, name, FNM_NOESCAPE) == 0;
}

bool glob_is_pattern(const char *string)
{
    return strpbrk(string, "*?[") != NULL;
}

size_t glob_weight(const char *pattern)
{
    size_t length = 0;
    for (bool in_set = false; *pattern; pattern++) {
        in_set = *pattern == '[' || (in_set && *pattern != ']');
        length += !in_set && *pattern != '*';
    }
    return length;
}

const char *suggest_key(const char *wanted, const json_t *object)
{
    struct suggestion suggestion = {.wanted = wanted};
    json_t *keys = (json_t *)object;
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at))
        suggestion_offer(&suggestion, json_object_iter_key(at));
    return suggestion.best;
}
