/* The functions of the runtime that belong to no library: cushim.dispatch, cushim.flush, ... */
#include "runtime.h"

#include "base/errors.h"
#include "base/interpreter.h"
#include "base/number.h"
#include "owned/loan.h"

#include <math.h>

/* Waits are cut into slices, between which signal handlers run. */
enum { SLICE_MS = 50 };

static PyTypeObject *counts_class, *allocation_class; /* set once, on import */

static bool parse_timeout(PyObject *arguments, PyObject *keywords, const char *format,
                          double *milliseconds)
{
    static char *names[] = {"timeout", NULL};
    PyObject *timeout = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, format, names, &timeout))
        return false;
    if (!timeout)
        return true;
    double seconds = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout);
    if (!PyErr_Occurred() && !(seconds >= 0))
        PyErr_SetString(PyExc_ValueError, "expected seconds that are not negative, or None");
    *milliseconds = seconds * 1000;
    return !PyErr_Occurred() || error_at("argument 'timeout'");
}

static int take_slice(double *milliseconds)
{
    int slice = *milliseconds < SLICE_MS ? (int)*milliseconds + (*milliseconds > 0) : SLICE_MS;
    *milliseconds -= slice;
    return slice;
}

static PyObject *dispatch(PyObject *Py_UNUSED(self), PyObject *arguments, PyObject *keywords)
{
    double left = 0;
    cushim_client *client =
        parse_timeout(arguments, keywords, "|O:dispatch", &left) ? interpreter_client(true) : NULL;
    while (client) {
        PyThreadState *thread = PyEval_SaveThread();
        int count = cushim_client_dispatch(client, take_slice(&left));
        PyEval_RestoreThread(thread);
        if (count != 0 || left <= 0)
            return PyLong_FromLong(count);
        if (PyErr_CheckSignals() != 0)
            break;
    }
    return NULL;
}

static PyObject *flush(PyObject *Py_UNUSED(self), PyObject *arguments, PyObject *keywords)
{
    double left = INFINITY;
    if (!parse_timeout(arguments, keywords, "|O:flush", &left))
        return NULL;
    do {
        PyThreadState *thread = PyEval_SaveThread();
        cushim_status status = cushim_flush(take_slice(&left));
        PyEval_RestoreThread(thread);
        if (status != CUSHIM_OK && status != CUSHIM_TIMEOUT)
            return error_from_runtime(status);
        loans_settle();
        if (status == CUSHIM_OK)
            Py_RETURN_TRUE;
        if (PyErr_CheckSignals() != 0)
            return NULL;
    } while (left > 0);
    Py_RETURN_FALSE;
}

static PyObject *queue_fd(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
#ifdef _WIN32
    return PyErr_Format(PyExc_OSError,
                        "the queue has no descriptor on Windows: use queue_handle()");
#else
    cushim_client *client = interpreter_client(true);
    return client ? PyLong_FromLong(cushim_client_fd(client)) : NULL;
#endif
}

static PyObject *queue_handle(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
#ifdef _WIN32
    cushim_client *client = interpreter_client(true);
    return client ? PyLong_FromVoidPtr(cushim_client_handle(client)) : NULL;
#else
    return PyErr_Format(PyExc_OSError, "the queue has a handle only on Windows: use queue_fd()");
#endif
}

static PyObject *last_error(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    return PyUnicode_DecodeFSDefault(cushim_last_error());
}

static PyObject *counts(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    cushim_counts now;
    cushim_count(&now);
    return PyObject_CallFunction((PyObject *)counts_class, "((KKKKK))", now.objects,
                                 now.allocations, now.bytes, now.closures, now.lost_calls);
}

static PyObject *report_live(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    cushim_report_live();
    Py_RETURN_NONE;
}

static PyObject *find_allocation(PyObject *Py_UNUSED(self), PyObject *value)
{
    uint64_t address;
    cushim_allocation found;
    if (!integer_to_c(sizeof address, false, value, &address)) {
        error_at("find_allocation() argument 'address'");
        return NULL;
    }
    if (cushim_find_allocation(address, &found) != CUSHIM_OK)
        Py_RETURN_NONE;
    return PyObject_CallFunction((PyObject *)allocation_class, "((KKs))", found.base, found.size,
                                 found.kind);
}

static PyMethodDef functions[] = {
    {"dispatch", METHOD(dispatch), METH_VARARGS | METH_KEYWORDS,
     "dispatch(timeout=0)\n--\n\nRuns queued callbacks here, and waits up to `timeout` seconds for "
     "the first.\nReturns how many calls and drops ran, or -1 once the interpreter is exiting."},
    {"queue_fd", queue_fd, METH_NOARGS, "A descriptor that is readable while dispatch() has work."},
    {"queue_handle", queue_handle, METH_NOARGS,
     "On Windows, a handle that is signalled while dispatch() has work."},
    {"flush", METHOD(flush), METH_VARARGS | METH_KEYWORDS,
     "flush(timeout=None)\n--\n\nWaits until collected objects are freed. False if time ran out."},
    {"last_error", last_error, METH_NOARGS, "This thread's latest explanation of a failure."},
    {"counts", counts, METH_NOARGS, "What is live now."},
    {"report_live", report_live, METH_NOARGS, "In check mode, prints a summary of what is live."},
    {"find_allocation", find_allocation, METH_O,
     "find_allocation(address, /)\n--\n\nThe allocation that holds an address, or None."},
    {0},
};

bool runtime_init(PyObject *module)
{
    static PyStructSequence_Field count_fields[] = {
        {"objects", "recorded objects, allocations included"},
        {"allocations", "those that are memory"},
        {"bytes", "their total size"},
        {"closures", "callbacks and host buffers that are still kept alive"},
        {"lost_calls", "repeating calls that found the queue full"},
        {0},
    };
    static PyStructSequence_Field allocation_fields[] = {
        {"base", NULL}, {"size", NULL}, {"kind", NULL}, {0}};
    static PyStructSequence_Desc count = {"cushim.Counts", NULL, count_fields, 5};
    static PyStructSequence_Desc allocation = {"cushim.Allocation", NULL, allocation_fields, 3};
    return (counts_class = PyStructSequence_NewType(&count)) &&
           (allocation_class = PyStructSequence_NewType(&allocation)) &&
           PyModule_AddType(module, counts_class) == 0 &&
           PyModule_AddType(module, allocation_class) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
