/* What the object scenarios share. Each test runs in a process of its own. */
#ifndef OBJECTS_FIXTURE_H
#define OBJECTS_FIXTURE_H

#include "cushim_cuda.h"
#include "support.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Check's own assertions write to a file under a lock, which would order the threads. */
#define EXPECT(condition) ((condition) ? (void)0 : ck_abort_msg("expected %s", #condition))
#define EXPECT_EQ(actual, expected) expect_equal(actual, expected, #actual, __FILE__, __LINE__)
void expect_equal(int64_t actual, int64_t expected, const char *what, const char *file, int line);

#define RUN_TESTS(...) run_tests((const TTest *[]){__VA_ARGS__, NULL}, 1)
/* Each test gets `_i` from 0 up to `repeats`. */
int run_tests(const TTest *const *tests, int repeats);

extern const cushim_sim_api *sim; /* NULL on a GPU */
/* Skips the test on a GPU. `why` says what the test does. */
void need_simulator(const char *why);

uint64_t next_random(uint64_t *state);

/* Not current. `ref` may be NULL. */
CUcontext create_context(cushim_ref *ref);
CUcontext current_context(void);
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
/* Flushes. The books must then be empty, and the simulator must have nothing but primary contexts
 * and have seen no free of a dead handle. */
void expect_nothing_left(void);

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

/* Long enough for what is wrongly not waiting to finish. No correct run depends on its length. */
enum { GRACE_MS = 50 };

/* True if the thread has ended, and is joined, within the grace. */
bool ends_early(pthread_t thread);

#endif
