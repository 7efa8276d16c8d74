/* Listing a graph's nodes and edges, and changing the edges. Only plain edges are modelled. */
#include "graph/graph.h"

#include <string.h>

/* Without an array, only the count is given. An array's surplus places become NULL. */
static CUresult hand_out(const struct list *list, CUgraphNode *nodes, size_t *count)
{
    REQUIRE(count);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < list->count ? list->items[i] : NULL;
    if (!nodes || *count > list->count)
        *count = list->count;
    return CUDA_SUCCESS;
}

/* The nodes that depend on `dependency`, or for NULL on nothing. */
static CUresult hand_out_dependents(const struct graph *graph, const struct node *dependency,
                                    CUgraphNode *nodes, size_t *count)
{
    struct list found = {0};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        if (dependency ? list_has(&node->dependencies, dependency) : node->dependencies.count == 0)
            list_add(&found, node);
    }
    CUresult status = hand_out(&found, nodes, count);
    list_clear(&found);
    return status;
}

CUresult sim_cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    TRY(object_check(&graph_type, graph));
    return hand_out(&((struct graph *)graph)->nodes, nodes, count);
}

CUresult sim_cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    TRY(object_check(&graph_type, graph));
    return hand_out_dependents((struct graph *)graph, NULL, nodes, count);
}

CUresult sim_cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    TRY(object_check(&node_type, node));
    return hand_out(&((struct node *)node)->dependencies, nodes, count);
}

CUresult sim_cuGraphNodeGetDependentNodes(CUgraphNode handle, CUgraphNode *nodes, size_t *count)
{
    const struct node *node = (struct node *)handle;
    TRY(object_check(&node_type, node));
    return hand_out_dependents((struct graph *)node->object.parent, node, nodes, count);
}

CUresult sim_cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    TRY(object_check(&graph_type, graph));
    REQUIRE(count && !from == !to);
    const struct list *nodes = &((struct graph *)graph)->nodes;
    struct list sources = {0}, targets = {0};
    for (size_t i = 0; i < nodes->count; i++) {
        struct node *node = nodes->items[i];
        for (size_t j = 0; j < node->dependencies.count; j++) {
            list_add(&sources, node->dependencies.items[j]);
            list_add(&targets, node);
        }
    }
    hand_out(&sources, from, &(size_t){*count});
    hand_out(&targets, to, count);
    list_clear(&sources);
    list_clear(&targets);
    return CUDA_SUCCESS;
}

static CUresult change(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count,
                       bool add)
{
    TRY(object_check(&graph_type, graph));
    TRY(nodes_check((struct graph *)graph, from, count));
    TRY(nodes_check((struct graph *)graph, to, count));
    for (size_t i = 0; i < count; i++)
        REQUIRE(from[i] != to[i] &&
                list_has(&((struct node *)to[i])->dependencies, from[i]) != add);
    for (size_t i = 0; i < count; i++) {
        if (add)
            nodes_merge(&((struct node *)to[i])->dependencies, &from[i], 1);
        else
            list_remove(&((struct node *)to[i])->dependencies, from[i]);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                    size_t count)
{
    return change(graph, from, to, count, true);
}

CUresult sim_cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from,
                                       const CUgraphNode *to, size_t count)
{
    return change(graph, from, to, count, false);
}

#if CUDA_VERSION >= 12030
CUresult edges_check_plain(const CUgraphEdgeData *edges, size_t count)
{
    for (size_t i = 0; edges && i < count; i++)
        if (edges[i].type || edges[i].from_port || edges[i].to_port)
            return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult all_plain(const CUgraphNode *nodes, CUgraphEdgeData *edges, size_t count)
{
    REQUIRE(nodes || !edges);
    if (edges)
        memset(edges, 0, count * sizeof *edges);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                                CUgraphEdgeData *edges, size_t *count)
{
    TRY(sim_cuGraphGetEdges(graph, from, to, count));
    return all_plain(from, edges, *count);
}

CUresult sim_cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *nodes,
                                           CUgraphEdgeData *edges, size_t *count)
{
    TRY(sim_cuGraphNodeGetDependencies(node, nodes, count));
    return all_plain(nodes, edges, *count);
}

CUresult sim_cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode *nodes,
                                             CUgraphEdgeData *edges, size_t *count)
{
    TRY(sim_cuGraphNodeGetDependentNodes(node, nodes, count));
    return all_plain(nodes, edges, *count);
}

CUresult sim_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                       const CUgraphNode *to, const CUgraphEdgeData *edges,
                                       size_t count)
{
    TRY(edges_check_plain(edges, count));
    return change(graph, from, to, count, true);
}

CUresult sim_cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                          const CUgraphNode *to, const CUgraphEdgeData *edges,
                                          size_t count)
{
    TRY(edges_check_plain(edges, count));
    return change(graph, from, to, count, false);
}
#endif
