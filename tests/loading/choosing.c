/* Which library is loaded, and what the caller is told when none can be. */
#include "fakes/fake.h"
#include "fixture.h"
#include "musl.h"

#include <cushim_cuda.h>
#include <dlfcn.h>

static const char absent[] = "/nonexistent/libcuda.so.1";

static int device_count(void)
{
    int count = 0;
    OK(cushim_cuDeviceGetCount(&count));
    return count;
}

static void assert_no_library(CUresult status, const char *path, const char *cause)
{
    int count = -1;
    EXPECT_EQ(cushim_cuDeviceGetCount(&count), status);
    EXPECT_EQ(count, -1);
    EXPECT_CONTAINS(cushim_last_error(), path);
    EXPECT_CONTAINS(cushim_last_error(), cause);
    EXPECT(!cushim_cuda_has("cuDeviceGetCount"));

    const char *name = NULL;
    EXPECT_EQ(cushim_cuGetErrorName(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, &name), 0);
    EXPECT_STR(name, "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED");
}

TEST(nothing_is_loaded_before_the_first_call)
{
    const char *path = test_variable("FAKE_DRIVER");
    override_library(path);
    EXPECT_EQ(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), NULL);
    EXPECT_EQ(device_count(), FAKE_DEVICES);

    void *driver = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    EXPECT(driver);
    EXPECT_EQ(*(int *)dlsym(driver, "fake_inits"), 0);
    EXPECT_EQ(dlsym(RTLD_DEFAULT, "cuDeviceGetCount"), NULL);
}

TEST(an_override_that_names_no_file_is_explained)
{
    override_library(absent);
    assert_no_library(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, absent, "No such file");
    EXPECT_EQ(cushim_cuda_load(NULL), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "CUSHIM_CUDA_LIBRARY");
}

TEST(an_override_that_names_no_library_is_explained)
{
    override_library(test_variable("TEXT_FILE"));
    assert_no_library(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, test_variable("TEXT_FILE"),
                      ON_MUSL ? "Exec format error" : "invalid ELF header");
}

TEST(the_stub_library_is_recognised)
{
    override_library(test_variable("STUB"));
    assert_no_library(CUDA_ERROR_STUB_LIBRARY, test_variable("STUB"), "is a stub");
}

static bool explains_missing_library(void)
{
    return cushim_cuInit(0) == CUDA_ERROR_SHARED_OBJECT_INIT_FAILED &&
           strstr(cushim_last_error(), absent);
}

TEST(every_thread_gets_the_explanation)
{
    override_library(absent);
    EXPECT(explains_missing_library());
    struct caller caller;
    caller_create(&caller, explains_missing_library);
    caller_start(&caller);
    EXPECT(caller_join(&caller));
}

TEST(a_load_mends_earlier_failures)
{
    override_library(absent);
    assert_no_library(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, absent, "No such file");
    EXPECT_EQ(cushim_cuda_load(test_variable("STUB")), CUSHIM_FAILED);
    EXPECT_EQ(cushim_cuda_load(test_variable("FAKE_DRIVER")), CUSHIM_OK);
    EXPECT_EQ(device_count(), FAKE_DEVICES);
    EXPECT(cushim_cuda_has("cuDeviceGetCount"));
}

TEST(a_path_beats_the_override)
{
    override_library(test_variable("OTHER_FAKE_DRIVER"));
    EXPECT_EQ(cushim_cuda_load(test_variable("FAKE_DRIVER")), CUSHIM_OK);
    EXPECT_EQ(device_count(), FAKE_DEVICES);
}

TEST(a_bad_path_does_not_spoil_the_search)
{
    override_library(test_variable("FAKE_DRIVER"));
    EXPECT_EQ(cushim_cuda_load(absent), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), absent);
    EXPECT_EQ(cushim_cuda_load(NULL), CUSHIM_OK);
    EXPECT_EQ(device_count(), FAKE_DEVICES);
}

TEST(another_library_or_an_empty_path_is_refused)
{
    EXPECT_EQ(cushim_cuda_load("libm.so.6"), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "libm.so.6 exports none of its functions");
    EXPECT_EQ(cushim_cuda_load(""), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "an empty path");
    EXPECT_EQ(cushim_cuda_load(test_variable("FAKE_DRIVER")), CUSHIM_OK);
    EXPECT_EQ(device_count(), FAKE_DEVICES);
}

TEST(a_loaded_library_is_never_replaced)
{
    EXPECT_EQ(cushim_cuda_load(test_variable("FAKE_DRIVER")), CUSHIM_OK);
    EXPECT_EQ(cushim_cuda_load(test_variable("FAKE_DRIVER")), CUSHIM_OK);
    EXPECT_EQ(cushim_cuda_load(NULL), CUSHIM_OK);
    EXPECT_EQ(cushim_cuda_load(test_variable("OTHER_FAKE_DRIVER")), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), test_variable("FAKE_DRIVER"));
    EXPECT_EQ(device_count(), FAKE_DEVICES);
}
