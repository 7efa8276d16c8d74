/* An index of the ranges that are too large to find through the registry's own table. */
#ifndef CUSHIM_RANGES_H
#define CUSHIM_RANGES_H

#include "records.h"

CSM_PRIVATE_BEGIN

/* Addresses are filed by cell, so that an interior address leads to a small allocation. */
enum { CELL_BITS = 9 };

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

static inline uint64_t csm_cell_of(uint64_t address, unsigned level)
{
    return address >> (CELL_BITS + level * LEVEL_BITS);
}

/* A bit for each level above the lowest that has ever been used. */
uint32_t csm_range_levels(void);

/* The ranges that start in this cell and hold the address. The newest may be on its way in or out,
 * in front of a live one. Returns how many there are. */
enum { RANGE_CANDIDATES = 4 };
size_t csm_ranges_in_cell(const char *space, uint64_t cell, unsigned level, uint64_t address,
                          cushim_ref refs[RANGE_CANDIDATES]);

CSM_PRIVATE_END

#endif
