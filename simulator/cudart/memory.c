/* Linear memory. Unlike the driver, the runtime answers a size of 0 with a null pointer. */
#include "cudart.h"

static cudaError_t give(void **pointer, CUdeviceptr address)
{
    *pointer = (void *)(uintptr_t)address;
    return cudaSuccess;
}

cudaError_t sim_cudaMalloc(void **pointer, size_t size)
{
    CUdeviceptr address = 0;
    REQUIRE(pointer);
    if (size)
        TRY(CU(cuMemAlloc_v2)(&address, size));
    return give(pointer, address);
}

cudaError_t sim_cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    CUdeviceptr address = 0;
    REQUIRE(pointer);
    if (size)
        TRY(CU(cuMemAllocManaged)(&address, size, flags));
    return give(pointer, address);
}

cudaError_t sim_cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    CUdeviceptr address = 0;
    REQUIRE(pointer && pitch);
    if (width && height)
        TRY(CU(cuMemAllocPitch_v2)(&address, pitch, width, height, 4));
    else
        *pitch = 0;
    return give(pointer, address);
}

cudaError_t sim_cudaMalloc3D(struct cudaPitchedPtr *box, struct cudaExtent extent)
{
    size_t rows;
    REQUIRE(box && !__builtin_mul_overflow(extent.height, extent.depth, &rows));
    TRY(sim_cudaMallocPitch(&box->ptr, &box->pitch, extent.width, rows));
    box->xsize = extent.width;
    box->ysize = extent.height;
    return cudaSuccess;
}

cudaError_t sim_cudaPointerGetAttributes(struct cudaPointerAttributes *attributes,
                                         const void *pointer)
{
    struct cudaPointerAttributes found = {0};
    unsigned type = 0, managed = 0;
    CUpointer_attribute questions[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &found.device, &found.devicePointer, &found.hostPointer};
    REQUIRE(attributes);
    TRY(CU(cuPointerGetAttributes)(COUNT_OF(questions), questions, answers, (uintptr_t)pointer));
    if (managed)
        found.type = cudaMemoryTypeManaged;
    else if (type)
        found.type = type == CU_MEMORYTYPE_HOST ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    *attributes = found;
    return cudaSuccess;
}

cudaError_t sim_cudaMemset(void *to, int value, size_t size)
{
    return CU(cuMemsetD8_v2)((uintptr_t)to, (unsigned char)value, size);
}

cudaError_t sim_cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream)
{
    return CU(cuMemsetD8Async)((uintptr_t)to, (unsigned char)value, size, stream);
}

cudaError_t sim_cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height)
{
    return CU(cuMemsetD2D8_v2)((uintptr_t)to, pitch, (unsigned char)value, width, height);
}

cudaError_t sim_cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                                  cudaStream_t stream)
{
    return CU(cuMemsetD2D8Async)((uintptr_t)to, pitch, (unsigned char)value, width, height, stream);
}

/* `stream` is NULL for the synchronous form. */
static cudaError_t fill_box(struct cudaPitchedPtr box, int value, struct cudaExtent extent,
                            const cudaStream_t *stream)
{
    if (!extent.width || !extent.height)
        return cudaSuccess;
    REQUIRE(extent.height <= box.ysize || extent.depth <= 1);
    for (size_t z = 0; z < extent.depth; z++) {
        void *layer = (void *)((uintptr_t)box.ptr + z * box.ysize * box.pitch);
        TRY(stream ? sim_cudaMemset2DAsync(layer, box.pitch, value, extent.width, extent.height,
                                           *stream)
                   : sim_cudaMemset2D(layer, box.pitch, value, extent.width, extent.height));
    }
    return cudaSuccess;
}

cudaError_t sim_cudaMemset3D(struct cudaPitchedPtr box, int value, struct cudaExtent extent)
{
    return fill_box(box, value, extent, NULL);
}

cudaError_t sim_cudaMemset3DAsync(struct cudaPitchedPtr box, int value, struct cudaExtent extent,
                                  cudaStream_t stream)
{
    return fill_box(box, value, extent, &stream);
}
