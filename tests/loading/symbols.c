/* Which of a library's symbols a call reaches, and what happens when it is not there. */
#include "fakes/fake.h"
#include "harness.h"
#include "per_thread.h"

#include <cushim_cuda.h>

static void use_fake_driver(void)
{
    override_library(fixture("FAKE_DRIVER"));
}

START_TEST(only_the_missing_function_fails)
{
    use_fake_driver();
    for (int round = 0; round < 2; round++) {
        ck_assert_int_eq(cushim_cuCtxSynchronize(), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
        assert_contains(cushim_last_error(), "cuCtxSynchronize");
        assert_contains(cushim_last_error(), fixture("FAKE_DRIVER"));

        /* The library has only the old cuMemGetInfo, whose arguments are narrower. */
        size_t available, total;
        ck_assert_int_eq(cushim_cuMemGetInfo(&available, &total),
                         CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
        assert_contains(cushim_last_error(), "cuMemGetInfo_v2");

        int count;
        ck_assert_int_eq(cushim_cuDeviceGetCount(&count), CUDA_SUCCESS);
    }
}
END_TEST

START_TEST(a_missing_create_leaves_no_record)
{
    use_fake_driver();
    CUdeviceptr memory;
    cushim_ref ref = 1;
    ck_assert_int_eq(cushim_cuMemAlloc_owned(&memory, 64, &ref),
                     CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    assert_contains(cushim_last_error(), "cuMemAlloc_v2");
    ck_assert_uint_eq(ref, 0);
    cushim_counts live;
    cushim_count(&live);
    ck_assert_uint_eq(live.objects, 0);
}
END_TEST

START_TEST(a_renamed_function_reaches_its_new_symbol)
{
    use_fake_driver();
    size_t bytes;
    ck_assert_int_eq(cushim_cuDeviceTotalMem(&bytes, 0), REACHED_RENAMED_SYMBOL);
}
END_TEST

/* The driver's own cuGetProcAddress answers both names with the second. */
START_TEST(siblings_without_a_mapping_stay_apart)
{
    use_fake_driver();
#if CUDA_VERSION >= 13000
    CUdevice device;
    ck_assert_int_eq(cushim_cuCtxGetDevice(&device), REACHED_FIRST_SIBLING);
    ck_assert_int_eq(cushim_cuCtxGetDevice_v2(&device, NULL), REACHED_SECOND_SIBLING);
#else
    CUuuid uuid;
    ck_assert_int_eq(cushim_cuDeviceGetUuid(&uuid, 0), REACHED_FIRST_SIBLING);
    ck_assert_int_eq(cushim_cuDeviceGetUuid_v2(&uuid, 0), REACHED_SECOND_SIBLING);
#endif
}
END_TEST

START_TEST(both_stream_modes_share_a_process)
{
    use_fake_driver();
    for (int round = 0; round < 2; round++) {
        ck_assert_int_eq(cushim_cuStreamQuery(NULL), REACHED_LEGACY_STREAM);
        ck_assert_int_eq(per_thread_query(), REACHED_PER_THREAD_STREAM);
        ck_assert_int_eq(per_thread_fill(), REACHED_PER_THREAD_STREAM);
        ck_assert_int_eq(cushim_cuMemsetD8(0, 0, 0), REACHED_LEGACY_STREAM);
    }
}
END_TEST

START_TEST(has_takes_symbols_and_public_names)
{
    use_fake_driver();
    ck_assert(cushim_cuda_has("cuDeviceTotalMem"));
    ck_assert(cushim_cuda_has("cuDeviceTotalMem_v2"));
    ck_assert(cushim_cuda_has("cuStreamQuery_ptsz"));
    ck_assert(!cushim_cuda_has("cuStreamSynchronize_ptsz"));
    ck_assert_msg(!cushim_cuda_has("cuMemGetInfo"), "the public name means cuMemGetInfo_v2");
    ck_assert(!cushim_cuda_has("cuNoSuchFunction"));
    ck_assert_msg(!cushim_cuda_has("malloc"), "dlsym also searches a library's dependencies");
    ck_assert(!cushim_cuda_has(""));
    ck_assert(!cushim_cuda_has(NULL));
}
END_TEST

int main(void)
{
    const TTest *tests[] = {only_the_missing_function_fails,
                            a_missing_create_leaves_no_record,
                            a_renamed_function_reaches_its_new_symbol,
                            siblings_without_a_mapping_stay_apart,
                            both_stream_modes_share_a_process,
                            has_takes_symbols_and_public_names,
                            NULL};
    return run_tests("symbols", tests);
}
