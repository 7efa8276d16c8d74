/* What can be asked of a context and set on it. */
#include "stream/stream.h"

/* Unlike most calls, this answers for a context whose sibling has faulted. */
static CUresult read_id(const struct context *context, unsigned long long *id)
{
    if (!context->object.live)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    TRY(context->owner->fault);
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetId(CUcontext handle, unsigned long long *id)
{
    struct context *context;
    REQUIRE(id);
    TRY(context_find(handle, &context));
    if (context == this_thread->current)
        return read_id(context, id);
    lock();
    CUresult status = read_id(context, id);
    unlock();
    return status;
}

CUresult sim_cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
    struct context *context;
    REQUIRE(device);
    TRY(context_find(handle, &context));
    if (context != this_thread->current && !context->object.live)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetDevice(CUdevice *device)
{
    return sim_cuCtxGetDevice_v2(device, NULL);
}

CUresult sim_cuCtxSynchronize_v2(CUcontext handle)
{
    struct context *context;
    TRY(context_get(handle, &context));
    TRY(capture_check_context(context));
    return synchronize(fence_of_context(context), context->device);
}

CUresult sim_cuCtxSynchronize(void)
{
    return sim_cuCtxSynchronize_v2(NULL);
}

CUresult sim_cuCtxGetApiVersion(CUcontext handle, unsigned int *version)
{
    struct context *context;
    REQUIRE(version);
    TRY(context_get(handle, &context));
    *version = 3020;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    struct context *context;
    TRY(context_current(&context));
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetFlags(unsigned int *flags)
{
    struct context *context;
    REQUIRE(flags);
    TRY(context_current(&context));
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetFlags(unsigned int flags)
{
    struct context *context;
    REQUIRE(flags <= CU_CTX_FLAGS_MASK);
    TRY(context_current(&context));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetLimit(size_t *value, CUlimit limit)
{
    struct context *context;
    REQUIRE(value && limit < CU_LIMIT_MAX);
    TRY(context_current(&context));
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetLimit(CUlimit limit, size_t value)
{
    struct context *context;
    REQUIRE(limit < CU_LIMIT_MAX);
    TRY(context_current(&context));
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxGetCacheConfig(CUfunc_cache *config)
{
    struct context *context;
    REQUIRE(config);
    TRY(context_current(&context));
    *config = context->cache_config;
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxSetCacheConfig(CUfunc_cache config)
{
    struct context *context;
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    TRY(context_current(&context));
    context->cache_config = config;
    return CUDA_SUCCESS;
}
