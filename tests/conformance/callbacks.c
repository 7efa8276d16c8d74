#include "conformance.h"

#include <pthread.h>
#include <string.h>

#if CUDA_VERSION >= 12090
static void fail_a_call(void)
{
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree, 8);
}

static struct {
    CUlogsCallbackHandle handle;
    pthread_t thread;
    int calls;
} seen;

static void unregister_self(void *data, CUlogLevel level, char *message, size_t length)
{
    ck_assert(data == &seen && level == CU_LOG_LEVEL_ERROR && length == strlen(message));
    seen.thread = pthread_self();
    seen.calls++;
    OK(cuLogsUnregisterCallback, seen.handle);
}

static void stand_in_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level, (void)message, (void)length;
    struct gate *gate = data;
    latch_add(&gate->reached);
    latch_wait(&gate->opened, 1);
}

START_TEST(a_log_callback_runs_on_the_failing_thread_and_its_handle_is_reused)
{
    OK(cuLogsRegisterCallback, unregister_self, &seen, &seen.handle);
    use_primary_context();
    fail_a_call();
    fail_a_call();
    ck_assert_int_eq(seen.calls, 1);
    ck_assert(pthread_equal(seen.thread, pthread_self()));

    CUlogsCallbackHandle first, second;
    OK(cuLogsRegisterCallback, stand_in_log, NULL, &first);
    OK(cuLogsUnregisterCallback, first);
    OK(cuLogsRegisterCallback, stand_in_log, NULL, &second);
    ck_assert_ptr_eq(first, second);
    OK(cuLogsUnregisterCallback, second);
}

static void *fail_on_thread(void *unused)
{
    fail_a_call();
    return unused;
}

static void unregister_log(void *handle)
{
    OK(cuLogsUnregisterCallback, handle);
}

static void register_log(void *gate)
{
    CUlogsCallbackHandle handle;
    OK(cuLogsRegisterCallback, stand_in_log, gate, &handle);
    unregister_log(handle);
}

START_TEST(registering_and_unregistering_wait_for_a_running_log_callback)
{
    use_primary_context();
    for (int round = 0; round < 2; round++) {
        struct gate gate = {0};
        CUlogsCallbackHandle handle;
        pthread_t thread;
        OK(cuLogsRegisterCallback, stand_in_log, &gate, &handle);
        ck_assert_int_eq(pthread_create(&thread, NULL, fail_on_thread, NULL), 0);
        ck_assert(round ? waits_for(&gate, register_log, &gate)
                        : waits_for(&gate, unregister_log, handle));
        pthread_join(thread, NULL);
        if (round)
            unregister_log(handle);
    }
}
#endif

static struct objects made;
static struct latch tried;

static void try_calls(void *unused)
{
    (void)unused;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    GIVES(CUDA_ERROR_NOT_PERMITTED, cuCtxGetCurrent, &(CUcontext){NULL});
    GIVES(CUDA_ERROR_NOT_PERMITTED, cuCtxGetId, NULL, &(unsigned long long){0});
    GIVES(CUDA_ERROR_NOT_PERMITTED, cuMemFree, made.device);
    GIVES(CUDA_ERROR_NOT_PERMITTED, cuGraphDestroy, made.graph);
    OK(cuStreamIsCapturing, made.stream, &(CUstreamCaptureStatus){0});
    OK(cuThreadExchangeStreamCaptureMode, &mode);
    OK(cuEventQuery, made.event);
    latch_add(&tried);
}

static void try_calls_in_callback(CUstream stream, CUresult status, void *data)
{
    ck_assert(stream == data && status == CUDA_SUCCESS);
    try_calls(NULL);
}

START_TEST(most_calls_are_refused_on_the_drivers_threads)
{
    use_primary_context();
    make_objects(&made);
    CUstream stream = create_stream(0);
    CUuserObject object;
    OK(cuLaunchHostFunc, stream, try_calls, NULL);
    OK(cuStreamAddCallback, stream, try_calls_in_callback, stream, 0);
    OK(cuUserObjectCreate, &object, NULL, try_calls, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    OK(cuUserObjectRelease, object, 1);
    latch_wait(&tried, 3);
    ck_assert(is_allocated(made.device));
}

static void destroy_context(void *context)
{
    OK(cuCtxDestroy, context);
}

START_TEST(destroying_a_context_waits_for_host_functions_and_a_stream_does_not)
{
    static struct gate gate;
    static struct latch calls;
    CUcontext context = create_context();
    CUstream stream = create_stream(0);
    gate_close(&gate, stream);
    OK(cuLaunchHostFunc, stream, count_call, &calls);
    OK(cuStreamDestroy, stream);
    ck_assert(waits_for(&gate, destroy_context, context));
    ck_assert_int_eq(latch_count(&calls), 1);
}

enum { BLOCKING_CALLS = 6 };

static void make_blocking_call(void *which)
{
    char pageable[16];
    switch (*(int *)which) {
    case 0:
        OK(cuMemcpyDtoHAsync, pageable, made.device, sizeof pageable, made.stream);
        break;
    case 1:
        OK(cuMemFree, made.device);
        break;
    case 2:
        OK(cuMemFreeHost, made.pinned);
        break;
    case 3:
        OK(cuMemHostUnregister, made.registered);
        break;
    case 4:
        OK(cuModuleUnload, made.module);
        break;
    default:
        OK(cuModuleLoadData, &made.module, test_ptx());
    }
}

START_TEST(frees_and_module_loads_wait_for_a_host_function_on_a_non_blocking_stream)
{
    static struct gate gates[BLOCKING_CALLS];
    use_primary_context();
    make_objects(&made);
    for (int i = 0; i < BLOCKING_CALLS; i++) {
        gate_close(&gates[i], made.stream);
        ck_assert_msg(waits_for(&gates[i], make_blocking_call, &i), "call %d did not wait", i);
    }
}

void add_callback_tests(TCase *tests)
{
#if CUDA_VERSION >= 12090
    tcase_add_test(tests, a_log_callback_runs_on_the_failing_thread_and_its_handle_is_reused);
    tcase_add_test(tests, registering_and_unregistering_wait_for_a_running_log_callback);
#endif
    tcase_add_test(tests, most_calls_are_refused_on_the_drivers_threads);
    tcase_add_test(tests, destroying_a_context_waits_for_host_functions_and_a_stream_does_not);
    tcase_add_test(tests, frees_and_module_loads_wait_for_a_host_function_on_a_non_blocking_stream);
}
