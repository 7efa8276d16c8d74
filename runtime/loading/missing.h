/* What to tell someone whose library lacks a function. */
#ifndef CUSHIM_MISSING_H
#define CUSHIM_MISSING_H

#include "../base/errors.h"

CSM_PRIVATE_BEGIN

/* Sets the explanation and the library status. `handle` and `path` are the loaded file's. */
CSM_COLD void csm_explain_missing(const cushim_library *library, size_t function, void *handle,
                                  const char *path);

/* True, with an explanation, if the driver cannot tell one life of a context from the next. An
 * object's release could then free somebody else's. */
CSM_COLD bool csm_refuse_old_driver(cushim_driver *driver, void *handle, const char *call);

CSM_PRIVATE_END

#endif
