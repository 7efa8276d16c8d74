/* A create's object dies with its context before the create returns, and another object takes its
 * address. Whichever of the two is recorded first, the living one must win. */
#include "fixture.h"

static CUcontext doomed;
static CUdeviceptr late_memory;
static cushim_ref late_ref;

static void *allocate_late(void *owned)
{
    OK(cushim_cuCtxPushCurrent(doomed));
    late_memory = allocate(256, owned);
    return NULL;
}

static void *destroy(void *unused)
{
    OK(cushim_cuCtxDestroy(doomed));
    return unused;
}

static void *reset_unseen(void *unused)
{
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    return unused;
}

static const struct {
    const char *call;
    void *(*run)(void *);
} ends[] = {{"cuCtxDestroy", destroy},
            {"cuDevicePrimaryCtxReset", only_reset_primary},
            {"cuDevicePrimaryCtxReset", reset_unseen}};

TEST(the_living_object_keeps_its_record, .repeat = 4 * LENGTH(ends))
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("holds threads inside the driver");
    bool owned = _i & 1, dead_one_first = _i & 2;
    int end = _i / 4;
    doomed = use_primary_context();
    if (ends[end].run == destroy)
        doomed = create_context(NULL);
    cushim_ref healthy_ref, ref;
    OK(cushim_cuCtxSetCurrent(create_context(&healthy_ref)));

    int creating = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_AFTER);
    pthread_t creator = start_thread(allocate_late, owned ? &late_ref : NULL);
    EXPECT(sim->wait_held(creating, -1));
    pthread_t ender = start_held(ends[end].call, CUSHIM_SIM_AFTER, ends[end].run, NULL);

    CUdeviceptr memory = dead_one_first ? 0 : allocate(256, &ref);
    sim->resume(creating);
    join_thread(creator);
    if (dead_one_first)
        memory = allocate(256, &ref);
    finish_held(ender);
    EXPECT_EQ(memory, late_memory);

    cushim_allocation found;
    OK(cushim_find_allocation(memory, &found));
    EXPECT_EQ(found.ref, ref);
    EXPECT_EQ(cushim_release(late_ref), CUSHIM_GONE);
    OK(cushim_release(ref));
    EXPECT_EQ(memory_identity(memory), 0);
    OK(cushim_release(healthy_ref));
    expect_nothing_left();
}

TEST(so_does_pool_memory_that_has_outlived_its_own_context)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("holds threads inside the driver");
    CUcontext primary = use_primary_context(), brief = create_context(NULL);
    doomed = create_context(NULL);
    int creating = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_AFTER);
    pthread_t creator = start_thread(allocate_late, &late_ref);
    await_held(creating);
    pthread_t ender = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy, NULL);

    CUdeviceptr memory;
    cushim_ref ref;
    OK(cushim_cuCtxSetCurrent(brief));
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, NULL, &ref));
    OK(cushim_cuStreamSynchronize(NULL));
    OK(cushim_cuCtxDestroy(brief));
    sim->resume(creating);
    join_thread(creator);
    finish_held(ender);
    EXPECT_EQ(memory, late_memory);
    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_release(ref));
    expect_nothing_left();
}

static void *create_stream_late(void *unused)
{
    OK(cushim_cuCtxPushCurrent(doomed));
    create_stream(&late_ref);
    return unused;
}

/* The driver crashes when it is asked about a dead stream. */
TEST(a_stream_that_died_in_its_create_is_left_alone, .repeat = 2)
{
    need_simulator("holds threads inside the driver");
    doomed = use_primary_context();
    if (ends[_i].run == destroy)
        doomed = create_context(NULL);
    int creating = sim->hold("cuStreamCreate", 1, CUSHIM_SIM_AFTER);
    pthread_t creator = start_thread(create_stream_late, NULL);
    await_held(creating);
    pthread_t ender = start_held(ends[_i].call, CUSHIM_SIM_AFTER, ends[_i].run, NULL);
    sim->resume(creating);
    join_thread(creator);
    finish_held(ender);
    EXPECT_EQ(cushim_release(late_ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(the_end_waits_while_a_new_stream_is_asked_for_its_id)
{
    need_simulator("holds a thread inside the driver");
    doomed = use_primary_context();
    pthread_t creator = start_held("cuStreamGetId", CUSHIM_SIM_BEFORE, create_stream_late, NULL);
    pthread_t ender = START_BLOCKED(only_reset_primary, NULL);
    finish_held(creator);
    join_thread(ender);
    EXPECT_EQ(cushim_release(late_ref), CUSHIM_GONE);
    expect_nothing_left();
}

/* Small and large ranges are found in different ways, and the living one may come first or last. */
TEST(a_range_of_an_ending_context_hides_no_living_one, .repeat = 16)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("holds a thread inside the driver");
    static _Alignas(4096) char pages[16][4096];
    int end = _i & 1;
    bool living_is_inside = _i & 2, living_is_primary = _i & 4;
    size_t inner_size = _i & 8 ? 2 * sizeof *pages : sizeof *pages;
    doomed = use_primary_context();
    CUcontext living = create_context(NULL);
    if (ends[end].run == destroy)
        doomed = create_context(NULL);

    cushim_ref dead, ref;
    OK(cushim_cuCtxSetCurrent(doomed));
    OK(living_is_inside ? cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &dead)
                        : cushim_cuMemHostRegister_owned(pages[8], inner_size, 0, &dead));
    pthread_t ender = start_held(ends[end].call, CUSHIM_SIM_AFTER, ends[end].run, NULL);
    if (living_is_primary)
        use_primary_context();
    else
        OK(cushim_cuCtxSetCurrent(living));
    OK(living_is_inside ? cushim_cuMemHostRegister_owned(pages[8], inner_size, 0, &ref)
                        : cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &ref));

    cushim_allocation found;
    OK(cushim_find_allocation((uintptr_t)pages[8], &found));
    EXPECT_EQ(found.ref, ref);
    finish_held(ender);
    OK(cushim_release(ref));
    OK(cushim_cuCtxDestroy(living));
    expect_nothing_left();
}

static void *release_primary(void *unused)
{
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    return unused;
}

TEST(nor_one_of_a_primary_context_that_other_code_keeps_alive)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("holds threads inside the driver");
    static _Alignas(4096) char pages[16][4096];
    CUcontext primary = use_primary_context();
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    cushim_ref ref;
    OK(cushim_cuCtxSetCurrent(doomed = create_context(NULL)));
    OK(cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &ref));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy, NULL);
    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_cuMemHostRegister_owned(pages[8], sizeof *pages, 0, &ref));
    pthread_t releaser =
        start_held("cuDevicePrimaryCtxRelease", CUSHIM_SIM_AFTER, release_primary, NULL);

    cushim_allocation found;
    OK(cushim_find_allocation((uintptr_t)pages[8], &found));
    EXPECT_EQ(found.ref, ref);
    finish_held(releaser);
    join_thread(destroyer);
    OK(cushim_release(ref));
}

TEST(a_detach_that_ends_nothing_costs_no_object_its_record, .repeat = 2)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("holds threads inside the driver");
    static _Alignas(4096) char pages[16][4096];
    doomed = use_primary_context();
    CUcontext lasting = create_context(NULL);
    if (ends[_i].run == destroy)
        OK(cushim_cuCtxSetCurrent(doomed = create_context(NULL)));
    cushim_ref memory, page;
    CUdeviceptr dead = allocate(256, &memory);
    OK(cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &page));
    pthread_t ender = start_held(ends[_i].call, CUSHIM_SIM_AFTER, ends[_i].run, NULL);
    pthread_t detacher = start_held("cuCtxDetach", CUSHIM_SIM_BEFORE, attach_and_detach, lasting);

    OK(cushim_cuCtxSetCurrent(lasting));
    EXPECT_EQ(allocate(256, &memory), dead);
    OK(cushim_cuMemHostRegister_owned(pages[8], sizeof *pages, 0, &page));
    cushim_allocation found;
    OK(cushim_find_allocation((uintptr_t)pages[8], &found));
    EXPECT_EQ(found.ref, page);
    finish_held(detacher);
    join_thread(ender);
    OK(cushim_release(memory));
    OK(cushim_release(page));
    OK(cushim_cuCtxDestroy(lasting));
    expect_nothing_left();
}

TEST(nor_one_at_the_address_of_memory_that_other_code_freed)
{
    need_simulator("holds a thread inside the driver");
    use_primary_context();
    CUcontext lasting = create_context(NULL);
    cushim_ref ref;
    CUdeviceptr dead = allocate(256, &ref);
    OK(cushim_disown(ref));
    OK(RAW(cuMemFree)(dead));
    pthread_t detacher = start_held("cuCtxDetach", CUSHIM_SIM_BEFORE, attach_and_detach, lasting);

    OK(cushim_cuCtxSetCurrent(lasting));
    EXPECT_EQ(allocate(256, &ref), dead);
    finish_held(detacher);
    OK(cushim_release(ref));
    OK(cushim_cuCtxDestroy(lasting));
    expect_nothing_left();
}
