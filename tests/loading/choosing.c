/* Which library is loaded, and what the caller is told when none can be. */
#include "fakes/fake.h"
#include "harness.h"

#include <cushim_cuda.h>
#include <dlfcn.h>

static const char absent[] = "/nonexistent/libcuda.so.1";

static int device_count(void)
{
    int count = 0;
    ck_assert_int_eq(cushim_cuDeviceGetCount(&count), CUDA_SUCCESS);
    return count;
}

static void assert_no_library(CUresult status, const char *path, const char *cause)
{
    int count = -1;
    ck_assert_int_eq(cushim_cuDeviceGetCount(&count), status);
    ck_assert_int_eq(count, -1);
    assert_contains(cushim_last_error(), path);
    assert_contains(cushim_last_error(), cause);
    ck_assert(!cushim_cuda_has("cuDeviceGetCount"));

    const char *name = NULL;
    ck_assert_int_eq(cushim_cuGetErrorName(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, &name), 0);
    ck_assert_str_eq(name, "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED");
}

START_TEST(nothing_is_loaded_before_the_first_call)
{
    const char *path = fixture("FAKE_DRIVER");
    override_library(path);
    ck_assert_ptr_null(dlopen(path, RTLD_LAZY | RTLD_NOLOAD));
    ck_assert_int_eq(device_count(), FAKE_DEVICES);

    void *driver = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    ck_assert_ptr_nonnull(driver);
    ck_assert_int_eq(*(int *)dlsym(driver, "fake_inits"), 0);
    ck_assert_ptr_null(dlsym(RTLD_DEFAULT, "cuDeviceGetCount"));
}
END_TEST

START_TEST(an_override_that_names_no_file_is_explained)
{
    override_library(absent);
    assert_no_library(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, absent, "No such file");
    ck_assert_int_eq(cushim_cuda_load(NULL), CUSHIM_FAILED);
    assert_contains(cushim_last_error(), "CUSHIM_CUDA_LIBRARY");
}
END_TEST

START_TEST(an_override_that_names_no_library_is_explained)
{
    override_library(fixture("TEXT_FILE"));
    assert_no_library(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, fixture("TEXT_FILE"),
                      "invalid ELF header");
}
END_TEST

START_TEST(the_stub_library_is_recognised)
{
    override_library(fixture("STUB"));
    assert_no_library(CUDA_ERROR_STUB_LIBRARY, fixture("STUB"), "is a stub");
}
END_TEST

static bool explains_missing_library(void)
{
    return cushim_cuInit(0) == CUDA_ERROR_SHARED_OBJECT_INIT_FAILED &&
           strstr(cushim_last_error(), absent);
}

START_TEST(every_thread_gets_the_explanation)
{
    override_library(absent);
    ck_assert(explains_missing_library());
    struct caller caller;
    caller_create(&caller, explains_missing_library);
    caller_start(&caller);
    ck_assert(caller_join(&caller));
}
END_TEST

START_TEST(a_load_mends_earlier_failures)
{
    override_library(absent);
    assert_no_library(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, absent, "No such file");
    ck_assert_int_eq(cushim_cuda_load(fixture("STUB")), CUSHIM_FAILED);
    ck_assert_int_eq(cushim_cuda_load(fixture("FAKE_DRIVER")), CUSHIM_OK);
    ck_assert_int_eq(device_count(), FAKE_DEVICES);
    ck_assert(cushim_cuda_has("cuDeviceGetCount"));
}
END_TEST

START_TEST(a_path_beats_the_override)
{
    override_library(fixture("OTHER_FAKE_DRIVER"));
    ck_assert_int_eq(cushim_cuda_load(fixture("FAKE_DRIVER")), CUSHIM_OK);
    ck_assert_int_eq(device_count(), FAKE_DEVICES);
}
END_TEST

START_TEST(a_bad_path_does_not_spoil_the_search)
{
    override_library(fixture("FAKE_DRIVER"));
    ck_assert_int_eq(cushim_cuda_load(absent), CUSHIM_FAILED);
    assert_contains(cushim_last_error(), absent);
    ck_assert_int_eq(cushim_cuda_load(NULL), CUSHIM_OK);
    ck_assert_int_eq(device_count(), FAKE_DEVICES);
}
END_TEST

START_TEST(another_library_or_an_empty_path_is_refused)
{
    ck_assert_int_eq(cushim_cuda_load("libm.so.6"), CUSHIM_FAILED);
    assert_contains(cushim_last_error(), "libm.so.6 exports none of its functions");
    ck_assert_int_eq(cushim_cuda_load(""), CUSHIM_FAILED);
    assert_contains(cushim_last_error(), "an empty path");
    ck_assert_int_eq(cushim_cuda_load(fixture("FAKE_DRIVER")), CUSHIM_OK);
    ck_assert_int_eq(device_count(), FAKE_DEVICES);
}
END_TEST

START_TEST(a_loaded_library_is_never_replaced)
{
    ck_assert_int_eq(cushim_cuda_load(fixture("FAKE_DRIVER")), CUSHIM_OK);
    ck_assert_int_eq(cushim_cuda_load(fixture("FAKE_DRIVER")), CUSHIM_OK);
    ck_assert_int_eq(cushim_cuda_load(NULL), CUSHIM_OK);
    ck_assert_int_eq(cushim_cuda_load(fixture("OTHER_FAKE_DRIVER")), CUSHIM_FAILED);
    assert_contains(cushim_last_error(), fixture("FAKE_DRIVER"));
    ck_assert_int_eq(device_count(), FAKE_DEVICES);
}
END_TEST

int main(void)
{
    const TTest *tests[] = {nothing_is_loaded_before_the_first_call,
                            an_override_that_names_no_file_is_explained,
                            an_override_that_names_no_library_is_explained,
                            the_stub_library_is_recognised,
                            every_thread_gets_the_explanation,
                            a_load_mends_earlier_failures,
                            a_path_beats_the_override,
                            a_bad_path_does_not_spoil_the_search,
                            another_library_or_an_empty_path_is_refused,
                            a_loaded_library_is_never_replaced,
                            NULL};
    return run_tests("choosing the library", tests);
}
