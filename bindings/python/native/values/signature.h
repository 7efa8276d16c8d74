/* A kernel's arguments, held against the parameters that the library says it has. */
#ifndef CUSHIM_PYTHON_SIGNATURE_H
#define CUSHIM_PYTHON_SIGNATURE_H

#include "values/scratch.h"

/* The size of an enum member, which fits any integer parameter. */
#define ANY_INTEGER_SIZE SIZE_MAX

/* `given` is the object that `kernel` was converted from, or NULL. */
bool signature_check(const struct library *library, uint64_t kernel, PyObject *given,
                     struct arguments arguments);
/* After code was loaded. */
void signatures_forget(void);

#endif
