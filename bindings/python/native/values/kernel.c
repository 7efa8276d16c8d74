/* A kernel's arguments: the address of an array of pointers, a buffer that holds one, or a pair of
 * tuples (values, types), where a type is a ctypes class, or None if the value knows its own. */
#include "base/errors.h"
#include "base/members.h"
#include "base/number.h"
#include "owned/owned.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/scratch.h"
#include "values/signature.h"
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

/* The classes of ctypes that have been met, by their code. Each is set once, and kept for ever. */
static const char usual_codes[] = "PifdlLIqQ";
static PyObject *_Atomic usual_classes[sizeof usual_codes - 1];

static Py_UCS4 usual_code(const PyObject *class)
{
    size_t i = 0;
    while (i < Py_ARRAY_LENGTH(usual_classes) && atomic_load(&usual_classes[i]) != class)
        i++;
    return (Py_UCS4)usual_codes[i];
}

static void note_class(PyTypeObject *class, Py_UCS4 code)
{
    const char *place = code && code < 128 ? strchr(usual_codes, (int)code) : NULL;
    PyObject *none = NULL;
    if (place && strncmp(class->tp_name, "c_", 2) == 0 &&
        atomic_compare_exchange_strong(&usual_classes[place - usual_codes], &none,
                                       (PyObject *)class))
        Py_INCREF(class);
}

/* One argument. `*pointer` starts at a zeroed cell, and may be pointed elsewhere. */
struct argument {
    void **pointer;
    size_t *size;
};

static const Py_buffer *point_at_bytes(PyObject *value, struct argument to, struct scratch *scratch)
{
    const Py_buffer *view = scratch_view(scratch, value);
    if (view) {
        *to.pointer = view->buf;
        *to.size = (size_t)view->len;
    }
    return view;
}

/* A struct, or another binding's handle, says where its value is. Consumes `method`. */
static bool store_address(PyObject *value, PyObject *method, void *to, struct scratch *scratch)
{
    PyObject *address = PyObject_CallNoArgs(method);
    bool done = (address && integer_to_c(sizeof(void *), false, address, to)) ||
                error_in_protocol("getPtr");
    Py_DECREF(method);
    Py_XDECREF(address);
    return done && scratch_keep(scratch, value);
}

/* Of an int. */
static bool is_negative(PyObject *integer)
{
    int overflow;
    return PyLong_AsLongLongAndOverflow(integer, &overflow) < 0 && overflow <= 0;
}

static bool is_enum_member(PyObject *value)
{
    return PyLong_Check(value) && !PyLong_CheckExact(value) && !PyBool_Check(value);
}

/* Its type does not say how wide it is, nor whether it has a sign. */
static bool pack_member(PyObject *value, struct argument to)
{
    int64_t number;
    bool is_signed = is_negative(value);
    if (!integer_to_c(sizeof number, is_signed, value, &number))
        return false;
    memcpy(*to.pointer, &number, sizeof number);
    uint64_t magnitude = is_signed ? ~(uint64_t)number << 1 : (uint64_t)number;
    size_t size = 1;
    while (size < sizeof number && magnitude >> 8 * size)
        size *= 2;
    *to.size = size + OR_WIDER;
    return true;
}

static bool pack_untyped(PyObject *value, struct argument to, struct scratch *scratch)
{
    if (PyObject_TypeCheck(value, &handle_class)) {
        struct type *type = ((struct handle *)value)->type;
        *to.size = type->size;
        return handle_to_c(type, value, *to.pointer, scratch);
    }
    if (Py_IS_TYPE(value, &owned_class)) {
        *to.size = sizeof(void *);
        return scratch_hold(scratch, value) &&
               integer_to_c(*to.size, false, ((struct owned *)value)->handle, *to.pointer);
    }
    if (PyObject_TypeCheck(value, &record_class))
        return point_at_bytes(value, to, scratch);
    if (is_enum_member(value))
        return pack_member(value, to);
    if (PyObject_CheckBuffer(value)) {
        /* A ctypes value or a NumPy scalar. An array would be passed by value, by mistake. */
        const Py_buffer *view = point_at_bytes(value, to, scratch);
        if (!view || view->ndim == 0)
            return view;
    } else {
        const struct type *namesake = type_named_like(Py_TYPE(value));
        *to.size = namesake ? namesake->size : UNKNOWN_SIZE;
        PyObject *method = protocol_of(value, "getPtr");
        if (method || PyErr_Occurred())
            return method && store_address(value, method, (void *)to.pointer, scratch);
    }
    return error_expected("a handle, struct, enum member or ctypes value for the type None", value);
}

static bool pack_pointer(PyObject *value, void *cell, struct scratch *scratch)
{
    static struct type pointer = {.name = "an address",
                                  .kind = KIND_HANDLE,
                                  .protocol = PROTOCOL_DEVICE_MEMORY,
                                  .is_pointer = true,
                                  .size = sizeof(void *)};
    if (PyLong_Check(value))
        return integer_to_c(sizeof(void *), false, value, cell);
    if (Py_IS_TYPE(value, &owned_class))
        return scratch_hold(scratch, value) &&
               integer_to_c(sizeof(void *), false, ((struct owned *)value)->handle, cell);
    if (PyObject_TypeCheck(value, &handle_class)) {
        const struct handle *handle = (struct handle *)value;
        if (handle->where == &handle->value)
            return handle_to_c(handle->type, value, cell, scratch);
        /* What `_ptr` named may be device memory, which cannot be read here. */
        memcpy(cell, (const void *)&handle->where, sizeof handle->where);
        return true;
    }
    PyObject *method =
        PyObject_HasAttr(value, get_pointer_name) ? protocol_of(value, "getPtr") : NULL;
    if (method || PyErr_Occurred())
        return method && store_address(value, method, cell, scratch);
    return handle_to_c(&pointer, value, cell, scratch);
}

static bool pack_char(PyObject *value, char *cell)
{
    if (!PyBytes_Check(value) || PyBytes_GET_SIZE(value) != 1)
        return integer_to_c(1, false, value, cell);
    *cell = PyBytes_AS_STRING(value)[0];
    return true;
}

static bool pack_wide_char(PyObject *value, wchar_t *cell)
{
    if (!PyUnicode_Check(value) || PyUnicode_GET_LENGTH(value) != 1)
        return error_expected("one character", value);
    Py_UCS4 character = PyUnicode_READ_CHAR(value, 0);
    *cell = (wchar_t)character;
    if ((Py_UCS4)*cell == character)
        return true;
    PyErr_Format(PyExc_OverflowError, "%R does not fit a wchar_t", value);
    return false;
}

/* Also takes a ctypes float of the other width. One that is too large becomes infinite. */
static bool pack_float(size_t size, PyObject *value, union slot *cell)
{
    Py_UCS4 code = Py_TYPE(value)->tp_as_number && Py_TYPE(value)->tp_as_number->nb_float
                       ? 0
                       : type_code((PyObject *)Py_TYPE(value));
    PyObject *number =
        code == 'f' || code == 'd' ? PyObject_GetAttrString(value, "value") : Py_NewRef(value);
    double real;
    bool done = number && float_to_c(sizeof real, number, &real);
    Py_XDECREF(number);
    if (done && size == sizeof real)
        cell->real = real;
    else if (done)
        cell->single = (float)real;
    return done;
}

/* A negative value wraps around, if a signed integer of that size would hold it. */
static bool pack_unsigned(size_t size, PyObject *value, void *cell)
{
    PyObject *integer = integer_like(value) ? PyNumber_Long(value) : NULL;
    if (!integer)
        return !PyErr_Occurred() && error_expected("an integer", value);
    bool done = integer_to_c(size, is_negative(integer), integer, cell);
    Py_DECREF(integer);
    return done;
}

/* Of the ctypes class with this code, or 0 if a Python value cannot be passed as one. */
static size_t size_of_code(Py_UCS4 code)
{
    static const uint8_t sizes[128] = {['?'] = 1,
                                       ['c'] = 1,
                                       ['b'] = 1,
                                       ['B'] = 1,
                                       ['h'] = 2,
                                       ['H'] = 2,
                                       ['i'] = 4,
                                       ['I'] = 4,
                                       ['q'] = 8,
                                       ['Q'] = 8,
                                       ['f'] = 4,
                                       ['d'] = 8,
                                       ['P'] = 8,
                                       ['l'] = sizeof(long),
                                       ['L'] = sizeof(long),
                                       ['u'] = sizeof(wchar_t)};
    return code < sizeof sizes ? sizes[code] : 0;
}

static bool pack(PyObject *value, PyObject *class, struct argument to, struct scratch *scratch)
{
    static struct type boolean = {.kind = KIND_BOOL, .size = 1};
    if (class == Py_None)
        return pack_untyped(value, to, scratch);
    if (!PyType_Check(class))
        return error_expected("a ctypes class or None as its type", class);
    if (Py_IS_TYPE(value, (PyTypeObject *)class) && PyObject_CheckBuffer(value))
        return point_at_bytes(value, to, scratch);

    Py_UCS4 code = usual_code(class);
    if (!code)
        note_class((PyTypeObject *)class, code = type_code(class));
    size_t size = *to.size = size_of_code(code);
    void *cell = *to.pointer;
    switch (size ? code : 0) {
    case 0:
        PyErr_Format(PyExc_TypeError, "cannot pass %s as %s", Py_TYPE(value)->tp_name,
                     ((PyTypeObject *)class)->tp_name);
        return false;
    case 'P':
        return pack_pointer(value, cell, scratch);
    case 'f':
    case 'd':
        return pack_float(size, value, cell);
    case '?':
        return value_to_c(&boolean, value, cell, scratch);
    case 'c':
        return pack_char(value, cell);
    case 'u':
        return pack_wide_char(value, cell);
    default:
        return code >= 'a' ? integer_to_c(size, true, value, cell)
                           : pack_unsigned(size, value, cell);
    }
}

/* An int or a float that plainly fits. False, with no exception, for anything else. */
static inline bool pack_quickly(PyObject *value, const PyObject *class, struct argument to)
{
    bool is_int = PyLong_CheckExact(value);
    Py_UCS4 code = is_int || PyFloat_CheckExact(value) ? usual_code(class) : 0;
    union slot cell = {0};
    if (!code || is_int == (code == 'f' || code == 'd'))
        return false;
    if (code == 'd')
        cell.real = PyFloat_AS_DOUBLE(value);
    else if (code == 'f')
        cell.single = (float)PyFloat_AS_DOUBLE(value);
    else if (!natural_to_c(size_of_code(code), value, &cell.integer))
        return false;
    memcpy(*to.pointer, &cell, sizeof cell);
    *to.size = size_of_code(code);
    return true;
}

static bool pack_all(PyObject *values, PyObject *classes, void **to, struct scratch *scratch)
{
    Py_ssize_t count = PyTuple_GET_SIZE(values);
    if (PyTuple_GET_SIZE(classes) != count) {
        PyErr_Format(PyExc_ValueError, "has %zd values but %zd types", count,
                     PyTuple_GET_SIZE(classes));
        return false;
    }
    /* The pointers, a NULL, one cell for each value, then their sizes. */
    void **pointers = scratch_take(scratch, 3 * (size_t)count + 1, sizeof(void *), sizeof(void *));
    if (!pointers)
        return false;
    size_t *sizes = (size_t *)&pointers[2 * count + 1];
    for (Py_ssize_t i = 0; i < count; i++) {
        pointers[i] = (void *)&pointers[count + 1 + i];
        struct argument argument = {&pointers[i], &sizes[i]};
        PyObject *value = PyTuple_GET_ITEM(values, i), *class = PyTuple_GET_ITEM(classes, i);
        if (!pack_quickly(value, class, argument) && !pack(value, class, argument, scratch))
            return error_at("value %zd", i);
    }
    scratch->arguments = (struct arguments){true, (size_t)count, sizes};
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
    if (length == 0)
        *to = NULL;
    if (length != UNKNOWN_LENGTH)
        scratch->arguments = (struct arguments){true, (size_t)length / sizeof(void *), NULL};
    return true;
}
