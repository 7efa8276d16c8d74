/* Holding an owned object, so that nothing frees it meanwhile. */
#include "owned/hold.h"

#include "base/errors.h"

PyObject *error_gone(const struct owned *owned)
{
    if (owned->handle == Py_None)
        return PyErr_Format(PyExc_ValueError, "the callback was released");
    return PyErr_Format(PyExc_ValueError, "%R was released, or ended with its context",
                        owned->handle);
}

bool owned_enter(PyObject *self, unsigned flags, cushim_scope *scope)
{
    const struct owned *owned = (struct owned *)self;
    if (owned->handle == Py_None) {
        PyErr_SetString(PyExc_TypeError, "an owned callback has no handle and no context");
        return false;
    }
    if (!owned->ref)
        return true;
    PyThreadState *thread = flags & CUSHIM_HOLD_ONLY ? NULL : PyEval_SaveThread();
    cushim_status status = cushim_enter(owned->ref, flags, scope);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status == CUSHIM_GONE)
        error_gone(owned);
    else if (status != CUSHIM_OK)
        error_from_runtime(status);
    return status == CUSHIM_OK;
}
