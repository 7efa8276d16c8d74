/* An exec that dies with its context releases no user object. What it kept must go all the same. */
#include "graph_fixture.h"

static CUcontext doomed;
static CUdeviceptr doomed_memory;
static atomic_int drops;

/* The scene's stream is the doomed context's. Its buffer is not, so that outlives it. */
BEFORE_EACH
{
    set_scene();
    doomed = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(doomed));
    scene.stream = create_stream(NULL);
    doomed_memory = allocate(BYTES, NULL);
}

static void end_context(void)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    OK(cushim_cuCtxDestroy(doomed));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void capture_work(void)
{
    OK(cushim_cuMemsetD32Async(doomed_memory, MARK, 1, scene.stream));
    OK(cushim_keep(scene.buffer.ref, scene.stream));
    OK(cushim_cuLaunchHostFunc_closure(scene.stream, do_nothing, &drops, NULL, count_up, NULL));
}

static CUgraph captured_work(void)
{
    begin_capture();
    capture_work();
    return end_capture();
}

static void expect_all_gone(void)
{
    expect_freed(&scene.buffer);
    AWAIT(drops, 1);
}

static void expect_exec_was_the_last(CUgraph graph)
{
    run(instantiate(graph));
    OK(cushim_cuGraphDestroy(graph));
    release_in_vain(scene.buffer.ref);
    EXPECT_EQ(drops, 0);
    end_context();
    expect_all_gone();
}

TEST(all_goes_with_the_last_exec)
{
    expect_exec_was_the_last(captured_work());
}

TEST(also_if_other_code_began_the_capture)
{
    OK(RAW(cuStreamBeginCapture)(scene.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    capture_work();
    expect_exec_was_the_last(end_capture());
}

TEST(also_what_a_child_graph_kept)
{
    CUgraph child = captured_work(), parent = new_graph();
    OK(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, parent, NULL, 0, child));
    OK(cushim_cuGraphDestroy(child));
    expect_exec_was_the_last(parent);
}

TEST(a_graph_or_clone_that_survives_still_keeps_it, .repeat = 2)
{
    CUgraph graphs[] = {captured_work(), NULL};
    OK(cushim_cuGraphClone(&graphs[1], graphs[0]));
    instantiate(graphs[0]);
    OK(cushim_cuGraphDestroy(graphs[_i]));
    OK(cushim_release_later(scene.buffer.ref));
    end_context();
    expect_kept(&scene.buffer);
    EXPECT_EQ(drops, 0);
    OK(cushim_cuGraphDestroy(graphs[!_i]));
    expect_all_gone();
}

TEST(so_does_a_parent_that_survives)
{
    CUgraph child = captured_work(), parent = new_graph();
    instantiate(child);
    OK(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, parent, NULL, 0, child));
    OK(cushim_cuGraphDestroy(child));
    OK(cushim_release_later(scene.buffer.ref));
    end_context();
    expect_kept(&scene.buffer);
    OK(cushim_cuGraphDestroy(parent));
    expect_all_gone();
}

TEST(what_an_exec_was_set_with_goes_too)
{
    need_parameters();
    CUgraphNode node;
    CUgraph graph = new_graph();
    struct box box = {.to = doomed_memory};
    void *arguments[] = {&(uint32_t){0}, &box};
    const CUDA_KERNEL_NODE_PARAMS parameters = launch_of(marking_kernel("mark_boxed"), arguments);
    OK(cushim_cuGraphAddKernelNode(&node, graph, NULL, 0, &parameters));
    CUgraphExec exec = instantiate(graph);
    box.filler[0] = scene.buffer.at;
    OK(cushim_cuGraphExecKernelNodeSetParams(exec, node, &parameters));
    release_in_vain(scene.buffer.ref);
    end_context();
    expect_freed(&scene.buffer);
}

TEST(a_capture_that_dies_with_its_context_keeps_nothing)
{
    OK(cushim_cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    capture_work();
    OK(cushim_release_later(scene.buffer.ref));
    end_context();
    expect_all_gone();
}

TEST(a_context_and_all_in_it_can_be_released_in_any_order, .repeat = 5)
{
    cushim_ref refs[5];
    CUgraph graph;
    CUgraphExec exec;
    uint64_t objects = count().objects;
    OK(cushim_cuCtxSetCurrent(create_context(&refs[0])));
    scene.stream = create_stream(&refs[1]);
    CUdeviceptr memory = allocate(BYTES, &refs[2]);
    begin_capture();
    OK(cushim_cuMemsetD32Async(memory, MARK, 1, scene.stream));
    OK(cushim_cuStreamEndCapture_owned(scene.stream, &graph, &refs[3]));
    OK(cushim_cuGraphInstantiateWithFlags_owned(&exec, graph, 0, &refs[4]));
    OK(cushim_cuGraphLaunch(exec, scene.stream));
    OK(cushim_cuCtxSetCurrent(scene.context));
    for (size_t i = 0; i < LENGTH(refs); i++)
        OK(cushim_release_later(refs[(2 * i + _i) % LENGTH(refs)]));
    expect_objects(objects);
}

static atomic_int calls;

static void count_call(void *unused)
{
    (void)unused;
    calls++;
}

/* A host node runs in whichever context is current at the instantiation. */
TEST(a_pending_launch_in_another_context_still_gets_its_call)
{
    need_simulator("ends a context while a host function blocks");
    static struct gate gate;
    CUgraph graph = new_graph();
    const CUDA_HOST_NODE_PARAMS host = {count_call, &drops};
    OK(cushim_cuGraphAddHostNode_closure(&(CUgraphNode){NULL}, graph, NULL, 0, &host, NULL,
                                         count_up, NULL));
    instantiate(graph);
    OK(cushim_cuCtxSetCurrent(scene.context));
    CUstream stream = create_stream(NULL);
    CUgraphExec survivor = instantiate(graph);
    stall_stream(&gate, stream);
    OK(cushim_cuGraphLaunch(survivor, stream));
    OK(cushim_cuGraphExecDestroy(survivor));
    OK(cushim_cuGraphDestroy(graph));
    end_context();
    settle();
    EXPECT_EQ(drops, 0);
    gate_open(&gate);
    AWAIT(drops, 1);
    EXPECT_EQ(calls, 1);
}
