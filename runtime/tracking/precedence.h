/* How threads that are short of memory wait for each other.
 *
 * Threads that allocate and drop in a loop can take all that is freed, each time before a waiting
 * create tries again. So one that keeps losing claims precedence, and new allocations give way.
 * And of two collections at once, either may find the garbage and be yet to release it. */
#ifndef CUSHIM_PRECEDENCE_H
#define CUSHIM_PRECEDENCE_H

#include "../base/platform.h"

CSM_PRIVATE_BEGIN

/* Every create reads it, so it has a cache line to itself. */
extern struct claims {
    _Alignas(CSM_CACHE_LINE) atomic_uint count;
    _Atomic csm_deadline lapse;
} csm_claims;

void csm_precedence_start(void);

/* Relaxed: a create that misses a claim only costs its holder one more attempt. */
static inline bool csm_precedence_is_claimed(void)
{
    return atomic_load_explicit(&csm_claims.count, memory_order_relaxed) != 0;
}

/* For this thread, whose wait ends at the deadline. Either may be repeated. */
CSM_COLD void csm_precedence_claim(csm_deadline deadline);
CSM_COLD void csm_precedence_drop(void);
CSM_COLD bool csm_has_precedence(void);

/* Waits until no thread has a claim, or the latest has lapsed. */
CSM_COLD void csm_give_way(void);

/* Collections are numbered from 1 as they begin. One that cannot be noted is NULL. The end returns
 * the number of the latest other that is still running, or 0. */
CSM_COLD struct collection *csm_collection_begin(void);
CSM_COLD uint64_t csm_collection_end(struct collection *collection);
/* Waits for those up to that number. False if the deadline came first. */
CSM_COLD bool csm_await_collections(uint64_t last, csm_deadline deadline);

CSM_PRIVATE_END

#endif
