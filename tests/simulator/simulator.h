/* Tests of what only the simulator has. Its likeness to the driver is tested in ../conformance. */
#ifndef CUSHIM_SIMULATOR_TESTS_H
#define CUSHIM_SIMULATOR_TESTS_H

#include "support.h"

void add_hook_tests(TCase *tests);
void add_setting_tests(TCase *tests);
void add_evidence_tests(TCase *tests);
void add_stress_tests(TCase *tests);

static inline cushim_sim_counts counts_of(int kind)
{
    cushim_sim_counts counts;
    ck_assert_int_eq(simulator()->count(kind, &counts), 0);
    return counts;
}

#endif
