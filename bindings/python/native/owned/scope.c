/* `with owned.scope():` holds the object, and makes its context current on this thread. */
#include "owned/scope.h"

#include "owned/hold.h"

struct scope {
    PyObject ob_base;
    PyObject *owned;
    atomic_ulong thread; /* who entered, or 0; only that thread touches `entered` */
    cushim_scope entered;
};

PyObject *scope_new(PyObject *owned, PyObject *Py_UNUSED(unused))
{
    struct scope *scope = (struct scope *)PyType_GenericAlloc(&scope_class, 0);
    if (scope)
        scope->owned = Py_NewRef(owned);
    return (PyObject *)scope;
}

static PyObject *scope_enter(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct scope *scope = (struct scope *)self;
    unsigned long nobody = 0;
    if (!atomic_compare_exchange_strong(&scope->thread, &nobody, PyThread_get_thread_ident()))
        return PyErr_Format(PyExc_RuntimeError, "this scope is in use: call scope() for another");
    if (owned_enter(scope->owned, 0, &scope->entered))
        return Py_NewRef(scope->owned);
    atomic_store(&scope->thread, 0);
    return NULL;
}

static bool leave(struct scope *scope)
{
    if (atomic_load(&scope->thread) != PyThread_get_thread_ident())
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    cushim_leave(&scope->entered);
    PyEval_RestoreThread(thread);
    atomic_store(&scope->thread, 0);
    return true;
}

static PyObject *scope_exit(PyObject *self, PyObject *Py_UNUSED(arguments))
{
    if (!leave((struct scope *)self))
        return PyErr_Format(PyExc_RuntimeError, "this thread did not enter the scope");
    Py_RETURN_NONE;
}

/* A scope that was never left keeps its hold: the collector runs at no fit time to pop a context.
 */
static void scope_dealloc(PyObject *self)
{
    Py_DECREF(((struct scope *)self)->owned);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"__enter__", scope_enter, METH_NOARGS, NULL},
    {"__exit__", scope_exit, METH_VARARGS, NULL},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {0},
};

PyTypeObject scope_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim.Scope",
    .tp_doc = "What Owned.scope() returns.",
    .tp_basicsize = sizeof(struct scope),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = scope_dealloc,
    .tp_methods = methods,
};
