/* What crashes the real driver makes the simulator abort. The real crash is a use after free, which
 * may go unnoticed for a while, so each case repeats until it shows. */
#include "conformance.h"

#include <pthread.h>
#include <signal.h>

enum { ROUNDS = 20 };

static void use_destroyed_stream(void)
{
    CUstream stream = create_stream(0);
    OK(RAW(cuStreamDestroy)(stream));
    RAW(cuStreamSynchronize)(stream);
}

static void use_destroyed_event(void)
{
    CUevent event;
    OK(RAW(cuEventCreate)(&event, 0));
    OK(RAW(cuEventDestroy)(event));
    RAW(cuEventRecord)(event, NULL);
    RAW(cuEventSynchronize)(event);
}

static void destroy_stream_after_reset(void)
{
    CUstream stream = create_stream(0);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    RAW(cuStreamDestroy)(stream);
}

static void destroy_exec_after_reset(void)
{
    struct objects made;
    make_objects(&made);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    RAW(cuGraphExecDestroy)(made.exec);
}

static void destroy_context(void *context)
{
    OK(RAW(cuCtxDestroy)(context));
}

static void restore_destroyed_context(void)
{
    CUcontext primary = current_context(), context = create_context();
    on_other_thread(destroy_context, context);
    OK(RAW(cuCtxSetCurrent)(primary));
    RAW(cuCtxSetCurrent)(context);
    RAW(cuCtxSetCurrent)(primary);
    OK(RAW(cuCtxPopCurrent)(NULL));
}

static void launch_clone_of_freed_copy(void)
{
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr to = allocate(GRANULE), from = allocate(GRANULE);
    CUgraph graph, clone;
    CUgraphExec exec = NULL;
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuMemcpyDtoDAsync)(to, from, GRANULE, stream));
    OK(RAW(cuStreamEndCapture)(stream, &graph));
    OK(RAW(cuGraphClone)(&clone, graph));
    OK(RAW(cuGraphDestroy)(graph));
    OK(RAW(cuMemFree)(from));
    RAW(cuGraphInstantiate)(&exec, clone, 0);
    RAW(cuGraphLaunch)(exec, stream);
    if (RAW(cuStreamSynchronize)(stream) && !sim)
        abort(); /* what it read was wrong enough to fault the context, which ends the rounds */
}

static void unload_library_twice(void)
{
    CUlibrary library;
    OK(RAW(cuLibraryLoadData)(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    OK(RAW(cuLibraryUnload)(library));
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
    OK(RAW(cuLogsRegisterCallback)(ignore_log, NULL, &handle));
    OK(RAW(cuLogsUnregisterCallback)(handle));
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
    OK(RAW(cuDeviceRegisterAsyncNotification)(0, ignore_notification, NULL, &handle));
    OK(RAW(cuDeviceUnregisterAsyncNotification)(0, handle));
    RAW(cuDeviceUnregisterAsyncNotification)(0, handle);
}
#endif

static void *destroy_link(void *link)
{
    OK(RAW(cuLinkDestroy)(link));
    return NULL;
}

static void destroy_link_on_another_thread(void)
{
    CUlinkState link;
    pthread_t thread;
    OK(RAW(cuLinkCreate)(0, NULL, NULL, &link));
    thread = start_thread(destroy_link, link);
    join_thread(thread);
}

static void (*const mistakes[])(void) = {
    destroy_link_on_another_thread, use_destroyed_stream,          use_destroyed_event,
    destroy_stream_after_reset,     destroy_exec_after_reset,      restore_destroyed_context,
    unload_library_twice,           launch_clone_of_freed_copy,
#if CUDA_VERSION >= 12090
    unregister_log_twice,           unregister_notification_twice,
#endif
};

INHERITED static int mistake;

static void repeat_mistake(void)
{
    use_primary_context();
    for (int i = 0; i < ROUNDS; i++)
        mistakes[mistake]();
}

TEST(a_stale_handle_crashes, .repeat = LENGTH(mistakes))
{
    mistake = _i;
    int status = run_apart(repeat_mistake);
    EXPECT_MSG(status == -SIGABRT || (status == -SIGSEGV && !sim), "status %d", status);
}
