/* The older ABI versions of graph functions whose arguments differ from the current ones. */
#include "graph/graph.h"

#include <string.h>

/* The current structure begins with the fields of the first. */
static CUDA_KERNEL_NODE_PARAMS widened(const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    CUDA_KERNEL_NODE_PARAMS wide = {0};
    memcpy(&wide, kernel, sizeof *kernel);
    return wide;
}

CUresult sim_cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    REQUIRE(kernel);
    CUDA_KERNEL_NODE_PARAMS wide = widened(kernel);
    return sim_cuGraphAddKernelNode_v2(node, graph, after, count, &wide);
}

CUresult sim_cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    REQUIRE(kernel);
    CUDA_KERNEL_NODE_PARAMS wide = widened(kernel);
    return sim_cuGraphKernelNodeSetParams_v2(node, &wide);
}

CUresult sim_cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    REQUIRE(kernel);
    CUDA_KERNEL_NODE_PARAMS wide = widened(kernel);
    return sim_cuGraphExecKernelNodeSetParams_v2(exec, node, &wide);
}

CUresult sim_cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log,
                                   size_t room)
{
    if (failed)
        *failed = NULL;
    if (log && room)
        *log = '\0';
    return sim_cuGraphInstantiateWithFlags(exec, graph, 0);
}

CUresult sim_cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *failed,
                               CUgraphExecUpdateResult *result)
{
    REQUIRE(failed && result);
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult status = sim_cuGraphExecUpdate_v2(exec, graph, &info);
    *failed = info.errorNode;
    *result = info.result;
    return status;
}

CUresult sim_cuStreamBeginCapture(CUstream stream)
{
    return sim_cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}
