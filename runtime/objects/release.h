/* Destroying an owned object on behalf of its ref. */
#ifndef CUSHIM_RELEASE_H
#define CUSHIM_RELEASE_H

#include "records.h"

CSM_PRIVATE_BEGIN

/* The task of a record that is due. CUSHIM_OK also when it has been put off again. */
cushim_status csm_release_task(struct task *task);

/* Whether its release, if that is put off, waits for the work in its context. */
bool csm_is_ordered(const struct cushim_record *record);
/* The task, once that work is done. */
cushim_status csm_release_ordered(struct task *task);
/* The task of pool memory, during a visit, given a stream that is behind all its uses. False if the
 * stream refuses it. */
bool csm_release_on_stream(struct task *task, uint64_t stream);

CSM_PRIVATE_END

#endif
