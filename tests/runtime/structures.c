/* The runtime's small structures, at limits that no scenario reaches. */
#include "../../runtime/base/table.h"
#include "../../runtime/base/thread.h"

#include <check.h>
#include <stdlib.h>

enum { THREADS = 16, ROUNDS = 20000, ITEMS = 10000 };

START_TEST(a_slot_whose_generations_run_out_is_never_used_again)
{
    struct slot_cache *caches = csm_thread()->caches;
    struct slot *slot = csm_slot_take(caches, POOL_OBJECTS);
    slot->generation = (UINT32_C(1) << (TAG_SHIFT - GENERATION_SHIFT)) - 2;
    cushim_ref before = csm_ref_of(POOL_OBJECTS, slot);
    csm_slot_free(caches, POOL_OBJECTS, slot);
    ck_assert_ptr_eq(csm_slot_take(caches, POOL_OBJECTS), slot);
    ck_assert_uint_gt(csm_ref_of(POOL_OBJECTS, slot), before);
    ck_assert(csm_ref_in(POOL_OBJECTS, csm_ref_of(POOL_OBJECTS, slot)));

    csm_slot_free(caches, POOL_OBJECTS, slot);
    for (int i = 0; i < 4 * SLOT_CACHE_SIZE; i++)
        ck_assert_ptr_ne(csm_slot_take(caches, POOL_OBJECTS), slot);
}

START_TEST(a_ref_of_another_pool_or_of_nothing_finds_no_slot)
{
    struct slot *slot = csm_slot_take(csm_thread()->caches, POOL_CLOSURES);
    cushim_ref ref = csm_ref_of(POOL_CLOSURES, slot);
    ck_assert_ptr_eq(csm_slot_find(POOL_CLOSURES, ref), slot);
    ck_assert_ptr_null(csm_slot_find(POOL_OBJECTS, ref));
    ck_assert_ptr_null(csm_slot_find(POOL_CLOSURES, ref | UINT32_MAX));
    ck_assert_ptr_null(csm_slot_find(POOL_CLOSURES, (uintptr_t)slot));
}

static struct link links[ITEMS];

static uint64_t hash_of(const struct link *link)
{
    return csm_hash((uint64_t)(link - links));
}

START_TEST(a_table_grows_and_gives_its_memory_back)
{
    struct table table;
    struct link *only;
    csm_table_init(&table, &only);
    for (struct link *link = links; link < links + ITEMS; link++)
        csm_table_insert(&table, link, hash_of(link), hash_of);
    ck_assert_uint_ge(table.mask, ITEMS / 2);

    size_t longest = 0;
    for (size_t i = 0; i <= table.mask; i++) {
        size_t length = 0;
        for (const struct link *link = table.buckets[i]; link; link = link->next)
            length++;
        longest = length > longest ? length : longest;
    }
    ck_assert_uint_le(longest, 12);

    for (struct link *link = links; link < links + ITEMS; link++)
        csm_table_remove(&table, link, hash_of(link), hash_of);
    ck_assert_uint_eq(table.count, 0);
    ck_assert_uint_eq(table.mask + 1, TABLE_SMALLEST);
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

START_TEST(a_spinlock_admits_one_thread_at_a_time)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_up, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(guarded, (long)THREADS * ROUNDS);
}

int main(void)
{
    TCase *tests = tcase_create("structures");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, a_slot_whose_generations_run_out_is_never_used_again);
    tcase_add_test(tests, a_ref_of_another_pool_or_of_nothing_finds_no_slot);
    tcase_add_test(tests, a_table_grows_and_gives_its_memory_back);
    tcase_add_test(tests, a_spinlock_admits_one_thread_at_a_time);
    Suite *suite = suite_create("runtime");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures != 0;
}
