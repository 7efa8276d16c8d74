/* Brackets a call that may end a context: a destroy, a reset, or any release of a primary one. */
#ifndef CUSHIM_TEARDOWN_H
#define CUSHIM_TEARDOWN_H

#include "records.h"

CSM_PRIVATE_BEGIN

struct cushim_ending {
    struct context *context; /* the one that is named, if it is known; counted */
    struct context *primary; /* of `device`, likewise */
    struct barrier context_barrier, device_barrier;
    cushim_effect effect;
    uint64_t device; /* whose primary context may end */
    bool concerns_device;
    /* The release of a count that is not the last opens this access in place of a barrier. */
    bool is_harmless;
    struct access access;
    struct context *marked;
};

static inline bool csm_is_context(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_CONTEXT || kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT ||
           kind->role == CUSHIM_ROLE_GREEN_CONTEXT;
}

struct teardown_call {
    const cushim_kind *kind;
    cushim_effect effect;
    uint64_t value;
    const struct cushim_record *record; /* of that value, detached; NULL if there is none */
    bool in_access;
};

static inline bool csm_effect_resets(cushim_effect effect)
{
    return effect == CUSHIM_EFFECT_RESET || effect == CUSHIM_EFFECT_RESET_RELEASE;
}

/* Waits for the releases in flight there, and turns new ones away. Returns what csm_barrier_raise
 * does, and must be finished in either case. */
CSM_COLD bool csm_teardown_begin(struct cushim_ending *teardown, cushim_driver *driver,
                                 struct teardown_call call);

/* Marks what died and lets releases through again. The caller then buries `marked`. */
CSM_COLD void csm_teardown_finish(struct cushim_ending *teardown, bool succeeded);

CSM_PRIVATE_END

#endif
