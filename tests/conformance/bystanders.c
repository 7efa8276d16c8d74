/* What another thread, in relaxed mode, may do during a global capture. */
#include "conformance.h"

static CUstream captured;
static CUevent event;

BEFORE_EACH
{
    prepare_stalls();
    captured = create_stream(CU_STREAM_NON_BLOCKING);
    event = create_event();
}

static void (*action)(void);

static void act_relaxed(void *unused)
{
    (void)unused;
    set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    action();
}

static bool survives(void (*bystander)(void))
{
    action = bystander;
    OK(RAW(cuStreamBeginCapture)(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_nothing(captured);
    on_other_thread(act_relaxed, NULL);
    CUresult status = RAW(cuStreamEndCapture)(captured, &(CUgraph){NULL});
    EXPECT(status == CUDA_SUCCESS || status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return status == CUDA_SUCCESS;
}

static void record(void)
{
    OK(RAW(cuEventRecord)(event, captured));
}

static void record_and_query(void)
{
    record();
    EXPECT_EQ(RAW(cuEventQuery)(event), CUDA_ERROR_CAPTURED_EVENT);
}

static void record_twice(void)
{
    record();
    OK(RAW(cuEventRecord)(event, create_stream(CU_STREAM_NON_BLOCKING)));
    OK(RAW(cuEventQuery)(event));
}

static void record_and_destroy(void)
{
    record();
    OK(RAW(cuEventDestroy)(event));
}

TEST(an_event_may_be_recorded_in_a_strangers_capture_but_not_queried)
{
    EXPECT(survives(record));
    EXPECT_EQ(RAW(cuEventQuery)(event), CUDA_ERROR_INVALID_VALUE);
    EXPECT(survives(record_twice));
    EXPECT(!survives(record_and_query));
    event = create_event();
    EXPECT(survives(record_and_destroy));
}

static CUresult legacy_status;

static void ask_legacy(void)
{
    EXPECT_EQ(RAW(cuStreamIsCapturing)(NULL, &(CUstreamCaptureStatus){0}), legacy_status);
}

static void query_legacy(void)
{
    EXPECT_EQ(RAW(cuStreamQuery)(NULL), legacy_status);
}

static void record_on_legacy(void)
{
    EXPECT_EQ(RAW(cuEventRecord)(event, NULL), legacy_status);
}

TEST(the_legacy_stream_may_only_be_asked_while_a_blocking_one_captures)
{
    const CUstream streams[] = {captured, create_stream(0), CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < LENGTH(streams); i++) {
        captured = streams[i];
        legacy_status = i == 0 ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        EXPECT(survives(ask_legacy));
        EXPECT_EQ(survives(query_legacy), i == 0);
        EXPECT_EQ(survives(record_on_legacy), i == 0);
    }
}

static CUstream user, private;
static CUdeviceptr pooled;

static void free_behind_user(void)
{
    OK(RAW(cuStreamQuery)(user));
    OK(RAW(cuEventRecord)(event, user));
    OK(RAW(cuEventQuery)(event));
    OK(RAW(cuStreamWaitEvent)(private, event, 0));
    OK(RAW(cuMemFreeAsync)(pooled, private));
}

TEST(a_free_may_be_ordered_behind_other_streams)
{
    user = create_stream(0);
    private = create_stream(CU_STREAM_NON_BLOCKING);
    OK(RAW(cuMemAllocAsync)(&pooled, 256, user));
    OK(RAW(cuStreamSynchronize)(user));
    EXPECT(survives(free_behind_user));
}
