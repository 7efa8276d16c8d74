/* Memory that a graph allocates. Its nodes keep the address, each launch allocates it anew, and
 * one lifetime serves all launches: it starts and ends again in stream order. */
#include "memory/memory.h"
#include "graph/graph.h"

void graph_memory_end_capture(const struct graph *graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct block *block = ((struct node *)graph->nodes.items[i])->action.block;
        if (block && block->allocation && block->allocation->planned)
            object_end(block->allocation, END_RECLAIMED);
    }
}

static void reach_node(void *subject, uint64_t allocates)
{
    struct lifetime *lifetime = subject;
    if (allocates)
        lifetime->ended_by = NULL;
    else
        lifetime_end(lifetime, "cuGraphLaunch");
    lifetime_put(lifetime);
}

void graph_memory_launch(const struct action *action, struct stream *stream)
{
    struct block *block = action->block;
    bool allocates = action->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    if (block->allocation)
        lifetime_put(allocation_end_in_order(block->allocation));
    if (allocates) {
        block->references++;
        allocation_create(CUSHIM_SIM_GRAPH_MEMORY, block, action->size, NULL);
    }
    if (block->lifetime)
        queue_submit(
            stream->queue,
            &(struct work){WORK_SETTLE,
                           .settle = {reach_node, lifetime_get(block->lifetime), allocates}});
}

bool action_is_unfreed(const struct action *action)
{
    return action->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && action->block->allocation;
}

bool action_finds_no_room(const struct action *action)
{
    return action->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !block_pay(action->block);
}
