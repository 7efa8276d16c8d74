/* A stream's id and context, with fewer questions to the driver than asking for both takes. */
#ifndef CUSHIM_IDENTITY_H
#define CUSHIM_IDENTITY_H

#include "contexts.h"

CSM_PRIVATE_BEGIN

#define NO_STREAM_ID UINT64_MAX

/* For a stream that is not capturing. Returns what csm_context_here does. `*id` is NO_STREAM_ID if
 * the driver will not say. */
struct context *csm_identify_stream(cushim_driver *driver, uint64_t handle, uint64_t *id);

CSM_PRIVATE_END

#endif
