#include "simulator.h"

#include <dlfcn.h>

static void *by_version(const char *name, int version)
{
    void *address;
    OK(RAW(cuGetProcAddress)(name, &address, version, 0, NULL));
    return address;
}

TEST(a_hidden_function_is_found_neither_way)
{
    void *library = driver_library();
    CUresult (*found_earlier)(CUstream) = RAW(cuStreamQuery);
    sim->hide("cuStreamQuery", 1);
    EXPECT_EQ(dlsym(library, "cuStreamQuery"), NULL);
    EXPECT_EQ(dlsym(library, "cuStreamQuery_ptsz"), NULL);
    EXPECT_EQ(by_version("cuStreamQuery", 12000), NULL);
    EXPECT_EQ(found_earlier(NULL), CUDA_ERROR_NOT_INITIALIZED);
    sim->hide("=cuStreamQuery", 0);
    EXPECT(dlsym(library, "cuStreamQuery"));
    EXPECT_EQ(dlsym(library, "cuStreamQuery_ptsz"), NULL);
}

TEST(an_older_driver_lacks_newer_functions)
{
    int version;
    void *library = driver_library();
    OK(RAW(cuDriverGetVersion)(&version));
    EXPECT_EQ(version, SIMULATED_VERSION);
    EXPECT_EQ(by_version("cuCtxCreate", 11030), dlsym(library, "cuCtxCreate_v2"));
    EXPECT_EQ(by_version("cuCtxCreate", 11040), dlsym(library, "cuCtxCreate_v3"));

    sim->set_driver_version(11080);
    OK(RAW(cuDriverGetVersion)(&version));
    EXPECT_EQ(version, 11080);
    EXPECT_EQ(dlsym(library, "cuCtxGetId"), NULL);
    EXPECT(dlsym(library, "cuCtxCreate_v3"));
}

TEST(the_device_count_can_be_set_until_init)
{
    int count;
    sim->set_device_count(0);
    EXPECT_EQ(RAW(cuInit)(0), CUDA_ERROR_NO_DEVICE);
    sim->set_device_count(3);
    OK(RAW(cuInit)(0));
    EXPECT_EQ(sim->set_device_count(1), -1);
    OK(RAW(cuDeviceGetCount)(&count));
    EXPECT_EQ(count, 3);
    OK(RAW(cuDevicePrimaryCtxRetain)(&(CUcontext){NULL}, 2));
    EXPECT_EQ(RAW(cuDeviceGet)(&count, 3), CUDA_ERROR_INVALID_DEVICE);
}

TEST(what_is_not_modelled_says_so)
{
    const void *table = &table;
    use_primary_context();
    EXPECT_EQ(RAW(cuGetExportTable)(&table, &(CUuuid){{0}}), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(table, &table);
    EXPECT_EQ(RAW(cuDestroyExternalMemory)(NULL), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(RAW(cuModuleLoadData)(&(CUmodule){NULL}, "\177ELF"), CUDA_ERROR_NOT_SUPPORTED);
    CUresult (*narrow_free)(unsigned) = (CUresult(*)(unsigned))driver_function("cuMemFree");
    EXPECT_EQ(narrow_free(0), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(RAW(cuMemAlloc)(&(CUdeviceptr){0}, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST(an_attribute_is_set_for_one_device_and_decides_on_its_peers)
{
    const CUdevice_attribute unified = CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING;
    int value;
    CUcontext peer;
    sim->set_device_count(2);
    EXPECT_EQ(sim->set_device_attribute(2, unified, 0), -1);
    EXPECT_EQ(sim->set_device_attribute(0, 0, 0), -1);
    EXPECT_EQ(sim->set_device_attribute(0, 1 << 20, 0), -1);
    OK(sim->set_device_attribute(1, unified, 0));
    OK(sim->set_device_attribute(1, CU_DEVICE_ATTRIBUTE_WARP_SIZE, -1));
    use_primary_context();
    for (int device = 0; device < 2; device++) {
        OK(RAW(cuDeviceGetAttribute)(&value, unified, device));
        EXPECT_EQ(value, !device);
        OK(RAW(cuDeviceGetAttribute)(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device));
        EXPECT_EQ(value, device ? -1 : 32);
        OK(RAW(cuDeviceCanAccessPeer)(&value, device, !device));
        EXPECT_EQ(value, 0);
    }
    OK(RAW(cuDevicePrimaryCtxRetain)(&peer, 1));
    EXPECT_EQ(RAW(cuCtxEnablePeerAccess)(peer, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}
