/* For tests of work that is still queued: a kernel that stalls, and each sort of stream. */
#ifndef LIFETIMES_BUSY_H
#define LIFETIMES_BUSY_H

#include "fixture.h"

/* A kernel that runs until it is told to end. On a GPU it gives up after 20 seconds. */
struct stall {
    CUfunction kernel;
    atomic_int *flag, *done;
    struct gate gate;
};

/* In the current context, before any stall has begun there. Each can be used once. */
struct stall *prepare_stall(void);
void begin_stall(struct stall *stall, CUstream stream);
void begin_stall_unseen(struct stall *stall, CUstream stream);
void end_stall(struct stall *stall);
/* Queues the same kernel, which this time does not stall, and fails unless it runs. */
void expect_stream_runs(const struct stall *stall, CUstream stream);

enum sort {
    MADE,
    MADE_BLOCKING,
    FOREIGN,
    FOREIGN_BLOCKING,
    LEGACY,
    PER_THREAD,
    GREEN,
    GREEN_FOREIGN,
    GREEN_LEGACY,
    SORTS
};

/* The last two make a green context current. */
CUstream stream_of_sort(enum sort sort);
CUstream made_stream(void);
CUstream foreign_stream(void);

struct buffer {
    CUdeviceptr address;
    cushim_ref ref;
};

enum { BUFFER_SIZE = 4096 };

struct buffer device_buffer(void);
struct buffer pool_buffer(CUstream stream);
/* Whether cushim has yet to begin its free. */
bool is_there(struct buffer buffer);
/* With no flush. */
void await_free(struct buffer buffer);

/* Gives the worker time to act. That may miss a fault, but cannot fail a correct program. */
void watch(void);

/* A global capture with one node, which passes through no shim. */
void begin_capture_unseen(CUstream stream);
void end_capture_unseen(CUstream stream);
void begin_capture_seen(CUstream stream);
/* Each end fails if the capture was ruined. */
void end_capture_seen(CUstream stream);

#endif
