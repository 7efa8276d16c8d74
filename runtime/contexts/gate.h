/* Keeps the runtime's own driver calls clear of the user's calls that would make them fatal: the
 * end of a context, the destroy of a stream, the start of a capture, the copy of a graph.
 *
 * The runtime's calls run inside an access, and the user's behind a barrier. An access never
 * waits: if a barrier stands, its work is parked until that lifts. A barrier waits only for the
 * accesses that were open before it, so the two can neither deadlock nor starve a barrier.
 *
 * The driver's own locks are the exception. A driver call that fails inside an access waits for its
 * turn at the log callbacks, so a barrier that is raised inside a callback waits only briefly. */
#ifndef CUSHIM_GATE_H
#define CUSHIM_GATE_H

#include "../base/list.h"
#include "../base/platform.h"

CSM_PRIVATE_BEGIN

struct gate_key {
    enum { GATE_NOTHING, GATE_CONTEXT, GATE_DEVICE, GATE_STREAM, GATE_CAPTURES, GATE_LINKED } what;
    uint64_t which; /* a context's id, a device or CUSHIM_ANY_DEVICE, a stream, or a tally */
};

/* Captures last, and may be many, so the gate only counts their barriers. Guarded by its lock. */
struct capture_tally {
    size_t open;
    bool turned_away;
};

/* The tally must outlast the access or barrier. NULL stands for every one. */
static inline struct gate_key csm_key_of_tally(struct capture_tally *tally)
{
    return (struct gate_key){GATE_CAPTURES, (uintptr_t)tally};
}

/* For the captures of a device's primary context, and of its green ones. */
struct gate_key csm_device_captures_key(uint64_t device);

enum { ACCESS_KEYS = 4 };

/* One with a GATE_LINKED key also turns away other threads' accesses that have one. */
struct access {
    struct gate_key keys[ACCESS_KEYS];
    bool ends_context; /* it will raise barriers itself, so others like it must not wait for it */
    bool met_capture;  /* after a refusal: the barrier was a capture's, and may stand for long */

    /* Guarded by the gate's lock. */
    struct access *next;
    const struct thread *thread;
    bool turned_away;
    bool is_stuck; /* a brief barrier has given up on it, so no other of those waits for it */
};

/* How likely a teardown is to end the contexts that its barrier is for, in rising order. */
enum threat {
    THREAT_NONE,
    THREAT_REMOTE,  /* a green context may have the last count of its primary one */
    THREAT_SLIGHT,  /* a detach, or the teardown of a primary context that may be another one */
    THREAT_PRIMARY, /* other code may have a count of it */
    THREAT_NAMED,
    THREAT_FULFILLED /* never a barrier's */
};

struct barrier {
    struct gate_key key;
    enum threat threat;
    _Atomic uint64_t primary; /* 1 more than the id of a context for which that is THREAT_PRIMARY */
    bool in_access;           /* raised inside an access that ends a context */
    bool is_brief;            /* it waits no longer than it would inside a callback */
    atomic_bool call_is_over; /* set by a teardown, which keeps it up a little longer */

    /* Guarded by the gate's lock. */
    struct member member;
    unsigned fork_depth;
    bool turned_away;
};

void csm_gate_start(void);

bool csm_access_try(struct access *access);
void csm_access_end(struct access *access);
/* Whether a call that would turn this access away has yet to return. */
bool csm_call_in_the_way(const struct access *access);
/* The greatest among the barriers that would. Its first key is a context's. */
enum threat csm_threat_to(const struct access *access);

/* A barrier whose key is GATE_NOTHING does nothing. Any thread may lift one. Inside a callback,
 * raising one may give up waiting and return false: the caller lifts it and refuses its call. */
bool csm_barrier_raise(struct barrier *barrier, cushim_driver *driver);
void csm_barrier_lift(struct barrier *barrier);
/* Makes a capture's barrier, which is up, stand in every context. Does not wait. */
void csm_barrier_widen(struct barrier *barrier);
/* Whether any capture counts in another tally than this key's. */
bool csm_any_capture_elsewhere(struct gate_key key);

/* Explains that refusal, sets the library's code for it, and returns false. */
CSM_COLD bool csm_barrier_refuse(const cushim_library *library, const char *call);

CSM_PRIVATE_END

#endif
