/* Integers and floats. */
#ifndef CUSHIM_PYTHON_NUMBER_H
#define CUSHIM_PYTHON_NUMBER_H

#include "base/cpython.h"

int64_t integer_load(const struct type *type, const void *from);
PyObject *integer_from_c(const struct type *type, const void *from);
/* Whether an object stands for an integer: not a float, a string or an array that has dimensions.
 * Sets no error. */
bool integer_like(PyObject *value);
bool integer_to_c(size_t size, bool is_signed, PyObject *value, void *to);
/* Also takes a float, and warns if that has a fraction. */
bool number_to_c(size_t size, bool is_signed, PyObject *value, void *to);
bool float_to_c(size_t size, PyObject *value, void *to);

#endif
