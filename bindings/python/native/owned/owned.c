/* An object that holds a ref. It needs no lock: the runtime says whether the ref is still alive,
 * and lets exactly one release consume it.
 *
 * A buffer may refer to its own registration. So while the Owned has the loan's ref, it shows the
 * loan's views to the collector as its own. Its finalizer releases both refs and stops doing so.
 * The collector then finds the buffer referred to from outside, and leaves it until the loan ends.
 */
#include "owned/owned.h"

#include "base/errors.h"
#include "base/interpreter.h"
#include "owned/exports.h"
#include "owned/hold.h"
#include "owned/loan.h"
#include "owned/scope.h"

#include <string.h>

/* The collector runs the finalizers of all that is in a cycle, while the GPU may be using the
 * buffer. These classes do not give up memory that is exported, whatever a finalizer does. */
static bool guards_its_memory(PyObject *exporter)
{
    static const char *const names[] = {"bytearray", "array.array", "mmap.mmap", "numpy.ndarray"};
    for (const PyTypeObject *class = Py_TYPE(exporter); class; class = class->tp_base)
        for (size_t i = 0; i < Py_ARRAY_LENGTH(names); i++)
            if (strcmp(class->tp_name, names[i]) == 0)
                return true;
    return false;
}

static bool may_be_collected(PyObject *views)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(views); i++) {
        PyObject *view = PyList_GET_ITEM(views, i);
        PyObject *exporter = PyMemoryView_Check(view) ? PyMemoryView_GET_BASE(view) : NULL;
        if (!exporter || !guards_its_memory(exporter))
            return false;
    }
    return true;
}

static bool any_is_readonly(PyObject *views)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(views); i++) {
        PyObject *view = PyList_GET_ITEM(views, i);
        if (PyMemoryView_Check(view) && PyMemoryView_GET_BUFFER(view)->readonly)
            return true;
    }
    return false;
}

PyObject *owned_new(cushim_ref ref, PyObject *handle, cushim_ref loan, PyObject *views)
{
    struct owned *owned = handle ? PyObject_GC_New(struct owned, &owned_class) : NULL;
    if (!owned) {
        if (ref)
            cushim_release_later(ref);
        if (loan)
            cushim_release_later(loan);
        Py_XDECREF(handle);
        return NULL;
    }
    owned->ref = ref;
    owned->handle = handle;
    atomic_init(&owned->ended, false);
    atomic_init(&owned->released, false);
    owned->is_readonly = loan && any_is_readonly(views);
    owned->loan = loan;
    atomic_init(&owned->share, NULL);
    atomic_init(&owned->views, loan && may_be_collected(views) ? views : NULL);
    if (atomic_load(&owned->views))
        PyObject_GC_Track(owned);
    return (PyObject *)owned;
}

static int owned_traverse(PyObject *self, visitproc visit, void *arg)
{
    PyObject *views = atomic_load(&((struct owned *)self)->views);
    Py_VISIT(views);
    return 0;
}

static void owned_finalize(PyObject *self)
{
    struct owned *owned = (struct owned *)self;
    if (atomic_exchange(&owned->views, NULL)) {
        cushim_release_later(owned->ref);
        cushim_release_later(owned->loan);
        Py_XDECREF(atomic_exchange(&owned->share, NULL));
    }
}

static cushim_status release(cushim_ref ref)
{
    PyThreadState *thread = PyEval_SaveThread();
    cushim_status status = cushim_release(ref);
    PyEval_RestoreThread(thread);
    return status;
}

static void owned_dealloc(PyObject *self)
{
    struct owned *owned = (struct owned *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(atomic_load(&owned->share));
    cushim_status status = owned->ref ? cushim_release_later(owned->ref) : CUSHIM_GONE;
    if (owned->loan && status == CUSHIM_GONE)
        loan_release(owned->loan); /* the memory was unregistered by other means */
    else if (owned->loan)
        cushim_release_later(owned->loan);
    Py_DECREF(owned->handle);
    Py_TYPE(self)->tp_free(self);
}

static bool is_alive(const struct owned *owned)
{
    if (owned->handle == Py_None)
        return !atomic_load(&owned->ended);
    cushim_scope hold = {0};
    bool alive = !owned->ref || cushim_enter(owned->ref, CUSHIM_HOLD_ONLY, &hold) == CUSHIM_OK;
    cushim_leave(&hold);
    return alive;
}

static PyObject *owned_release(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct owned *owned = (struct owned *)self;
    if (!atomic_exchange(&owned->ended, true))
        atomic_store(&owned->released, true);
    atomic_store(&owned->views, NULL);
    cushim_status status = owned->ref ? release(owned->ref) : CUSHIM_OK;
    if (status != CUSHIM_OK && status != CUSHIM_GONE) {
        error_from_runtime(status);
        if (owned->loan)
            cushim_disown(owned->loan); /* the library may still be using the buffers */
        return NULL;
    }
    if (owned->loan)
        loan_release(owned->loan);
    Py_RETURN_NONE;
}

static PyObject *owned_disown(PyObject *self, PyObject *Py_UNUSED(unused))
{
    struct owned *owned = (struct owned *)self;
    cushim_status status = owned->ref ? cushim_disown(owned->ref) : CUSHIM_OK;
    if (status == CUSHIM_FAILED)
        return error_from_runtime(status);
    atomic_store(&owned->ended, true);
    return status == CUSHIM_OK ? Py_NewRef(owned->handle) : error_gone(owned);
}

static PyObject *owned_with(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const struct owned *owned = (struct owned *)self;
    return is_alive(owned) ? Py_NewRef(self) : error_gone(owned);
}

static PyObject *owned_get_handle(PyObject *self, void *Py_UNUSED(closure))
{
    const struct owned *owned = (struct owned *)self;
    return is_alive(owned) ? Py_NewRef(owned->handle) : error_gone(owned);
}

static PyObject *owned_get_alive(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(is_alive((struct owned *)self));
}

static PyObject *owned_int(PyObject *self)
{
    PyObject *handle = owned_get_handle(self, NULL);
    PyObject *integer = handle ? PyNumber_Index(handle) : NULL;
    Py_XDECREF(handle);
    return integer;
}

static PyObject *owned_repr(PyObject *self)
{
    const struct owned *owned = (struct owned *)self;
    return PyUnicode_FromFormat("<Owned %R%s>", owned->handle, is_alive(owned) ? "" : ", gone");
}

static PyMethodDef methods[] = {
    {"release", owned_release, METH_NOARGS, "Frees the object now, or once its exports end."},
    {"disown", owned_disown, METH_NOARGS, "Returns the handle, which the caller must now free."},
    {"scope", scope_new, METH_NOARGS, "A `with` block in which the object's context is current."},
    {"view", METHOD(export_view), METH_VARARGS | METH_KEYWORDS,
     "view($self, dtype='uint8', shape=None, *, offset=0, stream=0)\n--\n\n"
     "The memory as an array that other libraries can use without a copy.\n"
     "`offset` is in bytes. They wait for the work on `stream`, unless that is -1."},
    {"__bytes__", export_bytes, METH_NOARGS, NULL},
    {"__enter__", owned_with, METH_NOARGS, NULL},
    {"__exit__", owned_release, METH_VARARGS, NULL},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"handle", owned_get_handle, NULL, "The plain handle, which keeps nothing alive.", NULL},
    {"alive", owned_get_alive, NULL, "False once released, or ended with its context.", NULL},
    {"__dlpack__", export_dlpack, NULL, "Of memory: its bytes.", "__dlpack__"},
    {"__dlpack_device__", export_dlpack, NULL, "Of memory: where it is.", "__dlpack_device__"},
    {"__cuda_array_interface__", export_array_interface, NULL, "Of memory: its bytes.",
     "__cuda_array_interface__"},
    {"__cuda_stream__", export_stream, NULL, "Of a stream.", "__cuda_stream__"},
    {0},
};

static PyNumberMethods as_number = {.nb_int = owned_int, .nb_index = owned_int};

PyTypeObject owned_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim.Owned",
    .tp_doc = "An object that is freed by release(), a `with` block or the garbage collector.",
    .tp_basicsize = sizeof(struct owned),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = owned_traverse,
    .tp_finalize = owned_finalize,
    .tp_dealloc = owned_dealloc,
    .tp_repr = owned_repr,
    .tp_as_number = &as_number,
    .tp_as_buffer = &export_buffer,
    .tp_methods = methods,
    .tp_getset = properties,
};
