#include "values/extent.h"

#include "base/errors.h"
#include "base/number.h"

#include <stdlib.h>

#if PY_VERSION_HEX < 0x030d0000
#define PyObject_GetOptionalAttr _PyObject_LookupAttr
#endif

static PyObject *interface_name; /* set once, on import */

bool extent_init(void)
{
    return (interface_name = PyUnicode_InternFromString("__cuda_array_interface__")) != NULL;
}

uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    return __builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(a, c, &a) ? UINT64_MAX : a;
}

static uint64_t edge(const struct siblings *siblings, int distance, uint64_t absent)
{
    return distance ? siblings->read(siblings, distance) : absent;
}

uint64_t end_of_box(const struct box *box, uint64_t unit, const struct siblings *siblings)
{
    uint64_t width = multiply_add(edge(siblings, box->width, 0),
                                  edge(siblings, box->element, unit ? unit : 1), 0);
    uint64_t height = edge(siblings, box->height, 1), depth = edge(siblings, box->depth, 1);
    int64_t tag = (int64_t)edge(siblings, box->tag, 0);
    if (!width || !height || !depth || (tag != box->tag_values[0] && tag != box->tag_values[1]))
        return 0;
    uint64_t row_end = multiply_add(1, edge(siblings, box->x, 0), width);
    uint64_t last_row = multiply_add(1, edge(siblings, box->y, 0), height - 1);
    uint64_t last_layer = multiply_add(1, edge(siblings, box->z, 0), depth - 1);
    /* A pitch or a number of rows of 0 means tightly packed. */
    uint64_t pitch = edge(siblings, box->pitch, 0), rows = edge(siblings, box->rows, 0);
    return multiply_add(multiply_add(last_layer, rows ? rows : height, last_row),
                        pitch ? pitch : width, row_end);
}

PyObject *device_interface_of(PyObject *value)
{
    if (!integer_like(value))
        return protocol_of(value, "__cuda_array_interface__");
    /* Most integers have none, and should not pay for an exception. */
    PyObject *interface;
    if (PyObject_GetOptionalAttr(value, interface_name, &interface) < 0)
        error_in_protocol("__cuda_array_interface__");
    return interface;
}

/* None if it is absent. */
static PyObject *entry_of(PyObject *interface, const char *key)
{
    return PyObject_CallMethod(interface, "get", "s", key);
}

static bool item_to_c(PyObject *sequence, Py_ssize_t index, bool is_signed, uint64_t *to)
{
    PyObject *item = PySequence_GetItem(sequence, index);
    bool done = item && integer_to_c(sizeof *to, is_signed, item, to);
    Py_XDECREF(item);
    return done;
}

/* A type such as "<f4" has its size last, in characters of 4 bytes for "U". 0 if it has none. */
static bool read_item_size(PyObject *interface, uint64_t *size)
{
    PyObject *type = entry_of(interface, "typestr");
    const char *text = type == Py_None ? "" : type ? PyUnicode_AsUTF8(type) : NULL;
    *size = text && text[0] && text[1]
                ? multiply_add(strtoull(text + 2, NULL, 10), text[1] == 'U' ? 4 : 1, 0)
                : 0;
    Py_XDECREF(type);
    return text != NULL;
}

/* Whether the strides leave no gap, with the last index varying fastest or else the first. */
static bool is_packed(PyObject *shape, PyObject *strides, uint64_t size, bool from_last)
{
    Py_ssize_t rank = PySequence_Size(shape);
    bool packed = rank >= 0 && PySequence_Size(strides) == rank;
    for (Py_ssize_t step = 0; packed && step < rank; step++) {
        Py_ssize_t i = from_last ? rank - 1 - step : step;
        uint64_t extent = 0, stride = 0;
        packed = item_to_c(shape, i, false, &extent) && item_to_c(strides, i, true, &stride) &&
                 (extent == 1 || stride == size);
        size = multiply_add(size, extent, 0);
    }
    return packed;
}

/* An array without strides is contiguous, and one without a type or shape has no known length. */
static bool read_layout(PyObject *interface, Py_ssize_t *length, bool *is_contiguous)
{
    uint64_t item_size, extent;
    PyObject *shape = read_item_size(interface, &item_size) ? entry_of(interface, "shape") : NULL;
    bool is_known = shape && shape != Py_None && item_size;
    Py_ssize_t rank = is_known ? PySequence_Size(shape) : 0;
    uint64_t size = item_size;
    for (Py_ssize_t i = 0; i < rank && item_to_c(shape, i, false, &extent); i++)
        size = multiply_add(size, extent, 0);
    *length = is_known && size < UNKNOWN_LENGTH ? (Py_ssize_t)size : UNKNOWN_LENGTH;

    PyObject *strides = PyErr_Occurred() ? NULL : entry_of(interface, "strides");
    *is_contiguous = strides == Py_None ||
                     (strides && is_known &&
                      (size == 0 || is_packed(shape, strides, item_size, true) ||
                       (!PyErr_Occurred() && is_packed(shape, strides, item_size, false))));
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    return !PyErr_Occurred();
}

static bool read_data(PyObject *interface, void *to, bool *readonly)
{
    PyObject *data = PyMapping_GetItemString(interface, "data");
    PyObject *flag = data && item_to_c(data, 0, false, to) ? PySequence_GetItem(data, 1) : NULL;
    int truth = flag ? PyObject_IsTrue(flag) : -1;
    Py_XDECREF(data);
    Py_XDECREF(flag);
    *readonly = truth > 0;
    return truth >= 0;
}

bool device_array_to_c(PyObject *interface, void *to, struct scratch *scratch)
{
    struct device_array array = {.at = to};
    bool is_contiguous;
    if (!read_data(interface, to, &array.readonly) ||
        !read_layout(interface, &array.length, &is_contiguous))
        return error_in_protocol("__cuda_array_interface__");
    if (!is_contiguous) {
        PyErr_SetString(PyExc_ValueError, "the device array is not contiguous");
        return false;
    }
    return device_array_note(scratch, array);
}

bool device_array_note(struct scratch *scratch, struct device_array array)
{
    array.next = scratch->device_arrays;
    struct device_array *note =
        scratch_take(scratch, 1, sizeof array, _Alignof(struct device_array));
    if (note) {
        *note = array;
        scratch->device_arrays = note;
    }
    return note != NULL;
}

bool read_only_note(struct scratch *scratch, const void *at)
{
    return device_array_note(
        scratch, (struct device_array){
                     .at = at, .length = UNKNOWN_LENGTH, .readonly = true, .is_buffer = true});
}

bool error_read_only(const char *what)
{
    PyErr_Format(PyExc_TypeError, "expected a writable %s, got a read-only one", what);
    return false;
}

bool device_array_check(const struct scratch *scratch, const void *at, uint64_t needed,
                        bool writable)
{
    const struct device_array *array = scratch->device_arrays;
    while (array && array->at != at)
        array = array->next;
    if (array && writable && array->readonly)
        return error_read_only(array->is_buffer ? "buffer" : "device array");
    return !array || array->length == UNKNOWN_LENGTH || needed <= (uint64_t)array->length ||
           error_too_short("bytes", array->length, needed);
}
