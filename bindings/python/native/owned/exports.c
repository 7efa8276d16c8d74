/* The user of a buffer or of a DLPack tensor says when it is done, so each has a share of its own.
 * With the other protocols it only refers to the Owned, which therefore keeps a share until it is
 * collected. What needs the driver, a type or a shape is in cushim/exports.py. */
#include "owned/exports.h"

#include "owned/share.h"

static bool share_until_collected(PyObject *self)
{
    struct owned *owned = (struct owned *)self;
    PyObject *share = share_new(self), *none = NULL;
    if (share && !atomic_compare_exchange_strong(&owned->share, &none, share))
        Py_DECREF(share);
    return share != NULL;
}

static PyObject *error_no_attribute(PyObject *self, const char *name, const char *wanted)
{
    return PyErr_Format(PyExc_AttributeError, "%R has no %s: it is not %s", self, name, wanted);
}

/* `arguments` and `keywords` may be NULL. */
static PyObject *make_view(PyObject *self, PyObject *share, PyObject *arguments, PyObject *keywords)
{
    PyObject *module = PyImport_ImportModule("cushim.exports");
    PyObject *class = module ? PyObject_GetAttrString(module, "View") : NULL;
    PyObject *first = class ? PyTuple_Pack(2, self, share) : NULL;
    PyObject *all = first && arguments ? PySequence_Concat(first, arguments) : Py_XNewRef(first);
    PyObject *view = all ? PyObject_Call(class, all, keywords) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(class);
    Py_XDECREF(first);
    Py_XDECREF(all);
    return view;
}

PyObject *export_view(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *share = share_new(self), *view = NULL;
    if (share && share_of(share)->kind)
        view = make_view(self, share, arguments, keywords);
    else if (share)
        PyErr_Format(PyExc_TypeError, "%R has no view: it is not allocated memory", self);
    Py_XDECREF(share);
    return view;
}

/* That attribute of a view of all the bytes. */
PyObject *export_dlpack(PyObject *self, void *name)
{
    PyObject *share = share_new(self), *view = NULL;
    if (share && share_of(share)->kind)
        view = make_view(self, share, NULL, NULL);
    else if (share)
        error_no_attribute(self, name, "allocated memory");
    PyObject *attribute = view ? PyObject_GetAttrString(view, name) : NULL;
    Py_XDECREF(share);
    Py_XDECREF(view);
    return attribute;
}

PyObject *export_array_interface(PyObject *self, void *name)
{
    PyObject *interface = export_dlpack(self, name);
    if (interface && !share_until_collected(self))
        Py_CLEAR(interface);
    return interface;
}

static PyObject *call_stream(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return share_until_collected(self)
               ? PyObject_CallMethod(((struct owned *)self)->handle, "__cuda_stream__", NULL)
               : NULL;
}

PyObject *export_stream(PyObject *self, void *name)
{
    static PyMethodDef method = {"__cuda_stream__", call_stream, METH_NOARGS,
                                 "(0, the handle). The stream now lasts as long as this object."};
    return PyObject_HasAttrString(((struct owned *)self)->handle, name)
               ? PyCFunction_New(&method, self)
               : error_no_attribute(self, name, "a stream");
}

/* The view names the share as its object, since some consumers keep only that. NumPy's
 * ndarray(buffer=...) keeps only the Owned, and is known by asking for either order. */
static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    PyObject *share = share_new(self);
    view->obj = NULL;
    int result = share ? PyObject_GetBuffer(share, view, flags) : -1;
    Py_XDECREF(share);
    if (result != 0 || (flags & PyBUF_ANY_CONTIGUOUS) != PyBUF_ANY_CONTIGUOUS ||
        share_until_collected(self))
        return result;
    PyBuffer_Release(view);
    return -1;
}

/* Never called, but NumPy's frombuffer keeps its view only if the class has one. */
static void release_buffer(PyObject *Py_UNUSED(self), Py_buffer *Py_UNUSED(view))
{
}

PyBufferProcs export_buffer = {get_buffer, release_buffer};

/* Otherwise bytes() would take the address for a length. */
PyObject *export_bytes(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyBytes_FromObject(self);
}
