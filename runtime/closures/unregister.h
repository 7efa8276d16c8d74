/* What a closure's ref can do to it. */
#ifndef CUSHIM_UNREGISTER_H
#define CUSHIM_UNREGISTER_H

#include "closures.h"

CSM_PRIVATE_BEGIN

cushim_status csm_closure_release(cushim_ref token, bool later);
cushim_status csm_closure_disown(cushim_ref token);

/* The worker's part in a closure's end: unregistering it, and a direct drop. */
cushim_status csm_closure_task(struct task *task);

CSM_PRIVATE_END

#endif
