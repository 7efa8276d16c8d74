/* A call's scratch lives on its stack, and touches the heap only for large or unusual arguments.
 * A lasting one puts everything in Python objects, which a record or handle then keeps. */
#include "values/scratch.h"

#include "owned/hold.h"

#include <string.h>

struct cleanup {
    struct cleanup *next;
    bool is_view;
    union {
        Py_buffer view;
        cushim_scope hold;
    };
};

void scratch_close(struct scratch *scratch)
{
    for (struct cleanup *cleanup = scratch->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->is_view)
            PyBuffer_Release(&cleanup->view);
        else
            cushim_leave(&cleanup->hold);
    }
    Py_XDECREF(scratch->kept);
    Py_XDECREF(scratch->lent);
}

static bool append(PyObject **list, PyObject *object)
{
    return (*list || (*list = PyList_New(0))) && PyList_Append(*list, object) == 0;
}

bool scratch_keep(struct scratch *scratch, PyObject *object)
{
    return append(&scratch->kept, object);
}

bool scratch_lend(struct scratch *scratch, PyObject *view)
{
    return append(&scratch->lent, view);
}

static void free_capsule(PyObject *capsule)
{
    PyMem_Free(PyCapsule_GetPointer(capsule, NULL));
}

static char *take_from_heap(struct scratch *scratch, size_t size)
{
    char *memory = PyMem_Calloc(1, size);
    if (!memory) {
        PyErr_Format(PyExc_MemoryError, "cannot allocate %zu bytes", size);
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(memory, NULL, free_capsule);
    if (!capsule) {
        PyMem_Free(memory);
        return NULL;
    }
    bool kept = scratch_keep(scratch, capsule);
    Py_DECREF(capsule);
    return kept ? memory : NULL;
}

void *scratch_take(struct scratch *scratch, size_t count, size_t size, size_t align)
{
    if (size && count > (PY_SSIZE_T_MAX - align) / size) {
        PyErr_Format(PyExc_MemoryError, "cannot allocate %zu items", count);
        return NULL;
    }
    size_t padded = count * size + align;
    char *memory = scratch->space + scratch->used;
    if (!scratch->lasting && padded <= sizeof scratch->space - scratch->used) {
        scratch->used += padded;
        memset(memory, 0, padded);
    } else if (!(memory = take_from_heap(scratch, padded))) {
        return NULL;
    }
    return memory + (-(uintptr_t)memory & (align - 1));
}

static struct cleanup *take_cleanup(struct scratch *scratch)
{
    return scratch_take(scratch, 1, sizeof(struct cleanup), _Alignof(struct cleanup));
}

static const Py_buffer *view_in(PyObject **list, PyObject *object)
{
    PyObject *view = PyMemoryView_FromObject(object);
    bool kept = view && append(list, view);
    Py_XDECREF(view);
    return kept ? PyMemoryView_GET_BUFFER(view) : NULL;
}

static const Py_buffer *passing_view(struct scratch *scratch, PyObject *object)
{
    struct cleanup *cleanup = take_cleanup(scratch);
    if (!cleanup || PyObject_GetBuffer(object, &cleanup->view, PyBUF_STRIDES) != 0)
        return NULL;
    cleanup->is_view = true;
    cleanup->next = scratch->cleanup;
    scratch->cleanup = cleanup;
    return &cleanup->view;
}

static const Py_buffer *if_contiguous(const Py_buffer *view)
{
    if (view && !PyBuffer_IsContiguous(view, 'A')) {
        PyErr_SetString(PyExc_ValueError, "the buffer is not contiguous");
        return NULL;
    }
    return view;
}

const Py_buffer *scratch_view(struct scratch *scratch, PyObject *object)
{
    return if_contiguous(scratch->lasting ? view_in(&scratch->kept, object)
                                          : passing_view(scratch, object));
}

const Py_buffer *scratch_address(struct scratch *scratch, PyObject *object)
{
    return scratch->lends ? if_contiguous(view_in(&scratch->lent, object))
                          : scratch_view(scratch, object);
}

bool scratch_hold(struct scratch *scratch, PyObject *owned)
{
    /* A lasting hold would keep release() from working. Each call takes its own: see pins.c. */
    if (scratch->lasting) {
        cushim_scope hold = {0};
        bool alive = owned_enter(owned, CUSHIM_HOLD_ONLY, &hold);
        cushim_leave(&hold);
        return alive && scratch_keep(scratch, owned);
    }
    struct cleanup *cleanup = take_cleanup(scratch);
    if (!cleanup || !owned_enter(owned, CUSHIM_HOLD_ONLY, &cleanup->hold))
        return false;
    cleanup->next = scratch->cleanup;
    scratch->cleanup = cleanup;
    return true;
}
