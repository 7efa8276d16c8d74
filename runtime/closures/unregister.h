/* What a closure's ref can do to it. */
#ifndef CUSHIM_UNREGISTER_H
#define CUSHIM_UNREGISTER_H

#include "closures.h"

#pragma GCC visibility push(hidden)

cushim_status csm_closure_release(cushim_ref token, bool later);
cushim_status csm_closure_disown(cushim_ref token);

/* The worker's part in a closure's end: unregistering it, and a direct drop. */
cushim_status csm_closure_task(struct task *task);

#pragma GCC visibility pop

#endif
