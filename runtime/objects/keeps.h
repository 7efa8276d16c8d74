/* Holds that end when a stream has done the work that it had. */
#ifndef CUSHIM_KEEPS_H
#define CUSHIM_KEEPS_H

#include "../deferred/worker.h"

CSM_PRIVATE_BEGIN

/* This lane also drops the context's listed marks once they are passed. */
void csm_advance_keeps(struct lane *lane, struct turn *turn);

CSM_PRIVATE_END

#endif
