/* What the object scenarios share. Each test runs in a process of its own. */
#ifndef OBJECTS_FIXTURE_H
#define OBJECTS_FIXTURE_H

#include "cushim_cuda.h"
#include "listener.h"
#include "testing_versions.h"

#include <semaphore.h>

/* Not current. `ref` may be NULL. */
CUcontext create_context(cushim_ref *ref);
/* Each leaves the primary context active again, with its count as it was. */
void reset_primary(void);
void reset_primary_unseen(void);

/* In the current context. `ref` may be NULL. */
CUdeviceptr allocate(size_t size, cushim_ref *ref);
CUstream create_stream(cushim_ref *ref);

/* Tells apart the objects that have had one handle; 0 if none has it now. A GPU answers only for
 * device, managed and pinned memory. */
uint64_t identity(int sim_kind, uint64_t handle);
uint64_t memory_identity(CUdeviceptr address);

cushim_counts count(void);
/* Flushes. The registry must then be empty, and the simulator must have nothing but primary
 * contexts and have seen no free of a dead handle. */
void expect_nothing_left(void);
/* The driver never releases the user objects of such an exec, so they no longer count. */
void note_exec_died_with_context(void);

/* A release on a new thread, with `context` current there unless that is NULL. */
struct releaser {
    pthread_t thread;
    cushim_ref ref;
    CUcontext context;
    cushim_status status;
};

void begin_release(struct releaser *releaser, cushim_ref ref, CUcontext context);
/* Also expects that the thread's context was left alone. */
cushim_status finish_release(struct releaser *releaser);
cushim_status release_elsewhere(cushim_ref ref, CUcontext context);

/* Returns once the stream stands at a fresh gate. */
void stall_stream(struct gate *gate, CUstream stream);

/* For START_BLOCKED: a flush with no time limit, which must succeed. */
void *flush_fully(void *unused);
/* For start_held: a reset that leaves the primary context inactive. */
void *only_reset_primary(void *unused);
/* For start_held: a detach that ends nothing. */
void *attach_and_detach(void *context);

#endif
