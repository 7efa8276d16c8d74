/* Which context an object belongs to, where that is not the one current at its creation. */
#ifndef CUSHIM_PLACEMENT_H
#define CUSHIM_PLACEMENT_H

#include "records.h"

CSM_PRIVATE_BEGIN

/* Each returns the id of a context, or 0. */

/* The primary context of the current device. */
CSM_COLD uint64_t csm_context_primary_here(cushim_driver *driver);

/* Where a library on top of the driver has worked if its call leaves no context current. */
CSM_COLD uint64_t csm_context_by_default(cushim_driver *driver);

/* The first of the contexts that a graph's nodes run in, if they run in any. The rest go
 * to `*others`, unless that is NULL. `current_id` is 0 if no context is current. */
CSM_COLD uint64_t csm_context_of_nodes(cushim_driver *driver, const cushim_kind *graph_kind,
                                       uint64_t graph, uint64_t current_id,
                                       struct other_contexts **others);

CSM_PRIVATE_END

#endif
