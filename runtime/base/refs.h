/* Refs, and the slots that they name.
 *
 * A ref is a pool's tag, a generation, a stamp and an index. The stamp tells apart the copies of
 * the runtime in one process, so that each finds nothing behind another's refs. Slots are never
 * unmapped and never change type, so any ref, however stale, can be followed safely. A slot's
 * generation rises when it is freed, and a slot whose generations have run out is retired: a ref
 * never comes back.
 *
 * Finding a slot proves nothing by itself. Its user takes the lock that guards the slot's
 * contents and then compares with csm_ref_of. */
#ifndef CUSHIM_REFS_H
#define CUSHIM_REFS_H

#include "platform.h"

CSM_PRIVATE_BEGIN

enum pool_id { POOL_OBJECTS, POOL_CLOSURES, POOL_COUNT };

enum { SLOT_SIZE = 128, SLOT_CACHE_SIZE = 32 };
enum { STAMP_SHIFT = 28, GENERATION_SHIFT = 39, TAG_SHIFT = 62 };

/* In its place among a ref's bits. Written once, before any slot is taken. */
extern uint64_t csm_ref_stamp;

/* The first member of whatever lives in a slot. The rest is zero at first, and afterwards as its
 * last user left it. */
struct slot {
    _Atomic uint32_t generation;
    _Atomic uint32_t index; /* in a pool's free list, that of the next slot */
};

/* Slots that a thread can take and give back without a lock. */
struct slot_cache {
    unsigned count;
    struct slot *slots[SLOT_CACHE_SIZE];
};

void csm_refs_set_stamp(unsigned copy);
void csm_refs_start(void);
void csm_refs_return_caches(struct slot_cache caches[POOL_COUNT]);

/* NULL if out of memory. */
struct slot *csm_slot_take(struct slot_cache caches[POOL_COUNT], enum pool_id pool);
void csm_slot_free(struct slot_cache caches[POOL_COUNT], enum pool_id pool, struct slot *slot);

/* NULL for a ref of another pool, of another copy, of a parent process, or of nothing. */
struct slot *csm_slot_find(enum pool_id pool, cushim_ref ref);

/* No user-space address has a tag, so a ref can stand in for a driver's handle. */
static inline bool csm_ref_in(enum pool_id pool, cushim_ref ref)
{
    return ref >> TAG_SHIFT == (uint64_t)pool + 1;
}

/* Relaxed: the lock that guards the slot's contents orders these with their writes. */
static inline cushim_ref csm_ref_of(enum pool_id pool, struct slot *slot)
{
    uint64_t generation = atomic_load_explicit(&slot->generation, memory_order_relaxed);
    return ((uint64_t)pool + 1) << TAG_SHIFT | generation << GENERATION_SHIFT | csm_ref_stamp |
           atomic_load_explicit(&slot->index, memory_order_relaxed);
}

CSM_PRIVATE_END

#endif
