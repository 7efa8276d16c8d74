/* The two ways through a call: the general one in call.c, and the short one in scalar.c. */
#ifndef CUSHIM_PYTHON_CALL_H
#define CUSHIM_PYTHON_CALL_H

#include "base/interpreter.h"
#include "calls/frame.h"

/* The shim, if the thread may stay attached for this call. Even a getter can wait: for the dynamic
 * loader on its first call, and, when it fails, for a log callback on another thread, which may
 * itself be waiting for the interpreter. */
static inline any_function attached_shim(const struct binding *binding)
{
    return atomic_load(&direct_closures) == 0 ? atomic_load(&binding->warm_shim) : NULL;
}

PyObject *call(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
/* The fastest function that can serve the binding. */
PyCFunction choose_entry(struct binding *binding);
int64_t call_plain(struct binding *binding, union slot *slots);

#endif
