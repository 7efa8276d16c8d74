/* Integers and floats, checked against the range of their C type. */
#include "base/number.h"

#include "base/errors.h"

#include <math.h>
#include <string.h>

int64_t integer_load(const struct type *type, const void *from)
{
    uint64_t bits = 0;
    if (type->size == 8)
        memcpy(&bits, from, 8);
    else if (type->size == 4)
        memcpy(&bits, from, 4);
    else
        memcpy(&bits, from, type->size);
    uint64_t sign = type->is_signed ? UINT64_C(1) << (8 * type->size - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

PyObject *integer_from_c(const struct type *type, const void *from)
{
    int64_t value = integer_load(type, from);
    return type->is_signed || value >= 0 ? PyLong_FromLongLong(value)
                                         : PyLong_FromUnsignedLongLong((uint64_t)value);
}

static bool has_length(const PyTypeObject *class)
{
    return (class->tp_as_sequence && class->tp_as_sequence->sq_length) ||
           (class->tp_as_mapping && class->tp_as_mapping->mp_length);
}

/* Whether it is a host array of no dimensions, whose struct-module code is one of these. */
static bool is_bare_element(PyObject *value, const char *codes)
{
    Py_buffer view;
    if (!PyObject_CheckBuffer(value))
        return false;
    if (PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO) != 0) {
        PyErr_Clear();
        return false;
    }
    const char *code = view.format ? view.format + strspn(view.format, "@=<>!") : "B";
    bool found = view.ndim == 0 && *code && strchr(codes, *code);
    PyBuffer_Release(&view);
    return found;
}

bool integer_like(PyObject *value)
{
    if (PyLong_Check(value))
        return true;
    const PyNumberMethods *number = Py_TYPE(value)->tp_as_number;
    if (!number || !(number->nb_index || (number->nb_int && !number->nb_float)))
        return false;
    /* An array of one element converts to that element, which is never what was meant. */
    return !has_length(Py_TYPE(value)) || is_bare_element(value, "bBhHiIlLqQnN?");
}

bool bool_like(PyObject *value)
{
    return integer_like(value) || (real_like(value) && is_bare_element(value, "?"));
}

bool real_like(PyObject *value)
{
    const PyNumberMethods *number = Py_TYPE(value)->tp_as_number;
    return number && number->nb_float && number->nb_int &&
           (!has_length(Py_TYPE(value)) || is_bare_element(value, "efdg"));
}

static bool fits(size_t size, bool is_signed, PyObject *integer, uint64_t *bits)
{
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    *bits = (uint64_t)value;
    if (overflow > 0 && size == 8 && !is_signed) {
        *bits = PyLong_AsUnsignedLongLong(integer);
        return !PyErr_Occurred();
    }
    if (overflow || (value < 0 && !is_signed))
        return false;
    if (size == 8)
        return true;
    int64_t limit = INT64_C(1) << (8 * size - is_signed);
    return value < limit && value >= -limit;
}

static bool store(size_t size, bool is_signed, PyObject *integer, void *to)
{
    uint64_t bits;
    if (!fits(size, is_signed, integer, &bits)) {
        PyErr_Clear();
        /* In hexadecimal an integer of any length can be printed. */
        PyObject *digits = PyNumber_ToBase(integer, bits == UINT64_MAX ? 16 : 10);
        if (digits)
            PyErr_Format(PyExc_OverflowError, "%.40U does not fit %s %zu-bit integer", digits,
                         is_signed ? "a signed" : "an unsigned", 8 * size);
        Py_XDECREF(digits);
        return false;
    }
    if (size == 8)
        memcpy(to, &bits, 8);
    else if (size == 4)
        memcpy(to, &bits, 4);
    else
        memcpy(to, &bits, size);
    return true;
}

bool integer_to_c(size_t size, bool is_signed, PyObject *value, void *to)
{
    if (PyLong_Check(value))
        return store(size, is_signed, value, to);
    if (!integer_like(value))
        return error_expected("an integer", value);
    PyObject *integer = PyNumber_Long(value);
    bool stored = integer && store(size, is_signed, integer, to);
    Py_XDECREF(integer);
    return stored;
}

bool number_to_c(size_t size, bool is_signed, PyObject *value, void *to)
{
    if (PyLong_Check(value))
        return store(size, is_signed, value, to);
    if (integer_like(value) || !real_like(value))
        return integer_to_c(size, is_signed, value, to);
    PyObject *integer = PyNumber_Long(value);
    int is_whole = integer ? PyObject_RichCompareBool(value, integer, Py_EQ) : -1;
    bool stored =
        is_whole >= 0 &&
        (is_whole || PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%S is cut to the integer %S", value,
                                      integer) == 0) &&
        store(size, is_signed, integer, to);
    Py_XDECREF(integer);
    return stored;
}

bool float_to_c(size_t size, PyObject *value, void *to)
{
    double real = PyFloat_AsDouble(value);
    if (real == -1.0 && PyErr_Occurred())
        return false;
    if (size == sizeof real) {
        memcpy(to, &real, sizeof real);
        return true;
    }
    float single = (float)real;
    if (isinf(single) && !isinf(real)) {
        PyErr_Format(PyExc_OverflowError, "%R does not fit a 32-bit float", value);
        return false;
    }
    memcpy(to, &single, sizeof single);
    return true;
}
