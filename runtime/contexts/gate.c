#include "gate.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../deferred/worker.h"
#include "../loading/driver.h"

enum { CALLBACK_WAIT_MS = 1000 };

static struct {
    csm_lock lock; /* guards all that follows */
    csm_signal access_ended;
    struct access *accesses;
    struct member *barriers; /* of calls in progress, so a few for each thread at most */
    struct member *captures; /* these last, and all bar the same accesses */
} gate;

void csm_gate_start(void)
{
    csm_lock_init(&gate.lock);
    csm_signal_init(&gate.access_ended);
    gate.accesses = NULL;
    gate.barriers = gate.captures = NULL;
}

static bool bars(const struct barrier *barrier, const struct access *access)
{
    struct gate_key key = barrier->key;
    for (int i = 0; i < ACCESS_KEYS; i++) {
        struct gate_key other = access->keys[i];
        bool any_device = key.what == GATE_DEVICE &&
                          (key.which == CUSHIM_ANY_DEVICE || other.which == CUSHIM_ANY_DEVICE);
        if (other.what == key.what && (other.which == key.which || any_device))
            return true;
    }
    return false;
}

static struct barrier *barrier_of(struct member *member)
{
    return CSM_CONTAINER(member, struct barrier, member);
}

static struct barrier *obstacle_to(const struct access *access)
{
    if (gate.captures && bars(barrier_of(gate.captures), access))
        return barrier_of(gate.captures);
    for (struct member *member = gate.barriers; member; member = member->next)
        if (bars(barrier_of(member), access))
            return barrier_of(member);
    return NULL;
}

bool csm_access_try(struct access *access)
{
    access->thread = &csm_this_thread;
    csm_acquire(&gate.lock);
    struct barrier *barrier = obstacle_to(access);
    if (barrier) {
        barrier->turned_away = true;
        access->met_capture = barrier->key.what == GATE_CAPTURES;
    } else {
        access->next = gate.accesses;
        gate.accesses = access;
    }
    csm_unlock(&gate.lock);
    return !barrier;
}

void csm_access_end(struct access *access)
{
    csm_acquire(&gate.lock);
    struct access **place = &gate.accesses;
    while (*place && *place != access)
        place = &(*place)->next;
    if (*place) /* else it was opened before a fork */
        *place = access->next;
    if (gate.barriers || gate.captures)
        csm_wake_all(&gate.access_ended);
    csm_unlock(&gate.lock);
}

/* A thread meets its own access when a log callback runs inside a release. */
static bool must_wait(const struct barrier *barrier)
{
    for (const struct access *access = gate.accesses; access; access = access->next)
        if (bars(barrier, access) && access->thread != &csm_this_thread &&
            !(barrier->in_access && access->ends_context))
            return true;
    return false;
}

bool csm_barrier_raise(struct barrier *barrier, cushim_driver *driver)
{
    if (barrier->key.what == GATE_NOTHING)
        return true;
    barrier->turned_away = false;
    barrier->fork_depth = csm_fork_depth();
    csm_acquire(&gate.lock);
    csm_list_add(barrier->key.what == GATE_CAPTURES ? &gate.captures : &gate.barriers,
                 &barrier->member);
    bool wait = must_wait(barrier);
    csm_unlock(&gate.lock);

    /* A release may be waiting for this very host function, whose call the driver will refuse. */
    if (!wait || csm_driver_refuses_thread(driver))
        return true;
    csm_deadline deadline =
        csm_deadline_after(csm_this_thread.callback_depth ? CALLBACK_WAIT_MS : -1);
    csm_acquire(&gate.lock);
    while (must_wait(barrier) && csm_wait(&gate.access_ended, &gate.lock, deadline))
        continue;
    bool clear = !must_wait(barrier);
    csm_unlock(&gate.lock);
    return clear;
}

bool csm_barrier_refuse(const cushim_library *library, const char *call)
{
    const cushim_codes *codes = &library->codes;
    csm_fail(codes->not_permitted != codes->ok ? codes->not_permitted : codes->invalid,
             "%s: it must wait for a release on another thread, which may be waiting for this "
             "callback; call it outside the callback",
             call);
    return false;
}

void csm_barrier_lift(struct barrier *barrier)
{
    if (barrier->key.what == GATE_NOTHING)
        return;
    csm_acquire(&gate.lock);
    if (barrier->fork_depth == csm_fork_depth())
        csm_list_remove(&barrier->member);
    bool retry = barrier->turned_away;
    csm_unlock(&gate.lock);
    if (retry)
        csm_retry_parked();
}
