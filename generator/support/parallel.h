/* Shares independent pieces of work between the calling thread and one more. */
#ifndef CUSHIM_SUPPORT_PARALLEL_H
#define CUSHIM_SUPPORT_PARALLEL_H

#include "support/diag.h"

/* May read what was made before, JSON too, but changes only what belongs to its `index`. It
 * allocates from diag->arena, as Jansson then does. What it makes there lives as long as the
 * caller's arena, but a text must not be added to later. */
typedef void parallel_work(void *context, size_t index, struct diag *diag);

/* Does the work for each index below `count`, starting them in order. Errors reach `diag` in that
 * order too. If no thread can be started, the caller does it all. */
void parallel_for(struct diag *diag, size_t count, parallel_work *work, void *context);

#endif
