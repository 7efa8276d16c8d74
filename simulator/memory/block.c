#include "memory/memory.h"

#include <stdlib.h>
#include <string.h>

/* Capacities are powers of two. Small blocks are cut from a chunk; a large one is a chunk. */
enum { SMALLEST_ORDER = 9, ORDERS = 42, CHUNK = 2 << 20, POISON = 0xdd, POISONED_BYTES = 4096 };

struct shelf {
    struct block *unused;
    struct block rest; /* of the latest chunk */
};

static struct shelf shelves[SPACE_LENT][ORDERS];

static void *map_bytes(enum space space, size_t size, struct store *store)
{
    if (space != SPACE_DEVICE)
        return space == SPACE_HOST ? map_private(size) : area_create(size);
    if (!store_create(store, size))
        return NULL;
    void *view = view_open(*store, size);
    if (!view)
        store_destroy(*store, size);
    return view;
}

static bool map_chunk(struct block *chunk, enum space space, size_t size)
{
    struct store store = {0};
    uintptr_t window = space == SPACE_HOST ? 0 : (uintptr_t)map_addresses(2 * size);
    void *bytes = window || space == SPACE_HOST ? map_bytes(space, size, &store) : NULL;
    if (!bytes)
        return false;
    CUdeviceptr address = window ? (window + size - 1) & ~(size - 1) : (uintptr_t)bytes;
    *chunk = (struct block){address, bytes, size, space, .store = store};
    return true;
}

static struct block *cut(struct shelf *shelf, enum space space, size_t capacity)
{
    struct block *rest = &shelf->rest;
    if (rest->capacity == 0 && !map_chunk(rest, space, capacity > CHUNK ? capacity : CHUNK))
        return NULL;
    struct block *block = allocate(sizeof *block);
    *block = *rest;
    block->capacity = capacity;
    rest->address += capacity;
    rest->bytes += capacity;
    rest->store.offset += (int64_t)capacity;
    rest->capacity -= capacity;
    if (space == SPACE_RESERVED)
        return block;
    const struct block *other = block_find(block->address, capacity);
    if (other)
        crash("host memory at %#llx was freed while it was registered", other->address);
    index_add(block);
    return block;
}

static int order_of(size_t size)
{
    int order = SMALLEST_ORDER;
    while (order < ORDERS && (size_t)1 << order < size)
        order++;
    return order;
}

size_t block_capacity(size_t size)
{
    return (size_t)1 << order_of(size);
}

static bool make_room(CUdevice device, size_t bytes)
{
    if (bytes > device_room(device))
        pools_make_room(device);
    return bytes <= device_room(device);
}

static struct block *take(enum space space, size_t size, CUdevice device, bool is_unpaid)
{
    int order = order_of(size);
    size_t capacity = (size_t)1 << order;
    size_t charge = space == SPACE_DEVICE && !is_unpaid ? capacity : 0;
    if (!make_room(device, charge) || order == ORDERS ||
        (space == SPACE_HOST && size > DEFAULT_DEVICE_BYTES))
        return NULL;
    struct shelf *shelf = &shelves[space][order];
    struct block *block = shelf->unused ? shelf->unused : cut(shelf, space, capacity);
    if (!block)
        return NULL;
    shelf->unused = block->next;
    devices[device].bytes_used += charge;
    block->device = device;
    block->references = 1;
    block->freed_on = 0;
    block->array = NULL;
    block->touched = space == SPACE_HOST;
    block->is_unpaid = is_unpaid;
    return block;
}

struct block *block_take(enum space space, size_t size, CUdevice device)
{
    return take(space, size, device, false);
}

struct block *block_plan(size_t size, CUdevice device)
{
    return size <= process.device_bytes ? take(SPACE_DEVICE, size, device, true) : NULL;
}

bool block_pay(struct block *block)
{
    if (block->is_unpaid && make_room(block->device, block->capacity)) {
        devices[block->device].bytes_used += block->capacity;
        block->is_unpaid = false;
    }
    return !block->is_unpaid;
}

struct block *block_lend(CUdeviceptr address, void *bytes, size_t size)
{
    if (block_find(address, size))
        return NULL;
    struct block *block = allocate(sizeof *block);
    *block = (struct block){address, bytes, size, SPACE_LENT, .references = 1};
    index_add(block);
    return block;
}

static const char *name_of_kind(int kind)
{
    static const char *const names[BORROWED + 1] = {
        [CUSHIM_SIM_MANAGED_MEMORY] = "managed memory",
        [CUSHIM_SIM_PINNED_MEMORY] = "pinned memory",
        [CUSHIM_SIM_REGISTERED_MEMORY] = "registered memory",
        [CUSHIM_SIM_POOL_MEMORY] = "pool memory",
        [CUSHIM_SIM_GRAPH_MEMORY] = "graph memory",
        [CUSHIM_SIM_IPC_MEMORY] = "IPC memory",
        [CUSHIM_SIM_MAPPING] = "mapped memory",
    };
    return names[kind] ? names[kind] : "device memory";
}

struct lifetime *block_lifetime(struct block *block)
{
    const struct allocation *allocation = block->allocation;
    if (!block->lifetime)
        block->lifetime = allocation ? lifetime_create(name_of_kind(allocation->object.kind),
                                                       block->address, allocation->size)
                                     : lifetime_create("array", (uintptr_t)block->array, 0);
    return block->lifetime;
}

static void wipe(const struct block *block)
{
    if (block->capacity >= CHUNK)
        discard_pages(block->bytes, block->capacity, block->space == SPACE_DEVICE);
    memset(block->bytes, POISON,
           block->capacity < POISONED_BYTES ? block->capacity : POISONED_BYTES);
}

void block_put(struct block *block)
{
    if (--block->references > 0)
        return;
    lifetime_retire(&block->lifetime);
    if (block->space == SPACE_LENT) {
        index_remove(block);
        free(block);
        return;
    }
    if (block->touched)
        wipe(block);
    if (block->space == SPACE_DEVICE && !block->is_unpaid)
        devices[block->device].bytes_used -= block->capacity;
    struct shelf *shelf = &shelves[block->space][order_of(block->capacity)];
    block->next = shelf->unused;
    shelf->unused = block;
}

/* Like a kernel, this sees the padding after an allocation, and pool memory whose free is queued.
 */
void *cushim_sim_bytes(uint64_t address, uint64_t size)
{
    lock();
    struct block *block = block_find(address, 1);
    void *bytes = NULL;
    if (block && block->references > 0 && size <= block->capacity - (address - block->address)) {
        block->touched = true;
        bytes = block->bytes + (address - block->address);
    }
    unlock();
    return bytes;
}
