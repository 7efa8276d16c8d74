/* The cushim runtime: refs, scopes, clients and the allocation map that all shims share.
 *
 * Every function may be called from any thread, a callback included, unless its comment says
 * otherwise. A negative timeout waits without limit. docs/reference.md has the full contract. */
#ifndef CUSHIM_H
#define CUSHIM_H

#include <stdint.h>

#define CUSHIM_VERSION_MAJOR 0
#define CUSHIM_VERSION_MINOR 2
#define CUSHIM_VERSION_PATCH 0

/* To compile a private copy of the runtime and shims into a library of your own, use
 * -DCUSHIM_EMBED -fvisibility=hidden: none of their symbols is then exported. On Windows a caller
 * needs no dllimport, since only functions are exported: one header serves a DLL and an archive. */
#if defined(__ELF__) && defined(CUSHIM_EMBED)
#define CUSHIM_API __attribute__((visibility("hidden")))
#elif defined(__ELF__)
#define CUSHIM_API __attribute__((visibility("default")))
#elif defined(_WIN32) && defined(CUSHIM_BUILDING) && !defined(CUSHIM_EMBED)
#define CUSHIM_API __declspec(dllexport)
#else
#define CUSHIM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Ownership of one object or closure. 0 is never valid, and a value never comes back. */
typedef uint64_t cushim_ref;

/* One per binding or interpreter. The pointer stays valid for ever. */
typedef struct cushim_client cushim_client;

/* Runs exactly once per closure, after its last call has returned. */
typedef void (*cushim_drop_fn)(void *user_data);

typedef int32_t cushim_status;
enum {
    CUSHIM_OK = 0,
    CUSHIM_GONE,           /* the ref was consumed, or its object died */
    CUSHIM_TIMEOUT,        /* not done yet: call again */
    CUSHIM_WOULD_DEADLOCK, /* the wait could only wait for its own caller */
    CUSHIM_FAILED          /* see cushim_last_error and cushim_last_library_status */
};

enum { CUSHIM_DIRECT = 0, CUSHIM_QUEUED = 1 }; /* flags of cushim_client_open */
enum { CUSHIM_HOLD_ONLY = 1 };                 /* flag of cushim_enter */

typedef struct {
    uint64_t handle; /* the object that was entered */
    uint64_t opaque[3];
} cushim_scope;

typedef struct {
    uint64_t base, size;
    const char *kind; /* the kind's name in the spec; static storage */
    cushim_ref ref;   /* borrowed, or 0 if nobody owns the allocation */
    uint64_t reserved[4];
} cushim_allocation;

typedef struct {
    uint64_t objects;     /* recorded objects, allocations included */
    uint64_t allocations; /* those that are memory */
    uint64_t bytes;       /* their total size */
    uint64_t closures;    /* closures whose drop is still to come */
    uint64_t lost_calls;  /* repeating calls that found their client's queue full */
    uint64_t reserved[3];
} cushim_counts;

/* This thread's latest explanation, valid until its next cushim call. Never NULL. */
CUSHIM_API const char *cushim_last_error(void);

/* The library status behind this thread's latest CUSHIM_FAILED, or 0 if there was none. */
CUSHIM_API int64_t cushim_last_library_status(void);

/* Empties both. Success does not, so call this once an error has been read: the next explanation
 * is then known to be new. */
CUSHIM_API void cushim_clear_error(void);

/* Returns NULL, with an explanation, for unknown flags or when out of memory. */
CUSHIM_API cushim_client *cushim_client_open(unsigned flags);

/* A descriptor to poll, never to read or close: readable while work is queued, and for good once
 * the client is closed. Returns -1 for a direct client, and on Windows. */
CUSHIM_API int cushim_client_fd(cushim_client *client);

/* The same for Windows: a HANDLE to wait for, never to reset or close. Returns NULL for a direct
 * client, and on other systems. */
CUSHIM_API void *cushim_client_handle(cushim_client *client);

/* Waits for queued work and runs it on this thread. Returns how many calls and drops ran, or -1
 * once the client is closed. */
CUSHIM_API int cushim_client_dispatch(cushim_client *client, int timeout_ms);

/* Stops admitting calls, discards queued ones, waits for running ones and runs the remaining
 * drops. Calls no driver function. After CUSHIM_OK nothing of the client runs again. */
CUSHIM_API cushim_status cushim_client_close(cushim_client *client, int timeout_ms);

/* Gives up ownership, and consumes the ref whatever happens. May block in the driver.
 * CUSHIM_GONE comes with no explanation. */
CUSHIM_API cushim_status cushim_release(cushim_ref ref);

/* The same for finalizers: takes only leaf locks, runs no driver or user code, and leaves
 * cushim_last_error alone. The object outlives the work that is already queued in its context. */
CUSHIM_API cushim_status cushim_release_later(cushim_ref ref);

/* Ends the ref and keeps the object, to hand it to other code. Never blocks. */
CUSHIM_API cushim_status cushim_disown(cushim_ref ref);

/* The object outlives the work queued on this stream so far; under capture, the graph. NULL is the
 * legacy stream. Calls the driver, and does not wait for it. */
CUSHIM_API cushim_status cushim_keep(cushim_ref ref, void *stream);

/* Around a shim's call, on one thread: if the call puts work in a graph, by capture or in a node,
 * that work uses the object too. The end returns 1 if so, else 0. Neither calls the driver. */
CUSHIM_API void cushim_use_begin(cushim_ref ref);
CUSHIM_API int cushim_use_end(void);

/* `used` is destroyed only after `user` is. A cycle is refused. Calls no driver function. */
CUSHIM_API cushim_status cushim_depend(cushim_ref user, cushim_ref used);

/* A ref for the binding's own data, whose destroy is `drop`. It can be kept and depended on.
 * Returns 0, with an explanation, if the client is closed or out of memory; `drop` is not called.
 */
CUSHIM_API cushim_ref cushim_own(cushim_client *client, cushim_drop_fn drop, void *user_data);

/* `collect` is called on the allocating thread, with no lock held, before an allocation reports
 * that it is out of memory. It lasts until the client is closed. */
CUSHIM_API cushim_status cushim_on_pressure(cushim_client *client, void (*collect)(void *),
                                            void *user_data);

/* Waits for the put-off releases that no scope, child or capture holds back, and reports the first
 * that failed. */
CUSHIM_API cushim_status cushim_flush(int timeout_ms);

/* Holds the object and makes its context current. Scopes nest on one OS thread. With
 * CUSHIM_HOLD_ONLY no driver function is called, and any thread may leave. */
CUSHIM_API cushim_status cushim_enter(cushim_ref ref, unsigned flags, cushim_scope *scope);

/* Holds the object for other code, whose use of it cushim cannot see. Until the leave, which any
 * thread may make, it cannot be disowned, and shims refuse to destroy it or to end its context.
 * CUSHIM_TIMEOUT, at once, while a call that may end that context is in progress. */
CUSHIM_API cushim_status cushim_share(cushim_ref ref, cushim_scope *scope);

/* Does nothing after a failed enter, or the second time. */
CUSHIM_API void cushim_leave(cushim_scope *scope);

/* Finds the allocation that holds an address, or returns CUSHIM_GONE. Calls no driver function. */
CUSHIM_API cushim_status cushim_find_allocation(uint64_t address, cushim_allocation *allocation);

/* What is live now. Exact while no other thread creates or destroys. */
CUSHIM_API void cushim_count(cushim_counts *counts);

/* Receives check mode's reports in place of stderr, on the thread that made the faulty call.
 * NULL restores stderr. A handler that is replaced may still be running. */
typedef void (*cushim_report_fn)(const char *report, void *user_data);
CUSHIM_API void cushim_set_report_handler(cushim_report_fn handler, void *user_data);

/* In a handler: 1 if its report is of a mistake, and 0 if a correct program may get it too, such as
 * that of an allocation that ran out of memory, or the summary of what is live. */
CUSHIM_API int cushim_report_is_error(void);

/* Check mode's summary of what is live, now. Reports nothing if nothing is, or the mode is off. */
CUSHIM_API void cushim_report_live(void);

/* Whether check mode keeps stacks. The answer never changes. */
CUSHIM_API int cushim_wants_frames(void);

/* The line, in a binding's own language, that this thread's calls come from. Its strings are
 * borrowed until the next one is set; a NULL file sets none. `function` may be NULL. */
CUSHIM_API void cushim_set_frame(const char *file, int line, const char *function);

#ifdef __cplusplus
}
#endif

#endif
