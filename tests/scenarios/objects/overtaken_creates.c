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

static void *reset(void *unused)
{
    OK(cushim_cuDevicePrimaryCtxReset(0));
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
            {"cuDevicePrimaryCtxReset", reset},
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
