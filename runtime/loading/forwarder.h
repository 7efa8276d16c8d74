/* Under `cushim run`, the driver's library is a forwarder with a copy of the runtime in it. That
 * copy sees every call, so it alone checks them, and any other copy in the process defers to it. */
#ifndef CUSHIM_FORWARDER_H
#define CUSHIM_FORWARDER_H

#include "../base/platform.h"

CSM_PRIVATE_BEGIN

/* Takes the place of CUSHIM_CHECK, which runtimes that know of no forwarder would obey too. */
#define CSM_FORWARDER_CHECK_VARIABLE "CUSHIM_RUN_CHECK"

/* Exported as cushim_forwarder_1. Copies of other releases read it, so it never changes. */
struct csm_forwarder {
    /* For a call that is the runtime's own, and so is neither traced nor made to fail. */
    cushim_fn (*operation)(int which, const char *symbol);
    bool (*is_dead_stream)(uint64_t stream);
    void (*report_live)(void);
    int (*wants_frames)(void);
    void (*set_frame)(const char *file, int line, const char *function);
};

/* Whether this is the forwarder's copy. Written before its set-up. */
extern bool csm_is_forwarder;

/* The forwarder that this copy defers to, or NULL. */
extern _Atomic(const struct csm_forwarder *) csm_forwarder;
/* Looks for it in a library that may be the driver's, and returns it. */
const struct csm_forwarder *csm_meet_forwarder(void *handle);
/* The same, whether or not any shims have loaded the driver. */
const struct csm_forwarder *csm_find_forwarder(void);

/* The variable that turns check mode on in this copy, or NULL if it is to stay off. */
const char *csm_check_variable(void);

CSM_PRIVATE_END

#endif
