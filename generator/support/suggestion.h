/* "Did you mean". `cushim run` uses this too, so it needs only libc. */
#ifndef CUSHIM_SUPPORT_SUGGESTION_H
#define CUSHIM_SUPPORT_SUGGESTION_H

#include <stddef.h>

/* Starts as {.wanted = name}. After the offers, `best` is the closest likely one, or NULL. */
struct suggestion {
    const char *wanted, *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

#endif
