/* Getting freed pool memory back to the device, for a create that has run out. */
#ifndef CUSHIM_DRAIN_H
#define CUSHIM_DRAIN_H

#include "../base/platform.h"

CSM_PRIVATE_BEGIN

/* In each context of the create's device where cushim has freed pool memory: waits for the frees
 * until the deadline, and has the pools give back what they can. False if there was none. */
CSM_COLD bool csm_drain_pools(const cushim_create *create, csm_deadline deadline);

CSM_PRIVATE_END

#endif
