#include "conformance.h"

#include <string.h>

static unsigned long long id_of(CUcontext context)
{
    unsigned long long id;
    OK(RAW(cuCtxGetId)(context, &id));
    return id;
}

static void expect_no_id(CUcontext context, CUresult status)
{
    EXPECT_EQ(RAW(cuCtxGetId)(context, &(unsigned long long){0}), status);
}

static bool primary_is_active(void)
{
    int active;
    OK(RAW(cuDevicePrimaryCtxGetState)(0, &(unsigned){0}, &active));
    return active;
}

static void destroy_context(void *context)
{
    OK(RAW(cuCtxDestroy)(context));
}

TEST(a_context_destroyed_elsewhere_stays_current_and_can_be_pushed_over)
{
    OK(RAW(cuInit)(0));
    expect_no_id(NULL, CUDA_ERROR_INVALID_CONTEXT);
    CUcontext primary = use_primary_context(), context = create_context();
    EXPECT(id_of(primary) == 1 && id_of(NULL) == 2);
    on_other_thread(destroy_context, context);
    EXPECT_EQ(current_context(), context);
    expect_no_id(NULL, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EXPECT_EQ(RAW(cuMemAlloc)(&(CUdeviceptr){0}, 16), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EXPECT_EQ(RAW(cuCtxDestroy)(context), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(RAW(cuCtxGetDevice)(&(CUdevice){0}));

    OK(RAW(cuCtxPushCurrent)(primary));
    OK(RAW(cuMemFree)(allocate(16)));
    OK(RAW(cuCtxPopCurrent)(NULL));
    EXPECT_EQ(current_context(), context);
    OK(RAW(cuCtxSetCurrent)(NULL));
    EXPECT_EQ(current_context(), primary);
}

TEST(the_primary_context_keeps_its_address_and_count_and_gets_a_new_id)
{
    CUcontext primary = use_primary_context();
    unsigned long long first = id_of(primary);
    EXPECT_EQ(RAW(cuCtxDestroy)(primary), CUDA_ERROR_INVALID_CONTEXT);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    expect_no_id(primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EXPECT(!primary_is_active());
    EXPECT_EQ(use_primary_context(), primary);
    EXPECT_GT(id_of(primary), first);

    OK(RAW(cuDevicePrimaryCtxRelease)(0));
    EXPECT(primary_is_active());
    OK(RAW(cuDevicePrimaryCtxRelease)(0));
    expect_no_id(primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EXPECT_EQ(RAW(cuDevicePrimaryCtxRelease)(0), CUDA_ERROR_INVALID_CONTEXT);
}

TEST(the_first_reset_takes_one_count_and_the_first_release_needs_none)
{
    CUresult (*first_reset)(CUdevice) =
        (CUresult(*)(CUdevice))driver_function("cuDevicePrimaryCtxReset");
    CUresult (*first_release)(CUdevice) =
        (CUresult(*)(CUdevice))driver_function("cuDevicePrimaryCtxRelease");
    OK(RAW(cuInit)(0));
    OK(first_reset(0));
    for (int i = 0; i < 3; i++)
        use_primary_context();
    OK(first_reset(0));
    EXPECT(!primary_is_active());
    for (int i = 0; i < 2; i++)
        OK(RAW(cuDevicePrimaryCtxRelease)(0));
    EXPECT_NE(RAW(cuDevicePrimaryCtxRelease)(0), CUDA_SUCCESS);
    OK(first_release(0));
}

TEST(a_late_free_after_a_reset_frees_the_new_allocation)
{
    use_primary_context();
    CUdeviceptr old = allocate(256);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    CUdeviceptr new = allocate(256);
    EXPECT_EQ(new, old);
    OK(RAW(cuMemFree)(old));
    EXPECT(!is_allocated(new));
}

TEST(a_reset_spares_pools_virtual_memory_libraries_and_link_states)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    EXPECT_EQ(RAW(cuMemFree)(made.managed), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemFreeHost)(made.pinned), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemHostUnregister)(made.registered), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);

    OK(RAW(cuMemsetD8)(made.range, 1, 16));
    OK(RAW(cuMemsetD8)(made.pooled, 1, 16));
    OK(RAW(cuStreamSynchronize)(NULL));
    OK(RAW(cuLibraryGetKernel)(&(CUkernel){NULL}, made.library, "fill"));
    char *ptx = (char *)test_ptx();
    OK(RAW(cuLinkAddData)(made.link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, NULL, 0, NULL, NULL));
    OK(RAW(cuMemPoolDestroy)(made.pool));
    OK(RAW(cuCtxSetCurrent)(NULL));
    OK(RAW(cuMemFree)(made.pooled));
    EXPECT(!is_allocated(made.pooled));
}

/* The first run takes memory of the device's pool on the legacy stream, and the second that of a
 * pool and a stream of its own. A driver that kept pointers into the dead context would crash. */
TEST(pool_memory_can_be_freed_between_resets, .repeat = 2)
{
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    use_primary_context();
    for (int life = 0; life < 4; life++) {
        CUmemoryPool pool;
        CUdeviceptr memory;
        CUstream stream = _i ? create_stream(CU_STREAM_DEFAULT) : NULL;
        OK(_i ? RAW(cuMemPoolCreate)(&pool, &properties) : RAW(cuDeviceGetMemPool)(&pool, 0));
        OK(RAW(cuMemAllocFromPoolAsync)(&memory, 1 << 20, pool, stream));
        OK(RAW(cuCtxSynchronize)());
        OK(RAW(cuDevicePrimaryCtxReset)(0));
        use_primary_context();
        OK(RAW(cuMemFree)(memory));
        EXPECT(!is_allocated(memory));
        if (_i)
            OK(RAW(cuMemPoolDestroy)(pool));
    }
}

TEST(nearly_everything_can_be_destroyed_with_no_current_context)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    OK(RAW(cuCtxSetCurrent)(NULL));
    EXPECT_EQ(RAW(cuMemFreeAsync)(made.pooled, NULL), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(RAW(cuTexObjectDestroy)(made.texture), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(RAW(cuSurfObjectDestroy)(made.surface), CUDA_ERROR_INVALID_CONTEXT);
    OK(RAW(cuMemFree)(made.device));
    OK(RAW(cuMemFreeHost)(made.pinned));
    OK(RAW(cuMemHostUnregister)(made.registered));
    OK(RAW(cuStreamDestroy)(made.stream));
    OK(RAW(cuEventDestroy)(made.event));
    OK(RAW(cuModuleUnload)(made.module));
    OK(RAW(cuLibraryUnload)(made.library));
    OK(RAW(cuLinkDestroy)(made.link));
    OK(RAW(cuArrayDestroy)(made.array));
    OK(RAW(cuMipmappedArrayDestroy)(made.mipmap));
    OK(RAW(cuMemPoolDestroy)(made.pool));
    OK(RAW(cuMemUnmap)(made.range, GRANULE));
    OK(RAW(cuMemRelease)(made.physical));
    OK(RAW(cuMemAddressFree)(made.range, GRANULE));
    OK(RAW(cuGraphExecDestroy)(made.exec));

    static atomic_int destroyed;
    attach_user_object(made.graph, &destroyed);
    OK(RAW(cuGraphDestroy)(made.graph));
    AWAIT(destroyed, 1);
}

#if CUDA_VERSION >= 12050
TEST(a_green_context_owns_only_its_streams_and_blocks_a_reset)
{
    struct objects made;
    CUcontext primary = use_primary_context(), context, owner;
    CUgreenCtx green = create_green_context();
    OK(RAW(cuCtxFromGreenCtx)(&context, green));
    EXPECT_EQ(context, green);
    EXPECT_NE(id_of(context), id_of(primary));
    OK(RAW(cuCtxSetCurrent)(context));
    make_objects(&made);
    OK(RAW(cuStreamGetCtx)(made.stream, &owner));
    EXPECT_EQ(owner, context);
    OK(RAW(cuPointerGetAttribute)(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, made.device));
    EXPECT_EQ(owner, primary);
    EXPECT_EQ(RAW(cuDevicePrimaryCtxReset)(0), CUDA_ERROR_NOT_PERMITTED);

    OK(RAW(cuGreenCtxDestroy)(green));
    EXPECT_EQ(current_context(), context);
    expect_no_id(context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(RAW(cuCtxSetCurrent)(primary));
    EXPECT_EQ(RAW(cuStreamDestroy)(made.stream), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(RAW(cuMemFree)(made.device));
    OK(RAW(cuEventDestroy)(made.event));
    OK(RAW(cuModuleUnload)(made.module));
    OK(RAW(cuGraphExecDestroy)(made.exec));
    OK(RAW(cuDevicePrimaryCtxRelease)(0));
    EXPECT(!primary_is_active());
}

static void synchronize_event(void *event)
{
    OK(RAW(cuEventSynchronize)(event));
}

TEST(a_contexts_event_waits_for_all_of_its_streams)
{
    static struct gate gates[2];
    CUcontext primary = use_primary_context();
    CUstream streams[] = {create_stream(CU_STREAM_NON_BLOCKING), CU_STREAM_PER_THREAD};
    CUstream captured = create_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    CUgraph graph;
    OK(RAW(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING));
    for (int i = 0; i < 2; i++) {
        gate_close(&gates[i], streams[i]);
        OK(RAW(cuCtxRecordEvent)(primary, event));
        OK(RAW(cuStreamBeginCapture)(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
        EXPECT(waits_for(&gates[i], synchronize_event, event));
        OK(RAW(cuStreamEndCapture)(captured, &graph));
    }
    OK(RAW(cuStreamBeginCapture)(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT_EQ(RAW(cuCtxRecordEvent)(primary, event), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_EQ(RAW(cuStreamEndCapture)(captured, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}
#endif
