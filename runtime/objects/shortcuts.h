/* What spares a graph most look-ups of the addresses that its work names. It takes no lock. */
#ifndef CUSHIM_SHORTCUTS_H
#define CUSHIM_SHORTCUTS_H

#include "records.h"

CSM_PRIVATE_BEGIN

/* With its shard locked, as an owned record is listed. */
void csm_shortcuts_add(const struct cushim_record *record);

/* False only if no owned memory has ever been near the address. */
bool csm_may_be_owned_memory(uint64_t address);

/* What has been looked up since this returned holds for as long as it returns the same. It changes
 * when an owned record is listed, and at csm_next_edition. */
uint64_t csm_edition(void);
void csm_next_edition(void);

CSM_PRIVATE_END

#endif
