/* The library's threads in the interpreter. */
#ifndef CUSHIM_PYTHON_INTERPRETER_H
#define CUSHIM_PYTHON_INTERPRETER_H

#include "base/cpython.h"

/* How many closures a library thread might be running right now. */
extern atomic_size_t direct_closures;
/* How many calls and drops of direct closures this thread is inside. */
extern _Thread_local unsigned direct_callback_depth;

bool interpreter_init(void);
bool interpreter_is_closing(void);
cushim_client *interpreter_client(bool queued);
/* From any thread. False, with no exception, once the interpreter is going away. */
bool interpreter_attach(PyGILState_STATE *state);

#endif
