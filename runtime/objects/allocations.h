/* Finds the record that holds an interior address, in a bounded number of hash probes. */
#ifndef CUSHIM_ALLOCATIONS_H
#define CUSHIM_ALLOCATIONS_H

#include "registry.h"

CSM_PRIVATE_BEGIN

/* A NULL space means any memory. */
bool csm_find_holder(const char *space, uint64_t address, struct view *view);

CSM_PRIVATE_END

#endif
