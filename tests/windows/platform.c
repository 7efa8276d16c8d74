/* What the platform files promise, where no scenario can force it. */
#include "../../runtime/base/thread.h"

#include "fixture.h"

enum { DETACHED_WELL = 42 };

static csm_lock lock;
static csm_spinlock spinlock;
static atomic_int holding;

static void *hold_for_ever(void *unused)
{
    csm_acquire(&lock);
    csm_spin_lock(&spinlock);
    holding++;
    Sleep(INFINITE);
    return unused;
}

static void take_both(void)
{
    csm_acquire(&lock);
    csm_spin_lock(&spinlock);
    csm_unlock(&lock);
    TerminateProcess(GetCurrentProcess(), csm_spawn(hold_for_ever) ? 1 : DETACHED_WELL);
}

static void end_while_locks_are_held(void)
{
    start_thread(hold_for_ever, NULL);
    AWAIT(holding, 1);
    call_on_detach(take_both);
    ExitProcess(0);
}

TEST(the_last_thread_takes_the_locks_of_killed_ones_and_starts_none, .seconds = 30)
{
    EXPECT_EQ(run_apart(end_while_locks_are_held), DETACHED_WELL);
}

static void *free_a_slot(void *unused)
{
    (void)unused;
    struct slot_cache *caches = csm_thread()->caches;
    struct slot *slot = csm_slot_take(caches, POOL_OBJECTS);
    csm_slot_free(caches, POOL_OBJECTS, slot);
    return slot;
}

TEST(a_thread_that_ends_gives_its_slots_back)
{
    char *first = join_thread(start_thread(free_a_slot, NULL));
    for (int i = 0; i < 8; i++) {
        char *slot = join_thread(start_thread(free_a_slot, NULL));
        EXPECT_LT(llabs(slot - first), SLOT_CACHE_SIZE / 2 * SLOT_SIZE); /* of the same batch */
    }
}

TEST(an_address_is_described_by_its_file_and_exported_function)
{
    struct code_address found;
    const char *function =
        (const char *)(uintptr_t)GetProcAddress(load_plugin("PLUGIN"), "call_on_detach");
    EXPECT(csm_describe_address(function + 2, &found));
    EXPECT_CONTAINS(found.file, "fake_plugin.dll");
    EXPECT_STR(found.symbol, "call_on_detach");
    EXPECT(!found.is_program);

    void *frames[4];
    EXPECT_GE(csm_native_frames(frames, LENGTH(frames)), 2);
    EXPECT(csm_describe_address(frames[0], &found) && found.is_program);
    EXPECT(!csm_describe_address(frames, &found));
    EXPECT(csm_is_readable((uintptr_t)frames));
    EXPECT(!csm_is_readable((uintptr_t)VirtualAlloc(NULL, 1, MEM_RESERVE, PAGE_NOACCESS)));
}
