/* The search for the driver when nothing overrides it. LD_LIBRARY_PATH leads to a fake. */
#include "fakes/fake.h"
#include "fixture.h"

#include <cushim_cuda.h>

BEFORE_EACH
{
    unsetenv("CUSHIM_CUDA_LIBRARY");
}

TEST(the_soname_is_found_on_the_loaders_path)
{
    int count = 0;
    OK(cushim_cuDeviceGetCount(&count));
    EXPECT_EQ(count, FAKE_DEVICES);
}

TEST(an_empty_override_is_no_override)
{
    override_library("");
    EXPECT_EQ(cushim_cuda_load(NULL), CUSHIM_OK);
}

TEST(a_bad_override_does_not_fall_back)
{
    override_library("/nonexistent/libcuda.so.1");
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
}
