/* Who has a claim on a record, and what happens when the last one goes. */
#ifndef CUSHIM_OWNERSHIP_H
#define CUSHIM_OWNERSHIP_H

#include "registry.h"

#pragma GCC visibility push(hidden)

/* With its shard locked: if its destroy has nothing more to wait for, makes it due and returns
 * true. The caller then runs its task or puts that off. */
static inline bool csm_record_falls_due(struct cushim_record *record)
{
    if (record->ownership != RELEASED || !record->listed || record->holds || record->due)
        return false;
    record->due = true;
    return true;
}

/* Before publication: gives it what an owned record holds. Returns its ref. */
cushim_ref csm_record_own(struct cushim_record *record, cushim_ref parent);

/* Consumes a ref. `*due` is the record if the caller is now to destroy it, else NULL. */
cushim_status csm_consume(cushim_ref ref, struct cushim_record **due);

cushim_status csm_disown(cushim_ref ref);

/* Puts off a record's destroy until csm_unhold, which accepts stale refs and 0. A scope can hold
 * only what is owned; the runtime, whatever is not yet due. */
bool csm_hold(cushim_ref ref, struct view *view);
bool csm_hold_owned(cushim_ref ref, struct view *view);
void csm_unhold(cushim_ref ref);

/* Makes a closure end with its owner. Returns the closure that it replaces, or 0. */
cushim_ref csm_give_closure(const cushim_kind *kind, uint64_t owner, cushim_ref closure);

/* Gives up the claim of its detacher, when its object has ended; or that of its releaser. Either
 * may run a drop. */
void csm_record_finish(struct cushim_record *record);
void csm_record_give_up_release(struct cushim_record *record);

cushim_status csm_explain_gone(cushim_ref ref);

#pragma GCC visibility pop

#endif
