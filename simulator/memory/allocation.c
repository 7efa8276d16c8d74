/* Allocations in general, and plain, pitched and managed ones. */
#include "memory/memory.h"

static void finish(void *self)
{
    struct allocation *allocation = self;
    if (allocation->release)
        allocation->release(allocation);
    if (allocation->object.kind != CUSHIM_SIM_GRAPH_MEMORY)
        lifetime_retire(&allocation->block->lifetime);
    else if (!allocation->planned && !allocation->ends_in_order)
        lifetime_end(allocation->block->lifetime, NULL); /* until its graph's next launch */
    allocation->block->allocation = NULL;
    block_put(allocation->block);
}

static struct type allocation_type = {
    .name = "allocation", .size = sizeof(struct allocation), .finish = finish};

struct allocation *allocation_create(int kind, struct block *block, size_t size,
                                     struct context *context)
{
    struct allocation *allocation = object_create(&allocation_type, kind, context);
    allocation->block = block;
    allocation->size = size;
    allocation->context = context;
    allocation->device = context ? context->device : block->device;
    block->allocation = allocation;
    return allocation;
}

CUresult allocation_make(int kind, size_t size, struct context *context,
                         struct allocation **allocation)
{
    bool on_host = kind == CUSHIM_SIM_PINNED_MEMORY || kind == CUSHIM_SIM_MANAGED_MEMORY;
    struct block *block = block_take(on_host ? SPACE_HOST : SPACE_DEVICE, size, context->device);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *allocation = allocation_create(kind, block, size, context);
    return CUDA_SUCCESS;
}

struct allocation *allocation_holding(CUdeviceptr address)
{
    const struct block *block = block_find(address, 1);
    struct allocation *allocation = block ? block->allocation : NULL;
    return allocation && address - block->address < allocation->size ? allocation : NULL;
}

struct allocation *allocation_at(CUdeviceptr base)
{
    struct allocation *allocation = allocation_holding(base);
    return allocation && allocation->block->address == base ? allocation : NULL;
}

bool allocation_is(const struct allocation *allocation, int kind)
{
    return allocation && allocation->object.kind == kind && !allocation->planned;
}

CUresult allocation_free(struct allocation *allocation)
{
    if (allocation->context)
        return context_free_child(allocation->context, allocation);
    TRY(devices[allocation->device].fault);
    object_end(allocation, END_FREED);
    return CUDA_SUCCESS;
}

struct lifetime *allocation_end_in_order(struct allocation *allocation)
{
    struct lifetime *lifetime = allocation->block->lifetime;
    if (allocation->object.kind == CUSHIM_SIM_GRAPH_MEMORY)
        lifetime_get(lifetime);
    else
        allocation->block->lifetime = NULL;
    allocation->ends_in_order = true;
    object_end(allocation, END_FREED);
    return lifetime;
}

static CUresult allocate_here(int kind, CUdeviceptr *address, size_t size)
{
    struct context *context;
    struct allocation *allocation;
    TRY(context_current(&context));
    REQUIRE(address && size > 0);
    TRY(allocation_make(kind, size, context, &allocation));
    *address = allocation->block->address;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    return allocate_here(CUSHIM_SIM_DEVICE_MEMORY, address, size);
}

CUresult sim_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags)
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate_here(CUSHIM_SIM_MANAGED_MEMORY, address, size);
}

CUresult sim_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                unsigned int element_size)
{
    REQUIRE(pitch && (element_size == 4 || element_size == 8 || element_size == 16));
    size_t padded = (width + 511) / 512 * 512, size;
    if (padded < width || __builtin_mul_overflow(padded, height, &size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(allocate_here(CUSHIM_SIM_DEVICE_MEMORY, address, size));
    *pitch = padded;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemFree_v2(CUdeviceptr address)
{
    if (address == 0)
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_at(address);
    if (allocation_is(allocation, CUSHIM_SIM_DEVICE_MEMORY) ||
        allocation_is(allocation, CUSHIM_SIM_MANAGED_MEMORY) ||
        allocation_is(allocation, CUSHIM_SIM_POOL_MEMORY) ||
        allocation_is(allocation, CUSHIM_SIM_GRAPH_MEMORY)) {
        if (allocation->context)
            context_announce_free(allocation->context);
        return allocation_free(allocation);
    }
    return invalid_free(CUSHIM_SIM_DEVICE_MEMORY, CUDA_ERROR_INVALID_VALUE);
}

CUresult sim_cuMemGetInfo_v2(size_t *unused, size_t *total)
{
    struct context *context;
    TRY(context_current(&context));
    if (unused)
        *unused = device_room(context->device);
    if (total)
        *total = process.device_bytes;
    return CUDA_SUCCESS;
}
