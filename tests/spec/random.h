/* The same numbers from the same seed on every machine. */
#ifndef CUSHIM_TESTS_SPEC_RANDOM_H
#define CUSHIM_TESTS_SPEC_RANDOM_H

#include <stddef.h>
#include <stdint.h>

#define PICK(state, array) ((array)[random_below(state, sizeof(array) / sizeof *(array))])

static inline size_t random_below(uint64_t *state, size_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(*state >> 33) % bound;
}

#endif
