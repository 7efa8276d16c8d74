/* The map from a space and a value to its record, shared by all shims and sharded by value.
 *
 * The driver hands out a freed address again at once, so a record is detached before the call that
 * frees its object. Its detacher then either restores it or gives it to csm_record_finish. */
#ifndef CUSHIM_REGISTRY_H
#define CUSHIM_REGISTRY_H

#include "records.h"

CSM_PRIVATE_BEGIN

void csm_registry_start(void);

/* A new record usually proves an old one of its value dead. But if they are of two contexts, the
 * new one's may have ended during its create, and the other be its successor. Adding then names
 * the rival and does nothing; the caller finds out, says who won, and tries again. */
struct contest {
    cushim_ref rival, beaten;
    struct context *context; /* the one that the rival dies with, counted, or NULL */
    bool lost;
};

/* These three return a chain of the records that they found dead and unlisted. Each still needs
 * csm_record_left and csm_record_finish; ownership.h has the functions that do it all. */
struct cushim_record *csm_registry_add(struct cushim_record *record, struct contest *contest);
struct cushim_record *csm_registry_put_back(struct cushim_record *record);
struct cushim_record *csm_registry_sweep(struct context *context, size_t shard);

/* Short ways for the usual allocation: memory that is not counted, and is alone at its address. If
 * they return false or NULL they have done nothing, and csm_registry_add or _take is needed. */
bool csm_registry_add_allocation(struct cushim_record *record);
struct cushim_record *csm_registry_take_allocation(const cushim_kind *kind, uint64_t address);

/* Gives a value to a listed record that is inert and held, and returns such a chain. It takes two
 * shards' locks, so only one thread at a time may call it. */
CSM_COLD struct cushim_record *csm_registry_fill(cushim_ref ref, uint64_t value);

/* Detaches the record, if it is listed, for an object that has ended already. */
CSM_COLD struct cushim_record *csm_registry_take_ref(cushim_ref ref);

/* Detaches the children of a living context that pass the test, which runs under a shard's lock. */
CSM_COLD struct cushim_record *
csm_registry_take_children(struct context *context, bool (*test)(const struct cushim_record *));

/* Detaches what a plain destroy of `counts` counts of this value ends, onto a chain: unowned
 * counts first. Returns the counts that came off a record that stays. `context_id` matters only
 * for a per-context kind. */
uint64_t csm_registry_take(const cushim_kind *kind, uint64_t value, uint64_t context_id,
                           uint64_t counts, struct cushim_record **chain);
CSM_COLD void csm_registry_return_counts(const cushim_kind *kind, uint64_t value, uint64_t counts);

/* False if it is no longer listed. For the releaser of a record that is due. */
bool csm_registry_detach(struct cushim_record *record);

/* Returns the record with its shard locked, or NULL. */
struct cushim_record *csm_record_lock(cushim_ref ref);
void csm_record_lock_claimed(struct cushim_record *record);
void csm_record_unlock(struct cushim_record *record);
/* With its shard locked. */
void csm_record_view(struct cushim_record *record, struct view *view);
/* With its shard locked: unlists it; csm_record_left must follow once that is unlocked. */
void csm_record_unlist(struct cushim_record *record);
void csm_record_left(struct cushim_record *record);
/* With its shard locked, for a listed record whose ref ends. The first returns true if it is a
 * count that has joined the unowned ones of its key: the caller then unlists it. */
bool csm_record_merge_count(struct cushim_record *record);
void csm_record_set_unowned(struct cushim_record *record);
/* With its shard locked, for a listed record and a living context. */
void csm_record_set_context(struct cushim_record *record, struct context *context);
/* Unlocks. If nothing lists or claims it any more, returns true: the caller retires it. */
bool csm_record_unlock_last(struct cushim_record *record);

bool csm_registry_has(const cushim_kind *kind, uint64_t value);
/* A record of this value in the kind's space; an owned one if there is one. */
bool csm_registry_look_up(const cushim_kind *kind, uint64_t value, struct view *view);

/* A handle of any kind; an owned one if there is one. With an id it is one whose values are unique
 * only within that context, of which there is none until csm_has_per_context_objects is set. */
bool csm_registry_find_handle(uint64_t value, uint64_t context_id, struct view *view);
extern atomic_bool csm_has_per_context_objects;

/* With its shard locked: offers a listed record and then its key's other counts, until one is
 * taken. */
bool csm_record_offer(struct cushim_record *record, record_taker *take, void *state);
/* The same for each that starts in this cell and holds the address. A NULL space means any memory.
 */
bool csm_registry_look_in_cell(const char *space, uint64_t cell, uint64_t address,
                               record_taker *take, void *state);

/* Calls `visit` with a shard locked, for each record. */
void csm_registry_visit(void (*visit)(struct cushim_record *, void *), void *state);

CSM_PRIVATE_END

#endif
