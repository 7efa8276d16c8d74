/* What every part of the simulator uses.
 *
 * One lock, the driver lock, guards all state unless a field says otherwise. call_begin takes it
 * for the sim_cu* function that it admits, so those are written as if single-threaded, with one
 * exception: whatever waits (fence_wait and its callers) gives the lock up meanwhile, and any
 * object may have ended by the time it returns. User code never runs under the lock. */
#ifndef SIM_CORE_H
#define SIM_CORE_H

#include "entry/cuda.h"
#include "platform/platform.h"

#include <cushim_sim.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define TRY(expression)                \
    do {                               \
        CUresult tried = (expression); \
        if (tried != CUDA_SUCCESS)     \
            return tried;              \
    } while (0)
#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { MAX_DEVICES = 16 };
#define DEFAULT_DEVICE_BYTES ((size_t)16 << 30)

/* process.c, control.c */

enum phase { PHASE_LOADED, PHASE_RUNNING, PHASE_FORKED, PHASE_EXITED };

struct process {
    _Atomic enum phase phase;
    atomic_int driver_version, device_count;
    atomic_bool unregister_waits;
    _Atomic size_t device_bytes;
};

extern struct process process;

void read_environment(void);

/* system.c */

extern mutex_t driver_lock;

void lock(void);
void unlock(void);

/* For wait_until. A negative timeout gives NO_DEADLINE. */
int64_t deadline_in(int timeout_ms);

/* For what crashes the real driver. */
_Noreturn void crash(const char *format, ...) PRINTF_LIKE(1, 2);

/* Like realloc and calloc, for the simulator's own small records; they crash when out of memory. */
void *resize(void *memory, size_t count, size_t size);
void *allocate(size_t size);
/* A copy with a 0 byte after it. */
char *duplicate(const void *bytes, size_t size);
/* Like free, but a callback that has kept the pointer is found out. */
void wipe_and_free(void *memory, size_t size);

/* list.c: a growing array of pointers, which starts as {0} */

struct list {
    void **items;
    size_t count, capacity;
};

void list_add(struct list *list, void *item);
bool list_has(const struct list *list, const void *item);
/* Removes the item's last occurrence and keeps the order of the others. */
bool list_remove(struct list *list, const void *item);
/* Adds the items that `list` lacks. */
void list_merge(struct list *list, const struct list *other);
void list_clear(struct list *list);

/* thread.c: only the thread itself touches its record, but for the fields that say otherwise */

struct thread {
    struct context *current; /* the top of `contexts` */
    struct list contexts;
    struct list streams; /* its per-thread streams; under the driver lock */
    const struct symbol *calling;
    const struct operands *standing_in; /* of the kernel whose stand-in it is running */
    uint64_t serial;
    CUstreamCaptureMode capture_mode;
    bool in_callback, logging, notifying;
    _Atomic uint64_t calls[SYMBOL_COUNT]; /* read by any thread */
};

/* Makes the record if this thread has none. Call without the lock. */
struct thread *thread_attach(void);
void thread_count_callback_call(enum symbol_id id);

/* symbol.c, call.c, hooks.c, errors.c */

bool symbol_matches(const struct symbol *symbol, const char *function);
bool symbol_exists(const char *function);
void call_set_up(void);

extern atomic_bool hooks_armed;
CUresult hooks_before(struct call *call);
void hooks_after(const struct call *call);
void hooks_before_fork(void);
void hooks_after_fork(bool child);

const char *status_name(CUresult status);

/* callback/ */

void log_failure(const struct symbol *symbol, CUresult status);
/* At load, and again in the child of a fork, where whoever had a turn is gone. */
void topics_set_up(void);

#endif
