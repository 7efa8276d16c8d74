/* The base of the classes that wrap one integer or pointer, such as a stream or a device. */
#include "values/handle.h"

#include "base/errors.h"
#include "base/lazy.h"
#include "base/number.h"
#include "owned/owned.h"
#include "values/extent.h"
#include "values/scratch.h"

#include <string.h>

static struct handle *allocate(PyTypeObject *class, struct type *type)
{
    struct handle *handle = class->tp_flags & Py_TPFLAGS_HEAPTYPE
                                ? (struct handle *)class->tp_alloc(class, 0)
                                : PyObject_New(struct handle, class);
    if (handle) {
        handle->type = type;
        handle->where = &handle->value;
        handle->value = 0;
        handle->kept = handle->whole = NULL;
    }
    return handle;
}

static PyObject *handle_as_stream(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return Py_BuildValue("iN", 0, PyNumber_Long(self));
}

static PyMethodDef *methods_of(const struct type *type)
{
    static PyMethodDef of_stream[] = {
        {"__cuda_stream__", handle_as_stream, METH_NOARGS, "(0, the handle)"}, {0}};
    return type->protocol == PROTOCOL_STREAM ? of_stream : NULL;
}

PyTypeObject *handle_class_of(struct type *type)
{
    PyTypeObject *class = atomic_load(&type->made);
    if (class)
        return class;
    PyTypeObject *base = type->base ? handle_class_of(type->base) : &handle_class;
    return base ? lazy_class(type, base, NULL, methods_of(type)) : NULL;
}

PyObject *handle_from_c(struct type *type, const void *from)
{
    PyTypeObject *class = handle_class_of(type);
    struct handle *handle = class ? allocate(class, type) : NULL;
    if (handle)
        handle->value = (uint64_t)integer_load(type, from);
    return (PyObject *)handle;
}

void handle_set_whole(PyObject *handle, PyObject *given)
{
    if (PyObject_TypeCheck(given, &handle_class))
        ((struct handle *)handle)->whole = Py_XNewRef(((struct handle *)given)->whole);
    else if (Py_IS_TYPE(given, &owned_class))
        ((struct handle *)handle)->whole = Py_NewRef(given);
}

static bool accepts(const struct type *wanted, const struct type *given)
{
    wanted = handle_family(wanted);
    given = handle_family(given);
    return wanted == given || wanted->element == given || wanted->protocol == PROTOCOL_NUMBER ||
           given->protocol == PROTOCOL_NUMBER;
}

/* Consumes `method`. */
static bool stream_to_c(PyObject *method, void *to)
{
    PyObject *pair = PyObject_CallNoArgs(method);
    PyObject *item = pair ? PySequence_GetItem(pair, 1) : NULL;
    bool done = (item && integer_to_c(sizeof(void *), false, item, to)) ||
                error_in_protocol("__cuda_stream__");
    Py_DECREF(method);
    Py_XDECREF(pair);
    Py_XDECREF(item);
    return done;
}

static bool foreign_to_c(const struct type *type, PyObject *value, void *to,
                         struct scratch *scratch)
{
    /* Its owner may free the object as soon as nothing refers to it. */
    if (scratch->lasting && !scratch_keep(scratch, value))
        return false;
    PyObject *method =
        type->protocol == PROTOCOL_STREAM ? protocol_of(value, "__cuda_stream__") : NULL;
    if (method || PyErr_Occurred())
        return method && stream_to_c(method, to);
    PyObject *interface =
        type->protocol == PROTOCOL_DEVICE_MEMORY ? device_interface_of(value) : NULL;
    if (interface || PyErr_Occurred()) {
        bool done = interface && device_array_to_c(interface, to, scratch);
        Py_XDECREF(interface);
        return done;
    }
    if (integer_like(value) || type->protocol == PROTOCOL_NUMBER ||
        (!type->is_pointer && real_like(value)))
        return number_to_c(type->size, type->is_signed, value, to);
    if (type->callback && PyCallable_Check(value) && PyObject_CheckBuffer(value)) {
        /* A ctypes function, whose bytes are its address. */
        const Py_buffer *view = scratch_view(scratch, value);
        if (!view)
            return false;
        if (view->len == type->size) {
            memcpy(to, view->buf, type->size);
            return true;
        }
    }
    return error_expected(type->callback ? "a callable or an address" : short_name(type), value);
}

bool error_whole_released(const struct handle *handle)
{
    PyErr_Format(PyExc_ValueError, "%R belongs to %R, which was released", handle,
                 ((struct owned *)handle->whole)->handle);
    return false;
}

bool handle_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch)
{
    if (Py_IS_TYPE(value, &owned_class)) {
        if (!scratch_hold(scratch, value))
            return false;
        if (owned_is_readonly(value) && type->protocol == PROTOCOL_DEVICE_MEMORY &&
            !read_only_note(scratch, to))
            return false;
        value = ((struct owned *)value)->handle;
    }
    if (PyLong_Check(value))
        return integer_to_c(type->size, type->is_signed, value, to);
    if (value == Py_None) {
        memset(to, 0, type->size);
        return true;
    }
    if (!PyObject_TypeCheck(value, &handle_class))
        return foreign_to_c(type, value, to, scratch);

    const struct handle *handle = (struct handle *)value;
    if (!accepts(type, handle->type))
        return error_expected(short_name(type), value);
    if (whole_was_released(handle))
        return error_whole_released(handle);
    /* The handle, since a call would refuse an Owned that has merely been disowned. */
    if (handle->whole && scratch->lasting && !scratch_keep(scratch, value))
        return false;
    if (type->size != 8 || handle->type->size != 8)
        return integer_to_c(type->size, type->is_signed, value, to);
    memcpy(to, handle->where, 8);
    return true;
}

static PyObject *handle_new(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"init_value", "_ptr", NULL};
    PyObject *value = Py_None, *address = NULL;
    struct type *type = class_type(class, &handle_class);
    if (!type || !PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO", names, &value, &address))
        return NULL;
    struct handle *handle = allocate(class, type);
    if (!handle)
        return NULL;

    /* Wrapping is an explicit cast, so any other handle will do. */
    bool is_ours = PyObject_TypeCheck(value, &handle_class) || Py_IS_TYPE(value, &owned_class);
    struct type any = {.name = type->name,
                       .protocol = is_ours ? PROTOCOL_NUMBER : type->protocol,
                       .is_signed = type->is_signed,
                       .is_pointer = type->is_pointer,
                       .size = type->size,
                       .callback = type->callback};
    void *where = NULL;
    struct scratch scratch;
    scratch_open(&scratch, false);
    bool done = (handle_to_c(&any, value, &handle->value, &scratch) ||
                 error_at("%s() argument 'init_value'", short_name(type))) &&
                (!address || integer_to_c(sizeof where, false, address, (void *)&where) ||
                 error_at("%s() argument '_ptr'", short_name(type)));
    scratch_close(&scratch);
    if (where)
        handle->where = where;
    if (done && where && handle->value && !type->is_pointer)
        memcpy(where, &handle->value, type->size);
    if (done && PyObject_TypeCheck(value, &handle_class))
        handle_set_whole((PyObject *)handle, value);
    if (!done)
        Py_CLEAR(handle);
    return (PyObject *)handle;
}

/* For a subclass that passes its arguments up. handle_new has had them. */
static int handle_init(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments),
                       PyObject *Py_UNUSED(keywords))
{
    return 0;
}

static void handle_dealloc(PyObject *self)
{
    Py_XDECREF(((struct handle *)self)->kept);
    Py_XDECREF(((struct handle *)self)->whole);
    Py_TYPE(self)->tp_free(self);
}

static int64_t value_of(PyObject *self)
{
    const struct handle *handle = (struct handle *)self;
    return integer_load(handle->type, handle->where);
}

static PyObject *handle_int(PyObject *self)
{
    const struct handle *handle = (struct handle *)self;
    return integer_from_c(handle->type, handle->where);
}

static PyObject *handle_repr(PyObject *self)
{
    const struct type *type = ((struct handle *)self)->type;
    PyObject *integer = handle_int(self);
    PyObject *digits = integer ? PyNumber_ToBase(integer, type->is_pointer ? 16 : 10) : NULL;
    PyObject *text = digits ? PyUnicode_FromFormat("<%s %U>", short_name(type), digits) : NULL;
    Py_XDECREF(integer);
    Py_XDECREF(digits);
    return text;
}

static Py_hash_t handle_hash(PyObject *self)
{
    Py_hash_t hash = value_of(self);
    return hash == -1 ? -2 : hash;
}

static PyObject *handle_compare(PyObject *self, PyObject *other, int operation)
{
    if ((operation != Py_EQ && operation != Py_NE) || !PyObject_TypeCheck(other, &handle_class) ||
        handle_family(((struct handle *)self)->type) !=
            handle_family(((struct handle *)other)->type))
        Py_RETURN_NOTIMPLEMENTED;
    return PyBool_FromLong((value_of(self) == value_of(other)) == (operation == Py_EQ));
}

static PyObject *handle_get_pointer(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyLong_FromVoidPtr(((struct handle *)self)->where);
}

static PyObject *handle_reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return Py_BuildValue("O(N)", Py_TYPE(self), handle_int(self));
}

/* Unlike a pickle, a copy keeps alive what the original does. */
static PyObject *handle_copy(PyObject *self, PyObject *Py_UNUSED(memo))
{
    const struct handle *handle = (struct handle *)self;
    PyObject *copy = PyObject_CallFunction((PyObject *)Py_TYPE(self), "N", handle_int(self));
    if (copy && PyObject_TypeCheck(copy, &handle_class)) {
        Py_XSETREF(((struct handle *)copy)->kept, Py_XNewRef(handle->kept));
        Py_XSETREF(((struct handle *)copy)->whole, Py_XNewRef(handle->whole));
    }
    return copy;
}

static PyMethodDef methods[] = {
    {"getPtr", handle_get_pointer, METH_NOARGS, "The address at which the value is stored."},
    {"__copy__", handle_copy, METH_NOARGS, NULL},
    {"__deepcopy__", handle_copy, METH_O, NULL},
    {"__reduce__", handle_reduce, METH_NOARGS, NULL},
    {0},
};

static PyNumberMethods as_number = {.nb_int = handle_int, .nb_index = handle_int};

PyTypeObject handle_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim.Handle",
    .tp_doc = "An integer or pointer with a type of its own. It frees nothing.",
    .tp_basicsize = sizeof(struct handle),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = handle_new,
    .tp_init = handle_init,
    .tp_dealloc = handle_dealloc,
    .tp_repr = handle_repr,
    .tp_hash = handle_hash,
    .tp_richcompare = handle_compare,
    .tp_as_number = &as_number,
    .tp_methods = methods,
};
