#include "simulator.h"

#include <dlfcn.h>

static void *by_version(const char *name, int version)
{
    void *address;
    ck_cu(RAW(cuGetProcAddress)(name, &address, version, 0, NULL));
    return address;
}

START_TEST(a_hidden_function_is_found_neither_way)
{
    void *library = driver_library();
    CUresult (*found_earlier)(CUstream) = RAW(cuStreamQuery);
    simulator()->hide("cuStreamQuery", 1);
    ck_assert_ptr_null(dlsym(library, "cuStreamQuery"));
    ck_assert_ptr_null(dlsym(library, "cuStreamQuery_ptsz"));
    ck_assert_ptr_null(by_version("cuStreamQuery", 12000));
    ck_cu_is(found_earlier(NULL), CUDA_ERROR_NOT_INITIALIZED);
    simulator()->hide("=cuStreamQuery", 0);
    ck_assert_ptr_nonnull(dlsym(library, "cuStreamQuery"));
    ck_assert_ptr_null(dlsym(library, "cuStreamQuery_ptsz"));
}

START_TEST(an_older_driver_lacks_newer_functions)
{
    int version;
    void *library = driver_library();
    ck_cu(RAW(cuDriverGetVersion)(&version));
    ck_assert_int_eq(version, CUDA_VERSION);
    ck_assert_ptr_eq(by_version("cuCtxCreate", 11030), dlsym(library, "cuCtxCreate_v2"));
    ck_assert_ptr_eq(by_version("cuCtxCreate", 11040), dlsym(library, "cuCtxCreate_v3"));

    simulator()->set_driver_version(11080);
    ck_cu(RAW(cuDriverGetVersion)(&version));
    ck_assert_int_eq(version, 11080);
    ck_assert_ptr_null(dlsym(library, "cuCtxGetId"));
    ck_assert_ptr_nonnull(dlsym(library, "cuCtxCreate_v3"));
}

START_TEST(the_device_count_can_be_set_until_init)
{
    int count;
    simulator()->set_device_count(0);
    ck_cu_is(RAW(cuInit)(0), CUDA_ERROR_NO_DEVICE);
    simulator()->set_device_count(3);
    ck_cu(RAW(cuInit)(0));
    ck_assert_int_eq(simulator()->set_device_count(1), -1);
    ck_cu(RAW(cuDeviceGetCount)(&count));
    ck_assert_int_eq(count, 3);
    ck_cu(RAW(cuDevicePrimaryCtxRetain)(&(CUcontext){NULL}, 2));
    ck_cu_is(RAW(cuDeviceGet)(&count, 3), CUDA_ERROR_INVALID_DEVICE);
}

START_TEST(what_is_not_modelled_says_so)
{
    const void *table = &table;
    use_primary_context();
    ck_cu_is(RAW(cuGetExportTable)(&table, &(CUuuid){{0}}), CUDA_ERROR_NOT_SUPPORTED);
    ck_assert_ptr_eq(table, &table);
    ck_cu_is(RAW(cuDestroyExternalMemory)(NULL), CUDA_ERROR_NOT_SUPPORTED);
    ck_cu_is(RAW(cuModuleLoadData)(&(CUmodule){NULL}, "\177ELF"), CUDA_ERROR_NOT_SUPPORTED);
    CUresult (*narrow_free)(unsigned) = (CUresult(*)(unsigned))driver_function("cuMemFree");
    ck_cu_is(narrow_free(0), CUDA_ERROR_NOT_SUPPORTED);
    ck_cu_is(RAW(cuMemAlloc)(&(CUdeviceptr){0}, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
}

void add_setting_tests(TCase *tests)
{
    tcase_add_test(tests, a_hidden_function_is_found_neither_way);
    tcase_add_test(tests, an_older_driver_lacks_newer_functions);
    tcase_add_test(tests, the_device_count_can_be_set_until_init);
    tcase_add_test(tests, what_is_not_modelled_says_so);
}
