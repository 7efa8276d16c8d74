/* One piece of work, as a stream queues it and as a graph's node keeps it. It is plain data, and
 * its pointers to device and pinned bytes never dangle, because blocks are never unmapped. */
#ifndef SIM_WORK_H
#define SIM_WORK_H

#include "context/context.h"

/* All work in the process is numbered in the order of its submission. A fence is reached when no
 * work in its scope with a ticket up to its own is left. {0} is always reached. */
struct fence {
    struct queue *queue;           /* one queue, or */
    const struct context *context; /* those of a context and of its green contexts, */
    bool blocking_only;            /* or those of them that the legacy stream waits for */
    uint64_t ticket;
};

struct extent {
    size_t width, height, depth; /* the width is in bytes */
};

struct rows {
    unsigned char *bytes;
    size_t row_pitch, layer_pitch;
};

enum work_type {
    WORK_NOTHING,
    WORK_WAIT,
    WORK_COPY,
    WORK_FILL,
    WORK_KERNEL,
    WORK_HOST_FUNCTION,
    WORK_FAULT,
    WORK_CALLBACK, /* this and the next run after a fault too */
    WORK_SETTLE
};

struct work {
    enum work_type type;
    union {
        struct fence wait;
        struct {
            struct rows to, from;
            struct extent extent;
            void *staging; /* freed once the copy is done */
        } copy;
        struct {
            struct rows to;
            struct extent extent;
            uint32_t value;
            unsigned element_size;
        } fill;
        cushim_sim_launch kernel;
        struct {
            CUhostFn function;
            void *data;
        } host;
        struct {
            CUstreamCallback function;
            void *data;
            CUstream stream;
        } callback;
        CUresult fault;
        struct { /* the simulator's own bookkeeping; runs under the lock */
            void (*function)(void *subject, uint64_t serial);
            void *subject;
            uint64_t serial;
        } settle;
    };
};

void copy_rows(const struct rows *to, const struct rows *from, const struct extent *extent);

/* Whether it takes no time and runs no user code, so that an idle queue may do it at once. */
bool work_is_instant(const struct work *work);

/* Gives the lock up around user code. The context is NULL for work that belongs to none. */
void work_run(const struct work *work, struct context *context);

#endif
