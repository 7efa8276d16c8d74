/* Matching names: by pattern, and by likeness for "did you mean". */
#ifndef CUSHIM_SUPPORT_MATCH_H
#define CUSHIM_SUPPORT_MATCH_H

#include <jansson.h>
#include <stdbool.h>

/* Shell patterns: '*', '?' and '[...]'. */
bool glob_match(const char *pattern, const char *name);
bool glob_is_pattern(const char *string);
/* How much of a name a pattern pins down. Of two that match, the heavier is the more specific. */
size_t glob_weight(const char *pattern);

/* Starts as {.wanted = name}. After the offers, `best` is the closest likely one, or NULL. */
struct suggestion {
    const char *wanted, *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* The closest key of an object, or NULL. */
const char *suggest_key(const char *wanted, const json_t *object);

#endif
