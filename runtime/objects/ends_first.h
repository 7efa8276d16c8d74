/* Objects that must be destroyed before their context ends: their library would go on remembering
 * them, and their destroy would crash afterwards. */
#ifndef CUSHIM_ENDS_FIRST_H
#define CUSHIM_ENDS_FIRST_H

#include "records.h"

CSM_PRIVATE_BEGIN

/* Destroys those that are owned, whatever holds them. The caller has raised the barrier for this
 * context's end, so no release is in flight there. */
CSM_COLD void csm_end_first(struct context *context, const char *call);

CSM_PRIVATE_END

#endif
