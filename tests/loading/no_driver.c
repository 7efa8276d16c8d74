/* LD_LIBRARY_PATH leads only to a libcuda.so, the name that the toolkit's stub has. */
#include "../../runtime/base/platform_linux_folders.h"
#include "testing.h"

#include <cushim_cuda.h>
#include <dlfcn.h>
#include <stdio.h>

static bool has_driver(void)
{
    static const char *const folders[] = {CSM_DRIVER_FOLDERS};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[100];
        snprintf(path, sizeof path, "%s/libcuda.so.1", folders[i]);
        if (dlopen(path, RTLD_LAZY))
            return true;
    }
    return dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

TEST(no_driver_is_explained_and_the_bare_name_is_left_alone)
{
    unsetenv("CUSHIM_CUDA_LIBRARY");
    if (has_driver())
        skip("this machine has a driver, so its absence cannot be tested");
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "libcuda.so.1");
    EXPECT_CONTAINS(cushim_last_error(), "No such file");
    EXPECT(dlopen("libcuda.so", RTLD_LAZY));

    const char *name = NULL;
    OK(cushim_cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name));
    EXPECT_STR(name, "CUDA_ERROR_OUT_OF_MEMORY");
    EXPECT_EQ(cushim_cuGetErrorName((CUresult)998, &name), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(name, NULL);
}
