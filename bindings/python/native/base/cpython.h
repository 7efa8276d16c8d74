/* The interpreter's interface and the tables, which every file needs. Unless a comment says
 * otherwise, a function in this extension needs an attached thread, and sets an exception when it
 * returns NULL or false. */
#ifndef CUSHIM_PYTHON_CPYTHON_H
#define CUSHIM_PYTHON_CPYTHON_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tables.h"

#include <stdatomic.h>

#define METHOD(function) ((PyCFunction)(any_function)(function))
#define STATIC_CLASS               \
    {                              \
        PyObject_HEAD_INIT(NULL) 0 \
    }

#if PY_VERSION_HEX < 0x030d0000 /* the GIL does it */
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* A ctypes function is callable too, but the library can call it without us. */
static inline bool is_python_callable(PyObject *value)
{
    return PyCallable_Check(value) && !PyObject_CheckBuffer(value);
}

#endif
