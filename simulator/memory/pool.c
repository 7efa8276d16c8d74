/* Pools, which belong to no context. */
#include "memory/memory.h"

#include <stdlib.h>

struct frees {
    struct queue *queue;
    uint64_t ticket; /* of the latest */
    size_t bytes;
};

static struct list pools;

static void give_back(struct pool *pool, size_t bytes)
{
    pool->kept -= bytes;
    devices[pool->device].bytes_used -= bytes;
}

static void notice(struct pool *pool, struct frees *frees)
{
    list_remove(&pool->unnoticed, frees);
    free(frees);
}

static void finish(void *self)
{
    struct pool *pool = self;
    give_back(pool, pool->kept);
    while (pool->unnoticed.count)
        notice(pool, pool->unnoticed.items[0]);
    list_clear(&pool->unnoticed);
    list_remove(&pools, pool);
}

struct type pool_type = {.name = "pool",
                         .size = sizeof(struct pool),
                         .bad_handle = CUDA_ERROR_INVALID_VALUE,
                         .finish = finish};

static void keep(struct pool *pool, size_t bytes)
{
    pool->kept += bytes;
    devices[pool->device].bytes_used += bytes;
}

static struct frees *frees_on(const struct pool *pool, const struct queue *queue)
{
    for (size_t i = 0; i < pool->unnoticed.count; i++)
        if (((struct frees *)pool->unnoticed.items[i])->queue == queue)
            return pool->unnoticed.items[i];
    return NULL;
}

void pool_keep(struct pool *pool, size_t bytes, struct queue *queue, uint64_t ticket)
{
    keep(pool, bytes);
    if (!queue_is_open(queue))
        return;
    struct frees *frees = frees_on(pool, queue);
    if (!frees)
        list_add(&pool->unnoticed, frees = allocate(sizeof *frees));
    bytes += frees->bytes;
    *frees = (struct frees){queue, ticket, bytes < pool->kept ? bytes : pool->kept};
}

void pools_forget_queue(const struct queue *queue)
{
    for (size_t i = 0; i < pools.count; i++) {
        struct frees *frees = frees_on(pools.items[i], queue);
        if (frees)
            notice(pools.items[i], frees);
    }
}

struct block *pool_take(struct pool *pool, size_t size)
{
    size_t capacity = block_capacity(size);
    size_t reused = pool->kept < capacity ? pool->kept : capacity;
    give_back(pool, reused);
    struct block *block = block_take(SPACE_DEVICE, size, pool->device);
    if (!block)
        keep(pool, reused);
    return block;
}

static void trim(struct pool *pool, size_t threshold)
{
    size_t allowed = threshold > pool->used ? threshold - pool->used : 0, unnoticed = 0;
    for (size_t i = 0; i < pool->unnoticed.count; i++)
        unnoticed += ((struct frees *)pool->unnoticed.items[i])->bytes;
    if (allowed < unnoticed)
        allowed = unnoticed;
    if (pool->kept > allowed)
        give_back(pool, pool->kept - allowed);
}

void pools_make_room(CUdevice device)
{
    for (size_t i = 0; i < pools.count; i++)
        if (((struct pool *)pools.items[i])->device == device)
            trim(pools.items[i], 0);
}

void pools_trim(CUdevice device, struct fence fence)
{
    for (size_t i = 0; i < pools.count; i++) {
        struct pool *pool = pools.items[i];
        for (size_t j = pool->unnoticed.count; j-- > 0;) {
            struct frees *frees = pool->unnoticed.items[j];
            if (fence_covers(fence, frees->queue, frees->ticket))
                notice(pool, frees);
        }
        if (pool->device == device)
            trim(pool, pool->release_threshold);
    }
}

static struct pool *pool_create(int kind, CUdevice device)
{
    struct pool *pool = object_create(&pool_type, kind, NULL);
    pool->device = device;
    list_add(&pools, pool);
    return pool;
}

static struct pool *default_pool(CUdevice device)
{
    if (!devices[device].default_pool)
        devices[device].default_pool = pool_create(BORROWED, device);
    return devices[device].default_pool;
}

struct pool *pool_current(CUdevice device)
{
    return devices[device].current_pool ? devices[device].current_pool : default_pool(device);
}

CUresult sim_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    REQUIRE(pool);
    TRY(device_check(device));
    *pool = (CUmemoryPool)default_pool(device);
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    REQUIRE(pool);
    TRY(device_check(device));
    *pool = (CUmemoryPool)pool_current(device);
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    TRY(object_check(&pool_type, pool));
    REQUIRE(((struct pool *)pool)->device == device);
    devices[device].current_pool = (struct pool *)pool;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    REQUIRE(pool && properties && properties->allocType && properties->location.type);
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->handleTypes)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(device_check(properties->location.id));
    *pool = (CUmemoryPool)pool_create(CUSHIM_SIM_POOL, properties->location.id);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolDestroy(CUmemoryPool handle)
{
    struct pool *pool = object_live(&pool_type, handle);
    if (!pool || pool->object.kind == BORROWED)
        return invalid_free(CUSHIM_SIM_POOL, CUDA_ERROR_INVALID_VALUE);
    if (devices[pool->device].current_pool == pool)
        devices[pool->device].current_pool = NULL;
    object_end(pool, END_FREED);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolTrimTo(CUmemoryPool pool, size_t least)
{
    TRY(object_check(&pool_type, pool));
    trim((struct pool *)pool, least);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    TRY(object_check(&pool_type, pool));
    REQUIRE(value);
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_ERROR_NOT_SUPPORTED;
    ((struct pool *)pool)->release_threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    TRY(object_check(&pool_type, handle));
    REQUIRE(value);
    const struct pool *pool = (struct pool *)handle;
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(cuuint64_t *)value = pool->release_threshold;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->used;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->used + pool->kept;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}
