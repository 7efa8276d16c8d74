#include "stream/stream.h"

#include "code/code.h"
#include "memory/memory.h"

static void finish(void *self)
{
    struct stream *stream = self;
    if (stream->capture)
        capture_leave(stream);
    if (stream->thread)
        list_remove(&stream->thread->streams, stream);
    if (stream->ordering == ORDER_LEGACY)
        stream->context->legacy_stream = NULL;
    pools_forget_queue(stream->queue);
    queue_close(stream->queue);
}

static struct type stream_type = {.name = "stream",
                                  .size = sizeof(struct stream),
                                  .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                  .crashes = true,
                                  .finish = finish};
/* A type of their own keeps them from taking the slot of a stream that was just destroyed. */
static struct type default_stream_type = {
    .name = "default stream", .size = sizeof(struct stream), .finish = finish};

static struct stream *open_stream(struct type *type, struct context *context,
                                  enum ordering ordering)
{
    int kind = type == &stream_type ? CUSHIM_SIM_STREAM : BORROWED;
    struct stream *stream = object_create(type, kind, context);
    stream->context = context;
    stream->ordering = ordering;
    stream->queue = queue_open(context, ordering);
    stream->green = context_is_green(context);
    return stream;
}

static struct stream *legacy_stream(struct context *context)
{
    if (!context->legacy_stream)
        context->legacy_stream = open_stream(&default_stream_type, context, ORDER_LEGACY);
    return context->legacy_stream;
}

static struct stream *per_thread_stream(struct context *context)
{
    struct list *streams = &this_thread->streams;
    for (size_t i = 0; i < streams->count; i++)
        if (((struct stream *)streams->items[i])->context == context)
            return streams->items[i];
    struct stream *stream = open_stream(&default_stream_type, context, ORDER_BLOCKING);
    stream->thread = this_thread;
    list_add(streams, stream);
    return stream;
}

static bool is_default(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* The one kind of dead stream that the real driver survives. */
static bool died_with_green_context(CUstream handle)
{
    const struct stream *stream = object_slot(&stream_type, handle);
    return stream && !stream->object.live && stream->green && stream->object.end == END_RECLAIMED;
}

CUresult stream_check(CUstream handle)
{
    struct context *context;
    if (is_default(handle))
        return context_get(NULL, &context);
    if (died_with_green_context(handle))
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    TRY(object_check(&stream_type, handle));
    return context_check(((struct stream *)handle)->context);
}

CUresult stream_get(CUstream handle, struct stream **stream)
{
    TRY(stream_check(handle));
    if (!is_default(handle))
        *stream = (struct stream *)handle;
    else if (handle == CU_STREAM_PER_THREAD || (!handle && this_thread->calling->per_thread))
        *stream = per_thread_stream(this_thread->current);
    else
        *stream = legacy_stream(this_thread->current);
    return CUDA_SUCCESS;
}

CUresult stream_get_for_work(CUstream handle, struct stream **stream)
{
    TRY(stream_get(handle, stream));
    if ((*stream)->capture && (*stream)->capture->invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return capture_check_legacy(*stream);
}

CUresult stream_get_uncaptured(CUstream handle, struct stream **stream)
{
    TRY(stream_get_for_work(handle, stream));
    struct capture *capture = (*stream)->capture;
    return capture ? capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

void stream_submit(struct stream *stream, const struct work *work)
{
    if (stream->capture) {
        capture_add(stream, work);
        return;
    }
    if (work->type == WORK_KERNEL)
        launch_record(&work->kernel);
    queue_submit(stream->queue, work);
}

CUresult stream_create(CUstream *handle, struct context *context, unsigned flags, int priority)
{
    REQUIRE(handle && flags <= CU_STREAM_NON_BLOCKING);
    struct stream *stream =
        open_stream(&stream_type, context, flags ? ORDER_ALONE : ORDER_BLOCKING);
    if (priority < 0)
        stream->priority = priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
    *handle = (CUstream)stream;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamCreateWithPriority(CUstream *handle, unsigned int flags, int priority)
{
    struct context *context;
    TRY(context_get(NULL, &context));
    return stream_create(handle, context, flags, priority);
}

CUresult sim_cuStreamCreate(CUstream *handle, unsigned int flags)
{
    return sim_cuStreamCreateWithPriority(handle, flags, 0);
}

CUresult sim_cuStreamDestroy_v2(CUstream handle)
{
    if (is_default(handle))
        return invalid_free(CUSHIM_SIM_STREAM, CUDA_ERROR_INVALID_HANDLE);
    if (died_with_green_context(handle))
        return invalid_free(CUSHIM_SIM_STREAM, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    TRY(stream_check(handle));
    const struct stream *stream = (struct stream *)handle;
    bool ends_ruined_capture =
        stream->capture && stream->capture->origin == stream && stream->capture->invalid;
    object_end(handle, END_FREED);
    if (ends_ruined_capture) {
        unlock();
        cushim_sim_raise_log(0, "The destroyed stream's capture had been invalidated");
        lock();
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamQuery(CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_uncaptured(handle, &stream));
    return fence_reached(fence_of_queue(stream->queue)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult synchronize(struct fence fence, CUdevice device)
{
    fence_wait(fence);
    pools_trim(device, fence);
    return devices[device].fault;
}

CUresult sim_cuStreamSynchronize(CUstream handle)
{
    struct stream *stream;
    TRY(stream_get_uncaptured(handle, &stream));
    return synchronize(fence_of_queue(stream->queue), stream->context->device);
}

CUresult sim_cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data)
{
    struct stream *stream;
    TRY(stream_get_for_work(handle, &stream));
    REQUIRE(function);
    stream_submit(stream, &(struct work){WORK_HOST_FUNCTION, .host = {function, data}});
    return CUDA_SUCCESS;
}

/* The mode only chooses how the driver's thread waits. */
CUresult sim_cuLaunchHostFunc_v2(CUstream handle, CUhostFn function, void *data, unsigned int mode)
{
    REQUIRE(mode <= 1);
    return sim_cuLaunchHostFunc(handle, function, data);
}

CUresult sim_cuStreamAddCallback(CUstream handle, CUstreamCallback function, void *data,
                                 unsigned int flags)
{
    struct stream *stream;
    REQUIRE(function && flags == 0);
    TRY(stream_get_uncaptured(handle, &stream));
    stream_submit(stream, &(struct work){WORK_CALLBACK, .callback = {function, data, handle}});
    return CUDA_SUCCESS;
}

static CUresult submit_fault(CUstream handle, CUresult fault)
{
    struct stream *stream;
    REQUIRE(fault != CUDA_SUCCESS);
    if (process.phase != PHASE_RUNNING)
        return CUDA_ERROR_NOT_INITIALIZED;
    TRY(stream_get_for_work(handle ? handle : CU_STREAM_LEGACY, &stream));
    stream_submit(stream, &(struct work){WORK_FAULT, .fault = fault});
    return CUDA_SUCCESS;
}

int cushim_sim_raise_fault(void *stream, int status)
{
    thread_attach();
    lock();
    CUresult result = submit_fault(stream, status);
    unlock();
    return result;
}
