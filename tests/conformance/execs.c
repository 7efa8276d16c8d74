/* Which contexts a graph exec dies with. Each graph here is built in `home` and instantiated in
 * `visitor`. The only sign of an exec's death is that destroying it crashes. */
#include "conformance.h"

#include <malloc.h>
#include <signal.h>

static CUcontext home, visitor;
static atomic_int calls;

static void add_kernel(CUgraph graph)
{
    CUDA_KERNEL_NODE_PARAMS kernel =
        one_thread_node(test_kernel("spin"), (void *[]){&(uint64_t){7}});
    CUcontext loaded_in = current_context();
    CUgraphNode node;
    OK(RAW(cuCtxPushCurrent)(visitor));
    OK(RAW(cuGraphAddKernelNode)(&node, graph, NULL, 0, &kernel));
    OK(RAW(cuCtxPopCurrent)(NULL));
    OK(RAW(cuGraphKernelNodeGetParams)(node, &kernel));
    EXPECT_EQ(kernel.ctx, loaded_in);
    EXPECT_EQ(*(uint64_t *)kernel.kernelParams[0], 7);
}

static void add_host_function(CUgraph graph)
{
    CUDA_HOST_NODE_PARAMS host = {count_call, &calls};
    OK(RAW(cuGraphAddHostNode)(&(CUgraphNode){NULL}, graph, NULL, 0, &host));
}

static void add_child(CUgraph graph, CUgraph child)
{
    OK(RAW(cuGraphAddChildGraphNode)(&(CUgraphNode){NULL}, graph, NULL, 0, child));
}

static void add_captured_fill(CUgraph graph)
{
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr pooled;
    CUgraph child;
    OK(RAW(cuMemAllocAsync)(&pooled, 16, stream));
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuMemsetD8Async)(pooled, 0, 16, stream));
    OK(RAW(cuStreamEndCapture)(stream, &child));
    add_child(graph, child);
}

static void add_fill_for_visitor(CUgraph graph)
{
    CUDA_MEMSET_NODE_PARAMS fill = {
        .dst = allocate(16), .elementSize = 1, .width = 16, .height = 1};
    OK(RAW(cuCtxSetCurrent)(visitor));
    OK(RAW(cuGraphAddMemsetNode)(&(CUgraphNode){NULL}, graph, NULL, 0, &fill, visitor));
}

static void add_kernel_and_host_function(CUgraph graph)
{
    add_kernel(graph);
    add_host_function(graph);
}

static void add_kernels_of_both(CUgraph graph)
{
    add_kernel(graph);
    OK(RAW(cuCtxSetCurrent)(visitor));
    add_kernel(graph);
}

static void add_empty(CUgraph graph)
{
    OK(RAW(cuGraphAddEmptyNode)(&(CUgraphNode){NULL}, graph, NULL, 0));
}

static const struct {
    const char *name;
    void (*build)(CUgraph);
    bool dies_with_home, dies_with_visitor;
} graphs[] = {
    {"a kernel", add_kernel, true, false},
    {"a captured fill", add_captured_fill, true, false},
    {"an added fill", add_fill_for_visitor, true, false},
    {"a host function", add_host_function, false, true},
    {"a kernel and a host function", add_kernel_and_host_function, true, true},
    {"kernels of both", add_kernels_of_both, true, true},
    {"an empty node", add_empty, false, false},
};

INHERITED static int chosen;
INHERITED static bool ends_home;

static void destroy_context_then_exec(void)
{
    CUgraph graph;
    CUgraphExec exec;
#ifdef M_PERTURB
    mallopt(M_PERTURB, 0xa5); /* so that the driver's use after free always shows */
#endif
    visitor = create_context();
    home = create_context();
    OK(RAW(cuGraphCreate)(&graph, 0));
    graphs[chosen].build(graph);
    OK(RAW(cuCtxSetCurrent)(visitor));
    OK(RAW(cuGraphInstantiate)(&exec, graph, 0));
    OK(RAW(cuCtxDestroy)(ends_home ? home : visitor));
    OK(RAW(cuCtxSetCurrent)(ends_home ? visitor : home));
    OK(RAW(cuGraphExecDestroy)(exec));
    _Exit(0);
}

TEST(an_exec_dies_with_each_context_that_its_nodes_run_in, .repeat = 2 * LENGTH(graphs))
{
    chosen = _i / 2;
    ends_home = _i % 2;
    subject = graphs[chosen].name;
    int status = run_apart(destroy_context_then_exec);
    if (ends_home ? graphs[chosen].dies_with_home : graphs[chosen].dies_with_visitor)
        EXPECT_MSG(status == -SIGABRT || (status == -SIGSEGV && !sim), "status %d", status);
    else
        EXPECT_EQ(status, 0);
}
