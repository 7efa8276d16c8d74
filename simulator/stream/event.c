#include "graph/graph.h"

struct event {
    struct object object;
    struct context *context;
    unsigned flags;
    bool recorded;
    struct fence fence;
    int64_t time;
    uint64_t capture; /* the id of the capture that it was last recorded in, or 0 */
    struct list tips;
};

static void finish(void *self)
{
    list_clear(&((struct event *)self)->tips);
}

static struct type event_type = {.name = "event",
                                 .size = sizeof(struct event),
                                 .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                 .crashes = true,
                                 .finish = finish};

CUresult event_check(CUevent handle)
{
    TRY(object_check(&event_type, handle));
    return context_check(((struct event *)handle)->context);
}

static void stamp(void *subject, uint64_t serial)
{
    if (object_survives(subject, serial))
        ((struct event *)subject)->time = clock_now();
}

static void set_fence(struct event *event, struct fence fence)
{
    event->fence = fence;
    event->recorded = true;
    event->capture = 0;
}

void event_record(CUevent handle, struct stream *stream)
{
    struct event *event = (struct event *)handle;
    queue_submit(stream->queue,
                 &(struct work){WORK_SETTLE, .settle = {stamp, event, event->object.serial}});
    set_fence(event, fence_of_queue(stream->queue));
}

void event_wait(CUevent handle, struct stream *stream)
{
    struct fence fence = ((struct event *)handle)->fence;
    if (!fence_reached(fence))
        queue_submit(stream->queue, &(struct work){WORK_WAIT, .wait = fence});
}

static CUresult check_recordable(CUevent handle, const struct context *context)
{
    TRY(event_check(handle));
    bool same = ((struct event *)handle)->context == context->owner;
    return same ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult event_record_context(CUevent handle, struct context *context)
{
    struct event *event = (struct event *)handle;
    TRY(check_recordable(handle, context));
    TRY(capture_check_context(context));
    stamp(event, event->object.serial);
    set_fence(event, fence_of_context(context));
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxRecordEvent(CUcontext handle, CUevent event)
{
    struct context *context;
    TRY(context_get(handle, &context));
    return event_record_context(event, context);
}

CUresult sim_cuEventCreate(CUevent *handle, unsigned int flags)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(handle && flags < 2 * CU_EVENT_INTERPROCESS);
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
    struct event *event = object_create(&event_type, CUSHIM_SIM_EVENT, context);
    event->context = context;
    event->flags = flags;
    *handle = (CUevent)event;
    return CUDA_SUCCESS;
}

CUresult sim_cuEventDestroy_v2(CUevent handle)
{
    TRY(object_check_free(&event_type, CUSHIM_SIM_EVENT, handle));
    TRY(event_check(handle));
    object_end(handle, END_FREED);
    return CUDA_SUCCESS;
}

static CUresult capture_event_node(struct stream *stream, CUgraphNodeType type, CUevent event)
{
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct node *node = capture_add(stream, &(struct work){.type = WORK_NOTHING});
    node->action.type = type;
    node->action.event = event;
    return CUDA_SUCCESS;
}

CUresult sim_cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned int flags)
{
    struct event *event = (struct event *)handle;
    struct stream *stream;
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    TRY(stream_get_for_work(stream_handle, &stream));
    TRY(check_recordable(handle, stream->context));
    if (flags)
        return capture_event_node(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, handle);
    if (stream->capture) {
        event->capture = stream->capture->id;
        event->tips.count = 0;
        list_merge(&event->tips, &stream->tips);
    } else {
        event_record(handle, stream);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuEventRecord(CUevent event, CUstream stream)
{
    return sim_cuEventRecordWithFlags(event, stream, 0);
}

CUresult sim_cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned int flags)
{
    struct event *event = (struct event *)handle;
    struct stream *stream;
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    TRY(stream_get_for_work(stream_handle, &stream));
    TRY(event_check(handle));
    if (flags)
        return capture_event_node(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, handle);
    if (event->capture) {
        struct capture *capture = capture_find(event->capture);
        REQUIRE(capture);
        return capture_join(capture, stream, &event->tips);
    }
    if (stream->capture && event->recorded)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    event_wait(handle, stream);
    return CUDA_SUCCESS;
}

static CUresult check_observable(CUevent handle)
{
    TRY(event_check(handle));
    uint64_t id = ((struct event *)handle)->capture;
    if (id == 0)
        return CUDA_SUCCESS;
    struct capture *capture = capture_find(id);
    return capture ? capture_fail(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_cuEventQuery(CUevent handle)
{
    TRY(check_observable(handle));
    return fence_reached(((struct event *)handle)->fence) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult sim_cuEventSynchronize(CUevent handle)
{
    TRY(check_observable(handle));
    const struct event *event = (struct event *)handle;
    return synchronize(event->fence, event->context->device);
}

static CUresult read_time(CUevent handle, double *milliseconds)
{
    const struct event *event = (struct event *)handle;
    TRY(check_observable(handle));
    if (!event->recorded || event->flags & CU_EVENT_DISABLE_TIMING)
        return CUDA_ERROR_INVALID_HANDLE;
    *milliseconds = (double)event->time / 1e6;
    return sim_cuEventQuery(handle);
}

CUresult sim_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    double from, to;
    REQUIRE(milliseconds);
    TRY(read_time(start, &from));
    TRY(read_time(end, &to));
    *milliseconds = (float)(to - from);
    return CUDA_SUCCESS;
}
