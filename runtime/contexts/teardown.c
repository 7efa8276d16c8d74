#include "teardown.h"

#include "../loading/driver.h"

void csm_teardown_begin(struct cushim_ending *teardown, cushim_driver *driver,
                        const cushim_kind *kind, uint64_t value, bool in_access)
{
    *teardown = (struct cushim_ending){.context_barrier.in_access = in_access,
                                       .device_barrier.in_access = in_access};
    uint64_t handle = value;
    if (kind->role == CUSHIM_ROLE_GREEN_CONTEXT && csm_context_of_green(driver, value, &handle))
        return;

    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT) {
        teardown->device_barrier.key = (struct gate_key){GATE_DEVICE, value};
    } else if ((teardown->context = csm_context_with_handle(handle))) {
        teardown->context_barrier.key = (struct gate_key){GATE_CONTEXT, teardown->context->id};
    }
    /* A green context holds a count of its device's primary one, perhaps the last. */
    if (kind->role == CUSHIM_ROLE_GREEN_CONTEXT)
        teardown->device_barrier.key = (struct gate_key){
            GATE_DEVICE, teardown->context ? teardown->context->device : CUSHIM_ANY_DEVICE};

    csm_barrier_raise(&teardown->context_barrier, driver);
    csm_barrier_raise(&teardown->device_barrier, driver);
}

void csm_teardown_finish(struct cushim_ending *teardown, bool destroyed)
{
    if (teardown->context && destroyed)
        csm_context_mark_dead(teardown->context, &teardown->marked);
    else if (teardown->context)
        csm_context_check(teardown->context, &teardown->marked);
    if (teardown->device_barrier.key.what == GATE_DEVICE)
        csm_contexts_check_device(teardown->device_barrier.key.which, &teardown->marked);

    csm_barrier_lift(&teardown->device_barrier);
    csm_barrier_lift(&teardown->context_barrier);
    csm_context_put(teardown->context);
}
