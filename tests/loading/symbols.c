/* Which of a library's symbols a call reaches, and what happens when it is not there. */
#include "fakes/fake.h"
#include "fixture.h"
#include "per_thread.h"

#include <cushim_cuda.h>

static void use_fake_driver(void)
{
    override_library(test_variable("FAKE_DRIVER"));
}

TEST(only_the_missing_function_fails)
{
    use_fake_driver();
    for (int round = 0; round < 2; round++) {
        EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
        EXPECT_CONTAINS(cushim_last_error(), "cuCtxSynchronize");
        EXPECT_CONTAINS(cushim_last_error(), test_variable("FAKE_DRIVER"));

        /* The library has only the old cuMemGetInfo, whose arguments are narrower. */
        size_t available, total;
        EXPECT_EQ(cushim_cuMemGetInfo(&available, &total),
                  CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
        EXPECT_CONTAINS(cushim_last_error(), "cuMemGetInfo_v2");

        int count;
        OK(cushim_cuDeviceGetCount(&count));
    }
}

TEST(a_missing_create_leaves_no_record)
{
    use_fake_driver();
    CUdeviceptr memory;
    cushim_ref ref = 1;
    EXPECT_EQ(cushim_cuMemAlloc_owned(&memory, 64, &ref),
              CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "cuMemAlloc_v2");
    EXPECT_EQ(ref, 0);
    cushim_counts live;
    cushim_count(&live);
    EXPECT_EQ(live.objects, 0);
}

TEST(a_renamed_function_reaches_its_new_symbol)
{
    use_fake_driver();
    size_t bytes;
    EXPECT_EQ(cushim_cuDeviceTotalMem(&bytes, 0), REACHED_RENAMED_SYMBOL);
}

/* The driver's own cuGetProcAddress answers both names with the second. */
TEST(siblings_without_a_mapping_stay_apart)
{
    use_fake_driver();
#if CUDA_VERSION >= 13000
    CUdevice device;
    EXPECT_EQ(cushim_cuCtxGetDevice(&device), REACHED_FIRST_SIBLING);
    EXPECT_EQ(cushim_cuCtxGetDevice_v2(&device, NULL), REACHED_SECOND_SIBLING);
#else
    CUuuid uuid;
    EXPECT_EQ(cushim_cuDeviceGetUuid(&uuid, 0), REACHED_FIRST_SIBLING);
    EXPECT_EQ(cushim_cuDeviceGetUuid_v2(&uuid, 0), REACHED_SECOND_SIBLING);
#endif
}

TEST(both_stream_modes_share_a_process)
{
    use_fake_driver();
    for (int round = 0; round < 2; round++) {
        EXPECT_EQ(cushim_cuStreamQuery(NULL), REACHED_LEGACY_STREAM);
        EXPECT_EQ(per_thread_query(), REACHED_PER_THREAD_STREAM);
        EXPECT_EQ(per_thread_fill(), REACHED_PER_THREAD_STREAM);
        EXPECT_EQ(cushim_cuMemsetD8(0, 0, 0), REACHED_LEGACY_STREAM);
    }
}

TEST(has_takes_symbols_and_public_names)
{
    use_fake_driver();
    EXPECT(cushim_cuda_has("cuDeviceTotalMem"));
    EXPECT(cushim_cuda_has("cuDeviceTotalMem_v2"));
    EXPECT(cushim_cuda_has("cuStreamQuery_ptsz"));
    EXPECT(!cushim_cuda_has("cuStreamSynchronize_ptsz"));
    EXPECT_MSG(!cushim_cuda_has("cuMemGetInfo"), "the public name means cuMemGetInfo_v2");
    EXPECT(!cushim_cuda_has("cuNoSuchFunction"));
    EXPECT_MSG(!cushim_cuda_has("malloc"), "dlsym also searches a library's dependencies");
    EXPECT(!cushim_cuda_has(""));
    EXPECT(!cushim_cuda_has(NULL));
}
