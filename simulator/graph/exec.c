/* Executable graphs. One runs a private clone, which keeps the user objects until the exec and its
 * launches are gone. A launch puts the nodes into its stream one after another. */
#include "graph/graph.h"

struct exec {
    struct object object;
    struct list ties;
    struct graph *graph;
    cuuint64_t flags;
    struct fence latest; /* its launches never overlap */
    bool launched;
};

/* An exec dies with any context that one of its nodes runs in. */
struct tie {
    struct object object; /* its parent is that context */
    struct exec *exec;
};

static void finish_tie(void *self)
{
    struct exec *exec = ((struct tie *)self)->exec;
    list_remove(&exec->ties, self);
    if (exec->object.live)
        object_end(exec, END_RECLAIMED);
}

static struct type tie_type = {.name = "tie", .size = sizeof(struct tie), .finish = finish_tie};

static void tie_to(struct exec *exec, struct context *context)
{
    for (size_t i = 0; i < exec->ties.count; i++)
        if (((struct object *)exec->ties.items[i])->parent == &context->object)
            return;
    struct tie *tie = object_create(&tie_type, BORROWED, context);
    tie->exec = exec;
    list_add(&exec->ties, tie);
}

/* A host node runs in the current context. */
static void tie_to_nodes(struct exec *exec, const struct graph *graph, struct context *current)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct action *action = &((struct node *)graph->nodes.items[i])->action;
        struct context *own = action->context ? action->context->owner : NULL;
        bool lives = own && own->object.live && own->id == action->life;
        for (size_t j = 0; j < action->bodies.count; j++)
            tie_to_nodes(exec, action->bodies.items[j], current);
        if (action->child)
            tie_to_nodes(exec, action->child, current);
        else if (action->type != CU_GRAPH_NODE_TYPE_EMPTY && !action->block)
            tie_to(exec, lives && action->type != CU_GRAPH_NODE_TYPE_HOST ? own : current);
    }
}

static void put_graph(void *subject, uint64_t unused)
{
    (void)unused;
    struct graph *graph = subject;
    if (--graph->users == 0)
        object_end(graph, END_RECLAIMED);
}

/* Like the real driver, an exec that dies with its context never releases its user objects. */
static void finish(void *self)
{
    struct exec *exec = self;
    while (exec->ties.count > 0)
        object_end(exec->ties.items[0], END_RECLAIMED);
    list_clear(&exec->ties);
    if (exec->object.end != END_FREED)
        user_objects_strand(exec->graph);
    put_graph(exec->graph, 0);
}

static struct type exec_type = {.name = "graph exec",
                                .size = sizeof(struct exec),
                                .bad_handle = CUDA_ERROR_INVALID_VALUE,
                                .finish = finish};

static CUresult exec_check(CUgraphExec handle)
{
    const struct object *exec = object_slot(&exec_type, handle);
    if (exec && !exec->live && exec->end == END_RECLAIMED)
        crash("graph exec %p died with its context; the real driver crashes here", (void *)handle);
    return object_check(&exec_type, handle);
}

static bool is_acyclic(const struct graph *graph)
{
    struct list order = {0};
    bool acyclic = graph_order(graph, &order);
    list_clear(&order);
    return acyclic;
}

static bool allows_one_exec(const struct action *action)
{
    return action->block || action_is_conditional(action);
}

static bool is_unfit_for_body(const struct action *action)
{
    return action->block || action->event || action->type == CU_GRAPH_NODE_TYPE_HOST ||
           action->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
}

static bool has_unfit_body(const struct action *action)
{
    for (size_t i = 0; i < action->bodies.count; i++)
        if (!is_acyclic(action->bodies.items[i]) ||
            graph_has(action->bodies.items[i], is_unfit_for_body))
            return true;
    return false;
}

static bool can_instantiate(const struct graph *graph)
{
    bool has_exec = graph->exec && object_survives(graph->exec, graph->exec_serial);
    return !(has_exec && graph_has(graph, allows_one_exec)) && !graph_has(graph, has_unfit_body);
}

CUresult sim_cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph,
                                         unsigned long long flags)
{
    struct context *context;
    TRY(context_current(&context));
    TRY(object_check(&graph_type, graph));
    REQUIRE(handle && is_acyclic((struct graph *)graph));
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH ||
        !can_instantiate((struct graph *)graph))
        return CUDA_ERROR_NOT_SUPPORTED;
    struct exec *exec = object_create(&exec_type, CUSHIM_SIM_GRAPH_EXEC, NULL);
    tie_to_nodes(exec, (struct graph *)graph, context);
    exec->graph = graph_clone((struct graph *)graph, BORROWED);
    exec->graph->users = 1;
    exec->flags = flags & ~(cuuint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    ((struct graph *)graph)->exec = exec;
    ((struct graph *)graph)->exec_serial = exec->object.serial;
    *handle = (CUgraphExec)exec;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                          CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    REQUIRE(parameters);
    CUresult status = sim_cuGraphInstantiateWithFlags(exec, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out =
        status == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
    return status;
}

CUresult sim_cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t *flags)
{
    REQUIRE(flags);
    TRY(exec_check(exec));
    *flags = ((struct exec *)exec)->flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphExecDestroy(CUgraphExec exec)
{
    if (exec_check(exec) != CUDA_SUCCESS)
        return invalid_free(CUSHIM_SIM_GRAPH_EXEC, CUDA_ERROR_INVALID_VALUE);
    if (((struct exec *)exec)->launched)
        object_end(exec, END_FREED);
    else
        end_with_destructors(exec);
    return CUDA_SUCCESS;
}

static void submit_graph(const struct graph *graph, struct stream *stream, CUstream handle)
{
    struct list order = {0};
    graph_order(graph, &order);
    for (size_t i = 0; i < order.count; i++) {
        const struct node *node = order.items[i];
        struct action action = node->action;
        if (action.work.type == WORK_KERNEL) {
            action.work.kernel.stream = (uintptr_t)handle;
            action.work.kernel.context = (uintptr_t)stream->context;
        }
        const struct graph *inner = action.child ? action.child : conditional_choose(&action);
        if (inner)
            submit_graph(inner, stream, handle);
        else if (action.block)
            graph_memory_launch(&action, stream);
        else if (action.event && event_check(action.event) == CUDA_SUCCESS)
            (action.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD ? event_record
                                                            : event_wait)(action.event, stream);
        else if (!node->disabled)
            stream_submit(stream, &action.work);
    }
    list_clear(&order);
}

CUresult sim_cuGraphLaunch(CUgraphExec handle, CUstream stream_handle)
{
    struct exec *exec = (struct exec *)handle;
    struct stream *stream;
    TRY(exec_check(handle));
    TRY(stream_get_uncaptured(stream_handle, &stream));
    REQUIRE(exec->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH ||
            !graph_has(exec->graph, action_is_unfreed));
    if (graph_has(exec->graph, action_finds_no_room))
        return CUDA_ERROR_OUT_OF_MEMORY;
    exec->launched = true;
    if (!fence_reached(exec->latest))
        queue_submit(stream->queue, &(struct work){WORK_WAIT, .wait = exec->latest});
    submit_graph(exec->graph, stream, stream_handle);
    exec->graph->users++;
    queue_submit(stream->queue, &(struct work){WORK_SETTLE, .settle = {put_graph, exec->graph, 0}});
    exec->latest = fence_of_queue(stream->queue);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphUpload(CUgraphExec exec, CUstream handle)
{
    struct stream *stream;
    TRY(exec_check(exec));
    return stream_get_uncaptured(handle, &stream);
}

/* The nodes go on answering to the handles of the graph that the exec was made from. */
static void adopt(struct exec *exec, const struct graph *source)
{
    struct graph *graph = graph_clone(source, BORROWED);
    graph->users = 1;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        const struct node *old = exec->graph->nodes.items[i];
        node->origin = old->origin;
        node->disabled = old->disabled;
    }
    put_graph(exec->graph, 0);
    exec->graph = graph;
}

static void compare(const struct graph *old, const struct graph *new,
                    CUgraphExecUpdateResultInfo *info)
{
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
    if (old->nodes.count != new->nodes.count || !is_acyclic(new))
        info->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; !info->result && i < new->nodes.count; i++) {
        const struct node *before = old->nodes.items[i], *after = new->nodes.items[i];
        if (before->dependencies.count != after->dependencies.count)
            info->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        else if (before->action.type != after->action.type)
            info->result = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        if (info->result)
            info->errorNode = new->nodes.items[i];
    }
}

CUresult sim_cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph,
                                  CUgraphExecUpdateResultInfo *info)
{
    struct exec *exec = (struct exec *)handle;
    REQUIRE(info);
    TRY(exec_check(handle));
    TRY(object_check(&graph_type, graph));
    compare(exec->graph, (struct graph *)graph, info);
    if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    adopt(exec, (struct graph *)graph);
    return CUDA_SUCCESS;
}

CUresult exec_node(CUgraphExec handle, CUgraphNode original, struct node **node)
{
    struct exec *exec = (struct exec *)handle;
    TRY(exec_check(handle));
    TRY(object_check(&node_type, original));
    /* A launch that is under way keeps the graph that it started with. */
    if (exec->graph->users > 1)
        adopt(exec, exec->graph);
    *node = graph_find_clone(exec->graph, (struct node *)original);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult switchable_node(CUgraphExec exec, CUgraphNode original, struct node **node)
{
    TRY(exec_node(exec, original, node));
    REQUIRE((*node)->action.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode original, unsigned int enabled)
{
    struct node *node;
    TRY(switchable_node(exec, original, &node));
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode original, unsigned int *enabled)
{
    struct node *node;
    REQUIRE(enabled);
    TRY(switchable_node(exec, original, &node));
    *enabled = !node->disabled;
    return CUDA_SUCCESS;
}
