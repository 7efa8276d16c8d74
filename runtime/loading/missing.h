/* What to tell someone whose library lacks a function. */
#ifndef CUSHIM_MISSING_H
#define CUSHIM_MISSING_H

#include "../base/errors.h"

#pragma GCC visibility push(hidden)

/* Sets the explanation and the library status. `handle` and `path` are the loaded file's. */
CSM_COLD void csm_explain_missing(const cushim_library *library, size_t function, void *handle,
                                  const char *path);

#pragma GCC visibility pop

#endif
