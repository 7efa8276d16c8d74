/* Allocating and freeing in stream order. */
#include "graph/graph.h"
#include "memory/memory.h"

#include <stdlib.h>

/* A free that its stream has yet to reach. It has a reference to the block and to the lifetime. */
struct pending_free {
    struct block *block;
    struct lifetime *lifetime;
    struct pool *pool; /* NULL for other memory */
    uint64_t pool_serial;
    struct queue *queue;
    struct fence done;
    struct pending_free *previous, *next;
};

/* The head of a ring, with the oldest next. */
static struct pending_free pending_frees = {.previous = &pending_frees, .next = &pending_frees};

static uint64_t order_of(const struct stream *stream)
{
    return stream->capture ? stream->capture->id : stream->object.serial;
}

static struct block *take_again(struct block *block)
{
    block->freed_on = 0;
    block->references++;
    return block;
}

/* The last resort: memory whose free is pending elsewhere, which the stream then waits for. */
static struct block *take_pending(struct stream *stream, const struct pool *pool, size_t size)
{
    for (struct pending_free *each = pending_frees.next; each != &pending_frees;
         each = each->next) {
        struct block *block = each->block;
        if (block->pending == each && each->pool_serial == pool->object.serial &&
            size <= block->capacity) {
            queue_submit(stream->queue, &(struct work){WORK_WAIT, .wait = each->done});
            return take_again(block);
        }
    }
    return NULL;
}

/* What a stream has freed is at once fit for its own later work. */
static struct block *take_block(struct stream *stream, struct pool *pool, size_t size)
{
    struct block *spare = stream->spare;
    if (spare && spare->references > 0 && spare->freed_on == order_of(stream) &&
        spare->device == pool->device && size <= spare->capacity)
        return take_again(spare);
    if (stream->capture)
        return block_plan(size, pool->device);
    struct block *block = pool_take(pool, size);
    return block ? block : take_pending(stream, pool, size);
}

static void leave_pool(struct allocation *allocation)
{
    if (object_survives(allocation->pool, allocation->pool_serial))
        allocation->pool->used -= allocation->block->capacity;
}

static void join_pool(struct allocation *allocation, struct pool *pool)
{
    struct block *block = allocation->block;
    allocation->pool = pool;
    allocation->pool_serial = pool->object.serial;
    allocation->release = leave_pool;
    pool->used += block->capacity;
    if (block->pending && block->pending->lifetime)
        lifetime_follow(block_lifetime(block), block->pending->lifetime);
    block->pending = NULL;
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
    struct block *block = take_block(stream, pool, size);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    int kind = stream->capture ? CUSHIM_SIM_GRAPH_MEMORY : CUSHIM_SIM_POOL_MEMORY;
    struct allocation *allocation = allocation_create(kind, block, size, NULL);
    allocation->planned = stream->capture != NULL;
    if (stream->capture)
        capture_memory_node(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, allocation);
    else
        join_pool(allocation, pool);
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_for_work(handle, &stream));
    return allocate_on(stream, pool_current(stream->context->device), address, size);
}

CUresult sim_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                     CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_for_work(handle, &stream));
    TRY(object_check(&pool_type, pool));
    return allocate_on(stream, (struct pool *)pool, address, size);
}

static void run_free(const struct pending_free *due)
{
    struct block *block = due->block;
    lifetime_end(due->lifetime, "cuMemFreeAsync");
    lifetime_put(due->lifetime);
    if (block->references == 1 && due->pool && object_survives(due->pool, due->pool_serial))
        pool_keep(due->pool, block->capacity, due->queue, due->done.ticket);
    block_put(block);
}

static void reach_free(void *subject, uint64_t unused)
{
    (void)unused;
    struct pending_free *pending = subject;
    pending->previous->next = pending->next;
    pending->next->previous = pending->previous;
    if (pending->block->pending == pending)
        pending->block->pending = NULL;
    run_free(pending);
    free(pending);
}

static void free_in_order(struct allocation *allocation, struct queue *queue)
{
    struct pending_free due = {.block = allocation->block,
                               .pool = allocation->pool,
                               .pool_serial = allocation->pool_serial,
                               .queue = queue,
                               .done = fence_of_queue(queue)};
    due.block->references++;
    due.lifetime = allocation_end_in_order(allocation);
    if (queue_is_clear(queue)) {
        run_free(&due);
        return;
    }
    struct pending_free *pending = due.block->pending = allocate(sizeof *pending);
    *pending = due;
    pending->previous = pending_frees.previous;
    pending->next = &pending_frees;
    pending->previous->next = pending_frees.previous = pending;
    queue_submit(queue, &(struct work){WORK_SETTLE, .settle = {reach_free, pending, 0}});
    pending->done = fence_of_queue(queue);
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
    free_in_order(allocation, stream->queue);
    return CUDA_SUCCESS;
}
