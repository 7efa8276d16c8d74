/* An object that holds a ref. */
#ifndef CUSHIM_PYTHON_HOLD_H
#define CUSHIM_PYTHON_HOLD_H

#include "base/cpython.h"

struct owned {
    PyObject ob_base;
    cushim_ref ref;          /* constant; 0 if there was nothing to own */
    PyObject *handle;        /* constant: a handle, an address, or None for a callback */
    atomic_bool ended;       /* by us; it is all that can be known of a callback's ref */
    atomic_bool released;    /* by release(), so that its parts are of no use either */
    bool is_readonly;        /* constant: it is memory that was given as such a buffer */
    cushim_ref loan;         /* constant: of the buffers on which `ref` depends; or 0 */
    PyObject *_Atomic views; /* the loan's, while the collector may count them as ours; or NULL */
    PyObject *_Atomic share; /* for those who keep only this object, or NULL; see exports.c */
};

bool owned_enter(PyObject *owned, unsigned flags, cushim_scope *scope);
/* Raises that the object was released or has ended. Returns NULL. */
PyObject *error_gone(const struct owned *owned);

#endif
