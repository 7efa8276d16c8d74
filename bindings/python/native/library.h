/* The names of one library's module. */
#ifndef CUSHIM_PYTHON_LIBRARY_H
#define CUSHIM_PYTHON_LIBRARY_H

#include "base/cpython.h"

extern PyTypeObject library_class;

PyObject *library_new(struct library *library, PyObject *globals);

#endif
