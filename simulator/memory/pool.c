/* Pools and stream-ordered allocation. Neither belongs to a context. */
#include "graph/graph.h"
#include "memory/memory.h"

struct pool {
    struct object object;
    CUdevice device;
    cuuint64_t release_threshold;
};

static struct type pool_type = {
    .name = "pool", .size = sizeof(struct pool), .bad_handle = CUDA_ERROR_INVALID_VALUE};

static struct pool *pool_create(int kind, CUdevice device)
{
    struct pool *pool = object_create(&pool_type, kind, NULL);
    pool->device = device;
    return pool;
}

static struct pool *default_pool(CUdevice device)
{
    if (!devices[device].default_pool)
        devices[device].default_pool = pool_create(BORROWED, device);
    return devices[device].default_pool;
}

static struct pool *current_pool(CUdevice device)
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
    *pool = (CUmemoryPool)current_pool(device);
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

/* A pool holds nothing back, so there is never anything to trim. */
CUresult sim_cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    (void)keep;
    return object_check(&pool_type, pool);
}

static CUresult check_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, const void *value)
{
    TRY(object_check(&pool_type, pool));
    REQUIRE(value);
    return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult sim_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    TRY(check_attribute(pool, attribute, value));
    ((struct pool *)pool)->release_threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    TRY(check_attribute(pool, attribute, value));
    *(cuuint64_t *)value = ((struct pool *)pool)->release_threshold;
    return CUDA_SUCCESS;
}

static uint64_t order_of(const struct stream *stream)
{
    return stream->capture ? stream->capture->id : stream->object.serial;
}

/* What a stream has freed is at once fit for its own later work, though not for anyone else's. */
static struct block *take_block(struct stream *stream, size_t size, CUdevice device)
{
    struct block *spare = stream->spare;
    if (!spare || spare->references == 0 || spare->freed_on != order_of(stream) ||
        spare->device != device || size > spare->capacity)
        return block_take(SPACE_DEVICE, size, device);
    spare->freed_on = 0;
    spare->references++;
    return spare;
}

static void capture_memory_node(struct stream *stream, CUgraphNodeType type,
                                const struct allocation *allocation)
{
    struct action *action = &capture_add(stream, &(struct work){.type = WORK_NOTHING})->action;
    action->type = type;
    action->block = allocation->block;
    action->size = allocation->size;
    action->block->references++;
}

static CUresult allocate_on(struct stream *stream, struct pool *pool, CUdeviceptr *address,
                            size_t size)
{
    REQUIRE(address);
    if (!stream->capture)
        TRY(capture_check_unsafe());
    if (size == 0) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    struct block *block = take_block(stream, size, pool->device);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    int kind = stream->capture ? CUSHIM_SIM_GRAPH_MEMORY : CUSHIM_SIM_POOL_MEMORY;
    struct allocation *allocation = allocation_create(kind, block, size, NULL);
    allocation->planned = stream->capture != NULL;
    if (stream->capture)
        capture_memory_node(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, allocation);
    else
        allocation->pool = pool;
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_for_work(handle, &stream));
    return allocate_on(stream, current_pool(stream->context->device), address, size);
}

CUresult sim_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                     CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_for_work(handle, &stream));
    TRY(object_check(&pool_type, pool));
    return allocate_on(stream, (struct pool *)pool, address, size);
}

static void put_block(void *block, uint64_t unused)
{
    (void)unused;
    block_put(block);
}

CUresult sim_cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_for_work(handle, &stream));
    if (!stream->capture)
        TRY(capture_check_unsafe());
    if (address == 0)
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_at(address);
    if (allocation_is(allocation, CUSHIM_SIM_MANAGED_MEMORY))
        return CUDA_ERROR_NOT_SUPPORTED;
    int kind = allocation ? allocation->object.kind : BORROWED;
    if (kind != CUSHIM_SIM_POOL_MEMORY && kind != CUSHIM_SIM_DEVICE_MEMORY &&
        kind != CUSHIM_SIM_GRAPH_MEMORY)
        return invalid_free(CUSHIM_SIM_POOL_MEMORY, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(stream->capture ? kind == CUSHIM_SIM_GRAPH_MEMORY : !allocation->planned);

    struct block *block = allocation->block;
    block->freed_on = order_of(stream);
    stream->spare = block;
    if (stream->capture) {
        capture_memory_node(stream, CU_GRAPH_NODE_TYPE_MEM_FREE, allocation);
        if (allocation->planned)
            object_end(allocation, END_FREED);
        return CUDA_SUCCESS;
    }
    if (kind == CUSHIM_SIM_GRAPH_MEMORY) /* its graph keeps the address */
        stream->spare = NULL;
    block->references++;
    object_end(allocation, END_FREED);
    queue_submit(stream->queue, &(struct work){WORK_SETTLE, .settle = {put_block, block, 0}});
    return CUDA_SUCCESS;
}

void graph_memory_end_capture(const struct graph *graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct block *block = ((struct node *)graph->nodes.items[i])->action.block;
        if (block && block->allocation && block->allocation->planned)
            object_end(block->allocation, END_RECLAIMED);
    }
}

void graph_memory_launch(const struct action *action)
{
    struct block *block = action->block;
    if (action->type == CU_GRAPH_NODE_TYPE_MEM_FREE && block->allocation) {
        object_end(block->allocation, END_FREED);
    } else if (action->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !block->allocation) {
        block->references++;
        allocation_create(CUSHIM_SIM_GRAPH_MEMORY, block, action->size, NULL);
    }
}
