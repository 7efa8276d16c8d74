/* Conditional nodes. No kernel runs, so a condition always has its default value. */
#include "graph/graph.h"

struct graph *conditional_choose(const struct action *action)
{
    return action->chosen < action->bodies.count ? action->bodies.items[action->chosen] : NULL;
}

#if CUDA_VERSION >= 12030
enum { SWITCH = 2 }; /* CU_GRAPH_COND_TYPE_SWITCH, which older headers lack */

struct condition {
    struct object object; /* its parent is its graph */
    struct context *context;
    unsigned value;
    bool taken;
};

static struct type condition_type = {.name = "conditional handle",
                                     .size = sizeof(struct condition)};

CUresult sim_cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                            CUcontext context_handle, unsigned int value,
                                            unsigned int flags)
{
    struct context *context;
    REQUIRE(handle && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
    TRY(object_check(&graph_type, graph));
    TRY(context_get(context_handle, &context));
    struct condition *condition = object_create(&condition_type, BORROWED, graph);
    condition->context = context;
    condition->value = flags ? value : 0;
    *handle = (uintptr_t)condition;
    return CUDA_SUCCESS;
}

CUresult conditional_add(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUDA_CONDITIONAL_NODE_PARAMS *given)
{
    struct condition *condition = object_live(&condition_type, (void *)(uintptr_t)given->handle);
    struct context *context;
    TRY(context_get(given->ctx, &context));
    REQUIRE(condition && !condition->taken && condition->context == context);
    bool is_switch = (int)given->type == SWITCH;
    REQUIRE(given->size > 0 && (int)given->type <= SWITCH);
    REQUIRE(is_switch || given->size <= (given->type == CU_GRAPH_COND_TYPE_IF ? 2U : 1U));
    struct action action = {CU_GRAPH_NODE_TYPE_CONDITIONAL,
                            .chosen = is_switch ? condition->value : !condition->value};
    action_run_in(&action, context);
    TRY(node_add(handle, graph, after, count, &action));
    condition->taken = true;
    struct list *bodies = &((struct node *)*handle)->action.bodies;
    for (unsigned i = 0; i < given->size; i++)
        list_add(bodies, graph_create(BORROWED));
    given->phGraph_out = (CUgraph *)bodies->items;
    return CUDA_SUCCESS;
}
#endif
