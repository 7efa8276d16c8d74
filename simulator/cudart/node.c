/* The nodes whose parameters differ from the driver's: kernels, copies and fills. */
#include "cudart.h"

#include <string.h>

/* call_begin has seen to it that there is one. */
static CUcontext current(void)
{
    CUcontext context = NULL;
    (void)CU(cuCtxGetCurrent)(&context);
    return context;
}

static cudaError_t kernel_for_driver(const struct cudaKernelNodeParams *given,
                                     CUDA_KERNEL_NODE_PARAMS *kernel)
{
    REQUIRE(given);
    dim3 grid = given->gridDim, block = given->blockDim;
    *kernel = (CUDA_KERNEL_NODE_PARAMS){given->func,
                                        grid.x,
                                        grid.y,
                                        grid.z,
                                        block.x,
                                        block.y,
                                        block.z,
                                        given->sharedMemBytes,
                                        given->kernelParams,
                                        given->extra,
                                        NULL,
                                        current()};
    return function_of_kernel(given->func, &(CUfunction){NULL});
}

cudaError_t sim_cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(kernel_for_driver(given, &kernel));
    return CU(cuGraphAddKernelNode_v2)(node, graph, after, count, &kernel);
}

cudaError_t sim_cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(kernel_for_driver(given, &kernel));
    return CU(cuGraphKernelNodeSetParams_v2)(node, &kernel);
}

cudaError_t sim_cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(kernel_for_driver(given, &kernel));
    return CU(cuGraphExecKernelNodeSetParams_v2)(exec, node, &kernel);
}

/* The runtime answers only for the kernels that nvcc has registered with it. */
cudaError_t sim_cudaGraphKernelNodeGetParams(cudaGraphNode_t node,
                                             struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    REQUIRE(given);
    TRY(CU(cuGraphKernelNodeGetParams_v2)(node, &kernel));
    return cudaErrorInvalidDeviceFunction;
}

cudaError_t sim_cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D copy;
    TRY(copy_for_driver(given, &copy));
    return CU(cuGraphAddMemcpyNode)(node, graph, after, count, &copy, current());
}

cudaError_t sim_cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
                                             const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D copy;
    TRY(copy_for_driver(given, &copy));
    return CU(cuGraphMemcpyNodeSetParams)(node, &copy);
}

cudaError_t sim_cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D copy;
    TRY(copy_for_driver(given, &copy));
    return CU(cuGraphExecMemcpyNodeSetParams)(exec, node, &copy, current());
}

/* The simulated driver gives each side by its first byte, and refuses where it cannot. */
cudaError_t sim_cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D copy = {0};
    REQUIRE(given);
    TRY(CU(cuGraphMemcpyNodeGetParams)(node, &copy));
    *given = (struct cudaMemcpy3DParms){
        .srcPtr = {(void *)(uintptr_t)copy.srcDevice, copy.srcPitch, 0, copy.srcHeight},
        .dstPtr = {(void *)(uintptr_t)copy.dstDevice, copy.dstPitch, 0, copy.dstHeight},
        .extent = {copy.WidthInBytes, copy.Height, copy.Depth},
        .kind = cudaMemcpyDefault};
    return cudaSuccess;
}

static struct cudaMemcpy3DParms row(void *to, const void *from, size_t size,
                                    enum cudaMemcpyKind kind)
{
    return (struct cudaMemcpy3DParms){.srcPtr.ptr = (void *)(uintptr_t)from,
                                      .dstPtr.ptr = to,
                                      .extent = {size, 1, 1},
                                      .kind = kind};
}

cudaError_t sim_cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                         const cudaGraphNode_t *after, size_t count, void *to,
                                         const void *from, size_t size, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms copy = row(to, from, size, kind);
    return sim_cudaGraphAddMemcpyNode(node, graph, after, count, &copy);
}

cudaError_t sim_cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *to, const void *from,
                                               size_t size, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms copy = row(to, from, size, kind);
    return sim_cudaGraphMemcpyNodeSetParams(node, &copy);
}

cudaError_t sim_cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                   void *to, const void *from, size_t size,
                                                   enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms copy = row(to, from, size, kind);
    return sim_cudaGraphExecMemcpyNodeSetParams(exec, node, &copy);
}

/* A fill's parameters have the driver's layout. */
cudaError_t sim_cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       const struct cudaMemsetParams *fill)
{
    return CU(cuGraphAddMemsetNode)(node, graph, after, count, (const void *)fill, current());
}

cudaError_t sim_cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const struct cudaMemsetParams *fill)
{
    return CU(cuGraphExecMemsetNodeSetParams)(exec, node, (const void *)fill, current());
}

#if CUDART_VERSION >= 12020
/* Each kind of node but these two has the driver's layout. */
static cudaError_t any_for_driver(const struct cudaGraphNodeParams *given, CUgraphNodeParams *any)
{
    _Static_assert(sizeof *given == sizeof *any, "they are copied as they are");
    REQUIRE(given);
    memcpy(any, given, sizeof *any);
    if (given->type == cudaGraphNodeTypeKernel) {
        any->kernel.kern = NULL;
        any->kernel.ctx = current();
        return function_of_kernel(given->kernel.func, &(CUfunction){NULL});
    }
    if (given->type == cudaGraphNodeTypeMemcpy) {
        any->memcpy.copyCtx = current();
        return copy_for_driver(&given->memcpy.copyParams, &any->memcpy.copyParams);
    }
    return cudaSuccess;
}

static cudaError_t add(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                       const void *edges, size_t count, struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams any;
    TRY(any_for_driver(given, &any));
#if CUDART_VERSION >= 12030
    TRY(CU(cuGraphAddNode_v2)(node, graph, after, edges, count, &any));
#else
    (void)edges;
    TRY(CU(cuGraphAddNode)(node, graph, after, count, &any));
#endif
    /* An allocation's address and a conditional's bodies come back in it. */
    if (given->type != cudaGraphNodeTypeKernel && given->type != cudaGraphNodeTypeMemcpy &&
        memcmp(given->reserved1, any.reserved1, sizeof any.reserved1) != 0)
        memcpy(given, &any, sizeof any);
    return cudaSuccess;
}

#if CUDART_VERSION < 13000
cudaError_t sim_cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                 const cudaGraphNode_t *after, size_t count,
                                 struct cudaGraphNodeParams *given)
{
    return add(node, graph, after, NULL, count, given);
}
#else
#define sim_cudaGraphAddNode_v2 sim_cudaGraphAddNode
#endif

#if CUDART_VERSION >= 12030
cudaError_t sim_cudaGraphAddNode_v2(cudaGraphNode_t *node, cudaGraph_t graph,
                                    const cudaGraphNode_t *after, const cudaGraphEdgeData *edges,
                                    size_t count, struct cudaGraphNodeParams *given)
{
    return add(node, graph, after, edges, count, given);
}

cudaError_t sim_cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle,
                                                 cudaGraph_t graph, unsigned value, unsigned flags)
{
    return CU(cuGraphConditionalHandleCreate)((CUgraphConditionalHandle *)handle, graph, current(),
                                              value, flags);
}
#endif

cudaError_t sim_cudaGraphNodeSetParams(cudaGraphNode_t node, struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams any;
    TRY(any_for_driver(given, &any));
    return CU(cuGraphNodeSetParams)(node, &any);
}

cudaError_t sim_cudaGraphExecNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                           struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams any;
    TRY(any_for_driver(given, &any));
    return CU(cuGraphExecNodeSetParams)(exec, node, &any);
}
#endif

#if CUDART_VERSION >= 13020
cudaError_t sim_cudaGraphNodeGetParams(cudaGraphNode_t node, struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams any = {0};
    REQUIRE(given);
    TRY(CU(cuGraphNodeGetParams)(node, &any));
    if (any.type == CU_GRAPH_NODE_TYPE_KERNEL || any.type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return cudaErrorNotSupported;
    memcpy(given, &any, sizeof any);
    return cudaSuccess;
}
#endif
