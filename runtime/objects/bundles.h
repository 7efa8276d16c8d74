/* A bundle is what one capture, or one node, uses: holds on objects, and closures.
 *
 * Its graph owns it through a user object, so the driver says when that graph, its clones, parents,
 * execs and launches are all gone, whoever made them. But the driver forgets the user objects of an
 * exec that dies with its context, and an exec cannot be given one. So the graphs and execs that
 * cushim knows also count as the bundle's carriers. Once the driver cannot be relied on, the bundle
 * is stranded, and goes with the last of them. */
#ifndef CUSHIM_BUNDLES_H
#define CUSHIM_BUNDLES_H

#include "holders.h"

CSM_PRIVATE_BEGIN

/* All of it is guarded by the holders' lock. */
struct bundle {
    struct link by_id;
    uint64_t id;
    struct map contents; /* refs of objects and closures, and ids of bundles */

    const cushim_kind *memory_kind;
    struct map memory;     /* what each launch allocates, with its size, or frees, with 0 */
    uint64_t memory_order; /* later work has a higher one */

    uint32_t carriers;
    uint32_t claims; /* by bundles that contain it, and by a call that is filling it */
    bool stranded, let_go_by_driver, awaited, holds_objects;
    bool unattached;     /* the driver refused: it keeps a claim, until a later call tries again */
    bool changes_memory; /* it does, or one that it contains */

    uint64_t graph, user_object; /* where it was attached */
    struct map contexts;         /* of the execs that have carried it; counted */
    struct task task;
    csm_deadline patience;
    struct bundle *next_dead;
};

/* Bundles that have left the table. Starts as NULL, and is given to csm_bundles_bury. */
typedef struct bundle *dead_bundles;

void csm_bundles_start(void);

/* Ids never come back, and are no refs. */
uint64_t csm_bundle_id_of_capture(uint64_t capture_id);
uint64_t csm_bundle_new_id(void);

/* These need the lock. A new bundle has one claim; NULL if out of memory. */
struct bundle *csm_bundle_find(uint64_t id);
struct bundle *csm_bundle_new(uint64_t id);
void csm_bundle_unclaim(struct bundle *bundle, dead_bundles *dead);
/* `bundle` takes the place of whichever the holder had under that key, and may be NULL. */
void csm_bundle_carry(struct holder *holder, uint64_t key, struct bundle *bundle,
                      dead_bundles *dead);
/* An exec of this context carries it. Both may be NULL. */
void csm_bundle_runs_in(struct bundle *bundle, struct context *context);
/* If `stranded`, the holder is an exec that was not destroyed. */
void csm_bundles_drop_all(struct holder *holder, bool stranded, dead_bundles *dead);
void csm_bundles_visit(void (*visit)(const struct bundle *, void *), void *state);

/* These need it not to be held. Burial may run drops. */
void csm_bundles_bury(dead_bundles dead);
/* Gives the graph a user object for a bundle that the caller has a claim on. */
int csm_bundle_attach(cushim_driver *driver, uint64_t id, uint64_t graph, uint64_t *user_object);

CSM_PRIVATE_END

#endif
