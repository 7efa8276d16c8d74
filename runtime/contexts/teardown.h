/* Brackets a call that may end a context: a destroy, a reset, or any release of a primary one. */
#ifndef CUSHIM_TEARDOWN_H
#define CUSHIM_TEARDOWN_H

#include "contexts.h"

#pragma GCC visibility push(hidden)

struct cushim_ending {
    struct context *context; /* the one that is named, if it is known; counted */
    struct barrier context_barrier, device_barrier;
    struct context *marked;
};

static inline bool csm_is_context(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_CONTEXT || kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT ||
           kind->role == CUSHIM_ROLE_GREEN_CONTEXT;
}

/* Waits for the releases in flight there, and turns new ones away. */
CSM_COLD void csm_teardown_begin(struct cushim_ending *teardown, cushim_driver *driver,
                                 const cushim_kind *kind, uint64_t value, bool in_access);

/* Marks what died and lets releases through again. The caller then buries `marked`. */
CSM_COLD void csm_teardown_finish(struct cushim_ending *teardown, bool destroyed);

#pragma GCC visibility pop

#endif
