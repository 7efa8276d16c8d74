/* A captured host function belongs to its graph, and to that graph's clones and execs. */
#include "fixture.h"

TEST(five_launches_give_five_calls_and_then_one_drop)
{
    struct probe probe = {0};
    CUgraph graph = capture(&probe);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    expect_alive(&probe, 0);

    for (int i = 0; i < 5; i++)
        run_graph(exec);
    expect_alive(&probe, 5);
    OK(cushim_cuGraphExecDestroy(exec));
    await_drop(&probe);
}

TEST(a_queued_client_gets_the_calls_and_then_the_drop)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED)};
    CUgraph graph = capture(&probe);
    CUgraphExec exec = instantiate(graph);
    for (int i = 0; i < 5; i++)
        run_graph(exec);
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_cuGraphExecDestroy(exec));
    expect_alive(&probe, 0);

    await_drop(&probe);
    EXPECT_EQ(probe.calls, 5);
}

TEST(a_clone_keeps_it_alive)
{
    struct probe probe = {0};
    CUgraph graph = capture(&probe), clone;
    OK(cushim_cuGraphClone(&clone, graph));
    OK(cushim_cuGraphDestroy(graph));
    expect_alive(&probe, 0);

    CUgraphExec exec = instantiate(clone);
    run_graph(exec);
    OK(cushim_cuGraphExecDestroy(exec));
    expect_alive(&probe, 1);
    OK(cushim_cuGraphDestroy(clone));
    await_drop(&probe);
}

TEST(a_parent_graph_keeps_it_alive)
{
    struct probe probe = {0};
    CUgraph child = capture(&probe), parent;
    CUgraphNode node;
    OK(cushim_cuGraphCreate(&parent, 0));
    OK(cushim_cuGraphAddChildGraphNode(&node, parent, NULL, 0, child));
    OK(cushim_cuGraphDestroy(child));
    expect_alive(&probe, 0);

    CUgraphExec exec = instantiate(parent);
    OK(cushim_cuGraphDestroy(parent));
    expect_alive(&probe, 0);
    run_graph(exec);
    expect_alive(&probe, 1);
    OK(cushim_cuGraphExecDestroy(exec));
    await_drop(&probe);
}

TEST(a_pending_launch_keeps_it_alive)
{
    struct probe probe = {0};
    CUgraph graph = capture(&probe);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    run_graph(exec); /* so that the launch below has nothing to upload */
    block_stream(stream);
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphExecDestroy(exec));

    unblock_stream();
    OK(cushim_cuStreamSynchronize(stream));
    await_drop(&probe);
    EXPECT_EQ(probe.calls, 2);
}

TEST(a_stream_that_joined_the_capture_counts)
{
    struct probe probe = {0};
    CUstream joined;
    CUevent event;
    CUgraph graph;
    OK(cushim_cuStreamCreate(&joined, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuEventRecord(event, stream));
    OK(cushim_cuStreamWaitEvent(joined, event, 0));
    OK(launch(joined, &probe));
    OK(cushim_cuEventRecord(event, joined));
    OK(cushim_cuStreamWaitEvent(stream, event, 0));
    OK(cushim_cuStreamEndCapture(stream, &graph));

    CUgraphExec exec = instantiate(graph);
    run_graph(exec);
    run_graph(exec);
    expect_alive(&probe, 2);
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(graph));
    await_drop(&probe);
}

static void on_stream(CUstream unused, CUresult status, void *probe)
{
    (void)unused;
    (void)status;
    probe_call(probe);
}

/* A stream callback cannot be captured, and the attempt invalidates the capture. */
TEST(an_invalidated_capture_drops_everything)
{
    struct probe captured = {0}, refused = {0}, late = {0};
    CUgraph graph;
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(stream, &captured));
    EXPECT(cushim_cuStreamAddCallback_closure(stream, on_stream, &refused, 0, NULL, probe_drop,
                                              NULL) != CUDA_SUCCESS);
    EXPECT_EQ(refused.drops, 1);
    EXPECT_EQ(launch(stream, &late), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_EQ(late.drops, 1);

    EXPECT_EQ(cushim_cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    await_drop(&captured);
    EXPECT_EQ(captured.calls + refused.calls + late.calls, 0);
}

TEST(a_graph_outlives_the_context_that_captured_it)
{
    struct probe probe = {0};
    CUgraph graph = capture(&probe);
    OK(cushim_cuDevicePrimaryCtxReset(device));
    expect_alive(&probe, 0);
    OK(cushim_cuGraphDestroy(graph));
    await_drop(&probe);
}

/* The driver never releases the user objects of such an exec. */
TEST(an_exec_that_dies_with_its_context_lets_go_of_it_all_the_same)
{
    struct probe by_ref = {0}, by_client = {.client = open_client(CUSHIM_DIRECT)};
    CUgraph first = capture(&by_ref), second = capture(&by_client);
    run_graph(instantiate(first));
    run_graph(instantiate(second));
    OK(cushim_cuGraphDestroy(first));
    OK(cushim_cuGraphDestroy(second));
    expect_alive(&by_ref, 1);
    expect_alive(&by_client, 1);
    OK(cushim_cuDevicePrimaryCtxReset(device));
    await_drop(&by_ref);
    await_drop(&by_client);

    EXPECT_EQ(cushim_release(by_ref.ref), CUSHIM_GONE);
    EXPECT_EQ(by_ref.drops, 1);
    OK(cushim_client_close(by_client.client, 0));
    EXPECT_EQ(by_client.drops, 1);
}
