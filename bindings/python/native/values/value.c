/* Conversion between Python objects and C values, by kind of type. */
#include "values/value.h"

#include "base/errors.h"
#include "base/number.h"
#include "owned/owned.h"
#include "values/enum.h"
#include "values/extent.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/scratch.h"

#include <string.h>

/* Whether it can only stand for an address. A 0-d array is an integer too, but a buffer first. */
static bool is_no_buffer(PyObject *value)
{
    return PyLong_Check(value) || Py_IS_TYPE(value, &owned_class) || !PyObject_CheckBuffer(value);
}

/* A cushim.exports.View is no buffer, since NumPy would prefer that to its type and shape. */
static bool view_to_c(PyObject *value, bool writable, void **to, Py_ssize_t *length,
                      struct scratch *scratch)
{
    PyObject *method = protocol_of(value, "_host_bytes");
    if (!method)
        return !PyErr_Occurred() && error_expected("a buffer, an address or None", value);
    PyObject *bytes = PyObject_CallNoArgs(method);
    bool done = bytes && address_to_c(bytes, writable, to, length, scratch);
    Py_DECREF(method);
    Py_XDECREF(bytes);
    return done;
}

bool address_to_c(PyObject *value, bool writable, void **to, Py_ssize_t *length,
                  struct scratch *scratch)
{
    *length = UNKNOWN_LENGTH;
    if (value == Py_None) {
        *to = NULL;
        return true;
    }
    if (is_no_buffer(value)) {
        if (!integer_like(value))
            return view_to_c(value, writable, to, length, scratch);
        if (writable && owned_is_readonly(value))
            return error_read_only("buffer");
        if (Py_IS_TYPE(value, &owned_class) && !scratch_hold(scratch, value))
            return false;
        if (PyObject_TypeCheck(value, &handle_class) && ((struct handle *)value)->whole)
            return handle_to_c(((struct handle *)value)->type, value, to, scratch);
        return integer_to_c(sizeof *to, false, value, to);
    }
    const Py_buffer *view = scratch_address(scratch, value);
    if (!view)
        return false;
    if (writable && view->readonly)
        return error_expected("a writable buffer", value);
    *to = view->buf;
    *length = view->len;
    return true;
}

/* Memory of the host or the device. Where its length is known, that is noted for a later check. */
static bool memory_to_c(PyObject *value, void **to, struct scratch *scratch)
{
    Py_ssize_t length;
    bool is_address = value == Py_None || PyLong_Check(value) || Py_IS_TYPE(value, &owned_class) ||
                      PyObject_TypeCheck(value, &handle_class);
    /* A device array may offer the buffer protocol too, only to refuse. */
    PyObject *interface = is_address ? NULL : device_interface_of(value);
    if (interface || (!is_address && PyErr_Occurred())) {
        bool done = interface && device_array_to_c(interface, (void *)to, scratch) &&
                    (!scratch->lasting || scratch_keep(scratch, value));
        Py_XDECREF(interface);
        return done;
    }
    if (is_address || (is_no_buffer(value) && integer_like(value)))
        return address_to_c(value, false, to, &length, scratch) &&
               (!owned_is_readonly(value) || read_only_note(scratch, (void *)to));
    if (!PyObject_CheckBuffer(value))
        return error_expected("a buffer, a device array, an address or None", value);
    const Py_buffer *view = scratch_address(scratch, value);
    if (!view)
        return false;
    *to = view->buf;
    return device_array_note(scratch, (struct device_array){.at = (void *)to,
                                                            .length = view->len,
                                                            .readonly = view->readonly,
                                                            .is_buffer = true});
}

static bool string_to_c(PyObject *value, const char **to, struct scratch *scratch)
{
    PyObject *bytes = NULL;
    if (PyBytes_Check(value))
        bytes = Py_NewRef(value);
    else if (PyByteArray_Check(value))
        bytes = PyBytes_FromObject(value);
    else if (!PyUnicode_Check(value) && !PyObject_HasAttrString(value, "__fspath__"))
        return error_expected("bytes or str", value);
    else if (PyUnicode_Check(value))
        bytes = PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape");
    else if (!PyUnicode_FSConverter(value, (void *)&bytes))
        return false;
    bool kept = bytes && scratch_keep(scratch, bytes);
    Py_XDECREF(bytes);
    if (!kept)
        return false;

    *to = PyBytes_AS_STRING(bytes);
    for (Py_ssize_t i = (Py_ssize_t)strlen(*to); i < PyBytes_GET_SIZE(bytes); i++) {
        if ((*to)[i]) {
            PyErr_SetString(PyExc_ValueError, "embedded null byte");
            return false;
        }
    }
    return true;
}

static bool wrong_length(const char *unit, Py_ssize_t got, uint32_t wanted)
{
    PyErr_Format(PyExc_ValueError, "expected %u %s, got %zd", wanted, unit, got);
    return false;
}

/* Whether a char is signed depends on the machine, so either range will do. */
static bool char_to_c(PyObject *value, char *to)
{
    int16_t wide;
    if (!number_to_c(sizeof wide, true, value, &wide))
        return false;
    *to = (char)wide;
    if (wide >= INT8_MIN && wide <= UINT8_MAX)
        return true;
    PyErr_Format(PyExc_OverflowError, "%d does not fit a byte", wide);
    return false;
}

static bool chars_to_c(const struct type *type, PyObject *value, char *to)
{
    PyObject *items = PySequence_Tuple(value);
    bool done = items && (PyTuple_GET_SIZE(items) == type->count ||
                          wrong_length("items", PyTuple_GET_SIZE(items), type->count));
    for (uint32_t i = 0; done && i < type->count; i++)
        done = char_to_c(PyTuple_GET_ITEM(items, i), &to[i]) || error_at("item %u", i);
    Py_XDECREF(items);
    return done;
}

static bool bytes_to_c(const struct type *type, PyObject *value, void *to, struct scratch *scratch)
{
    if (PyList_Check(value) || PyTuple_Check(value))
        return chars_to_c(type, value, to);
    if (!PyObject_CheckBuffer(value))
        return error_expected("bytes or a list", value);
    const Py_buffer *view = scratch_view(scratch, value);
    if (!view)
        return false;
    if (view->len != type->count)
        return wrong_length("bytes", view->len, type->count);
    memcpy(to, view->buf, type->count);
    return true;
}

static bool array_to_c(const struct type *type, PyObject *value, void *to, struct scratch *scratch)
{
    PyObject *items = list_items(type->element, value);
    if (!items)
        return false;
    bool done = PyTuple_GET_SIZE(items) == type->count
                    ? items_to_c(type->element, items, to, scratch)
                    : wrong_length("items", PyTuple_GET_SIZE(items), type->count);
    Py_DECREF(items);
    return done;
}

static bool record_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch)
{
    struct record *record = record_cast(type, value, scratch);
    if (!record || !pins_check(record, scratch))
        return false;
    memcpy(to, record->data, type->size);
    return true;
}

static bool bool_to_c(const struct type *type, PyObject *value, void *to)
{
    if (!bool_like(value))
        return error_expected("a bool", value);
    int truth = PyObject_IsTrue(value);
    uint64_t bits = truth > 0;
    memcpy(to, &bits, type->size);
    return truth >= 0;
}

bool value_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch)
{
    Py_ssize_t length;
    switch (type->kind) {
    case KIND_INT:
        return number_to_c(type->size, type->is_signed, value, to);
    case KIND_BOOL:
        return bool_to_c(type, value, to);
    case KIND_FLOAT:
        return float_to_c(type->size, value, to);
    case KIND_ENUM:
        return enum_to_c(type, value, to);
    case KIND_HANDLE:
        return handle_to_c(type, value, to, scratch);
    case KIND_RECORD:
        return record_to_c(type, value, to, scratch);
    case KIND_STRING:
        return string_to_c(value, to, scratch);
    case KIND_BYTES:
        return bytes_to_c(type, value, to, scratch);
    case KIND_ARRAY:
        return array_to_c(type, value, to, scratch);
    case KIND_ARGUMENTS:
        return kernel_arguments_to_c(value, to, scratch);
    default:
        return type->protocol == PROTOCOL_DEVICE_MEMORY
                   ? memory_to_c(value, to, scratch)
                   : address_to_c(value, false, to, &length, scratch);
    }
}

static PyObject *record_from_c(struct type *type, const void *from)
{
    struct record *record = record_new(type, 1);
    if (record)
        memcpy(record->data, from, type->size);
    return (PyObject *)record;
}

PyObject *value_from_c(struct type *type, const void *from)
{
    switch (type->kind) {
    case KIND_BOOL:
        return PyBool_FromLong(integer_load(type, from) != 0);
    case KIND_FLOAT:
        return PyFloat_FromDouble(type->size == sizeof(float) ? *(const float *)from
                                                              : *(const double *)from);
    case KIND_ENUM:
        return enum_from_c(type, integer_load(type, from));
    case KIND_HANDLE:
        return handle_from_c(type, from);
    case KIND_RECORD:
        return record_from_c(type, from);
    case KIND_STRING:
        return Py_BuildValue("y", *(const char *const *)from);
    case KIND_BYTES:
        return PyBytes_FromStringAndSize(from, type->count);
    case KIND_ARRAY:
        return list_from_c(type->element, from, type->count);
    default:
        return integer_from_c(type, from);
    }
}

PyObject *list_items(const struct type *element, PyObject *value)
{
    if (value == Py_None)
        return PyTuple_New(0);
    bool has_class = element->kind == KIND_RECORD || element->kind == KIND_HANDLE;
    if (PySequence_Check(value) && !PyUnicode_Check(value) && !PyBytes_Check(value))
        return PySequence_Tuple(value);
    /* C code passes &x for an array of one. */
    if (has_class && PyObject_HasAttrString(value, "getPtr"))
        return PyTuple_Pack(1, value);
    error_expected("a list", value);
    return NULL;
}

bool items_to_c(struct type *element, PyObject *items, void *to, struct scratch *scratch)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items); i++) {
        char *at = (char *)to + i * element->size;
        if (!value_to_c(element, PyTuple_GET_ITEM(items, i), at, scratch))
            return error_at("item %zd", i);
    }
    return true;
}

PyObject *list_from_c(struct type *element, const void *from, size_t count)
{
    if (!from)
        return PyList_New(0);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(list); i++) {
        PyObject *item = value_from_c(element, (const char *)from + i * element->size);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}
