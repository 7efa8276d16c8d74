#include "conformance.h"

#define FAULT CUDA_ERROR_ILLEGAL_ADDRESS

static void expect_fault(CUstream stream, CUresult status, void *calls)
{
    (void)stream;
    ck_cu_is(status, FAULT);
    latch_add(calls);
}

START_TEST(after_a_fault_stream_callbacks_run_and_host_functions_never_do)
{
    static struct gate gate;
    static struct latch host_calls, callback_calls;
    use_primary_context();
    CUfunction poke = test_kernel("poke");
    CUstream stream = create_stream(0);
    gate_close(&gate, stream);
    launch_fault(poke, stream);
    OK(cuLaunchHostFunc, stream, count_call, &host_calls);
    OK(cuStreamAddCallback, stream, expect_fault, &callback_calls, 0);
    gate_open(&gate);
    GIVES(FAULT, cuStreamSynchronize, stream);
    latch_wait(&callback_calls, 1);
    OK(cuDevicePrimaryCtxReset, 0);
    ck_assert(stays_at_zero(&host_calls));
    GIVES(FAULT, cuDevicePrimaryCtxRetain, &(CUcontext){NULL}, 0);
}

START_TEST(a_fault_surfaces_in_unrelated_calls_but_spares_graphs_and_the_context_stack)
{
    static struct latch destroyed;
    struct objects made;
    CUcontext sibling = use_primary_context(), context = create_context();
    make_objects(&made);
    CUfunction poke = test_kernel("poke");
    launch_fault(poke, NULL);
    GIVES(FAULT, cuStreamSynchronize, NULL);

    GIVES(FAULT, cuStreamIsCapturing, made.stream, &(CUstreamCaptureStatus){0});
    GIVES(FAULT, cuModuleLoadData, &(CUmodule){NULL}, test_ptx());
    GIVES(FAULT, cuMemFree, made.device);
    GIVES(FAULT, cuMemFreeHost, made.pinned);
    GIVES(FAULT, cuStreamGetCtx, made.stream, &(CUcontext){NULL});
    GIVES(FAULT, cuStreamDestroy, made.stream);
    GIVES(FAULT, cuEventDestroy, made.event);
    GIVES(FAULT, cuCtxGetId, NULL, &(unsigned long long){0});
#if CUDA_VERSION >= 12040
    GIVES(FAULT, cuFuncGetName, &(const char *){NULL}, poke);
    GIVES(FAULT, cuFuncGetParamInfo, poke, 0, &(size_t){0}, &(size_t){0});
#endif

    ck_assert(is_allocated(made.device));
    OK(cuCtxGetId, sibling, &(unsigned long long){0});
    OK(cuCtxPushCurrent, context);
    OK(cuCtxPopCurrent, NULL);
    attach_user_object(made.graph, &destroyed);
    OK(cuGraphExecDestroy, made.exec);
    OK(cuGraphDestroy, made.graph);
    latch_wait(&destroyed, 1);
    OK(cuCtxDestroy, context);
    GIVES(FAULT, cuMemAlloc, &(CUdeviceptr){0}, 16);
}

START_TEST(a_write_just_past_the_end_goes_unnoticed_and_a_misaligned_one_faults)
{
    use_primary_context();
    CUfunction poke = test_kernel("poke");
    CUdeviceptr address = allocate(100) + 100;
    OK(cuLaunchKernel, poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&address}, NULL);
    OK(cuStreamSynchronize, NULL);
    address -= 99;
    OK(cuLaunchKernel, poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&address}, NULL);
    GIVES(CUDA_ERROR_MISALIGNED_ADDRESS, cuStreamSynchronize, NULL);
}

void add_fault_tests(TCase *tests)
{
    tcase_add_test(tests, after_a_fault_stream_callbacks_run_and_host_functions_never_do);
    tcase_add_test(tests,
                   a_fault_surfaces_in_unrelated_calls_but_spares_graphs_and_the_context_stack);
    tcase_add_test(tests, a_write_just_past_the_end_goes_unnoticed_and_a_misaligned_one_faults);
}
