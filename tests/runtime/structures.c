/* The runtime's small structures, at limits that no scenario reaches. */
#include "../../runtime/base/intervals.h"
#include "../../runtime/base/table.h"
#include "../../runtime/base/thread.h"

#include "testing.h"
#include <stdlib.h>
#ifdef __GLIBC__
#include <dlfcn.h>
#endif

enum { THREADS = 16, ROUNDS = 20000, ITEMS = 10000 };

TEST(a_slot_whose_generations_run_out_is_never_used_again)
{
    struct slot_cache *caches = csm_thread()->caches;
    struct slot *slot = csm_slot_take(caches, POOL_OBJECTS);
    slot->generation = (UINT32_C(1) << (TAG_SHIFT - GENERATION_SHIFT)) - 2;
    cushim_ref before = csm_ref_of(POOL_OBJECTS, slot);
    csm_slot_free(caches, POOL_OBJECTS, slot);
    EXPECT_EQ(csm_slot_take(caches, POOL_OBJECTS), slot);
    EXPECT_GT(csm_ref_of(POOL_OBJECTS, slot), before);
    EXPECT(csm_ref_in(POOL_OBJECTS, csm_ref_of(POOL_OBJECTS, slot)));

    csm_slot_free(caches, POOL_OBJECTS, slot);
    for (int i = 0; i < 4 * SLOT_CACHE_SIZE; i++)
        EXPECT_NE(csm_slot_take(caches, POOL_OBJECTS), slot);
}

TEST(a_ref_of_another_pool_or_of_nothing_finds_no_slot)
{
    struct slot *slot = csm_slot_take(csm_thread()->caches, POOL_CLOSURES);
    cushim_ref ref = csm_ref_of(POOL_CLOSURES, slot);
    EXPECT_EQ(csm_slot_find(POOL_CLOSURES, ref), slot);
    EXPECT_EQ(csm_slot_find(POOL_OBJECTS, ref), NULL);
    EXPECT_EQ(csm_slot_find(POOL_CLOSURES, ref | UINT32_MAX), NULL);
    EXPECT_EQ(csm_slot_find(POOL_CLOSURES, (uintptr_t)slot), NULL);
}

static struct link links[ITEMS];

static uint64_t hash_of(const struct link *link)
{
    return csm_hash((uint64_t)(link - links));
}

TEST(a_table_grows_and_gives_its_memory_back)
{
    struct table table;
    struct link *only;
    csm_table_init(&table, &only);
    for (struct link *link = links; link < links + ITEMS; link++)
        csm_table_insert(&table, link, hash_of(link), hash_of);
    EXPECT_GE(table.mask, ITEMS / 2);

    size_t longest = 0;
    for (size_t i = 0; i <= table.mask; i++) {
        size_t length = 0;
        for (const struct link *link = table.buckets[i]; link; link = link->next)
            length++;
        longest = length > longest ? length : longest;
    }
    EXPECT_LE(longest, 12);

    for (struct link *link = links; link < links + ITEMS; link++)
        csm_table_remove(&table, link, hash_of(link), hash_of);
    EXPECT_EQ(table.count, 0);
    EXPECT_EQ(table.mask + 1, TABLE_SMALLEST);
    free(table.buckets);
}

static csm_spinlock spinlock;
static long guarded;

/* Yielding inside makes the waiters go through all their stages. */
static void *count_up(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        csm_spin_lock(&spinlock);
        long seen = guarded;
        if (i % 1000 == 0)
            sched_yield();
        guarded = seen + 1;
        csm_spin_unlock(&spinlock);
    }
    return unused;
}

TEST(a_spinlock_admits_one_thread_at_a_time)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(count_up, NULL);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    EXPECT_EQ(guarded, (long)THREADS * ROUNDS);
}

static int depth_of(const struct interval *set)
{
    if (!set)
        return 0;
    int below = depth_of(set->below), above = depth_of(set->above);
    return 1 + (below > above ? below : above);
}

TEST(intervals_that_come_in_order_are_all_found_in_a_shallow_tree)
{
    enum { STRIDE = 4096, SIZE = 256, DEEPEST = 48 };
    static struct interval all[ITEMS];
    struct interval *set = NULL;
    for (uint64_t i = 0; i < ITEMS; i++) {
        all[i] = (struct interval){.base = (i + 1) * STRIDE, .size = SIZE};
        csm_intervals_add(&set, &all[i]);
    }
    for (int i = 0; i < ITEMS; i += 3)
        csm_intervals_remove(&set, &all[i]);
    EXPECT_GT(DEEPEST, depth_of(set));
    for (int i = 0; i < ITEMS; i++) {
        struct interval *expected = i % 3 ? &all[i] : NULL;
        EXPECT_EQ(csm_intervals_find(set, all[i].base + SIZE - 1, 1), expected);
        EXPECT_EQ(csm_intervals_find(set, all[i].base - 8, 9), expected);
        EXPECT(!csm_intervals_find(set, all[i].base + SIZE, STRIDE - SIZE));
    }
}

#ifdef __GLIBC__
TEST(a_frame_s_name_outlasts_its_library)
{
    struct code_address code;
    void *library = dlopen("libresolv.so.2", RTLD_LAZY);
    void *function = library ? dlsym(library, "ns_initparse") : NULL;
    if (!function)
        skip("it needs libresolv, as a library to unload");
    EXPECT(csm_describe_address(function, &code));
    EXPECT_EQ(dlclose(library), 0);
    EXPECT_CONTAINS(code.symbol, "ns_initparse");
}
#endif
