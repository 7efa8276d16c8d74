/* The driver can crash if a graph, a clone or an exec is destroyed while another thread copies or
 * destroys a relative of it. No release may take part in that. */
#include "graph_fixture.h"

static CUgraph graph, other;
static CUgraphExec exec, other_exec;
static cushim_ref clone_ref, exec_ref;

BEFORE_EACH
{
    CUgraph clone;
    CUgraphExec owned;
    set_scene();
    graph = captured_fill(scene.spare);
    other = new_graph();
    exec = instantiate(graph);
    OK(cushim_cuGraphClone_owned(&clone, graph, &clone_ref));
    OK(cushim_cuGraphInstantiateWithFlags_owned(&owned, graph, 0, &exec_ref));
}

static const char *const calls[] = {
    "cuGraphInstantiateWithFlags", "cuGraphClone",   "cuGraphAddChildGraphNode",
    "cuGraphExecUpdate",           "cuGraphDestroy", "cuGraphExecDestroy"};

static void *make_call(void *which)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    switch ((intptr_t)which) {
    case 0:
        OK(cushim_cuGraphInstantiateWithFlags(&other_exec, graph, 0));
        break;
    case 1:
        OK(cushim_cuGraphClone(&(CUgraph){NULL}, graph));
        break;
    case 2:
        OK(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, other, NULL, 0, graph));
        break;
    case 3:
        OK(cushim_cuGraphExecUpdate(exec, graph, &(CUgraphExecUpdateResultInfo){0}));
        break;
    case 4:
        OK(cushim_cuGraphDestroy(graph));
        break;
    default:
        OK(cushim_cuGraphExecDestroy(exec));
    }
    return NULL;
}

static void *release(void *ref)
{
    OK(cushim_release(*(cushim_ref *)ref));
    return NULL;
}

static int64_t destroys(void)
{
    return sim->calls("cuGraphDestroy") + sim->calls("cuGraphExecDestroy");
}

static void expect_release_waits_for(pthread_t held, cushim_ref ref)
{
    int64_t before = destroys();
    OK(cushim_release(ref));
    EXPECT_EQ(destroys(), before);
    finish_held(held);
    OK(cushim_flush(-1));
    EXPECT_EQ(destroys(), before + 1);
}

TEST(a_release_waits_for_a_call, .repeat = 2 * LENGTH(calls))
{
    need_simulator("holds a thread in the driver");
    intptr_t which = _i / 2;
    expect_release_waits_for(start_held(calls[which], CUSHIM_SIM_AFTER, make_call, (void *)which),
                             _i % 2 ? exec_ref : clone_ref);
}

TEST(a_release_waits_for_another)
{
    need_simulator("holds a thread in the driver");
    expect_release_waits_for(start_held("cuGraphExecDestroy", CUSHIM_SIM_AFTER, release, &exec_ref),
                             clone_ref);
}

/* The release may be running a destructor that wants the caller's lock. */
TEST(a_call_waits_for_a_release_but_not_for_ever)
{
    need_simulator("holds a thread in the driver");
    pthread_t releaser = start_held("cuGraphExecDestroy", CUSHIM_SIM_AFTER, release, &exec_ref);
    int64_t start = now_ms();
    make_call(NULL);
    EXPECT_GE(now_ms() - start, 500);
    finish_held(releaser);
}

static void collect(void *unused)
{
    (void)unused;
    cushim_release_later(clone_ref); /* which is gone by the second collection */
}

TEST(a_copy_that_is_short_of_memory_lets_releases_through)
{
    need_simulator("makes a call fail");
    OK(cushim_on_pressure(NULL, collect, NULL));
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    sim->fail("cuGraphInstantiateWithFlags", 0, CUDA_ERROR_OUT_OF_MEMORY);
    int64_t before = destroys();
    EXPECT_EQ(cushim_cuGraphInstantiateWithFlags(&other_exec, graph, 0), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(destroys(), before + 1);
}

#if CUDA_VERSION >= 12030
static CUstream capturing;
static cushim_ref capturing_ref;

static void *destroy_stream(void *unused)
{
    OK(cushim_cuStreamDestroy(capturing));
    return unused;
}

/* The driver destroys the graph with the stream. The capture is ruined, or a release would wait. */
static void capture_into_graph(void)
{
    need_simulator("holds a thread in the driver");
    need_symbol("cuStreamBeginCaptureToGraph");
    allow_in_log(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    capturing = create_stream(&capturing_ref);
    OK(cushim_cuStreamBeginCaptureToGraph(capturing, graph, NULL, NULL, 0,
                                          CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT_EQ(cushim_cuStreamSynchronize(capturing), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

TEST(a_release_waits_for_a_stream_that_takes_a_graph_with_it, .repeat = 2)
{
    capture_into_graph();
    expect_release_waits_for(start_held("cuStreamDestroy", CUSHIM_SIM_AFTER,
                                        _i ? release : destroy_stream, &capturing_ref),
                             clone_ref);
}

TEST(the_release_of_such_a_stream_waits_for_a_call)
{
    capture_into_graph();
    pthread_t caller = start_held("cuGraphExecDestroy", CUSHIM_SIM_AFTER, make_call, (void *)5);
    int64_t before = sim->calls("cuStreamDestroy");
    OK(cushim_release(capturing_ref));
    EXPECT_EQ(sim->calls("cuStreamDestroy"), before);
    finish_held(caller);
    OK(cushim_flush(-1));
    EXPECT_EQ(sim->calls("cuStreamDestroy"), before + 1);
}
#endif

/* An exec that was never launched runs its destructors inside its destroy. */
TEST(a_drop_that_blocks_holds_up_no_graph)
{
    need_simulator("counts calls");
    static struct gate gate;
    cushim_ref ref;
    const CUDA_HOST_NODE_PARAMS host = {wait_at, &gate};
    OK(cushim_cuGraphAddHostNode_closure(&(CUgraphNode){NULL}, other, NULL, 0, &host, NULL, wait_at,
                                         NULL));
    OK(cushim_cuGraphInstantiateWithFlags_owned(&other_exec, other, 0, &ref));
    OK(cushim_cuGraphDestroy(other));
    pthread_t releaser = start_thread(release, &ref);
    gate_wait_reached(&gate);
    settle();
    int64_t before = destroys();
    OK(cushim_release(clone_ref));
    EXPECT_EQ(destroys(), before + 1);
    gate_open(&gate);
    join_thread(releaser);
}

TEST(calls_give_up_on_a_stuck_release_only_once)
{
    need_simulator("holds a thread in the driver");
    pthread_t releaser = start_held("cuGraphExecDestroy", CUSHIM_SIM_AFTER, release, &exec_ref);
    make_call(NULL);
    int64_t start = now_ms();
    for (int i = 0; i < 3; i++)
        add_fill(other, scene.spare);
    EXPECT_LT(now_ms() - start, 2000);
    finish_held(releaser);
}

static void *release_and_instantiate(void *unused)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    OK(cushim_release(exec_ref));
    instantiate(other);
    return unused;
}

/* A graph that allocates can have only one exec at a time. */
TEST(the_release_of_an_exec_that_allocates_makes_way_for_the_next)
{
    need_simulator("holds a thread in the driver");
    CUdeviceptr own;
    begin_capture();
    OK(cushim_cuMemAllocAsync(&own, 256, scene.stream));
    OK(cushim_cuMemFreeAsync(own, scene.stream));
    other = end_capture();
    OK(cushim_cuGraphInstantiateWithFlags_owned(&other_exec, other, 0, &exec_ref));
    pthread_t caller = start_held("cuGraphClone", CUSHIM_SIM_AFTER, make_call, (void *)1);
    pthread_t releaser = start_thread(release_and_instantiate, NULL);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL); /* it polls, so it never settles */
    finish_held(caller);
    join_thread(releaser);
}
