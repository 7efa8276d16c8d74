/* Between cushim_use_begin and cushim_use_end, what goes into a graph keeps one more object. */
#include "graph_fixture.h"

static CUgraph graph;

BEFORE_EACH
{
    set_scene();
    graph = new_graph();
}

TEST(a_new_node_keeps_it)
{
    cushim_use_begin(scene.buffer.ref);
    add_fill(graph, scene.spare);
    EXPECT_EQ(cushim_use_end(), 1);
    expect_graph_keeps_buffer(graph);
}

TEST(a_node_of_an_exec_keeps_it)
{
    const CUDA_MEMSET_NODE_PARAMS fill = fill_of(scene.spare);
    CUgraphNode node = add_fill(graph, scene.spare);
    CUgraphExec exec = instantiate(graph);
    cushim_use_begin(scene.buffer.ref);
    OK(cushim_cuGraphExecMemsetNodeSetParams(exec, node, &fill, scene.context));
    EXPECT_EQ(cushim_use_end(), 1);
    OK(cushim_cuGraphDestroy(graph));
    expect_exec_keeps_buffer(exec);
}

TEST(a_captured_call_keeps_it)
{
    begin_capture();
    cushim_use_begin(scene.buffer.ref);
    OK(cushim_cuMemsetD32Async(scene.spare, MARK, 1, scene.stream));
    EXPECT_EQ(cushim_use_end(), 1);
    expect_graph_keeps_buffer(end_capture());
}

static void expect_nothing_keeps_buffer(void)
{
    EXPECT_EQ(cushim_release_later(scene.buffer.ref), CUSHIM_OK);
    expect_freed(&scene.buffer);
}

TEST(work_outside_a_graph_is_told_apart)
{
    cushim_use_begin(scene.buffer.ref);
    OK(cushim_cuMemsetD32Async(scene.spare, MARK, 1, scene.stream));
    EXPECT_EQ(cushim_use_end(), 0);
    expect_nothing_keeps_buffer();
}

TEST(a_node_after_the_end_keeps_nothing)
{
    cushim_use_begin(scene.buffer.ref);
    EXPECT_EQ(cushim_use_end(), 0);
    add_fill(graph, scene.spare);
    expect_nothing_keeps_buffer();
}

static void *add_node(void *unused)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    add_fill(graph, scene.spare);
    return unused;
}

TEST(a_node_of_another_thread_keeps_nothing)
{
    cushim_use_begin(scene.buffer.ref);
    join_thread(start_thread(add_node, NULL));
    EXPECT_EQ(cushim_use_end(), 0);
    expect_nothing_keeps_buffer();
}
