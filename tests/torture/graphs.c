/* Graphs whose kernel, module and memory have no other owner by the time that they are launched. */
#include "torture.h"

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                          ".visible .entry peek(.param .u64 at)\n{\n"
                          ".reg .u64 %at;\n.reg .u32 %value;\n"
                          "ld.param.u64 %at, [at];\n"
                          "ld.volatile.global.u32 %value, [%at];\n"
                          "ret;\n}\n";

/* It points into itself. */
struct kernel {
    cushim_ref module;
    cushim_scope memory;
    void *arguments[1];
    CUDA_KERNEL_NODE_PARAMS node;
};

/* Another thread may release the memory at any moment. False if one has already. */
static bool begin_kernel(const struct bench *bench, struct kernel *kernel)
{
    CUmodule module;
    if (cushim_enter(pick(bench->arena, MEMORY), CUSHIM_HOLD_ONLY, &kernel->memory) != CUSHIM_OK)
        return false;
    kernel->arguments[0] = &kernel->memory.handle;
    kernel->node = one_thread_node(NULL, kernel->arguments);
    INSIST(cushim_cuModuleLoadData_owned(&module, ptx, &kernel->module));
    INSIST(cushim_cuModuleGetFunction(&kernel->node.func, module, "peek"));
    return true;
}

static void end_kernel(struct kernel *kernel)
{
    cushim_leave(&kernel->memory);
    release_somehow(kernel->module);
}

struct graph {
    CUgraph handle;
    cushim_ref ref;
    CUgraphNode node; /* its kernel's, or NULL */
};

static struct graph capture(const struct bench *bench, struct kernel *kernel)
{
    struct graph graph = {0};
    INSIST(cushim_cuStreamBeginCapture(bench->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    INSIST(cushim_cuLaunchKernel(kernel->node.func, 1, 1, 1, 1, 1, 1, 0, bench->stream,
                                 kernel->arguments, NULL));
    release_somehow(keep_data_for_work(bench->stream));
    end_kernel(kernel);
    INSIST(cushim_cuStreamEndCapture_owned(bench->stream, &graph.handle, &graph.ref));
    return graph;
}

static struct graph build(struct kernel *kernel)
{
    struct graph graph;
    INSIST(cushim_cuGraphCreate_owned(&graph.handle, 0, &graph.ref));
    INSIST(cushim_cuGraphAddKernelNode(&graph.node, graph.handle, NULL, 0, &kernel->node));
    add_node_with_data(graph.handle);
    end_kernel(kernel);
    return graph;
}

/* Leaves a clone or a parent in its place. */
static struct graph pass_on(struct graph graph)
{
    struct graph heir = {0};
    if (random_below(2)) {
        INSIST(cushim_cuGraphClone_owned(&heir.handle, graph.handle, &heir.ref));
    } else {
        INSIST(cushim_cuGraphCreate_owned(&heir.handle, 0, &heir.ref));
        INSIST(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, heir.handle, NULL, 0,
                                               graph.handle));
    }
    release_somehow(graph.ref);
    return heir;
}

static void change_kernel(const struct bench *bench, struct graph graph, CUgraphExec exec)
{
    struct kernel kernel;
    CUgraphExecUpdateResultInfo result;
    if (!graph.node || !begin_kernel(bench, &kernel))
        return;
    if (random_below(2)) {
        INSIST(cushim_cuGraphExecKernelNodeSetParams(exec, graph.node, &kernel.node));
    } else {
        INSIST(cushim_cuGraphKernelNodeSetParams(graph.node, &kernel.node));
        INSIST(cushim_cuGraphExecUpdate(exec, graph.handle, &result));
    }
    end_kernel(&kernel);
}

void make_graph_of_a_kernel(const struct bench *bench)
{
    struct kernel kernel;
    if (this_round.fails_user_objects || !cushim_cuda_has("cuFuncGetParamInfo") ||
        !begin_kernel(bench, &kernel))
        return;
    struct graph graph = random_below(2) ? capture(bench, &kernel) : build(&kernel);
    while (!random_below(3))
        graph = pass_on(graph);

    CUgraphExec exec;
    cushim_ref ref;
    INSIST(cushim_cuGraphInstantiateWithFlags_owned(&exec, graph.handle, 0, &ref));
    do {
        delay_stream(bench->stream);
        INSIST(cushim_cuGraphLaunch(exec, bench->stream));
        change_kernel(bench, graph, exec);
    } while (!random_below(3));
    release_somehow(graph.ref);
    if (random_below(2))
        shelve(bench->arena, EXECS, ref);
    else
        release_somehow(ref);
}

/* Its memory is in the allocation map from the launch until it is freed. */
void make_graph_that_allocates(const struct bench *bench)
{
    enum { SIZE = 256 };
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec exec;
    cushim_ref graph_ref, ref;
    cushim_allocation found;
    if (this_round.fails_user_objects)
        return;
    INSIST(cushim_cuStreamBeginCapture(bench->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    INSIST(cushim_cuMemAllocAsync(&memory, SIZE, bench->stream));
    INSIST(cushim_cuMemsetD8Async(memory, 0, SIZE, bench->stream));
    INSIST(cushim_cuStreamEndCapture_owned(bench->stream, &graph, &graph_ref));
    INSIST(cushim_cuGraphInstantiateWithFlags_owned(&exec, graph, 0, &ref));
    INSIST(cushim_cuGraphLaunch(exec, bench->stream));
    release_somehow(graph_ref);
    release_somehow(ref);
    OK(cushim_find_allocation(memory + SIZE - 1, &found));
    EXPECT(found.base == memory && found.ref == 0);
    free_graph_memory(memory, bench->stream);
}
