/* Queues, the streams that feed them, capture and events. */
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include "stream/work.h"

enum { GREATEST_PRIORITY = -5 };

/* queue.c */

enum ordering {
    ORDER_ALONE,    /* a non-blocking stream */
    ORDER_BLOCKING, /* after the legacy stream's earlier work */
    ORDER_LEGACY    /* after the earlier work of all blocking streams */
};

struct queue *queue_open(struct context *context, enum ordering ordering);
/* Its pending work still runs. */
void queue_close(struct queue *queue);
/* Whether new work would be at its head at once. */
bool queue_is_clear(const struct queue *queue);
void queue_submit(struct queue *queue, const struct work *work);
/* Runs the work on this thread if nothing is ahead of it, and otherwise submits it and waits. */
void queue_run(struct queue *queue, const struct work *work);

/* Fences behind all work submitted so far. */
struct fence fence_of_queue(struct queue *queue);
struct fence fence_of_context(const struct context *context);
bool queue_is_open(const struct queue *queue);
bool fence_covers(struct fence fence, const struct queue *queue, uint64_t ticket);
bool fence_reached(struct fence fence);
void fence_wait(struct fence fence);

/* Waits for the context's work, and returns the device's fault. */
CUresult context_synchronize(const struct context *context);

/* stream.c */

struct stream {
    struct object object;
    struct context *context;
    struct queue *queue;
    enum ordering ordering;
    int priority;
    bool green;            /* still true once the context is gone */
    struct thread *thread; /* of a per-thread stream */
    struct capture *capture;
    struct list tips;    /* under capture: the nodes that the next one depends on */
    struct block *spare; /* what it freed last */
};

CUresult stream_create(CUstream *handle, struct context *context, unsigned flags, int priority);
/* Whether stream_get would succeed. Needs no lock. */
CUresult stream_check(CUstream handle);
CUresult stream_get(CUstream handle, struct stream **stream);
/* The same for a stream that is about to get work, which a capture may forbid. */
CUresult stream_get_for_work(CUstream handle, struct stream **stream);
/* The same for what cannot be captured. */
CUresult stream_get_uncaptured(CUstream handle, struct stream **stream);
/* Queues the work, or makes a node of it under capture. */
void stream_submit(struct stream *stream, const struct work *work);
/* What the three synchronize calls do: wait, trim the pools and return the fault. */
CUresult synchronize(struct fence fence, CUdevice device);

/* capture.c. The checks invalidate the captures that they fail for. */

struct capture {
    uint64_t id, thread;
    CUstreamCaptureMode mode;
    struct graph *graph;
    struct stream *origin;
    struct list streams;
    struct list orphans; /* the tips of streams that were destroyed meanwhile */
    bool invalid, owns_graph;
    struct recapture *recapture; /* NULL unless it replaces what its graph had */
};

CUresult capture_check_unsafe(void);
CUresult capture_check_context(const struct context *context);
CUresult capture_check_legacy(const struct stream *stream);
CUresult capture_fail(struct capture *capture, CUresult status);

/* The open capture with this id, or NULL. */
struct capture *capture_find(uint64_t id);
struct node *capture_add(struct stream *stream, const struct work *work);
CUresult capture_join(struct capture *capture, struct stream *stream, const struct list *tips);
CUresult capture_begin(CUstream handle, struct graph *graph, const struct list *tips,
                       CUstreamCaptureMode mode);
/* For a stream that is ending. */
void capture_leave(struct stream *stream);

/* event.c */

CUresult event_check(CUevent handle);
CUresult event_record_context(CUevent handle, struct context *context);
/* These two ignore capture. */
void event_record(CUevent handle, struct stream *stream);
void event_wait(CUevent handle, struct stream *stream);

#endif
