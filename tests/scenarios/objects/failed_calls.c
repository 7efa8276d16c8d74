/* A destroy that fails puts its entry back. A release that fails is reported, and not retried. */
#include "fixture.h"

#define INJECTED CUDA_ERROR_UNKNOWN

TEST(a_create_that_fails_records_nothing)
{
    use_primary_context();
    CUdeviceptr memory;
    cushim_ref ref = 1;
    EXPECT_EQ(cushim_cuMemAlloc_owned(&memory, 0, &ref), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(ref, 0);
    expect_nothing_left();
}

TEST(the_wrong_free_keeps_the_entry)
{
    use_primary_context();
    cushim_ref ref;
    cushim_allocation found;
    CUdeviceptr memory = allocate(1 << 20, &ref);
    EXPECT(cushim_cuMemFreeHost((void *)memory) != CUDA_SUCCESS);
    EXPECT_EQ(cushim_find_allocation(memory + 99999, &found), CUSHIM_OK);
    EXPECT_EQ(found.ref, ref);

    /* It is among its context's children again. */
    reset_primary();
    EXPECT_EQ(count().objects, 0);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

TEST(an_unmap_ends_all_the_mappings_that_it_covers_or_none)
{
    use_primary_context();
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    size_t unit;
    CUdeviceptr range;
    CUmemGenericAllocationHandle physical;
    cushim_ref range_ref, physical_ref, mappings[2];
    OK(cushim_cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cushim_cuMemAddressReserve_owned(&range, 4 * unit, 0, 0, 0, &range_ref));
    for (size_t i = 0; i < 2; i++) {
        OK(cushim_cuMemCreate_owned(&physical, 2 * unit, &properties, 0, &physical_ref));
        OK(cushim_cuMemMap_owned(range + i * 2 * unit, 2 * unit, 0, physical, 0, &mappings[i]));
        EXPECT_EQ(cushim_release(physical_ref), CUSHIM_OK);
    }
    EXPECT_EQ(cushim_cuMemUnmap(range, unit), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(count().bytes, 4 * unit);

    EXPECT_EQ(cushim_release(range_ref), CUSHIM_OK);
    OK(cushim_cuMemUnmap(range, 4 * unit));
    EXPECT_EQ(cushim_release(mappings[0]), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(mappings[1]), CUSHIM_GONE);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().objects, 0);
    EXPECT(!identity(CUSHIM_SIM_ADDRESS_RANGE, range));
}

TEST(a_context_whose_end_fails_keeps_its_children)
{
    need_simulator("makes a call fail");
    CUcontext primary = use_primary_context();
    cushim_ref refs[4];
    allocate(256, &refs[0]);
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&primary, 0, &refs[1]));
    CUcontext context = create_context(&refs[3]);
    OK(cushim_cuCtxSetCurrent(context));
    allocate(256, &refs[2]);
    sim->fail("cuCtxDestroy", 1, INJECTED);
    sim->fail("cuDevicePrimaryCtxReset", 1, INJECTED);
    sim->fail("cuDevicePrimaryCtxRelease", 1, INJECTED);
    EXPECT_EQ(cushim_cuCtxDestroy(context), INJECTED);
    EXPECT_EQ(cushim_cuDevicePrimaryCtxReset(0), INJECTED);
    EXPECT_EQ(cushim_cuDevicePrimaryCtxRelease(0), INJECTED);
    for (size_t i = 0; i < LENGTH(refs); i++)
        EXPECT_EQ(cushim_release(refs[i]), CUSHIM_OK);
    expect_nothing_left();
}

static void *fail_to_free(void *memory)
{
    EXPECT_EQ(cushim_cuMemFree((uintptr_t)memory), INJECTED);
    return NULL;
}

static int hold_a_failing_free(CUdeviceptr memory, pthread_t *thread)
{
    int hold = sim->hold("cuMemFree", 1, CUSHIM_SIM_BEFORE);
    sim->fail("cuMemFree", 1, INJECTED);
    EXPECT_EQ(pthread_create(thread, NULL, fail_to_free, (void *)memory), 0);
    EXPECT(sim->wait_held(hold, -1));
    return hold;
}

TEST(an_entry_is_put_back_only_if_its_key_is_vacant)
{
    need_simulator("makes a call fail");
    use_primary_context();
    pthread_t thread;
    cushim_ref old, new;
    cushim_allocation found;
    CUdeviceptr memory = allocate(256, &old);
    int hold = hold_a_failing_free(memory, &thread);
    OK(RAW(cuMemFree)(memory));
    EXPECT_EQ(allocate(256, &new), memory);
    sim->resume(hold);
    join_thread(thread);

    EXPECT_EQ(cushim_find_allocation(memory, &found), CUSHIM_OK);
    EXPECT_EQ(found.ref, new);
    EXPECT_EQ(cushim_release(old), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(new), CUSHIM_OK);
    expect_nothing_left();
}

TEST(an_entry_is_not_put_back_into_a_dead_context)
{
    need_simulator("makes a call fail");
    use_primary_context();
    for (int owned = 0; owned < 2; owned++) {
        pthread_t thread;
        cushim_ref ref;
        int hold = hold_a_failing_free(allocate(256, owned ? &ref : NULL), &thread);
        reset_primary();
        sim->resume(hold);
        join_thread(thread);
        expect_nothing_left();
    }
}

TEST(a_release_that_lost_to_a_failing_free_still_happens)
{
    need_simulator("makes a call fail");
    use_primary_context();
    pthread_t thread;
    cushim_ref ref;
    int hold = hold_a_failing_free(allocate(256, &ref), &thread);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    sim->resume(hold);
    join_thread(thread);
    expect_nothing_left();

    /* The same where the release had begun, and finds the entry back before it is over. */
    struct releaser releaser;
    CUdeviceptr memory = allocate(256, &ref);
    int before = sim->hold("cuCtxPushCurrent", 1, CUSHIM_SIM_AFTER);
    int after = sim->hold("cuCtxPopCurrent", 1, CUSHIM_SIM_AFTER);
    begin_release(&releaser, ref, NULL);
    EXPECT(sim->wait_held(before, -1));
    hold = hold_a_failing_free(memory, &thread);
    sim->resume(before);
    EXPECT(sim->wait_held(after, -1));
    sim->resume(hold);
    join_thread(thread);
    sim->resume(after);
    finish_release(&releaser);
    expect_nothing_left();
}

TEST(a_failed_release_consumes_its_ref)
{
    allow_in_log(INJECTED);
    need_simulator("makes a call fail");
    use_primary_context();
    cushim_ref ref;
    CUdeviceptr memory = allocate(256, &ref);
    sim->fail("cuMemFree", 1, INJECTED);
    EXPECT_EQ(cushim_release(ref), CUSHIM_FAILED);
    EXPECT_EQ(cushim_last_library_status(), INJECTED);
    EXPECT(strstr(cushim_last_error(), "cuMemFree") &&
           strstr(cushim_last_error(), "CUDA_ERROR_UNKNOWN"));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(sim->calls("cuMemFree"), 1);
    OK(cushim_cuMemFree(memory));
    expect_nothing_left();
}

TEST(a_flush_reports_the_failures_of_put_off_releases_once)
{
    allow_in_log(CUDA_ERROR_NOT_PERMITTED);
    allow_in_log(INJECTED);
    need_simulator("makes a call fail");
    use_primary_context();
    cushim_ref refs[3];
    for (size_t i = 0; i < LENGTH(refs); i++)
        allocate(256, &refs[i]);
    sim->fail("cuMemFree", 1, CUDA_ERROR_NOT_PERMITTED);
    sim->fail("cuMemFree", 3, INJECTED);
    for (size_t i = 0; i < LENGTH(refs); i++)
        EXPECT_EQ(cushim_release_later(refs[i]), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_FAILED);
    EXPECT_EQ(cushim_last_library_status(), CUDA_ERROR_NOT_PERMITTED);
    EXPECT(strstr(cushim_last_error(), "cuMemAlloc") && strstr(cushim_last_error(), "1 more"));
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(sim->calls("cuMemFree"), 3);
    EXPECT_EQ(count().objects, 0);
}

TEST(a_faulted_context_reports_its_children_and_is_still_destroyed)
{
    allow_in_log(CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cushim_cuInit(0));
    cushim_ref context, memory, stream;
    cushim_scope scope;
    OK(cushim_cuCtxPushCurrent(create_context(&context)));
    allocate(256, &memory);
    provoke_fault(create_stream(&stream));
    CUresult fault = cushim_cuCtxSynchronize();
    EXPECT(fault != CUDA_SUCCESS);

    EXPECT_EQ(cushim_enter(memory, 0, &scope), CUSHIM_FAILED);
    EXPECT_EQ(cushim_release(context), CUSHIM_OK);
    EXPECT_EQ(cushim_release(memory), CUSHIM_FAILED);
    EXPECT_EQ(cushim_last_library_status(), fault);
    EXPECT_EQ(cushim_release_later(stream), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_FAILED);
    EXPECT_EQ(count().objects, 0);
    cushim_sim_counts contexts;
    EXPECT(!sim || (sim->count(CUSHIM_SIM_CONTEXT, &contexts) == 0 && contexts.live == 0));
}

TEST(the_end_of_a_green_context_is_noticed_after_a_fault, .repeat = 2)
{
    allow_in_log(CUDA_ERROR_ILLEGAL_ADDRESS);
#if CUDA_VERSION >= 12050
    need_symbol("cuGreenCtxStreamCreate");
    CUdevResource resource;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    cushim_ref ref;
    cushim_scope scope;
    OK(cushim_cuInit(0));
    OK(cushim_cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    OK(cushim_cuDevResourceGenerateDesc(&description, &resource, 1));
    OK(cushim_cuGreenCtxCreate_owned(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM, &ref));
    OK(cushim_cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    OK(cushim_enter(ref, 0, &scope));
    allocate(256, NULL); /* the primary context's, which only the green one retains */
    provoke_fault(stream);
    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    cushim_leave(&scope);

    OK(_i ? (int)cushim_cuGreenCtxDestroy(green) : cushim_release(ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(count().objects, 0);
#else
    skip("this cuda.h has no streams of green contexts");
#endif
}
