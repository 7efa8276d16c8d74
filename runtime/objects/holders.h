/* What a record holds besides its parent, and which handles are parts of it.
 *
 * There is one way to keep an object alive: a hold on its record, which puts off its release. A
 * scope, a child, a dependent, a stream's queued work and a graph each take one. Few records hold
 * more than a parent, so the rest is kept here, beside the record.
 *
 * One lock guards all holders, parts and bundles. It is taken before a shard's, and nothing is let
 * go while it is held. */
#ifndef CUSHIM_HOLDERS_H
#define CUSHIM_HOLDERS_H

#include "../base/map.h"
#include "records.h"

CSM_PRIVATE_BEGIN

struct holder {
    struct link by_ref;
    cushim_ref ref;
    uint64_t handle;         /* 0 unless it is a part of itself */
    struct map dependencies; /* the refs that it holds */
    struct member *parts;
    size_t shares; /* see shares.c */

    /* Of a binding's own data: its closure, and once the record has gone, what that was to drop. */
    cushim_ref own_data;
    cushim_drop_fn drop;
    void *data;

    /* Of a graph or an exec. */
    struct map bundles; /* their ids, under the node that each is for, or else under themselves */
    bool is_exec, allocates;
};

void csm_holders_start(void);
void csm_holders_lock(void);
void csm_holders_unlock(void);

/* All that follow need the lock. */

struct holder *csm_holder_find(cushim_ref ref);
/* NULL if the record has gone, or out of memory. */
struct holder *csm_holder_get(cushim_ref ref);
/* Takes it out, with its parts. The caller lets go of what it holds, and frees it. */
struct holder *csm_holder_take(cushim_ref ref);

/* The record that has this handle, or of which it is a part; or 0. */
cushim_ref csm_whole_of(uint64_t handle);
/* The record of which a range around this address is a part, or 0. */
cushim_ref csm_whole_around(uint64_t address);
/* `size` is 0 for a handle. Does nothing if `whole` is 0, or out of memory. */
void csm_part_add(uint64_t part, uint64_t size, cushim_ref whole);
/* The driver has given this handle to something new. */
void csm_part_forget(uint64_t handle);

CSM_PRIVATE_END

#endif
