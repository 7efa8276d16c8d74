/* A framework's kernel has a name of thousands of characters. What tells it from others is the
 * function and its outer template arguments, so the rest goes, from the inside out. */
#include "places.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 140, DEEPEST_TEMPLATE = 8 };

static void erase_each(char *name, const char *part)
{
    size_t length = strlen(part);
    for (char *at = name; (at = strstr(at, part));)
        memmove(at, at + length, strlen(at + length) + 1);
}

/* The brackets of operator<, operator-> and the like have no partners. */
static size_t length_of_operator(const char *at)
{
    size_t word = strlen("operator");
    return strncmp(at, "operator", word) == 0 ? word + strspn(at + word, "<>-=") : 0;
}

/* Empties the brackets that lie within `kept` others. */
static void empty_brackets(char *name, char open, char close, int kept)
{
    char *to = name;
    int depth = 0;
    size_t literal = 0;
    for (const char *from = name; *from; from++) {
        literal = literal > 1 ? literal - 1 : length_of_operator(from);
        depth -= !literal && *from == close && depth > 0;
        char each = *from;
        if (depth <= kept)
            *to++ = each;
        depth += !literal && each == open;
    }
    *to = '\0';
}

/* Returns the new start. */
static char *shorten_name(char *name)
{
    erase_each(name, "(anonymous namespace)::");
    empty_brackets(name, '(', ')', 0);
    size_t length = strlen(name);
    if (length > 2 && strcmp(name + length - 2, "()") == 0)
        name[length - 2] = '\0';
    if (strncmp(name, "void ", strlen("void ")) == 0)
        name += strlen("void ");
    for (int kept = DEEPEST_TEMPLATE; kept > 0 && strlen(name) > LONGEST_NAME; kept--)
        empty_brackets(name, '<', '>', kept);
    return name;
}

void csm_say_symbol(struct message *message, const char *symbol)
{
    typedef char *demangle_fn(const char *, char *, size_t *, int *);
    demangle_fn *demangle = strncmp(symbol, "_Z", 2) == 0 ? (demangle_fn *)csm_demangler() : NULL;
    int status;
    char *whole = demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
    const char *name = whole ? shorten_name(whole) : symbol;
    csm_say(message, "%.*s%s", LONGEST_NAME, name, strlen(name) > LONGEST_NAME ? "..." : "");
    free(whole);
}
