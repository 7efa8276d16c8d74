/* Classes are made on first use, which keeps the import short.
 *
 * Making one runs Python code, so no lock may be held meanwhile. Threads that race each make their
 * own, one compare-and-swap picks the winner, and all of them use that. A published class is
 * complete, never changes and is never freed. */
#include "native.h"

#include <string.h>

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

static PyTypeObject *make_class(struct type *type)
{
    struct class *class = PyMem_RawMalloc(sizeof *class);
    if (!class)
        return (PyTypeObject *)PyErr_NoMemory();
    *class = (struct class){
        .python = {.ob_base = STATIC_CLASS,
                   .tp_name = type->name,
                   .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   .tp_base = type->kind == KIND_RECORD ? &record_class : &handle_class},
        .type = type,
    };
    if (type->kind == KIND_RECORD && !(class->python.tp_getset = field_accessors(type))) {
        PyMem_RawFree(class);
        return NULL;
    }
    /* Not freed on failure: a class that is half ready may already be referred to. */
    return PyType_Ready(&class->python) == 0 ? lazy_publish(type, class) : NULL;
}

PyTypeObject *class_of(struct type *type)
{
    if (type->kind == KIND_ENUM)
        return enum_class(type);
    PyTypeObject *class = atomic_load(&type->made);
    return class ? class : make_class(type);
}

struct type *class_type(PyTypeObject *class)
{
    PyTypeObject *ours = class;
    while (ours->tp_flags & Py_TPFLAGS_HEAPTYPE)
        ours = ours->tp_base;
    if (ours->tp_base == &handle_class || ours->tp_base == &record_class)
        return ((struct class *)ours)->type;
    PyErr_Format(PyExc_TypeError, "cannot create '%s' instances", class->tp_name);
    return NULL;
}

const char *short_name(const struct type *type)
{
    const char *dot = strrchr(type->name, '.');
    return dot ? dot + 1 : type->name;
}
