/* Capturing a graph anew. No driver that has it was at hand, so this follows the header alone. It
 * compares the nodes when the capture ends, which is the latest that the callback could come. */
#include "graph/graph.h"

#include <string.h>

#if CUDA_VERSION >= 13030
static CUresult report(const struct recapture *recapture, struct node *node)
{
    CUgraphNodeParams before = {.type = node->action.type}, after = before;
    CUgraphRecaptureCallback callback = (CUgraphRecaptureCallback)recapture->callback;
    void *data = recapture->data;
    unlock();
    CUresult status =
        callback(data, (CUgraphNode)node, &before, &after, CU_GRAPH_RECAPTURE_ELIGIBLE_FOR_UPDATE);
    lock();
    return status;
}

static bool differs(const struct work *a, const struct work *b)
{
    if (a->type == WORK_HOST_FUNCTION)
        return a->host.function != b->host.function || a->host.data != b->host.data;
    if (a->type == WORK_FILL)
        return a->fill.to.bytes != b->fill.to.bytes || a->fill.value != b->fill.value;
    if (a->type == WORK_COPY)
        return a->copy.to.bytes != b->copy.to.bytes || a->copy.from.bytes != b->copy.from.bytes;
    const struct operands *old = a->operands, *new = b->operands;
    return old && new && (old->size != new->size || memcmp(old->bytes, new->bytes, old->size) != 0);
}

static CUresult compare(const struct capture *capture)
{
    const struct list *old = &capture->recapture->original->nodes, *new = &capture->graph->nodes;
    bool fits = old->count == new->count;
    for (size_t i = 0; fits && i < new->count; i++) {
        const struct node *before = old->items[i];
        struct node *after = new->items[i];
        fits = before->action.type == after->action.type &&
               before->dependencies.count == after->dependencies.count;
        if (fits && capture->recapture->callback &&
            differs(&before->action.work, &after->action.work))
            fits = report(capture->recapture, after) == CUDA_SUCCESS;
    }
    return fits ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_RECAPTURE_FAILURE;
}

CUresult sim_cuStreamBeginRecaptureToGraph(CUstream handle, CUstreamCaptureMode mode, CUgraph into,
                                           CUgraphRecaptureCallback callback, void *data)
{
    struct graph *graph = (struct graph *)into;
    struct stream *stream;
    TRY(object_check(&graph_type, into));
    TRY(capture_begin(handle, graph, &(struct list){0}, mode));
    TRY(stream_get(handle, &stream));
    user_objects_release(graph);
    struct recapture *recapture = stream->capture->recapture = allocate(sizeof *recapture);
    *recapture =
        (struct recapture){graph_clone(graph, BORROWED), compare, (void (*)(void))callback, data};
    while (graph->nodes.count > 0)
        object_end(graph->nodes.items[--graph->nodes.count], END_RECLAIMED);
    return CUDA_SUCCESS;
}
#endif
