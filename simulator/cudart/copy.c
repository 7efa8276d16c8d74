/* Copies. Where a function here takes a pointer to a stream, NULL means the synchronous form. */
#include "cudart.h"

static cudaError_t linear(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                          const cudaStream_t *stream)
{
    CUdeviceptr target = (uintptr_t)to, source = (uintptr_t)from;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return stream ? CU(cuMemcpyHtoDAsync_v2)(target, from, size, *stream)
                      : CU(cuMemcpyHtoD_v2)(target, from, size);
    case cudaMemcpyDeviceToHost:
        return stream ? CU(cuMemcpyDtoHAsync_v2)(to, source, size, *stream)
                      : CU(cuMemcpyDtoH_v2)(to, source, size);
    case cudaMemcpyDeviceToDevice:
        return stream ? CU(cuMemcpyDtoDAsync_v2)(target, source, size, *stream)
                      : CU(cuMemcpyDtoD_v2)(target, source, size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return stream ? CU(cuMemcpyAsync)(target, source, size, *stream)
                      : CU(cuMemcpy)(target, source, size);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

cudaError_t sim_cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return linear(to, from, size, kind, NULL);
}

cudaError_t sim_cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                                cudaStream_t stream)
{
    return linear(to, from, size, kind, &stream);
}

static cudaError_t start_peers(int to, int from)
{
    CUcontext context;
    TRY(primary_context(to, &context));
    return primary_context(from, &context);
}

/* Addresses are unified, so the devices need only exist. */
cudaError_t sim_cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                               size_t size)
{
    TRY(start_peers(to_device, from_device));
    return linear(to, from, size, cudaMemcpyDeviceToDevice, NULL);
}

cudaError_t sim_cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                    size_t size, cudaStream_t stream)
{
    TRY(start_peers(to_device, from_device));
    return linear(to, from, size, cudaMemcpyDeviceToDevice, &stream);
}

/* One end of a copy in two or three dimensions. `at.x` counts bytes. */
struct side {
    cudaArray_const_t array;
    const void *pointer;
    size_t pitch, rows;
    struct cudaPos at;
};

static cudaError_t type_of(struct side side, enum cudaMemcpyKind kind, bool on_host,
                           struct cudaExtent extent, CUmemorytype *type)
{
    if (side.array && side.pointer)
        return cudaErrorInvalidValue;
    if ((unsigned)kind > cudaMemcpyDefault || (side.array && on_host))
        return cudaErrorInvalidMemcpyDirection;
    if (!side.array && extent.width > side.pitch && (extent.height > 1 || extent.depth > 1))
        return cudaErrorInvalidPitchValue;
    *type = side.array                  ? CU_MEMORYTYPE_ARRAY
            : kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED
            : on_host                   ? CU_MEMORYTYPE_HOST
                                        : CU_MEMORYTYPE_DEVICE;
    return cudaSuccess;
}

static cudaError_t plan(struct side to, struct side from, struct cudaExtent extent,
                        enum cudaMemcpyKind kind, CUDA_MEMCPY3D *copy)
{
    *copy = (CUDA_MEMCPY3D){
        .srcXInBytes = from.at.x,
        .srcY = from.at.y,
        .srcZ = from.at.z,
        .srcHost = from.pointer,
        .srcDevice = (uintptr_t)from.pointer,
        .srcArray = (CUarray)(uintptr_t)from.array,
        .srcPitch = from.pitch,
        .srcHeight = from.rows,
        .dstXInBytes = to.at.x,
        .dstY = to.at.y,
        .dstZ = to.at.z,
        .dstHost = (void *)(uintptr_t)to.pointer,
        .dstDevice = (uintptr_t)to.pointer,
        .dstArray = (CUarray)(uintptr_t)to.array,
        .dstPitch = to.pitch,
        .dstHeight = to.rows,
        .WidthInBytes = extent.width,
        .Height = extent.height,
        .Depth = extent.depth,
    };
    bool both = kind == cudaMemcpyHostToHost;
    TRY(type_of(to, kind, both || kind == cudaMemcpyDeviceToHost, extent, &copy->dstMemoryType));
    return type_of(from, kind, both || kind == cudaMemcpyHostToDevice, extent,
                   &copy->srcMemoryType);
}

static cudaError_t submit(const CUDA_MEMCPY3D *copy, const cudaStream_t *stream)
{
    return stream ? CU(cuMemcpy3DAsync_v2)(copy, *stream) : CU(cuMemcpy3D_v2)(copy);
}

static struct side pitched(const void *pointer, size_t pitch)
{
    return (struct side){.pointer = pointer, .pitch = pitch};
}

static struct side in_array(cudaArray_const_t array, size_t x, size_t y)
{
    return (struct side){.array = array, .at = {x, y, 0}};
}

static cudaError_t flat(struct side to, struct side from, size_t width, size_t height,
                        enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    CUDA_MEMCPY3D copy;
    TRY(plan(to, from, (struct cudaExtent){width, height, 1}, kind, &copy));
    return submit(&copy, stream);
}

cudaError_t sim_cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return flat(pitched(to, to_pitch), pitched(from, from_pitch), width, height, kind, NULL);
}

cudaError_t sim_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                  size_t width, size_t height, enum cudaMemcpyKind kind,
                                  cudaStream_t stream)
{
    return flat(pitched(to, to_pitch), pitched(from, from_pitch), width, height, kind, &stream);
}

cudaError_t sim_cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from,
                                    size_t pitch, size_t width, size_t height,
                                    enum cudaMemcpyKind kind)
{
    return flat(in_array(to, x, y), pitched(from, pitch), width, height, kind, NULL);
}

cudaError_t sim_cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
                                         size_t pitch, size_t width, size_t height,
                                         enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return flat(in_array(to, x, y), pitched(from, pitch), width, height, kind, &stream);
}

cudaError_t sim_cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                      size_t y, size_t width, size_t height,
                                      enum cudaMemcpyKind kind)
{
    return flat(pitched(to, pitch), in_array(from, x, y), width, height, kind, NULL);
}

cudaError_t sim_cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                           size_t y, size_t width, size_t height,
                                           enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return flat(pitched(to, pitch), in_array(from, x, y), width, height, kind, &stream);
}

cudaError_t sim_cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                         cudaArray_const_t from, size_t from_x, size_t from_y,
                                         size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return flat(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind,
                NULL);
}

/* An array counts its position in elements, and makes the copy count its width in them too. */
static cudaError_t side_of(cudaArray_t array, struct cudaPitchedPtr box, struct cudaPos at,
                           struct side *side, size_t *element)
{
    *side = (struct side){array, box.ptr, box.pitch, box.ysize, at};
    if (!array)
        return cudaSuccess;
    size_t other = *element;
    TRY(array_element_size(array, element));
    REQUIRE((!other || other == *element) && !__builtin_mul_overflow(at.x, *element, &side->at.x));
    return cudaSuccess;
}

cudaError_t copy_for_driver(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy)
{
    struct side to, from;
    size_t element = 0;
    REQUIRE(given);
    TRY(side_of(given->dstArray, given->dstPtr, given->dstPos, &to, &element));
    TRY(side_of(given->srcArray, given->srcPtr, given->srcPos, &from, &element));
    struct cudaExtent extent = given->extent;
    REQUIRE(!element || !__builtin_mul_overflow(extent.width, element, &extent.width));
    return plan(to, from, extent, given->kind, copy);
}

static cudaError_t box(const struct cudaMemcpy3DParms *given, const cudaStream_t *stream)
{
    CUDA_MEMCPY3D copy;
    TRY(copy_for_driver(given, &copy));
    return submit(&copy, stream);
}

cudaError_t sim_cudaMemcpy3D(const struct cudaMemcpy3DParms *given)
{
    return box(given, NULL);
}

cudaError_t sim_cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *given, cudaStream_t stream)
{
    return box(given, &stream);
}

static cudaError_t peer_box(const struct cudaMemcpy3DPeerParms *given, const cudaStream_t *stream)
{
    REQUIRE(given);
    TRY(start_peers(given->dstDevice, given->srcDevice));
    return box(&(struct cudaMemcpy3DParms){given->srcArray, given->srcPos, given->srcPtr,
                                           given->dstArray, given->dstPos, given->dstPtr,
                                           given->extent, cudaMemcpyDeviceToDevice},
               stream);
}

cudaError_t sim_cudaMemcpy3DPeer(const struct cudaMemcpy3DPeerParms *given)
{
    return peer_box(given, NULL);
}

cudaError_t sim_cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *given,
                                      cudaStream_t stream)
{
    return peer_box(given, &stream);
}
