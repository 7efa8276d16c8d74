#ifndef CUSHIM_PYTHON_DOC_H
#define CUSHIM_PYTHON_DOC_H

#include "calls/frame.h"

/* `owns_input`: the call returns an Owned that is none of its parameters. */
PyObject *doc_of_binding(const struct binding *binding, const char *name, bool owns_input);

#endif
