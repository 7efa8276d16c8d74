/* The search for the driver when nothing overrides it. The loader reads LD_LIBRARY_PATH as the
 * program starts, so each test is a run of its own. */
#include "fakes/fake.h"
#include "harness.h"

#include <cushim_cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

START_TEST(the_soname_is_found_on_the_loaders_path)
{
    int count = 0;
    ck_assert_int_eq(cushim_cuDeviceGetCount(&count), CUDA_SUCCESS);
    ck_assert_int_eq(count, FAKE_DEVICES);
}
END_TEST

START_TEST(an_empty_override_is_no_override)
{
    override_library("");
    ck_assert_int_eq(cushim_cuda_load(NULL), CUSHIM_OK);
}
END_TEST

START_TEST(a_bad_override_does_not_fall_back)
{
    override_library("/nonexistent/libcuda.so.1");
    ck_assert_int_eq(cushim_cuInit(0), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
}
END_TEST

START_TEST(no_driver_is_explained_and_the_bare_name_is_left_alone)
{
    ck_assert_int_eq(cushim_cuInit(0), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
    assert_contains(cushim_last_error(), "libcuda.so.1");
    assert_contains(cushim_last_error(), "No such file");
    ck_assert_ptr_nonnull(dlopen("libcuda.so", RTLD_LAZY));

    const char *name = NULL;
    ck_assert_int_eq(cushim_cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name), CUDA_SUCCESS);
    ck_assert_str_eq(name, "CUDA_ERROR_OUT_OF_MEMORY");
    ck_assert_int_eq(cushim_cuGetErrorName((CUresult)998, &name), CUDA_ERROR_INVALID_VALUE);
    ck_assert_ptr_null(name);
}
END_TEST

int main(int argc, char **argv)
{
    unsetenv("CUSHIM_CUDA_LIBRARY");
    if (argc > 1 && strcmp(argv[1], "--no-driver") == 0) {
        if (dlopen("libcuda.so.1", RTLD_LAZY)) {
            puts("this machine has a driver, so its absence cannot be tested");
            return SKIPPED;
        }
        const TTest *tests[] = {no_driver_is_explained_and_the_bare_name_is_left_alone, NULL};
        return run_tests("no driver", tests);
    }
    const TTest *tests[] = {the_soname_is_found_on_the_loaders_path,
                            an_empty_override_is_no_override, a_bad_override_does_not_fall_back,
                            NULL};
    return run_tests("search", tests);
}
