/* Graphs that are built, destroyed and released on several threads at once. */
#include "graph_fixture.h"

BEFORE_EACH
{
    set_scene();
}

static void *fill_buffer(void *stream)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, stream));
    return NULL;
}

TEST(a_second_thread_adds_to_a_capture_whose_first_use_is_still_being_noted)
{
    need_simulator("holds a thread in the driver");
    CUevent event;
    CUstream side = create_stream(NULL);
    struct buffer other = new_buffer();
    OK(RAW(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING));
    begin_capture();
    OK(cushim_cuEventRecord(event, scene.stream));
    OK(cushim_cuStreamWaitEvent(side, event, 0));
    pthread_t first = start_held("cuUserObjectCreate", CUSHIM_SIM_BEFORE, fill_buffer, side);
    OK(cushim_cuMemsetD32Async(other.at, MARK, 1, scene.stream));
    OK(cushim_release_later(other.ref));
    finish_held(first);
    OK(cushim_cuEventRecord(event, side));
    OK(cushim_cuStreamWaitEvent(scene.stream, event, 0));
    CUgraph graph = end_capture();
    expect_kept(&other);
    expect_graph_keeps_buffer(graph);
    expect_freed(&other);
}

static void *launch_with_spare(void *kernel)
{
    CUgraph graph;
    OK(cushim_cuCtxSetCurrent(scene.context));
    CUstream stream = create_stream(NULL);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&scene.spare}, NULL));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    return graph;
}

TEST(a_kernel_that_another_capture_is_still_learning_keeps_its_arguments, .repeat = 2)
{
    need_simulator("holds a thread in the driver");
    need_parameters();
    CUfunction kernel = marking_kernel("mark");
    pthread_t learner =
        start_held("cuFuncGetParamInfo", CUSHIM_SIM_AFTER, launch_with_spare, kernel);
    OK(cushim_cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(kernel, (void *[]){_i ? &scene.spare : &scene.buffer.at});
    finish_held(learner);
    launch(kernel, (void *[]){_i ? &scene.buffer.at : &scene.spare});
    expect_graph_keeps_buffer(end_capture());
}

static void *end_it(void *unused)
{
    (void)unused;
    return end_capture();
}

TEST(a_release_while_another_thread_ends_the_capture_waits, .repeat = 2)
{
    need_simulator("holds a thread in the driver");
    OK(cushim_cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    fill_buffer(scene.stream);
    pthread_t ender =
        start_held("cuStreamEndCapture", _i ? CUSHIM_SIM_AFTER : CUSHIM_SIM_BEFORE, end_it, NULL);
    OK(cushim_release(scene.buffer.ref));
    sim->clear_hooks();
    CUgraph graph = join_thread(ender);
    expect_kept(&scene.buffer);
    OK(cushim_cuGraphDestroy(graph));
    expect_freed(&scene.buffer);
}

static void *destroy_graph(void *graph)
{
    OK(cushim_cuGraphDestroy(graph));
    return NULL;
}

TEST(a_graph_that_gets_the_handle_of_one_being_destroyed_keeps_its_own)
{
    need_simulator("holds a thread in the driver");
    struct buffer old = new_buffer();
    CUgraph dying = new_graph();
    add_fill(dying, old.at);
    OK(cushim_release_later(old.ref));
    pthread_t destroyer = start_held("cuGraphDestroy", CUSHIM_SIM_AFTER, destroy_graph, dying);
    CUgraph graph = new_graph();
    EXPECT_EQ(graph, dying);
    CUgraphNode node = add_fill(graph, scene.spare);
    finish_held(destroyer);
    expect_freed(&old);

    const CUDA_MEMSET_NODE_PARAMS fill = fill_of(scene.buffer.at);
    OK(cushim_cuGraphMemsetNodeSetParams(node, &fill));
    expect_graph_keeps_buffer(graph);
}

enum { THREADS = 4, ROUNDS = 100 };

static CUfunction mark;
static _Atomic(CUgraphExec) passed_on;
static atomic_int calls, drops;

static void count_call(void *unused)
{
    (void)unused;
    calls++;
}

/* Releases all but the exec, which is then what keeps the rest. */
static CUgraphExec build_exec(CUstream stream, int round)
{
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec exec;
    cushim_ref refs[3] = {cushim_own(NULL, count_up, &drops)};
    OK(cushim_cuMemAllocAsync_owned(&memory, BYTES, stream, &refs[1]));
    OK(cushim_depend(refs[1], refs[0]));
    OK(cushim_cuStreamSynchronize(stream));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cushim_cuLaunchKernel(mark, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&memory}, NULL));
    OK(cushim_cuLaunchHostFunc_closure(stream, count_call, &drops, NULL, count_up, NULL));
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &refs[2]));
    add_fill(graph, scene.buffer.at);
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    for (size_t i = 0; i < LENGTH(refs); i++)
        OK((round >> i & 1 ? cushim_release : cushim_release_later)(refs[i]));
    return exec;
}

static void *build_and_run(void *unused)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    CUstream stream = create_stream(NULL);
    for (int round = 0; round < ROUNDS; round++) {
        CUgraphExec exec = atomic_exchange(&passed_on, build_exec(stream, round));
        if (!exec)
            continue;
        OK(cushim_cuGraphLaunch(exec, stream));
        OK(cushim_cuGraphExecDestroy(exec));
    }
    OK(cushim_cuStreamSynchronize(stream));
    OK(cushim_cuStreamDestroy(stream));
    return unused;
}

/* The simulator aborts if a launch finds its memory freed. */
TEST(threads_run_and_destroy_each_others_execs)
{
    pthread_t threads[THREADS];
    need_parameters();
    mark = marking_kernel("mark");
    uint64_t objects = count().objects;
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(build_and_run, NULL);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    expect_exec_keeps_buffer(passed_on);
    expect_objects(objects - 1);
    EXPECT_EQ(calls, THREADS * ROUNDS);
    AWAIT(drops, 2 * THREADS * ROUNDS);
}
