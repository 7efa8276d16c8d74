/* Matching names: by pattern, and by likeness for "did you mean". */
#ifndef CUSHIM_SUPPORT_MATCH_H
#define CUSHIM_SUPPORT_MATCH_H

#include "support/suggestion.h"

#include <jansson.h>
#include <stdbool.h>

/* Shell patterns: '*', '?' and '[...]'. */
bool glob_match(const char *pattern, const char *name);
bool glob_is_pattern(const char *string);
/* How much of a name a pattern pins down. Of two that match, the heavier is the more specific. */
size_t glob_weight(const char *pattern);

/* The closest key of an object, or NULL. */
const char *suggest_key(const char *wanted, const json_t *object);

#endif
