/* What work remembers of the memory and code that it was given. Addresses and handles are handed
 * out again, so only this record can tell later that the thing has gone, and which call ended it.
 * A thing gets one when work first has to wait with it. All of these accept NULL. */
#ifndef SIM_LIFETIME_H
#define SIM_LIFETIME_H

#include "core/core.h"

struct lifetime {
    unsigned references;
    const char *what;
    uint64_t handle;
    size_t size;          /* 0 for what is not an address */
    const char *ended_by; /* NULL while it lasts */
    /* Of pool memory: the allocation that had these bytes, while its free has yet to run. */
    struct lifetime *earlier;
};

struct lifetime *lifetime_create(const char *what, uint64_t handle, size_t size);
struct lifetime *lifetime_get(struct lifetime *lifetime);
void lifetime_put(struct lifetime *lifetime);
/* A NULL cause means the driver call that this thread is in. */
void lifetime_end(struct lifetime *lifetime, const char *cause);
/* Ends it by this call, and drops the owner's reference. */
void lifetime_retire(struct lifetime **owned);

void lifetime_follow(struct lifetime *lifetime, struct lifetime *earlier);
bool any_lifetimes_overlap(void);
/* Work that runs takes the bytes from whoever had them earlier. */
void lifetime_use(struct lifetime *lifetime);

/* Aborts, or counts and prints. */
void report_use_after_free(const char *work, const struct lifetime *ended);

#endif
