/* Address ranges, physical memory and the mappings between them. None belongs to a context. */
#include "memory/memory.h"

enum { GRANULARITY = AREA_GRANULE };

struct reservation {
    struct object object;
    struct block *block;
    size_t size;
};

/* It is live while the caller has references, and keeps its slot and bytes while it is mapped. */
struct physical {
    struct object object;
    CUmemAllocationProp properties;
    struct store store;
    size_t size;
    unsigned references, mappings;
};

static void discard_if_unused(void *self)
{
    struct physical *physical = self;
    if (physical->references > 0 || physical->mappings > 0)
        return;
    store_destroy(physical->store, physical->size);
    devices[physical->properties.location.id].bytes_used -= physical->size;
    object_recycle(physical);
}

static struct type reservation_type = {.name = "address range", .size = sizeof(struct reservation)};
static struct type physical_type = {.name = "physical memory",
                                    .size = sizeof(struct physical),
                                    .bad_handle = CUDA_ERROR_INVALID_VALUE,
                                    .keeps_slot = true,
                                    .finish = discard_if_unused};
static struct list reservations;

static bool is_granular(size_t value)
{
    return value % GRANULARITY == 0;
}

static struct reservation *reservation_holding(CUdeviceptr address, size_t size)
{
    for (size_t i = reservations.count; i-- > 0;) {
        struct reservation *reservation = reservations.items[i];
        size_t offset = address - reservation->block->address;
        if (offset < reservation->size && size <= reservation->size - offset)
            return reservation;
    }
    return NULL;
}

struct object *reservation_at(CUdeviceptr base)
{
    struct reservation *reservation = reservation_holding(base, 1);
    return reservation && reservation->block->address == base ? &reservation->object : NULL;
}

CUresult sim_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                 CUdeviceptr hint, unsigned long long flags)
{
    REQUIRE(address && size > 0 && is_granular(size) && is_granular(hint) && flags == 0);
    REQUIRE((alignment & (alignment - 1)) == 0);
    struct block *block = block_take(SPACE_RESERVED, size > alignment ? size : alignment, 0);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct reservation *reservation =
        object_create(&reservation_type, CUSHIM_SIM_ADDRESS_RANGE, NULL);
    reservation->block = block;
    reservation->size = size;
    list_add(&reservations, reservation);
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAddressFree(CUdeviceptr address, size_t size)
{
    struct reservation *reservation = (struct reservation *)reservation_at(address);
    if (!reservation || reservation->size != size || block_find(address, size))
        return invalid_free(CUSHIM_SIM_ADDRESS_RANGE, CUDA_ERROR_INVALID_VALUE);
    list_remove(&reservations, reservation);
    block_put(reservation->block);
    object_end(reservation, END_FREED);
    return CUDA_SUCCESS;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        properties->requestedHandleTypes)
        return CUDA_ERROR_NOT_SUPPORTED;
    return device_check(properties->location.id);
}

CUresult sim_cuMemGetAllocationGranularity(size_t *granularity,
                                           const CUmemAllocationProp *properties,
                                           CUmemAllocationGranularity_flags option)
{
    REQUIRE(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(check_properties(properties));
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                         const CUmemAllocationProp *properties, unsigned long long flags)
{
    REQUIRE(handle && size > 0 && is_granular(size) && flags == 0);
    TRY(check_properties(properties));
    struct device *device = &devices[properties->location.id];
    struct store store;
    if (size > device_room(properties->location.id) || !store_create(&store, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    device->bytes_used += size;
    struct physical *physical = object_create(&physical_type, CUSHIM_SIM_PHYSICAL_MEMORY, NULL);
    physical->properties = *properties;
    physical->store = store;
    physical->size = size;
    physical->references = 1;
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = (void *)(uintptr_t)handle;
    TRY(object_check_free(&physical_type, CUSHIM_SIM_PHYSICAL_MEMORY, physical));
    if (--physical->references == 0)
        object_end(physical, END_FREED);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    const struct allocation *mapping = allocation_holding((uintptr_t)address);
    REQUIRE(handle && allocation_is(mapping, CUSHIM_SIM_MAPPING));
    struct physical *physical = mapping->source;
    if (physical->references++ == 0)
        object_revive(physical);
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                    CUmemGenericAllocationHandle handle)
{
    const struct physical *physical = object_live(&physical_type, (void *)(uintptr_t)handle);
    REQUIRE(properties && physical);
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

static void unmap(struct allocation *mapping)
{
    if (!area_take_out(mapping->block->bytes, mapping->size))
        crash("out of host memory");
    ((struct physical *)mapping->source)->mappings--;
    discard_if_unused(mapping->source);
}

CUresult sim_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                      CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical *physical = object_live(&physical_type, (void *)(uintptr_t)handle);
    const struct reservation *reservation = reservation_holding(address, size);
    REQUIRE(physical && reservation && is_granular(address) && flags == 0);
    if (offset != 0 || size != physical->size)
        return CUDA_ERROR_NOT_SUPPORTED;
    unsigned char *bytes = reservation->block->bytes + (address - reservation->block->address);
    struct block *block = block_lend(address, bytes, size);
    REQUIRE(block);
    if (!area_put(bytes, physical->store, size))
        crash("out of host memory");
    block->device = physical->properties.location.id;
    struct allocation *mapping = allocation_create(CUSHIM_SIM_MAPPING, block, size, NULL);
    mapping->source = physical;
    mapping->release = unmap;
    physical->mappings++;
    return CUDA_SUCCESS;
}

static bool splits_a_mapping(CUdeviceptr address)
{
    return allocation_holding(address) != allocation_at(address);
}

CUresult sim_cuMemUnmap(CUdeviceptr address, size_t size)
{
    if (size == 0 || !reservation_holding(address, size) || splits_a_mapping(address) ||
        splits_a_mapping(address + size))
        return invalid_free(CUSHIM_SIM_MAPPING, CUDA_ERROR_INVALID_VALUE);
    if (!block_find(address, size))
        return invalid_free(CUSHIM_SIM_MAPPING, CUDA_SUCCESS);
    for (const struct block *block; (block = block_find(address, size));)
        object_end(block->allocation, END_FREED);
    return CUDA_SUCCESS;
}

/* Access is one setting for all devices. */
CUresult sim_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                            size_t count)
{
    REQUIRE(access && count > 0 && size > 0);
    for (size_t done = 0; done < size;) {
        struct allocation *mapping = allocation_at(address + done);
        REQUIRE(allocation_is(mapping, CUSHIM_SIM_MAPPING) && mapping->size <= size - done);
        mapping->flags = access[count - 1].flags;
        done += mapping->size;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                            CUdeviceptr address)
{
    const struct allocation *mapping = allocation_holding(address);
    REQUIRE(flags && location && allocation_is(mapping, CUSHIM_SIM_MAPPING));
    *flags = mapping->flags;
    return CUDA_SUCCESS;
}
