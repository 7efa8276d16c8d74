#include "conformance.h"

#include <string.h>

TEST(modules_and_links_give_kernels_and_variables)
{
    CUlinkState link;
    CUmodule module;
    CUfunction fill;
    CUdeviceptr table;
    size_t size;
    void *image;
    uint32_t value = 5, count = 3, result[4];
    char *ptx = (char *)test_ptx();
    use_primary_context();
    EXPECT_EQ(RAW(cuModuleLoadData)(&module, "not a module"), CUDA_ERROR_INVALID_IMAGE);
    EXPECT_EQ(RAW(cuModuleLoadData)(&module, ".version 7.0\n.target sm_70\njunk"),
              CUDA_ERROR_INVALID_PTX);
    OK(RAW(cuLinkCreate)(0, NULL, NULL, &link));
    OK(RAW(cuLinkAddData)(link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, NULL, 0, NULL, NULL));
    OK(RAW(cuLinkComplete)(link, &image, &size));
    OK(RAW(cuModuleLoadData)(&module, image));
    EXPECT_EQ(RAW(cuModuleGetFunction)(&fill, module, "nothing"), CUDA_ERROR_NOT_FOUND);
    OK(RAW(cuModuleGetFunction)(&fill, module, "fill"));
    OK(RAW(cuModuleGetGlobal)(&table, &size, module, "table"));
    EXPECT_EQ(size, sizeof result);

    void *arguments[] = {&table, &value, &count};
    EXPECT_EQ(RAW(cuLaunchKernel)(fill, 1, 1, 1, 2048, 1, 1, 0, NULL, arguments, NULL),
              CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuLaunchKernel)(fill, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL));
    OK(RAW(cuMemcpyDtoH)(result, table, sizeof result));
    EXPECT(result[0] == 5 && result[2] == 5 && result[3] == 0);
}

#if CUDA_VERSION >= 12040
TEST(functions_and_kernels_are_told_apart_by_all_but_a_launch)
{
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUmodule lent;
    const char *name;
    size_t offset, size;
    use_primary_context();
    OK(RAW(cuLibraryLoadData)(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    OK(RAW(cuLibraryGetKernel)(&kernel, library, "fill"));
    OK(RAW(cuKernelGetFunction)(&function, kernel));
    OK(RAW(cuKernelGetName)(&name, kernel));
    EXPECT_STR(name, "fill");
    OK(RAW(cuFuncGetParamInfo)(function, 2, &offset, &size));
    EXPECT(offset == 12 && size == 4);
    EXPECT_EQ(RAW(cuKernelGetParamInfo)(kernel, 3, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuFuncGetName)(&name, (CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(RAW(cuKernelGetName)(&name, (CUkernel)function), CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(RAW(cuFuncGetName)(&name, NULL), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuKernelGetName)(&name, NULL), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuFuncGetParamInfo)(NULL, 0, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuKernelGetParamInfo)(NULL, 0, &offset, &size), CUDA_ERROR_INVALID_VALUE);

    CUdeviceptr address = allocate(4);
    uint32_t one = 1;
    OK(RAW(cuLaunchKernel)((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL,
                           (void *[]){&address, &one, &one}, NULL));
    OK(RAW(cuLibraryGetModule)(&lent, library));
    EXPECT_EQ(RAW(cuModuleUnload)(lent), CUDA_ERROR_NOT_PERMITTED);
}
#endif
