/* Finds the record that holds an interior address, in a bounded number of hash probes. */
#ifndef CUSHIM_ALLOCATIONS_H
#define CUSHIM_ALLOCATIONS_H

#include "registry.h"

CSM_PRIVATE_BEGIN

/* The driver hands out an ending context's addresses before its records are swept. So ranges can
 * overlap while csm_ends_in_progress, and if all are threatened, nothing tells which one lives. */
enum finding { FOUND_NOTHING, FOUND_LIKELIEST, FOUND_FOR_CERTAIN };

/* A NULL space means any memory. */
enum finding csm_find_holder(const char *space, uint64_t address, struct view *view);
/* Each that somebody has owned, one after another, and then 0. `*cursor` starts as 0. */
CSM_COLD cushim_ref csm_next_claimant(uint64_t address, uint64_t *cursor);

CSM_PRIVATE_END

#endif
