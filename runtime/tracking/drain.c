#include "drain.h"

#include "../contexts/fence.h"
#include "../contexts/living.h"
#include "../loading/driver.h"

/* For frees on streams that have gone, any synchronize will do. */
static void trim_pools(cushim_driver *driver)
{
    uint64_t stream;
    if (csm_create_stream(driver, &stream))
        return;
    csm_synchronize_stream(driver, stream);
    csm_destroy_stream(driver, stream);
}

static bool may_be_on_device(const struct visit *visit, int wanted)
{
    int device;
    return wanted < 0 || csm_device_of_context(visit->driver, visit->context->handle, &device) ||
           device == wanted;
}

/* Waits for the frees that are queued on the context's streams, and trims the pools, at the
 * deadline if not before. False if that could not help. */
static bool drain_context(cushim_driver *driver, struct context *context, int device,
                          csm_deadline deadline)
{
    struct fence fence = {0};
    for (csm_deadline since = csm_now();; csm_pause_until(csm_next_look(since, true))) {
        struct visit visit;
        enum admission admission = csm_visit_begin(&visit, driver, context);
        if (admission == VISIT_BARRED && !csm_has_passed(deadline))
            continue;
        if (admission != VISIT_BEGUN) {
            csm_fence_abandon(context, &fence);
            return false;
        }
        bool helps = may_be_on_device(&visit, device);
        visit.drains_pools = true;
        if (helps)
            csm_fence_update(&visit, &fence);
        bool is_over = !helps || (fence.is_set && !fence.pending.count) || csm_has_passed(deadline);
        if (is_over)
            csm_fence_clear(&visit, &fence);
        if (is_over && helps)
            trim_pools(driver);
        csm_visit_end(&visit);
        if (is_over)
            return helps;
    }
}

/* Another thread that has run out must not conclude that there is nothing to wait for: it finds the
 * frees undrained, or else the progress. */
static bool drain_if_needed(cushim_driver *driver, struct context *context, int device,
                            csm_deadline deadline)
{
    if (!csm_has_undrained_frees(context))
        return false;
    uint64_t noted = context->frees_noted;
    if (noted & 1)
        atomic_compare_exchange_strong(&context->frees_noted, &(uint64_t){noted}, noted + 1);
    noted += noted & 1;
    bool helps = drain_context(driver, context, device, deadline);
    if (helps && !csm_has_passed(deadline) && context->frees_drained < noted) {
        csm_worker_add_progress();
        context->frees_drained = noted; /* a racing, lower value only costs another drain */
    }
    return helps;
}

/* -1 if it is not known. A graph's launch, whose kind has no name, may allocate on any device. */
static int device_of_create(const cushim_create *create, cushim_driver *driver)
{
    if (!create->kind->name)
        return -1;
    int device;
    uint64_t stream = create->stream.given ? csm_stream_handle(driver, create->stream) : 0;
    const struct context *context = csm_context_here(driver, stream);
    return context && csm_device_of_context(driver, context->handle, &device) == 0 ? device : -1;
}

bool csm_drain_pools(const cushim_create *create, csm_deadline deadline)
{
    cushim_driver *driver = csm_marking_driver();
    if (!driver || !csm_driver_of(create->kind->library))
        return false;
    int device = device_of_create(create, driver);
    bool any = false;
    for (struct context *each = csm_living_with_pools(NULL), *next; each; each = next) {
        any |= drain_if_needed(driver, each, device, deadline);
        next = csm_living_with_pools(each);
        csm_context_put(each);
    }
    return any;
}
