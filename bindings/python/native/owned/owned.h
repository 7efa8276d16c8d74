/* The class cushim.Owned. */
#ifndef CUSHIM_PYTHON_OWNED_H
#define CUSHIM_PYTHON_OWNED_H

#include "base/cpython.h"

extern PyTypeObject owned_class;

/* Consumes both refs and `handle`, even when `handle` is NULL. `views` are the loan's. */
PyObject *owned_new(cushim_ref ref, PyObject *handle, cushim_ref loan, PyObject *views);

#endif
