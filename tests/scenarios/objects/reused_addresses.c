/* The driver gives a freed address to the very next caller, on whichever thread. */
#include "fixture.h"

enum { THREADS = 64, KEPT = 4, SIZE = 256 };

static void *free_plainly(void *address)
{
    OK(cushim_cuMemFree((uintptr_t)address));
    return NULL;
}

static void expect_recorded(CUdeviceptr address, size_t size, cushim_ref ref)
{
    cushim_allocation found;
    EXPECT_EQ(cushim_find_allocation(address + size - 1, &found), CUSHIM_OK);
    EXPECT(found.base == address && found.size == size && found.ref == ref);
}

/* Both sizes, since large allocations are also in an index of their own. */
TEST(a_free_that_returns_late_keeps_the_next_entry)
{
    need_simulator("holds a thread inside the driver");
    use_primary_context();
    for (int variant = 0; variant < 4; variant++) {
        size_t size = variant & 1 ? 1 << 20 : SIZE;
        cushim_ref first, second;
        struct releaser releaser;
        CUdeviceptr address = allocate(size, &first);
        int hold = sim->hold("cuMemFree", 1, CUSHIM_SIM_AFTER);
        if (variant & 2)
            begin_release(&releaser, first, NULL);
        else
            releaser.thread = start_thread(free_plainly, (void *)address);
        EXPECT(sim->wait_held(hold, -1));
        EXPECT_EQ(cushim_find_allocation(address, NULL), CUSHIM_GONE);

        EXPECT_EQ(allocate(size, &second), address);
        sim->resume(hold);
        join_thread(releaser.thread);
        expect_recorded(address, size, second);
        EXPECT_EQ(cushim_release(first), CUSHIM_GONE);
        EXPECT_EQ(cushim_release(second), CUSHIM_OK);
        expect_nothing_left();
    }
}

struct block {
    CUdeviceptr address;
    size_t size;
    cushim_ref ref; /* 0 for a plain one */
    uint64_t stamp;
};

struct worker {
    pthread_t thread;
    CUcontext context;
    uint64_t number;
    struct block blocks[KEPT];
};

static void check_and_free(const struct block *block)
{
    uint64_t stamp;
    expect_recorded(block->address, block->size, block->ref);
    OK(cushim_cuMemcpyDtoH(&stamp, block->address, sizeof stamp));
    EXPECT_EQ(stamp, block->stamp);
    if (!block->ref)
        OK(cushim_cuMemFree(block->address));
    else
        EXPECT_EQ((stamp % 3 ? cushim_release : cushim_release_later)(block->ref), CUSHIM_OK);
}

static void *churn(void *state)
{
    struct worker *worker = state;
    OK(cushim_cuCtxSetCurrent(worker->context));
    for (uint64_t turn = 0; turn < 100; turn++) {
        struct block *block = &worker->blocks[turn % KEPT];
        if (block->address)
            check_and_free(block);
        *block = (struct block){.size = turn % 5 ? SIZE : 64 * SIZE,
                                .stamp = worker->number << 32 | turn};
        block->address = allocate(block->size, (turn + worker->number) % 2 ? &block->ref : NULL);
        OK(cushim_cuMemcpyHtoD(block->address, &block->stamp, sizeof block->stamp));
    }
    return NULL;
}

TEST(the_map_matches_the_driver_after_64_threads)
{
    static struct worker workers[THREADS];
    CUcontext context = use_primary_context();
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.context = context, .number = i};
        workers[i].thread = start_thread(churn, &workers[i]);
    }
    uint64_t bytes = 0;
    for (int i = 0; i < THREADS; i++) {
        join_thread(workers[i].thread);
        for (const struct block *block = workers[i].blocks; block < workers[i].blocks + KEPT;
             block++) {
            CUdeviceptr base;
            size_t size;
            OK(cushim_cuMemGetAddressRange(&base, &size, block->address));
            expect_recorded(base, size, block->ref);
            bytes += size;
        }
    }
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().allocations, THREADS * KEPT);
    EXPECT_EQ(count().bytes, bytes);
    for (int i = 0; i < THREADS * KEPT; i++)
        check_and_free(&workers[i / KEPT].blocks[i % KEPT]);
    expect_nothing_left();
}
