/* The class cushim.Scope. */
#ifndef CUSHIM_PYTHON_SCOPE_H
#define CUSHIM_PYTHON_SCOPE_H

#include "base/cpython.h"

extern PyTypeObject scope_class;

PyObject *scope_new(PyObject *owned, PyObject *unused);

#endif
