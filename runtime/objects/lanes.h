/* Which lane a release is put in. */
#ifndef CUSHIM_LANES_H
#define CUSHIM_LANES_H

#include "../deferred/worker.h"

CSM_PRIVATE_BEGIN

void csm_lanes_start(void);

/* NULL for the lane of drops. */
struct lane *csm_lane_of(struct task *task);

CSM_PRIVATE_END

#endif
