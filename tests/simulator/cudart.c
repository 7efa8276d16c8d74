/* What only the simulated CUDA runtime does. ../conformance/cudart has the rest. */
#include "simulator.h"
#include "testing_cudart.h"

TEST(what_is_not_modelled_is_not_supported)
{
    EXPECT_EQ(RUNTIME(cudaGetSymbolSize)(&(size_t){0}, ""), cudaErrorNotSupported);
    EXPECT_EQ(RUNTIME(cudaGetLastError)(), cudaErrorNotSupported);
    EXPECT_EQ(sim->calls(NULL), 0);
}

TEST(it_cannot_start_without_a_device_or_on_an_older_major_release, .repeat = 2)
{
    int count = 1;
    if (_i && CUDART_VERSION < 13000)
        skip("the runtime of 12.x does not load on 11.x, which lacks cuGetProcAddress_v2");
    OK(_i ? sim->set_driver_version(12090) : sim->set_device_count(0));
    cudaError_t status = _i ? cudaErrorInsufficientDriver : cudaErrorNoDevice;
    EXPECT_EQ(RUNTIME(cudaGetDeviceCount)(&count), status);
    EXPECT_EQ(count, 0);
    EXPECT_EQ(RUNTIME(cudaFree)(NULL), status);
}

TEST(a_function_that_the_driver_lacks_asks_for_a_newer_one)
{
    OK(sim->hide("cuStreamQuery", 1));
    OK(sim->hide("cuMemAlloc", 1));
    EXPECT_EQ(RUNTIME(cudaStreamQuery)(NULL), cudaErrorCallRequiresNewerDriver);
    EXPECT_EQ(RUNTIME(cudaMalloc)(&(void *){NULL}, 16), cudaErrorCallRequiresNewerDriver);
}

TEST(the_controls_reach_it_through_the_drivers_functions)
{
    void *memory;
    OK(sim->fail("cuMemAlloc", 1, CUDA_ERROR_OUT_OF_MEMORY));
    EXPECT_EQ(RUNTIME(cudaMalloc)(&memory, 16), cudaErrorMemoryAllocation);
    OK(RUNTIME(cudaMalloc)(&memory, 16));
    OK(PER_THREAD(cudaMemset, _ptds)(memory, 0, 16));
    EXPECT_EQ(sim->calls("=cuMemsetD8_v2_ptds"), 1);
    EXPECT_EQ(counts_of(CUSHIM_SIM_DEVICE_MEMORY).live, 1);

    struct cudaDeviceProp properties;
    OK(sim->set_device_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 6));
    OK(RUNTIME(cudaGetDeviceProperties)(&properties, 0));
    EXPECT_EQ(properties.minor, 6);
}

static void *first_call(void *unused)
{
    OK(RUNTIME(cudaFree)(NULL));
    return unused;
}

TEST(threads_that_race_to_start_a_context_hold_one_count_of_it)
{
    pthread_t thread = start_held("cuDevicePrimaryCtxRetain", CUSHIM_SIM_AFTER, first_call, NULL);
    first_call(NULL);
    finish_held(thread);
    OK(RUNTIME(cudaDeviceReset)());
    EXPECT_EQ(RAW(cuDevicePrimaryCtxRelease)(0), CUDA_ERROR_INVALID_CONTEXT);
}

TEST(it_recovers_when_other_code_takes_its_count)
{
    first_call(NULL);
    OK(RAW(cuDevicePrimaryCtxRelease)(0));
    OK(RUNTIME(cudaMalloc)(&(void *){NULL}, 16));
}
