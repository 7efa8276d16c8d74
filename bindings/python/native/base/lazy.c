/* Classes are made on first use, which keeps the import short.
 *
 * Making one runs Python code, so no lock may be held meanwhile. Threads that race each make their
 * own, one compare-and-swap picks the winner, and all of them use that. A published class is
 * complete, never changes and is never freed. */
#include "base/lazy.h"

#include <string.h>

/* A class that knows its C type. Like a static class, it lives for ever. */
struct typed_class {
    PyTypeObject python;
    struct type *type;
};

void *lazy_publish(struct type *type, void *made)
{
    void *winner = NULL;
    return atomic_compare_exchange_strong(&type->made, &winner, made) ? made : winner;
}

PyObject *lazy_share(PyObject *object)
{
#ifdef Py_GIL_DISABLED
    /* Threads would fight over the reference count. One this large makes the object immortal. */
    if (object)
        Py_SET_REFCNT(object, (Py_ssize_t)UINT32_MAX + 1);
#endif
    return object;
}

PyTypeObject *lazy_class(struct type *type, PyTypeObject *base, PyGetSetDef *accessors,
                         PyMethodDef *methods)
{
    struct typed_class *class = PyMem_RawMalloc(sizeof *class);
    if (!class) {
        PyMem_RawFree(accessors);
        return (PyTypeObject *)PyErr_NoMemory();
    }
    *class = (struct typed_class){
        .python = {.ob_base = STATIC_CLASS,
                   .tp_name = type->name,
                   .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   .tp_base = base,
                   .tp_getset = accessors,
                   .tp_methods = methods},
        .type = type,
    };
    /* Not freed on failure: a class that is half ready may already be referred to. */
    return PyType_Ready(&class->python) == 0 ? lazy_publish(type, class) : NULL;
}

struct type *class_type(PyTypeObject *class, const PyTypeObject *base)
{
    PyTypeObject *ours = class;
    while (ours->tp_flags & Py_TPFLAGS_HEAPTYPE)
        ours = ours->tp_base;
    if (ours != base && PyType_IsSubtype(ours, (PyTypeObject *)base))
        return ((struct typed_class *)ours)->type;
    PyErr_Format(PyExc_TypeError, "cannot create '%s' instances", class->tp_name);
    return NULL;
}

const char *short_name(const struct type *type)
{
    const char *dot = strrchr(type->name, '.');
    return dot ? dot + 1 : type->name;
}
