#include "conformance.h"

#include <pthread.h>
#include <string.h>

#if CUDA_VERSION >= 12090
static void fail_a_call(void)
{
    EXPECT_EQ(RAW(cuMemFree)(8), CUDA_ERROR_INVALID_VALUE);
}

static struct {
    CUlogsCallbackHandle handle;
    pthread_t thread;
    int calls;
} seen;

static void unregister_self(void *data, CUlogLevel level, char *message, size_t length)
{
    EXPECT(data == &seen && level == CU_LOG_LEVEL_ERROR && length == strlen(message));
    seen.thread = pthread_self();
    seen.calls++;
    OK(RAW(cuLogsUnregisterCallback)(seen.handle));
}

static void stand_in_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level, (void)message, (void)length;
    gate_wait(data);
}

TEST(a_log_callback_runs_on_the_failing_thread_and_its_handle_is_reused)
{
    OK(RAW(cuLogsRegisterCallback)(unregister_self, &seen, &seen.handle));
    use_primary_context();
    fail_a_call();
    fail_a_call();
    EXPECT_EQ(seen.calls, 1);
    EXPECT(pthread_equal(seen.thread, pthread_self()));

    CUlogsCallbackHandle first, second;
    OK(RAW(cuLogsRegisterCallback)(stand_in_log, NULL, &first));
    OK(RAW(cuLogsUnregisterCallback)(first));
    OK(RAW(cuLogsRegisterCallback)(stand_in_log, NULL, &second));
    EXPECT_EQ(first, second);
    OK(RAW(cuLogsUnregisterCallback)(second));
}

static void *fail_on_thread(void *unused)
{
    fail_a_call();
    return unused;
}

static void unregister_log(void *handle)
{
    OK(RAW(cuLogsUnregisterCallback)(handle));
}

static void register_log(void *gate)
{
    CUlogsCallbackHandle handle;
    OK(RAW(cuLogsRegisterCallback)(stand_in_log, gate, &handle));
    unregister_log(handle);
}

TEST(registering_and_unregistering_wait_for_a_running_log_callback)
{
    use_primary_context();
    for (int round = 0; round < 2; round++) {
        struct gate gate = {0};
        CUlogsCallbackHandle handle;
        pthread_t thread;
        OK(RAW(cuLogsRegisterCallback)(stand_in_log, &gate, &handle));
        thread = start_thread(fail_on_thread, NULL);
        EXPECT(round ? waits_for(&gate, register_log, &gate)
                     : waits_for(&gate, unregister_log, handle));
        join_thread(thread);
        if (round)
            unregister_log(handle);
    }
}
#endif

static struct objects made;
static atomic_int tried;

static void try_calls(void *unused)
{
    (void)unused;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    EXPECT_EQ(RAW(cuCtxGetCurrent)(&(CUcontext){NULL}), CUDA_ERROR_NOT_PERMITTED);
    EXPECT_EQ(RAW(cuCtxGetId)(NULL, &(unsigned long long){0}), CUDA_ERROR_NOT_PERMITTED);
    EXPECT_EQ(RAW(cuMemFree)(made.device), CUDA_ERROR_NOT_PERMITTED);
    EXPECT_EQ(RAW(cuGraphDestroy)(made.graph), CUDA_ERROR_NOT_PERMITTED);
    OK(RAW(cuStreamIsCapturing)(made.stream, &(CUstreamCaptureStatus){0}));
    OK(RAW(cuThreadExchangeStreamCaptureMode)(&mode));
    OK(RAW(cuEventQuery)(made.event));
    tried++;
}

static void try_calls_in_callback(CUstream stream, CUresult status, void *data)
{
    EXPECT(stream == data && status == CUDA_SUCCESS);
    try_calls(NULL);
}

TEST(most_calls_are_refused_on_the_drivers_threads)
{
    use_primary_context();
    make_objects(&made);
    CUstream stream = create_stream(0);
    CUuserObject object;
    OK(RAW(cuLaunchHostFunc)(stream, try_calls, NULL));
    OK(RAW(cuStreamAddCallback)(stream, try_calls_in_callback, stream, 0));
    OK(RAW(cuUserObjectCreate)(&object, NULL, try_calls, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(RAW(cuUserObjectRelease)(object, 1));
    AWAIT(tried, 3);
    EXPECT(is_allocated(made.device));
}

static void destroy_context(void *context)
{
    OK(RAW(cuCtxDestroy)(context));
}

TEST(destroying_a_context_waits_for_host_functions_and_a_stream_does_not)
{
    static struct gate gate;
    static atomic_int calls;
    CUcontext context = create_context();
    CUstream stream = create_stream(0);
    gate_close(&gate, stream);
    OK(RAW(cuLaunchHostFunc)(stream, count_call, &calls));
    OK(RAW(cuStreamDestroy)(stream));
    EXPECT(waits_for(&gate, destroy_context, context));
    EXPECT_EQ(calls, 1);
}

enum { BLOCKING_CALLS = 7 };

static void make_blocking_call(void *which)
{
    char pageable[16];
    CUkernel kernel;
    switch (*(int *)which) {
    case 0:
        OK(RAW(cuMemcpyDtoHAsync)(pageable, made.device, sizeof pageable, made.stream));
        break;
    case 1:
        OK(RAW(cuMemFree)(made.device));
        break;
    case 2:
        OK(RAW(cuMemFreeHost)(made.pinned));
        break;
    case 3:
        OK(RAW(cuMemHostUnregister)(made.registered));
        break;
    case 4:
        OK(RAW(cuModuleUnload)(made.module));
        break;
    case 5:
        OK(RAW(cuLibraryGetKernel)(&kernel, made.library, "fill"));
        OK(RAW(cuLaunchKernel)((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, made.stream,
                               (void *[]){&made.managed, &(int){0}, &(int){0}}, NULL));
        break;
    default:
        OK(RAW(cuModuleLoadData)(&made.module, test_ptx()));
    }
}

TEST(frees_and_module_loads_wait_for_a_host_function_on_a_non_blocking_stream)
{
    static struct gate gates[BLOCKING_CALLS];
    use_primary_context();
    make_objects(&made);
    for (int i = 0; i < BLOCKING_CALLS; i++) {
        gate_close(&gates[i], made.stream);
        EXPECT_MSG(waits_for(&gates[i], make_blocking_call, &i), "call %d did not wait", i);
    }
}
