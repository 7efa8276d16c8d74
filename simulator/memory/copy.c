/* Copies: their bounds, when they read and when they return; and the linear ones. */
#include "memory/memory.h"

static bool is_accessible(const struct allocation *allocation)
{
    return allocation && (!allocation_is(allocation, CUSHIM_SIM_MAPPING) || allocation->flags);
}

/* A range may run on from one mapping into the next, and out of nothing else. */
static bool holds(const struct allocation *allocation, size_t offset, size_t size)
{
    while (is_accessible(allocation) && size > allocation->size - offset) {
        const struct allocation *next =
            allocation_at(allocation->block->address + allocation->size);
        if (!allocation_is(allocation, CUSHIM_SIM_MAPPING) ||
            !allocation_is(next, CUSHIM_SIM_MAPPING) ||
            next->block->bytes != allocation->block->bytes + allocation->size)
            return false;
        size -= allocation->size - offset;
        offset = 0;
        allocation = next;
    }
    return is_accessible(allocation);
}

CUresult side_at(CUdeviceptr address, size_t size, bool any, struct side *side)
{
    struct block *block = block_find(address, 1);
    if (!block || size == 0) {
        REQUIRE(size == 0 || (any && address != 0));
        *side = (struct side){
            .rows.bytes = (void *)(uintptr_t)address, .pageable = true, .on_host = true};
        return CUDA_SUCCESS;
    }
    size_t offset = address - block->address;
    REQUIRE(block->allocation && offset < block->allocation->size);
    REQUIRE(holds(block->allocation, offset, size));
    block->touched = true;
    *side = (struct side){.rows.bytes = block->bytes + offset,
                          .span = {address, size},
                          .on_host = (uintptr_t)block->bytes == block->address};
    return CUDA_SUCCESS;
}

static bool is_empty(struct extent extent)
{
    return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

CUresult side_of_box(CUdeviceptr address, size_t row_pitch, size_t layer_rows, struct extent extent,
                     bool any, struct side *side)
{
    if (is_empty(extent))
        return side_at(address, 0, any, side);
    REQUIRE(extent.width <= row_pitch || (extent.height == 1 && extent.depth == 1));
    REQUIRE(extent.height <= layer_rows || extent.depth == 1);
    size_t size;
    REQUIRE(!__builtin_mul_overflow(extent.depth - 1, layer_rows, &size) &&
            !__builtin_add_overflow(size, extent.height - 1, &size) &&
            !__builtin_mul_overflow(size, row_pitch, &size) &&
            !__builtin_add_overflow(size, extent.width, &size));
    TRY(side_at(address, size, any, side));
    side->rows.row_pitch = row_pitch;
    side->rows.layer_pitch = row_pitch * layer_rows;
    return CUDA_SUCCESS;
}

void submit_soon(struct stream *stream, const struct work *work)
{
    if (fence_reached(fence_of_queue(stream->queue)))
        queue_run(stream->queue, work);
    else
        queue_submit(stream->queue, work);
}

static void stage(struct work *work)
{
    struct extent extent = work->copy.extent;
    struct rows staged = {resize(NULL, extent.width * extent.height, extent.depth), extent.width,
                          extent.width * extent.height};
    copy_rows(&staged, &work->copy.from, &extent);
    work->copy.from = staged;
    work->copy.staging = staged.bytes;
}

struct work copy_between(const struct side *to, const struct side *from, struct extent extent)
{
    return (struct work){WORK_COPY, .copy = {to->rows, from->rows, extent, NULL},
                         .given = {.to = to->span, .from = from->span}};
}

CUresult copy_submit(const struct side *to, const struct side *from, struct extent extent,
                     CUstream handle, bool synchronous)
{
    struct stream *stream;
    TRY(synchronous ? stream_get_uncaptured(handle, &stream)
                    : stream_get_for_work(handle, &stream));
    if (is_empty(extent))
        return CUDA_SUCCESS;
    const struct device *device = &devices[stream->context->device];
    struct work work = copy_between(to, from, extent);
    if (stream->capture) {
        capture_add(stream, &work);
    } else if (to->pageable || (synchronous && (to->on_host || from->on_host))) {
        queue_run(stream->queue, &work);
    } else if (synchronous) {
        submit_soon(stream, &work);
    } else {
        if (from->pageable)
            stage(&work);
        queue_submit(stream->queue, &work);
    }
    return device->fault;
}

/* Which sides may be ordinary host memory, and whether the call names a stream. */
enum { TO_ANY = 1, FROM_ANY = 2, ASYNC = 4 };

static CUresult linear(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream,
                       unsigned form)
{
    struct side target, source;
    TRY(stream_check(stream));
    TRY(side_at(to, size, form & TO_ANY, &target));
    TRY(side_at(from, size, form & FROM_ANY, &source));
    return copy_submit(&target, &source, (struct extent){size, 1, 1}, stream, !(form & ASYNC));
}

CUresult sim_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return linear(to, from, size, NULL, TO_ANY | FROM_ANY);
}

CUresult sim_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return linear(to, from, size, stream, TO_ANY | FROM_ANY | ASYNC);
}

CUresult sim_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
    return linear(to, (uintptr_t)from, size, NULL, FROM_ANY);
}

CUresult sim_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return linear(to, (uintptr_t)from, size, stream, FROM_ANY | ASYNC);
}

CUresult sim_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    return linear((uintptr_t)to, from, size, NULL, TO_ANY);
}

CUresult sim_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return linear((uintptr_t)to, from, size, stream, TO_ANY | ASYNC);
}

CUresult sim_cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return linear(to, from, size, NULL, 0);
}

CUresult sim_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return linear(to, from, size, stream, ASYNC);
}

CUresult peers_check(CUcontext to, CUcontext from)
{
    struct context *context;
    TRY(context_get(to, &context));
    return context_get(from, &context);
}

CUresult sim_cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                          CUcontext from_context, size_t size)
{
    TRY(peers_check(to_context, from_context));
    return linear(to, from, size, NULL, 0);
}

CUresult sim_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                               CUcontext from_context, size_t size, CUstream stream)
{
    TRY(peers_check(to_context, from_context));
    return linear(to, from, size, stream, ASYNC);
}

#if CUDA_VERSION >= 12080
CUresult sim_cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                CUmemcpyAttributes *attributes, size_t *indices,
                                size_t attribute_count, size_t *failed, CUstream handle)
{
    struct stream *stream;
    struct side side;
    size_t ignored;
    failed = failed ? failed : &ignored;
    *failed = SIZE_MAX;
    REQUIRE(to && from && sizes && count > 0 && attributes && indices);
    REQUIRE(attribute_count > 0 && attribute_count <= count && indices[0] == 0);
    TRY(stream_get_uncaptured(handle, &stream));
    REQUIRE(stream->ordering != ORDER_LEGACY);
    for (*failed = 0; *failed < count; ++*failed) {
        TRY(side_at(to[*failed], sizes[*failed], true, &side));
        TRY(side_at(from[*failed], sizes[*failed], true, &side));
    }
    *failed = SIZE_MAX;
    for (size_t i = 0; i < count; i++)
        TRY(sim_cuMemcpyAsync(to[i], from[i], sizes[i], handle));
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                   CUmemcpyAttributes *attributes, size_t *indices,
                                   size_t attribute_count, CUstream stream)
{
    return sim_cuMemcpyBatchAsync(to, from, sizes, count, attributes, indices, attribute_count,
                                  NULL, stream);
}
#endif
