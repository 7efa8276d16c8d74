/* Pinned and registered host memory. */
#include "memory/memory.h"

CUresult sim_cuMemHostAlloc(void **bytes, size_t size, unsigned int flags)
{
    struct context *context;
    struct allocation *allocation;
    TRY(context_current(&context));
    REQUIRE(bytes && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
    if (size == 0) {
        *bytes = NULL;
        return CUDA_SUCCESS;
    }
    TRY(allocation_make(CUSHIM_SIM_PINNED_MEMORY, size, context, &allocation));
    allocation->flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
    *bytes = allocation->block->bytes;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAllocHost_v2(void **bytes, size_t size)
{
    return sim_cuMemHostAlloc(bytes, size, 0);
}

CUresult sim_cuMemFreeHost(void *bytes)
{
    if (!bytes)
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_at((uintptr_t)bytes);
    if (!allocation_is(allocation, CUSHIM_SIM_PINNED_MEMORY))
        return invalid_free(CUSHIM_SIM_PINNED_MEMORY, CUDA_ERROR_INVALID_VALUE);
    return allocation_free(allocation);
}

CUresult sim_cuMemHostRegister_v2(void *bytes, size_t size, unsigned int flags)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(bytes && size > 0 && size <= UINTPTR_MAX - (uintptr_t)bytes);
    REQUIRE(flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
    struct block *block = block_lend((uintptr_t)bytes, bytes, size);
    if (!block) {
        const struct allocation *other = block_find((uintptr_t)bytes, size)->allocation;
        REQUIRE(allocation_is(other, CUSHIM_SIM_REGISTERED_MEMORY));
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    allocation_create(CUSHIM_SIM_REGISTERED_MEMORY, block, size, context)->flags =
        flags | CU_MEMHOSTREGISTER_DEVICEMAP;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostUnregister(void *bytes)
{
    struct allocation *allocation = allocation_holding((uintptr_t)bytes);
    if (allocation_is(allocation, CUSHIM_SIM_REGISTERED_MEMORY) &&
        allocation->block->bytes == bytes)
        return allocation_free(allocation);
    return invalid_free(CUSHIM_SIM_REGISTERED_MEMORY, allocation || !bytes
                                                          ? CUDA_ERROR_INVALID_VALUE
                                                          : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult sim_cuMemHostGetFlags(unsigned int *flags, void *bytes)
{
    const struct allocation *allocation = allocation_holding((uintptr_t)bytes);
    REQUIRE(allocation_is(allocation, CUSHIM_SIM_PINNED_MEMORY) ||
            allocation_is(allocation, CUSHIM_SIM_REGISTERED_MEMORY));
    REQUIRE(flags);
    *flags = allocation->flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *bytes, unsigned int flags)
{
    REQUIRE(address && flags == 0);
    TRY(sim_cuMemHostGetFlags(&flags, bytes));
    *address = (uintptr_t)bytes;
    return CUDA_SUCCESS;
}
