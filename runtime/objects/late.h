/* Handles that a library stores after its create has returned.
 *
 * The caller's variable may be gone by the time that cushim next looks, so it is never read. The
 * library gets a place of cushim's instead, and the handle goes from there to the record first, and
 * then to the caller. Until then the record is inert and held. */
#ifndef CUSHIM_LATE_H
#define CUSHIM_LATE_H

#include "../base/platform.h"

CSM_PRIVATE_BEGIN

void csm_late_start(void);

/* Before the call: redirects the output. False if out of memory. */
CSM_COLD bool csm_late_begin(cushim_extras *extras);
/* After it, one of these: the result is final, or it will come for this ref, which is held. */
CSM_COLD void csm_late_end(struct cushim_late *late, uint64_t value);
CSM_COLD void csm_late_await(struct cushim_late *late, const cushim_kind *kind, cushim_ref ref);

/* A thread of the library's may be storing to it. */
static inline uint64_t csm_read_output(void **output)
{
    return (uintptr_t)atomic_load((_Atomic(void *) *)output);
}

CSM_PRIVATE_END

#endif
