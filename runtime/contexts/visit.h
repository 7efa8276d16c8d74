/* A spell of the runtime's own driver calls in one context, on any thread. Meanwhile the context is
 * current and cannot end through cushim, and this thread's capture mode is relaxed. */
#ifndef CUSHIM_VISIT_H
#define CUSHIM_VISIT_H

#include "contexts.h"

CSM_PRIVATE_BEGIN

struct visit {
    cushim_driver *driver;
    struct context *context;
    struct access access;
    int mode;
    bool relaxed, pushed;
    bool drains_pools; /* see csm_mark_is_passed */
};

enum admission {
    VISIT_BEGUN,
    VISIT_BARRED, /* by another thread's call, for the moment */
    VISIT_FUTILE  /* the context has ended or faulted, so none of its work will run */
};

/* The caller has a count of the context, and ends the visit only if it has begun. */
enum admission csm_visit_begin(struct visit *visit, cushim_driver *driver, struct context *context);
void csm_visit_end(struct visit *visit);

CSM_PRIVATE_END

#endif
