#include "conformance.h"

static CUstream captured;

static void begin(void)
{
    OK(cuStreamBeginCapture, captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void end(CUresult status)
{
    GIVES(status, cuStreamEndCapture, captured, &(CUgraph){NULL});
}

static void free_memory(void *made)
{
    GIVES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuMemFree, ((struct objects *)made)->device);
}

#define RUINS(status, ...) \
    (begin(), GIVES(status, __VA_ARGS__), end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
#define IS_UNSAFE(...) RUINS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, __VA_ARGS__)

START_TEST(a_free_on_any_thread_ruins_a_global_capture)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    captured = create_stream(0);
    begin();
    on_other_thread(free_memory, &made);
    end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    ck_assert(is_allocated(made.device));

    IS_UNSAFE(cuMemFreeHost, made.pinned);
    IS_UNSAFE(cuMemHostUnregister, made.registered);
    IS_UNSAFE(cuMemFreeAsync, made.pooled, made.stream);
    IS_UNSAFE(cuModuleUnload, made.module);
    IS_UNSAFE(cuLibraryUnload, made.library);
    IS_UNSAFE(cuTexObjectDestroy, made.texture);
    IS_UNSAFE(cuArrayDestroy, made.array);
    IS_UNSAFE(cuMemPoolDestroy, made.pool);
    IS_UNSAFE(cuGraphExecDestroy, made.exec);
    IS_UNSAFE(cuEventSynchronize, made.event);
    IS_UNSAFE(cuStreamQuery, made.stream);
}

static void destroy_all_relaxed(void *objects)
{
    const struct objects *made = objects;
    set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    OK(cuMemFree, made->device);
    OK(cuMemFreeHost, made->pinned);
    OK(cuMemHostUnregister, made->registered);
    OK(cuMemFreeAsync, made->pooled, made->stream);
    OK(cuEventSynchronize, made->event);
    OK(cuModuleUnload, made->module);
    OK(cuLibraryUnload, made->library);
    OK(cuLinkDestroy, made->link);
    OK(cuTexObjectDestroy, made->texture);
    OK(cuSurfObjectDestroy, made->surface);
    OK(cuArrayDestroy, made->array);
    OK(cuMipmappedArrayDestroy, made->mipmap);
    OK(cuMemPoolDestroy, made->pool);
    OK(cuMemUnmap, made->range, GRANULE);
    OK(cuMemRelease, made->physical);
    OK(cuMemAddressFree, made->range, GRANULE);
    OK(cuGraphExecDestroy, made->exec);
    OK(cuGraphDestroy, made->graph);
    OK(cuEventDestroy, made->event);
    OK(cuStreamDestroy, made->stream);
    OK(cuDevicePrimaryCtxRelease, 0);
}

START_TEST(in_relaxed_mode_every_destroy_leaves_a_capture_valid)
{
    struct objects made;
    CUcontext other = create_context();
    use_primary_context();
    use_primary_context();
    make_objects(&made);
    captured = create_stream(0);
    begin();
    on_other_thread(destroy_all_relaxed, &made);
    OK(cuCtxDestroy, other);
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

START_TEST(some_calls_ruin_a_capture_even_in_relaxed_mode)
{
    CUdeviceptr pooled;
    use_primary_context();
    captured = create_stream(0);
    OK(cuMemAllocAsync, &pooled, 256, captured);
    set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    begin();
    ck_cu_is(synchronize_context(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    end(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    RUINS(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuMemFreeAsync, pooled, NULL);
    IS_UNSAFE(cuStreamAddCallback, captured, ignore, NULL, 0);

    begin();
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFreeAsync, pooled, captured);
    GIVES(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing, NULL,
          &(CUstreamCaptureStatus){0});
    end(CUDA_SUCCESS);

    begin();
    OK(cuStreamDestroy, captured);
    ck_cu(synchronize_context());
}

START_TEST(a_graph_reuses_its_own_addresses_and_may_span_streams)
{
    CUdeviceptr first, second;
    CUevent fork, join;
    CUgraph graph;
    CUgraphExec exec;
    uint32_t value;
    use_primary_context();
    CUstream side = create_stream(0);
    captured = create_stream(0);
    OK(cuEventCreate, &fork, 0);
    OK(cuEventCreate, &join, 0);
    begin();
    OK(cuMemAllocAsync, &first, 256, captured);
    OK(cuMemFreeAsync, first, captured);
    OK(cuMemAllocAsync, &second, 256, captured);
    ck_assert_uint_eq(second, first);
    OK(cuEventRecord, fork, captured);
    OK(cuStreamWaitEvent, side, fork, 0);
    OK(cuMemsetD32Async, second, 9, 1, side);
    OK(cuEventRecord, join, side);
    OK(cuStreamWaitEvent, captured, join, 0);
    OK(cuStreamEndCapture, captured, &graph);
    OK(cuGraphInstantiate, &exec, graph, 0);
    OK(cuGraphLaunch, exec, captured);
    OK(cuMemcpyDtoHAsync, &value, second, sizeof value, captured);
    ck_assert_uint_eq(value, 9);
    OK(cuMemFree, second);
}

void add_capture_tests(TCase *tests)
{
    tcase_add_test(tests, a_free_on_any_thread_ruins_a_global_capture);
    tcase_add_test(tests, in_relaxed_mode_every_destroy_leaves_a_capture_valid);
    tcase_add_test(tests, some_calls_ruin_a_capture_even_in_relaxed_mode);
    tcase_add_test(tests, a_graph_reuses_its_own_addresses_and_may_span_streams);
}
