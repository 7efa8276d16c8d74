/* A call from the library to a closure: admitted or not, then made or queued. */
#include "delivery.h"

#include "../base/thread.h"
#include "closures.h"

#include <stdlib.h>
#include <string.h>

struct delivery *csm_delivery_reserve(cushim_ref token, const cushim_callback *callback)
{
    struct delivery *delivery = malloc(sizeof *delivery + callback->arguments_size);
    if (delivery)
        *delivery = (struct delivery){.token = token, .is_last = true};
    return delivery;
}

static const char *pointer_at(const void *arguments, const cushim_pointee *pointee)
{
    const char *pointer;
    memcpy(&pointer, (const char *)arguments + pointee->offset, sizeof pointer);
    return pointer;
}

static size_t size_of(const char *source, const cushim_pointee *pointee)
{
    return pointee->size == CUSHIM_UNTIL_NUL ? strlen(source) : pointee->size;
}

/* With a NUL after it, and the next aligned for anything. */
static size_t room_for(size_t size)
{
    return (size / CSM_ANY_ALIGNMENT + 1) * CSM_ANY_ALIGNMENT;
}

static struct delivery *copy_call(cushim_ref token, const struct call *call, const void *arguments,
                                  const cushim_pointee *pointees, size_t count)
{
    size_t arguments_size = call->callback->arguments_size, total = room_for(arguments_size);
    for (size_t i = 0; i < count; i++) {
        const char *source = pointer_at(arguments, &pointees[i]);
        total += source ? room_for(size_of(source, &pointees[i])) : 0;
    }
    struct delivery *delivery = calloc(1, sizeof *delivery + total);
    if (!delivery)
        return NULL;
    *delivery = (struct delivery){.token = token, .call = *call};

    char *copy = (char *)delivery->arguments, *next = copy + room_for(arguments_size);
    if (arguments_size)
        memcpy(copy, arguments, arguments_size);
    for (size_t i = 0; i < count; i++) {
        const char *source = pointer_at(arguments, &pointees[i]);
        if (!source)
            continue;
        size_t size = size_of(source, &pointees[i]);
        memcpy(next, source, size);
        memcpy(copy + pointees[i].offset, &next, sizeof next);
        next += room_for(size);
    }
    return delivery;
}

static void invoke(struct thread *thread, cushim_client *client, const struct call *call,
                   void *arguments)
{
    struct frame frame = {thread->frames, client};
    thread->frames = &frame;
    call->callback->invoke(call->function, call->data, arguments);
    thread->frames = frame.outer;
}

int csm_deliver(cushim_client *client, struct delivery *delivery, bool discard)
{
    cushim_ref token = delivery->token;
    bool called = delivery->call.function && !discard;
    if (called)
        invoke(csm_thread(), client, &delivery->call, delivery->arguments);
    if (!delivery->is_last)
        free(delivery);
    return called + csm_closure_end_use(token, discard ? ALL_DROPS_NO_DRIVER : ALL_DROPS);
}

CSM_HOT void cushim_closure_call(void *data, void *arguments, const cushim_pointee *pointees,
                                 size_t pointee_count)
{
    cushim_ref token = (uintptr_t)data;
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return;
    cushim_client *client = closure->client;
    if (!closure->live || csm_client_is_closed(client)) {
        csm_closure_unlock(closure);
        return;
    }
    const struct call call = {closure->site->callback, closure->function, closure->data};
    struct delivery *last = closure->last;
    bool once = closure->once;
    bool rides_with_drop = once && last && pointee_count == 0;
    closure->uses++;
    closure->announced |= rides_with_drop;
    if (once) {
        closure->registering = false; /* the call proves that it succeeded */
        csm_closure_stop(closure);
    }
    csm_closure_unlock(closure);

    if (rides_with_drop) {
        last->call = call;
        if (call.callback->arguments_size)
            memcpy(last->arguments, arguments, call.callback->arguments_size);
        csm_client_enqueue(client, last);
    } else if (last) {
        struct delivery *copy = copy_call(token, &call, arguments, pointees, pointee_count);
        if (!csm_client_offer(client, copy, once)) {
            free(copy);
            csm_closure_end_use(token, DIRECT_DROPS);
        } else if (once) {
            csm_closure_kill(token); /* queues the drop */
        }
    } else {
        struct thread *thread = csm_thread();
        thread->callback_depth++;
        invoke(thread, client, &call, arguments);
        csm_closure_end_use(token, DIRECT_DROPS);
        thread->callback_depth--;
    }
}
