/* What happens around every driver call: counting, hooks, the checks that all functions share,
 * the driver lock and the log. */
#include "stream/stream.h"

#include <string.h>

enum {
    BEFORE_INIT = 1,  /* works without cuInit, and in a forked child */
    IN_CALLBACK = 2,  /* works inside a host function */
    UNLOCKED = 4,     /* takes the driver lock itself, if at all */
    UNSAFE = 8,       /* refused during a capture, which it ruins, unless the mode is relaxed */
    BEHIND_FREE = 16, /* waits while a cuMemFree waits for the current context's work */
    ALWAYS = BEFORE_INIT | IN_CALLBACK | UNLOCKED
};

static const struct {
    const char *function;
    unsigned char traits;
} exceptions[] = {
    {"cuDriverGetVersion", ALWAYS},
    {"cuGetErrorName", ALWAYS},
    {"cuGetErrorString", ALWAYS},
    {"cuGetProcAddress", ALWAYS},
    {"cuInit", ALWAYS},
    {"cuLogsRegisterCallback", ALWAYS},
    {"cuLogsUnregisterCallback", ALWAYS},

    {"cuCtxGetCurrent", UNLOCKED},
    {"cuCtxGetDevice", UNLOCKED},
    {"cuCtxGetId", UNLOCKED},
    {"cuCoredumpDeregisterCompleteCallback", UNLOCKED},
    {"cuCoredumpDeregisterStartCallback", UNLOCKED},
    {"cuCoredumpRegisterCompleteCallback", UNLOCKED},
    {"cuCoredumpRegisterStartCallback", UNLOCKED},
    {"cuDeviceGet", UNLOCKED},
    {"cuDeviceGetAttribute", UNLOCKED},
    {"cuDeviceGetCount", UNLOCKED},
    {"cuDeviceGetName", UNLOCKED},
    {"cuDeviceTotalMem", UNLOCKED},
    {"cuDeviceRegisterAsyncNotification", UNLOCKED},
    {"cuDeviceUnregisterAsyncNotification", UNLOCKED},

    {"cuStreamIsCapturing", IN_CALLBACK | UNLOCKED},
    {"cuThreadExchangeStreamCaptureMode", IN_CALLBACK | UNLOCKED},

    {"cuEventQuery", IN_CALLBACK | UNSAFE},

    {"cuUserObjectRelease", IN_CALLBACK},
    {"cuUserObjectRetain", IN_CALLBACK},

    {"cuArray3DCreate", UNSAFE},
    {"cuArrayCreate", UNSAFE},
    {"cuArrayDestroy", UNSAFE},
    {"cuEventSynchronize", UNSAFE},
    {"cuGraphExecDestroy", UNSAFE},
    {"cuLibraryUnload", UNSAFE},
    {"cuMemAlloc", UNSAFE},
    {"cuMemAllocHost", UNSAFE},
    {"cuMemAllocManaged", UNSAFE},
    {"cuMemAllocPitch", UNSAFE},
    {"cuMemFree", UNSAFE},
    {"cuMemFreeHost", UNSAFE},
    {"cuMemHostAlloc", UNSAFE},
    {"cuMemHostRegister", UNSAFE},
    {"cuMemHostUnregister", UNSAFE},
    {"cuMemPoolDestroy", UNSAFE},
    {"cuMipmappedArrayCreate", UNSAFE},
    {"cuMipmappedArrayDestroy", UNSAFE},
    {"cuModuleUnload", UNSAFE},
    {"cuStreamQuery", UNSAFE},
    {"cuStreamSynchronize", UNSAFE},
    {"cuSurfObjectDestroy", UNSAFE},
    {"cuTexObjectDestroy", UNSAFE},
};

/* The beginnings of the names that have BEHIND_FREE. */
static const char *const behind_free[] = {"cuEventCreate",  "cuEventRecord", "cuGraphLaunch",
                                          "cuLaunch",       "cuMemAlloc",    "cuMemcpy",
                                          "cuMemFreeAsync", "cuMemset"};

static unsigned char traits[SYMBOL_COUNT]; /* constant once the library has loaded */

void call_set_up(void)
{
    for (size_t id = 0; id < SYMBOL_COUNT; id++) {
        for (size_t i = 0; i < COUNT_OF(exceptions); i++)
            if (strcmp(symbols[id].family, exceptions[i].function) == 0)
                traits[id] = exceptions[i].traits;
        for (size_t i = 0; i < COUNT_OF(behind_free); i++)
            if (strncmp(symbols[id].family, behind_free[i], strlen(behind_free[i])) == 0)
                traits[id] |= BEHIND_FREE;
    }
}

static CUresult admit(const struct thread *thread, unsigned allowed)
{
    enum phase phase = process.phase;
    if (phase == PHASE_EXITED)
        return CUDA_ERROR_DEINITIALIZED;
    if (phase != PHASE_RUNNING && !(allowed & BEFORE_INIT))
        return CUDA_ERROR_NOT_INITIALIZED;
    if (thread->in_callback && !(allowed & IN_CALLBACK))
        return CUDA_ERROR_NOT_PERMITTED;
    return CUDA_SUCCESS;
}

/* Counters and the armed flag are relaxed: they publish nothing, and a stronger order would tie
 * the caller's threads together and so hide its races from ThreadSanitizer. */
static void count(struct thread *thread, struct call *call, enum symbol_id id)
{
    uint64_t calls = atomic_load_explicit(&thread->calls[id], memory_order_relaxed);
    atomic_store_explicit(&thread->calls[id], calls + 1, memory_order_relaxed);
    *call = (struct call){.symbol = &symbols[id]};
    thread->calling = call->symbol;
}

static bool any_hook_is_armed(void)
{
    return atomic_load_explicit(&hooks_armed, memory_order_relaxed);
}

__attribute__((noinline)) static CUresult begin(struct call *call, enum symbol_id id, bool modelled)
{
    struct thread *thread = this_thread ? this_thread : thread_attach();
    count(thread, call, id);
    if (thread->in_callback)
        thread_count_callback_call(id);
    if (any_hook_is_armed())
        TRY(hooks_before(call));
    TRY(admit(thread, traits[id]));
    if (!modelled)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (traits[id] & UNLOCKED)
        return CUDA_SUCCESS;
    lock();
    call->locked = true;
    if (traits[id] & BEHIND_FREE && thread->current)
        context_wait_for_frees(thread->current->owner);
    return traits[id] & UNSAFE ? capture_check_unsafe() : CUDA_SUCCESS;
}

/* A getter on an ordinary thread only needs counting. Benchmarks of bindings measure this path. */
CUresult call_begin(struct call *call, enum symbol_id id, bool modelled)
{
    struct thread *thread = this_thread;
    if (!(traits[id] & UNLOCKED) || !modelled || !thread || thread->in_callback ||
        any_hook_is_armed() || process.phase != PHASE_RUNNING)
        return begin(call, id, modelled);
    count(thread, call, id);
    return CUDA_SUCCESS;
}

CUresult call_finish(struct call *call, CUresult status)
{
    if (call->locked)
        unlock();
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY)
        log_failure(call->symbol, status);
    if (call->held_after)
        hooks_after(call);
    return status;
}
