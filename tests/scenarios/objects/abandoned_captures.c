/* Captures that nobody will end, and those that only look like it. */
#include "fixture.h"

static CUcontext primary;

BEFORE_EACH
{
    primary = use_primary_context();
}

/* Its release waits for the captures in the primary context. */
static cushim_ref spare_count(void)
{
    cushim_ref ref;
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&(CUcontext){NULL}, 0, &ref));
    return ref;
}

static CUstream begin_capture(cushim_ref *ref, CUstreamCaptureMode mode)
{
    CUstream stream = create_stream(ref);
    OK(cushim_cuStreamBeginCapture(stream, mode));
    return stream;
}

static void end_capture(CUstream stream)
{
    CUgraph graph;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
}

static void release_and_flush(cushim_ref ref)
{
    OK(cushim_release_later(ref));
    OK(cushim_flush(-1));
}

static const CUstreamCaptureMode modes[] = {CU_STREAM_CAPTURE_MODE_GLOBAL,
                                            CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                            CU_STREAM_CAPTURE_MODE_RELAXED};

TEST(a_released_stream_is_kept_while_its_capture_harms_nothing)
{
    cushim_ref ref, memory;
    OK(cushim_cuMemAllocAsync_owned(&(CUdeviceptr){0}, 256, NULL, &memory));
    CUstream stream = begin_capture(&ref, CU_STREAM_CAPTURE_MODE_GLOBAL);
    release_and_flush(ref);
    release_and_flush(memory);
    EXPECT_EQ(count().objects, 1);
    end_capture(stream);
    expect_nothing_left();
}

TEST(a_released_stream_gives_way_to_any_release_that_waits, .repeat = 2 * LENGTH(modes))
{
    cushim_ref refs[2];
    OK(cushim_cuCtxSetCurrent(create_context(&refs[0])));
    CUstream elsewhere = begin_capture(NULL, CU_STREAM_CAPTURE_MODE_RELAXED);
    OK(cushim_cuCtxSetCurrent(primary));
    begin_capture(&refs[1], modes[_i / 2]);
    release_and_flush(refs[_i % 2]);
    release_and_flush(refs[1 - _i % 2]);
    end_capture(elsewhere);
    expect_nothing_left();

    /* The thread that began it is no longer capturing. */
    OK(cushim_cuMemFree(allocate(256, NULL)));
}

TEST(a_released_stream_gives_way_to_its_context, .repeat = 2)
{
    cushim_ref refs[2];
    CUcontext context = create_context(&refs[0]);
    OK(cushim_cuCtxPushCurrent(context));
    begin_capture(&refs[1], CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cushim_cuCtxPopCurrent(&context));
    OK(cushim_release_later(refs[_i]));
    release_and_flush(refs[1 - _i]);
    expect_nothing_left();
}

TEST(a_released_stream_gives_way_to_one_that_joined_it)
{
    cushim_ref origin_ref, side_ref;
    CUevent event;
    CUstream side = create_stream(&side_ref);
    OK(cushim_cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cushim_cuEventRecord(event, begin_capture(&origin_ref, CU_STREAM_CAPTURE_MODE_GLOBAL)));
    OK(cushim_cuStreamWaitEvent(side, event, 0));
    release_and_flush(origin_ref);
    release_and_flush(side_ref);
    OK(cushim_cuEventDestroy(event));
    expect_nothing_left();
}

TEST(a_released_stream_gives_way_to_the_graph_that_it_captures_into)
{
#if CUDA_VERSION >= 12030
    need_symbol("cuStreamBeginCaptureToGraph");
    cushim_ref stream_ref, graph_ref;
    CUgraph graph;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &graph_ref));
    OK(cushim_cuStreamBeginCaptureToGraph(create_stream(&stream_ref), graph, NULL, NULL, 0,
                                          CU_STREAM_CAPTURE_MODE_GLOBAL));
    release_and_flush(stream_ref);
    release_and_flush(graph_ref);
    expect_nothing_left();
#else
    skip("this cuda.h cannot capture into a graph");
#endif
}

TEST(a_released_stream_goes_once_its_capture_is_ruined)
{
    cushim_ref ref;
    CUdeviceptr memory;
    allow_in_log(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED); /* the driver logs that destroy */
    begin_capture(&ref, CU_STREAM_CAPTURE_MODE_GLOBAL);
    release_and_flush(ref);
    EXPECT_EQ(cushim_cuMemAlloc(&memory, 256), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_nothing_left();
    OK(cushim_cuMemFree(allocate(256, NULL)));
}

struct capturer {
    CUstream stream;
    CUstreamCaptureMode mode;
    struct gate gate;
};

static void *capture_and_end_thread(void *state)
{
    struct capturer *capturer = state;
    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_cuStreamBeginCapture(capturer->stream, capturer->mode));
    gate_wait(&capturer->gate);
    return NULL;
}

static void release_behind(struct capturer *capturer, cushim_ref primary_count)
{
    pthread_t thread = start_thread(capture_and_end_thread, capturer);
    gate_wait_reached(&capturer->gate);
    uint64_t objects = count().objects;
    release_and_flush(primary_count);
    EXPECT_EQ(count().objects, objects);
    gate_open(&capturer->gate);
    join_thread(thread);
}

TEST(a_per_thread_streams_capture_ends_with_its_thread, .repeat = LENGTH(modes))
{
    struct capturer capturer = {.stream = CU_STREAM_PER_THREAD, .mode = modes[_i]};
    release_behind(&capturer, spare_count());
    expect_nothing_left();
}

TEST(another_streams_capture_outlives_its_thread)
{
    cushim_ref ref;
    struct capturer capturer = {.stream = create_stream(&ref),
                                .mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    release_behind(&capturer, spare_count());
    OK(cushim_flush(-1));
    end_capture(capturer.stream);
    OK(cushim_release(ref));
    expect_nothing_left();
}

TEST(a_capture_whose_thread_has_ended_goes_with_its_stream, .repeat = LENGTH(modes))
{
    cushim_ref ref;
    struct capturer capturer = {.stream = create_stream(&ref), .mode = modes[_i]};
    release_behind(&capturer, spare_count());
    OK(cushim_release(ref));
    expect_nothing_left();
}

TEST(one_thread_captures_its_per_thread_stream_in_two_contexts, .repeat = 2)
{
    cushim_ref context_ref, spare = spare_count();
    const CUcontext contexts[2] = {primary, create_context(&context_ref)};
    CUcontext longer = contexts[_i], shorter = contexts[1 - _i];
    for (int i = 0; i < 2; i++) {
        OK(cushim_cuCtxSetCurrent(contexts[i]));
        OK(cushim_cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED));
    }
    OK(cushim_cuCtxSetCurrent(shorter));
    end_capture(CU_STREAM_PER_THREAD);
    release_and_flush(longer == primary ? spare : context_ref);
    EXPECT_EQ(count().objects, 2);
    OK(cushim_cuCtxSetCurrent(longer));
    end_capture(CU_STREAM_PER_THREAD);

    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_release(longer == primary ? context_ref : spare));
    expect_nothing_left();
}

TEST(pool_memory_is_freed_though_its_stream_passes_through_a_capture)
{
    allow_in_log(CUDA_ERROR_INVALID_VALUE); /* the capture refuses the first free */
    need_simulator("holds a thread inside the driver");
    cushim_ref origin_ref, side_ref, memory_ref;
    CUevent event;
    CUdeviceptr memory;
    CUstream side = create_stream(&side_ref);
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, side, &memory_ref));
    OK(cushim_cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CUstream origin = begin_capture(&origin_ref, CU_STREAM_CAPTURE_MODE_RELAXED);
    OK(cushim_cuEventRecord(event, origin));

    int before = sim->hold("cuMemFreeAsync", 1, CUSHIM_SIM_BEFORE);
    int after = sim->hold("cuMemFreeAsync", 1, CUSHIM_SIM_AFTER);
    OK(cushim_release_later(memory_ref));
    EXPECT(sim->wait_held(before, -1));
    OK(cushim_cuStreamWaitEvent(side, event, 0));
    sim->resume(before);
    EXPECT(sim->wait_held(after, -1));
    end_capture(origin);
    sim->resume(after);

    OK(cushim_flush(-1));
    OK(cushim_cuEventDestroy(event));
    OK(cushim_release(side_ref));
    OK(cushim_release(origin_ref));
    expect_nothing_left();
}
