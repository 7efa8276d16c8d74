/* cushim_share: what other code is using cannot be destroyed under it. */
#include "fixture.h"

static void expect_refused(CUresult status)
{
    EXPECT_EQ(status, CUDA_ERROR_NOT_PERMITTED);
    EXPECT(strstr(cushim_last_error(), "shared with other code"));
    cushim_clear_error();
}

TEST(a_release_waits_for_the_last_share)
{
    use_primary_context();
    cushim_ref ref;
    cushim_scope first, second, late;
    CUdeviceptr memory = allocate(256, &ref);
    OK(cushim_share(ref, &first));
    OK(cushim_share(ref, &second));
    EXPECT_EQ(first.handle, memory);
    OK(cushim_release(ref));
    EXPECT_EQ(cushim_share(ref, &late), CUSHIM_GONE);
    cushim_leave(&late);
    cushim_leave(&first);
    cushim_leave(&first);
    OK(cushim_flush(-1));
    expect_refused(cushim_cuMemFree(memory));
    EXPECT(memory_identity(memory));
    cushim_leave(&second);
    expect_nothing_left();
}

TEST(a_plain_destroy_and_a_disown_are_refused_meanwhile)
{
    use_primary_context();
    cushim_ref refs[2];
    cushim_scope shares[2];
    CUdeviceptr memory = allocate(256, &refs[0]);
    CUstream stream = create_stream(&refs[1]);
    for (size_t i = 0; i < LENGTH(refs); i++) {
        OK(cushim_share(refs[i], &shares[i]));
        EXPECT_EQ(cushim_disown(refs[i]), CUSHIM_FAILED);
    }
    expect_refused(cushim_cuMemFree(memory));
    expect_refused(cushim_cuStreamDestroy(stream));
    OK(cushim_cuMemsetD8Async(memory, 1, 256, stream));
    OK(cushim_cuStreamSynchronize(stream));

    for (size_t i = 0; i < LENGTH(refs); i++)
        cushim_leave(&shares[i]);
    OK(cushim_disown(refs[0]));
    OK(cushim_cuMemFree(memory));
    OK(cushim_cuStreamDestroy(stream));
    expect_nothing_left();
}

TEST(only_the_end_of_its_own_context_is_refused)
{
    CUcontext primary, other;
    cushim_ref ref;
    cushim_scope share;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    other = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(primary));
    CUdeviceptr memory = allocate(256, &ref);
    OK(cushim_share(ref, &share));

    expect_refused(cushim_cuDevicePrimaryCtxReset(0));
    OK(cushim_cuCtxDestroy(other));
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    expect_refused(cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT(memory_identity(memory));
    cushim_leave(&share);
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(a_created_context_is_not_destroyed_under_it)
{
    use_primary_context();
    cushim_ref ref;
    cushim_scope share;
    CUcontext context = create_context(NULL);
    OK(cushim_cuCtxPushCurrent(context));
    allocate(256, &ref);
    OK(cushim_share(ref, &share));
    expect_refused(cushim_cuCtxDestroy(context));
    cushim_leave(&share);
    OK(cushim_cuCtxDestroy(context));
    expect_nothing_left();
}

TEST(after_an_unseen_reset_it_guards_nothing)
{
    use_primary_context();
    cushim_ref ref;
    cushim_scope share;
    allocate(256, &ref);
    OK(cushim_share(ref, &share));
    reset_primary_unseen();
    allocate(256, NULL);
    reset_primary();
    cushim_leave(&share);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(pool_memory_outlasts_the_work_on_a_stream_that_cushim_never_saw)
{
    use_primary_context();
    cushim_ref ref, stream_ref;
    cushim_scope share;
    CUdeviceptr memory;
    CUstream ours = create_stream(&stream_ref), theirs;
    struct gate gate = {0};
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, ours, &ref));
    OK(cushim_cuMemsetD8Async(memory, 0, 256, ours)); /* a GPU loads that kernel now */
    OK(cushim_cuStreamSynchronize(ours));
    OK(cushim_share(ref, &share));
    OK(RAW(cuStreamCreate)(&theirs, CU_STREAM_NON_BLOCKING));
    stall_stream(&gate, theirs);
    OK(RAW(cuMemsetD8Async)(memory, 1, 256, theirs));

    OK(cushim_release(ref));
    cushim_leave(&share);
    pthread_t flusher = START_BLOCKED(flush_fully, NULL);
    EXPECT(!sim || identity(CUSHIM_SIM_POOL_MEMORY, memory));
    gate_open(&gate);
    join_thread(flusher);
    OK(RAW(cuStreamSynchronize)(theirs));
    OK(RAW(cuStreamDestroy)(theirs));
    OK(cushim_release(stream_ref));
    expect_nothing_left();
}

static void *reset_with(void *expected)
{
    EXPECT_EQ(cushim_cuDevicePrimaryCtxReset(0), (CUresult)(uintptr_t)expected);
    return NULL;
}

TEST(none_begins_while_a_reset_is_in_the_driver)
{
    need_simulator("holds a thread inside the driver");
    use_primary_context();
    cushim_ref ref;
    cushim_scope share;
    allocate(256, &ref);
    for (int succeeds = 0; succeeds < 2; succeeds++) {
        CUresult outcome = succeeds ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
        int hold = sim->hold("cuDevicePrimaryCtxReset", 1, CUSHIM_SIM_BEFORE);
        if (!succeeds)
            sim->fail("cuDevicePrimaryCtxReset", 1, outcome);
        pthread_t thread = start_thread(reset_with, (void *)(uintptr_t)outcome);
        EXPECT(sim->wait_held(hold, -1));
        EXPECT_EQ(cushim_share(ref, &share), CUSHIM_TIMEOUT);
        sim->resume(hold);
        join_thread(thread);
        EXPECT_EQ(cushim_share(ref, &share), succeeds ? CUSHIM_GONE : CUSHIM_OK);
        cushim_leave(&share);
    }
    expect_nothing_left();
}

TEST(nor_in_a_context_that_cushim_first_meets_during_the_reset)
{
    need_simulator("holds a thread inside the driver");
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cushim_cuInit(0));
    pthread_t thread = start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_BEFORE, reset_with, NULL);
    use_primary_context();
    cushim_ref ref;
    cushim_scope share;
    allocate(256, &ref);
    EXPECT_EQ(cushim_share(ref, &share), CUSHIM_TIMEOUT);
    finish_held(thread);
    EXPECT_EQ(cushim_share(ref, &share), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(a_finalizers_release_of_the_primary_context_delays_a_share)
{
    need_simulator("holds the worker inside the driver");
    CUcontext context;
    cushim_ref earlier, later, ref;
    cushim_scope share;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &earlier));
    int hold = sim->hold("cuDevicePrimaryCtxRelease", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_release_later(earlier));
    await_held(hold);
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &later));
    OK(cushim_cuCtxSetCurrent(context));
    allocate(256, &ref);
    EXPECT_EQ(cushim_share(ref, &share), CUSHIM_TIMEOUT);

    sim->resume(hold);
    OK(cushim_flush(-1));
    OK(cushim_share(ref, &share));
    cushim_leave(&share);
    OK(cushim_release(ref));
    OK(cushim_release(later));
    expect_nothing_left();
}
