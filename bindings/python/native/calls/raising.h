#ifndef CUSHIM_PYTHON_RAISING_H
#define CUSHIM_PYTHON_RAISING_H

#include "base/cpython.h"

PyObject *call_raising(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                       PyObject *keywords);

#endif
