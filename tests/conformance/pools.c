/* Each test takes more than half of the device's free memory, so that it does not fit twice. */
#include "conformance.h"

static CUstream stream;
static CUdeviceptr pooled;
static size_t most;

BEFORE_EACH
{
    size_t room, total;
    if (sim)
        sim->set_device_memory(100 << 20);
    prepare_stalls();
    stream = create_stream(CU_STREAM_NON_BLOCKING);
    OK(RAW(cuMemGetInfo)(&room, &total));
    most = room / 10 * 6;
    OK(RAW(cuMemAllocAsync)(&pooled, most, stream));
}

static bool fits(void)
{
    CUdeviceptr address;
    CUresult status = RAW(cuMemAlloc)(&address, most);
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        OK(status ? status : RAW(cuMemFree)(address));
    return status == CUDA_SUCCESS;
}

static CUresult synchronize(int how, CUevent event)
{
    if (how == 0)
        return RAW(cuStreamSynchronize)(stream);
    return how == 1 ? RAW(cuEventSynchronize)(event) : RAW(cuCtxSynchronize)();
}

TEST(a_pool_keeps_what_was_freed_until_a_synchronize_behind_it, .repeat = 3)
{
    CUevent event = create_event();
    launch_nothing(stream);
    OK(RAW(cuMemFreeAsync)(pooled, stream));
    OK(RAW(cuEventRecord)(event, stream));
    while (RAW(cuEventQuery)(event) == CUDA_ERROR_NOT_READY)
        settle();
    OK(RAW(cuStreamSynchronize)(create_stream(CU_STREAM_NON_BLOCKING)));
    EXPECT(!fits());
    OK(synchronize(_i, event));
    EXPECT(fits());
}

TEST(a_pool_keeps_its_release_threshold_until_the_memory_is_needed)
{
    CUmemoryPool pool;
    OK(RAW(cuDeviceGetMemPool)(&pool, 0));
    OK(RAW(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                  &(cuuint64_t){UINT64_MAX}));
    OK(RAW(cuMemFreeAsync)(pooled, stream));
    OK(RAW(cuStreamSynchronize)(stream));
    size_t room, total;
    OK(RAW(cuMemGetInfo)(&room, &total));
    EXPECT_LT(room, most);
    OK(RAW(cuMemAllocAsync)(&pooled, most, NULL));
    OK(RAW(cuMemFreeAsync)(pooled, NULL));
    OK(RAW(cuStreamSynchronize)(NULL));
    EXPECT(fits());
    OK(RAW(cuMemAllocAsync)(&pooled, most, NULL));
    OK(RAW(cuMemFreeAsync)(pooled, NULL));
    OK(RAW(cuStreamSynchronize)(NULL));
    OK(RAW(cuMemPoolTrimTo)(pool, 0));
    OK(RAW(cuMemGetInfo)(&room, &total));
    EXPECT_LT(most, room);
}

TEST(when_nothing_else_fits_a_stream_takes_a_pending_free_and_waits_for_it)
{
    CUstream other = create_stream(CU_STREAM_NON_BLOCKING);
    stall(stream);
    OK(RAW(cuMemFreeAsync)(pooled, stream));
    EXPECT(!is_held_up(other));
    OK(RAW(cuMemAllocAsync)(&pooled, most, other));
    EXPECT(is_held_up(other));
    end_stall();
    OK(RAW(cuStreamSynchronize)(other));
}

TEST(a_graph_gets_its_memory_at_a_launch_which_may_be_repeated)
{
    CUdeviceptr own;
    CUgraph graph;
    CUgraphExec exec;
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuMemAllocAsync)(&own, most, stream));
    OK(RAW(cuStreamEndCapture)(stream, &graph));
    OK(RAW(cuGraphInstantiate)(&exec, graph, 0));
    EXPECT_EQ(RAW(cuGraphLaunch)(exec, stream), CUDA_ERROR_OUT_OF_MEMORY);
    OK(RAW(cuMemFree)(pooled));
    OK(RAW(cuGraphLaunch)(exec, stream));
    OK(RAW(cuMemsetD8Async)(own, 0, 1, stream));
    OK(RAW(cuStreamSynchronize)(stream));
}
