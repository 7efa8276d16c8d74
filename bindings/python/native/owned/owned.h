/* The class cushim.Owned. */
#ifndef CUSHIM_PYTHON_OWNED_H
#define CUSHIM_PYTHON_OWNED_H

#include "owned/hold.h"

extern PyTypeObject owned_class;

/* Consumes both refs and `handle`, even when `handle` is NULL. `views` are the loan's. */
PyObject *owned_new(cushim_ref ref, PyObject *handle, cushim_ref loan, PyObject *views);

/* Whether the value is an Owned that has registered a read-only buffer. */
static inline bool owned_is_readonly(PyObject *value)
{
    return Py_IS_TYPE(value, &owned_class) && ((struct owned *)value)->is_readonly;
}

#endif
