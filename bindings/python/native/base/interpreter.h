/* The library's threads in the interpreter. */
#ifndef CUSHIM_PYTHON_INTERPRETER_H
#define CUSHIM_PYTHON_INTERPRETER_H

#include "base/cpython.h"

/* How many callbacks are registered that may hear of the calls that fail. */
extern atomic_size_t listeners;

bool interpreter_init(void);
cushim_client *interpreter_client(bool queued);
/* From any thread. False, with no exception, once the interpreter is going away. */
bool interpreter_attach(PyGILState_STATE *state);
/* Lets other threads run meanwhile. */
void interpreter_pause(int microseconds);

#endif
