/* The protocols through which other libraries use an Owned. `name` is that of the attribute. */
#ifndef CUSHIM_PYTHON_EXPORTS_H
#define CUSHIM_PYTHON_EXPORTS_H

#include "base/cpython.h"

extern PyBufferProcs export_buffer;

PyObject *export_view(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *export_bytes(PyObject *self, PyObject *unused);
PyObject *export_dlpack(PyObject *self, void *name);
PyObject *export_array_interface(PyObject *self, void *name);
PyObject *export_stream(PyObject *self, void *name);

#endif
