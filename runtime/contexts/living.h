/* The index of the contexts that have not died. Each context that it returns is counted. */
#ifndef CUSHIM_LIVING_H
#define CUSHIM_LIVING_H

#include "contexts.h"

CSM_PRIVATE_BEGIN

void csm_living_start(void);

/* Returns `fresh`, which then has a count of `primary`, or else the one that has its id already. */
struct context *csm_living_add(struct context *fresh, struct context *primary);
/* Sets `dead`, and passes the index's count to the caller. False if it was not there. */
bool csm_living_remove(struct context *context);

/* These return NULL if there is none. */
struct context *csm_living_with_id(uint64_t id);
/* The newest whose id is at most `newest`. */
struct context *csm_living_with_handle(uint64_t handle, uint64_t newest);
/* A walk over those that may end with a device's primary context: all that cushim did not see
 * created, except the green contexts of a living primary one. It starts at NULL, and starts again
 * if `previous` has died. */
struct context *csm_living_after(const struct context *previous);
/* Such a walk over those in which cushim has freed pool memory, which csm_note_frees notes. */
struct context *csm_living_with_pools(const struct context *previous);
CSM_COLD void csm_living_note_pools(struct context *context);

/* Once a fence would stand behind the frees. */
static inline void csm_note_frees(struct context *context)
{
    if (context->frees_noted & 1)
        return;
    csm_living_note_pools(context);
    context->frees_noted |= 1;
}

static inline bool csm_has_undrained_frees(const struct context *context)
{
    return context->frees_noted > context->frees_drained;
}

CSM_PRIVATE_END

#endif
