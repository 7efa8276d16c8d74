/* Stream capture, and the calls that ruin one. */
#include "graph/graph.h"

#include <stdlib.h>

static struct list captures;
/* While these are 0, no call need look at each capture. */
static size_t strict_captures, blocking_streams_in_captures;
static atomic_bool any_open; /* lets cuStreamIsCapturing do without the lock */

CUresult capture_fail(struct capture *capture, CUresult status)
{
    capture->invalid = true;
    return status;
}

struct capture *capture_find(uint64_t id)
{
    for (size_t i = 0; i < captures.count; i++)
        if (((struct capture *)captures.items[i])->id == id)
            return captures.items[i];
    return NULL;
}

typedef bool conflict_fn(const struct capture *capture, const struct context *context);

static CUresult fail_all(conflict_fn *conflicts, const struct context *context, CUresult status)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++)
        if (conflicts(captures.items[i], context))
            result = capture_fail(captures.items[i], status);
    return result;
}

static bool forbids_unsafe_calls(const struct capture *capture, const struct context *unused)
{
    (void)unused;
    CUstreamCaptureMode mode = this_thread->capture_mode;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return capture->thread == this_thread->serial ||
           (mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == mode);
}

static bool is_in_context(const struct capture *capture, const struct context *context)
{
    return capture->origin->context == context || capture->origin->context->owner == context;
}

static bool blocks_legacy_stream(const struct capture *capture, const struct context *context)
{
    for (size_t i = 0; i < capture->streams.count; i++) {
        const struct stream *stream = capture->streams.items[i];
        if (stream->context == context && stream->ordering == ORDER_BLOCKING)
            return true;
    }
    return false;
}

static bool may_be_blocked(const struct stream *stream)
{
    return stream->ordering == ORDER_LEGACY && blocking_streams_in_captures > 0;
}

CUresult capture_check_unsafe(void)
{
    if (!strict_captures || this_thread->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    return fail_all(forbids_unsafe_calls, NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_check_context(const struct context *context)
{
    return fail_all(is_in_context, context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_check_legacy(const struct stream *stream)
{
    if (!may_be_blocked(stream))
        return CUDA_SUCCESS;
    return fail_all(blocks_legacy_stream, stream->context, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

struct node *capture_add(struct stream *stream, const struct work *work)
{
    struct action action = {.type = node_type_of(work), .work = *work};
    action_run_in(&action, stream->context);
    struct node *node = node_create(stream->capture->graph, &action);
    list_merge(&node->dependencies, &stream->tips);
    stream->tips.count = 0;
    list_add(&stream->tips, node);
    return node;
}

CUresult capture_join(struct capture *capture, struct stream *stream, const struct list *tips)
{
    if (stream->ordering == ORDER_LEGACY)
        return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture) {
        stream->capture->invalid = true;
        return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    if (!stream->capture) {
        list_add(&capture->streams, stream);
        blocking_streams_in_captures += stream->ordering == ORDER_BLOCKING;
    }
    stream->capture = capture;
    list_merge(&stream->tips, tips);
    return CUDA_SUCCESS;
}

static void release_stream(struct stream *stream)
{
    list_remove(&stream->capture->streams, stream);
    blocking_streams_in_captures -= stream->ordering == ORDER_BLOCKING;
    list_clear(&stream->tips);
    stream->capture = NULL;
}

/* Returns the graph. An invalid capture destroys that instead, even if it is the caller's. */
static struct graph *close_capture(struct capture *capture)
{
    struct graph *graph = capture->graph;
    graph->capturing = false;
    graph_memory_end_capture(graph);
    bool in_node = graph->object.kind == BORROWED || graph->moved;
    bool is_lost = capture->invalid || graph->abandoned;
    if (in_node ? graph->abandoned : is_lost)
        object_end(graph, END_RECLAIMED);
    if (is_lost)
        graph = NULL;
    while (capture->streams.count > 0)
        release_stream(capture->streams.items[0]);
    list_clear(&capture->streams);
    list_clear(&capture->orphans);
    if (capture->recapture)
        object_end(capture->recapture->original, END_RECLAIMED);
    free(capture->recapture);
    list_remove(&captures, capture);
    strict_captures -= capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    any_open = captures.count > 0;
    free(capture);
    return graph;
}

void capture_leave(struct stream *stream)
{
    if (stream->capture->origin == stream) {
        stream->capture->invalid = true;
        close_capture(stream->capture);
    } else {
        list_merge(&stream->capture->orphans, &stream->tips);
        release_stream(stream);
    }
}

CUresult capture_begin(CUstream handle, struct graph *graph, const struct list *tips,
                       CUstreamCaptureMode mode)
{
    struct stream *stream;
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(stream_get(handle, &stream));
    if (stream->ordering == ORDER_LEGACY)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture || (graph && graph->capturing))
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = allocate(sizeof *capture);
    *capture = (struct capture){.id = next_serial(),
                                .thread = this_thread->serial,
                                .mode = mode,
                                .graph = graph ? graph : graph_create(CUSHIM_SIM_GRAPH),
                                .origin = stream,
                                .owns_graph = !graph};
    capture->graph->capturing = true;
    list_add(&captures, capture);
    strict_captures += mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    any_open = true;
    return capture_join(capture, stream, tips);
}

CUresult sim_cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    return capture_begin(stream, NULL, &(struct list){0}, mode);
}

/* Whether any node depends on this one, or will once the origin goes on. */
static bool is_joined(const struct capture *capture, const struct node *tip)
{
    const struct list *nodes = &capture->graph->nodes;
    for (size_t i = nodes->count; i-- > 0;)
        if (list_has(&((struct node *)nodes->items[i])->dependencies, tip))
            return true;
    return list_has(&capture->origin->tips, tip);
}

static bool are_joined(const struct capture *capture, const struct list *tips)
{
    for (size_t i = 0; i < tips->count; i++)
        if (!is_joined(capture, tips->items[i]))
            return false;
    return true;
}

static CUresult verdict(const struct capture *capture)
{
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != this_thread->serial)
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (capture->invalid || capture->graph->abandoned)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    for (size_t i = 1; i < capture->streams.count; i++)
        if (!are_joined(capture, &((struct stream *)capture->streams.items[i])->tips))
            return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    return are_joined(capture, &capture->orphans) ? CUDA_SUCCESS
                                                  : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult sim_cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    struct stream *stream;
    TRY(stream_get(handle, &stream));
    struct capture *capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult status = verdict(capture);
    if (status == CUDA_SUCCESS && capture->recapture)
        status = capture->recapture->compare(capture);
    capture->invalid = status != CUDA_SUCCESS || (!graph && capture->owns_graph);
    struct graph *result = close_capture(capture);
    if (graph)
        *graph = (CUgraph)result;
    return status;
}

CUresult sim_cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status,
                                       cuuint64_t *id, CUgraph *graph,
                                       const CUgraphNode **dependencies, size_t *count)
{
    struct stream *stream;
    REQUIRE(status);
    TRY(stream_get(handle, &stream));
    for (size_t i = 0; may_be_blocked(stream) && i < captures.count; i++)
        if (blocks_legacy_stream(captures.items[i], stream->context))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = stream->capture;
    if (!capture || capture->invalid) {
        *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = (CUgraph)capture->graph;
    if (dependencies)
        *dependencies = (const CUgraphNode *)stream->tips.items;
    if (count)
        *count = stream->tips.count;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return sim_cuStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

CUresult sim_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    REQUIRE(status);
    if (!any_open) {
        TRY(stream_check(stream));
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    lock();
    CUresult result = sim_cuStreamGetCaptureInfo(stream, status, NULL);
    unlock();
    return result;
}

CUresult sim_cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode *nodes, size_t count,
                                               unsigned int flags)
{
    struct stream *stream;
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    TRY(stream_get_for_work(handle, &stream));
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    TRY(nodes_check(stream->capture->graph, nodes, count));
    /* The caller may be passing the stream's own array back. */
    struct list tips = {0};
    if (flags == CU_STREAM_ADD_CAPTURE_DEPENDENCIES)
        list_merge(&tips, &stream->tips);
    nodes_merge(&tips, nodes, count);
    list_clear(&stream->tips);
    stream->tips = tips;
    return CUDA_SUCCESS;
}

CUresult sim_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = this_thread->capture_mode;
    this_thread->capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12030
CUresult sim_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
                                         const CUgraphEdgeData *edges, size_t count,
                                         CUstreamCaptureMode mode)
{
    TRY(object_check(&graph_type, graph));
    TRY(nodes_check((struct graph *)graph, nodes, count));
    TRY(edges_check_plain(edges, count));
    struct list tips = {0};
    nodes_merge(&tips, nodes, count);
    CUresult status = capture_begin(stream, (struct graph *)graph, &tips, mode);
    list_clear(&tips);
    return status;
}

CUresult sim_cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status,
                                       cuuint64_t *id, CUgraph *graph,
                                       const CUgraphNode **dependencies,
                                       const CUgraphEdgeData **edges, size_t *count)
{
    static const CUgraphEdgeData plain[1024];
    size_t tips = 0;
    TRY(sim_cuStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, &tips));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (edges && tips > COUNT_OF(plain))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (edges)
        *edges = plain;
    if (count)
        *count = tips;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
                                                  const CUgraphEdgeData *edges, size_t count,
                                                  unsigned int flags)
{
    TRY(edges_check_plain(edges, count));
    return sim_cuStreamUpdateCaptureDependencies(stream, nodes, count, flags);
}
#endif
