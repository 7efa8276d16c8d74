/* Queues of work, each served by a thread of its own.
 *
 * A job stays at the head of its queue until it has finished, and a queue is in `busy` exactly
 * while it has jobs; fences rely on both. Queues and their threads are reused and never freed, so
 * a fence may name one for ever: what it gets later has a higher ticket. */
#include "stream/stream.h"

#include <stdlib.h>

struct job {
    struct job *next;
    uint64_t ticket;
    struct work work;
};

struct queue {
    struct job *head, *tail;
    struct context *context, *owner;
    enum ordering ordering;
    bool open, has_thread;
    condition_t submitted, finished;
};

static struct list busy, unused;
static uint64_t last_ticket;

struct queue *queue_open(struct context *context, enum ordering ordering)
{
    struct queue *queue;
    if (unused.count > 0) {
        queue = unused.items[--unused.count];
    } else {
        queue = allocate(sizeof *queue);
        condition_init(&queue->submitted);
        condition_init(&queue->finished);
    }
    queue->context = context;
    queue->owner = context ? context->owner : NULL;
    queue->ordering = ordering;
    queue->open = true;
    return queue;
}

void queue_close(struct queue *queue)
{
    queue->open = false;
    if (!queue->head)
        list_add(&unused, queue);
}

bool queue_is_open(const struct queue *queue)
{
    return queue->open;
}

static bool is_behind(const struct queue *queue, uint64_t ticket)
{
    return queue->head && queue->head->ticket <= ticket;
}

static bool is_in_scope(struct fence fence, const struct queue *queue)
{
    if (fence.queue || !fence.context)
        return fence.queue == queue;
    return fence.blocking_only ? queue->context == fence.context && queue->ordering != ORDER_ALONE
                               : queue->context == fence.context || queue->owner == fence.context;
}

bool fence_covers(struct fence fence, const struct queue *queue, uint64_t ticket)
{
    return is_in_scope(fence, queue) && ticket <= fence.ticket;
}

/* A queue that keeps the fence from being reached, or NULL. */
static struct queue *obstacle(struct fence fence)
{
    if (fence.queue)
        return is_behind(fence.queue, fence.ticket) ? fence.queue : NULL;
    for (size_t i = 0; fence.context && i < busy.count; i++) {
        struct queue *queue = busy.items[i];
        if (is_in_scope(fence, queue) && is_behind(queue, fence.ticket))
            return queue;
    }
    return NULL;
}

bool fence_reached(struct fence fence)
{
    return !obstacle(fence);
}

void fence_wait(struct fence fence)
{
    for (struct queue *queue; (queue = obstacle(fence));)
        wait_until(&queue->finished, &driver_lock, NO_DEADLINE);
}

struct fence fence_of_queue(struct queue *queue)
{
    if (queue->ordering == ORDER_LEGACY)
        return (struct fence){NULL, queue->context, true, last_ticket};
    return (struct fence){.queue = queue, .ticket = last_ticket};
}

struct fence fence_of_context(const struct context *context)
{
    return (struct fence){.context = context, .ticket = last_ticket};
}

CUresult context_synchronize(const struct context *context)
{
    const struct device *device = &devices[context->device];
    fence_wait(fence_of_context(context));
    return device->fault;
}

/* What the legacy stream's rules put ahead of the queue's work that follows this ticket. */
static struct fence implicit_fence(const struct queue *queue, uint64_t ticket)
{
    if (queue->ordering == ORDER_LEGACY)
        return (struct fence){NULL, queue->context, true, ticket};
    if (queue->ordering == ORDER_BLOCKING && queue->context->legacy_stream)
        return (struct fence){.queue = queue->context->legacy_stream->queue, .ticket = ticket};
    return (struct fence){0};
}

static void serve_head(struct queue *queue)
{
    struct job *job = queue->head;
    fence_wait(implicit_fence(queue, job->ticket - 1));
    if (job->work.type == WORK_WAIT)
        fence_wait(job->work.wait);
    work_run(&job->work, queue->context);
    queue->head = job->next;
    work_drop(&job->work);
    free(job);
    if (!queue->head) {
        list_remove(&busy, queue);
        if (!queue->open)
            list_add(&unused, queue);
    }
    condition_broadcast(&queue->finished);
}

static void *serve(void *argument)
{
    struct queue *queue = argument;
    thread_attach();
    lock();
    for (;;) {
        while (!queue->head)
            wait_until(&queue->submitted, &driver_lock, NO_DEADLINE);
        serve_head(queue);
    }
    return NULL;
}

bool queue_is_clear(const struct queue *queue)
{
    return !queue->head && fence_reached(implicit_fence(queue, last_ticket));
}

void queue_submit(struct queue *queue, const struct work *work)
{
    if (work_is_instant(work) && queue_is_clear(queue)) {
        work_run(work, queue->context);
        return;
    }
    struct job *job = resize(NULL, 1, sizeof *job);
    *job = (struct job){NULL, ++last_ticket, *work};
    work_keep(&job->work);
    if (queue->head) {
        queue->tail->next = job;
    } else {
        queue->head = job;
        list_add(&busy, queue);
        condition_signal(&queue->submitted);
    }
    queue->tail = job;
    if (!queue->has_thread && !thread_start(serve, queue))
        crash("cannot start a thread for a stream");
    queue->has_thread = true;
}

void queue_run(struct queue *queue, const struct work *work)
{
    if (queue_is_clear(queue)) {
        work_run(work, queue->context);
    } else {
        queue_submit(queue, work);
        fence_wait(fence_of_queue(queue));
    }
}

int cushim_sim_wait_idle(int timeout_ms)
{
    int64_t deadline = deadline_in(timeout_ms);
    lock();
    bool can_wait = process.phase != PHASE_FORKED;
    while (busy.count > 0 && can_wait)
        can_wait = wait_until(&((struct queue *)busy.items[0])->finished, &driver_lock, deadline);
    bool idle = busy.count == 0;
    unlock();
    return idle;
}
