/* The runtime's devices, contexts and errors. */
#include "../conformance.h"
#include "testing_cudart.h"

static bool primary_is_active(void)
{
    unsigned flags;
    int active;
    OK(RAW(cuDevicePrimaryCtxGetState)(0, &flags, &active));
    return active;
}

TEST(questions_about_devices_start_no_context)
{
    struct cudaDeviceProp properties;
    int count, device, value;
    size_t total;
    OK(RUNTIME(cudaGetDeviceCount)(&count));
    OK(RUNTIME(cudaGetDevice)(&device));
    EXPECT_EQ(device, 0);
    OK(RUNTIME(cudaGetDeviceProperties)(&properties, 0));
    OK(RUNTIME(cudaDeviceGetAttribute)(&value, cudaDevAttrMultiProcessorCount, 0));
    EXPECT_EQ(properties.multiProcessorCount, value);
    EXPECT_EQ(properties.maxThreadsDim[2], 64);
    EXPECT_EQ(properties.sharedMemPerBlock, 48 << 10);
    OK(RAW(cuDeviceTotalMem)(&total, 0));
    EXPECT_EQ(properties.totalGlobalMem, total);
    EXPECT_EQ(RUNTIME(cudaGetDeviceProperties)(&properties, count), cudaErrorInvalidDevice);
    EXPECT_EQ(RUNTIME(cudaSetDevice)(count), cudaErrorInvalidDevice);
    EXPECT(!current_context() && !primary_is_active());

    OK(RUNTIME(cudaInitDevice)(0, 0, 0));
    EXPECT(!current_context() && primary_is_active());
}

static void *first_call(void *how)
{
    OK(how ? RUNTIME(cudaSetDevice)(0) : RUNTIME(cudaFree)(NULL));
    return current_context();
}

TEST(a_first_call_makes_the_primary_context_current_and_holds_it, .repeat = 2)
{
    void *made = first_call(_i ? &_i : NULL);
    EXPECT_EQ(join_thread(start_thread(first_call, NULL)), made);
    EXPECT_EQ(use_primary_context(), made);
    OK(RAW(cuDevicePrimaryCtxRelease)(0));
    EXPECT(primary_is_active());
}

TEST(the_runtime_works_in_a_context_of_the_callers)
{
    void *memory;
    CUcontext owner;
    OK(RAW(cuInit)(0));
    CUcontext context = create_context();
    OK(RUNTIME(cudaMalloc)(&memory, 16));
    OK(RAW(cuPointerGetAttribute)(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, (uintptr_t)memory));
    EXPECT(owner == context && current_context() == context && !primary_is_active());
    OK(RUNTIME(cudaSetDevice)(0));
    EXPECT_NE(current_context(), context);
}

TEST(the_next_call_revives_a_context_that_either_api_has_reset, .repeat = 2)
{
    void *memory;
    unsigned long long before, after;
    OK(RUNTIME(cudaMalloc)(&memory, 16));
    OK(RAW(cuCtxGetId)(NULL, &before));
    OK(_i ? (int)RAW(cuDevicePrimaryCtxReset)(0) : (int)RUNTIME(cudaDeviceReset)());
    EXPECT(!primary_is_active());
    OK(RUNTIME(cudaDeviceSynchronize)());
    EXPECT(!is_allocated((uintptr_t)memory));
    OK(RAW(cuCtxGetId)(NULL, &after));
    EXPECT_NE(after, before);
}

TEST(flags_and_limits_are_the_primary_contexts)
{
    unsigned flags;
    size_t limit;
    OK(RUNTIME(cudaSetDeviceFlags)(cudaDeviceScheduleBlockingSync));
    OK(RUNTIME(cudaDeviceSetLimit)(cudaLimitMallocHeapSize, 16 << 20));
    OK(RUNTIME(cudaGetDeviceFlags)(&flags));
    EXPECT_EQ(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
    OK(RAW(cuCtxGetFlags)(&flags));
    EXPECT_EQ(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_BLOCKING_SYNC);
    OK(RAW(cuCtxGetLimit)(&limit, CU_LIMIT_MALLOC_HEAP_SIZE));
    EXPECT_EQ(limit, 16 << 20);
    EXPECT_EQ(RUNTIME(cudaSetDeviceFlags)(1U << 20), cudaErrorInvalidValue);
}

static void expect_no_error(void *unused)
{
    (void)unused;
    OK(RUNTIME(cudaPeekAtLastError)());
}

TEST(a_thread_remembers_its_last_error_until_it_is_read)
{
    EXPECT_EQ(RUNTIME(cudaSetDevice)(-1), cudaErrorInvalidDevice);
    EXPECT_EQ(RUNTIME(cudaMalloc)(NULL, 16), cudaErrorInvalidValue);
    OK(RUNTIME(cudaDeviceSynchronize)());
    on_other_thread(expect_no_error, NULL);
    EXPECT_EQ(RUNTIME(cudaPeekAtLastError)(), cudaErrorInvalidValue);
    EXPECT_EQ(RUNTIME(cudaGetLastError)(), cudaErrorInvalidValue);
    OK(RUNTIME(cudaGetLastError)());

    static struct gate gate;
    gate_close(&gate, NULL);
    EXPECT_EQ(RUNTIME(cudaStreamQuery)(NULL), cudaErrorNotReady);
    OK(RUNTIME(cudaGetLastError)());
    gate_open(&gate);
}

TEST(a_fault_comes_back_after_the_last_error_is_read)
{
    OK(RUNTIME(cudaSetDevice)(0));
    provoke_fault(NULL);
    EXPECT_EQ(RUNTIME(cudaDeviceSynchronize)(), cudaErrorIllegalAddress);
    EXPECT_EQ(RUNTIME(cudaGetLastError)(), cudaErrorIllegalAddress);
    EXPECT_EQ(RUNTIME(cudaMalloc)(&(void *){NULL}, 16), cudaErrorIllegalAddress);
}

TEST(names_and_versions_need_no_driver)
{
    int version;
    EXPECT_STR(RUNTIME(cudaGetErrorName)(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation");
    EXPECT_STR(RUNTIME(cudaGetErrorName)((cudaError_t)12345), "unrecognized error code");
    EXPECT_STR(RUNTIME(cudaGetErrorString)((cudaError_t)12345), "unrecognized error code");
    EXPECT_EQ(RUNTIME(cudaRuntimeGetVersion)(NULL), cudaErrorInvalidValue);
    OK(RUNTIME(cudaRuntimeGetVersion)(&version));
    EXPECT_EQ(version / 1000, CUDART_VERSION / 1000);
    EXPECT_EQ(RUNTIME(cudaCreateChannelDesc)(8, 16, 0, 0, cudaChannelFormatKindSigned).y, 16);
}

TEST(an_entry_point_has_the_stream_variant_of_the_call_that_found_it)
{
    void *found;
    enum cudaDriverEntryPointQueryResult result;
    OK(RUNTIME(cudaGetDriverEntryPoint)("cuStreamQuery", &found, cudaEnableDefault, NULL));
    EXPECT_EQ(found, dlsym(driver_library(), "cuStreamQuery"));
    OK(PER_THREAD(cudaGetDriverEntryPoint, _ptsz)("cuStreamQuery", &found, cudaEnableDefault,
                                                  NULL));
    EXPECT_EQ(found, dlsym(driver_library(), "cuStreamQuery_ptsz"));
    OK(RUNTIME(cudaGetDriverEntryPoint)("cuNothing", &found, cudaEnableDefault, &result));
    EXPECT(!found && result == cudaDriverEntryPointSymbolNotFound);
}

TEST(a_peer_is_enabled_once_and_can_be_copied_to)
{
    int count, can, device;
    char *near, *far, byte;
    if (sim)
        sim->set_device_count(2);
    OK(RUNTIME(cudaGetDeviceCount)(&count));
    if (count < 2 || RUNTIME(cudaDeviceCanAccessPeer)(&can, 0, 1) || !can)
        skip("needs two devices that are peers");
    OK(RUNTIME(cudaSetDevice)(1));
    OK(RUNTIME(cudaMalloc)((void **)&far, 2));
    OK(RUNTIME(cudaGetDevice)(&device));
    EXPECT_EQ(device, 1);
    OK(RUNTIME(cudaSetDevice)(0));
    EXPECT_EQ(RUNTIME(cudaDeviceEnablePeerAccess)(0, 0), cudaErrorInvalidDevice);
    OK(RUNTIME(cudaDeviceEnablePeerAccess)(1, 0));
    EXPECT_EQ(RUNTIME(cudaDeviceEnablePeerAccess)(1, 0), cudaErrorPeerAccessAlreadyEnabled);
    OK(RUNTIME(cudaDeviceDisablePeerAccess)(1));
    EXPECT_EQ(RUNTIME(cudaDeviceDisablePeerAccess)(1), cudaErrorPeerAccessNotEnabled);

    OK(RUNTIME(cudaMalloc)((void **)&near, 2));
    OK(RUNTIME(cudaMemset)(near, 7, 1));
    OK(RUNTIME(cudaMemcpyPeer)(far, 1, near, 0, 1));
    OK(RUNTIME(cudaMemcpy3DPeer)(&(struct cudaMemcpy3DPeerParms){.srcPtr = {far, 1, 1, 1},
                                                                 .srcDevice = 1,
                                                                 .dstPtr = {near + 1, 1, 1, 1},
                                                                 .extent = {1, 1, 1}}));
    OK(RUNTIME(cudaMemcpy)(&byte, near + 1, 1, cudaMemcpyDefault));
    EXPECT_EQ(byte, 7);
    EXPECT_EQ(RUNTIME(cudaMemcpyPeer)(far, count, near, 0, 1), cudaErrorInvalidDevice);
}
