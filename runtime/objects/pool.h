/* Put-off releases of memory whose free is itself work on a stream, and waits for nothing. */
#ifndef CUSHIM_POOL_H
#define CUSHIM_POOL_H

#include "../contexts/contexts.h"

CSM_PRIVATE_BEGIN

/* What a record has for its stream, if cushim has no record of that. `id` may be NO_STREAM_ID. */
uint64_t csm_pool_name_stream(cushim_driver *driver, uint64_t stream, uint64_t id);

/* Before an allocation on a stream that is not capturing. The driver serves one thread at a time,
 * so frees on the worker slow the allocations down several times over. Instead, an allocation frees
 * a batch now and then. */
void csm_pool_lend_a_hand(cushim_driver *driver, struct context *context, uint64_t stream);

void csm_advance_pool(struct lane *lane, struct turn *turn);

CSM_PRIVATE_END

#endif
