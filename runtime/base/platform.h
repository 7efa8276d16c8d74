/* Everything that the runtime asks of the operating system. platform_linux*.c and
 * platform_windows*.c answer it; each is empty on the other system. They include the runtime's
 * headers before their #if, since the standalone file holds each header only once. */
#ifndef CUSHIM_PLATFORM_H
#define CUSHIM_PLATFORM_H

#ifndef CUSHIM_BUILDING
#define CUSHIM_BUILDING
#endif
#include "compiler.h"
#include "cushim_shim.h"

#include <stdlib.h>
#ifdef _WIN32
#include <malloc.h>
#else
#include <pthread.h>
#endif

CSM_PRIVATE_BEGIN

#define CSM_CACHE_LINE 64
#define CSM_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* No lock's holder calls driver, loader or user code. Nor does it take another, but see holders.h
 * and gate.c. */
#ifdef _WIN32
/* An SRWLOCK and a CONDITION_VARIABLE, without the macros that windows.h would bring. */
typedef struct {
    void *state;
} csm_lock;
typedef struct {
    void *state;
} csm_signal;

void csm_acquire(csm_lock *lock);
void csm_unlock(csm_lock *lock);

/* Under the loader's lock the runtime calls neither the driver nor a drop of its own accord, and
 * waits for no user code. The last thread detaches the process: the others are dead, so its waits
 * end at once. */
bool csm_holds_loader_lock(void);
bool csm_is_last_thread(void);

/* Calls `visit` for each library of this name that is loaded, or lies beside the file that holds
 * `address` or beside the program, until it returns true. Elsewhere the loader sees to that. */
bool csm_each_nearby(const void *address, const char *name, bool (*visit)(const char *, void *),
                     void *state);

/* Loads for good the libraries beside this one that match the patterns. It would seek them by bare
 * name, which misses its own folder and tries the working one. `patterns` may be NULL. */
void csm_library_preload(void *library, const char *const *patterns);

#define CSM_FLAG_IS_HANDLE true
#define csm_aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#define csm_aligned_free _aligned_free
#else
typedef pthread_mutex_t csm_lock;
typedef pthread_cond_t csm_signal;

static inline void csm_acquire(csm_lock *lock)
{
    pthread_mutex_lock(lock);
}

static inline void csm_unlock(csm_lock *lock)
{
    pthread_mutex_unlock(lock);
}

#define csm_holds_loader_lock() false
#define csm_is_last_thread() false
#define csm_each_nearby(address, name, visit, state) false
#define csm_library_preload(library, patterns) ((void)0)
#define CSM_FLAG_IS_HANDLE false
#define csm_aligned_alloc aligned_alloc
#define csm_aligned_free free
#endif

/* Defines a function that gives this thread's own variable, which starts as zero. gcc for Windows
 * only emulates such variables, and a DllMain that uses one at a thread's end finds it freed. */
#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
#define CSM_OWN_THREAD_VARIABLES
void *csm_thread_variable(const void *key, size_t size);
#define CSM_PER_THREAD(type, name)                      \
    static type *name(void)                             \
    {                                                   \
        static char key;                                \
        return csm_thread_variable(&key, sizeof(type)); \
    }
#else
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in any */
#define CSM_PER_THREAD(type, name)          \
    static inline type *name(void)          \
    {                                       \
        static _Thread_local type variable; \
        return &variable;                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

void csm_lock_init(csm_lock *lock);
void csm_signal_init(csm_signal *signal);

/* A lock, such as a shard's, that is held for some nanoseconds and seldom wanted meanwhile. It
 * costs one atomic operation where a mutex costs two, and leaves the shard a single cache line; the
 * map and closure benchmarks need both. A waiter spins briefly, then yields, then sleeps. Zero is
 * unlocked. */
typedef atomic_bool csm_spinlock;

CSM_COLD void csm_spin_wait(csm_spinlock *lock);

static inline void csm_spin_lock(csm_spinlock *lock)
{
    if (atomic_exchange_explicit(lock, true, memory_order_acquire))
        csm_spin_wait(lock);
}

/* Pairs with the exchange that next acquires it. */
static inline void csm_spin_unlock(csm_spinlock *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

/* A moment on the monotonic clock, in nanoseconds. */
typedef int64_t csm_deadline;
#define CSM_NEVER INT64_MAX

csm_deadline csm_now(void);

static inline csm_deadline csm_deadline_after(int timeout_ms)
{
    if (timeout_ms < 0)
        return CSM_NEVER;
    return timeout_ms ? csm_now() + (int64_t)timeout_ms * 1000000 : 0;
}

static inline bool csm_has_passed(csm_deadline deadline)
{
    return deadline != CSM_NEVER && csm_now() >= deadline;
}

/* Returns false once the deadline has passed. May wake early. */
bool csm_wait(csm_signal *signal, csm_lock *lock, csm_deadline deadline);
void csm_pause_until(csm_deadline deadline); /* may wake early too */
void csm_wake_one(csm_signal *signal);
void csm_wake_all(csm_signal *signal);

void csm_once(void (*set_up)(void));
void csm_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
/* Arranges a call at the end of each watched thread. One that is watched again during that call
 * gets another, after every other library's destructors have had a turn. */
void csm_watch_threads(void (*at_thread_end)(void *));
void csm_watch_thread(void *state);
/* After csm_watch_threads: its low ten bits differ in each copy of the runtime in this process. */
unsigned csm_copy_number(void);
bool csm_at_exit(void (*handler)(void)); /* which may be called more than once */

/* A detached thread, named "cushim", that takes only the signals that its own instructions raise.
 * Blocking one of those makes it fatal, and language runtimes raise them on purpose: for
 * safepoints, say. */
bool csm_spawn(void *(*run)(void *));
void csm_yield(void);
uint32_t csm_thread_id(void);
uint32_t csm_process_id(void);

/* NULL if unset or empty, and always in a set-uid program. */
const char *csm_environment(const char *name);

/* Where this system's installations keep libraries. A prefix is a toolkit, a conda environment or a
 * Python installation. */
extern const struct system_layout {
    const char *packages;               /* of Python, under a prefix; a pattern that ends in / */
    const char *const *library_folders; /* patterns under a prefix; ends with NULL */
    const char *programs;               /* "/bin", or NULL if they lie in the prefix itself */
    const char *default_toolkit;        /* a prefix, or NULL */
    const char *const *driver_folders;  /* full paths that end with NULL, or NULL */
} csm_layout;

void *csm_library_open(const char *path);
const char *csm_library_error(void);
cushim_fn csm_library_symbol(void *library, const char *symbol);
void csm_library_path(void *library, const char *opened_as, char *path, size_t size);
void csm_library_close(void *library);

/* The file that holds an address, or NULL; and the means to keep it mapped for ever. */
const char *csm_file_of(const void *address);
void csm_pin_file_of(const void *address);
bool csm_program_path(char *path, size_t size);

/* Calls `visit` for each path that matches `pattern` under the literal `root`, until it returns
 * true. */
bool csm_each_match(const char *root, const char *pattern, bool (*visit)(const char *, void *),
                    void *state);

/* A descriptor that polls as readable while it is raised, or an event's handle; or -1. */
int csm_flag_open(void);
void csm_flag_raise(int flag);
void csm_flag_lower(int flag);

void csm_write_standard_error(const char *text);

/* Looking into the process, for check mode's reports. */

/* This thread's return addresses, innermost first. Returns how many: 0 if the system cannot tell.
 */
size_t csm_native_frames(void **frames, size_t room);

struct code_address {
    char file[512];
    bool is_program;    /* and not a library */
    uint64_t offset;    /* as the system's tools for debug information want it */
    const char *symbol; /* the exported function around it, or NULL */
    char symbol_copy[2048];
};

/* False unless it lies in the program or in a loaded library. */
bool csm_describe_address(const void *address, struct code_address *description);

/* These search what is loaded already, and give NULL if it is not there. */
cushim_fn csm_python_symbol(const char *symbol);
cushim_fn csm_demangler(void); /* the Itanium ABI's __cxa_demangle; free() takes its result */

/* In one write, so that the lines of several processes do not mingle. Creates the file if need be.
 */
bool csm_append_to_file(const char *path, const char *text, size_t size);

/* Whether this process could read the byte. False also if the system will not say. */
bool csm_is_readable(uint64_t address);

CSM_PRIVATE_END

#endif
