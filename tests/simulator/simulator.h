/* Tests of what only the simulator has. Its likeness to the driver is tested in ../conformance. */
#ifndef CUSHIM_SIMULATOR_TESTS_H
#define CUSHIM_SIMULATOR_TESTS_H

#include "testing_cuda.h"

static inline cushim_sim_counts counts_of(int kind)
{
    cushim_sim_counts counts;
    EXPECT_EQ(sim->count(kind, &counts), 0);
    return counts;
}

#endif
