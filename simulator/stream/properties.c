/* What can be asked of a stream. */
#include "graph/graph.h"
#include "stream/stream.h"

CUresult sim_cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    struct stream *stream;
    REQUIRE(context);
    TRY(stream_get(handle, &stream));
    *context = (CUcontext)stream->context;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetDevice(CUstream handle, CUdevice *device)
{
    struct stream *stream;
    REQUIRE(device);
    TRY(stream_get(handle, &stream));
    *device = stream->context->device;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetFlags(CUstream handle, unsigned int *flags)
{
    struct stream *stream;
    REQUIRE(flags);
    TRY(stream_get(handle, &stream));
    *flags = stream->ordering == ORDER_ALONE ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetPriority(CUstream handle, int *priority)
{
    struct stream *stream;
    REQUIRE(priority);
    TRY(stream_get(handle, &stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetId(CUstream handle, unsigned long long *id)
{
    struct stream *stream;
    REQUIRE(id);
    TRY(stream_get(handle, &stream));
    if (stream->capture)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    *id = stream->object.serial;
    return CUDA_SUCCESS;
}
