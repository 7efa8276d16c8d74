/* What can be asked about an address. */
#include "memory/memory.h"

#include <string.h>

CUresult sim_cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    struct context *context;
    TRY(context_current(&context));
    const struct allocation *allocation = allocation_holding(address);
    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = allocation->block->address;
    if (size)
        *size = allocation->size;
    return CUDA_SUCCESS;
}

static CUresult narrow(void *data, int value)
{
    memcpy(data, &value, sizeof value);
    return CUDA_SUCCESS;
}

static CUresult wide(void *data, uint64_t value)
{
    memcpy(data, &value, sizeof value);
    return CUDA_SUCCESS;
}

static CUresult answer(void *data, CUpointer_attribute attribute,
                       const struct allocation *allocation, CUdeviceptr address)
{
    bool managed = allocation_is(allocation, CUSHIM_SIM_MANAGED_MEMORY);
    bool host_sees_it = (uintptr_t)allocation->block->bytes == allocation->block->address;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return wide(data, (uintptr_t)allocation->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return narrow(data, host_sees_it && !managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return wide(data, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return host_sees_it ? wide(data, address) : CUDA_ERROR_INVALID_VALUE;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return wide(data, allocation->object.serial);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return narrow(data, managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return narrow(data, allocation->device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return wide(data, allocation->block->address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return wide(data, allocation->size);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return wide(data, (uintptr_t)allocation->pool);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult sim_cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    const struct allocation *allocation = allocation_holding(address);
    REQUIRE(data && allocation);
    return answer(data, attribute, allocation, address);
}

/* Here an unknown address, or an answer that does not apply, gives 0 and no error. */
CUresult sim_cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes,
                                    void **data, CUdeviceptr address)
{
    REQUIRE(attributes && data);
    const struct allocation *allocation = allocation_holding(address);
    for (unsigned i = 0; i < count; i++) {
        CUpointer_attribute attribute = attributes[i];
        REQUIRE(data[i]);
        CUresult status =
            allocation ? answer(data[i], attribute, allocation, address) : CUDA_ERROR_INVALID_VALUE;
        if (status == CUDA_ERROR_NOT_SUPPORTED)
            return status;
        if (status == CUDA_SUCCESS)
            continue;
        if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            narrow(data[i], CU_DEVICE_INVALID);
        else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
                 attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            narrow(data[i], 0);
        else
            TRY(answer(data[i], attribute, &(struct allocation){.block = &(struct block){0}}, 0));
    }
    return CUDA_SUCCESS;
}
