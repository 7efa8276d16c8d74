/* Callbacks that last until they are unregistered.
 *
 * While process.unregister_waits is set, a topic's callbacks run, and its list changes, only on
 * the thread that has the topic's turn. That is a recursive lock, taken before the driver lock. */
#ifndef SIM_TOPIC_H
#define SIM_TOPIC_H

#include "context/context.h"

struct subscription {
    struct object object;
    void (*function)(void);
    void *data;
    CUdevice device;
};

struct topic {
    struct type type;
    int kind;
    recursive_mutex_t turn;
    struct list subscriptions;
    atomic_bool wanted; /* spares failing calls both locks while the list is empty */
};

#define TOPIC(title, its_kind)                                                                   \
    {                                                                                            \
        .type = {title, sizeof(struct subscription), CUDA_ERROR_INVALID_VALUE, .crashes = true}, \
        .kind = (its_kind)                                                                       \
    }

extern struct topic logs, notifications;

typedef void deliver_fn(const struct subscription *to, void *handle, void *event);

/* Call these without the driver lock. topic_publish returns how many callbacks ran. */
int topic_publish(struct topic *topic, CUdevice device, deliver_fn *deliver, void *event);
void *topic_subscribe(struct topic *topic, CUdevice device, void (*function)(void), void *data);
CUresult topic_unsubscribe(struct topic *topic, CUdevice device, void *handle);

#endif
