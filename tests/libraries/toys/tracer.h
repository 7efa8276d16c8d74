/* A library whose subscription has more uses than its end, and can be made in two ways. */
#ifndef TRACER_H
#define TRACER_H

#define TRACER_API __attribute__((visibility("default")))

typedef enum { TRACER_OK, TRACER_INVALID, TRACER_TAKEN, TRACER_MISSING } tracer_status;
typedef struct tracer_subscriber *tracer_subscriber;
typedef void (*tracer_listener)(void *data, int event);

/* There is one subscriber at a time, who hears nothing until it is enabled. */
TRACER_API tracer_status tracer_subscribe(tracer_subscriber *subscriber, tracer_listener listener,
                                          void *data);
TRACER_API tracer_status tracer_subscribe_as(tracer_subscriber *subscriber,
                                             tracer_listener listener, void *data,
                                             const char *name);
TRACER_API tracer_status tracer_unsubscribe(tracer_subscriber subscriber);
TRACER_API tracer_status tracer_enable(int enable, tracer_subscriber subscriber);
TRACER_API void tracer_emit(int event);
/* The subscriber's handle, as code that bypasses the shims would have it. */
TRACER_API void *tracer_current(void);

#endif
