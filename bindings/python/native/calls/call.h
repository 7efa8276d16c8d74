/* The two ways through a call: the general one in call.c, and the short one in scalar.c. */
#ifndef CUSHIM_PYTHON_CALL_H
#define CUSHIM_PYTHON_CALL_H

#include "base/seats.h"
#include "calls/frame.h"

PyObject *call(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
/* The fastest function that can serve the binding. */
PyCFunction choose_entry(struct binding *binding);
/* The plain form, with the thread detached. */
int64_t call_plain_detached(struct binding *binding, union slot *slots);

/* The plain form. A getter stays attached where it cannot wait: its first call may, for the dynamic
 * loader, and seats.c deals with callbacks. */
static inline int64_t call_plain(struct binding *binding, union slot *slots)
{
    any_function shim = atomic_load(&binding->warm_shim);
    struct seat *seat = NULL;
    if (!shim || (atomic_load(&direct_callbacks) && !(seat = seat_take(binding->ignores_work))))
        return call_plain_detached(binding, slots);
    int64_t status = binding->function->plain.call(shim, slots);
    if (seat)
        seat_leave(seat);
    return status;
}

#endif
