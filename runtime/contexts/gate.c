#include "gate.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../deferred/worker.h"
#include "../loading/driver.h"

enum { BRIEF_WAIT_MS = 1000, TALLIED_DEVICES = 64 };

/* A barrier counts itself among the sleepers and looks at the accesses with `lock` held, which it
 * gives up only as it falls asleep. So whoever finds it counted cannot wake it too early. */
static struct {
    csm_lock lock;
    csm_signal access_ended;
} gate_sleep;

static struct {
    csm_spinlock lock; /* guards all that follows */
    unsigned sleepers;
    struct access *accesses;
    struct member *barriers; /* of calls in progress, so a few for each thread at most */
    /* A capture counts in the first, and in one more. */
    struct capture_tally all_captures, unplaced_captures, of_device[TALLIED_DEVICES];
} gate;

void csm_gate_start(void)
{
    csm_lock_init(&gate_sleep.lock);
    csm_signal_init(&gate_sleep.access_ended);
    gate.lock = false;
    gate.sleepers = 0;
    gate.accesses = NULL;
    gate.barriers = NULL;
    gate.all_captures = gate.unplaced_captures = (struct capture_tally){0};
    for (size_t i = 0; i < TALLIED_DEVICES; i++)
        gate.of_device[i] = (struct capture_tally){0};
}

struct gate_key csm_device_captures_key(uint64_t device)
{
    return csm_key_of_tally(device < TALLIED_DEVICES ? &gate.of_device[device] : NULL);
}

static struct capture_tally *tally_of(struct gate_key key, struct capture_tally *otherwise)
{
    return key.which ? (struct capture_tally *)(uintptr_t)key.which : otherwise;
}

/* Returns whether that has ended the wait of some access. */
static bool take_from_tally(struct capture_tally *tally)
{
    if (--tally->open || !tally->turned_away)
        return false;
    tally->turned_away = false;
    return true;
}

static bool bars(const struct barrier *barrier, const struct access *access)
{
    struct gate_key key = barrier->key;
    for (int i = 0; i < ACCESS_KEYS; i++) {
        struct gate_key other = access->keys[i];
        bool any_device = key.what == GATE_DEVICE &&
                          (key.which == CUSHIM_ANY_DEVICE || other.which == CUSHIM_ANY_DEVICE);
        bool any_tally = key.what == GATE_CAPTURES && (!key.which || !other.which);
        if (other.what == key.what && (other.which == key.which || any_device || any_tally))
            return true;
    }
    return false;
}

static struct barrier *barrier_of(struct member *member)
{
    return CSM_CONTAINER(member, struct barrier, member);
}

static struct capture_tally *captures_before(const struct access *access)
{
    for (int i = 0; gate.all_captures.open && i < ACCESS_KEYS; i++) {
        if (access->keys[i].what != GATE_CAPTURES)
            continue;
        struct capture_tally *tally = tally_of(access->keys[i], &gate.all_captures);
        if (tally->open || gate.unplaced_captures.open)
            return tally->open ? tally : &gate.unplaced_captures;
    }
    return NULL;
}

static struct barrier *barrier_before(const struct access *access)
{
    for (struct member *member = gate.barriers; member; member = member->next)
        if (bars(barrier_of(member), access))
            return barrier_of(member);
    return NULL;
}

bool csm_call_in_the_way(const struct access *access)
{
    bool found = false;
    csm_spin_lock(&gate.lock);
    for (struct member *member = gate.barriers; member && !found; member = member->next)
        found = bars(barrier_of(member), access) && !barrier_of(member)->call_is_over;
    csm_spin_unlock(&gate.lock);
    return found;
}

enum threat csm_threat_to(const struct access *access)
{
    enum threat worst = THREAT_NONE;
    csm_spin_lock(&gate.lock);
    for (struct member *member = gate.barriers; member; member = member->next) {
        const struct barrier *barrier = barrier_of(member);
        enum threat threat =
            barrier->primary == access->keys[0].which + 1 ? THREAT_PRIMARY : barrier->threat;
        if (bars(barrier, access) && threat > worst)
            worst = threat;
    }
    csm_spin_unlock(&gate.lock);
    return worst;
}

static bool is_exclusive(const struct access *access)
{
    for (int i = 0; i < ACCESS_KEYS; i++)
        if (access->keys[i].what == GATE_LINKED)
            return true;
    return false;
}

static struct access *rival_of_access(const struct access *access)
{
    for (struct access *other = gate.accesses; other && is_exclusive(access); other = other->next)
        if (is_exclusive(other) && other->thread != access->thread)
            return other;
    return NULL;
}

bool csm_access_try(struct access *access)
{
    access->thread = &csm_this_thread;
    csm_spin_lock(&gate.lock);
    struct capture_tally *captures = captures_before(access);
    struct barrier *barrier = captures ? NULL : barrier_before(access);
    struct access *rival = rival_of_access(access);
    access->met_capture = captures != NULL;
    if (captures) {
        captures->turned_away = true;
    } else if (barrier) {
        barrier->turned_away = true;
    } else if (rival) {
        rival->turned_away = true;
    } else {
        access->next = gate.accesses;
        gate.accesses = access;
    }
    csm_spin_unlock(&gate.lock);
    return !captures && !barrier && !rival;
}

CSM_COLD static void wake_barriers(void)
{
    csm_acquire(&gate_sleep.lock);
    csm_wake_all(&gate_sleep.access_ended);
    csm_unlock(&gate_sleep.lock);
}

void csm_access_end(struct access *access)
{
    csm_spin_lock(&gate.lock);
    struct access **place = &gate.accesses;
    while (*place && *place != access)
        place = &(*place)->next;
    if (*place) /* else it was opened before a fork */
        *place = access->next;
    bool is_awaited = gate.sleepers > 0, retry = access->turned_away;
    csm_spin_unlock(&gate.lock);
    if (is_awaited)
        wake_barriers();
    if (retry)
        csm_retry_parked();
}

/* A thread meets its own access when a log callback runs inside a release. */
static struct access *access_before(const struct barrier *barrier)
{
    for (struct access *access = gate.accesses; access; access = access->next)
        if (bars(barrier, access) && access->thread != &csm_this_thread &&
            !(barrier->in_access && access->ends_context) &&
            !(barrier->is_brief && access->is_stuck))
            return access;
    return NULL;
}

static bool await_accesses(const struct barrier *barrier, csm_deadline deadline)
{
    csm_acquire(&gate_sleep.lock);
    csm_spin_lock(&gate.lock);
    gate.sleepers++;
    for (bool in_time = true; in_time && access_before(barrier); csm_spin_lock(&gate.lock)) {
        csm_spin_unlock(&gate.lock);
        in_time = csm_wait(&gate_sleep.access_ended, &gate_sleep.lock, deadline);
    }
    gate.sleepers--;
    bool clear = !access_before(barrier);
    for (struct access *stuck; barrier->is_brief && (stuck = access_before(barrier));)
        stuck->is_stuck = true;
    csm_spin_unlock(&gate.lock);
    csm_unlock(&gate_sleep.lock);
    return clear;
}

bool csm_barrier_raise(struct barrier *barrier, cushim_driver *driver)
{
    if (barrier->key.what == GATE_NOTHING)
        return true;
    barrier->turned_away = false;
    barrier->fork_depth = csm_fork_depth();
    csm_spin_lock(&gate.lock);
    if (barrier->key.what == GATE_CAPTURES) {
        gate.all_captures.open++;
        tally_of(barrier->key, &gate.unplaced_captures)->open++;
    } else {
        csm_list_add(&gate.barriers, &barrier->member);
    }
    bool wait = access_before(barrier) != NULL;
    csm_spin_unlock(&gate.lock);

    /* A release may be waiting for this very host function, whose call the driver will refuse. */
    if (!wait || csm_driver_refuses_thread(driver))
        return true;
    bool is_brief = barrier->is_brief || csm_must_put_off();
    return await_accesses(barrier, csm_deadline_after(is_brief ? BRIEF_WAIT_MS : -1));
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
    if (barrier->key.what == GATE_NOTHING || barrier->fork_depth != csm_fork_depth())
        return;
    csm_spin_lock(&gate.lock);
    bool retry = barrier->turned_away;
    if (barrier->key.what == GATE_CAPTURES) {
        retry |= take_from_tally(&gate.all_captures);
        retry |= take_from_tally(tally_of(barrier->key, &gate.unplaced_captures));
    } else {
        csm_list_remove(&barrier->member);
    }
    csm_spin_unlock(&gate.lock);
    if (retry)
        csm_retry_parked();
}

void csm_barrier_widen(struct barrier *barrier)
{
    csm_spin_lock(&gate.lock);
    gate.unplaced_captures.open++;
    if (take_from_tally(tally_of(barrier->key, &gate.unplaced_captures)))
        gate.unplaced_captures.turned_away = true;
    barrier->key = csm_key_of_tally(NULL);
    csm_spin_unlock(&gate.lock);
}

bool csm_any_capture_elsewhere(struct gate_key key)
{
    csm_spin_lock(&gate.lock);
    bool any = gate.all_captures.open > tally_of(key, &gate.unplaced_captures)->open;
    csm_spin_unlock(&gate.lock);
    return any;
}
