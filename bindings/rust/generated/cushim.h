/* The cushim runtime, joined by cushim generate --standalone. Do not edit. */

/* ---- runtime/include/cushim.h ---- */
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

#ifdef CUSHIM_BUILDING /* the runtime or a library's shims */

/* ---- runtime/include/cushim_shim.h ---- */
/* What generated shims need of the runtime. Bindings include cushim.h instead.
 *
 * Users commit generated shims, so this interface only grows: a structure gains fields in its
 * reserved space, where zero means "as before", and an enumerator keeps its value. Handles and
 * addresses travel as uint64_t and library statuses as int64_t, so that nothing here needs a
 * library's header. Fields marked "runtime" start as zero and belong to the runtime. */
#ifndef CUSHIM_SHIM_H
#define CUSHIM_SHIM_H


#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* A shim written for interface N works with every runtime whose range includes N. */
#define CUSHIM_INTERFACE_OLDEST 1
#define CUSHIM_INTERFACE 2

#ifdef __GNUC__
#define CUSHIM_COLD __attribute__((cold))
#else
#define CUSHIM_COLD
#endif
#if defined(__GNUC__) || defined(__clang__)
#define CUSHIM_UNUSED __attribute__((unused))
#else
#define CUSHIM_UNUSED
#endif

typedef void (*cushim_fn)(void);

/* Libraries */

typedef struct {
    const char *symbol; /* as the library exports it */
    const char *name;   /* as users write it */
    cushim_fn shim;
    bool keeps_books; /* the shim tracks objects, captures or closures */
} cushim_function;

/* Where a function stands among its ABI versions. All zero if there is nothing to say. */
typedef struct {
    int32_t since;  /* the library's first release that has it, or 0 */
    uint16_t older; /* the index of the version before it */
    bool has_older;
    bool falls_back; /* that one takes the same arguments to the same effect */
} cushim_succession;

typedef struct {
    const char *prefix;                 /* of the shims' names */
    const cushim_succession *functions; /* one for each function */
    int32_t oldest;                     /* the first release that is supported, or 0 */
    uint64_t reserved[2];
} cushim_versions;

/* The library's own codes. One that it lacks equals `ok`. */
typedef struct {
    int64_t ok, no_library, no_function, invalid, out_of_memory;
    int64_t not_permitted, deinitialized, invalid_handle, not_initialized, stub;
    int64_t reserved[6];
} cushim_codes;

typedef struct cushim_driver cushim_driver;

typedef struct {
    unsigned interface;
    const char *name;
    const char *variable;       /* the environment variable that names another file */
    const char *const *sonames; /* ends with NULL */
    const char *const *folders; /* where wheels and conda put it; NULL, or ends with NULL */
    const char *probe;          /* an int f(int *) that a stub answers with codes.stub, or NULL */
    cushim_codes codes;
    const char *(*code_name)(int64_t code); /* NULL for an unknown code; may itself be NULL */
    const int64_t *faults;                  /* the codes of a kernel's fault */
    size_t fault_count;
    const cushim_function *functions;
    _Atomic(cushim_fn) *addresses; /* one for each function */
    size_t function_count;
    cushim_driver *driver; /* NULL if the library has nothing to do with contexts */

    _Atomic(struct cushim_outcome *) outcome; /* runtime */
    atomic_bool guards_exit;                  /* runtime */
    const cushim_versions *versions;          /* may be NULL */
    const char *const *preload; /* patterns of DLLs beside it; NULL, or ends with NULL */
    uint64_t reserved[6];
} cushim_library;

CUSHIM_API cushim_status cushim_library_load(cushim_library *library, const char *path);
CUSHIM_API int cushim_library_has(cushim_library *library, const char *symbol_or_name);

/* Loads the library if need be. Returns NULL, with an explanation, if it or the function is
 * missing; cushim_last_library_status then gives the code to return. */
CUSHIM_API cushim_fn cushim_library_resolve(cushim_library *library, size_t function);

/* Given a function's address in the library, its shim if that tracks anything; else the address.
 * For a library on top of the driver, the driver's shims count too, once they have loaded it. */
CUSHIM_API void *cushim_library_redirect(cushim_library *library, void *address);

/* The driver: the few operations that the runtime itself performs */

enum {
    CUSHIM_OP_CURRENT_CONTEXT,
    CUSHIM_OP_CONTEXT_ID,
    CUSHIM_OP_CURRENT_DEVICE,
    CUSHIM_OP_PUSH_CONTEXT,
    CUSHIM_OP_POP_CONTEXT,
    CUSHIM_OP_SYNCHRONIZE_CONTEXT,
    CUSHIM_OP_RECORD_CONTEXT,
    CUSHIM_OP_RETAIN_PRIMARY,
    CUSHIM_OP_RELEASE_PRIMARY,
    CUSHIM_OP_CONTEXT_OF_GREEN,
    CUSHIM_OP_CONTEXT_OF_STREAM,
    CUSHIM_OP_CAPTURE_STATUS,
    CUSHIM_OP_CAPTURE_GRAPH,
    CUSHIM_OP_CAPTURE_GRAPH_WITH_EDGES,
    CUSHIM_OP_EXCHANGE_CAPTURE_MODE,
    CUSHIM_OP_CREATE_EVENT,
    CUSHIM_OP_SYNCHRONIZE_EVENT,
    CUSHIM_OP_DESTROY_EVENT,
    CUSHIM_OP_ADDRESS_RANGE,
    CUSHIM_OP_CREATE_USER_OBJECT,
    CUSHIM_OP_RELEASE_USER_OBJECT,
    CUSHIM_OP_GRAPH_RETAIN,
    CUSHIM_OP_GRAPH_RELEASE,
    CUSHIM_OP_HOST_NODE_PARAMETERS,
    CUSHIM_OP_SYNCHRONIZE_STREAM,
    CUSHIM_OP_FUNCTION_NAME,
    CUSHIM_OP_FUNCTION_PARAMETER,
    CUSHIM_OP_KERNEL_NAME,
    CUSHIM_OP_KERNEL_PARAMETER,
    CUSHIM_OP_PRIMARY_STATE,
    CUSHIM_OP_GRAPH_NODES,
    CUSHIM_OP_NODE_TYPE,
    CUSHIM_OP_KERNEL_NODE_PARAMETERS,
    CUSHIM_OP_CHILD_GRAPH,
    CUSHIM_OP_POINTER_ATTRIBUTE,
    CUSHIM_OP_RECORD_EVENT,
    CUSHIM_OP_QUERY_EVENT,
    CUSHIM_OP_STREAM_ID,
    CUSHIM_OP_QUERY_STREAM,
    CUSHIM_OP_CREATE_STREAM,
    CUSHIM_OP_DESTROY_STREAM,
    CUSHIM_OP_STREAM_WAIT,
    CUSHIM_OP_ALLOCATE,
    CUSHIM_OP_FREE,
    CUSHIM_OP_FUNCTION_MODULE,
    CUSHIM_OP_FUNCTION_PARAMETER_COUNT,
    CUSHIM_OP_KERNEL_PARAMETER_COUNT,
    CUSHIM_OP_DEVICE_ATTRIBUTE,
    CUSHIM_OP_FUNCTION_ATTRIBUTE,
    CUSHIM_OP_KERNEL_ATTRIBUTE,
    CUSHIM_OP_POINTER_ATTRIBUTES,
    CUSHIM_OP_MEMORY_INFO,
    CUSHIM_OP_COPY_NODE_PARAMETERS,
    CUSHIM_OP_FILL_NODE_PARAMETERS,
    CUSHIM_OP_VALUE_NODE_PARAMETERS,
    CUSHIM_OP_ROOM = 48,
    CUSHIM_OP_FULL_ROOM = 128
};

struct cushim_driver {
    cushim_library *library;
    const char *symbols[CUSHIM_OP_ROOM]; /* as release 0.1 gives them; see `more` */
    struct {
        int invalid_context, context_destroyed;
        int legacy_stream, per_thread_stream, relaxed_capture, capture_active;
        int event_flags, user_object_flags, graph_retain_flags, launch_buffer;
        int kernel_node, host_node, child_node, empty_node, pointer_context;
        int not_ready, mark_flags, stream_flags, launch_buffer_size;
        int copy_node, fill_node, already_registered, failed_assertion;
        int reserved[7];
    } values;

    _Atomic(cushim_fn) found[CUSHIM_OP_ROOM]; /* runtime */
    atomic_bool ready;                        /* runtime */

    /* Not there at all if `library` has interface 1. */
    struct {
        const char *symbols[CUSHIM_OP_FULL_ROOM];
        _Atomic(cushim_fn) found[CUSHIM_OP_FULL_ROOM - CUSHIM_OP_ROOM]; /* runtime */
    } more;
};

/* A stream argument. Under the per-thread default stream, 0 means another stream. */
typedef struct {
    uint64_t handle;
    bool given, per_thread;
} cushim_stream;

/* Objects */

typedef enum {
    CUSHIM_ROLE_HANDLE,
    CUSHIM_ROLE_MEMORY,
    CUSHIM_ROLE_ADDRESS_RANGE,
    CUSHIM_ROLE_STREAM,
    CUSHIM_ROLE_CONTEXT,
    CUSHIM_ROLE_PRIMARY_CONTEXT, /* its value is the device */
    CUSHIM_ROLE_GREEN_CONTEXT
} cushim_role;

typedef enum { CUSHIM_CONTEXT_NONE, CUSHIM_CONTEXT_DIES, CUSHIM_CONTEXT_SURVIVES } cushim_fate;

/* What only some kinds need. */
typedef struct {
    bool null_is_valid; /* 0 is a handle like any other */
    bool in_primary; /* it is made in the current device's primary context, whichever is current */
    bool spans_contexts;   /* it is made from a graph, and dies with each context of its nodes */
    bool ends_first;       /* an owned one is destroyed before a call that ends its context */
    bool needs_its_thread; /* thread-bound, and never destroyed once that thread has ended */
    bool ignores_work;     /* it may be destroyed while queued work refers to it */
    bool callers_memory;   /* the caller frees it, which is safe only after a destroy that worked */
    bool linked;           /* the library ties it to its copies or its original, with no lock */

    /* If given, a release asks this first. It waits while the answer is `in_progress`, and calls
     * `abort` in place of the destroy after any other failure. */
    int64_t (*progress)(uint64_t value);
    int64_t in_progress;
    const char *aborter;
    int64_t (*abort)(uint64_t value, uint64_t size, uint64_t count);
    uint64_t reserved[8];
} cushim_traits;

typedef struct {
    const char *name;
    const char *space;  /* values are unique within a space, across all shims */
    const char *family; /* kinds of one family accept each other's destroy */
    cushim_library *library;
    cushim_role role;
    cushim_fate fate; /* what its context's death does to it */
    bool counted, always_recorded, outside_captures;
    bool per_context;  /* its values are unique only within a context */
    bool thread_bound; /* only its creator may destroy it, while that thread lives */
    const char *destroyer;
    int64_t (*destroy)(uint64_t value, uint64_t size, uint64_t count);
    int64_t (*destroy_on_stream)(uint64_t value, uint64_t stream); /* may be NULL */
    const cushim_traits *traits;                                   /* may be NULL */
    uint64_t reserved[3];
} cushim_kind;

/* What only some creates need. */
typedef struct {
    const cushim_kind *graph_kind;
    uint64_t graph;                     /* for a kind that spans contexts */
    const cushim_kind *kind_in_context; /* its kind instead, if the memory belongs to a context */

    /* If given, the runtime reads the handle from here. Begin may put another place in its stead,
     * which the library is then to get. */
    void **output;
    bool even_on_failure; /* a handle that a failed call stores must be destroyed too */
    bool late;            /* the library may store it after the call has returned */

    struct cushim_late *pending; /* runtime */
    uint64_t reserved[6];
} cushim_extras;

/* A shim fills in what it knows, calls begin, calls the library unless begin returned false, adds
 * the results and calls end. After false, cushim_last_library_status gives the code to return. */
typedef struct {
    const cushim_kind *kind;
    const char *call;
    cushim_ref *ref; /* NULL if nobody is to own it */
    cushim_stream stream;
    const cushim_kind *stream_kind;
    bool ends_capture;
    uint64_t value, size, count;
    uint64_t context; /* of a primary context */
    const cushim_kind *parent_kind;
    uint64_t parent;

    struct cushim_record *record;   /* runtime */
    struct cushim_capture *capture; /* runtime */
    uint64_t context_id;            /* runtime */
    bool knows_context, captured;   /* runtime */
    cushim_extras *extras;          /* may be NULL */
    uint32_t progress, stage;       /* runtime */
} cushim_create;

CUSHIM_API bool cushim_create_begin(cushim_create *create);
CUSHIM_API void cushim_create_end(cushim_create *create, int64_t status);

/* Between the library's function and cushim_create_end, which may be given `status` unchanged:
 *     do status = function(...); while (cushim_create_retry(&create, status));
 * True if the call ran out of memory, and some may have been freed since. A call that needs memory
 * but makes no object skips cushim_create_begin, and gives only `call` and its kind's `library`. */
CUSHIM_API bool cushim_create_retry(cushim_create *create, int64_t status);

/* After a call that may have finished a late create: hands over the results that have arrived. */
CUSHIM_API void cushim_late_collect(void);

/* After a call that gives an object its resources: the first such moves it to the current context.
 */
CUSHIM_API void cushim_object_bind(const cushim_kind *kind, uint64_t value);

typedef enum {
    CUSHIM_EFFECT_DESTROY,
    CUSHIM_EFFECT_TRANSFER,     /* it lives on under another owner */
    CUSHIM_EFFECT_DETACH,       /* a context, which may live on */
    CUSHIM_EFFECT_RESET,        /* a primary context ends, and its count stays */
    CUSHIM_EFFECT_RESET_RELEASE /* it ends, and loses one count */
} cushim_effect;

#define CUSHIM_ANY_DEVICE UINT64_MAX

typedef struct {
    const cushim_kind *kind;
    const char *call;
    cushim_effect effect;
    uint64_t value, size, count;

    struct cushim_record *records;  /* runtime */
    struct cushim_ending *ending;   /* runtime */
    struct cushim_capture *capture; /* runtime */
    uint64_t counts_taken;          /* runtime */
    bool may_be_captured;           /* runtime: even with records, it may only go into a graph */
    uint64_t reserved[1];
} cushim_destroy;

CUSHIM_API bool cushim_destroy_begin(cushim_destroy *destroy);
CUSHIM_API void cushim_destroy_end(cushim_destroy *destroy, int64_t status);

/* The call that starts a stream capture. The call that ends one is a create. */
typedef struct {
    cushim_library *library;
    const char *call;
    cushim_stream stream;
    const cushim_kind *graph_kind;
    uint64_t graph; /* if the caller supplies one */

    struct cushim_capture *capture; /* runtime */
    uint64_t reserved[2];
} cushim_start;

CUSHIM_API bool cushim_start_begin(cushim_start *start);
CUSHIM_API void cushim_start_end(cushim_start *start, int64_t status);

/* Work: what a call puts on a stream or in a graph
 *
 * A shim calls one of the next three once the library's function has succeeded. If that returns
 * true, the work has gone into a graph. The shim then names what the work uses, and calls
 * cushim_work_end. The graph keeps whichever of those objects are owned. */

typedef struct {
    cushim_driver *driver; /* runtime, like all that follow */
    uint64_t graph, node, stream, capture, context_id, bundle;
    cushim_ref carrier;
    int target;
    bool is_open, is_first;
    uint64_t reserved[3];
} cushim_work;

CUSHIM_API bool cushim_work_on_stream(cushim_work *work, cushim_library *library,
                                      cushim_stream stream);
/* A new node of the graph; or, if `graph` is 0, new parameters for the node. */
CUSHIM_API bool cushim_work_in_graph(cushim_work *work, cushim_library *library, uint64_t graph,
                                     uint64_t node);
CUSHIM_API bool cushim_work_in_exec(cushim_work *work, cushim_library *library, uint64_t exec,
                                    uint64_t node);

/* A handle of any kind, or an address within an allocation. Any other value does no harm. */
CUSHIM_API void cushim_work_uses(cushim_work *work, uint64_t value);
/* Each aligned 64-bit word there may be one. `data` may be NULL. */
CUSHIM_API void cushim_work_uses_words(cushim_work *work, const void *data, size_t size);
/* A kernel, with its arguments in either form. `function_of` may be NULL; if the kernel is an
 * address in the program's own code, it gives the driver's function for that, or 0. */
CUSHIM_API void cushim_work_launches(cushim_work *work, uint64_t kernel, const void *parameters,
                                     const void *extra, uint64_t (*function_of)(uint64_t));
/* All that another graph uses. */
CUSHIM_API void cushim_work_includes(cushim_work *work, uint64_t graph);
/* Memory that each launch of the graph allocates, or frees. */
CUSHIM_API void cushim_work_allocates(cushim_work *work, const cushim_kind *kind, uint64_t address,
                                      uint64_t size);
CUSHIM_API void cushim_work_frees(cushim_work *work, const cushim_kind *kind, uint64_t address);
CUSHIM_API void cushim_work_end(cushim_work *work);

/* Before a call that may draw the stream into a capture. */
CUSHIM_API void cushim_stream_may_join(cushim_library *library, cushim_stream stream);

/* Around the library's function, if that changes the nodes of a graph or an exec and is neither
 * its create nor its destroy. No release of a linked kind runs in between. */
CUSHIM_API void cushim_linked_begin(cushim_library *library);
CUSHIM_API void cushim_linked_end(void);

/* The next three follow a call that has succeeded, and its cushim_create_end if it has one. */

/* `copy`, a graph or an exec, now uses what `graph` does, and nothing else. */
CUSHIM_API void cushim_graph_copied(cushim_library *library, uint64_t copy, uint64_t graph);
CUSHIM_API void cushim_graph_launched(cushim_library *library, uint64_t exec);
/* The handle or address `part` belongs to `whole`, which is an object or another of its parts: a
 * node to its graph, a function to its module. To use the part is to use the whole. `size` is 0
 * for a handle. */
CUSHIM_API void cushim_part_of(cushim_library *library, uint64_t part, uint64_t size,
                               uint64_t whole);

/* Closures */

typedef enum {
    CUSHIM_LIFETIME_ONCE,       /* at most one call */
    CUSHIM_LIFETIME_STREAM,     /* the same, or its graph's if the stream is capturing */
    CUSHIM_LIFETIME_GRAPH,      /* as long as a graph, its clones and its execs */
    CUSHIM_LIFETIME_NODE,       /* the same, where the node's graph is known */
    CUSHIM_LIFETIME_MANUAL,     /* until its ref is released */
    CUSHIM_LIFETIME_REGISTERED, /* until it is unregistered */
    CUSHIM_LIFETIME_OWNER,      /* until it is replaced, or its owner is destroyed */
    CUSHIM_LIFETIME_CAPTURE     /* until the end of the capture that the call begins */
} cushim_lifetime;

/* One type of callback. Its arguments, and its result if it has one, travel in a structure. */
typedef struct {
    cushim_fn trampoline;
    void (*invoke)(cushim_fn function, void *data, void *arguments);
    size_t arguments_size;
    bool returns_value;
    uint64_t reserved[2];
} cushim_callback;

/* One function that takes a callback. */
typedef struct {
    cushim_library *library;
    const char *call;
    const cushim_callback *callback;
    cushim_lifetime lifetime;
    int64_t (*unregister)(uint64_t handle, uint64_t key);

    _Atomic(cushim_ref) current; /* runtime: the closure of a setter that has no owner */
    uint64_t reserved[4];
} cushim_site;

/* If begin sets `token`, the library gets the trampoline and the token; otherwise the caller's own
 * arguments. After a registration's end, `token` is also the handle for the caller. */
typedef struct {
    cushim_site *site;
    cushim_fn function;
    void *data;
    cushim_client *client;
    cushim_drop_fn drop;
    cushim_ref *ref;
    bool passes_through; /* the plain form of a setter: it only replaces a closure */
    cushim_stream stream;
    const cushim_kind *graph_kind;
    uint64_t graph, node;
    uint64_t handle, key; /* what unregistering takes */
    const cushim_kind *owner_kind;
    uint64_t owner;
    void *token;

    uint64_t user_object; /* runtime */
    uint64_t reserved[2];
} cushim_closure;

CUSHIM_API bool cushim_closure_begin(cushim_closure *closure);
CUSHIM_API void cushim_closure_end(cushim_closure *closure, int64_t status);

/* What a pointer among a callback's arguments leads to, so that a queued call can keep a copy. */
typedef struct {
    size_t offset; /* of the pointer, in the structure of arguments */
    size_t size;   /* in bytes, or CUSHIM_UNTIL_NUL; the copy is always followed by a NUL */
} cushim_pointee;

#define CUSHIM_UNTIL_NUL SIZE_MAX

/* The body of every trampoline. */
CUSHIM_API void cushim_closure_call(void *token, void *arguments, const cushim_pointee *pointees,
                                    size_t pointee_count);

CUSHIM_API int64_t cushim_closure_unregister(cushim_site *site, uint64_t handle, uint64_t key);

/* Replaces a registration's token with the library's own handle, and leaves any other value as it
 * is. False, with an explanation, if the registration has ended. */
CUSHIM_API bool cushim_closure_handle(const cushim_site *site, uint64_t *handle);

/* If these are a trampoline and a live token, replaces them with the user's function and data. */
CUSHIM_API bool cushim_closure_reveal(cushim_fn *function, void **data);

/* Check mode */

/* A function's first call, and in check mode each one. */
typedef struct {
    bool checked; /* if not, the shim calls no cushim_check_ function */

    cushim_library *library; /* runtime, like all that follow */
    const char *name;
    uint64_t launch;
    uint64_t wait, stream, context;
    cushim_ref exec;
    bool is_launch;
    uint64_t reserved[2];
} cushim_call;

/* As cushim_library_resolve. */
CUSHIM_API cushim_fn cushim_call_begin(cushim_call *call, cushim_library *library, size_t function);
/* Returns the status to return: another only for a launch that was waited for. */
CUSHIM_API int64_t cushim_call_end(cushim_call *call, int64_t status);

/* True, with a report and a library status, if an argument is known to be dead. */
CUSHIM_API bool cushim_check_refuses(cushim_call *call, const cushim_kind *kind, const char *name,
                                     uint64_t value);

/* The library has lent this handle, or some that cannot be seen; they may lie where dead ones did.
 */
CUSHIM_API void cushim_check_loan(const cushim_kind *kind, uint64_t value);
CUSHIM_API void cushim_check_hidden_loan(const cushim_kind *kind);

/* One side of a copy or fill that was refused. A height, depth, pitch or number of rows of 0 means
 * the least that fits. */
typedef struct {
    const char *name; /* "[item]" in it stands for `item` */
    uint64_t item;
    uint64_t address, x, y, z, width, height, depth, pitch, rows;
    uint64_t reserved[2];
} cushim_range;

CUSHIM_API void cushim_check_range(cushim_call *call, const cushim_range *range);

typedef struct {
    uint64_t kernel; /* 0 if the driver cannot be asked about it */
    uint32_t grid[3], block[3];
    cushim_stream stream;
    uintptr_t parameters, extra;
    uint64_t shared_bytes;
    uint64_t (*function_of)(uint64_t); /* as for cushim_work_launches */
} cushim_launch;

CUSHIM_API void cushim_check_launch(cushim_call *call, const cushim_launch *launch);

/* Before the launch of a graph. True, with a report and a library status, if it uses what is gone.
 */
CUSHIM_API bool cushim_check_refuses_exec(cushim_call *call, uint64_t exec);
/* After a call that has turned a node of an exec on or off. */
CUSHIM_API void cushim_check_switch(uint64_t exec, uint64_t node, bool enabled);

/* After the call that starts the library, also outside check mode: explains its failure. `remedy`
 * is the advice for that status, or NULL. Takes the place of cushim_call_end. */
CUSHIM_API void cushim_call_started(cushim_call *call, int64_t status, const char *remedy);

/* If the call succeeds, earlier launches are done: those of the stream if one is given, else of
 * the context, which is the current one if 0. */
CUSHIM_API void cushim_check_wait(cushim_call *call, cushim_stream stream, uint64_t context);

#endif

#endif
