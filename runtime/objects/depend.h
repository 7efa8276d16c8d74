/* Dependencies between refs, and refs for a binding's own data. */
#ifndef CUSHIM_DEPEND_H
#define CUSHIM_DEPEND_H

#include "../base/platform.h"

CSM_PRIVATE_BEGIN

/* Lets go of all that an ended object held. `destroyed` says that cushim saw its destroy succeed.
 * May run drops. */
void csm_holder_retire(cushim_ref ref, bool destroyed);

/* For memory that could not be unregistered, and so may still be pinned: a binding's own data that
 * it depends on ends with no drop. */
void csm_abandon_data_of(cushim_ref user);

CSM_PRIVATE_END

#endif
