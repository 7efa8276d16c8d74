/* An intrusive set of address ranges that do not overlap. Guarded by its user. */
#ifndef CUSHIM_INTERVALS_H
#define CUSHIM_INTERVALS_H

#include "platform.h"

CSM_PRIVATE_BEGIN

struct interval {
    uint64_t base, size; /* fixed while it is in a set */
    struct interval *below, *above;
};

/* Any member that overlaps the range, or NULL. An empty set is NULL. */
struct interval *csm_intervals_find(struct interval *set, uint64_t base, uint64_t size);
void csm_intervals_add(struct interval **set, struct interval *interval);
void csm_intervals_remove(struct interval **set, const struct interval *interval);

CSM_PRIVATE_END

#endif
