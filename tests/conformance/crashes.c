/* What crashes the real driver makes the simulator abort. The real crash is a use after free, which
 * may go unnoticed for a while, so each case repeats until it shows. */
#include "conformance.h"

#include <pthread.h>
#include <signal.h>

enum { ROUNDS = 20 };

static void use_destroyed_stream(void)
{
    CUstream stream = create_stream(0);
    OK(cuStreamDestroy, stream);
    RAW(cuStreamSynchronize)(stream);
}

static void use_destroyed_event(void)
{
    CUevent event;
    OK(cuEventCreate, &event, 0);
    OK(cuEventDestroy, event);
    RAW(cuEventRecord)(event, NULL);
    RAW(cuEventSynchronize)(event);
}

static void destroy_stream_after_reset(void)
{
    CUstream stream = create_stream(0);
    OK(cuDevicePrimaryCtxReset, 0);
    use_primary_context();
    RAW(cuStreamDestroy)(stream);
}

static void destroy_exec_after_reset(void)
{
    struct objects made;
    make_objects(&made);
    OK(cuDevicePrimaryCtxReset, 0);
    use_primary_context();
    RAW(cuGraphExecDestroy)(made.exec);
}

static void destroy_context(void *context)
{
    OK(cuCtxDestroy, context);
}

static void restore_destroyed_context(void)
{
    CUcontext primary = current_context(), context = create_context();
    on_other_thread(destroy_context, context);
    OK(cuCtxSetCurrent, primary);
    RAW(cuCtxSetCurrent)(context);
    RAW(cuCtxSetCurrent)(primary);
    OK(cuCtxPopCurrent, NULL);
}

static void unload_library_twice(void)
{
    CUlibrary library;
    OK(cuLibraryLoadData, &library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0);
    OK(cuLibraryUnload, library);
    RAW(cuLibraryUnload)(library);
}

#if CUDA_VERSION >= 12090
static void ignore_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)data, (void)level, (void)message, (void)length;
}

static void unregister_log_twice(void)
{
    CUlogsCallbackHandle handle;
    OK(cuLogsRegisterCallback, ignore_log, NULL, &handle);
    OK(cuLogsUnregisterCallback, handle);
    RAW(cuLogsUnregisterCallback)(handle);
}

static void ignore_notification(CUasyncNotificationInfo *info, void *data,
                                CUasyncCallbackHandle handle)
{
    (void)info, (void)data, (void)handle;
}

static void unregister_notification_twice(void)
{
    CUasyncCallbackHandle handle;
    OK(cuDeviceRegisterAsyncNotification, 0, ignore_notification, NULL, &handle);
    OK(cuDeviceUnregisterAsyncNotification, 0, handle);
    RAW(cuDeviceUnregisterAsyncNotification)(0, handle);
}
#endif

static void *destroy_link(void *link)
{
    OK(cuLinkDestroy, link);
    return NULL;
}

static void destroy_link_on_another_thread(void)
{
    CUlinkState link;
    pthread_t thread;
    OK(cuLinkCreate, 0, NULL, NULL, &link);
    ck_assert_int_eq(pthread_create(&thread, NULL, destroy_link, link), 0);
    pthread_join(thread, NULL);
}

static void (*const mistakes[])(void) = {
    destroy_link_on_another_thread, use_destroyed_stream,          use_destroyed_event,
    destroy_stream_after_reset,     destroy_exec_after_reset,      restore_destroyed_context,
    unload_library_twice,
#if CUDA_VERSION >= 12090
    unregister_log_twice,           unregister_notification_twice,
#endif
};

static void (*mistake)(void);

static void repeat_mistake(void)
{
    use_primary_context();
    for (int i = 0; i < ROUNDS; i++)
        mistake();
}

START_TEST(a_stale_handle_crashes)
{
    mistake = mistakes[_i];
    int status = run_in_child(repeat_mistake);
    ck_assert_msg(status == -SIGABRT || (status == -SIGSEGV && !simulator()), "status %d", status);
}

void add_crash_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_stale_handle_crashes, 0, sizeof mistakes / sizeof *mistakes);
}
