/* A pin keeps alive what a pointer in a record points to, and remembers how long that is.
 *
 * The record that owns the memory has a dict from the pointer's address to (struct pin as bytes,
 * Python object), and entries never change. A pointer and its entry change together, under the
 * dict's critical section. No Python code runs in there: replaced entries are let go of afterwards.
 * A pin counts only while the memory still holds the value that was written with it: the library,
 * or another member of a union, may have overwritten that. */
#include "values/pins.h"

#include "base/errors.h"
#include "base/number.h"
#include "owned/owned.h"
#include "values/handle.h"
#include "values/scratch.h"

#include <string.h>

#if PY_VERSION_HEX < 0x030d0000 /* the GIL does it */
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

static PyObject *pins_of(const struct record *record)
{
    return record->root ? record->root->pins : record->pins;
}

static bool put(PyObject *pins, const char *at, PyObject *entry)
{
    PyObject *key = PyLong_FromVoidPtr((void *)at);
    bool done = key && (entry ? PyDict_SetItem(pins, key, entry) : PyDict_DelItem(pins, key)) == 0;
    Py_XDECREF(key);
    return done;
}

/* A new reference, or NULL. */
static PyObject *find(PyObject *pins, const char *at)
{
    PyObject *key = PyLong_FromVoidPtr((void *)at);
    PyObject *entry = key ? Py_XNewRef(PyDict_GetItemWithError(pins, key)) : NULL;
    Py_XDECREF(key);
    return entry;
}

bool pin_store(struct record *record, char *at, struct pin pin, PyObject *value)
{
    PyObject *pins = pins_of(record), *entry = NULL, *replaced;
    if (value && !(entry = Py_BuildValue("y#O", (char *)&pin, (Py_ssize_t)sizeof pin, value)))
        return false;
    bool done;
    Py_BEGIN_CRITICAL_SECTION(pins);
    replaced = find(pins, at);
    done = !PyErr_Occurred() && ((!entry && !replaced) || put(pins, at, entry));
    if (done)
        memcpy(at, &pin.stored, sizeof pin.stored);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(replaced);
    Py_XDECREF(entry);
    return done;
}

/* The entry's object, borrowed, or NULL if the pin no longer counts. */
static PyObject *unpack(PyObject *entry, const void *at, struct pin *pin)
{
    memcpy(pin, PyBytes_AS_STRING(PyTuple_GET_ITEM(entry, 0)), sizeof *pin);
    return memcmp(at, &pin->stored, sizeof pin->stored) == 0 ? PyTuple_GET_ITEM(entry, 1) : NULL;
}

PyObject *pin_get(struct record *record, const char *at, struct pin *pin)
{
    PyObject *pins = pins_of(record), *entry;
    uint64_t stored;
    Py_BEGIN_CRITICAL_SECTION(pins);
    entry = find(pins, at);
    memcpy(&stored, at, sizeof stored);
    Py_END_CRITICAL_SECTION();
    PyObject *value = entry ? Py_XNewRef(unpack(entry, &stored, pin)) : NULL;
    pin->stored = stored;
    Py_XDECREF(entry);
    return value;
}

/* Item `i` of a snapshot of pins: its entry, borrowed, or NULL if it lies outside the range. */
static PyObject *entry_within(PyObject *items, Py_ssize_t i, const char *start, size_t size,
                              char **at)
{
    PyObject *item = PyList_GET_ITEM(items, i);
    *at = PyLong_AsVoidPtr(PyTuple_GET_ITEM(item, 0));
    return (uintptr_t)*at - (uintptr_t)start < size ? PyTuple_GET_ITEM(item, 1) : NULL;
}

static bool replace_range(PyObject *pins, PyObject *old, char *start, PyObject *fresh,
                          const struct record *from)
{
    char *at;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(old); i++)
        if (entry_within(old, i, start, from->size, &at) && !put(pins, at, NULL))
            return false;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(fresh); i++) {
        PyObject *entry = entry_within(fresh, i, from->data, from->size, &at);
        if (entry && !put(pins, start + (at - from->data), entry))
            return false;
    }
    return true;
}

bool pins_copy(struct record *to, char *start, struct record *from)
{
    char *bytes = PyMem_Malloc(from->size);
    if (!bytes) {
        PyErr_NoMemory();
        return false;
    }
    PyObject *source = pins_of(from), *target = pins_of(to), *fresh, *old;
    Py_BEGIN_CRITICAL_SECTION(source);
    fresh = PyDict_Items(source);
    memcpy(bytes, from->data, from->size);
    Py_END_CRITICAL_SECTION();

    bool done;
    Py_BEGIN_CRITICAL_SECTION(target);
    old = fresh ? PyDict_Items(target) : NULL;
    done = old && replace_range(target, old, start, fresh, from);
    if (done)
        memcpy(start, bytes, from->size);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(fresh);
    Py_XDECREF(old);
    PyMem_Free(bytes);
    return done;
}

/* The value of another field of the struct in which `field` is at `at`. */
static uint64_t sibling(const struct field *field, const char *at, int distance, uint64_t absent)
{
    const struct field *other = field + distance;
    return distance ? (uint64_t)integer_load(other->type, at - field->offset + other->offset)
                    : absent;
}

/* a * b + c, or the largest value if that overflows. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    return __builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(a, c, &a) ? UINT64_MAX : a;
}

static uint64_t end_of_box(const struct field *field, const char *at)
{
    const struct box *box = field->box;
    uint64_t width = sibling(field, at, box->width, 0), height = sibling(field, at, box->height, 1),
             depth = sibling(field, at, box->depth, 1);
    if (!width || !height || !depth || sibling(field, at, box->tag, 0) != (uint64_t)box->tag_value)
        return 0;
    uint64_t row_end = multiply_add(1, sibling(field, at, box->x, 0), width);
    uint64_t last_row = multiply_add(1, sibling(field, at, box->y, 0), height - 1);
    uint64_t last_layer = multiply_add(1, sibling(field, at, box->z, 0), depth - 1);
    /* A pitch or a number of rows of 0 means tightly packed. */
    uint64_t pitch = sibling(field, at, box->pitch, 0), rows = sibling(field, at, box->rows, 0);
    return multiply_add(multiply_add(last_layer, rows ? rows : height, last_row),
                        pitch ? pitch : width, row_end);
}

static bool check_length(const struct pin *pin, const char *at)
{
    const struct field *field = pin->field;
    if (!field || pin->length == UNKNOWN_LENGTH)
        return true;
    uint64_t needed = field->box ? end_of_box(field, at) : sibling(field, at, field->length, 0);
    return needed <= (uint64_t)pin->length ||
           error_too_short(field->type->kind == KIND_LIST ? "items" : "bytes", pin->length, needed);
}

/* `value` is the array behind a list, or the objects that a lasting scratch kept. */
static bool hold_contents(const struct pin *pin, PyObject *value, struct scratch *scratch)
{
    if (!PyList_Check(value))
        return pins_check((struct record *)value, scratch);
    bool lends = scratch->lends && (!pin->field || pin->field->type->kind == KIND_ADDRESS);
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(value); i++) {
        PyObject *item = PyList_GET_ITEM(value, i);
        if (Py_IS_TYPE(item, &owned_class) && !scratch_hold(scratch, item))
            return false;
        if (lends && PyMemoryView_Check(item) && !scratch_lend(scratch, item))
            return false;
        if (PyObject_TypeCheck(item, &handle_class) && whole_was_released((struct handle *)item))
            return error_whole_released((struct handle *)item);
    }
    return true;
}

bool pins_check(struct record *record, struct scratch *scratch)
{
    if (PyDict_Size(pins_of(record)) == 0)
        return true;
    /* The snapshot outlives the call, whatever other threads assign meanwhile. */
    PyObject *items = PyDict_Items(pins_of(record));
    bool done = items && scratch_keep(scratch, items);
    for (Py_ssize_t i = 0; done && i < PyList_GET_SIZE(items); i++) {
        char *at;
        struct pin pin;
        PyObject *entry = entry_within(items, i, record->data, record->size, &at);
        PyObject *value = entry ? unpack(entry, at, &pin) : NULL;
        if (!value || pin.is_object)
            continue;
        done = check_length(&pin, at) && hold_contents(&pin, value, scratch);
        if (!done && pin.field)
            error_at("field '%s'", pin.field->name);
    }
    Py_XDECREF(items);
    return done;
}
