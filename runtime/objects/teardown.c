#include "teardown.h"

#include "../loading/driver.h"
#include "registry.h"

/* Counted, or NULL. The record comes first: after a fault the driver will not say. */
static struct context *named_context(cushim_driver *driver, struct teardown_call call)
{
    uint64_t handle = call.value;
    if (call.kind->role == CUSHIM_ROLE_GREEN_CONTEXT) {
        if (call.record && call.record->had_context)
            return csm_context_get(csm_context_with_id(call.record->context_id));
        if (csm_context_of_green(driver, call.value, &handle))
            return NULL;
    }
    return csm_context_with_handle(handle);
}

/* Whoever takes the remaining count raises a barrier, and so waits for this access. */
static bool leaves_a_count(struct cushim_ending *teardown, struct teardown_call call)
{
    teardown->access.keys[0] = (struct gate_key){GATE_DEVICE, call.value};
    if (call.effect != CUSHIM_EFFECT_DESTROY || !csm_access_try(&teardown->access))
        return false;
    if (csm_registry_has(call.kind, call.value))
        return true;
    csm_access_end(&teardown->access);
    return false;
}

/* The device that a call without one means: the current context's, or else the first. */
static int device_meant(cushim_driver *driver, uint64_t device)
{
    int current = 0;
    if (device != CUSHIM_ANY_DEVICE)
        return (int)device;
    uint64_t handle = csm_current_context(driver);
    return handle && csm_device_of_context(driver, handle, &current) ? 0 : current;
}

/* Counted, or NULL. Knowing it beforehand spares asking a dead context for its id, which is an
 * error that log callbacks hear. */
static struct context *primary_context(const struct cushim_ending *teardown, cushim_driver *driver,
                                       struct teardown_call call)
{
    if (call.kind->role != CUSHIM_ROLE_PRIMARY_CONTEXT)
        return teardown->context ? csm_context_get(teardown->context->primary) : NULL;
    if (call.record)
        return csm_context_with_handle(call.record->context_handle);
    struct view count;
    if (csm_registry_look_up(call.kind, call.value, &count))
        return csm_context_with_handle(count.context_handle);

    int device = device_meant(driver, call.value);
    bool active;
    uint64_t handle;
    if (csm_primary_state(driver, device, &active) || !active ||
        csm_primary_context(driver, device, &handle))
        return NULL;
    return csm_context_with_handle(handle);
}

static bool primary_has_ended(const struct cushim_ending *teardown, bool succeeded)
{
    const struct context *primary = teardown->primary;
    if (succeeded && csm_effect_resets(teardown->effect) && teardown->device != CUSHIM_ANY_DEVICE)
        return true;
    bool active;
    return primary->device != CUSHIM_ANY_DEVICE &&
           csm_primary_state(primary->driver, (int)primary->device, &active) == 0 && !active;
}

bool csm_teardown_begin(struct cushim_ending *teardown, cushim_driver *driver,
                        struct teardown_call call)
{
    /* A green context holds a count of its device's primary one, perhaps the last. */
    *teardown = (struct cushim_ending){.concerns_device = call.kind->role != CUSHIM_ROLE_CONTEXT,
                                       .effect = call.effect,
                                       .device = CUSHIM_ANY_DEVICE,
                                       .context_barrier.threat = THREAT_NAMED,
                                       .context_barrier.in_access = call.in_access,
                                       .device_barrier.threat = THREAT_REMOTE,
                                       .device_barrier.in_access = call.in_access};
    if (call.effect == CUSHIM_EFFECT_DETACH)
        teardown->context_barrier.threat = THREAT_SLIGHT;
    if (call.kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT) {
        teardown->device_barrier.threat = THREAT_SLIGHT;
        teardown->device = call.value;
        teardown->is_harmless = leaves_a_count(teardown, call);
    } else if ((teardown->context = named_context(driver, call))) {
        teardown->device = teardown->context->device;
        teardown->context_barrier.key = (struct gate_key){GATE_CONTEXT, teardown->context->id};
    }
    csm_ends_in_progress += !teardown->is_harmless;
    if (!csm_barrier_raise(&teardown->context_barrier, driver))
        return false;
    if (teardown->concerns_device && !teardown->is_harmless)
        teardown->device_barrier.key = (struct gate_key){GATE_DEVICE, teardown->device};
    if (!csm_barrier_raise(&teardown->device_barrier, driver))
        return false;
    if (teardown->concerns_device && !teardown->is_harmless)
        teardown->primary = primary_context(teardown, driver, call);
    if (teardown->primary && call.kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        teardown->device_barrier.primary = teardown->primary->id + 1;
    return true;
}

void csm_teardown_finish(struct cushim_ending *teardown, bool succeeded)
{
    teardown->context_barrier.call_is_over = true;
    teardown->device_barrier.call_is_over = true;
    if (teardown->context && succeeded && teardown->effect == CUSHIM_EFFECT_DESTROY)
        csm_context_mark_dead(teardown->context, &teardown->marked);
    else if (teardown->context)
        csm_context_check(teardown->context, &teardown->marked);
    if (teardown->primary && primary_has_ended(teardown, succeeded))
        csm_context_found_dead(teardown->primary, &teardown->marked);
    if (teardown->concerns_device)
        csm_contexts_check_device(teardown->device, &teardown->marked);

    csm_ends_in_progress -= !teardown->is_harmless;
    if (teardown->is_harmless)
        csm_access_end(&teardown->access);
    csm_barrier_lift(&teardown->device_barrier);
    csm_barrier_lift(&teardown->context_barrier);
    csm_context_put(teardown->primary);
    csm_context_put(teardown->context);
}
