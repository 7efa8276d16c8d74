/* For tests of the toolkit's real libraries. */
#ifndef CUSHIM_TEST_REAL_H
#define CUSHIM_TEST_REAL_H

#include "testing_cuda.h"

#include <cushim.h>

static inline void need_library(cushim_status loaded)
{
    if (loaded != CUSHIM_OK)
        skip("%s", cushim_last_error());
}

static inline uint64_t live_objects(void)
{
    cushim_counts counts;
    cushim_count(&counts);
    return counts.objects;
}

#endif
