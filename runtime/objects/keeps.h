/* Holds that end when a stream has done the work that it had. */
#ifndef CUSHIM_KEEPS_H
#define CUSHIM_KEEPS_H

#include "../deferred/worker.h"

#pragma GCC visibility push(hidden)

/* This lane also drops the context's listed marks once they are passed. */
void csm_advance_keeps(struct lane *lane, struct turn *turn);

#pragma GCC visibility pop

#endif
