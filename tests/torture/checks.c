#include "torture.h"

static _Thread_local uint64_t random_state;

bool tried(const char *file, int line, const char *call, CUresult status)
{
    if (status != CUDA_SUCCESS && !(status == INJECTED && this_round.fails_calls))
        fail_at(file, line, "%s gave %d", call, status);
    return status == CUDA_SUCCESS;
}

void verify_outcome(cushim_status status)
{
    if (status == CUSHIM_FAILED)
        EXPECT(this_round.fails_releases && cushim_last_library_status() == INJECTED);
    else
        EXPECT(status == CUSHIM_OK || status == CUSHIM_GONE || status == CUSHIM_TIMEOUT);
}

void seed_this_thread(uint64_t seed)
{
    random_state = seed;
}

unsigned random_below(unsigned limit)
{
    return (unsigned)(next_random(&random_state) % limit);
}
