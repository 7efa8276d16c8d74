/* The class cushim._native.Share, on which every export rests. The runtime knows what is memory,
 * how large it is and of what kind, so this serves the objects of any library. */
#include "owned/share.h"

#include "base/errors.h"
#include "base/interpreter.h"
#include "owned/owned.h"

#include <stdlib.h>
#include <string.h>

enum { ENDING_LOOKS = 2000, ENDING_LOOK_US = 1000 };

struct share_object {
    PyObject ob_base;
    struct share *share;
};

static bool host_can_use(const char *kind)
{
    return kind && (strcmp(kind, "pinned") == 0 || strcmp(kind, "registered") == 0 ||
                    strcmp(kind, "managed") == 0);
}

/* A mapping starts where its reservation does, so the address alone proves nothing. But the map
 * shows only one of the refs to memory that was opened several times. */
static void describe(struct share *share, cushim_ref ref)
{
    cushim_allocation found;
    if (cushim_find_allocation(share->scope.handle, &found) != CUSHIM_OK) {
        cushim_clear_error();
    } else if (found.ref == ref ||
               (found.base == share->scope.handle && strcmp(found.kind, "ipc") == 0)) {
        share->size = found.size;
        share->kind = found.kind;
    }
}

struct share *share_of(PyObject *object)
{
    return ((struct share_object *)object)->share;
}

void share_put(struct share *share)
{
    if (atomic_fetch_sub(&share->users, 1) == 1) {
        cushim_leave(&share->scope);
        free(share);
    }
}

static cushim_status begin(struct share *share, cushim_ref ref)
{
    /* A call that may end the context decides. It may be waiting for this thread, hence a limit. */
    cushim_status status = cushim_share(ref, &share->scope);
    for (int i = 0; status == CUSHIM_TIMEOUT && i < ENDING_LOOKS; i++) {
        cushim_clear_error();
        interpreter_pause(ENDING_LOOK_US);
        status = cushim_share(ref, &share->scope);
    }
    if (status != CUSHIM_OK)
        return status;
    describe(share, ref);
    if (share->kind)
        return CUSHIM_OK;
    /* Either it is not memory, or another thread has just released it. */
    cushim_scope hold;
    status = cushim_enter(ref, CUSHIM_HOLD_ONLY, &hold);
    cushim_leave(&hold);
    return status;
}

PyObject *share_new(PyObject *owned)
{
    const struct owned *whole = (struct owned *)owned;
    struct share *share = malloc(sizeof *share);
    if (!share)
        return PyErr_NoMemory();
    *share = (struct share){.users = 1, .is_readonly = whole->is_readonly};
    bool is_object = whole->ref && whole->handle != Py_None;
    cushim_status status = is_object ? begin(share, whole->ref) : CUSHIM_OK;
    struct share_object *object = NULL;
    if (status == CUSHIM_GONE)
        error_gone(whole);
    else if (status != CUSHIM_OK)
        error_from_runtime(status);
    else
        object = PyObject_New(struct share_object, &share_class);
    if (!object) {
        share_put(share);
        return NULL;
    }
    object->share = share;
    return (PyObject *)object;
}

static PyObject *share_construct(PyTypeObject *Py_UNUSED(class), PyObject *arguments,
                                 PyObject *Py_UNUSED(keywords))
{
    PyObject *owned;
    return PyArg_ParseTuple(arguments, "O!", &owned_class, &owned) ? share_new(owned) : NULL;
}

static void share_dealloc(PyObject *self)
{
    share_put(share_of(self));
    Py_TYPE(self)->tp_free(self);
}

static int share_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    const struct share *share = share_of(self);
    if (host_can_use(share->kind))
        return PyBuffer_FillInfo(view, self, (void *)(uintptr_t)share->scope.handle,
                                 (Py_ssize_t)share->size, share->is_readonly, flags);
    view->obj = NULL;
    PyErr_Format(PyExc_TypeError,
                 "only pinned, registered and managed memory is a buffer, not %s%s",
                 share->kind ? share->kind : "this object", share->kind ? " memory" : "");
    return -1;
}

static PyObject *share_describe(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const struct share *share = share_of(self);
    return Py_BuildValue("KKsN", (unsigned long long)share->scope.handle,
                         (unsigned long long)share->size, share->kind,
                         PyBool_FromLong(share->is_readonly));
}

static PyMethodDef methods[] = {
    {"describe", share_describe, METH_NOARGS, "(address, size, kind, readonly) of memory."},
    {"capsule", dlpack_capsule, METH_VARARGS, "A DLPack capsule for a part of the memory."},
    {0},
};

static PyBufferProcs as_buffer = {.bf_getbuffer = share_get_buffer};

PyTypeObject share_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim._native.Share",
    .tp_doc = "Keeps an owned object alive for another library.",
    .tp_basicsize = sizeof(struct share_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = share_construct,
    .tp_dealloc = share_dealloc,
    .tp_as_buffer = &as_buffer,
    .tp_methods = methods,
};
