/* The base of the struct and union classes: zeroed, aligned memory, and views of its parts. */
#include "base/errors.h"
#include "base/lazy.h"
#include "base/number.h"
#include "owned/hold.h"
#include "owned/owned.h"
#include "values/exposed.h"
#include "values/pins.h"
#include "values/value.h"

#include <string.h>

static struct record *allocate(PyTypeObject *class, struct type *type, size_t size)
{
    struct record *record = class ? (struct record *)class->tp_alloc(class, 0) : NULL;
    if (record) {
        record->type = type;
        record->size = size;
    }
    return record;
}

/* Takes memory of its own, unless `data` names some. If that is a record's, it is a view of that.
 */
static struct record *new_record(PyTypeObject *class, struct type *type, size_t count, char *data)
{
    struct record *record = allocate(class, type, count * type->size);
    if (!record)
        return NULL;
    if (!data && (data = record->allocation = PyMem_Calloc(1, record->size + type->align)))
        data += -(uintptr_t)data & (type->align - 1);
    record->data = data;
    if (data && !record->allocation && (record->root = exposed_find(data)))
        return record;
    record->pins = data ? pins_new(!record->allocation) : PyErr_NoMemory();
    if (!record->pins)
        Py_CLEAR(record);
    return record;
}

PyTypeObject *record_class_of(struct type *type)
{
    PyTypeObject *class = atomic_load(&type->made);
    if (class)
        return class;
    PyMethodDef *methods = NULL;
    PyGetSetDef *accessors = field_accessors(type);
    if (accessors && field_methods(type, &methods))
        return lazy_class(type, &record_class, accessors, methods);
    PyMem_RawFree(accessors);
    return NULL;
}

struct record *record_new(struct type *type, size_t count)
{
    bool single = type->kind == KIND_RECORD && count == 1;
    return new_record(single ? record_class_of(type) : &record_class, type, count, NULL);
}

struct record *record_like(struct record *record)
{
    size_t count = record->type->size ? record->size / record->type->size : 1;
    return new_record(Py_TYPE(record), record->type, count, NULL);
}

PyObject *record_view(struct record *parent, struct type *type, char *data)
{
    struct record *view = allocate(record_class_of(type), type, type->size);
    if (view) {
        view->data = data;
        view->root = (struct record *)Py_NewRef(parent->root ? parent->root : parent);
    }
    return (PyObject *)view;
}

static bool has_class_named(PyObject *value, const char *name)
{
    for (const PyTypeObject *class = Py_TYPE(value); class; class = class->tp_base) {
        const char *dot = strrchr(class->tp_name, '.');
        if (strcmp(dot ? dot + 1 : class->tp_name, name) == 0)
            return true;
    }
    return false;
}

/* Consumes `method`. */
static struct record *foreign_view(struct type *type, PyObject *value, PyObject *method,
                                   struct scratch *scratch)
{
    char *data = NULL;
    PyObject *address = PyObject_CallNoArgs(method);
    bool found = (address && integer_to_c(sizeof data, false, address, (void *)&data)) ||
                 error_in_protocol("getPtr");
    Py_DECREF(method);
    Py_XDECREF(address);
    struct record *view = found ? new_record(record_class_of(type), type, 1, data) : NULL;
    bool kept = view && scratch_keep(scratch, (PyObject *)view) && scratch_keep(scratch, value);
    Py_XDECREF(view);
    return kept ? view : NULL;
}

struct record *record_cast(struct type *type, PyObject *value, struct scratch *scratch)
{
    if (Py_IS_TYPE(value, &owned_class) && !scratch->lasting) {
        if (!scratch_hold(scratch, value))
            return NULL;
        value = ((struct owned *)value)->handle;
    }
    if (PyObject_TypeCheck(value, &record_class) && ((struct record *)value)->type == type)
        return (struct record *)value;
    PyObject *method =
        has_class_named(value, short_name(type)) ? protocol_of(value, "getPtr") : NULL;
    if (method)
        return foreign_view(type, value, method, scratch);
    if (!PyErr_Occurred())
        error_expected(type->name, value);
    return NULL;
}

static bool set_fields(PyObject *self, PyObject *keywords)
{
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);)
        if (PyUnicode_CompareWithASCIIString(name, "_ptr") != 0 &&
            PyObject_SetAttr(self, name, value) != 0)
            return false;
    return true;
}

static void set_ones(const struct type *type, char *data, bool all)
{
    for (uint32_t i = 0; i < type->count; i++) {
        const struct field *field = &type->fields[i];
        if (!all && field->manner != MANNER_ONE)
            continue;
        if (field->type->kind == KIND_RECORD)
            set_ones(field->type, data + field->offset, true);
        else
            data[field->offset] = 1;
    }
}

static PyObject *record_construct(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    struct type *type = class_type(class, &record_class);
    PyObject *address = keywords ? PyDict_GetItemString(keywords, "_ptr") : NULL;
    if (!type || !PyArg_UnpackTuple(arguments, short_name(type), 0, 1, &address))
        return NULL;
    char *data = NULL;
    if (address && !integer_to_c(sizeof data, false, address, (void *)&data)) {
        error_at("%s() argument '_ptr'", short_name(type));
        return NULL;
    }
    PyObject *self = (PyObject *)new_record(class, type, 1, data);
    if (self && !data)
        set_ones(type, ((struct record *)self)->data, false);
    if (self && !set_fields(self, keywords))
        Py_CLEAR(self);
    return self;
}

/* For a subclass that passes its arguments up. The memory has been chosen by now. */
static int record_init(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *address;
    if (Py_TYPE(self)->tp_init == record_init)
        return 0;
    return PyArg_UnpackTuple(arguments, "__init__", 0, 1, &address) && set_fields(self, keywords)
               ? 0
               : -1;
}

/* There is no tp_clear: every cycle passes through the dict of pins, which has one. */
static int record_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct record *)self)->root);
    Py_VISIT(((struct record *)self)->pins);
    return 0;
}

static void record_dealloc(PyObject *self)
{
    struct record *record = (struct record *)self;
    PyObject_GC_UnTrack(self);
    exposed_remove(record);
    Py_XDECREF(record->root);
    Py_XDECREF(record->pins);
    PyMem_Free(record->allocation);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *describe_field(PyObject *self, const struct field *field)
{
    /* In a union a pointer may be another member's bytes, so it is never followed here. */
    bool follows = field->type->kind == KIND_LIST || field->type->kind == KIND_STRING;
    PyObject *value =
        follows ? integer_from_c(field->type, ((struct record *)self)->data + field->offset)
                : field_get(self, (void *)field);
    PyObject *text = value ? PyUnicode_FromFormat("%s=%R", field->name, value) : NULL;
    Py_XDECREF(value);
    return text;
}

static PyObject *describe_fields(PyObject *self, const struct type *type)
{
    PyObject *parts = PyTuple_New(type->count);
    for (uint32_t i = 0; parts && i < type->count; i++) {
        PyObject *part = describe_field(self, &type->fields[i]);
        if (part)
            PyTuple_SET_ITEM(parts, i, part);
        else
            Py_CLEAR(parts);
    }
    PyObject *comma = parts ? PyUnicode_FromString(", ") : NULL;
    PyObject *text = comma ? PyUnicode_Join(comma, parts) : NULL;
    Py_XDECREF(parts);
    Py_XDECREF(comma);
    return text;
}

static PyObject *record_repr(PyObject *self)
{
    const struct type *type = ((struct record *)self)->type;
    if (Py_IS_TYPE(self, &record_class))
        return PyUnicode_FromFormat("<array at %p>", ((struct record *)self)->data);
    int nested = Py_ReprEnter(self);
    if (nested)
        return nested > 0 ? PyUnicode_FromString("...") : NULL;
    PyObject *fields = describe_fields(self, type);
    Py_ReprLeave(self);
    PyObject *text = fields ? PyUnicode_FromFormat("%s(%U)", short_name(type), fields) : NULL;
    Py_XDECREF(fields);
    return text;
}

static int record_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    struct record *record = (struct record *)self;
    view->obj = NULL;
    return exposed_add(record)
               ? PyBuffer_FillInfo(view, self, record->data, (Py_ssize_t)record->size, 0, flags)
               : -1;
}

static PyObject *record_get_pointer(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct record *record = (struct record *)self;
    return exposed_add(record) ? PyLong_FromVoidPtr(record->data) : NULL;
}

static PyMethodDef methods[] = {
    {"getPtr", record_get_pointer, METH_NOARGS, "The address of the C struct."},
    {"__copy__", record_copy, METH_NOARGS, NULL},
    {"__deepcopy__", record_copy, METH_O, NULL},
    {"__reduce__", record_reduce, METH_NOARGS, NULL},
    {"__setstate__", record_set_state, METH_VARARGS, NULL},
    {0},
};

static PyBufferProcs as_buffer = {.bf_getbuffer = record_get_buffer};

PyTypeObject record_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim.Record",
    .tp_doc = "A C struct or union. It starts zeroed, and keywords set its fields.",
    .tp_basicsize = sizeof(struct record),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = record_construct,
    .tp_init = record_init,
    .tp_traverse = record_traverse,
    .tp_dealloc = record_dealloc,
    .tp_repr = record_repr,
    .tp_as_buffer = &as_buffer,
    .tp_methods = methods,
};
