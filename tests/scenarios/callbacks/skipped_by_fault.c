/* After a kernel fault the driver never runs the host functions queued behind it. */
#include "fixture.h"

/* The stream is left blocked, so that what follows is queued before the fault happens. */
static void queue_fault(CUstream on)
{
    allow_in_log(CUDA_ERROR_ILLEGAL_ADDRESS);
    CUfunction poke = test_kernel("poke");
    block_stream(on);
    launch_fault(poke, on);
}

static void suffer_fault(CUstream on)
{
    unblock_stream();
    EXPECT_EQ(cushim_cuStreamSynchronize(on), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void be_skipped(CUstream on, struct probe *probe)
{
    queue_fault(on);
    OK(launch(on, probe));
    suffer_fault(on);
}

static void expect_only_drop(const struct probe *probe)
{
    EXPECT_EQ(probe->calls, 0);
    EXPECT_EQ(probe->drops, 1);
}

TEST(a_reset_drops_it)
{
    struct probe probe = {0};
    be_skipped(stream, &probe);
    OK(cushim_cuDevicePrimaryCtxReset(device));
    expect_only_drop(&probe);
}

TEST(the_last_release_of_the_primary_context_drops_it)
{
    struct probe probe = {0};
    be_skipped(NULL, &probe);
    OK(cushim_cuDevicePrimaryCtxRelease(device));
    expect_only_drop(&probe);
}

/* The stream's context counts, not the one that is current at the launch. */
TEST(the_end_of_the_streams_own_context_drops_it)
{
    struct probe probe = {0};
    CUcontext context;
    CUstream own;
    OK(any_context_create(&context, NULL));
    OK(cushim_cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    queue_fault(own);
    OK(cushim_cuCtxPopCurrent(&context));
    OK(launch(own, &probe));
    suffer_fault(own);

    OK(cushim_cuCtxDestroy(context));
    expect_only_drop(&probe);
}

TEST(a_queued_client_gets_the_drop_in_dispatch)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED)};
    be_skipped(stream, &probe);
    OK(cushim_cuDevicePrimaryCtxReset(device));
    EXPECT_EQ(probe.drops, 0);
    EXPECT_EQ(cushim_client_dispatch(probe.client, 0), 1);
    expect_only_drop(&probe);
}

static void on_stream(CUstream unused, CUresult status, void *probe)
{
    (void)unused;
    EXPECT_EQ(status, CUDA_ERROR_ILLEGAL_ADDRESS);
    probe_call(probe);
}

TEST(a_stream_callback_gets_the_error_and_a_late_launch_is_dropped)
{
    struct probe callback = {0}, late = {0};
    queue_fault(stream);
    OK(cushim_cuStreamAddCallback_closure(stream, on_stream, &callback, 0, NULL, probe_drop, NULL));
    suffer_fault(stream);
    await_drop(&callback);
    EXPECT_EQ(callback.calls, 1);

    EXPECT_EQ(launch(stream, &late), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_only_drop(&late);
}
