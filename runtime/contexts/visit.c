#include "visit.h"

#include "../loading/driver.h"

static bool enter_visited(struct visit *visit)
{
    const struct context *context = visit->context;
    int status;
    if (context->dead)
        return false;
    /* What is current may be an earlier, dead context at the same address. */
    if (csm_current_context(visit->driver) == context->handle &&
        !csm_context_has_ended(visit->driver, 0, context->id, &status))
        return status == 0;
    if (csm_context_has_ended(visit->driver, context->handle, context->id, &status) || status)
        return false;
    visit->pushed = csm_push_context(visit->driver, context->handle) == 0;
    return visit->pushed;
}

enum admission csm_visit_begin(struct visit *visit, cushim_driver *driver, struct context *context)
{
    *visit = (struct visit){driver, context, .mode = driver->values.relaxed_capture};
    csm_context_keys(context, visit->access.keys);
    if (context->dead)
        return VISIT_FUTILE;
    if (!csm_access_try(&visit->access))
        return VISIT_BARRED;
    if (!enter_visited(visit)) {
        csm_access_end(&visit->access);
        return VISIT_FUTILE;
    }
    visit->relaxed = csm_exchange_capture_mode(driver, &visit->mode);
    return VISIT_BEGUN;
}

void csm_visit_end(struct visit *visit)
{
    if (visit->relaxed && !csm_worker_must_stop())
        csm_exchange_capture_mode(visit->driver, &visit->mode);
    if (visit->pushed && !csm_worker_must_stop())
        csm_pop_context(visit->driver);
    csm_access_end(&visit->access);
}
