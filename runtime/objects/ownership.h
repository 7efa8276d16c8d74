/* Who has a claim on a record, and what happens when the last one goes. */
#ifndef CUSHIM_OWNERSHIP_H
#define CUSHIM_OWNERSHIP_H

#include "registry.h"

CSM_PRIVATE_BEGIN

/* Before publication: gives it what an owned record holds. Returns its ref. */
cushim_ref csm_record_own(struct cushim_record *record, cushim_ref parent);

/* Lists a new record, and ends those that it proves dead. */
void csm_record_publish(struct cushim_record *record);

/* After a destroy that failed. If its value has been reused or its context has died, it ends. */
CSM_COLD void csm_record_restore(struct cushim_record *record);

/* Ends the children of a dead context, and orphans those that survive it. */
void csm_records_sweep(struct context *context);

/* Consumes a ref. `*due` is the record if the caller is now to destroy it, else NULL. */
cushim_status csm_consume(cushim_ref ref, struct cushim_record **due);

cushim_status csm_disown(cushim_ref ref);

/* Puts off a record's destroy until csm_unhold, which accepts stale refs and 0. A scope can hold
 * only what is owned; the runtime, whatever is not yet due; a graph, that unless nobody has owned
 * it. */
bool csm_hold(cushim_ref ref, struct view *view);
bool csm_hold_if_owned(cushim_ref ref, struct view *view);
bool csm_hold_owned(cushim_ref ref, struct view *view);
/* As the last, but also while the call that has ended its context is yet to return. The object is
 * then dead, and the driver may still be using what it depends on. */
bool csm_hold_until_swept(cushim_ref ref, struct view *view);
void csm_unhold(cushim_ref ref);

/* Whether its ref has been consumed, and it is still there. */
bool csm_is_released(cushim_ref ref, bool only_memory);

/* Makes a closure end with its owner. Returns the closure that it replaces, or 0. */
cushim_ref csm_give_closure(const cushim_kind *kind, uint64_t owner, cushim_ref closure);

/* Gives up the claim of its detacher, when its object has ended; or that of a releaser who has not
 * detached it. Either may run drops. `destroyed` is false if it ended otherwise, or may not have.
 */
void csm_record_finish(struct cushim_record *record, bool destroyed);
void csm_record_give_up_release(struct cushim_record *record);

/* For a chain that the registry has returned. May run drops. */
void csm_records_finish(struct cushim_record *chain);
/* For an object that the driver has destroyed unasked. Accepts stale refs and 0. `cause` is NULL if
 * its handle lives again, so that check mode must not bury it. */
CSM_COLD void csm_record_end(cushim_ref ref, const char *cause);

/* With its shard locked, for a child that is listed and not due, and a living context. */
CSM_COLD void csm_record_move_and_unlock(struct cushim_record *record, struct context *context);

CSM_PRIVATE_END

#endif
