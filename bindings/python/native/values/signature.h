/* A kernel's arguments, held against the parameters that the library says it has. */
#ifndef CUSHIM_PYTHON_SIGNATURE_H
#define CUSHIM_PYTHON_SIGNATURE_H

#include "values/scratch.h"

#define UNKNOWN_SIZE SIZE_MAX
/* Added to the bytes that an enum member needs. It fits any wider integer parameter too. */
#define OR_WIDER ((size_t)1 << 63)

/* `given` is the object that `kernel` was converted from, or NULL. */
bool signature_check(const struct library *library, uint64_t kernel, PyObject *given,
                     struct arguments arguments);
/* After code was loaded. */
void signatures_forget(void);

#endif
