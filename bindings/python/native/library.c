/* The names of one library's module. Each is made when it is first asked for, and stored in the
 * module with setdefault, so threads that race all get the same object. */
#include "library.h"

#include "base/errors.h"
#include "base/lazy.h"
#include "base/members.h"
#include "calls/binding.h"
#include "calls/shim.h"
#include "values/enum.h"
#include "values/handle.h"
#include "values/value.h"

#include <string.h>

struct library_object {
    PyObject ob_base;
    struct library *library;
    PyObject *globals, *module_name;
    bool raises;
};

static struct library *library_of(PyObject *self)
{
    return ((struct library_object *)self)->library;
}

static bool append_name(PyObject *list, const char *name)
{
    PyObject *text = PyUnicode_FromString(name);
    bool done = text && PyList_Append(list, text) == 0;
    Py_XDECREF(text);
    return done;
}

static PyObject *library_names(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const struct library *library = library_of(self);
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && i < library->member_count; i++)
        if (!append_name(names, library->members[i].name))
            Py_CLEAR(names);
    for (const struct constant *constant = library->constants; names && constant->name; constant++)
        if (!append_name(names, constant->name))
            Py_CLEAR(names);
    for (const struct written *written = library->written; names && written->name; written++)
        if (!append_name(names, written->name))
            Py_CLEAR(names);
    return names;
}

static PyObject *library_dir(PyObject *self, PyObject *Py_UNUSED(unused))
{
    PyObject *names = library_names(self, NULL);
    PyObject *present = names ? PySet_New(((struct library_object *)self)->globals) : NULL;
    PyObject *all = present ? PyObject_CallMethod(present, "union", "O", names) : NULL;
    Py_XDECREF(names);
    Py_XDECREF(present);
    return all;
}

static PyTypeObject *class_of(struct type *type)
{
    return type->kind == KIND_ENUM     ? enum_class(type)
           : type->kind == KIND_RECORD ? record_class_of(type)
                                       : handle_class_of(type);
}

static PyObject *import_written(const struct written *written)
{
    PyObject *module = PyImport_ImportModule(written->module);
    PyObject *value = module ? PyObject_GetAttrString(module, written->name) : NULL;
    Py_XDECREF(module);
    return value;
}

static PyObject *make(PyObject *self, const char *name)
{
    const struct library_object *object = (struct library_object *)self;
    struct library *library = object->library;
    const struct member *member = member_named(library, name);
    if (member)
        return member->function ? binding_new(library, member, object->module_name, object->raises)
                                : Py_XNewRef((PyObject *)class_of(member->type));
    for (const struct constant *constant = library->constants; constant->name; constant++)
        if (strcmp(constant->name, name) == 0)
            return PyLong_FromLongLong(constant->value);
    for (const struct written *written = library->written; written->name; written++)
        if (strcmp(written->name, name) == 0)
            return import_written(written);
    if (strcmp(name, "__all__") == 0)
        return library_names(self, NULL);
    for (const struct unbound *unbound = library->unbound; unbound->name; unbound++)
        if (strcmp(unbound->name, name) == 0)
            return PyErr_Format(PyExc_AttributeError, "%S.%s is not bound: %s", object->module_name,
                                name, unbound->reason);
    return PyErr_Format(PyExc_AttributeError, "module '%S' has no attribute '%s'",
                        object->module_name, name);
}

static PyObject *library_lookup(PyObject *self, PyObject *name)
{
    const char *text = PyUnicode_AsUTF8(name);
    PyObject *made = text ? make(self, text) : NULL;
    if (!made)
        return NULL;
    PyObject *globals = ((struct library_object *)self)->globals;
    PyObject *winner = PyObject_CallMethod(globals, "setdefault", "OO", name, made);
    Py_DECREF(made);
    return winner;
}

/* Detached, because the first question loads the library. */
static bool has(const struct library *library, const char *name)
{
    PyThreadState *thread = PyEval_SaveThread();
    bool found = library->has(name);
    PyEval_RestoreThread(thread);
    return found;
}

static PyObject *library_has(PyObject *self, PyObject *arguments)
{
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s:has_function", &name))
        return NULL;
    return PyBool_FromLong(has(library_of(self), name));
}

static PyObject *library_pointers(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct library *library = library_of(self);
    PyObject *pointers = PyDict_New();
    for (size_t i = 0; pointers && i < library->member_count; i++) {
        const struct member *member = &library->members[i];
        if (!member->function || member->owned)
            continue;
        any_function shim = call_shim(library, &member->function->plain);
        PyObject *address =
            PyLong_FromSize_t(has(library, member->function->name) ? (uintptr_t)shim : 0);
        if (!address || PyDict_SetItemString(pointers, member->name, address) != 0)
            Py_CLEAR(pointers);
        Py_XDECREF(address);
    }
    return pointers;
}

static PyObject *library_load(PyObject *self, PyObject *arguments)
{
    PyObject *given = Py_None, *path = NULL;
    if (!PyArg_ParseTuple(arguments, "|O:load_library", &given) ||
        (given != Py_None && !PyUnicode_FSConverter(given, (void *)&path)))
        return NULL;
    const char *text = path ? PyBytes_AS_STRING(path) : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    cushim_status status = library_of(self)->load(text);
    PyEval_RestoreThread(thread);
    Py_XDECREF(path);
    return status == CUSHIM_OK ? Py_NewRef(Py_None) : error_from_runtime(status);
}

static PyObject *library_unbound(PyObject *self, PyObject *Py_UNUSED(unused))
{
    PyObject *reasons = PyDict_New();
    for (const struct unbound *entry = library_of(self)->unbound; reasons && entry->name; entry++) {
        PyObject *reason = PyUnicode_FromString(entry->reason);
        if (!reason || PyDict_SetItemString(reasons, entry->name, reason) != 0)
            Py_CLEAR(reasons);
        Py_XDECREF(reason);
    }
    return reasons;
}

static PyObject *library_sizeof(PyObject *Py_UNUSED(self), PyObject *given)
{
    PyTypeObject *class = PyType_Check(given) ? (PyTypeObject *)given : NULL;
    PyTypeObject *base =
        class && PyType_IsSubtype(class, &record_class) ? &record_class : &handle_class;
    if (!class || class == base || !PyType_IsSubtype(class, base))
        return PyErr_Format(PyExc_TypeError, "%R is not the class of a struct or handle", given);
    const struct type *type = class_type(class, base);
    return type ? PyLong_FromSize_t(type->size) : NULL;
}

static void library_dealloc(PyObject *self)
{
    Py_DECREF(((struct library_object *)self)->globals);
    Py_XDECREF(((struct library_object *)self)->module_name);
    Py_TYPE(self)->tp_free(self);
}

/* What every module starts with. */
static PyMethodDef methods[] = {
    {"__getattr__", library_lookup, METH_O, NULL},
    {"__dir__", library_dir, METH_NOARGS, NULL},
    {"load_library", library_load, METH_VARARGS,
     "load_library(path=None, /)\n--\n\nLoads the library now, or raises cushim.Error."},
    {"has_function", library_has, METH_VARARGS,
     "has_function(name, /)\n--\n\nWhether the installed library has this function."},
    {"function_pointers", library_pointers, METH_NOARGS,
     "The address of each function's shim, by name; 0 where the library lacks the function."},
    {"sizeof", library_sizeof, METH_O,
     "sizeof(objType, /)\n--\n\nThe size in C of a struct's or handle's class."},
    {"unbound_functions", library_unbound, METH_NOARGS,
     "The header's functions that the module lacks, each with the reason."},
    {0},
};

static PyObject *library_reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return reduce_to_module(((struct library_object *)self)->module_name);
}

static PyMethodDef own_methods[] = {{"__reduce__", library_reduce, METH_NOARGS, NULL}, {0}};

PyTypeObject library_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim._native.Library",
    .tp_basicsize = sizeof(struct library_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = library_dealloc,
    .tp_methods = own_methods,
};

bool library_open(struct library *library, PyObject *globals, bool raises)
{
    struct library_object *object = PyObject_New(struct library_object, &library_class);
    if (!object)
        return false;
    object->library = library;
    object->globals = Py_NewRef(globals);
    object->module_name = PyMapping_GetItemString(globals, "__name__");
    object->raises = raises;
    bool done = object->module_name != NULL;
    for (PyMethodDef *method = methods; done && method->ml_name; method++) {
        PyObject *function = PyCFunction_NewEx(method, (PyObject *)object, object->module_name);
        done = function && PyDict_SetItemString(globals, method->ml_name, function) == 0;
        Py_XDECREF(function);
    }
    Py_DECREF(object);
    return done;
}
