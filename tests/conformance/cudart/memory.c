/* The runtime's memory, arrays, copies and fills. */
#include "../conformance.h"
#include "testing_cudart.h"

static const struct cudaChannelFormatDesc two_bytes = {8, 8, 0, 0, cudaChannelFormatKindUnsigned};

static enum cudaMemoryType type_of(const void *pointer)
{
    struct cudaPointerAttributes attributes;
    OK(RUNTIME(cudaPointerGetAttributes)(&attributes, pointer));
    if (attributes.type != cudaMemoryTypeUnregistered)
        EXPECT_EQ(attributes.device, 0);
    if (attributes.type == cudaMemoryTypeDevice)
        EXPECT(attributes.devicePointer == pointer && !attributes.hostPointer);
    return attributes.type;
}

TEST(a_pointer_tells_its_kind_of_memory)
{
    static char plain[4096];
    void *device, *pinned, *managed, *pooled;
    OK(RUNTIME(cudaMalloc)(&device, 16));
    OK(RUNTIME(cudaMallocHost)(&pinned, 16));
    OK(RUNTIME(cudaMallocManaged)(&managed, 16, cudaMemAttachGlobal));
    OK(RUNTIME(cudaMallocAsync)(&pooled, 16, NULL));
    EXPECT_EQ(type_of((char *)device + 15), cudaMemoryTypeDevice);
    EXPECT_EQ(type_of(pooled), cudaMemoryTypeDevice);
    EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
    EXPECT_EQ(type_of(managed), cudaMemoryTypeManaged);
    OK(RUNTIME(cudaHostRegister)(plain, sizeof plain, cudaHostRegisterDefault));
    EXPECT_EQ(type_of(plain), cudaMemoryTypeHost);
    OK(RUNTIME(cudaHostUnregister)(plain));
    EXPECT_EQ(type_of(plain), cudaMemoryTypeUnregistered);
    EXPECT_EQ(RUNTIME(cudaHostUnregister)(plain), cudaErrorHostMemoryNotRegistered);
    OK(RUNTIME(cudaFreeAsync)(pooled, NULL));
    OK(RUNTIME(cudaFreeHost)(pinned));
    OK(RUNTIME(cudaFree)(device));
    EXPECT_EQ(RUNTIME(cudaFree)(device), cudaErrorInvalidValue);
}

TEST(a_size_of_nothing_gives_a_null_pointer_that_can_be_freed)
{
    void *memory = &memory;
    OK(RUNTIME(cudaMalloc)(&memory, 0));
    EXPECT_EQ(memory, NULL);
    OK(RUNTIME(cudaFree)(NULL));
    OK(RUNTIME(cudaFreeHost)(NULL));
    OK(RUNTIME(cudaFreeArray)(NULL));
    EXPECT_EQ(RUNTIME(cudaMalloc)(&memory, (size_t)1 << 50), cudaErrorMemoryAllocation);
}

TEST(linear_copies_go_each_way, .repeat = 2)
{
    char *device, first[8] = "", second[8] = "";
    enum cudaMemcpyKind any = cudaMemcpyDefault;
    OK(RUNTIME(cudaMalloc)((void **)&device, 16));
    OK(RUNTIME(cudaMemcpy)(device, "abcdefg", 8, _i ? any : cudaMemcpyHostToDevice));
    OK(RUNTIME(cudaMemsetAsync)(device + 1, 'x', 2, NULL));
    OK(RUNTIME(cudaMemcpyAsync)(device + 8, device, 8, _i ? any : cudaMemcpyDeviceToDevice, NULL));
    OK(RUNTIME(cudaMemcpy)(first, device + 8, 8, _i ? any : cudaMemcpyDeviceToHost));
    OK(RUNTIME(cudaMemcpy)(second, first, 8, _i ? any : cudaMemcpyHostToHost));
    EXPECT_STR(second, "axxdefg");
    EXPECT_EQ(RUNTIME(cudaMemcpy)(device, first, 8, (enum cudaMemcpyKind)9),
              cudaErrorInvalidMemcpyDirection);
    EXPECT_EQ(RUNTIME(cudaMemset)(device + 8, 0, 9), cudaErrorInvalidValue);
}

TEST(pitched_copies_and_fills_keep_to_their_box)
{
    struct cudaPitchedPtr box;
    struct cudaExtent whole = {3, 2, 2};
    char bytes[13] = "";
    OK(RUNTIME(cudaMalloc3D)(&box, whole));
    EXPECT(box.pitch >= 3 && box.xsize == 3 && box.ysize == 2);
    OK(RUNTIME(cudaMemset3D)(box, '.', whole));
    OK(RUNTIME(cudaMemset3DAsync)(box, '-', (struct cudaExtent){1, 1, 2}, NULL));
    OK(RUNTIME(cudaMemcpy2D)((char *)box.ptr + 1, box.pitch, "a_b", 2, 1, 2,
                             cudaMemcpyHostToDevice));
    OK(RUNTIME(cudaMemcpy3D)(&(struct cudaMemcpy3DParms){.srcPtr = {"z", 1, 1, 1},
                                                         .dstPtr = box,
                                                         .dstPos = {2, 1, 1},
                                                         .extent = {1, 1, 1},
                                                         .kind = cudaMemcpyHostToDevice}));
    OK(RUNTIME(cudaMemcpy3D)(&(struct cudaMemcpy3DParms){
        .srcPtr = box, .dstPtr = {bytes, 3, 3, 2}, .extent = whole, .kind = cudaMemcpyDefault}));
    EXPECT_STR(bytes, "-a..b.-....z");
    EXPECT_EQ(RUNTIME(cudaMemcpy2D)(bytes, 2, box.ptr, box.pitch, 3, 2, cudaMemcpyDeviceToHost),
              cudaErrorInvalidPitchValue);
}

TEST(an_array_counts_bytes_in_two_dimensions_and_elements_in_three)
{
    cudaArray_t array, other;
    struct cudaChannelFormatDesc channels;
    struct cudaExtent extent;
    char bytes[9] = "";
    OK(RUNTIME(cudaMallocArray)(&array, &two_bytes, 2, 2, 0));
    OK(RUNTIME(cudaMallocArray)(&other, &two_bytes, 2, 2, 0));
    OK(RUNTIME(cudaArrayGetInfo)(&channels, &extent, NULL, array));
    EXPECT(memcmp(&channels, &two_bytes, sizeof channels) == 0);
    EXPECT(extent.width == 2 && extent.height == 2 && extent.depth == 0);
    OK(RUNTIME(cudaMemcpy2DToArray)(array, 0, 0, "abcdefgh", 4, 4, 2, cudaMemcpyHostToDevice));
    OK(RUNTIME(cudaMemcpy3D)(&(struct cudaMemcpy3DParms){.srcPtr = {"XY", 2, 1, 1},
                                                         .dstArray = array,
                                                         .dstPos = {1, 1, 0},
                                                         .extent = {1, 1, 1},
                                                         .kind = cudaMemcpyHostToDevice}));
    OK(RUNTIME(cudaMemcpy2DArrayToArray)(other, 0, 0, array, 0, 0, 4, 2, cudaMemcpyDeviceToDevice));
    OK(RUNTIME(cudaMemcpy2DFromArray)(bytes, 2, other, 2, 0, 2, 2, cudaMemcpyDeviceToHost));
    EXPECT_STR(bytes, "cdXY");
    OK(RUNTIME(cudaFreeArray)(array));

    channels.y = 16;
    EXPECT_EQ(RUNTIME(cudaMallocArray)(&array, &channels, 2, 2, 0),
              cudaErrorInvalidChannelDescriptor);
}

TEST(a_texture_or_surface_gives_its_resource_back)
{
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    cudaMipmappedArray_t mipmap;
    struct cudaResourceDesc found, given = {.resType = cudaResourceTypeLinear};
    given.res.linear.desc = two_bytes;
    given.res.linear.sizeInBytes = 512;
    OK(RUNTIME(cudaMalloc)(&given.res.linear.devPtr, 512));
    OK(RUNTIME(cudaCreateTextureObject)(&texture, &given, &(struct cudaTextureDesc){0}, NULL));
    OK(RUNTIME(cudaGetTextureObjectResourceDesc)(&found, texture));
    EXPECT(found.res.linear.devPtr == given.res.linear.devPtr &&
           found.res.linear.sizeInBytes == 512 && found.res.linear.desc.y == 8);
    OK(RUNTIME(cudaDestroyTextureObject)(texture));

    given = (struct cudaResourceDesc){.resType = cudaResourceTypeArray};
    OK(RUNTIME(cudaMallocMipmappedArray)(&mipmap, &two_bytes, (struct cudaExtent){8, 8, 0}, 2,
                                         cudaArraySurfaceLoadStore));
    OK(RUNTIME(cudaGetMipmappedArrayLevel)(&given.res.array.array, mipmap, 1));
    OK(RUNTIME(cudaCreateSurfaceObject)(&surface, &given));
    OK(RUNTIME(cudaGetSurfaceObjectResourceDesc)(&found, surface));
    EXPECT_EQ(found.res.array.array, given.res.array.array);
    OK(RUNTIME(cudaDestroySurfaceObject)(surface));
    OK(RUNTIME(cudaFreeMipmappedArray)(mipmap));
}

TEST(a_pool_is_the_drivers)
{
    cudaMemPool_t pool;
    CUmemoryPool owner;
    void *memory;
    uint64_t used;
    OK(RUNTIME(cudaMemPoolCreate)(
        &pool, &(struct cudaMemPoolProps){.allocType = cudaMemAllocationTypePinned,
                                          .location.type = cudaMemLocationTypeDevice}));
    OK(RUNTIME(cudaMallocFromPoolAsync)(&memory, 4096, pool, NULL));
    OK(RAW(cuPointerGetAttribute)(&owner, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, (uintptr_t)memory));
    EXPECT_EQ(owner, pool);
    OK(RUNTIME(cudaMemPoolGetAttribute)(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EXPECT_EQ(used, 4096);
    OK(RUNTIME(cudaMemPoolGetAttribute)(pool, cudaMemPoolAttrReservedMemCurrent, &used));
    EXPECT_GE(used, 4096);
    OK(RUNTIME(cudaFree)(memory));
    OK(RUNTIME(cudaMemPoolDestroy)(pool));
}
