/* The same numbers from the same seed on every machine. */
#ifndef CUSHIM_TESTS_SPEC_RANDOM_H
#define CUSHIM_TESTS_SPEC_RANDOM_H

#include "testing.h"

#define PICK(state, array) ((array)[random_below(state, LENGTH(array))])

static inline size_t random_below(uint64_t *state, size_t bound)
{
    return next_random(state) % bound;
}

#endif
