/* Objects that other code is using out of cushim's sight, such as memory behind a NumPy array. */
#ifndef CUSHIM_SHARES_H
#define CUSHIM_SHARES_H

#include "teardown.h"

CSM_PRIVATE_BEGIN

/* For a held object. `*context` receives what csm_share_end wants. Explains no failure. */
cushim_status csm_share_begin(cushim_ref ref, struct context **context);
void csm_share_end(cushim_ref ref, struct context *context);
/* csm_record_lock, but NULL if it is shared. No share begins between the two. */
struct cushim_record *csm_record_lock_unless_shared(cushim_ref ref, bool *is_shared);

/* For a plain destroy that has taken its records and begun its teardown, if any. After false,
 * no share of what it ends can begin. */
CSM_COLD bool csm_ends_a_share(const cushim_destroy *destroy);
/* Explains, sets the library's code, and returns false. */
CSM_COLD bool csm_share_refuse(const cushim_library *library, const char *call);

CSM_PRIVATE_END

#endif
