#include "callback/topic.h"

#include <stdlib.h>

void topics_set_up(void)
{
    recursive_mutex_init(&logs.turn);
    recursive_mutex_init(&notifications.turn);
}

static bool take_turn(struct topic *topic)
{
    bool waits = process.unregister_waits;
    if (waits)
        recursive_mutex_lock(&topic->turn);
    return waits;
}

static void end_turn(struct topic *topic, bool taken)
{
    if (taken)
        recursive_mutex_unlock(&topic->turn);
}

int topic_publish(struct topic *topic, CUdevice device, deliver_fn *deliver, void *event)
{
    bool turn = take_turn(topic);
    lock();
    size_t count = topic->subscriptions.count;
    struct {
        struct subscription *handle, copy;
    } *due = resize(NULL, count + 1, sizeof *due);
    for (size_t i = 0; i < count; i++) {
        due[i].handle = topic->subscriptions.items[i];
        due[i].copy = *due[i].handle;
    }
    unlock();

    int delivered = 0;
    for (size_t i = 0; i < count; i++) {
        /* With the turn, only an earlier callback of this loop can have changed anything. */
        bool gone = turn && !object_survives(due[i].handle, due[i].copy.object.serial);
        if (!gone && due[i].copy.device == device) {
            deliver(&due[i].copy, due[i].handle, event);
            delivered++;
        }
    }
    end_turn(topic, turn);
    free(due);
    return delivered;
}

void *topic_subscribe(struct topic *topic, CUdevice device, void (*function)(void), void *data)
{
    bool turn = take_turn(topic);
    lock();
    struct subscription *subscription = object_create(&topic->type, topic->kind, NULL);
    subscription->function = function;
    subscription->data = data;
    subscription->device = device;
    list_add(&topic->subscriptions, subscription);
    topic->wanted = true;
    unlock();
    end_turn(topic, turn);
    return subscription;
}

static CUresult cancel(struct topic *topic, CUdevice device, struct subscription *subscription)
{
    TRY(object_check_free(&topic->type, topic->kind, subscription));
    REQUIRE(subscription->device == device);
    list_remove(&topic->subscriptions, subscription);
    topic->wanted = topic->subscriptions.count > 0;
    object_end(subscription, END_FREED);
    return CUDA_SUCCESS;
}

CUresult topic_unsubscribe(struct topic *topic, CUdevice device, void *handle)
{
    bool turn = take_turn(topic);
    lock();
    CUresult status = cancel(topic, device, handle);
    unlock();
    end_turn(topic, turn);
    return status;
}
