/* The records of a counted kind that share a key: one for each owned count, and one for all the
 * counts that nobody owns. Each function needs the lock of the table's shard. */
#ifndef CUSHIM_COUNTS_H
#define CUSHIM_COUNTS_H

#include "keys.h"

CSM_PRIVATE_BEGIN

/* Into and out of both the table and the range index. */
void csm_counts_add(struct table *table, struct cushim_record *record);
void csm_counts_remove(struct table *table, struct cushim_record *record);

/* Of the records that begin with `first`, one with this ownership, or else any. */
struct cushim_record *csm_counts_pick(const struct table *table, struct cushim_record *first,
                                      enum ownership wanted);

/* Whether `take` returns true for one of those that follow `first`. */
CSM_COLD bool csm_counts_offer(const struct table *table, const struct cushim_record *first,
                               record_taker *take, void *state);

/* Adds a record's counts to `first`, if that is unowned and has room for them. */
bool csm_counts_merge(struct cushim_record *first, const struct cushim_record *record);

CSM_PRIVATE_END

#endif
