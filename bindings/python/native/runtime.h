/* The functions that belong to no library. */
#ifndef CUSHIM_PYTHON_RUNTIME_H
#define CUSHIM_PYTHON_RUNTIME_H

#include "base/cpython.h"

bool runtime_init(PyObject *module);

#endif
