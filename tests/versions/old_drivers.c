/* What shims from a new header do on a driver that lacks some of its symbols. */
#include "fixture.h"

static void play(int release)
{
    need_simulator("plays an older driver");
    if (CUDA_VERSION < 13000)
        skip("in this header, the public names mean versions that every driver has");
    OK(sim->set_driver_version(release));
}

TEST(an_event_is_timed_by_the_version_that_the_driver_has)
{
    CUevent event;
    float milliseconds = -1;
    play(12040);
    use_primary_context();
    OK(cushim_cuEventCreate(&event, 0));
    OK(cushim_cuEventRecord(event, NULL));
    OK(cushim_cuEventSynchronize(event));
    OK(cushim_cuEventElapsedTime(&milliseconds, event, event));
    EXPECT(milliseconds == 0);
    EXPECT(cushim_cuda_has("cuEventElapsedTime"));
    EXPECT(!cushim_cuda_has("cuEventElapsedTime_v2"));
}

#if CUDA_VERSION >= 13000
TEST(a_missing_version_names_both_releases_and_the_shim_that_works)
{
    CUcontext context;
    play(12040);
    OK(cushim_cuInit(0));
    EXPECT_EQ(cushim_cuCtxCreate(&context, NULL, 0, 0), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "does not export cuCtxCreate_v4; that needs a driver for "
                                         "CUDA 12.5 or later, and this one is for CUDA 12.4; the "
                                         "older cushim_cuCtxCreate_v3 works with it");
    OK(cushim_cuCtxCreate_v3(&context, NULL, 0, 0, 0));

    EXPECT_EQ(cushim_cuCtxSynchronize_v2(context), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "CUDA 13.0 or later");
    EXPECT_CONTAINS(cushim_last_error(), "the older cushim_cuCtxSynchronize works");
}

TEST(no_older_shim_is_named_unless_the_driver_has_it)
{
    CUgraphNode node;
    play(12000);
    EXPECT_EQ(cushim_cuGraphAddNode(&node, NULL, NULL, NULL, 0, NULL),
              CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "CUDA 12.3 or later, and this one is for CUDA 12.0");
    EXPECT(!strstr(cushim_last_error(), "works"));
}
#endif

TEST(a_driver_before_the_oldest_is_too_old)
{
    unsigned long long id;
    play(11080);
    OK(cushim_cuInit(0));
    EXPECT_EQ(cushim_cuCtxGetId(NULL, &id), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "this driver is too old: it is for CUDA 11.8, and cushim "
                                         "needs one for CUDA 12.0 or later");
}

TEST(nothing_is_owned_in_a_context_whose_end_could_not_be_seen)
{
    CUdeviceptr memory;
    cushim_ref ref = 1;
    play(11080);
    use_primary_context();
    EXPECT_EQ(cushim_cuMemAlloc_owned(&memory, 64, &ref),
              CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "too old");
    EXPECT_EQ(ref, 0);
    OK(cushim_cuMemAlloc(&memory, 64));
    OK(cushim_cuMemFree(memory));
}
