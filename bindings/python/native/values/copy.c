/* Copying and pickling records.
 *
 * A copy has memory of its own, and pins what the original does. A deep copy also duplicates the
 * arrays behind its list fields, which are the record's own. Buffers, owned objects and callbacks
 * stand for something outside it, so those stay shared. */
#include "base/lazy.h"
#include "values/value.h"

#include <string.h>

static struct record *duplicate(struct record *record, bool is_deep);

static bool duplicate_list(struct record *record, char *at, struct pin pin, PyObject *value)
{
    if (pin.is_object || !PyObject_TypeCheck(value, &record_class))
        return true;
    if (Py_EnterRecursiveCall(" while copying a struct"))
        return false;
    struct record *array = duplicate((struct record *)value, true);
    Py_LeaveRecursiveCall();
    if (array && pin.stored)
        pin.stored = (uintptr_t)array->data;
    bool done = array && pin_store(record, at, pin, (PyObject *)array);
    Py_XDECREF(array);
    return done;
}

static struct record *duplicate(struct record *record, bool is_deep)
{
    struct record *copy = record_like(record);
    if (copy &&
        !(pins_copy(copy, copy->data, record) && (!is_deep || pins_each(copy, duplicate_list))))
        Py_CLEAR(copy);
    return copy;
}

/* Those of a subclass's instance: None, a dict, or either of these paired with a dict of slots. */
static PyObject *attributes_of(PyObject *self)
{
    if (!(Py_TYPE(self)->tp_flags & Py_TPFLAGS_HEAPTYPE))
        Py_RETURN_NONE;
    return PyObject_CallMethod((PyObject *)&PyBaseObject_Type, "__getstate__", "O", self);
}

static bool set_attributes(PyObject *self, PyObject *attributes)
{
    PyObject *slots = NULL, *name, *value;
    if (PyTuple_Check(attributes) &&
        !PyArg_ParseTuple(attributes, "OO!:__setstate__", &attributes, &PyDict_Type, &slots))
        return false;
    for (Py_ssize_t at = 0; slots && PyDict_Next(slots, &at, &name, &value);)
        if (PyObject_GenericSetAttr(self, name, value) != 0)
            return false;
    if (attributes == Py_None)
        return true;
    PyObject *own = PyObject_GetAttrString(self, "__dict__");
    bool done = own && PyDict_Update(own, attributes) == 0;
    Py_XDECREF(own);
    return done;
}

/* Consumes `attributes`, which may refer to `self`. */
static PyObject *copy_deeply(PyObject *attributes, PyObject *self, PyObject *copy, PyObject *memo)
{
    PyObject *key = PyLong_FromVoidPtr(self);
    PyObject *module =
        key && PyObject_SetItem(memo, key, copy) == 0 ? PyImport_ImportModule("copy") : NULL;
    PyObject *copied =
        module ? PyObject_CallMethod(module, "deepcopy", "OO", attributes, memo) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(module);
    Py_DECREF(attributes);
    return copied;
}

PyObject *record_copy(PyObject *self, PyObject *memo)
{
    PyObject *copy = (PyObject *)duplicate((struct record *)self, memo != NULL);
    PyObject *attributes = copy ? attributes_of(self) : NULL;
    if (memo && attributes && attributes != Py_None)
        attributes = copy_deeply(attributes, self, copy, memo);
    if (!attributes || !set_attributes(copy, attributes))
        Py_CLEAR(copy);
    Py_XDECREF(attributes);
    return copy;
}

/* Whether a value of the type may mean something only in this process. */
static bool is_local(const struct type *type)
{
    switch (type->kind) {
    case KIND_RECORD:
        for (uint32_t i = 0; i < type->count; i++)
            if (is_local(type->fields[i].type))
                return true;
        return false;
    case KIND_ARRAY:
        return is_local(type->element);
    case KIND_HANDLE:
        return type->size == sizeof(void *) && type->protocol != PROTOCOL_NUMBER;
    default:
        return type->kind == KIND_ADDRESS || type->kind == KIND_STRING || type->kind == KIND_LIST ||
               type->kind == KIND_ARGUMENTS;
    }
}

static bool can_travel(const struct type *type)
{
    for (uint32_t i = 0; type->kind == KIND_RECORD && i < type->count; i++) {
        if (is_local(type->fields[i].type)) {
            PyErr_Format(PyExc_TypeError,
                         "cannot pickle %s: its field '%s' holds a pointer or a handle",
                         short_name(type), type->fields[i].name);
            return false;
        }
    }
    return true;
}

PyObject *record_reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const struct record *record = (struct record *)self;
    PyObject *module = can_travel(record->type) ? PyImport_ImportModule("copyreg") : NULL;
    PyObject *make = module ? PyObject_GetAttrString(module, "__newobj__") : NULL;
    Py_XDECREF(module);
    return make ? Py_BuildValue("N(O)(y#N)", make, Py_TYPE(self), record->data,
                                (Py_ssize_t)record->size, attributes_of(self))
                : NULL;
}

PyObject *record_set_state(PyObject *self, PyObject *arguments)
{
    const struct record *record = (struct record *)self;
    PyObject *bytes, *attributes;
    if (!can_travel(record->type) ||
        !PyArg_ParseTuple(arguments, "(SO):__setstate__", &bytes, &attributes))
        return NULL;
    if ((size_t)PyBytes_GET_SIZE(bytes) != record->size)
        return PyErr_Format(PyExc_ValueError, "cannot unpickle %s: expected %zu bytes, got %zd",
                            short_name(record->type), record->size, PyBytes_GET_SIZE(bytes));
    memcpy(record->data, PyBytes_AS_STRING(bytes), record->size);
    return set_attributes(self, attributes) ? Py_NewRef(Py_None) : NULL;
}
