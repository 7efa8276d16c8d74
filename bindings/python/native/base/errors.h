/* Exceptions. */
#ifndef CUSHIM_PYTHON_ERRORS_H
#define CUSHIM_PYTHON_ERRORS_H

#include "base/cpython.h"

extern PyObject *error_class;

bool errors_init(void);
/* Puts "place: " before the pending exception's message. Returns false. */
bool error_at(const char *format, ...);
/* Makes the pending exception the cause of a TypeError that names the protocol. Returns false. */
bool error_in_protocol(const char *name);
/* An attribute such as __cuda_stream__. NULL with no exception if the object lacks it. */
PyObject *protocol_of(PyObject *value, const char *name);
bool error_expected(const char *wanted, PyObject *got);
bool error_too_short(const char *unit, Py_ssize_t has, uint64_t needs);
/* Raises cushim.Error, given a dict of its attributes. Consumes both, which may be NULL after an
 * exception. Returns NULL. */
PyObject *error_raise(PyObject *message, PyObject *attributes);
/* Raises what the runtime has just said. Returns NULL. */
PyObject *error_from_runtime(cushim_status status);

#endif
