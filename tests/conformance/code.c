#include "conformance.h"

#include <string.h>

START_TEST(modules_and_links_give_kernels_and_variables)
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
    GIVES(CUDA_ERROR_INVALID_IMAGE, cuModuleLoadData, &module, "not a module");
    GIVES(CUDA_ERROR_INVALID_PTX, cuModuleLoadData, &module, ".version 7.0\n.target sm_70\njunk");
    OK(cuLinkCreate, 0, NULL, NULL, &link);
    OK(cuLinkAddData, link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, NULL, 0, NULL, NULL);
    OK(cuLinkComplete, link, &image, &size);
    OK(cuModuleLoadData, &module, image);
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction, &fill, module, "nothing");
    OK(cuModuleGetFunction, &fill, module, "fill");
    OK(cuModuleGetGlobal, &table, &size, module, "table");
    ck_assert_uint_eq(size, sizeof result);

    void *arguments[] = {&table, &value, &count};
    GIVES(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel, fill, 1, 1, 1, 2048, 1, 1, 0, NULL, arguments,
          NULL);
    OK(cuLaunchKernel, fill, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL);
    OK(cuMemcpyDtoH, result, table, sizeof result);
    ck_assert(result[0] == 5 && result[2] == 5 && result[3] == 0);
}

#if CUDA_VERSION >= 12040
START_TEST(functions_and_kernels_are_told_apart_by_all_but_a_launch)
{
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUmodule lent;
    const char *name;
    size_t offset, size;
    use_primary_context();
    OK(cuLibraryLoadData, &library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0);
    OK(cuLibraryGetKernel, &kernel, library, "fill");
    OK(cuKernelGetFunction, &function, kernel);
    OK(cuKernelGetName, &name, kernel);
    ck_assert_str_eq(name, "fill");
    OK(cuFuncGetParamInfo, function, 2, &offset, &size);
    ck_assert(offset == 12 && size == 4);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuKernelGetParamInfo, kernel, 3, &offset, &size);
    GIVES(CUDA_ERROR_INVALID_HANDLE, cuFuncGetName, &name, (CUfunction)kernel);
    GIVES(CUDA_ERROR_INVALID_HANDLE, cuKernelGetName, &name, (CUkernel)function);

    CUdeviceptr address = allocate(4);
    uint32_t one = 1;
    OK(cuLaunchKernel, (CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL,
       (void *[]){&address, &one, &one}, NULL);
    OK(cuLibraryGetModule, &lent, library);
    GIVES(CUDA_ERROR_NOT_PERMITTED, cuModuleUnload, lent);
}
#endif

void add_code_tests(TCase *tests)
{
    tcase_add_test(tests, modules_and_links_give_kernels_and_variables);
#if CUDA_VERSION >= 12040
    tcase_add_test(tests, functions_and_kernels_are_told_apart_by_all_but_a_launch);
#endif
}
