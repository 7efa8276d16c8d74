/* Closures: a user's function and data, known to the library only by a token.
 *
 * The token is the closure's ref, so a call that comes after its end finds nothing and is not
 * admitted. Invariants, kept under the lock that a closure's slot maps to:
 * - Only a `live` closure admits a call, and it never becomes live again.
 * - Each admitted call is a use until it has returned or been discarded.
 * - The drop goes to the one thread that sets `dropped`: never while the closure is live, in use
 *   or being registered.
 * - The slot is freed once it is dropped and the library's registration is dealt with. It is then
 *   in no list, use or task. Of a slot that does not exist, only its taker reads anything else. */
#ifndef CUSHIM_CLOSURES_H
#define CUSHIM_CLOSURES_H

#include "../base/refs.h"
#include "../contexts/contexts.h"

CSM_PRIVATE_BEGIN

struct closure {
    struct slot slot;
    cushim_site *site;
    cushim_fn function;
    void *data;
    cushim_drop_fn drop;
    cushim_client *client;
    struct delivery *last;   /* reserved for a queued client's drop, and a one-shot's call */
    struct member sibling;   /* among those that a context's end would skip */
    struct member of_client; /* among its client's, until it is dropped */
    struct task task;
    union {
        const struct thread *registrar; /* only compared, and only while `registering` */
        struct {
            uint64_t handle, key; /* of the library's registration */
        };
        struct {
            uint64_t node;
            cushim_ref graph;
        };
    };
    uint32_t uses;
    bool exists, once; /* bytes of their own: a slot's taker writes `once` with no lock */
    bool live : 1, disowned : 1, registering : 1, dropped : 1;
    bool announced : 1;     /* `last` has been queued */
    bool registered : 1;    /* with the library, and nobody has set about unregistering it */
    bool unregistering : 1; /* somebody has */
    bool tasked : 1;        /* the worker has `task` */
};

_Static_assert(sizeof(struct closure) <= SLOT_SIZE, "a closure must fit its slot");

/* What the thread that changes a closure may do about it. */
enum leave {
    NO_USER_CODE,
    DIRECT_DROPS,
    ALL_DROPS,          /* in a dispatch, or a registration that failed */
    ALL_DROPS_NO_DRIVER /* in a close */
};

void csm_closures_start(void);

/* Makes a fresh slot live, once its taker has filled in what it is to call. Returns its token, or 0
 * if its client is closed. `context` may be NULL. */
cushim_ref csm_closure_publish(struct closure *closure, struct context *context);

/* Returns the closure locked, or NULL. */
struct closure *csm_closure_lock(cushim_ref token);
void csm_closure_unlock(struct closure *closure);
/* Unlocks, and does or arranges whatever is now due. Returns true if it ran the drop. */
bool csm_closure_settle(struct closure *closure, enum leave leave);

/* With it locked. */
static inline void csm_closure_stop(struct closure *closure)
{
    closure->live = false;
    csm_list_remove(&closure->sibling);
}

/* These accept stale tokens. */
CSM_COLD void csm_closure_kill(cushim_ref token);
/* Ends it without its drop. False if it is too late for that. */
CSM_COLD bool csm_closure_abandon(cushim_ref token);
bool csm_closure_end_use(cushim_ref token, enum leave leave);

void csm_closures_sweep(struct context *context);
/* Returns true if this very thread is still registering one of the client's closures. */
bool csm_closures_end_client(cushim_client *client);
void csm_closures_count(cushim_counts *counts);

CSM_PRIVATE_END

#endif
