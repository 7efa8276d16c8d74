/* For the files that implement driver.h. Their prototypes spell the driver's types as the ABI does:
 * handles as pointers, and enumerations as int. */
#ifndef CUSHIM_OPERATIONS_H
#define CUSHIM_OPERATIONS_H

#include "driver.h"

static inline bool has_more(const cushim_driver *driver)
{
    return driver->library->interface > 1;
}

/* NULL if the shims have no room for it. */
static inline _Atomic(cushim_fn) *slot_of_operation(cushim_driver *driver, int which)
{
    if (which < CUSHIM_OP_ROOM)
        return &driver->found[which];
    return has_more(driver) ? &driver->more.found[which - CUSHIM_OP_ROOM] : NULL;
}

/* Relaxed: pairs with the load of `ready` in csm_driver_of, which every caller has passed. */
static inline cushim_fn operation(cushim_driver *driver, int which)
{
    _Atomic(cushim_fn) *slot = slot_of_operation(driver, which);
    return slot ? atomic_load_explicit(slot, memory_order_relaxed) : NULL;
}

#define CALL(driver, which, prototype, ...)                                               \
    (operation(driver, which) ? ((int(*) prototype)operation(driver, which))(__VA_ARGS__) \
                              : DRIVER_LACKS_IT)

static inline void *pointer(uint64_t handle)
{
    return (void *)(uintptr_t)handle;
}

#endif
