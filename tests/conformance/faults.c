#include "conformance.h"

#define FAULT CUDA_ERROR_ILLEGAL_ADDRESS

static void expect_fault(CUstream stream, CUresult status, void *calls)
{
    (void)stream;
    EXPECT_EQ(status, FAULT);
    ++*(atomic_int *)calls;
}

TEST(after_a_fault_stream_callbacks_run_and_host_functions_never_do)
{
    static struct gate gate;
    static atomic_int host_calls, callback_calls;
    use_primary_context();
    CUfunction poke = test_kernel("poke");
    CUstream stream = create_stream(0);
    gate_close(&gate, stream);
    launch_fault(poke, stream);
    OK(RAW(cuLaunchHostFunc)(stream, count_call, &host_calls));
    OK(RAW(cuStreamAddCallback)(stream, expect_fault, &callback_calls, 0));
    gate_open(&gate);
    EXPECT_EQ(RAW(cuStreamSynchronize)(stream), FAULT);
    AWAIT(callback_calls, 1);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    EXPECT(stays_at_zero(&host_calls));
    EXPECT_EQ(RAW(cuDevicePrimaryCtxRetain)(&(CUcontext){NULL}, 0), FAULT);
}

TEST(a_fault_surfaces_in_unrelated_calls_but_spares_graphs_and_the_context_stack)
{
    static atomic_int destroyed;
    struct objects made;
    CUcontext sibling = use_primary_context(), context = create_context();
    make_objects(&made);
    CUfunction poke = test_kernel("poke");
    launch_fault(poke, NULL);
    EXPECT_EQ(RAW(cuStreamSynchronize)(NULL), FAULT);

    EXPECT_EQ(RAW(cuStreamIsCapturing)(made.stream, &(CUstreamCaptureStatus){0}), FAULT);
    EXPECT_EQ(RAW(cuModuleLoadData)(&(CUmodule){NULL}, test_ptx()), FAULT);
    EXPECT_EQ(RAW(cuMemFree)(made.device), FAULT);
    EXPECT_EQ(RAW(cuMemFreeHost)(made.pinned), FAULT);
    EXPECT_EQ(RAW(cuStreamGetCtx)(made.stream, &(CUcontext){NULL}), FAULT);
    EXPECT_EQ(RAW(cuStreamDestroy)(made.stream), FAULT);
    EXPECT_EQ(RAW(cuEventDestroy)(made.event), FAULT);
    EXPECT_EQ(RAW(cuCtxGetId)(NULL, &(unsigned long long){0}), FAULT);
#if CUDA_VERSION >= 12040
    EXPECT_EQ(RAW(cuFuncGetName)(&(const char *){NULL}, poke), FAULT);
    EXPECT_EQ(RAW(cuFuncGetParamInfo)(poke, 0, &(size_t){0}, &(size_t){0}), FAULT);
#endif

    EXPECT(is_allocated(made.device));
    OK(RAW(cuCtxGetId)(sibling, &(unsigned long long){0}));
    OK(RAW(cuCtxPushCurrent)(context));
    OK(RAW(cuCtxPopCurrent)(NULL));
    attach_user_object(made.graph, &destroyed);
    OK(RAW(cuGraphExecDestroy)(made.exec));
    OK(RAW(cuGraphDestroy)(made.graph));
    AWAIT(destroyed, 1);
    OK(RAW(cuCtxDestroy)(context));
    EXPECT_EQ(RAW(cuMemAlloc)(&(CUdeviceptr){0}, 16), FAULT);
}

TEST(a_write_just_past_the_end_goes_unnoticed_and_a_misaligned_one_faults)
{
    use_primary_context();
    CUfunction poke = test_kernel("poke");
    CUdeviceptr address = allocate(100) + 100;
    OK(RAW(cuLaunchKernel)(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&address}, NULL));
    OK(RAW(cuStreamSynchronize)(NULL));
    address -= 99;
    OK(RAW(cuLaunchKernel)(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&address}, NULL));
    EXPECT_EQ(RAW(cuStreamSynchronize)(NULL), CUDA_ERROR_MISALIGNED_ADDRESS);
}
