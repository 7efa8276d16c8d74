/* Objects that other code is using out of cushim's sight, such as memory behind a NumPy array. */
#ifndef CUSHIM_SHARES_H
#define CUSHIM_SHARES_H

#include "teardown.h"

CSM_PRIVATE_BEGIN

/* For a held object. `*context` receives what csm_share_end wants. False if out of memory. */
bool csm_share_begin(cushim_ref ref, struct context **context);
void csm_share_end(cushim_ref ref, struct context *context);
bool csm_is_shared(cushim_ref ref);

/* For a plain destroy that has taken its records and begun its teardown, if any. */
CSM_COLD bool csm_ends_a_share(const cushim_destroy *destroy);
/* Explains, sets the library's code, and returns false. */
CSM_COLD bool csm_share_refuse(const cushim_library *library, const char *call);

CSM_PRIVATE_END

#endif
