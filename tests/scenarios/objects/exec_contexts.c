/* An exec dies with the contexts that its nodes run in, whichever was current when it was made.
 * Here the nodes are of `home`, and `visitor` is current. */
#include "fixture.h"

static CUcontext home, visitor;
static cushim_ref home_ref, visitor_ref;

static void add_kernel(CUgraph graph)
{
    CUDA_KERNEL_NODE_PARAMS kernel =
        one_thread_node(test_kernel("spin"), (void *[]){&(uint64_t){0}});
    OK(cushim_cuGraphAddKernelNode(&(CUgraphNode){NULL}, graph, NULL, 0, &kernel));
}

static CUgraph graph_of_a_kernel(void)
{
    CUgraph graph;
    OK(cushim_cuGraphCreate(&graph, 0));
    for (int i = 0; i < 100; i++)
        OK(cushim_cuGraphAddEmptyNode(&(CUgraphNode){NULL}, graph, NULL, 0));
    add_kernel(graph);
    return graph;
}

static CUgraph graph_of_a_child(void)
{
    CUgraph graph, child = graph_of_a_kernel();
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, graph, NULL, 0, child));
    OK(cushim_cuGraphDestroy(child));
    return graph;
}

static CUgraph graph_of_a_fill(void)
{
    CUdeviceptr memory = allocate(16, NULL);
    CUstream stream = create_stream(NULL);
    CUgraph graph;
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemsetD8Async(memory, 0, 16, stream));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    return graph;
}

static CUgraph graph_of_both_contexts(void)
{
    CUgraph graph = graph_of_a_kernel();
    OK(cushim_cuCtxSetCurrent(visitor));
    add_kernel(graph);
    return graph;
}

static CUgraph (*const graphs_of_home[])(void) = {graph_of_a_kernel, graph_of_a_child,
                                                  graph_of_a_fill};

static cushim_ref instantiate(CUgraph (*build)(void))
{
    cushim_ref ref;
    home = create_context(&home_ref);
    visitor = create_context(&visitor_ref);
    OK(cushim_cuCtxSetCurrent(home));
    CUgraph graph = build();
    OK(cushim_cuCtxSetCurrent(visitor));
    OK(cushim_cuGraphInstantiate_owned(&(CUgraphExec){NULL}, graph, 0, &ref));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_cuCtxSetCurrent(NULL));
    return ref;
}

static void expect_launch(cushim_ref exec)
{
    cushim_scope scope;
    OK(cushim_enter(exec, 0, &scope));
    OK(cushim_cuGraphLaunch((CUgraphExec)(uintptr_t)scope.handle, NULL));
    OK(cushim_cuStreamSynchronize(NULL));
    cushim_leave(&scope);
}

TEST(it_dies_with_the_context_of_its_nodes, .repeat = LENGTH(graphs_of_home))
{
    cushim_ref exec = instantiate(graphs_of_home[_i]);
    OK(cushim_cuCtxDestroy(home));
    EXPECT_EQ(cushim_release(exec), CUSHIM_GONE);
    OK(cushim_release(visitor_ref));
    expect_nothing_left();
}

TEST(it_outlives_the_context_that_was_current_and_keeps_its_own, .repeat = LENGTH(graphs_of_home))
{
    cushim_ref exec = instantiate(graphs_of_home[_i]);
    OK(cushim_cuCtxDestroy(visitor));
    OK(cushim_release(home_ref));
    OK(cushim_flush(-1));
    expect_launch(exec);
    OK(cushim_release(exec));
    expect_nothing_left();
}

TEST(it_dies_with_either_of_two_contexts, .repeat = 2)
{
    cushim_ref exec = instantiate(graph_of_both_contexts);
    OK(cushim_cuCtxDestroy(_i ? visitor : home));
    EXPECT_EQ(cushim_enter(exec, 0, &(cushim_scope){0}), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(exec), CUSHIM_GONE);
    OK(cushim_release(_i ? home_ref : visitor_ref));
    expect_nothing_left();
}

TEST(it_keeps_both_of_two_contexts_until_it_is_released_or_disowned, .repeat = 2)
{
    cushim_ref exec = instantiate(graph_of_both_contexts);
    OK(cushim_release(home_ref));
    OK(cushim_release(visitor_ref));
    OK(cushim_flush(-1));
    expect_launch(exec);
    OK(_i ? cushim_disown(exec) : cushim_release(exec));
    expect_nothing_left();
}

TEST(an_unseen_reset_of_its_second_context_is_noticed)
{
    cushim_ref exec;
    home = create_context(&home_ref);
    visitor = use_primary_context();
    OK(cushim_cuCtxSetCurrent(home));
    CUgraph graph = graph_of_both_contexts();
    OK(cushim_cuGraphInstantiate_owned(&(CUgraphExec){NULL}, graph, 0, &exec));
    OK(cushim_cuGraphDestroy(graph));
    reset_primary_unseen();
    EXPECT_EQ(cushim_release(exec), CUSHIM_GONE);
    OK(cushim_release(home_ref));
    expect_nothing_left();
}

static CUgraph graph_of_nothing(void)
{
    CUgraph graph;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddEmptyNode(&(CUgraphNode){NULL}, graph, NULL, 0));
    return graph;
}

TEST(one_whose_nodes_run_nowhere_outlives_every_context)
{
    cushim_ref exec = instantiate(graph_of_nothing);
    OK(cushim_cuCtxDestroy(home));
    OK(cushim_cuCtxDestroy(visitor));
    OK(cushim_release(exec));
    expect_nothing_left();
}

BEFORE_EACH
{
    OK(cushim_cuInit(0));
}
