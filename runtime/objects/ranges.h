/* Finds the record that holds an interior address, in a bounded number of hash probes. */
#ifndef CUSHIM_RANGES_H
#define CUSHIM_RANGES_H

#include "registry.h"

#pragma GCC visibility push(hidden)

/* A range is filed under the cell where it starts, at the lowest level whose cells it spans at
 * most this many of. Each level's cells are that many times as wide as the last's. */
enum { LEVEL_BITS = 3, LEVEL_SPAN = 1 << LEVEL_BITS, SMALL_RANGE = LEVEL_SPAN << CELL_BITS };

void csm_ranges_start(void);
void csm_ranges_add_large(struct cushim_record *record);
void csm_ranges_remove_large(struct cushim_record *record);

/* The registry's own table serves as the lowest level. */
static inline bool csm_is_large_range(const struct cushim_record *record)
{
    return record->size > SMALL_RANGE && csm_is_ranged(record->kind);
}

static inline void csm_ranges_add(struct cushim_record *record)
{
    if (csm_is_large_range(record))
        csm_ranges_add_large(record);
}

static inline void csm_ranges_remove(struct cushim_record *record)
{
    if (csm_is_large_range(record))
        csm_ranges_remove_large(record);
}

/* A NULL space means any memory. */
bool csm_ranges_find(const char *space, uint64_t address, struct view *view);

#pragma GCC visibility pop

#endif
