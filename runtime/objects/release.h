/* Destroying an owned object on behalf of its ref. */
#ifndef CUSHIM_RELEASE_H
#define CUSHIM_RELEASE_H

#include "../deferred/worker.h"

#pragma GCC visibility push(hidden)

/* The task of a record that is due. CUSHIM_OK also when it has been put off again. */
cushim_status csm_release_task(struct task *task);

#pragma GCC visibility pop

#endif
