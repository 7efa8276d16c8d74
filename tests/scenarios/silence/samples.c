/* Shows that the listener hears what it should on this driver. verdicts.sh judges the runs. */
#include "listener.h"

#include <cushim_cuda.h>

BEFORE_EACH
{
    if (!log_listeners())
        skip("the driver has no log, or the C library no backtrace");
    use_primary_context();
}

static cushim_ref freed_unseen(void)
{
    CUdeviceptr memory;
    cushim_ref ref;
    OK(cushim_cuMemAlloc_owned(&memory, 256, &ref));
    OK(RAW(cuMemFree)(memory));
    return ref;
}

TEST(quiet_failures_of_its_own)
{
    EXPECT_EQ(RAW(cuMemFree)(8), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cushim_cuMemFree(8), CUDA_ERROR_INVALID_VALUE);
}

TEST(quiet_allowed_failure)
{
    allow_in_log(CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cushim_release(freed_unseen()), CUSHIM_FAILED);
}

TEST(loud_release)
{
    allow_in_log(CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(cushim_release(freed_unseen()), CUSHIM_FAILED);
}

TEST(loud_worker)
{
    OK(cushim_release_later(freed_unseen()));
    EXPECT_EQ(cushim_flush(-1), CUSHIM_FAILED);
}
