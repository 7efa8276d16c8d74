/* Memory that a graph allocates is counted from its launch until something frees it. */
#include "graph_fixture.h"

enum { SIZE = 1 << 21 };

static CUdeviceptr memory;

/* Nothing is owned here, and that must not matter. */
BEFORE_EACH
{
    use_primary_context();
    OK(cushim_cuStreamCreate(&scene.stream, CU_STREAM_NON_BLOCKING));
}

static CUgraph allocating_graph(bool by_hand)
{
    if (!by_hand) {
        begin_capture();
        OK(cushim_cuMemAllocAsync(&memory, SIZE, scene.stream));
        return end_capture();
    }
    CUgraph graph = new_graph();
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.bytesize = SIZE};
    allocation.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    allocation.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    OK(cushim_cuGraphAddMemAllocNode(&(CUgraphNode){NULL}, graph, NULL, 0, &allocation));
    memory = allocation.dptr;
    return graph;
}

TEST(it_is_counted_from_the_launch_and_outlives_the_graph, .repeat = 2)
{
    CUgraph graph = allocating_graph(_i);
    CUgraphExec exec = instantiate(graph);
    EXPECT_EQ(count().bytes, 0);
    run(exec);
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(graph));
    EXPECT_EQ(count().bytes, SIZE);
    OK(cushim_cuMemFree(memory));
    EXPECT_EQ(count().bytes, 0);
}

TEST(also_if_other_code_began_the_capture)
{
    OK(RAW(cuStreamBeginCapture)(scene.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemAllocAsync(&memory, SIZE, scene.stream));
    run(instantiate(end_capture()));
    EXPECT_EQ(count().bytes, SIZE);
}

/* The capture's graph gets the address of a child that the other graph has lost. */
TEST(the_launch_of_an_unrelated_graph_does_not_count_it)
{
    CUgraph other = new_graph(), lost;
    CUgraphNode node;
    OK(cushim_cuGraphAddChildGraphNode(&node, other, NULL, 0, new_graph()));
    OK(cushim_cuGraphChildGraphNodeGetGraph(node, &lost));
    OK(cushim_cuGraphDestroyNode(node));
    CUgraph graph = allocating_graph(false);
    EXPECT(graph == lost || !sim);
    run(instantiate(other));
    EXPECT_EQ(count().bytes, 0);
}

TEST(a_relaunch_is_refused_until_it_is_freed)
{
    CUgraphExec exec = instantiate(allocating_graph(false));
    run(exec);
    EXPECT_EQ(cushim_cuGraphLaunch(exec, scene.stream), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(count().bytes, SIZE);
    OK(cushim_cuMemFreeAsync(memory, scene.stream));
    EXPECT_EQ(count().bytes, 0);
    run(exec);
    EXPECT_EQ(count().bytes, SIZE);
}

TEST(an_exec_that_frees_at_each_launch_counts_once)
{
    CUgraphExec exec;
    OK(cushim_cuGraphInstantiateWithFlags(&exec, allocating_graph(false),
                                          CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    run(exec);
    run(exec);
    EXPECT_EQ(count().bytes, SIZE);
}

TEST(what_the_same_graph_frees_is_not_counted)
{
    begin_capture();
    OK(cushim_cuMemAllocAsync(&memory, SIZE, scene.stream));
    OK(cushim_cuMemFreeAsync(memory, scene.stream));
    run(instantiate(end_capture()));
    EXPECT_EQ(count().bytes, 0);
}

/* A GPU gives the second allocation the address of the first. */
TEST(what_it_allocates_after_a_free_is)
{
    begin_capture();
    OK(cushim_cuMemAllocAsync(&memory, SIZE, scene.stream));
    OK(cushim_cuMemFreeAsync(memory, scene.stream));
    OK(cushim_cuMemAllocAsync(&memory, SIZE, scene.stream));
    run(instantiate(end_capture()));
    EXPECT_EQ(count().bytes, SIZE);
}

TEST(another_graph_can_free_it, .repeat = 2)
{
    run(instantiate(allocating_graph(false)));
    CUgraph freeing = _i ? new_graph() : NULL;
    if (freeing) {
        OK(cushim_cuGraphAddMemFreeNode(&(CUgraphNode){NULL}, freeing, NULL, 0, memory));
    } else {
        begin_capture();
        OK(cushim_cuMemFreeAsync(memory, scene.stream));
        freeing = end_capture();
    }
    CUgraphExec exec = instantiate(freeing);
    EXPECT_EQ(count().bytes, SIZE);
    run(exec);
    EXPECT_EQ(count().bytes, 0);
}

#if CUDA_VERSION >= 12090
TEST(a_moved_child_allocates_for_its_parent)
{
    need_release(12090, "moves a child graph");
    CUgraph parent = new_graph();
    CUgraphNodeParams moved = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    moved.graph.graph = allocating_graph(true);
    moved.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    OK(any_graph_add_node(&(CUgraphNode){NULL}, parent, &moved, NULL, NULL, NULL));
    run(instantiate(parent));
    EXPECT_EQ(count().bytes, SIZE);
}
#endif
