/* For tests of the toolkit's real libraries. */
#ifndef CUSHIM_TEST_REAL_H
#define CUSHIM_TEST_REAL_H

#include "support.h"

#include <cushim.h>

/* Every library here has 0 for success. */
#define ck_ok(call) ck_cu((int)(call))

static inline void need_library(cushim_status loaded)
{
    if (loaded != CUSHIM_OK)
        skip(cushim_last_error());
}

static inline void need_gpu(void)
{
    if (simulator())
        skip("the toolkit's libraries do not run on the simulator");
}

static inline uint64_t live_objects(void)
{
    cushim_counts counts;
    cushim_count(&counts);
    return counts.objects;
}

/* Runs the tests, a list that ends with NULL, each after `set_up`. */
static inline int run_tests(const char *name, void (*set_up)(void), const TTest *const *tests)
{
    TCase *group = tcase_create(name);
    tcase_add_checked_fixture(group, set_up, NULL);
    for (; *tests; tests++)
        tcase_add_test(group, *tests);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, group);
    return run_suite(suite);
}

#endif
