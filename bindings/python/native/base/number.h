/* Integers and floats. */
#ifndef CUSHIM_PYTHON_NUMBER_H
#define CUSHIM_PYTHON_NUMBER_H

#include "base/cpython.h"

int64_t integer_load(const struct type *type, const void *from);
PyObject *integer_from_c(const struct type *type, const void *from);
/* Whether an object stands for an integer: not a float, a string or an array that has dimensions.
 * Sets no error. */
bool integer_like(PyObject *value);
/* Likewise for a bool, which any integer will do for, and for a float. */
bool bool_like(PyObject *value);
bool real_like(PyObject *value);
bool integer_to_c(size_t size, bool is_signed, PyObject *value, void *to);
/* Also takes a float, and warns if that has a fraction. */
bool number_to_c(size_t size, bool is_signed, PyObject *value, void *to);
bool float_to_c(size_t size, PyObject *value, void *to);

/* For an int: true if it is not negative, and fits that size whether signed or not. Sets no error.
 */
static inline bool natural_to_c(size_t size, PyObject *integer, uint64_t *to)
{
    const PyLongObject *number = (PyLongObject *)integer;
    int overflow;
#if PY_VERSION_HEX >= 0x030c0000
    int64_t value = PyUnstable_Long_IsCompact(number)
                        ? PyUnstable_Long_CompactValue(number)
                        : PyLong_AsLongLongAndOverflow(integer, &overflow);
#else
    int64_t value = (size_t)Py_SIZE(integer) <= 1
                        ? (Py_SIZE(integer) ? number->ob_digit[0] : 0)
                        : PyLong_AsLongLongAndOverflow(integer, &overflow);
#endif
    *to = (uint64_t)value;
    return *to >> (8 * size - 1) % 64 == 0;
}

#endif
