#include "conformance.h"

#include <string.h>

static unsigned long long id_of(CUcontext context)
{
    unsigned long long id;
    OK(cuCtxGetId, context, &id);
    return id;
}

static void expect_no_id(CUcontext context, CUresult status)
{
    GIVES(status, cuCtxGetId, context, &(unsigned long long){0});
}

static bool primary_is_active(void)
{
    int active;
    OK(cuDevicePrimaryCtxGetState, 0, &(unsigned){0}, &active);
    return active;
}

static void destroy_context(void *context)
{
    OK(cuCtxDestroy, context);
}

START_TEST(a_context_destroyed_elsewhere_stays_current_and_can_be_pushed_over)
{
    OK(cuInit, 0);
    expect_no_id(NULL, CUDA_ERROR_INVALID_CONTEXT);
    CUcontext primary = use_primary_context(), context = create_context();
    ck_assert(id_of(primary) == 1 && id_of(NULL) == 2);
    on_other_thread(destroy_context, context);
    ck_assert_ptr_eq(current_context(), context);
    expect_no_id(NULL, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    GIVES(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuMemAlloc, &(CUdeviceptr){0}, 16);
    GIVES(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxDestroy, context);
    OK(cuCtxGetDevice, &(CUdevice){0});

    OK(cuCtxPushCurrent, primary);
    OK(cuMemFree, allocate(16));
    OK(cuCtxPopCurrent, NULL);
    ck_assert_ptr_eq(current_context(), context);
    OK(cuCtxSetCurrent, NULL);
    ck_assert_ptr_eq(current_context(), primary);
}

START_TEST(the_primary_context_keeps_its_address_and_count_and_gets_a_new_id)
{
    CUcontext primary = use_primary_context();
    unsigned long long first = id_of(primary);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuCtxDestroy, primary);
    OK(cuDevicePrimaryCtxReset, 0);
    expect_no_id(primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    ck_assert(!primary_is_active());
    ck_assert_ptr_eq(use_primary_context(), primary);
    ck_assert_uint_gt(id_of(primary), first);

    OK(cuDevicePrimaryCtxRelease, 0);
    ck_assert(primary_is_active());
    OK(cuDevicePrimaryCtxRelease, 0);
    expect_no_id(primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuDevicePrimaryCtxRelease, 0);
}

START_TEST(a_late_free_after_a_reset_frees_the_new_allocation)
{
    use_primary_context();
    CUdeviceptr old = allocate(256);
    OK(cuDevicePrimaryCtxReset, 0);
    use_primary_context();
    CUdeviceptr new = allocate(256);
    ck_assert_uint_eq(new, old);
    OK(cuMemFree, old);
    ck_assert(!is_allocated(new));
}

START_TEST(a_reset_spares_pools_virtual_memory_libraries_and_link_states)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    OK(cuDevicePrimaryCtxReset, 0);
    use_primary_context();
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree, made.managed);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFreeHost, made.pinned);
    GIVES(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister, made.registered);

    OK(cuMemsetD8, made.range, 1, 16);
    OK(cuMemsetD8, made.pooled, 1, 16);
    OK(cuStreamSynchronize, NULL);
    OK(cuLibraryGetKernel, &(CUkernel){NULL}, made.library, "fill");
    char *ptx = (char *)test_ptx();
    OK(cuLinkAddData, made.link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, NULL, 0, NULL, NULL);
    OK(cuMemPoolDestroy, made.pool);
    OK(cuCtxSetCurrent, NULL);
    OK(cuMemFree, made.pooled);
    ck_assert(!is_allocated(made.pooled));
}

START_TEST(nearly_everything_can_be_destroyed_with_no_current_context)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    OK(cuCtxSetCurrent, NULL);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuMemFreeAsync, made.pooled, NULL);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuTexObjectDestroy, made.texture);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuSurfObjectDestroy, made.surface);
    OK(cuMemFree, made.device);
    OK(cuMemFreeHost, made.pinned);
    OK(cuMemHostUnregister, made.registered);
    OK(cuStreamDestroy, made.stream);
    OK(cuEventDestroy, made.event);
    OK(cuModuleUnload, made.module);
    OK(cuLibraryUnload, made.library);
    OK(cuLinkDestroy, made.link);
    OK(cuArrayDestroy, made.array);
    OK(cuMipmappedArrayDestroy, made.mipmap);
    OK(cuMemPoolDestroy, made.pool);
    OK(cuMemUnmap, made.range, GRANULE);
    OK(cuMemRelease, made.physical);
    OK(cuMemAddressFree, made.range, GRANULE);
    OK(cuGraphExecDestroy, made.exec);

    static struct latch destroyed;
    attach_user_object(made.graph, &destroyed);
    OK(cuGraphDestroy, made.graph);
    latch_wait(&destroyed, 1);
}

#if CUDA_VERSION >= 12050
START_TEST(a_green_context_owns_only_its_streams_and_blocks_a_reset)
{
    struct objects made;
    CUcontext primary = use_primary_context(), context, owner;
    CUgreenCtx green = create_green_context();
    OK(cuCtxFromGreenCtx, &context, green);
    ck_assert_ptr_eq(context, green);
    ck_assert_uint_ne(id_of(context), id_of(primary));
    OK(cuCtxSetCurrent, context);
    make_objects(&made);
    OK(cuStreamGetCtx, made.stream, &owner);
    ck_assert_ptr_eq(owner, context);
    OK(cuPointerGetAttribute, &owner, CU_POINTER_ATTRIBUTE_CONTEXT, made.device);
    ck_assert_ptr_eq(owner, primary);
    GIVES(CUDA_ERROR_NOT_PERMITTED, cuDevicePrimaryCtxReset, 0);

    OK(cuGreenCtxDestroy, green);
    ck_assert_ptr_eq(current_context(), context);
    expect_no_id(context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cuCtxSetCurrent, primary);
    GIVES(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuStreamDestroy, made.stream);
    OK(cuMemFree, made.device);
    OK(cuEventDestroy, made.event);
    OK(cuModuleUnload, made.module);
    OK(cuGraphExecDestroy, made.exec);
    OK(cuDevicePrimaryCtxRelease, 0);
    ck_assert(!primary_is_active());
}

static void synchronize_event(void *event)
{
    OK(cuEventSynchronize, event);
}

START_TEST(a_contexts_event_waits_for_all_of_its_streams)
{
    static struct gate gates[2];
    CUcontext primary = use_primary_context();
    CUstream streams[] = {create_stream(CU_STREAM_NON_BLOCKING), CU_STREAM_PER_THREAD};
    CUstream captured = create_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    CUgraph graph;
    OK(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    for (int i = 0; i < 2; i++) {
        gate_close(&gates[i], streams[i]);
        OK(cuCtxRecordEvent, primary, event);
        OK(cuStreamBeginCapture, captured, CU_STREAM_CAPTURE_MODE_RELAXED);
        ck_assert(waits_for(&gates[i], synchronize_event, event));
        OK(cuStreamEndCapture, captured, &graph);
    }
    OK(cuStreamBeginCapture, captured, CU_STREAM_CAPTURE_MODE_RELAXED);
    GIVES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuCtxRecordEvent, primary, event);
    GIVES(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture, captured, &graph);
}
#endif

void add_context_tests(TCase *tests)
{
    tcase_add_test(tests, a_context_destroyed_elsewhere_stays_current_and_can_be_pushed_over);
    tcase_add_test(tests, the_primary_context_keeps_its_address_and_count_and_gets_a_new_id);
    tcase_add_test(tests, a_late_free_after_a_reset_frees_the_new_allocation);
    tcase_add_test(tests, a_reset_spares_pools_virtual_memory_libraries_and_link_states);
    tcase_add_test(tests, nearly_everything_can_be_destroyed_with_no_current_context);
#if CUDA_VERSION >= 12050
    tcase_add_test(tests, a_green_context_owns_only_its_streams_and_blocks_a_reset);
    tcase_add_test(tests, a_contexts_event_waits_for_all_of_its_streams);
#endif
}
