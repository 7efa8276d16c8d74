/* Adding, changing and reading nodes. Each call turns its parameters into an action first. */
#include "code/code.h"
#include "graph/graph.h"
#include "memory/memory.h"

static CUresult host_action(const CUDA_HOST_NODE_PARAMS *host, struct action *action)
{
    REQUIRE(host && host->fn);
    *action = (struct action){CU_GRAPH_NODE_TYPE_HOST,
                              .work = {WORK_HOST_FUNCTION, .host = {host->fn, host->userData}}};
    return CUDA_SUCCESS;
}

void action_set_kernel(struct action *action, const CUDA_KERNEL_NODE_PARAMS *kernel,
                       struct context *context)
{
    action->function = kernel->func ? kernel->func : (CUfunction)kernel->kern;
    const struct object *function = (struct object *)action->function;
    struct context *loaded_in =
        function->type == &function_type ? ((struct module *)function->parent)->context : NULL;
    action_run_in(action,
                  loaded_in && (!context || context->owner != loaded_in) ? loaded_in : context);
}

static CUresult kernel_action(const CUDA_KERNEL_NODE_PARAMS *kernel, struct action *action)
{
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_KERNEL};
    TRY(launch_work(kernel, &action->work));
    action_set_kernel(action, kernel, object_live(&context_type, kernel->ctx));
    return CUDA_SUCCESS;
}

static CUresult copy_action(const CUDA_MEMCPY3D *copy, struct action *action)
{
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_MEMCPY};
    return copy_work(copy, &action->work);
}

static CUresult fill_action(const CUDA_MEMSET_NODE_PARAMS *fill, struct action *action)
{
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_MEMSET};
    TRY(fill_work(fill, &action->work));
    const struct allocation *target = allocation_holding(fill->dst);
    action_run_in(action, target ? target->context : NULL);
    return CUDA_SUCCESS;
}

static CUresult values_action(const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch, struct action *action)
{
    REQUIRE(batch);
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
    action_run_in(action, object_live(&context_type, batch->ctx));
    return values_work(batch->paramArray, batch->count, batch->flags, &action->work);
}

static CUresult child_action(CUgraph child, struct action *action)
{
    *action = (struct action){CU_GRAPH_NODE_TYPE_GRAPH, .child = (struct graph *)child};
    TRY(object_check(&graph_type, child));
    return graph_has(action->child, action_is_conditional) ? CUDA_ERROR_NOT_SUPPORTED
                                                           : CUDA_SUCCESS;
}

static CUresult event_action(CUgraphNodeType type, CUevent event, struct action *action)
{
    *action = (struct action){type, .event = event};
    return event_check(event);
}

CUresult node_add(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                  const struct action *action)
{
    REQUIRE(handle);
    TRY(object_check(&graph_type, graph));
    TRY(nodes_check((struct graph *)graph, after, count));
    struct node *node = node_create((struct graph *)graph, action);
    nodes_merge(&node->dependencies, after, count);
    *handle = (CUgraphNode)node;
    return CUDA_SUCCESS;
}

static CUresult node_check(CUgraphNode node, CUgraphNodeType type)
{
    TRY(object_check(&node_type, node));
    REQUIRE(((struct node *)node)->action.type == type);
    return CUDA_SUCCESS;
}

static CUresult set(CUgraphNode node, const struct action *action)
{
    TRY(node_check(node, action->type));
    node_replace((struct node *)node, action);
    return CUDA_SUCCESS;
}

static CUresult set_in_exec(CUgraphExec exec, CUgraphNode original, const struct action *action)
{
    struct node *node;
    TRY(exec_node(exec, original, &node));
    return set((CUgraphNode)node, action);
}

CUresult sim_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    REQUIRE(type);
    TRY(object_check(&node_type, node));
    *type = ((struct node *)node)->action.type;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count)
{
    return node_add(node, graph, after, count, &(struct action){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult sim_cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, const CUDA_HOST_NODE_PARAMS *host)
{
    struct action action;
    TRY(host_action(host, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *host)
{
    struct action action;
    TRY(host_action(host, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                          const CUDA_HOST_NODE_PARAMS *host)
{
    struct action action;
    TRY(host_action(host, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct action action;
    TRY(kernel_action(kernel, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct action action;
    TRY(kernel_action(kernel, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                               const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct action action;
    TRY(kernel_action(kernel, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, const CUDA_MEMCPY3D *copy, CUcontext context)
{
    (void)context;
    struct action action;
    TRY(copy_action(copy, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    struct action action;
    TRY(copy_action(copy, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_MEMCPY3D *copy, CUcontext context)
{
    (void)context;
    struct action action;
    TRY(copy_action(copy, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, const CUDA_MEMSET_NODE_PARAMS *fill,
                                  CUcontext context)
{
    (void)context;
    struct action action;
    TRY(fill_action(fill, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    struct action action;
    TRY(fill_action(fill, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    (void)context;
    struct action action;
    TRY(fill_action(fill, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddBatchMemOpNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    struct action action;
    TRY(values_action(batch, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphBatchMemOpNodeSetParams(CUgraphNode node,
                                            const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    struct action action;
    TRY(values_action(batch, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecBatchMemOpNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    struct action action;
    TRY(values_action(batch, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, CUgraph child)
{
    struct action action;
    TRY(child_action(child, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
    struct action action;
    TRY(child_action(child, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, CUevent event)
{
    struct action action;
    TRY(event_action(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event)
{
    struct action action;
    TRY(event_action(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event)
{
    struct action action;
    TRY(event_action(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, CUevent event)
{
    struct action action;
    TRY(event_action(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event)
{
    struct action action;
    TRY(event_action(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event)
{
    struct action action;
    TRY(event_action(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *host)
{
    REQUIRE(host);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_HOST));
    const struct action *action = &((struct node *)node)->action;
    *host = (CUDA_HOST_NODE_PARAMS){action->work.host.function, action->work.host.data};
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphKernelNodeGetParams_v2(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *kernel)
{
    REQUIRE(kernel);
    TRY(node_check(handle, CU_GRAPH_NODE_TYPE_KERNEL));
    struct node *node = (struct node *)handle;
    cushim_sim_launch *launch = &node->action.work.kernel;
    CUfunction function = node->action.function;
    struct operands *operands = node->action.work.operands;
    REQUIRE(operands);
    bool is_kernel = object_slot(&kernel_type, function) != NULL;
    const struct function *live = object_live(is_kernel ? &kernel_type : &function_type, function);
    /* After an unload, the handle may be another function's. */
    if (live && live->lifetime != operands->lifetimes.items[0])
        live = NULL;
    /* Another thread may be reading an earlier answer, so what still holds is not written again. */
    size_t count = live ? live->declaration->parameter_count : 0;
    for (size_t i = 0; i < count; i++) {
        void *argument = operands->bytes + live->declaration->parameters[i].offset;
        if (i == node->arguments.count)
            list_add(&node->arguments, argument);
        else if (node->arguments.items[i] != argument)
            node->arguments.items[i] = argument;
    }
    *kernel = (CUDA_KERNEL_NODE_PARAMS){function,
                                        launch->grid[0],
                                        launch->grid[1],
                                        launch->grid[2],
                                        launch->block[0],
                                        launch->block[1],
                                        launch->block[2],
                                        launch->shared_bytes,
                                        node->arguments.items,
                                        NULL,
                                        is_kernel ? (CUkernel)function : NULL,
                                        (CUcontext)node->action.context};
    return CUDA_SUCCESS;
}

/* Each side is given by its first byte, whichever offsets it was named with. */
CUresult sim_cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *copy)
{
    REQUIRE(copy);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_MEMCPY));
    const struct work *work = &((struct node *)node)->action.work;
    const struct rows *to = &work->copy.to, *from = &work->copy.from;
    if (!work->given.to.address || !work->given.from.address)
        return CUDA_ERROR_NOT_SUPPORTED;
    *copy = (CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = work->given.from.address,
        .srcPitch = from->row_pitch,
        .srcHeight = from->row_pitch ? from->layer_pitch / from->row_pitch : 0,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = work->given.to.address,
        .dstPitch = to->row_pitch,
        .dstHeight = to->row_pitch ? to->layer_pitch / to->row_pitch : 0,
        .WidthInBytes = work->copy.extent.width,
        .Height = work->copy.extent.height,
        .Depth = work->copy.extent.depth,
    };
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *fill)
{
    REQUIRE(fill);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_MEMSET));
    const struct work *work = &((struct node *)node)->action.work;
    *fill = (CUDA_MEMSET_NODE_PARAMS){work->given.to.address,
                                      work->fill.to.row_pitch,
                                      work->fill.value,
                                      work->fill.element_size,
                                      work->fill.extent.width / work->fill.element_size,
                                      work->fill.extent.height};
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    REQUIRE(batch);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP));
    const struct action *action = &((struct node *)node)->action;
    struct operands *operands = action->work.operands;
    *batch = (CUDA_BATCH_MEM_OP_NODE_PARAMS){(CUcontext)action->context,
                                             (unsigned)(operands->size / sizeof *batch->paramArray),
                                             (void *)operands->bytes, 0};
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    REQUIRE(child);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_GRAPH));
    const struct action *action = &((struct node *)node)->action;
    *child = (CUgraph)action->child;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent *event)
{
    REQUIRE(event);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD));
    const struct action *action = &((struct node *)node)->action;
    *event = action->event;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent *event)
{
    REQUIRE(event);
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT));
    const struct action *action = &((struct node *)node)->action;
    *event = action->event;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                    size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *memory)
{
    REQUIRE(memory && memory->bytesize > 0 &&
            memory->poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    TRY(device_check(memory->poolProps.location.id));
    struct action action = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .size = memory->bytesize};
    action.block = block_plan(action.size, memory->poolProps.location.id);
    if (!action.block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = node_add(node, graph, after, count, &action);
    if (status == CUDA_SUCCESS)
        memory->dptr = action.block->address;
    block_put(action.block);
    return status;
}

CUresult sim_cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count, CUdeviceptr address)
{
    struct block *block = block_find(address, 1);
    REQUIRE(block && block->address == address && block->references > 0);
    REQUIRE(!block->allocation || allocation_is(block->allocation, CUSHIM_SIM_GRAPH_MEMORY));
    return node_add(node, graph, after, count,
                    &(struct action){CU_GRAPH_NODE_TYPE_MEM_FREE, .block = block});
}

#if CUDA_VERSION >= 12020
static CUresult any_action(const CUgraphNodeParams *any, struct action *action)
{
    REQUIRE(any);
    const CUDA_KERNEL_NODE_PARAMS_v3 *k = &any->kernel;
    const CUDA_MEMSET_NODE_PARAMS_v2 *f = &any->memset;
    switch (any->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        *action = (struct action){.type = any->type};
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_HOST:
        return host_action(&(CUDA_HOST_NODE_PARAMS){any->host.fn, any->host.userData}, action);
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return kernel_action(&(CUDA_KERNEL_NODE_PARAMS){k->func, k->gridDimX, k->gridDimY,
                                                        k->gridDimZ, k->blockDimX, k->blockDimY,
                                                        k->blockDimZ, k->sharedMemBytes,
                                                        k->kernelParams, k->extra, k->kern, k->ctx},
                             action);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return copy_action(&any->memcpy.copyParams, action);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return fill_action(&(CUDA_MEMSET_NODE_PARAMS){f->dst, f->pitch, f->value, f->elementSize,
                                                      f->width, f->height},
                           action);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return values_action(&(CUDA_BATCH_MEM_OP_NODE_PARAMS){any->memOp.ctx, any->memOp.count,
                                                              any->memOp.paramArray,
                                                              any->memOp.flags},
                             action);
    case CU_GRAPH_NODE_TYPE_GRAPH:
#if CUDA_VERSION >= 12090
        if (any->graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE)
            return CUDA_ERROR_NOT_SUPPORTED;
#endif
        return child_action(any->graph.graph, action);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return event_action(any->type, any->eventRecord.event, action);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return event_action(any->type, any->eventWait.event, action);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

#if CUDA_VERSION >= 12090
static CUresult move_child(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                           CUgraph handle)
{
    struct graph *child = object_live(&graph_type, handle);
    REQUIRE(child && handle != graph && child->object.kind != BORROWED && !child->moved &&
            !child->capturing);
    TRY(node_add(node, graph, after, count, &(struct action){.type = CU_GRAPH_NODE_TYPE_GRAPH}));
    ((struct node *)*node)->action.child = child;
    child->moved = true;
    return CUDA_SUCCESS;
}
#endif

CUresult sim_cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                            size_t count, CUgraphNodeParams *any)
{
#if CUDA_VERSION >= 12090
    if (any && any->type == CU_GRAPH_NODE_TYPE_GRAPH &&
        any->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
        return move_child(node, graph, after, count, any->graph.graph);
#endif
#if CUDA_VERSION >= 12030
    if (any && any->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return conditional_add(node, graph, after, count, &any->conditional);
#endif
    if (any && any->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        return sim_cuGraphAddMemFreeNode(node, graph, after, count, any->free.dptr);
    if (any && any->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        CUDA_MEM_ALLOC_NODE_PARAMS memory = {.poolProps = any->alloc.poolProps,
                                             .bytesize = any->alloc.bytesize};
        TRY(sim_cuGraphAddMemAllocNode(node, graph, after, count, &memory));
        any->alloc.dptr = memory.dptr;
        return CUDA_SUCCESS;
    }
    struct action action;
    TRY(any_action(any, &action));
    return node_add(node, graph, after, count, &action);
}

CUresult sim_cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *any)
{
    struct action action;
    TRY(any_action(any, &action));
    return set(node, &action);
}

CUresult sim_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *any)
{
    struct action action;
    TRY(any_action(any, &action));
    return set_in_exec(exec, node, &action);
}

CUresult sim_cuGraphNodeGetParams(CUgraphNode node, CUgraphNodeParams *any)
{
    REQUIRE(any);
    TRY(object_check(&node_type, node));
    const struct action *action = &((struct node *)node)->action;
    if (action->type != CU_GRAPH_NODE_TYPE_HOST && action->type != CU_GRAPH_NODE_TYPE_EMPTY)
        return CUDA_ERROR_NOT_SUPPORTED;
    *any = (CUgraphNodeParams){.type = action->type};
    any->host.fn = action->work.host.function;
    any->host.userData = action->work.host.data;
    return CUDA_SUCCESS;
}
#endif

#if CUDA_VERSION >= 12030
CUresult sim_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                               const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *any)
{
    TRY(edges_check_plain(edges, count));
    return sim_cuGraphAddNode(node, graph, after, count, any);
}
#endif
