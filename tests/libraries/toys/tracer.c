#include "tracer.h"

#include <stddef.h>

static struct tracer_subscriber {
    tracer_listener listener;
    void *data;
    int enabled;
} the_subscriber;

tracer_status tracer_subscribe_as(tracer_subscriber *subscriber, tracer_listener listener,
                                  void *data, const char *name)
{
    (void)name;
    if (the_subscriber.listener)
        return TRACER_TAKEN;
    the_subscriber = (struct tracer_subscriber){listener, data, 0};
    *subscriber = &the_subscriber;
    return TRACER_OK;
}

tracer_status tracer_subscribe(tracer_subscriber *subscriber, tracer_listener listener, void *data)
{
    return tracer_subscribe_as(subscriber, listener, data, "");
}

tracer_status tracer_unsubscribe(tracer_subscriber subscriber)
{
    if (!subscriber || subscriber != tracer_current())
        return TRACER_INVALID;
    the_subscriber = (struct tracer_subscriber){0};
    return TRACER_OK;
}

tracer_status tracer_enable(int enable, tracer_subscriber subscriber)
{
    if (!subscriber || subscriber != tracer_current())
        return TRACER_INVALID;
    subscriber->enabled = enable;
    return TRACER_OK;
}

void tracer_emit(int event)
{
    if (the_subscriber.enabled)
        the_subscriber.listener(the_subscriber.data, event);
}

void *tracer_current(void)
{
    return the_subscriber.listener ? &the_subscriber : NULL;
}
