/* Channel formats, arrays, and the textures and surfaces over them. */
#include "cudart.h"

#include <string.h>

static const struct {
    enum cudaChannelFormatKind kind;
    int bits;
    CUarray_format format;
} formats[] = {
    {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
    {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
};

struct cudaChannelFormatDesc sim_cudaCreateChannelDesc(int x, int y, int z, int w,
                                                       enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

static struct cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        int bits = formats[i].bits;
        if (formats[i].format == format)
            return sim_cudaCreateChannelDesc(bits, count > 1 ? bits : 0, count > 2 ? bits : 0,
                                             count > 2 ? bits : 0, formats[i].kind);
    }
    return sim_cudaCreateChannelDesc(0, 0, 0, 0, cudaChannelFormatKindNone);
}

static cudaError_t format_of(const struct cudaChannelFormatDesc *channels, CUarray_format *format,
                             unsigned *count)
{
    REQUIRE(channels);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i].format;
        for (*count = 1; *count <= 4; *count *= 2) {
            struct cudaChannelFormatDesc candidate = channels_of(*format, *count);
            if (memcmp(&candidate, channels, sizeof candidate) == 0)
                return cudaSuccess;
        }
    }
    return channels->f > cudaChannelFormatKindNone ? cudaErrorNotSupported
                                                   : cudaErrorInvalidChannelDescriptor;
}

static cudaError_t describe(const struct cudaChannelFormatDesc *channels, struct cudaExtent extent,
                            unsigned flags, CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    *descriptor = (CUDA_ARRAY3D_DESCRIPTOR){
        .Width = extent.width, .Height = extent.height, .Depth = extent.depth, .Flags = flags};
    return format_of(channels, &descriptor->Format, &descriptor->NumChannels);
}

cudaError_t sim_cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                                  struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(describe(channels, extent, flags, &descriptor));
    return CU(cuArray3DCreate_v2)((CUarray *)array, &descriptor);
}

cudaError_t sim_cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                                size_t width, size_t height, unsigned flags)
{
    return sim_cudaMalloc3DArray(array, channels, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t sim_cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmap,
                                         const struct cudaChannelFormatDesc *channels,
                                         struct cudaExtent extent, unsigned levels, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(describe(channels, extent, flags, &descriptor));
    return CU(cuMipmappedArrayCreate)((CUmipmappedArray *)mipmap, &descriptor, levels);
}

cudaError_t sim_cudaFreeArray(cudaArray_t array)
{
    return array ? CU(cuArrayDestroy)((CUarray)array) : cudaSuccess;
}

cudaError_t sim_cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap)
{
    return mipmap ? CU(cuMipmappedArrayDestroy)((CUmipmappedArray)mipmap) : cudaSuccess;
}

cudaError_t sim_cudaArrayGetInfo(struct cudaChannelFormatDesc *channels, struct cudaExtent *extent,
                                 unsigned *flags, cudaArray_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {0};
    TRY(CU(cuArray3DGetDescriptor_v2)(&descriptor, (CUarray)array));
    if (channels)
        *channels = channels_of(descriptor.Format, descriptor.NumChannels);
    if (extent)
        *extent = (struct cudaExtent){descriptor.Width, descriptor.Height, descriptor.Depth};
    if (flags)
        *flags = descriptor.Flags;
    return cudaSuccess;
}

cudaError_t sim_cudaGetChannelDesc(struct cudaChannelFormatDesc *channels, cudaArray_const_t array)
{
    REQUIRE(channels);
    return sim_cudaArrayGetInfo(channels, NULL, NULL, (cudaArray_t)(uintptr_t)array);
}

cudaError_t array_element_size(cudaArray_const_t array, size_t *size)
{
    struct cudaChannelFormatDesc channels;
    TRY(sim_cudaGetChannelDesc(&channels, array));
    *size = (size_t)(channels.x + channels.y + channels.z + channels.w) / 8;
    return cudaSuccess;
}

static cudaError_t resource_for_driver(const struct cudaResourceDesc *given,
                                       CUDA_RESOURCE_DESC *resource)
{
    REQUIRE(given);
    *resource = (CUDA_RESOURCE_DESC){.resType = (CUresourcetype)given->resType};
    switch (given->resType) {
    case cudaResourceTypeArray:
        resource->res.array.hArray = (CUarray)given->res.array.array;
        return cudaSuccess;
    case cudaResourceTypeMipmappedArray:
        resource->res.mipmap.hMipmappedArray = (CUmipmappedArray)given->res.mipmap.mipmap;
        return cudaSuccess;
    case cudaResourceTypeLinear:
        resource->res.linear.devPtr = (uintptr_t)given->res.linear.devPtr;
        resource->res.linear.sizeInBytes = given->res.linear.sizeInBytes;
        return format_of(&given->res.linear.desc, &resource->res.linear.format,
                         &resource->res.linear.numChannels);
    case cudaResourceTypePitch2D:
        resource->res.pitch2D.devPtr = (uintptr_t)given->res.pitch2D.devPtr;
        resource->res.pitch2D.width = given->res.pitch2D.width;
        resource->res.pitch2D.height = given->res.pitch2D.height;
        resource->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
        return format_of(&given->res.pitch2D.desc, &resource->res.pitch2D.format,
                         &resource->res.pitch2D.numChannels);
    default:
        return cudaErrorInvalidValue;
    }
}

static cudaError_t resource_from_driver(const CUDA_RESOURCE_DESC *resource,
                                        struct cudaResourceDesc *given)
{
    REQUIRE(given);
    memset(given, 0, sizeof *given);
    given->resType = (enum cudaResourceType)resource->resType;
    if (given->resType == cudaResourceTypeArray) {
        given->res.array.array = (cudaArray_t)resource->res.array.hArray;
    } else if (given->resType == cudaResourceTypeMipmappedArray) {
        given->res.mipmap.mipmap = (cudaMipmappedArray_t)resource->res.mipmap.hMipmappedArray;
    } else if (given->resType == cudaResourceTypeLinear) {
        given->res.linear.devPtr = (void *)(uintptr_t)resource->res.linear.devPtr;
        given->res.linear.sizeInBytes = resource->res.linear.sizeInBytes;
        given->res.linear.desc =
            channels_of(resource->res.linear.format, resource->res.linear.numChannels);
    } else {
        given->res.pitch2D.devPtr = (void *)(uintptr_t)resource->res.pitch2D.devPtr;
        given->res.pitch2D.width = resource->res.pitch2D.width;
        given->res.pitch2D.height = resource->res.pitch2D.height;
        given->res.pitch2D.pitchInBytes = resource->res.pitch2D.pitchInBytes;
        given->res.pitch2D.desc =
            channels_of(resource->res.pitch2D.format, resource->res.pitch2D.numChannels);
    }
    return cudaSuccess;
}

/* Nothing samples a texture here, so the driver is not told how. */
cudaError_t sim_cudaCreateTextureObject(cudaTextureObject_t *texture,
                                        const struct cudaResourceDesc *given,
                                        const struct cudaTextureDesc *sampling,
                                        const struct cudaResourceViewDesc *view)
{
    CUDA_RESOURCE_DESC resource;
    REQUIRE(sampling);
    TRY(resource_for_driver(given, &resource));
    return CU(cuTexObjectCreate)(texture, &resource, &(CUDA_TEXTURE_DESC){0}, (const void *)view);
}

cudaError_t sim_cudaCreateSurfaceObject(cudaSurfaceObject_t *surface,
                                        const struct cudaResourceDesc *given)
{
    CUDA_RESOURCE_DESC resource;
    TRY(resource_for_driver(given, &resource));
    return CU(cuSurfObjectCreate)(surface, &resource);
}

cudaError_t sim_cudaGetTextureObjectResourceDesc(struct cudaResourceDesc *given,
                                                 cudaTextureObject_t texture)
{
    CUDA_RESOURCE_DESC resource = {0};
    TRY(CU(cuTexObjectGetResourceDesc)(&resource, texture));
    return resource_from_driver(&resource, given);
}

cudaError_t sim_cudaGetSurfaceObjectResourceDesc(struct cudaResourceDesc *given,
                                                 cudaSurfaceObject_t surface)
{
    CUDA_RESOURCE_DESC resource = {0};
    TRY(CU(cuSurfObjectGetResourceDesc)(&resource, surface));
    return resource_from_driver(&resource, given);
}
