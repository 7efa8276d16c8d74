#include "torture.h"

#include <stdio.h>
#include <stdlib.h>

static _Thread_local uint64_t random_state;

_Noreturn void die(const char *file, int line, const char *what, long long status)
{
    fprintf(stderr, "%s:%d: failed: %s (status %lld)\nlast explanation: %s\n", file, line, what,
            status, cushim_last_error());
    abort();
}

bool tried(const char *file, int line, const char *call, CUresult status)
{
    if (status != CUDA_SUCCESS && !(status == INJECTED && this_round.fails_calls))
        die(file, line, call, status);
    return status == CUDA_SUCCESS;
}

void verify_outcome(cushim_status status)
{
    if (status == CUSHIM_FAILED)
        VERIFY(this_round.fails_releases && cushim_last_library_status() == INJECTED);
    else
        VERIFY(status == CUSHIM_OK || status == CUSHIM_GONE || status == CUSHIM_TIMEOUT);
}

void seed_this_thread(uint64_t seed)
{
    random_state = seed;
}

/* SplitMix64. */
unsigned random_below(unsigned limit)
{
    uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (unsigned)((bits ^ bits >> 31) % limit);
}
