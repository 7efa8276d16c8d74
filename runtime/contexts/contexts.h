/* The contexts that cushim knows, each for one life.
 *
 * The driver reuses a context's address, and a primary context keeps it across a reset, so a life
 * is named by its id. Invariants:
 * - A context is counted by the index of the living, by each thread's cache, by its own ref and
 *   once by all its owned children. Other records point to it uncounted, and only while they are
 * its children.
 * - `dead` is set before the children are swept, and a child checks it under the lock that the
 *   sweep takes. So none is added behind the sweep. */
#ifndef CUSHIM_CONTEXTS_H
#define CUSHIM_CONTEXTS_H

#include "../base/hooks.h"
#include "../base/list.h"
#include "../base/table.h"
#include "../deferred/worker.h"
#include "gate.h"

CSM_PRIVATE_BEGIN

enum { OBJECT_SHARD_BITS = 8, OBJECT_SHARDS = 1 << OBJECT_SHARD_BITS, CLOSURE_SHARDS = 64 };

struct context {
    /* Immutable. */
    cushim_driver *driver;
    uint64_t handle, id;
    uint64_t device;         /* or CUSHIM_ANY_DEVICE if the driver would not say */
    bool created;            /* known not to be a primary or green context */
    struct context *primary; /* of a green context, which owns only its streams; counted */

    _Atomic cushim_ref green; /* the record of a green context */
    atomic_bool dead;
    atomic_bool was_found_dead; /* the teardown that it is left to may be unable to ask */
    struct context *next; /* among a thread's spares, or the dead that one thread has marked */

    /* Guarded by the index; see living.c. */
    struct link by_id, by_handle;
    struct member sibling, *greens, with_pools;

    struct member *captures; /* guarded by the lock in captures.c */
    struct capture_tally tally;

    /* The rest of this block is unused in a green context. */
    struct member *streams; /* changed under the lock in streams.c, like their count */
    _Atomic size_t stream_count;
    struct member *marks; /* guarded by the lock in marks.c, like their count */
    size_t mark_count;
    struct member *abandoned_marks; /* likewise; each has the list as its one user */
    /* Rises when work may have gone unmarked; and its value at the last wait for all work. */
    _Atomic uint64_t unmarked, unmarked_awaited;
    struct lane lanes[CONTEXT_LANES]; /* each counts the context while it is active */

    /* See pool.c. */
    _Atomic size_t pool_backlog;
    _Atomic uint64_t wanted_stream;
    /* The first is odd from a free until a drain begins, and the second is its value at the start
     * of the latest drain that was completed. See drain.c. */
    _Atomic uint64_t frees_noted, frees_drained;
    atomic_bool has_hidden_captures;

    _Alignas(CSM_CACHE_LINE) _Atomic uint64_t count;
    _Atomic uint64_t owned_children;
    _Atomic size_t shares;          /* of its objects; see shares.c */
    _Atomic(struct task *) waiting; /* a release of this context, until those are gone */

    /* Each list is guarded by the lock of its shard. */
    _Alignas(CSM_CACHE_LINE) struct member *objects[OBJECT_SHARDS];
    struct member *closures[CLOSURE_SHARDS];
};

/* Teardowns in progress, and dead contexts whose streams are still listed. While there is one,
 * the driver may have given the handle of a stream that cushim made to another, and likewise the
 * addresses of memory. Read it before looking the stream up. */
extern atomic_uint csm_ends_in_progress;
/* Dead contexts whose records are still listed. Each is counted here before it ceases to be above.
 */
extern atomic_uint csm_sweeps_in_progress;

/* Whether the driver may have given out again what is still recorded for a context. */
static inline bool csm_may_list_the_dead(void)
{
    return csm_ends_in_progress || csm_sweeps_in_progress;
}

void csm_contexts_start(void);

static inline struct context *csm_context_get(struct context *context)
{
    if (context)
        context->count++;
    return context;
}

void csm_context_put(struct context *context); /* NULL is fine */

/* Makes sure that this thread can record one more context. False if out of memory. */
bool csm_context_reserve(void);
/* The same for a green context, and the primary one that it brings along. */
bool csm_green_context_reserve(void);
void csm_contexts_leave_thread(struct thread *thread);

/* The results of the next five are borrowed from the thread's cache: they last until the thread
 * next calls the driver, user code or one of them.
 *
 * The context of a stream, or the current one if the stream is 0 or a default stream. NULL if
 * there is none, or no memory for it. */
struct context *csm_context_here(cushim_driver *driver, uint64_t stream);
/* The context with this handle, which must not have been destroyed. */
struct context *csm_context_at(cushim_driver *driver, uint64_t handle);
/* Records a context, or a green context, that was just created. */
struct context *csm_context_created(cushim_driver *driver, uint64_t handle);
struct context *csm_green_context_created(cushim_driver *driver, uint64_t green);
/* NULL if it is dead. */
struct context *csm_context_with_id(uint64_t id);

/* What owns the objects, other than streams, that are made in a context. */
static inline struct context *csm_owning_context(struct context *context)
{
    return context && context->primary ? context->primary : context;
}

/* Counted, or NULL. */
struct context *csm_context_with_handle(uint64_t handle);

/* A context dies in two steps: marking, which only one thread wins, and burial by that thread.
 * Burial runs drops. The marked are chained through `next`. */
void csm_context_mark_dead(struct context *context, struct context **marked);
/* The driver has just said that it ended. Leaves it to any teardown that is still in its call. */
void csm_context_found_dead(struct context *context, struct context **marked);
/* Marks one context, or those that a reset of a device can end, if the driver says they ended. */
void csm_context_check(struct context *context, struct context **marked);
void csm_contexts_check_device(uint64_t device, struct context **marked);
void csm_contexts_bury(struct context *marked);
/* Both steps, for one that was found dead. */
void csm_context_end(uint64_t id);

/* Whether it is known to have ended. Its burial may be yet to come. */
static inline bool csm_context_is_gone(const struct context *context)
{
    return context->dead || context->was_found_dead;
}

/* From the teardowns in progress. Ask this first and the above second: a teardown notes an end
 * before it stops being a threat. */
enum threat csm_context_threat(const struct context *context);

/* A create in `context` has given a value that is recorded for `rival`, which may be NULL. Whether
 * the new object is the likelier of the two to have died with its context. Asks the driver. */
CSM_COLD bool csm_context_yields(const struct context *context, const struct context *rival);

/* The keys of an access that must not overlap this context's end. */
void csm_context_keys(const struct context *context, struct gate_key keys[2]);
/* The key of its captures, or with NULL of all. One that cushim did not see created may be a green
 * one, so it counts as its device's primary context. */
struct gate_key csm_captures_key(struct context *context);

void csm_context_add_owned(struct context *context);
void csm_context_remove_owned(struct context *context);
/* Returns true if the task has been taken, to be put off until no owned child is left. One task
 * can wait; it keeps a counted context alive for the others. */
bool csm_context_await_children(struct context *context, struct task *task);
/* Puts that task off now, if there is one. */
void csm_context_wake_waiting(struct context *context);

CSM_PRIVATE_END

#endif
