/* One piece of work, as a stream queues it and as a graph's node keeps it. It is plain data but
 * for its operands. Its pointers to device and pinned bytes never dangle, because blocks are never
 * unmapped. */
#ifndef SIM_WORK_H
#define SIM_WORK_H

#include "context/context.h"
#include "core/lifetime.h"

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

struct span {
    CUdeviceptr address;
    size_t size; /* 0 for ordinary host memory */
};

/* What the call gave the work. It is borrowed, and good only while that call keeps the lock. */
struct given {
    struct span to, from;
    struct function *function;
    const void *bytes; /* a kernel's arguments, or a batch of memory operations */
    size_t size;
};

/* The lasting form of that, which a node shares with its clones and launches. */
struct operands {
    unsigned references;
    const struct symbol *call;
    struct list lifetimes;
    size_t size;
    _Alignas(max_align_t) unsigned char bytes[];
};

enum work_type {
    WORK_NOTHING,
    WORK_WAIT,
    WORK_COPY,
    WORK_FILL,
    WORK_VALUES,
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
    struct given given;
    struct operands *operands; /* NULL until it is kept, so work that runs at once pays nothing */
    bool from_graph;
};

/* operands.c: a job or node keeps its copy of the work, and drops it at its end */

void work_keep(struct work *work);
void work_drop(const struct work *work);
/* Reports work that is about to use what has been freed. */
void work_check(const struct work *work);

/* work.c */

void copy_rows(const struct rows *to, const struct rows *from, const struct extent *extent);

/* Whether it takes no time and runs no user code, so that an idle queue may do it at once. */
bool work_is_instant(const struct work *work);

/* Gives the lock up around user code. The context is NULL for work that belongs to none. */
void work_run(const struct work *work, struct context *context);

#endif
