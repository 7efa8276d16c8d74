#include "endings.h"

#include "driver.h"

void csm_ending_begin(struct cushim_ending *ending, cushim_driver *driver, const cushim_kind *kind,
                      uint64_t value, bool in_passage)
{
    *ending = (struct cushim_ending){.context_barrier.in_passage = in_passage,
                                     .device_barrier.in_passage = in_passage};
    uint64_t handle = value;
    if (kind->role == CUSHIM_ROLE_GREEN_CONTEXT && csm_context_of_green(driver, value, &handle))
        return;

    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT) {
        ending->device_barrier.key = (struct gate_key){GATE_DEVICE, value};
    } else if ((ending->context = csm_context_with_handle(handle))) {
        ending->context_barrier.key = (struct gate_key){GATE_CONTEXT, ending->context->id};
    }
    /* A green context holds a count of its device's primary one, perhaps the last. */
    if (kind->role == CUSHIM_ROLE_GREEN_CONTEXT)
        ending->device_barrier.key = (struct gate_key){
            GATE_DEVICE, ending->context ? ending->context->device : CUSHIM_ANY_DEVICE};

    csm_barrier_raise(&ending->context_barrier, driver);
    csm_barrier_raise(&ending->device_barrier, driver);
}

void csm_ending_finish(struct cushim_ending *ending, bool destroyed)
{
    if (ending->context && destroyed)
        csm_context_mark_dead(ending->context, &ending->marked);
    else if (ending->context)
        csm_context_check(ending->context, &ending->marked);
    if (ending->device_barrier.key.what == GATE_DEVICE)
        csm_contexts_check_device(ending->device_barrier.key.which, &ending->marked);

    csm_barrier_lift(&ending->device_barrier);
    csm_barrier_lift(&ending->context_barrier);
    csm_context_put(ending->context);
}
