/* Making and running the deliveries of a queued client. */
#ifndef CUSHIM_DELIVERY_H
#define CUSHIM_DELIVERY_H

#include "clients.h"

CSM_PRIVATE_BEGIN

/* NULL if out of memory. */
struct delivery *csm_delivery_reserve(cushim_ref token, const cushim_callback *callback);
/* Returns how many calls and drops ran. */
int csm_deliver(cushim_client *client, struct delivery *delivery, bool discard);

CSM_PRIVATE_END

#endif
