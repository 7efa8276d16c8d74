#include "gate.h"

#include "driver.h"
#include "process.h"
#include "worker.h"

static struct {
    csm_lock lock; /* guards all that follows */
    csm_signal passage_closed;
    struct passage *passages;
    struct barrier *barriers;
} gate;

void csm_gate_start(void)
{
    csm_lock_init(&gate.lock);
    csm_signal_init(&gate.passage_closed);
    gate.passages = NULL;
    gate.barriers = NULL;
}

static bool bars(const struct barrier *barrier, const struct passage *passage)
{
    struct gate_key key = barrier->key;
    for (int i = 0; i < PASSAGE_KEYS; i++) {
        struct gate_key other = passage->keys[i];
        bool any_device = key.what == GATE_DEVICE &&
                          (key.which == CUSHIM_ANY_DEVICE || other.which == CUSHIM_ANY_DEVICE);
        if (other.what == key.what && (other.which == key.which || any_device))
            return true;
    }
    return false;
}

bool csm_passage_open(struct passage *passage)
{
    passage->thread = &csm_this_thread;
    csm_acquire(&gate.lock);
    struct barrier *barrier = gate.barriers;
    while (barrier && !bars(barrier, passage))
        barrier = barrier->next;
    if (barrier) {
        barrier->turned_away = true;
    } else {
        passage->next = gate.passages;
        gate.passages = passage;
    }
    csm_unlock(&gate.lock);
    return !barrier;
}

void csm_passage_close(struct passage *passage)
{
    csm_acquire(&gate.lock);
    struct passage **place = &gate.passages;
    while (*place && *place != passage)
        place = &(*place)->next;
    if (*place) /* else it was opened before a fork */
        *place = passage->next;
    if (gate.barriers)
        csm_wake_all(&gate.passage_closed);
    csm_unlock(&gate.lock);
}

/* A thread meets its own passage when a log callback runs inside a release. */
static bool must_wait(const struct barrier *barrier)
{
    for (const struct passage *passage = gate.passages; passage; passage = passage->next)
        if (bars(barrier, passage) && passage->thread != &csm_this_thread &&
            !(barrier->in_passage && passage->ends_context))
            return true;
    return false;
}

void csm_barrier_raise(struct barrier *barrier, cushim_driver *driver)
{
    if (barrier->key.what == GATE_NOTHING)
        return;
    barrier->turned_away = false;
    csm_acquire(&gate.lock);
    barrier->next = gate.barriers;
    gate.barriers = barrier;
    bool wait = must_wait(barrier);
    csm_unlock(&gate.lock);

    /* A release may be waiting for this very host function, whose call the driver will refuse. */
    if (!wait || csm_driver_refuses_thread(driver))
        return;
    csm_acquire(&gate.lock);
    while (must_wait(barrier))
        csm_wait(&gate.passage_closed, &gate.lock, CSM_NEVER);
    csm_unlock(&gate.lock);
}

void csm_barrier_lift(struct barrier *barrier)
{
    if (barrier->key.what == GATE_NOTHING)
        return;
    csm_acquire(&gate.lock);
    struct barrier **place = &gate.barriers;
    while (*place && *place != barrier)
        place = &(*place)->next;
    if (*place)
        *place = barrier->next;
    bool retry = barrier->turned_away;
    csm_unlock(&gate.lock);
    if (retry)
        csm_retry_parked();
}
