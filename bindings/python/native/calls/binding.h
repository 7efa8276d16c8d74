/* The Python function for one entry of the tables. */
#ifndef CUSHIM_PYTHON_BINDING_H
#define CUSHIM_PYTHON_BINDING_H

#include "base/cpython.h"

extern PyTypeObject binding_class;

PyObject *binding_new(struct library *library, const struct member *member, PyObject *module,
                      bool raises);
/* A built-in function pickles as an attribute of its `self`, which so must pickle as the module. */
PyObject *reduce_to_module(PyObject *name);

#endif
