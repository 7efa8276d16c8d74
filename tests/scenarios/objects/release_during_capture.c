/* A collector knows nothing of stream captures, and most frees invalidate one. */
#include "families.h"

#include <sched.h>

struct capture {
    CUstream stream;
    CUdeviceptr target;
    bool unseen;
};

#define CALL(function) (capture.unseen ? RAW(function) : cushim_##function)

/* On a blocking stream and in global mode, which is the easiest to break. */
static struct capture begin_capture(bool unseen)
{
    struct capture capture = {.unseen = unseen};
    OK(CALL(cuStreamCreate)(&capture.stream, CU_STREAM_DEFAULT));
    OK(CALL(cuMemAlloc)(&capture.target, 4));
    OK(CALL(cuStreamBeginCapture)(capture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(CALL(cuMemsetD32Async)(capture.target, 42, 1, capture.stream));
    return capture;
}

static void expect_capture_works(struct capture capture)
{
    CUgraph graph;
    CUgraphExec exec;
    unsigned value = 0;
    OK(CALL(cuStreamEndCapture)(capture.stream, &graph));
    OK(CALL(cuGraphInstantiateWithFlags)(&exec, graph, 0));
    OK(CALL(cuGraphLaunch)(exec, capture.stream));
    OK(CALL(cuMemcpyDtoH)(&value, capture.target, sizeof value));
    EXPECT_EQ(value, 42);
    OK(CALL(cuGraphExecDestroy)(exec));
    OK(CALL(cuGraphDestroy)(graph));
    OK(CALL(cuStreamDestroy)(capture.stream));
    OK(CALL(cuMemFree)(capture.target));
}

static void expect_still_capturing(CUstream stream, const char *family, int member)
{
    CUstreamCaptureStatus status;
    OK(RAW(cuStreamIsCapturing)(stream, &status));
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        FAIL("%s: releasing member %d broke the capture", family, member);
}

static void release_every_kind(cushim_status (*release)(cushim_ref), bool unseen)
{
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        struct family family = make_family(i);
        /* An explicit release of a default stream's pool memory marks the whole context. */
        if (unseen && release == cushim_release &&
            family.members[family.size - 1].sim_kind == CUSHIM_SIM_POOL_MEMORY)
            EXPECT_EQ(cushim_release(family.members[--family.size].ref), CUSHIM_OK);
        struct capture capture = begin_capture(unseen);
        for (int member = family.size; member--;) {
            EXPECT_EQ(release(family.members[member].ref), CUSHIM_OK);
            EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
            expect_still_capturing(capture.stream, family.name, member);
        }
        expect_capture_works(capture);
        expect_nothing_left();
    }
}

static cushim_status release_on_a_new_thread(cushim_ref ref)
{
    return release_elsewhere(ref, NULL);
}

TEST(every_kind_on_the_capturing_thread)
{
    use_primary_context();
    release_every_kind(cushim_release, false);

    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    OK(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

TEST(every_kind_on_other_threads)
{
    use_primary_context();
    release_every_kind(release_on_a_new_thread, false);
    release_every_kind(cushim_release_later, false);
}

TEST(every_kind_during_a_capture_that_bypasses_cushim)
{
    use_primary_context();
    release_every_kind(cushim_release, true);
    allow_in_log(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT); /* how the legacy stream tells of it */
    release_every_kind(cushim_release_later, true);
}

TEST(a_context_waits_only_for_a_capture_of_its_own, .repeat = 2)
{
    use_primary_context();
    cushim_ref ref;
    CUcontext context = create_context(&ref);
    if (_i)
        OK(cushim_cuCtxSetCurrent(context));
    struct capture capture = begin_capture(false);
    uint64_t objects = count().objects;
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().objects, _i ? objects : objects - 1);
    expect_still_capturing(capture.stream, "a context", 0);
    if (_i)
        OK(cushim_cuStreamDestroy(capture.stream));
    else
        expect_capture_works(capture);
    expect_nothing_left();
}

TEST(a_stream_that_joined_the_capture_waits_for_its_end)
{
    use_primary_context();
    cushim_ref ref;
    CUevent event;
    CUstream side = create_stream(&ref);
    OK(RAW(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING));
    struct capture capture = begin_capture(true);
    OK(cushim_cuEventRecord(event, capture.stream));
    OK(cushim_cuStreamWaitEvent(side, event, 0));
    OK(cushim_cuEventRecord(event, side));

    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().objects, 1);
    OK(cushim_cuStreamWaitEvent(capture.stream, event, 0));
    expect_capture_works(capture);
    OK(RAW(cuEventDestroy)(event));

    /* Nothing tells cushim of that end, and there is no flush: it has to look by itself. */
    while (count().objects)
        sched_yield();
    expect_nothing_left();
}

TEST(the_graph_being_captured_into_waits_for_the_end)
{
#if CUDA_VERSION >= 12030
    need_symbol("cuStreamBeginCaptureToGraph");
    use_primary_context();
    cushim_ref stream_ref, ref, again;
    CUstream stream = create_stream(&stream_ref);
    CUgraph graph, same;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &ref));
    OK(cushim_cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0,
                                          CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    OK(cushim_cuStreamEndCapture_owned(stream, &same, &again));
    EXPECT(same == graph);
    EXPECT_EQ(cushim_release(again), CUSHIM_OK);
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_OK);
    expect_nothing_left();
#else
    skip("this cuda.h cannot capture into a graph");
#endif
}
