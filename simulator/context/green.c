/* Green contexts. One owns only its streams; all else that is made in it belongs to the primary
 * context, which it retains. A CUgreenCtx and its CUcontext are the same value. */
#include "stream/stream.h"

#if CUDA_VERSION >= 12040

enum { GRANULE = 8 };

/* A descriptor is never destroyed, so it is just a place in here: the number of multiprocessors. */
static char descriptors[MULTIPROCESSORS + 1];

static CUresult describe(CUdevResource *resource, CUdevResourceType type, unsigned multiprocessors)
{
    REQUIRE(resource);
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    *resource = (CUdevResource){.type = type};
    resource->sm.smCount = multiprocessors;
#if CUDA_VERSION >= 13000
    resource->sm.minSmPartitionSize = resource->sm.smCoscheduledAlignment = GRANULE;
#endif
    return CUDA_SUCCESS;
}

static CUresult green_get(CUgreenCtx handle, struct context **green)
{
    REQUIRE(handle);
    TRY(context_get((CUcontext)handle, green));
    return context_is_green(*green) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult sim_cuDeviceGetDevResource(CUdevice device, CUdevResource *resource,
                                    CUdevResourceType type)
{
    TRY(device_check(device));
    return describe(resource, type, MULTIPROCESSORS);
}

CUresult sim_cuCtxGetDevResource(CUcontext handle, CUdevResource *resource, CUdevResourceType type)
{
    struct context *context;
    TRY(context_get(handle, &context));
    return describe(resource, type, context->multiprocessors);
}

CUresult sim_cuGreenCtxGetDevResource(CUgreenCtx handle, CUdevResource *resource,
                                      CUdevResourceType type)
{
    struct context *green;
    TRY(green_get(handle, &green));
    return describe(resource, type, green->multiprocessors);
}

CUresult sim_cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned int *count,
                                         const CUdevResource *input, CUdevResource *remaining,
                                         unsigned int flags, unsigned int minimum)
{
    (void)flags;
    REQUIRE(count && input && input->type == CU_DEV_RESOURCE_TYPE_SM);
    unsigned total = input->sm.smCount;
    REQUIRE(total > 0 && total <= MULTIPROCESSORS && minimum <= total);
    unsigned each = minimum ? (minimum + GRANULE - 1) / GRANULE * GRANULE : GRANULE;
    if (each > total)
        each = total;
    if (!groups || *count > total / each)
        *count = total / each;
    for (unsigned i = 0; groups && i < *count; i++)
        describe(&groups[i], CU_DEV_RESOURCE_TYPE_SM, each);
    if (groups && remaining)
        describe(remaining, CU_DEV_RESOURCE_TYPE_SM, total - *count * each);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevResourceGenerateDesc(CUdevResourceDesc *descriptor, CUdevResource *resources,
                                       unsigned int count)
{
    REQUIRE(descriptor && resources);
    size_t total = 0;
    for (unsigned i = 0; i < count; i++) {
        if (resources[i].type != CU_DEV_RESOURCE_TYPE_SM)
            return CUDA_ERROR_INVALID_RESOURCE_TYPE;
        total += resources[i].sm.smCount;
    }
    if (total == 0 || total > MULTIPROCESSORS)
        return CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
    *descriptor = (CUdevResourceDesc)&descriptors[total];
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxCreate(CUgreenCtx *handle, CUdevResourceDesc descriptor, CUdevice device,
                              unsigned int flags)
{
    uintptr_t multiprocessors = (uintptr_t)descriptor - (uintptr_t)descriptors;
    REQUIRE(handle && multiprocessors <= MULTIPROCESSORS && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    TRY(device_check(device));
    TRY(devices[device].fault);
    TRY(primary_retain(device));
    struct context *primary = devices[device].primary;
    struct context *green = context_create(device, CUSHIM_SIM_GREEN_CONTEXT, primary);
    green->multiprocessors = (unsigned)multiprocessors;
    primary->greens++;
    *handle = (CUgreenCtx)green;
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxDestroy(CUgreenCtx handle)
{
    REQUIRE(handle);
    struct context *green = object_slot(&context_type, handle);
    if (green && !green->object.live)
        return invalid_free(CUSHIM_SIM_GREEN_CONTEXT, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    if (!green || !context_is_green(green))
        return invalid_free(CUSHIM_SIM_GREEN_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
    CUdevice device = green->device;
    context_destroy(green);
    return primary_release(device);
}

CUresult sim_cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx handle)
{
    struct context *green;
    REQUIRE(context);
    TRY(green_get(handle, &green));
    *context = (CUcontext)green;
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxGetId(CUgreenCtx handle, unsigned long long *id)
{
    struct context *green;
    REQUIRE(id);
    TRY(green_get(handle ? handle : (CUgreenCtx)this_thread->current, &green));
    *id = green->id;
    return CUDA_SUCCESS;
}

CUresult sim_cuGreenCtxRecordEvent(CUgreenCtx handle, CUevent event)
{
    struct context *green;
    TRY(green_get(handle, &green));
    return event_record_context(event, green);
}

CUresult sim_cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx handle, unsigned int flags,
                                    int priority)
{
    struct context *green;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    TRY(green_get(handle, &green));
    return stream_create(stream, green, flags, priority);
}

CUresult sim_cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    if (context)
        *context = (CUcontext)stream->context->owner;
    if (green)
        *green = stream->green ? (CUgreenCtx)stream->context : NULL;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetGreenCtx(CUstream handle, CUgreenCtx *green)
{
    REQUIRE(green);
    return sim_cuStreamGetCtx_v2(handle, NULL, green);
}

#endif
