/* Which default stream the process uses, and so which shim serves a call. Both may be called by a
 * detached thread. */
#ifndef CUSHIM_PYTHON_SHIM_H
#define CUSHIM_PYTHON_SHIM_H

#include "base/cpython.h"

bool uses_per_thread_stream(struct library *library);
any_function call_shim(struct library *library, const struct form *form);

#endif
