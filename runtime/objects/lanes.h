/* Which lane a release is put in. */
#ifndef CUSHIM_LANES_H
#define CUSHIM_LANES_H

#include "../deferred/worker.h"

#pragma GCC visibility push(hidden)

void csm_lanes_start(void);

/* NULL for the lane of drops. */
struct lane *csm_lane_of(struct task *task);

#pragma GCC visibility pop

#endif
