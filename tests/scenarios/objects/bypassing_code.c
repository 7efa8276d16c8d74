/* cushim shares its process with code that calls the driver directly. */
#include "fixture.h"

TEST(unknown_handles_pass_through)
{
    use_primary_context();
    CUdeviceptr memory;
    CUstream stream;
    CUevent event;
    OK(RAW(cuMemAlloc)(&memory, 256));
    OK(RAW(cuStreamCreate)(&stream, 0));
    OK(RAW(cuEventCreate)(&event, 0));
    EXPECT_EQ(cushim_find_allocation(memory, NULL), CUSHIM_GONE);
    OK(cushim_cuMemsetD8Async(memory, 1, 256, stream));
    OK(cushim_cuEventRecord(event, stream));
    OK(cushim_cuEventDestroy(event));
    OK(cushim_cuStreamDestroy(stream));
    OK(cushim_cuMemFree(memory));
    OK(cushim_cuMemFree(0));
    expect_nothing_left();
}

TEST(a_value_that_comes_back_proves_its_old_record_dead)
{
    use_primary_context();
    cushim_ref old, new;
    cushim_allocation found;
    CUdeviceptr memory = allocate(200, &old);
    OK(RAW(cuMemFree)(memory));
    EXPECT_EQ(allocate(100, &new), memory);
    EXPECT_EQ(count().bytes, 100);
    EXPECT_EQ(cushim_find_allocation(memory + 150, &found), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(old), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(new), CUSHIM_OK);
    expect_nothing_left();
}

static CUcontext create_unseen(void)
{
    CUcontext context;
    /* Every driver has this version, but a new header does not declare it. */
    OK(((CUresult(*)(CUcontext *, unsigned, CUdevice))driver_function("cuCtxCreate_v2"))(&context,
                                                                                         0, 0));
    return context;
}

TEST(a_context_is_made_and_destroyed_unseen)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cushim_cuInit(0));
    cushim_ref released, entered;
    cushim_scope scope;
    for (int replaced = 0; replaced < 2; replaced++) {
        CUcontext context = create_unseen();
        create_stream(&released);
        create_stream(&entered);
        OK(RAW(cuCtxDestroy)(context));
        context = replaced ? create_unseen() : NULL;
        EXPECT_EQ(replaced ? cushim_release(released) : cushim_enter(entered, 0, &scope),
                  CUSHIM_GONE);
        EXPECT_EQ(count().objects, 0);
        EXPECT(current_context() == context);
        if (context)
            OK(cushim_cuCtxDestroy(context));
    }
    expect_nothing_left();
}

static void *destroy_context(void *context)
{
    OK(cushim_cuCtxDestroy(context));
    return NULL;
}

/* For all that cushim knows it is a primary context, which any primary release may have ended. */
TEST(an_unseen_context_is_not_asked_for_its_id_while_it_is_destroyed)
{
    need_simulator("holds a thread inside the driver");
    CUcontext primary = use_primary_context(), context = create_unseen();
    pthread_t thread;
    create_stream(NULL);
    OK(cushim_cuCtxPopCurrent(&context));
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    int hold = sim->hold("cuCtxDestroy", 1, CUSHIM_SIM_BEFORE);
    thread = start_thread(destroy_context, context);
    EXPECT(sim->wait_held(hold, -1));

    int64_t questions = sim->calls("cuCtxGetId");
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT_EQ(sim->calls("cuCtxGetId"), questions);
    sim->resume(hold);
    join_thread(thread);
    expect_nothing_left();
}

/* The next stream has the old one's handle, and a record of the old one must not vouch for it. */
TEST(pool_memory_forgets_a_stream_from_before_an_unseen_reset)
{
    use_primary_context();
    CUstream stream = create_stream(NULL);
    CUdeviceptr memory;
    cushim_ref before, after;
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, stream, &before));
    OK(cushim_cuStreamSynchronize(stream));
    reset_primary_unseen();
    OK(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, stream, &after));
    OK(RAW(cuStreamDestroy)(stream));
    EXPECT_EQ(cushim_release(before), CUSHIM_OK);
    EXPECT_EQ(cushim_release(after), CUSHIM_OK);
    expect_nothing_left();
}

TEST(a_detach_ends_a_context_only_at_count_zero)
{
    allow_in_log(
        CUDA_ERROR_CONTEXT_IS_DESTROYED); /* nothing else tells that the count was the last */
    OK(cushim_cuInit(0));
    cushim_ref context_ref, child;
    CUcontext context = create_context(&context_ref);
    OK(cushim_cuCtxPushCurrent(context));
    create_stream(&child);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cushim_cuCtxAttach(&context, 0));
    OK(cushim_cuCtxDetach(context));
    EXPECT_EQ(count().objects, 2);
    OK(cushim_cuCtxDetach(context));
#pragma GCC diagnostic pop
    EXPECT_EQ(cushim_release(child), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(context_ref), CUSHIM_GONE);
    expect_nothing_left();
}

/* Libraries that find the driver's functions this way are then tracked too. */
TEST(looked_up_functions_are_tracked)
{
    use_primary_context();
    __typeof__(cuMemAlloc) *alloc;
    __typeof__(cuMemFree) *release;
    __typeof__(cuDevicePrimaryCtxReset) *reset;
    void *address;
    CUdeviceptr memory;
    cushim_ref ref;
    OK(cushim_cuGetProcAddress("cuMemAlloc", (void **)&alloc, 12000, 0, NULL));
    OK(cushim_cuGetProcAddress("cuMemFree", (void **)&release, 12000, 0, NULL));
    OK(cushim_cuGetProcAddress("cuDevicePrimaryCtxReset", (void **)&reset, 12000, 0, NULL));
    OK(alloc(&memory, 256));
    EXPECT_EQ(cushim_find_allocation(memory + 255, NULL), CUSHIM_OK);
    OK(release(memory));
    EXPECT_EQ(count().allocations, 0);

    allocate(256, &ref);
    OK(reset(0));
    EXPECT_EQ(count().objects, 0);

    OK(cushim_cuGetProcAddress("cuDeviceGetCount", &address, 12000, 0, NULL));
    EXPECT_EQ((uintptr_t)address, (uintptr_t)RAW(cuDeviceGetCount));
}

TEST(a_looked_up_function_keeps_its_default_stream)
{
    need_simulator("counts the calls of one symbol");
    use_primary_context();
    __typeof__(cuMemAllocAsync) *alloc;
    CUdeviceptr memory;
    OK(cushim_cuGetProcAddress("cuMemAllocAsync", (void **)&alloc, 12000,
                               CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    OK(alloc(&memory, 256, NULL));
    EXPECT_EQ(sim->calls("=cuMemAllocAsync_ptsz"), 1);
    EXPECT_EQ(count().bytes, 256);
    OK(cushim_cuMemFreeAsync(memory, CU_STREAM_PER_THREAD));
    expect_nothing_left();
}
