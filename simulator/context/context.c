/* The life of a context, and each thread's stack of them. */
#include "stream/stream.h"

#include <string.h>

static uint64_t last_id;

static bool is_primary(const struct context *context)
{
    return devices[context->device].primary == context;
}

bool context_is_green(const struct context *context)
{
    return context->owner != context;
}

static bool is_abandoned(const struct context *context)
{
    return !context->object.live && context->stacked == 0 && !is_primary(context);
}

static void finish(void *self)
{
    struct context *context = self;
    list_clear(&context->views);
    list_clear(&context->peers);
    if (context_is_green(context))
        context->owner->greens--;
    if (is_abandoned(context))
        object_recycle(context);
}

struct type context_type = {.name = "context",
                            .size = sizeof(struct context),
                            .bad_handle = CUDA_ERROR_INVALID_CONTEXT,
                            .crashes = true,
                            .keeps_slot = true,
                            .finish = finish};

static void start(struct context *context)
{
    context->id = ++last_id;
    context->fault = CUDA_SUCCESS;
    context->attachments = 1;
    context->multiprocessors = MULTIPROCESSORS;
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    memset(context->limits, 0, sizeof context->limits);
    context->limits[CU_LIMIT_STACK_SIZE] = 1024;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = 8 << 20;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
}

struct context *context_create(CUdevice device, int kind, struct context *owner)
{
    struct context *context = object_create(&context_type, kind, owner);
    context->device = device;
    context->owner = owner ? owner : context;
    start(context);
    return context;
}

void context_revive(struct context *context)
{
    start(context);
    object_revive(context);
}

void context_destroy(struct context *context)
{
    uint64_t serial = context->object.serial;
    fence_wait(fence_of_context(context));
    if (object_survives(context, serial))
        object_end(context, END_FREED);
}

CUresult context_free_child(const struct context *context, void *child)
{
    struct object before = *(struct object *)child;
    TRY(context_synchronize(context));
    if (!object_survives(child, before.serial))
        return invalid_free(before.kind, CUDA_ERROR_INVALID_VALUE);
    object_end(child, END_FREED);
    return CUDA_SUCCESS;
}

void context_announce_free(struct context *context)
{
    struct fence fence = fence_of_context(context);
    context->freeing = fence_reached(fence) ? 0 : fence.ticket;
}

void context_wait_for_frees(const struct context *context)
{
    if (context->freeing)
        fence_wait((struct fence){.context = context, .ticket = context->freeing});
}

CUresult context_check(const struct context *context)
{
    return context->object.live ? devices[context->device].fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    *context = handle ? object_slot(&context_type, handle) : this_thread->current;
    return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_get(CUcontext handle, struct context **context)
{
    TRY(context_find(handle, context));
    return context_check(*context);
}

CUresult context_current(struct context **context)
{
    TRY(context_get(NULL, context));
    *context = (*context)->owner;
    return CUDA_SUCCESS;
}

static void push(struct context *context)
{
    context->stacked++;
    list_add(&this_thread->contexts, context);
    this_thread->current = context;
}

void context_pop(void)
{
    struct list *stack = &this_thread->contexts;
    struct context *context = stack->items[--stack->count];
    this_thread->current = stack->count ? stack->items[stack->count - 1] : NULL;
    context->stacked--;
    if (is_abandoned(context))
        object_recycle(context);
}

/* The real driver frees a destroyed context once no thread has it on its stack. */
static CUresult check_stackable(CUcontext handle)
{
    const struct context *context = object_slot(&context_type, handle);
    return context && !is_abandoned(context) ? CUDA_SUCCESS : object_check(&context_type, handle);
}

CUresult sim_cuCtxPushCurrent_v2(CUcontext handle)
{
    REQUIRE(handle);
    TRY(check_stackable(handle));
    push((struct context *)handle);
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxPopCurrent_v2(CUcontext *handle)
{
    if (!this_thread->current)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (handle)
        *handle = (CUcontext)this_thread->current;
    context_pop();
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetCurrent(CUcontext handle)
{
    if (handle == (CUcontext)this_thread->current)
        return CUDA_SUCCESS;
    if (handle)
        TRY(check_stackable(handle));
    if (this_thread->current)
        context_pop();
    if (handle)
        push((struct context *)handle);
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCurrent(CUcontext *handle)
{
    REQUIRE(handle);
    *handle = (CUcontext)this_thread->current;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxCreate_v2(CUcontext *handle, unsigned int flags, CUdevice device)
{
    REQUIRE(handle && flags <= CU_CTX_FLAGS_MASK);
    TRY(device_check(device));
    TRY(devices[device].fault);
    struct context *context = context_create(device, CUSHIM_SIM_CONTEXT, NULL);
    context->flags = flags;
    push(context);
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinities, int count,
                            unsigned int flags, CUdevice device)
{
    if (affinities && count > 0)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return sim_cuCtxCreate_v2(handle, flags, device);
}

#if CUDA_VERSION >= 12050
CUresult sim_cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *parameters, unsigned int flags,
                            CUdevice device)
{
    if (!parameters)
        return sim_cuCtxCreate_v2(handle, flags, device);
    if (parameters->cigParams)
        return CUDA_ERROR_NOT_SUPPORTED;
    return sim_cuCtxCreate_v3(handle, parameters->execAffinityParams,
                              parameters->numExecAffinityParams, flags, device);
}
#endif

CUresult sim_cuCtxDestroy_v2(CUcontext handle)
{
    REQUIRE(handle);
    struct context *context = object_slot(&context_type, handle);
    if (!context || is_primary(context) || context_is_green(context))
        return invalid_free(CUSHIM_SIM_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
    if (!context->object.live)
        return invalid_free(CUSHIM_SIM_CONTEXT, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    context_destroy(context);
    if (this_thread->current == context)
        context_pop();
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxAttach(CUcontext *handle, unsigned int flags)
{
    struct context *context;
    REQUIRE(handle && flags == 0);
    TRY(context_get(NULL, &context));
    context->attachments++;
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxDetach(CUcontext handle)
{
    struct context *context = this_thread->current;
    if (!context || handle != (CUcontext)context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context->attachments == 1)
        return sim_cuCtxDestroy_v2(handle);
    context->attachments--;
    return CUDA_SUCCESS;
}
