/* A pin keeps alive what a pointer in a record points to, and remembers how long that is.
 *
 * The record that owns the memory has a dict from the pointer's address to (struct pin as bytes,
 * Python object), and entries never change. A pointer and its entry change together, under the
 * dict's critical section. No Python code runs in there: replaced entries are let go of afterwards.
 * A pin counts only while the memory still holds the value that was written with it: the library,
 * or another member of a union, may have overwritten that.
 *
 * Memory that `_ptr` names and no record owns outlives its views, so they all share one dict,
 * `foreign`. */
#include "values/pins.h"

#include "base/errors.h"
#include "base/number.h"
#include "owned/owned.h"
#include "values/extent.h"
#include "values/handle.h"
#include "values/scratch.h"
#include "values/signature.h"

#include <string.h>

static PyObject *foreign; /* set once, on import */

bool pins_init(void)
{
    return (foreign = PyDict_New()) != NULL;
}

PyObject *pins_new(bool is_foreign)
{
    return is_foreign ? Py_NewRef(foreign) : PyDict_New();
}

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

/* The field need not be the very one that was assigned: a view may be of another version of the
 * struct, or of another library's. */
PyObject *pin_get_object(struct record *record, const char *at, const struct field *field)
{
    struct pin pin;
    PyObject *value = pin_get(record, at, &pin);
    if (value && !(pin.is_object && pin.field->is_data == field->is_data))
        Py_CLEAR(value);
    return value;
}

/* A list of (address, entry), with at least those of the dict that lie within the range. */
static PyObject *items_of(PyObject *pins, const char *start, size_t size)
{
    if (pins != foreign)
        return PyDict_Items(pins);
    PyObject *items = PyList_New(0); /* these are few of many */
    for (size_t i = 0; items && i + sizeof(void *) <= size; i += sizeof(void *)) {
        PyObject *entry, *item = NULL;
        Py_BEGIN_CRITICAL_SECTION(foreign);
        entry = find(foreign, start + i);
        Py_END_CRITICAL_SECTION();
        if (entry)
            item = Py_BuildValue("NO", PyLong_FromVoidPtr((void *)(start + i)), entry);
        if (item ? PyList_Append(items, item) != 0 : PyErr_Occurred() != NULL)
            Py_CLEAR(items);
        Py_XDECREF(item);
        Py_XDECREF(entry);
    }
    return items;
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
    fresh = items_of(source, from->data, from->size);
    memcpy(bytes, from->data, from->size);
    Py_END_CRITICAL_SECTION();

    bool done;
    Py_BEGIN_CRITICAL_SECTION(target);
    old = fresh ? items_of(target, start, from->size) : NULL;
    done = old && replace_range(target, old, start, fresh, from);
    if (done)
        memcpy(start, bytes, from->size);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(fresh);
    Py_XDECREF(old);
    PyMem_Free(bytes);
    return done;
}

bool pins_each(struct record *record,
               bool (*visit)(struct record *record, char *at, struct pin pin, PyObject *value))
{
    PyObject *items = PyDict_Items(record->pins);
    bool done = items != NULL;
    for (Py_ssize_t i = 0; done && i < PyList_GET_SIZE(items); i++) {
        char *at;
        struct pin pin;
        PyObject *entry = entry_within(items, i, record->data, record->size, &at);
        PyObject *value = entry ? unpack(entry, at, &pin) : NULL;
        done = !value || visit(record, at, pin, value);
    }
    Py_XDECREF(items);
    return done;
}

/* The value of another field of the struct in which a field is. */
static uint64_t read_field(const struct siblings *siblings, int distance)
{
    const struct field *field = siblings->entry, *other = field + distance;
    const char *base = (const char *)siblings->values - field->offset;
    return (uint64_t)integer_load(other->type, base + other->offset);
}

static bool check_length(const struct pin *pin, const char *at)
{
    const struct field *field = pin->field;
    if (!field || pin->length == UNKNOWN_LENGTH)
        return true;
    const struct siblings siblings = {read_field, field, at};
    uint64_t needed = field->box      ? end_of_box(field->box, field->unit, &siblings)
                      : field->length ? multiply_add(read_field(&siblings, field->length),
                                                     field->unit ? field->unit : 1, 0)
                                      : 0;
    return needed <= (uint64_t)pin->length ||
           error_too_short(field->type->kind == KIND_LIST ? "items" : "bytes", pin->length, needed);
}

/* Holds a pointer in a nested struct to the boxes of the structs around it. */
static bool check_enclosing(const struct type *type, const char *base, struct pin pin,
                            const char *at)
{
    for (uint32_t i = 0; i < type->count + type->inner; i++) {
        const struct field *field = pin.field = &type->fields[i];
        const char *start = base + field->offset;
        bool fits = true;
        if (i >= type->count && field->box && start == at)
            fits = check_length(&pin, at) &&
                   (!field->writable || !pin.readonly || error_read_only("buffer or device array"));
        else if (field->type->kind == KIND_RECORD && (uintptr_t)(at - start) < field->type->size)
            fits = check_enclosing(field->type, start, pin, at);
        if (!fits)
            return error_at("in '%s'", field->name);
    }
    return true;
}

static bool check_extent(const struct record *record, const struct pin *pin, const char *at)
{
    const struct field *field = pin->field;
    if (!field || field->type->protocol != PROTOCOL_DEVICE_MEMORY || field->box || field->length)
        return check_length(pin, at);
    size_t within = (size_t)(at - record->data) % record->type->size; /* it may be in a list */
    return check_enclosing(record->type, at - within, *pin, at);
}

static bool check_arguments(struct record *record, const struct pin *pin, const char *at,
                            const struct library *library)
{
    const struct field *field = pin->field;
    if (!library || !field || !field->kernel)
        return true;
    const struct siblings siblings = {read_field, field, at};
    if (!pin->stored && field->or_next && read_field(&siblings, 1))
        return true;
    bool is_other = field->other_kernel && !read_field(&siblings, field->kernel);
    const struct field *kernel = field + (is_other ? field->other_kernel : field->kernel);
    const char *base = at - field->offset;
    struct pin of_kernel = {0};
    PyObject *kept = pin_get(record, base + kernel->offset, &of_kernel);
    if (!kept && PyErr_Occurred())
        return false;
    PyObject *given = kept && of_kernel.field == kernel ? PyList_GET_ITEM(kept, 0) : NULL;
    /* In a union, what was not assigned as the kernel may be another member's bytes. */
    bool done = (!given && base != record->data) ||
                signature_check(library, of_kernel.stored, given, pin->arguments);
    Py_XDECREF(kept);
    return done;
}

/* `value` is the array behind a list, or the objects that a lasting scratch kept. */
static bool hold_contents(const struct pin *pin, PyObject *value, struct scratch *scratch)
{
    if (!PyList_Check(value)) {
        /* Through a view, an item can be given the list that it is in. */
        if (Py_EnterRecursiveCall(" while checking a struct"))
            return false;
        bool done = pins_check((struct record *)value, scratch);
        Py_LeaveRecursiveCall();
        return done;
    }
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
    PyObject *items = items_of(pins_of(record), record->data, record->size);
    bool done = items && scratch_keep(scratch, items);
    for (Py_ssize_t i = 0; done && i < PyList_GET_SIZE(items); i++) {
        char *at;
        struct pin pin;
        PyObject *entry = entry_within(items, i, record->data, record->size, &at);
        PyObject *value = entry ? unpack(entry, at, &pin) : NULL;
        if (!value || pin.is_object)
            continue;
        done = check_extent(record, &pin, at) && hold_contents(&pin, value, scratch) &&
               check_arguments(record, &pin, at, scratch->library);
        if (!done && pin.field)
            error_at("field '%s'", pin.field->name);
    }
    Py_XDECREF(items);
    return done;
}
