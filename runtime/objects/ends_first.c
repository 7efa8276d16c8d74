#include "ends_first.h"

#include "../base/hooks.h"
#include "../base/process.h"
#include "../loading/driver.h"
#include "ownership.h"

static bool must_end_first(const struct cushim_record *record)
{
    const cushim_traits *traits = record->kind->traits;
    return traits && traits->ends_first && record->ownership != UNOWNED && !record->inert;
}

/* A failure changes nothing: the object is about to die with its context. */
static void destroy_chain(const struct context *context, const struct cushim_record *chain)
{
    cushim_driver *driver = context->driver;
    int status, mode = driver->values.relaxed_capture;
    if (csm_context_has_ended(driver, context->handle, context->id, &status) || status ||
        csm_push_context(driver, context->handle))
        return;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    for (; chain; chain = csm_record_of(chain->by_value.next))
        chain->kind->destroy(chain->value, chain->size, chain->counts);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
    csm_pop_context(driver);
}

void csm_end_first(struct context *context, const char *call)
{
    struct cushim_record *chain = csm_registry_take_children(context, must_end_first);
    for (struct cushim_record *each = chain; each && csm_checking();
         each = csm_record_of(each->by_value.next))
        csm_hooks.object_dies(each, CSM_CONTEXT_END, call);
    if (chain)
        destroy_chain(context, chain);
    csm_records_finish(chain);
}
