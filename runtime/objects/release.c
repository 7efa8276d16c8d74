/* A release runs on any thread, with any context current and any capture in progress. So it
 * - stays inside an access, which keeps the object's context from ending under it;
 * - compares the context's id first, which exposes a reset by code that bypasses cushim;
 * - relaxes this thread's capture mode, and pushes and pops where it needs a context. */
#include "release.h"

#include "../base/errors.h"
#include "../base/hooks.h"
#include "../base/thread.h"
#include "../closures/unregister.h"
#include "../contexts/fence.h"
#include "../contexts/linked.h"
#include "../contexts/living.h"
#include "../contexts/streams.h"
#include "../deferred/inbox.h"
#include "../loading/driver.h"
#include "captures.h"
#include "depend.h"
#include "holders.h"
#include "ownership.h"
#include "teardown.h"

#include <inttypes.h>

enum { LONGEST_INSISTENCE_MS = 1000 };

enum outcome {
    GO_ON,
    DONE,
    FAILED,       /* explained, and not to be retried */
    DEAD,         /* it died with its context */
    TAKEN,        /* by a plain destroy, which restores it if it fails, or by a sweep */
    CONTEXT_DEAD, /* and nobody had noticed */
    /* The rest are tried again. */
    WRONG_THREAD,
    BARRED,            /* by another thread's call */
    BARRED_BY_CAPTURE, /* which will announce its end */
    KEPT_FOR_CAPTURE,  /* a stream, whose own capture may yet be ended */
    IN_PROGRESS,       /* its library is still busy with it */
    CAPTURING          /* its stream is, perhaps in a capture that cushim does not know */
};

struct release {
    struct cushim_record *record;
    const cushim_kind *kind;
    cushim_driver *driver;   /* may be NULL */
    struct context *context; /* NULL if it has none that lives */
    bool is_behind_work, detached;
    struct context *ended; /* to be buried */
};

static enum outcome judge(const struct release *release, const cushim_library *library,
                          int64_t status, const char *doing)
{
    const cushim_codes *codes = &library->codes;
    if (status == codes->ok || status == codes->deinitialized)
        return DONE;
    if (status == codes->not_permitted && !csm_this_thread.is_worker)
        return WRONG_THREAD;
    csm_fail(status, "cannot release %s 0x%" PRIx64 " from %s: %s gave %s", release->kind->name,
             release->record->value, release->record->creator, doing,
             csm_code_text(library, status).text);
    return FAILED;
}

/* For a step on the way to the destroy. */
static enum outcome judge_step(const struct release *release, int status, const char *doing)
{
    return status ? judge(release, release->driver->library, status, doing) : GO_ON;
}

static bool detach(struct release *release)
{
    if (!release->detached)
        release->detached = csm_registry_detach(release->record);
    return release->detached;
}

static void note_death(const struct release *release, const char *destroyer)
{
    if (csm_checking())
        csm_hooks.object_dies(release->record, "cushim_release", destroyer);
}

static bool is_listed(struct cushim_record *record)
{
    csm_record_lock_claimed(record);
    bool listed = record->listed;
    csm_record_unlock(record);
    return listed;
}

static enum outcome call_destroyer(const struct release *release)
{
    const struct cushim_record *record = release->record;
    const cushim_kind *kind = release->kind;
    const cushim_traits *traits = kind->traits;
    if (traits && traits->needs_its_thread && record->creator_thread != csm_this_thread_id()) {
        csm_fail(kind->library->codes.invalid,
                 "cannot release %s 0x%" PRIx64 " from %s: the thread that made it has ended",
                 kind->name, record->value, record->creator);
        return FAILED;
    }
    bool is_broken = false;
    if (traits && traits->progress) {
        int64_t state = traits->progress(record->value);
        if (state == traits->in_progress)
            return IN_PROGRESS;
        is_broken = state != kind->library->codes.ok;
    }
    const char *destroyer = is_broken ? traits->aborter : kind->destroyer;
    note_death(release, destroyer);
    int64_t status =
        (is_broken ? traits->abort : kind->destroy)(record->value, record->size, record->counts);
    return judge(release, kind->library, status, destroyer);
}

/* A library on top of the driver may select a device as it destroys, and so replace the current
 * context. One that has been destroyed cannot be made current again. */
static enum outcome call_destroyer_keeping_context(const struct release *release)
{
    cushim_driver *driver = release->driver;
    uint64_t before = csm_current_context(driver), id;
    bool can_return = before && (release->context || csm_context_id(driver, 0, &id) == 0);
    enum outcome outcome = call_destroyer(release);
    uint64_t after = csm_worker_must_stop() ? before : csm_current_context(driver);
    if (after && after != before)
        csm_pop_context(driver);
    if (can_return && after != before)
        csm_push_context(driver, before);
    return outcome;
}

static enum outcome destroy(struct release *release)
{
    const cushim_kind *kind = release->kind;
    if (!detach(release))
        return TAKEN;
    if (csm_worker_must_stop())
        return DONE;
    if (kind->role == CUSHIM_ROLE_STREAM)
        csm_streams_remove(csm_marking_driver(), release->record->value);
    bool may_switch = release->driver && release->driver->library != kind->library &&
                      kind->fate != CUSHIM_CONTEXT_NONE && !csm_is_context(kind);
    return may_switch ? call_destroyer_keeping_context(release) : call_destroyer(release);
}

static enum outcome verify_context(const struct release *release)
{
    const struct context *context = release->context;
    int status;
    if (csm_context_has_ended(release->driver, context->handle, context->id, &status))
        return CONTEXT_DEAD;
    return judge_step(release, status, "its context");
}

static enum outcome unless_capturing(const struct release *release, uint64_t stream)
{
    bool capturing;
    int status = csm_is_capturing(release->driver, stream, &capturing);
    return capturing ? CAPTURING : judge_step(release, status, "its stream");
}

static enum outcome queue_free(struct release *release, uint64_t stream)
{
    if (!detach(release))
        return TAKEN;
    note_death(release, release->kind->destroyer);
    int64_t status = release->kind->destroy_on_stream(release->record->value, stream);
    /* Waiting for an event is enough to draw a stream into a capture, which then refuses the free.
     * That capture may be over already, so a refusal sends the memory the slow way in any case. */
    const cushim_codes *codes = &release->kind->library->codes;
    if (status != codes->ok && unless_capturing(release, stream) == CAPTURING)
        return CAPTURING;
    if (status != codes->ok && status == codes->invalid)
        return GO_ON;
    return judge(release, release->kind->library, status, "freeing it on its stream");
}

static enum outcome free_in_stream_order(struct release *release, uint64_t stream)
{
    enum outcome outcome = unless_capturing(release, stream);
    if (outcome != GO_ON)
        return outcome == CAPTURING ? CAPTURING : GO_ON;
    return queue_free(release, stream);
}

/* GO_ON if its stream is of no use. */
static enum outcome free_on_stream(struct release *release)
{
    cushim_ref ref = release->record->stream;
    struct view stream;
    if (!csm_hold(ref, &stream))
        return GO_ON;
    enum outcome outcome = BARRED;
    struct access access = {.keys = {{GATE_STREAM, stream.value}}};
    if (csm_access_try(&access)) {
        /* A plain destroy ignores holds. It detaches first, and then waits for accesses. */
        outcome = GO_ON;
        if (csm_hold(ref, &stream)) {
            outcome = free_in_stream_order(release, stream.value);
            csm_unhold(ref);
        }
        csm_access_end(&access);
    }
    csm_unhold(ref);
    return outcome;
}

/* Only the marking can harm a capture, so one may begin during the wait. */
static enum outcome await_context(const struct release *release)
{
    struct access access = {.keys = {csm_captures_key(release->context)}};
    if (!csm_access_try(&access))
        return BARRED_BY_CAPTURE;
    uint64_t mark;
    int status = csm_mark_work(release->driver, release->context->handle, &mark);
    csm_access_end(&access);
    if (!status)
        status = csm_await_mark(release->driver, mark);
    return judge_step(release, status, "waiting for its context");
}

/* The driver destroys the capture's graph too, which may have clones and execs. */
static enum outcome destroy_with_capture(struct release *release)
{
    struct access access = {.keys = {csm_linked_key()}};
    if (!csm_access_try(&access))
        return BARRED;
    struct cushim_capture *capture =
        csm_capture_take(release->driver, (cushim_stream){.handle = release->record->value});
    enum outcome outcome = capture ? destroy(release) : CAPTURING; /* somebody is ending it */
    csm_access_end(&access);
    if (capture)
        csm_capture_settle(capture, outcome == DONE);
    return outcome;
}

static enum outcome destroy_stream(struct release *release)
{
    /* Even a question is fatal to ask of a destroyed stream. A plain destroy detaches it first, and
     * then waits for this access. */
    uint64_t stream = release->record->value;
    enum outcome outcome = is_listed(release->record) ? unless_capturing(release, stream) : TAKEN;
    if (outcome != CAPTURING)
        return outcome == GO_ON ? destroy(release) : outcome;

    enum capture_verdict verdict = csm_capture_judge(release->driver, stream, release->context);
    if (verdict != CAPTURE_ABANDONED)
        return verdict == CAPTURE_KEPT ? KEPT_FOR_CAPTURE : CAPTURING;
    return destroy_with_capture(release);
}

static enum outcome destroy_in_context(struct release *release)
{
    if (release->kind->role == CUSHIM_ROLE_STREAM)
        return destroy_stream(release);
    enum outcome outcome = GO_ON;
    if (release->kind->destroy_on_stream && !release->is_behind_work) {
        outcome = free_on_stream(release);
        if (outcome == GO_ON)
            outcome = await_context(release);
    }
    return outcome == GO_ON ? destroy(release) : outcome;
}

static enum outcome release_child(struct release *release)
{
    if (!release->context)
        return destroy(release);
    if (csm_context_is_current(release->driver, release->context->handle, release->context->id))
        return destroy_in_context(release);

    enum outcome outcome = verify_context(release);
    if (outcome != GO_ON)
        return outcome;
    int status = csm_push_context(release->driver, release->context->handle);
    if (status)
        return judge_step(release, status, "making its context current");
    outcome = destroy_in_context(release);
    if (!csm_worker_must_stop())
        csm_pop_context(release->driver);
    return outcome;
}

/* Keeps each of its further contexts from ending, as the caller does the first. */
static enum outcome release_in_others(struct release *release, const struct other_contexts *other)
{
    if (!other)
        return release_child(release);
    const struct context *context = other->context;
    struct access access = {0};
    csm_context_keys(context, access.keys);
    if (!csm_access_try(&access))
        return BARRED;
    int status;
    bool dead = context->dead ||
                csm_context_has_ended(release->driver, context->handle, context->id, &status);
    enum outcome outcome = dead ? DEAD : release_in_others(release, other->next);
    csm_access_end(&access);
    return outcome;
}

static enum outcome release_context(struct release *release)
{
    if (!detach(release))
        return TAKEN;
    /* A faulted context will not give its id, and can still be destroyed. */
    if (release->context && verify_context(release) == CONTEXT_DEAD)
        return CONTEXT_DEAD;
    struct cushim_ending teardown;
    csm_teardown_begin(&teardown, release->driver,
                       (struct teardown_call){release->kind, CUSHIM_EFFECT_DESTROY,
                                              release->record->value, release->record, true});
    enum outcome outcome = destroy(release);
    csm_teardown_finish(&teardown, outcome == DONE);
    release->ended = teardown.marked;
    return outcome;
}

CSM_APART static enum outcome release_in_access(struct release *release)
{
    const cushim_kind *kind = release->kind;
    struct context *context = release->record->context;
    struct access access = {.ends_context = csm_is_context(kind)};
    if (context && !context->dead)
        csm_context_keys(context, access.keys);
    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        access.keys[2] = csm_device_captures_key(release->record->value);
    else if (kind->outside_captures || access.ends_context)
        access.keys[2] = csm_captures_key(context && !context->dead ? context : NULL);
    if (kind->role == CUSHIM_ROLE_STREAM)
        access.keys[3] = (struct gate_key){GATE_STREAM, release->record->value};
    else if (csm_is_linked(kind))
        access.keys[3] = csm_linked_key();
    if (!csm_access_try(&access))
        return access.met_capture ? BARRED_BY_CAPTURE : BARRED;

    enum outcome outcome = DEAD;
    release->context = context && !context->dead ? context : NULL;
    if (release->context || !context || kind->fate != CUSHIM_CONTEXT_DIES) {
        int mode = release->driver->values.relaxed_capture;
        bool relaxed = csm_exchange_capture_mode(release->driver, &mode);
        /* An exec's destroy may end closures, and a drop that blocked would bar every graph. */
        bool defers_drops = csm_this_thread.defers_drops;
        csm_this_thread.defers_drops |= csm_is_linked(kind);
        outcome = access.ends_context
                      ? release_context(release)
                      : release_in_others(release, csm_other_contexts(release->record));
        csm_this_thread.defers_drops = defers_drops;
        if (relaxed && !csm_worker_must_stop())
            csm_exchange_capture_mode(release->driver, &mode);
    }
    csm_access_end(&access);
    return outcome;
}

/* The usual case for pool memory: this thread has lately used its stream, and has its context
 * current. One access then does for both. GO_ON if that is not so. */
static enum outcome free_on_known_stream(struct release *release)
{
    const struct known_stream *cached = csm_known_stream_of(release->record->stream);
    struct context *context = release->record->context;
    if (!cached || !context || cached->context_id != context->id)
        return GO_ON;
    const struct known_stream stream = *cached;
    struct access access = {.keys[2] = {GATE_STREAM, stream.handle}};
    csm_context_keys(context, access.keys);
    if (!csm_access_try(&access))
        return GO_ON;

    enum outcome outcome = GO_ON;
    if (csm_is_still_known(&stream) && !context->dead &&
        csm_context_is_current(release->driver, context->handle, context->id)) {
        int mode = release->driver->values.relaxed_capture;
        bool relaxed = csm_exchange_capture_mode(release->driver, &mode);
        release->context = context;
        outcome = free_in_stream_order(release, stream.handle);
        if (relaxed)
            csm_exchange_capture_mode(release->driver, &mode);
    }
    csm_access_end(&access);
    return outcome;
}

static enum outcome attempt(struct release *release)
{
    if (!release->driver)
        return destroy(release);
    enum outcome outcome = release->kind->destroy_on_stream && !release->is_behind_work
                               ? free_on_known_stream(release)
                               : GO_ON;
    if (outcome == GO_ON)
        outcome = release_in_access(release);
    if (outcome != CONTEXT_DEAD)
        return outcome;
    csm_context_end(release->record->context->id);
    return release->kind->fate == CUSHIM_CONTEXT_DIES ? DEAD : release_in_access(release);
}

/* If this returns true, the record is no longer the caller's. */
static bool waits_for_children(struct cushim_record *record)
{
    if (!csm_is_context(record->kind))
        return false;
    struct context *context = record->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT
                                  ? csm_context_with_handle(record->context_handle)
                                  : csm_context_get(record->context);
    bool waits = context && csm_context_await_children(context, &record->task);
    csm_context_put(context);
    if (waits)
        csm_captures_judge_again();
    return waits;
}

bool csm_is_ordered(const struct cushim_record *record)
{
    const cushim_kind *kind = record->kind;
    return record->context && !record->inert && !csm_is_context(kind) &&
           kind->role != CUSHIM_ROLE_STREAM && !(kind->traits && kind->traits->ignores_work) &&
           csm_can_mark(csm_driver_of(kind->library));
}

CSM_COLD static void try_again(const struct release *release, enum outcome outcome, uint64_t epoch)
{
    if (release->detached)
        csm_record_restore(release->record);
    bool met_capture = outcome == BARRED_BY_CAPTURE || outcome == CAPTURING;
    bool lane_can_do_it = met_capture && release->kind->destroy_on_stream &&
                          !release->is_behind_work && csm_is_ordered(release->record);
    if (met_capture && !lane_can_do_it)
        csm_captures_note_waiting();
    struct task *task = &release->record->task;
    if (outcome == WRONG_THREAD || lane_can_do_it)
        csm_put_off(task);
    else if (outcome == BARRED)
        csm_park(task, epoch, OBSTACLE_PASSING);
    else
        csm_park(task, epoch,
                 outcome == BARRED_BY_CAPTURE ? OBSTACLE_LASTING : OBSTACLE_UNANNOUNCED);
}

static cushim_status conclude(struct release *release, enum outcome outcome)
{
    csm_note_progress();
    if (release->kind->destroy_on_stream && release->context)
        csm_note_frees(release->context);

    if (outcome == FAILED && release->kind->traits && release->kind->traits->callers_memory)
        csm_abandon_data_of(csm_ref_of(POOL_OBJECTS, &release->record->slot));
    if (outcome != TAKEN && detach(release))
        csm_record_finish(release->record, outcome == DONE);
    else
        csm_record_give_up_release(release->record);
    if (release->ended)
        csm_contexts_bury(release->ended);
    if (outcome == DEAD || outcome == TAKEN)
        return CUSHIM_GONE;
    return outcome == FAILED ? CUSHIM_FAILED : CUSHIM_OK;
}

static struct release release_of(struct task *task, bool is_behind_work)
{
    struct cushim_record *record = CSM_CONTAINER(task, struct cushim_record, task);
    return (struct release){record, record->kind, csm_driver_of(record->kind->library),
                            .is_behind_work = is_behind_work};
}

/* A graph that allocates can have only one exec at a time, and the caller may be about to make the
 * next. So that release outwaits other threads' calls, unless one of them seems to be stuck. */
CSM_COLD static enum outcome insist(struct release *release)
{
    csm_holders_lock();
    const struct holder *holder = csm_holder_find(csm_ref_of(POOL_OBJECTS, &release->record->slot));
    bool is_only_exec = holder && holder->is_exec && holder->allocates;
    csm_holders_unlock();
    enum outcome outcome = BARRED;
    if (!is_only_exec || csm_is_in_callback())
        return outcome;
    csm_deadline since = csm_now(), deadline = csm_deadline_after(LONGEST_INSISTENCE_MS);
    for (; outcome == BARRED && !csm_has_passed(deadline); outcome = attempt(release))
        csm_pause_until(csm_next_look(since, true));
    return outcome;
}

static cushim_status run_release(struct task *task, bool is_behind_work)
{
    struct release release = release_of(task, is_behind_work);
    struct cushim_record *record = release.record;
    if (!record->inert && waits_for_children(record))
        return CUSHIM_OK;
    if (record->kind->thread_bound && csm_inbox_send(record->creator_thread, task))
        return CUSHIM_OK;

    uint64_t epoch = csm_retry_epoch();
    enum outcome outcome = record->inert ? DONE : attempt(&release);
    if (outcome == BARRED && csm_is_linked(record->kind))
        outcome = insist(&release);
    if (outcome < WRONG_THREAD)
        return conclude(&release, outcome);
    try_again(&release, outcome, epoch);
    return CUSHIM_OK;
}

CSM_HOT cushim_status csm_release_task(struct task *task)
{
    return run_release(task, false);
}

cushim_status csm_release_ordered(struct task *task)
{
    return run_release(task, true);
}

CSM_HOT bool csm_release_on_stream(struct task *task, uint64_t stream)
{
    struct release release = release_of(task, true);
    if (!release.driver)
        return false;
    release.context = release.record->context;
    enum outcome outcome = queue_free(&release, stream);
    if (outcome == GO_ON || outcome >= WRONG_THREAD) {
        csm_record_restore(release.record);
        return false;
    }
    if (conclude(&release, outcome) == CUSHIM_FAILED)
        csm_keep_failure();
    return true;
}

/* CUSHIM_GONE comes with no explanation. It is a finalizer's usual result after a close, and the
 * finalizer may have interrupted code that is about to read an explanation of its own. */
static cushim_status release_ref(cushim_ref ref, bool later)
{
    if (csm_is_last_thread())
        return CUSHIM_OK; /* the process takes everything with it */
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_closure_release(ref, later);
    struct cushim_record *due;
    cushim_status status = csm_consume(ref, &due);
    if (!due)
        return status;
    if (!later && !csm_must_put_off())
        return csm_release_task(&due->task);
    csm_put_off(&due->task);
    return CUSHIM_OK;
}

cushim_status cushim_release(cushim_ref ref)
{
    return release_ref(ref, false);
}

cushim_status cushim_release_later(cushim_ref ref)
{
    return release_ref(ref, true);
}

cushim_status cushim_disown(cushim_ref ref)
{
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_closure_disown(ref);
    return csm_disown(ref);
}
