/* The life of graphs and nodes. Graphs belong to no context. */
#include "graph/graph.h"

#include "memory/memory.h"

static void drop_graph(struct graph *graph)
{
    if (graph->capturing)
        graph->abandoned = true;
    else
        object_end(graph, END_RECLAIMED);
}

static void drop_action(struct action *action)
{
    work_drop(&action->work);
    if (action->child)
        drop_graph(action->child);
    for (size_t i = 0; i < action->bodies.count; i++)
        drop_graph(action->bodies.items[i]);
    list_clear(&action->bodies);
    if (action->block)
        block_put(action->block);
}

static void finish_node(void *self)
{
    struct node *node = self;
    drop_action(&node->action);
    list_clear(&node->dependencies);
    list_clear(&node->arguments);
}

static void finish_graph(void *self)
{
    struct graph *graph = self;
    list_clear(&graph->nodes);
    user_objects_release(graph);
}

struct type node_type = {.name = "graph node",
                         .size = sizeof(struct node),
                         .bad_handle = CUDA_ERROR_INVALID_VALUE,
                         .finish = finish_node};
struct type graph_type = {.name = "graph",
                          .size = sizeof(struct graph),
                          .bad_handle = CUDA_ERROR_INVALID_VALUE,
                          .finish = finish_graph};

CUgraphNodeType node_type_of(const struct work *work)
{
    switch (work->type) {
    case WORK_COPY:
        return CU_GRAPH_NODE_TYPE_MEMCPY;
    case WORK_FILL:
        return CU_GRAPH_NODE_TYPE_MEMSET;
    case WORK_VALUES:
        return CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    case WORK_KERNEL:
    case WORK_FAULT:
        return CU_GRAPH_NODE_TYPE_KERNEL;
    case WORK_HOST_FUNCTION:
        return CU_GRAPH_NODE_TYPE_HOST;
    default:
        return CU_GRAPH_NODE_TYPE_EMPTY;
    }
}

void action_run_in(struct action *action, struct context *context)
{
    action->context = context;
    action->life = context ? context->owner->id : 0;
}

static struct action own_copy(const struct action *action)
{
    struct action copy = *action;
    work_keep(&copy.work);
    copy.work.from_graph = true;
    if (!copy.context)
        action_run_in(&copy, this_thread->current);
    if (copy.child)
        copy.child = graph_clone(copy.child, BORROWED);
    copy.bodies = (struct list){0};
    for (size_t i = 0; i < action->bodies.count; i++)
        list_add(&copy.bodies, graph_clone(action->bodies.items[i], BORROWED));
    if (copy.block)
        copy.block->references++;
    return copy;
}

struct node *node_create(struct graph *graph, const struct action *action)
{
    struct action copy = own_copy(action);
    struct node *node = object_create(&node_type, BORROWED, graph);
    node->action = copy;
    list_add(&graph->nodes, node);
    return node;
}

void node_replace(struct node *node, const struct action *action)
{
    struct action copy = own_copy(action);
    drop_action(&node->action);
    node->action = copy;
}

struct graph *graph_create(int kind)
{
    return object_create(&graph_type, kind, NULL);
}

struct graph *graph_clone(const struct graph *original, int kind)
{
    struct graph *graph = graph_create(kind);
    for (size_t i = 0; i < original->nodes.count; i++) {
        struct node *node = original->nodes.items[i];
        node->clone = node_create(graph, &node->action);
        node->clone->origin = node->object.serial;
    }
    for (size_t i = 0; i < original->nodes.count; i++) {
        const struct node *node = original->nodes.items[i];
        for (size_t j = 0; j < node->dependencies.count; j++)
            list_add(&node->clone->dependencies,
                     ((struct node *)node->dependencies.items[j])->clone);
    }
    user_objects_share(graph, original);
    return graph;
}

static bool visit(struct node *node, uint64_t entered, uint64_t left, struct list *order)
{
    if (node->visit == entered || node->visit == left)
        return node->visit == left;
    node->visit = entered;
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (!visit(node->dependencies.items[i], entered, left, order))
            return false;
    node->visit = left;
    list_add(order, node);
    return true;
}

bool graph_order(const struct graph *graph, struct list *order)
{
    uint64_t entered = next_serial(), left = next_serial();
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!visit(graph->nodes.items[i], entered, left, order))
            return false;
    return true;
}

struct node *graph_find_clone(const struct graph *graph, const struct node *original)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (((struct node *)graph->nodes.items[i])->origin == original->object.serial)
            return graph->nodes.items[i];
    return NULL;
}

bool graph_has(const struct graph *graph, bool (*matches)(const struct action *action))
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct action *action = &((struct node *)graph->nodes.items[i])->action;
        if (matches(action) || (action->child && graph_has(action->child, matches)))
            return true;
        for (size_t j = 0; j < action->bodies.count; j++)
            if (graph_has(action->bodies.items[j], matches))
                return true;
    }
    return false;
}

bool action_is_conditional(const struct action *action)
{
    return action->bodies.count > 0;
}

CUresult nodes_check(const struct graph *graph, const CUgraphNode *nodes, size_t count)
{
    REQUIRE(nodes || count == 0);
    for (size_t i = 0; i < count; i++) {
        const struct object *node = object_live(&node_type, nodes[i]);
        REQUIRE(node && node->parent == &graph->object);
    }
    return CUDA_SUCCESS;
}

void nodes_merge(struct list *list, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!list_has(list, nodes[i]))
            list_add(list, nodes[i]);
}

CUresult sim_cuGraphCreate(CUgraph *graph, unsigned int flags)
{
    REQUIRE(graph && flags == 0);
    *graph = (CUgraph)graph_create(CUSHIM_SIM_GRAPH);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphClone(CUgraph *clone, CUgraph original)
{
    REQUIRE(clone);
    TRY(object_check(&graph_type, original));
    if (graph_has((struct graph *)original, action_is_conditional))
        return CUDA_ERROR_NOT_SUPPORTED;
    *clone = (CUgraph)graph_clone((struct graph *)original, CUSHIM_SIM_GRAPH);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphDestroy(CUgraph handle)
{
    struct graph *graph = object_live(&graph_type, handle);
    if (!graph || graph->object.kind == BORROWED || graph->moved)
        return invalid_free(CUSHIM_SIM_GRAPH, CUDA_ERROR_INVALID_VALUE);
    if (graph->capturing)
        return CUDA_ERROR_ILLEGAL_STATE;
    object_end(graph, END_FREED);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
    REQUIRE(node);
    TRY(object_check(&node_type, original));
    TRY(object_check(&graph_type, clone));
    *node = (CUgraphNode)graph_find_clone((struct graph *)clone, (struct node *)original);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_cuGraphNodeGetContainingGraph(CUgraphNode node, CUgraph *graph)
{
    REQUIRE(graph);
    TRY(object_check(&node_type, node));
    *graph = (CUgraph)((struct object *)node)->parent;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphDestroyNode(CUgraphNode handle)
{
    struct node *node = (struct node *)handle;
    TRY(object_check(&node_type, node));
    struct graph *graph = (struct graph *)node->object.parent;
    REQUIRE(!node->action.block);
    if (graph->capturing)
        return CUDA_ERROR_NOT_SUPPORTED;
    list_remove(&graph->nodes, node);
    for (size_t i = 0; i < graph->nodes.count; i++)
        list_remove(&((struct node *)graph->nodes.items[i])->dependencies, node);
    object_end(node, END_FREED);
    return CUDA_SUCCESS;
}
