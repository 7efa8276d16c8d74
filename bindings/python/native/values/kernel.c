/* A kernel's arguments: the address of an array of pointers, a buffer that holds one, or a pair of
 * tuples (values, types), where a type is a ctypes class, or None if the value knows its own. */
#include "base/errors.h"
#include "base/number.h"
#include "owned/owned.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/scratch.h"
#include "values/value.h"

#include <string.h>

static PyObject *type_code_name, *get_pointer_name; /* set once, on import */

bool kernel_init(void)
{
    type_code_name = PyUnicode_InternFromString("_type_");
    get_pointer_name = PyUnicode_InternFromString("getPtr");
    return type_code_name && get_pointer_name;
}

/* The struct-module code of a simple ctypes class, or 0. */
static Py_UCS4 type_code(PyObject *class)
{
    PyObject *name = PyObject_GetAttr(class, type_code_name);
    if (!name) {
        PyErr_Clear();
        return 0;
    }
    bool simple = PyUnicode_Check(name) && PyUnicode_GET_LENGTH(name) == 1;
    Py_UCS4 code = simple ? PyUnicode_READ_CHAR(name, 0) : 0;
    Py_DECREF(name);
    return code;
}

static bool point_at_bytes(PyObject *value, void **pointer, struct scratch *scratch)
{
    const Py_buffer *view = scratch_view(scratch, value);
    if (view)
        *pointer = view->buf;
    return view != NULL;
}

/* Another binding's handle or struct says where its value is. */
static bool point_at_foreign(PyObject *value, void **pointer, struct scratch *scratch)
{
    PyObject *address = PyObject_CallMethodNoArgs(value, get_pointer_name);
    bool done = address && integer_to_c(sizeof *pointer, false, address, (void *)pointer) &&
                scratch_keep(scratch, value);
    Py_XDECREF(address);
    return done;
}

static bool is_enum_member(PyObject *value)
{
    return PyLong_Check(value) && !PyLong_CheckExact(value) && !PyBool_Check(value);
}

static bool pack_untyped(PyObject *value, void **pointer, struct scratch *scratch)
{
    if (PyObject_TypeCheck(value, &handle_class))
        return handle_to_c(((struct handle *)value)->type, value, *pointer, scratch);
    if (Py_IS_TYPE(value, &owned_class))
        return scratch_hold(scratch, value) && integer_to_c(8, false, value, *pointer);
    if (PyObject_TypeCheck(value, &record_class))
        return point_at_bytes(value, pointer, scratch);
    if (is_enum_member(value))
        return integer_to_c(8, true, value, *pointer);
    if (PyObject_CheckBuffer(value)) {
        /* A ctypes value or a NumPy scalar. An array would be passed by value, by mistake. */
        const Py_buffer *view = scratch_view(scratch, value);
        if (!view)
            return false;
        *pointer = view->buf;
        if (view->ndim == 0)
            return true;
    } else if (PyObject_HasAttr(value, get_pointer_name)) {
        return point_at_foreign(value, pointer, scratch);
    }
    return error_expected("a handle, struct, enum member or ctypes value for the type None", value);
}

static bool pack_pointer(PyObject *value, void *cell, struct scratch *scratch)
{
    static struct type pointer = {.name = "an address",
                                  .kind = KIND_HANDLE,
                                  .protocol = PROTOCOL_DEVICE_MEMORY,
                                  .size = sizeof(void *)};
    if (Py_IS_TYPE(value, &owned_class) && !scratch_hold(scratch, value))
        return false;
    if (integer_like(value))
        return integer_to_c(sizeof(void *), false, value, cell);
    if (PyObject_HasAttr(value, get_pointer_name))
        return point_at_foreign(value, cell, scratch);
    return handle_to_c(&pointer, value, cell, scratch);
}

static bool pack_char(PyObject *value, char *cell)
{
    if (!PyBytes_Check(value) || PyBytes_GET_SIZE(value) != 1)
        return integer_to_c(1, false, value, cell);
    *cell = PyBytes_AS_STRING(value)[0];
    return true;
}

/* `*pointer` starts at a zeroed cell, and may be pointed elsewhere. */
static bool pack(PyObject *value, PyObject *class, void **pointer, struct scratch *scratch)
{
    static struct type boolean = {.kind = KIND_BOOL, .size = 1};
    if (class == Py_None)
        return pack_untyped(value, pointer, scratch);
    if (!PyType_Check(class))
        return error_expected("a ctypes class or None as its type", class);
    if (Py_IS_TYPE(value, (PyTypeObject *)class) && PyObject_CheckBuffer(value))
        return point_at_bytes(value, pointer, scratch);

    Py_UCS4 code = type_code(class);
    bool is_signed = code >= 'a';
    switch (code) {
    case 'P':
        return pack_pointer(value, *pointer, scratch);
    case 'b':
    case 'B':
        return integer_to_c(1, is_signed, value, *pointer);
    case 'h':
    case 'H':
        return integer_to_c(2, is_signed, value, *pointer);
    case 'i':
    case 'I':
        return integer_to_c(4, is_signed, value, *pointer);
    case 'l':
    case 'L':
    case 'q':
    case 'Q':
        return integer_to_c(8, is_signed, value, *pointer);
    case 'f':
        return float_to_c(sizeof(float), value, *pointer);
    case 'd':
        return float_to_c(sizeof(double), value, *pointer);
    case '?':
        return value_to_c(&boolean, value, *pointer, scratch);
    case 'c':
        return pack_char(value, *pointer);
    default:
        PyErr_Format(PyExc_TypeError, "cannot pass %s as %s", Py_TYPE(value)->tp_name,
                     ((PyTypeObject *)class)->tp_name);
        return false;
    }
}

static bool pack_all(PyObject *values, PyObject *classes, void **to, struct scratch *scratch)
{
    Py_ssize_t count = PyTuple_GET_SIZE(values);
    if (PyTuple_GET_SIZE(classes) != count) {
        PyErr_Format(PyExc_ValueError, "has %zd values but %zd types", count,
                     PyTuple_GET_SIZE(classes));
        return false;
    }
    /* The pointers, a NULL, then one cell for each value. */
    void **pointers = scratch_take(scratch, 2 * (size_t)count + 1, sizeof(void *), sizeof(void *));
    if (!pointers)
        return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        pointers[i] = (void *)&pointers[count + 1 + i];
        if (!pack(PyTuple_GET_ITEM(values, i), PyTuple_GET_ITEM(classes, i), &pointers[i], scratch))
            return error_at("value %zd", i);
    }
    *to = count ? (void *)pointers : NULL;
    return true;
}

bool kernel_arguments_to_c(PyObject *value, void **to, struct scratch *scratch)
{
    if (PyTuple_Check(value) && PyTuple_GET_SIZE(value) == 2) {
        PyObject *values = PyTuple_GET_ITEM(value, 0), *classes = PyTuple_GET_ITEM(value, 1);
        if (PyTuple_Check(values) && PyTuple_Check(classes))
            return pack_all(values, classes, to, scratch);
    }
    if (value != Py_None && !integer_like(value) && !PyObject_CheckBuffer(value))
        return error_expected("a pair of tuples (values, types), a buffer or an address", value);

    Py_ssize_t length;
    if (!address_to_c(value, false, to, &length, scratch))
        return false;
    if (length != UNKNOWN_LENGTH && length % (Py_ssize_t)sizeof(void *) != 0) {
        PyErr_Format(PyExc_ValueError, "%zd bytes are not an array of pointers", length);
        return false;
    }
    return true;
}
