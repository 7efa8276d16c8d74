#include "conformance.h"

static CUstream captured;

static void begin(void)
{
    OK(RAW(cuStreamBeginCapture)(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void end(CUresult status)
{
    EXPECT_EQ(RAW(cuStreamEndCapture)(captured, &(CUgraph){NULL}), status);
}

static void free_memory(void *made)
{
    EXPECT_EQ(RAW(cuMemFree)(((struct objects *)made)->device),
              CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

#define RUINS(status, call) \
    (begin(), EXPECT_EQ(call, status), end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
#define IS_UNSAFE(call) RUINS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, call)

TEST(a_free_on_any_thread_ruins_a_global_capture)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    captured = create_stream(0);
    begin();
    on_other_thread(free_memory, &made);
    end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT(is_allocated(made.device));

    IS_UNSAFE(RAW(cuMemFreeHost)(made.pinned));
    IS_UNSAFE(RAW(cuMemHostUnregister)(made.registered));
    IS_UNSAFE(RAW(cuMemFreeAsync)(made.pooled, made.stream));
    IS_UNSAFE(RAW(cuModuleUnload)(made.module));
    IS_UNSAFE(RAW(cuLibraryUnload)(made.library));
    IS_UNSAFE(RAW(cuTexObjectDestroy)(made.texture));
    IS_UNSAFE(RAW(cuArrayDestroy)(made.array));
    IS_UNSAFE(RAW(cuMemPoolDestroy)(made.pool));
    IS_UNSAFE(RAW(cuGraphExecDestroy)(made.exec));
    IS_UNSAFE(RAW(cuEventSynchronize)(made.event));
    IS_UNSAFE(RAW(cuStreamQuery)(made.stream));
}

static void destroy_all_relaxed(void *objects)
{
    const struct objects *made = objects;
    set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    OK(RAW(cuMemFree)(made->device));
    OK(RAW(cuMemFreeHost)(made->pinned));
    OK(RAW(cuMemHostUnregister)(made->registered));
    OK(RAW(cuMemFreeAsync)(made->pooled, made->stream));
    OK(RAW(cuEventSynchronize)(made->event));
    OK(RAW(cuModuleUnload)(made->module));
    OK(RAW(cuLibraryUnload)(made->library));
    OK(RAW(cuLinkDestroy)(made->link));
    OK(RAW(cuTexObjectDestroy)(made->texture));
    OK(RAW(cuSurfObjectDestroy)(made->surface));
    OK(RAW(cuArrayDestroy)(made->array));
    OK(RAW(cuMipmappedArrayDestroy)(made->mipmap));
    OK(RAW(cuMemPoolDestroy)(made->pool));
    OK(RAW(cuMemUnmap)(made->range, GRANULE));
    OK(RAW(cuMemRelease)(made->physical));
    OK(RAW(cuMemAddressFree)(made->range, GRANULE));
    OK(RAW(cuGraphExecDestroy)(made->exec));
    OK(RAW(cuGraphDestroy)(made->graph));
    OK(RAW(cuEventDestroy)(made->event));
    OK(RAW(cuStreamDestroy)(made->stream));
    OK(RAW(cuDevicePrimaryCtxRelease)(0));
}

TEST(in_relaxed_mode_every_destroy_leaves_a_capture_valid)
{
    struct objects made;
    CUcontext other = create_context();
    use_primary_context();
    use_primary_context();
    make_objects(&made);
    captured = create_stream(0);
    begin();
    on_other_thread(destroy_all_relaxed, &made);
    OK(RAW(cuCtxDestroy)(other));
    end(CUDA_SUCCESS);
}

static void ignore(CUstream stream, CUresult status, void *data)
{
    (void)stream, (void)status, (void)data;
}

static CUresult synchronize_context(void)
{
    return RAW(cuCtxSynchronize)();
}

TEST(some_calls_ruin_a_capture_even_in_relaxed_mode)
{
    CUdeviceptr pooled;
    use_primary_context();
    captured = create_stream(0);
    OK(RAW(cuMemAllocAsync)(&pooled, 256, captured));
    set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    begin();
    EXPECT_EQ(synchronize_context(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    RUINS(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, RAW(cuMemFreeAsync)(pooled, NULL));
    IS_UNSAFE(RAW(cuStreamAddCallback)(captured, ignore, NULL, 0));

    begin();
    EXPECT_EQ(RAW(cuMemFreeAsync)(pooled, captured), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuStreamIsCapturing)(NULL, &(CUstreamCaptureStatus){0}),
              CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    end(CUDA_SUCCESS);

    begin();
    OK(RAW(cuStreamDestroy)(captured));
    OK(synchronize_context());
}

TEST(a_graph_reuses_its_own_addresses_and_may_span_streams)
{
    CUdeviceptr first, second;
    CUevent fork, join;
    CUgraph graph;
    CUgraphExec exec;
    uint32_t value;
    use_primary_context();
    CUstream side = create_stream(0);
    captured = create_stream(0);
    OK(RAW(cuEventCreate)(&fork, 0));
    OK(RAW(cuEventCreate)(&join, 0));
    begin();
    OK(RAW(cuMemAllocAsync)(&first, 256, captured));
    OK(RAW(cuMemFreeAsync)(first, captured));
    OK(RAW(cuMemAllocAsync)(&second, 256, captured));
    EXPECT_EQ(second, first);
    OK(RAW(cuEventRecord)(fork, captured));
    OK(RAW(cuStreamWaitEvent)(side, fork, 0));
    OK(RAW(cuMemsetD32Async)(second, 9, 1, side));
    OK(RAW(cuEventRecord)(join, side));
    OK(RAW(cuStreamWaitEvent)(captured, join, 0));
    OK(RAW(cuStreamEndCapture)(captured, &graph));
    OK(RAW(cuGraphInstantiate)(&exec, graph, 0));
    OK(RAW(cuGraphLaunch)(exec, captured));
    OK(RAW(cuMemcpyDtoHAsync)(&value, second, sizeof value, captured));
    EXPECT_EQ(value, 9);
    OK(RAW(cuMemFree)(second));
}

#if CUDA_VERSION >= 12030
static void begin_into_new_graph(CUgraph *graph, atomic_int *destroyed)
{
    CUdeviceptr memory = allocate(16);
    captured = create_stream(CU_STREAM_NON_BLOCKING);
    OK(RAW(cuGraphCreate)(graph, 0));
    attach_user_object(*graph, destroyed);
    OK(RAW(cuStreamBeginCaptureToGraph)(captured, *graph, NULL, NULL, 0,
                                        CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuMemsetD8Async)(memory, 0, 16, captured));
}

static void end_on_wrong_thread(void *unused)
{
    (void)unused;
    end(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}

TEST(a_capture_that_does_not_end_well_destroys_the_callers_graph)
{
    static atomic_int destroyed, spared;
    CUgraph graph;
    CUevent fork;
    need_symbol("cuStreamBeginCaptureToGraph");
    use_primary_context();
    begin_into_new_graph(&graph, &spared);
    OK(RAW(cuStreamEndCapture)(captured, NULL));

    begin_into_new_graph(&graph, &destroyed);
    EXPECT_EQ(RAW(cuStreamSynchronize)(captured), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_EQ(RAW(cuGraphDestroy)(graph), CUDA_ERROR_ILLEGAL_STATE);
    end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    AWAIT(destroyed, 1);

    begin_into_new_graph(&graph, &destroyed);
    on_other_thread(end_on_wrong_thread, NULL);
    AWAIT(destroyed, 2);

    CUstream side = create_stream(CU_STREAM_NON_BLOCKING);
    OK(RAW(cuEventCreate)(&fork, 0));
    begin_into_new_graph(&graph, &destroyed);
    OK(RAW(cuEventRecord)(fork, captured));
    OK(RAW(cuStreamWaitEvent)(side, fork, 0));
    OK(RAW(cuLaunchHostFunc)(side, count_call, &spared));
    OK(RAW(cuStreamDestroy)(side));
    end(CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    AWAIT(destroyed, 3);

    begin_into_new_graph(&graph, &destroyed);
    OK(RAW(cuStreamDestroy)(captured));
    AWAIT(destroyed, 4);

    begin_into_new_graph(&graph, &destroyed);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    AWAIT(destroyed, 5);
    EXPECT_EQ(spared, 0);
}
#endif

static void begin_per_thread(void *unused)
{
    (void)unused;
    OK(RAW(cuStreamBeginCapture)(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void begin_on_created_stream(void *unused)
{
    (void)unused;
    begin();
}

TEST(a_threads_end_ends_only_the_captures_of_its_per_thread_streams)
{
    CUstreamCaptureStatus status;
    use_primary_context();
    on_other_thread(begin_per_thread, NULL);
    OK(synchronize_context());

    captured = create_stream(0);
    on_other_thread(begin_on_created_stream, NULL);
    OK(RAW(cuStreamIsCapturing)(captured, &status));
    EXPECT_EQ(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(RAW(cuStreamDestroy)(captured));
    OK(synchronize_context());
}

#if CUDA_VERSION >= 12090
static void count_message(void *counter, CUlogLevel level, char *message, size_t length)
{
    (void)level, (void)message, (void)length;
    count_call(counter);
}

TEST(destroying_the_stream_of_a_ruined_capture_is_logged)
{
    static atomic_int messages;
    need_symbol("cuLogsRegisterCallback");
    use_primary_context();
    captured = create_stream(0);
    begin();
    EXPECT_EQ(RAW(cuStreamSynchronize)(captured), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    OK(RAW(cuLogsRegisterCallback)(count_message, &messages, &(CUlogsCallbackHandle){NULL}));
    OK(RAW(cuStreamDestroy)(captured));
    EXPECT_EQ(messages, 1);
}
#endif
