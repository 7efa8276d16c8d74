/* Reading and writing the fields of records. A write that fails changes nothing. */
#include "base/errors.h"
#include "base/lazy.h"
#include "base/number.h"
#include "values/extent.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/scratch.h"
#include "values/value.h"

#include <string.h>

static PyObject *load(struct record *record, struct type *type, char *at)
{
    return type->kind == KIND_RECORD ? record_view(record, type, at) : value_from_c(type, at);
}

static PyObject *load_items(struct record *record, struct type *element, char *at, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = load(record, element, at + i * element->size);
        if (item)
            PyList_SET_ITEM(list, (Py_ssize_t)i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

/* For a list of objects that the library has yet to make. */
static PyObject *null_handles(struct type *element, size_t count)
{
    void *zeros = PyMem_Calloc(count, element->size);
    PyObject *list = zeros ? list_from_c(element, zeros, count) : PyErr_NoMemory();
    PyMem_Free(zeros);
    return list;
}

static PyObject *load_list(struct record *record, const struct field *field)
{
    struct type *element = field->type->element;
    char *at = record->data + field->offset;
    struct pin pin;
    PyObject *pinned = pin_get(record, at, &pin);
    if (pinned) {
        /* Another member of a union may have written this pointer, or a view of another type. */
        struct record *array = (struct record *)pinned;
        PyObject *list = !pin.is_object && PyObject_TypeCheck(pinned, &record_class) &&
                                 array->type->size == element->size
                             ? load_items(array, element, array->data, (size_t)pin.length)
                             : PyList_New(0);
        Py_DECREF(pinned);
        return list;
    }
    if (PyErr_Occurred())
        return NULL;
    /* The library wrote the pointer and owns the items, so they are copied. */
    const struct field *length = field + field->length;
    int64_t count = field->length ? integer_load(length->type, record->data + length->offset) : 1;
    size_t items = count > 0 ? (size_t)count : 0;
    if (!pin.stored && field->length && element->kind == KIND_HANDLE && element->is_pointer)
        return null_handles(element, items);
    return list_from_c(element, (void *)(uintptr_t)pin.stored, items);
}

/* A class that inherits from two records has the accessors of both, and the memory of one. */
static bool has_field(const struct record *record, const struct field *field)
{
    if ((uintptr_t)field - (uintptr_t)record->type->fields < record->type->count * sizeof *field)
        return true;
    PyErr_Format(PyExc_AttributeError, "%s has no field '%s'", record->type->name, field->name);
    return false;
}

PyObject *field_get(PyObject *self, void *closure)
{
    struct record *record = (struct record *)self;
    const struct field *field = closure;
    if (!has_field(record, field))
        return NULL;
    struct type *type = field->type;
    char *at = record->data + field->offset;
    if (type->kind == KIND_LIST)
        return load_list(record, field);
    if (type->kind == KIND_ARRAY)
        return load_items(record, type->element, at, type->count);
    if (field->manner == MANNER_TEXT) {
        const char *end = memchr(at, 0, type->count);
        return PyBytes_FromStringAndSize(at, end ? end - at : (Py_ssize_t)type->count);
    }
    if (field->data || field->is_data) {
        PyObject *object = pin_get_object(record, at, field);
        if (object || PyErr_Occurred())
            return object;
    }
    return load(record, type, at);
}

static bool store_pointer(struct record *record, char *at, struct type *type,
                          const struct field *field, PyObject *value, struct scratch *scratch)
{
    struct pin pin = {.field = field, .length = UNKNOWN_LENGTH};
    bool writable = field && field->writable;
    void *pointer = NULL;
    /* Its class will say how to ask about it. */
    if (field && field->is_kernel && !scratch_keep(scratch, value))
        return false;
    if (type->kind == KIND_ADDRESS && !type->protocol
            ? !address_to_c(value, writable, &pointer, &pin.length, scratch)
            : !value_to_c(type, value, (void *)&pointer, scratch))
        return false;
    if (type->protocol == PROTOCOL_DEVICE_MEMORY && scratch->device_arrays) {
        if (!device_array_check(scratch, (void *)&pointer, 0, writable))
            return false;
        pin.length = scratch->device_arrays->length;
        pin.readonly = scratch->device_arrays->readonly;
    }
    pin.stored = (uintptr_t)pointer;
    if (scratch->arguments.are_known)
        pin.arguments = scratch->arguments;
    return pin_store(record, at, pin, scratch->kept);
}

static bool store_value(struct record *record, char *at, struct type *type,
                        const struct field *field, PyObject *value)
{
    struct scratch scratch;
    scratch_open(&scratch, true);
    bool done;
    if (type->kind == KIND_RECORD) {
        struct record *source = record_cast(type, value, &scratch);
        done = source && pins_copy(record, at, source);
    } else if (type->kind == KIND_ADDRESS || type->kind == KIND_ARGUMENTS ||
               type->kind == KIND_STRING ||
               (type->kind == KIND_HANDLE && type->size == sizeof(void *))) {
        done = store_pointer(record, at, type, field, value, &scratch);
    } else {
        union slot small;
        void *staged = type->size <= sizeof small
                           ? &small
                           : scratch_take(&scratch, 1, type->size, type->align);
        done = staged && value_to_c(type, value, staged, &scratch);
        if (done)
            memcpy(at, staged, type->size);
    }
    scratch_close(&scratch);
    return done;
}

static struct record *new_list(const struct field *field, PyObject *value, Py_ssize_t *count)
{
    struct type *element = field->type->element;
    PyObject *items = list_items(element, value);
    if (!items)
        return NULL;
    *count = PyTuple_GET_SIZE(items);
    struct record *array = record_new(element, (size_t)*count);
    for (Py_ssize_t i = 0; array && i < *count; i++) {
        if (!store_value(array, array->data + i * element->size, element, NULL,
                         PyTuple_GET_ITEM(items, i))) {
            error_at("item %zd", i);
            Py_CLEAR(array);
        }
    }
    Py_DECREF(items);
    return array;
}

static bool pin_list(struct record *record, const struct field *field, struct record *array,
                     Py_ssize_t count)
{
    struct pin pin = {
        .field = field, .stored = count ? (uintptr_t)array->data : 0, .length = count};
    return pin_store(record, record->data + field->offset, pin, (PyObject *)array);
}

static void store_length(struct record *record, const struct field *list, Py_ssize_t count)
{
    const struct field *length = list + list->length;
    memcpy(record->data + length->offset, &count, length->type->size);
}

static bool store_list(struct record *record, char *at, const struct field *field, PyObject *value)
{
    const struct type *element = field->type->element;
    /* An array of plain numbers may be given by its address. */
    if (PyLong_Check(value) && (element->kind == KIND_INT || element->kind == KIND_ADDRESS)) {
        struct pin pin = {.field = field};
        return integer_to_c(sizeof pin.stored, false, value, &pin.stored) &&
               pin_store(record, at, pin, NULL);
    }
    Py_ssize_t count = 0;
    struct record *array = new_list(field, value, &count);
    bool done = array && pin_list(record, field, array, count);
    if (done && field->manner == MANNER_COUNTED)
        store_length(record, field, count);
    Py_XDECREF(array);
    return done;
}

/* A callable or its data. Only a call makes a closure of them: see registration.c. */
static bool store_object(struct record *record, char *at, const struct field *field,
                         PyObject *value)
{
    struct pin pin = {.field = field, .is_object = true};
    if (field->data)
        pin.stored = (uintptr_t)handle_trampoline(field->type);
    else if (PyLong_Check(value))
        pin.stored = PyLong_AsUnsignedLongLongMask(value);
    return pin_store(record, at, pin, value);
}

static int field_set(PyObject *self, PyObject *value, void *closure)
{
    struct record *record = (struct record *)self;
    const struct field *field = closure;
    if (!has_field(record, field))
        return -1;
    char *at = record->data + field->offset;
    bool done = false;
    if (!value)
        PyErr_SetString(PyExc_TypeError, "a field cannot be deleted");
    else if (field->is_data || (field->data && is_python_callable(value)))
        done = store_object(record, at, field, value);
    else if (field->type->kind == KIND_LIST)
        done = store_list(record, at, field, value);
    else
        done = store_value(record, at, field->type, field, value);
    return done || error_at("%s.%s", short_name(record->type), field->name) ? 0 : -1;
}

PyGetSetDef *field_accessors(const struct type *type)
{
    PyGetSetDef *accessors = PyMem_RawCalloc(type->count + 1, sizeof *accessors);
    if (!accessors)
        return (PyGetSetDef *)PyErr_NoMemory();
    for (uint32_t i = 0; i < type->count; i++) {
        const struct field *field = &type->fields[i];
        accessors[i] = (PyGetSetDef){field->name, field_get, field_set, NULL, (void *)field};
    }
    return accessors;
}

static const struct field *find_pair(const struct type *type)
{
    for (uint32_t i = 0; i < type->count; i++)
        if (type->fields[i].manner == MANNER_PAIRED)
            return &type->fields[i];
    return NULL;
}

static PyObject *set_pair(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    struct record *record = (struct record *)self, *arrays[2] = {0};
    const struct field *pair = find_pair(record->type);
    if (!pair) /* see has_field */
        return PyErr_Format(PyExc_AttributeError, "%s has no such fields", record->type->name);
    char *names[] = {(char *)pair[0].name, (char *)pair[1].name, NULL};
    PyObject *values[2];
    Py_ssize_t counts[2] = {0};
    bool done =
        PyArg_ParseTupleAndKeywords(arguments, keywords, "OO", names, &values[0], &values[1]);
    for (size_t i = 0; done && i < 2; i++) {
        arrays[i] = new_list(&pair[i], values[i], &counts[i]);
        done = arrays[i] || error_at("%s.%s", short_name(record->type), names[i]);
    }
    if (done && counts[0] != counts[1]) {
        PyErr_Format(PyExc_ValueError, "%s and %s must have the same length, and have %zd and %zd",
                     names[0], names[1], counts[0], counts[1]);
        done = false;
    }
    for (size_t i = 0; done && i < 2; i++)
        done = pin_list(record, &pair[i], arrays[i], counts[i]);
    if (done)
        store_length(record, pair, counts[0]);
    Py_XDECREF(arrays[0]);
    Py_XDECREF(arrays[1]);
    return done ? Py_NewRef(Py_None) : NULL;
}

bool field_methods(const struct type *type, PyMethodDef **methods)
{
    const struct field *pair = find_pair(type);
    if (!pair)
        return true;
    /* The method, the end of the table, then the method's name. */
    size_t room = sizeof "set__" + strlen(pair[0].name) + strlen(pair[1].name);
    *methods = PyMem_RawCalloc(1, 2 * sizeof **methods + room);
    if (!*methods)
        return PyErr_NoMemory();
    char *name = (char *)(*methods + 2);
    PyOS_snprintf(name, room, "set_%s_%s", pair[0].name, pair[1].name);
    **methods =
        (PyMethodDef){name, (PyCFunction)(any_function)set_pair, METH_VARARGS | METH_KEYWORDS,
                      "Sets both lists, and the field that counts their items."};
    return true;
}
