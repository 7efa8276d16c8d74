/* Start, fork and exit: the one file that knows every layer.
 *
 * Nothing is locked before a fork. The child instead starts every structure afresh and abandons
 * the old contents, which another thread may have left half changed. */
#include "base/hooks.h"
#include "base/thread.h"
#include "check/check.h"
#include "closures/closures.h"
#include "contexts/contexts.h"
#include "contexts/gate.h"
#include "contexts/marks.h"
#include "contexts/streams.h"
#include "deferred/inbox.h"
#include "deferred/worker.h"
#include "objects/bundles.h"
#include "objects/captures.h"
#include "objects/depend.h"
#include "objects/keeps.h"
#include "objects/kernels.h"
#include "objects/lanes.h"
#include "objects/late.h"
#include "objects/ownership.h"
#include "objects/pool.h"
#include "objects/rounds.h"
#include "tracking/precedence.h"

static void start_afresh(void)
{
    csm_refs_start();
    csm_registry_start();
    csm_contexts_start();
    csm_gate_start();
    csm_streams_start();
    csm_marks_start();
    csm_captures_start();
    csm_holders_start();
    csm_bundles_start();
    csm_kernels_start();
    csm_lanes_start();
    csm_late_start();
    csm_closures_start();
    csm_worker_start();
    csm_inboxes_start();
    csm_check_start();
    csm_precedence_start();
}

static void in_child(void)
{
    struct thread *thread = &csm_this_thread;
    thread->id = 0;
    thread->is_worker = thread->defers_drops = false;
    thread->generation = 0;
    thread->context = NULL;
    for (int pool = 0; pool < POOL_COUNT; pool++)
        thread->caches[pool].count = 0;
    start_afresh();
}

static void at_thread_end(void *state)
{
    struct thread *thread = state;
    thread->watched = false; /* a later destructor may come back, and is then watched again */
    if (thread->is_ending && thread->id)
        csm_captures_forget_thread(thread->id);
    thread->defers_drops |= csm_holds_loader_lock();
    csm_inbox_close();
    csm_refs_return_caches(thread->caches);
    csm_contexts_leave_thread(thread);

    /* The driver ends the thread's captures in a destructor too, which may be still to come. */
    if (!thread->is_ending && thread->id)
        csm_adopt_thread(thread);
    thread->is_ending = true;
}

static void set_up(void)
{
    csm_check_read_environment();
    csm_check_read_options();
    start_afresh();
    csm_watch_threads(at_thread_end);
    csm_refs_set_stamp(csm_copy_number());
}

/* A destructor runs after every exit handler, any of which may still free something. */
CSM_AT_UNLOAD(at_unload)
{
    if (csm_has_set_up() && csm_checking())
        csm_report_leaks();
}

static void context_ended(struct context *context)
{
    csm_streams_forget_context(context);
    csm_sweeps_in_progress++;
    csm_ends_in_progress--;
    csm_marks_prune(NULL, context);
    for (int i = 0; i < CONTEXT_LANES; i++)
        csm_lane_wake(&context->lanes[i]);
    csm_code_edition++; /* the functions of libraries have gone too */
    csm_records_sweep(context);
    csm_sweeps_in_progress--;
    if (csm_checking())
        csm_dead_swept();
    csm_captures_forget_context(context);
    csm_context_wake_waiting(context);
    csm_closures_sweep(context);
}

static void object_lives(const cushim_kind *kind, uint64_t value)
{
    csm_dead_forget(kind, value, 0);
}

const struct hooks csm_hooks = {
    .set_up = set_up,
    .in_child = in_child,
    .context_ended = context_ended,
    .holder_retired = csm_holder_retire,
    .lane_of = csm_lane_of,
    .advance = {[LANE_OBJECTS] = csm_advance_objects,
                [LANE_POOL] = csm_advance_pool,
                [LANE_KEEPS] = csm_advance_keeps},
    .object_dies = csm_dead_add_record,
    .object_lives = object_lives,
    .is_dead_stream = csm_check_is_dead_stream,
    .exec_made = csm_exec_made,
};
