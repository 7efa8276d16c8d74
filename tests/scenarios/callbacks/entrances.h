/* Every way that a function pointer with user data enters the driver, behind one interface. */
#ifndef CALLBACKS_ENTRANCES_H
#define CALLBACKS_ENTRANCES_H

#include "fixture.h"

struct entrance {
    const char *function; /* the driver's */
    int since_version;
    bool needs_release; /* its drop does not follow from `finish` */
    void (*prepare)(void);
    CUresult (*enter)(struct probe *probe);
    void (*trigger)(void); /* if NULL, nothing can make the driver call */
    void (*finish)(struct probe *probe);
};

/* Runs a check on each that the header and the driver have, with the null client, a direct one and
 * a queued one, and names it in failures. The probe is fresh but for its client. */
void for_each_entrance(void (*check)(const struct entrance *, struct probe *));

#endif
