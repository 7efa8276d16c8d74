/* The callbacks that last until they are unregistered, behind one interface. */
#ifndef CALLBACKS_SUBSCRIPTIONS_H
#define CALLBACKS_SUBSCRIPTIONS_H

#include "fixture.h"

struct subscription {
    const char *registers, *unregisters; /* the driver's functions */
    int since_version;
    CUresult (*subscribe)(struct probe *probe); /* sets its ref and handle */
    CUresult (*subscribe_plainly)(struct probe *probe);
    CUresult (*unsubscribe)(void *handle);
    void (*fire)(void); /* calls each subscriber at least once, on this thread; may be NULL */
    bool fires_on_gpu;
};

bool can_fire(const struct subscription *subscription);

/* Those that the header and the driver have, up to a NULL; and those of them that can be fired. */
extern const struct subscription *subscriptions[], *firing_subscriptions[];

/* These skip the test. */
void need_firing_subscription(void);
void need_logs(void);

/* Only after need_logs. */
extern const struct subscription logs;

/* Runs a check on each of a list, and names it in failures. */
void for_each(const struct subscription **list, void (*check)(const struct subscription *));

#endif
