/* Here stream 0 is this thread's own, which can capture. In the harness it is the legacy one. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "fixture.h"

static void launch_in_own_stream(struct probe *probe)
{
    OK(cushim_cuLaunchHostFunc_closure(NULL, probe_call, probe, NULL, probe_drop, NULL));
}

static void on_stream(CUstream unused, CUresult status, void *probe)
{
    (void)unused;
    OK(status);
    probe_call(probe);
}

TEST(one_shots_reach_the_per_thread_variants)
{
    struct probe function = {0}, callback = {0};
    launch_in_own_stream(&function);
    OK(cushim_cuStreamAddCallback_closure(NULL, on_stream, &callback, 0, NULL, probe_drop, NULL));
    OK(cushim_cuStreamSynchronize(NULL));
    EXPECT(function.calls == 1 && function.drops == 1);
    EXPECT(callback.calls == 1 && callback.drops == 1);
    if (sim) {
        EXPECT_EQ(sim->calls("=cuLaunchHostFunc_ptsz"), 1);
        EXPECT_EQ(sim->calls("=cuStreamAddCallback_ptsz"), 1);
    }
}

TEST(a_capture_of_stream_zero_is_noticed)
{
    struct probe probe = {0};
    CUgraph graph;
    OK(cushim_cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_in_own_stream(&probe);
    OK(cushim_cuStreamEndCapture(NULL, &graph));
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    run_graph(exec);
    run_graph(exec);
    expect_alive(&probe, 2);
    OK(cushim_cuGraphExecDestroy(exec));
    await_drop(&probe);
}

TEST(the_legacy_stream_runs_a_one_shot_during_a_capture)
{
    struct probe probe = {0};
    CUgraph graph;
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(NULL, &probe));
    await_drop(&probe);
    EXPECT_EQ(probe.calls, 1);
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
}
