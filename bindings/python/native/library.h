/* The names of one library's module. */
#ifndef CUSHIM_PYTHON_LIBRARY_H
#define CUSHIM_PYTHON_LIBRARY_H

#include "base/cpython.h"

extern PyTypeObject library_class;

/* Makes the module with these globals the library's. */
bool library_open(struct library *library, PyObject *globals, bool raises);

#endif
