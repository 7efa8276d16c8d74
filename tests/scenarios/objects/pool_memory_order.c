/* cuMemFree does not wait for the stream that uses pool memory, so a release has to. */
#include "fixture.h"
#include "musl.h"

enum { SIZE = 4096, PATTERN = 0x5a };

/* Pool memory, with a fill and a copy out of it waiting behind a stall. */
struct busy {
    CUdeviceptr memory;
    cushim_ref ref;
    unsigned char *copy;
    struct gate gate;
};

static void make_busy(struct busy *busy, CUstream stream)
{
    OK(RAW(cuMemAllocHost)((void **)&busy->copy, SIZE));
    memset(busy->copy, 0, SIZE);
    OK(cushim_cuMemAllocAsync_owned(&busy->memory, SIZE, stream, &busy->ref));
    OK(cushim_cuMemsetD8Async(busy->memory, 0, SIZE, stream)); /* a GPU loads that kernel now */
    stall_stream(&busy->gate, stream);
    OK(cushim_cuMemsetD8Async(busy->memory, PATTERN, SIZE, stream));
    OK(cushim_cuMemcpyDtoHAsync(busy->copy, busy->memory, SIZE, stream));
}

static void expect_work_unharmed(struct busy *busy)
{
    gate_open(&busy->gate);
    OK(cushim_cuCtxSynchronize());
    for (int i = 0; i < SIZE; i++)
        EXPECT_EQ(busy->copy[i], PATTERN);
    OK(RAW(cuMemFreeHost)(busy->copy));
    expect_nothing_left();
}

static void expect_release_waits(struct busy *busy)
{
    EXPECT_EQ(cushim_release_later(busy->ref), CUSHIM_OK);
    pthread_t flusher = START_BLOCKED(flush_fully, NULL);
    EXPECT(!sim || identity(CUSHIM_SIM_POOL_MEMORY, busy->memory));
    expect_work_unharmed(busy);
    join_thread(flusher);
}

TEST(on_a_live_stream_the_free_is_queued_and_nobody_waits)
{
    use_primary_context();
    struct busy busy;
    cushim_ref stream;
    make_busy(&busy, create_stream(&stream));
    EXPECT_EQ(release_elsewhere(busy.ref, NULL), CUSHIM_OK);
    EXPECT_EQ(count().allocations, 0);
    EXPECT(!sim || (sim->calls("cuMemFreeAsync") == 1 && sim->calls("cuMemFree") == 0));
    EXPECT_EQ(cushim_release(stream), CUSHIM_OK);
    expect_work_unharmed(&busy);
}

/* The next stream gets the destroyed one's handle, and has none of its work. */
TEST(after_its_stream_is_destroyed)
{
    use_primary_context();
    struct busy busy;
    CUstream stream = create_stream(NULL);
    make_busy(&busy, stream);
    OK(cushim_cuStreamDestroy(stream));
    stream = create_stream(NULL);
    EXPECT_EQ(cushim_release_later(busy.ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT(!sim || (sim->calls("cuStreamWaitEvent") > 0 && sim->calls("cuMemFree") == 0));
    OK(cushim_cuStreamDestroy(stream));
    expect_work_unharmed(&busy);
}

TEST(from_a_default_stream)
{
    use_primary_context();
    const CUstream streams[] = {NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < LENGTH(streams); i++) {
        struct busy busy;
        make_busy(&busy, streams[i]);
        expect_release_waits(&busy);
    }
}

/* Its owner may have destroyed it by the time of the release. */
TEST(from_a_stream_that_bypasses_cushim)
{
    use_primary_context();
    struct busy busy;
    CUstream stream;
    OK(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    make_busy(&busy, stream);
    OK(RAW(cuStreamDestroy)(stream));
    expect_release_waits(&busy);
}

TEST(while_its_stream_or_another_captures)
{
    use_primary_context();
    cushim_ref stream_ref, own, foreign;
    CUstream stream = create_stream(&stream_ref);
    CUdeviceptr memory;
    CUgraph graph;
    size_t nodes;
    OK(cushim_cuMemAllocAsync_owned(&memory, SIZE, stream, &own));
    OK(cushim_cuMemAllocAsync_owned(&memory, SIZE, CU_STREAM_PER_THREAD, &foreign));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_EQ(release_elsewhere(own, NULL), CUSHIM_OK);
    EXPECT_EQ(release_elsewhere(foreign, NULL), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().allocations, 0);

    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphGetNodes(graph, NULL, &nodes));
    EXPECT_EQ(nodes, 0);
    OK(cushim_cuGraphDestroy(graph));
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_OK);
    expect_nothing_left();
}

/* With no memory for the free that waits, only a call that ruins captures is left. */
TEST(when_memory_is_full_it_waits_for_a_capture_to_end)
{
    need_simulator("makes an allocation fail");
    allow_in_log(CUDA_ERROR_OUT_OF_MEMORY);
    use_primary_context();
    cushim_ref stream_ref, memory_ref, graph_ref;
    CUstream foreign, stream = create_stream(&stream_ref);
    OK(RAW(cuStreamCreate)(&foreign, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuMemAllocAsync_owned(&(CUdeviceptr){0}, SIZE, foreign, &memory_ref));
    OK(RAW(cuStreamDestroy)(foreign));
    OK(sim->fail("cuMemAllocHost", 0, CUDA_ERROR_OUT_OF_MEMORY));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_release_later(memory_ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 1);
    OK(cushim_cuStreamEndCapture_owned(stream, &(CUgraph){NULL}, &graph_ref));
    OK(cushim_release(graph_ref));
    OK(cushim_release(stream_ref));
    expect_nothing_left();
}

static void *capture_nothing(void *stream)
{
    CUgraph graph;
    CUcontext context;
    OK(cushim_cuStreamGetCtx(stream, &context));
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
    return NULL;
}

static void *destroy_stream(void *stream)
{
    OK(cushim_cuStreamDestroy(stream));
    return NULL;
}

static void expect_waits_for_release(const char *held_call, bool on_stream, void *(*rival)(void *))
{
    CUstream stream = create_stream(NULL);
    CUdeviceptr memory;
    cushim_ref ref;
    struct releaser releaser;
    OK(cushim_cuMemAllocAsync_owned(&memory, SIZE, on_stream ? stream : NULL, &ref));
    int hold = sim->hold(held_call, 1, CUSHIM_SIM_BEFORE);
    begin_release(&releaser, ref, NULL);
    EXPECT(sim->wait_held(hold, -1));
    const char *rivals_call = rival == destroy_stream ? "cuStreamDestroy" : "cuStreamBeginCapture";
    int64_t calls = sim->calls(rivals_call);
    pthread_t thread = START_BLOCKED(rival, stream);
    EXPECT_EQ(sim->calls(rivals_call), calls);
    sim->resume(hold);
    EXPECT_EQ(finish_release(&releaser), CUSHIM_OK);
    join_thread(thread);
    if (rival != destroy_stream)
        OK(cushim_cuStreamDestroy(stream));
    expect_nothing_left();
}

TEST(a_destroy_or_a_capture_of_the_stream_waits_for_the_free)
{
    need_simulator("holds a thread inside the driver");
    use_primary_context();
    expect_waits_for_release("cuMemFreeAsync", true, destroy_stream);
    expect_waits_for_release("cuMemFreeAsync", true, capture_nothing);
}

TEST(each_of_two_destroys_waits_for_the_free_on_its_own_stream)
{
    need_simulator("holds a thread inside the driver");
    use_primary_context();
    CUstream streams[] = {create_stream(NULL), create_stream(NULL)};
    struct releaser releasers[2];
    pthread_t destroyers[2];
    int holds[2];
    for (int i = 0; i < 2; i++) {
        cushim_ref ref;
        OK(cushim_cuMemAllocAsync_owned(&(CUdeviceptr){0}, SIZE, streams[i], &ref));
        holds[i] = sim->hold("cuMemFreeAsync", 1, CUSHIM_SIM_BEFORE);
        begin_release(&releasers[i], ref, NULL);
        EXPECT(sim->wait_held(holds[i], -1));
        destroyers[i] = START_BLOCKED(destroy_stream, streams[i]);
    }
    /* The first sleeper is woken in vain, and must fall asleep again. */
    for (int i = 1; i >= 0; i--) {
        EXPECT_EQ(sim->calls("cuStreamDestroy"), 1 - i);
        sim->resume(holds[i]);
        EXPECT_EQ(finish_release(&releasers[i]), CUSHIM_OK);
        join_thread(destroyers[i]);
    }
    expect_nothing_left();
}

TEST(check_mode_does_not_refuse_the_free_that_a_destroy_of_its_stream_waits_for)
{
    need_simulator("holds a thread inside the driver");
    setenv("CUSHIM_CHECK", "1", 1);
    use_primary_context();
    expect_waits_for_release("cuStreamIsCapturing", true, destroy_stream);
}

/* With a driver too old to record a context's work, the release synchronizes instead. */
TEST(a_capture_waits_for_the_synchronization)
{
    need_simulator("holds a thread inside the driver");
    if (ON_MUSL)
        skip("on musl the simulator cannot hide a function from dlsym");
    sim->hide("cuCtxRecordEvent", 1);
    use_primary_context();
    expect_waits_for_release("cuCtxSynchronize", false, capture_nothing);
}
