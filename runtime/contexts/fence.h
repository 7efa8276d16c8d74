/* A fence stands behind all the work that cushim could know of in a context at one moment. Setting
 * one and asking about it never waits, makes no stream wait, and leaves every capture valid. */
#ifndef CUSHIM_FENCE_H
#define CUSHIM_FENCE_H

#include "marks.h"

CSM_PRIVATE_BEGIN

/* Starts as {0}. */
struct fence {
    struct marks pending; /* those not yet passed */
    bool is_set;
    /* The streams still to be marked, since a capture had begun on them unannounced. */
    uint64_t *streams;
    size_t capturing;
};

/* Sets it if it is not, completes it if it can, and drops the marks that are passed. It stays unset
 * if another thread's call is in the way. */
void csm_fence_update(const struct visit *visit, struct fence *fence);
/* `visit` is NULL once that is futile. */
void csm_fence_clear(const struct visit *visit, struct fence *fence);
/* Clears it for a caller that cannot visit the context. */
void csm_fence_abandon(struct context *context, struct fence *fence);

/* Whether some work of the context may be behind no mark. */
bool csm_has_unmarked_work(const struct context *context);
/* The last resort, which covers that too: waits for all the context's work. Meanwhile the driver
 * keeps other threads' calls in the context waiting. False if, with no pinned memory left, that
 * cannot be done without ruining a capture. */
bool csm_await_all_work(const struct visit *visit, const struct fence *fence);

/* When to ask again about a wait that began at `since`. */
csm_deadline csm_next_look(csm_deadline since, bool is_urgent);

CSM_PRIVATE_END

#endif
