#include "keeps.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../contexts/fence.h"
#include "../loading/driver.h"
#include "graphs.h"
#include "ownership.h"

#include <stdlib.h>

struct keep {
    struct task task;
    cushim_ref ref;
    struct mark *mark;
    csm_deadline since;
    bool is_wanted;                        /* an allocation has waited for it */
    struct keep *next_line, *last_in_line; /* of the first in its line */
};

static struct keep *keep_of(struct task *task)
{
    return task ? CSM_CONTAINER(task, struct keep, task) : NULL;
}

static cushim_status end_keep(struct task *task)
{
    csm_unhold(keep_of(task)->ref);
    free(keep_of(task));
    return CUSHIM_OK;
}

/* The lane's state is a line for each stream, so that only the first of each need be asked. */
static void join_line(struct lane *lane, struct keep *keep)
{
    struct keep *first = lane->state;
    while (first && first->mark->stream_id != keep->mark->stream_id)
        first = first->next_line;
    keep->task.next = NULL;
    if (first) {
        first->last_in_line->task.next = &keep->task;
    } else {
        keep->next_line = lane->state;
        lane->state = first = keep;
    }
    first->last_in_line = keep;
}

static void take_passed(const struct visit *visit, struct lane *lane, struct queue *passed)
{
    struct keep *lines = lane->state, **place = &lines;
    for (struct keep *first; (first = *place);) {
        if (!csm_mark_is_passed(visit, first->mark)) {
            place = &first->next_line;
            continue;
        }
        csm_mark_put(visit, first->mark);
        struct keep *second = keep_of(first->task.next);
        if (second) {
            second->next_line = first->next_line;
            second->last_in_line = first->last_in_line;
        }
        *place = second ? second : first->next_line;
        csm_queue_push(passed, &first->task);
    }
    lane->state = lines;
}

static bool delays_memory(struct keep *lines)
{
    bool any = false;
    for (; lines; lines = lines->next_line) {
        for (struct keep *keep = lines; keep; keep = keep_of(keep->task.next)) {
            keep->is_wanted = keep->is_wanted || csm_is_released(keep->ref, true);
            any |= keep->is_wanted;
        }
    }
    return any;
}

void csm_advance_keeps(struct lane *lane, struct turn *turn)
{
    struct context *context = lane->owner;
    for (struct task *task; (task = csm_queue_pop(&turn->tasks));)
        join_line(lane, keep_of(task));

    struct visit visit;
    struct queue passed = {0};
    enum admission admission = csm_visit_begin(&visit, csm_marking_driver(), context);
    turn->wants_flushes = true;
    if (admission != VISIT_BARRED) {
        const struct visit *inside = admission == VISIT_BEGUN ? &visit : NULL;
        take_passed(inside, lane, &passed);
        /* Pruning seals them, so the next work on each stream needs a new one. */
        if (!lane->state || !inside || turn->asked != NO_GENERATION)
            turn->wants_flushes = csm_marks_prune(inside, context);
        if (inside)
            csm_visit_end(&visit);
    }

    /* A keep is not work that a flush waits for, but what its end lets go is. */
    csm_generation generation = csm_older(turn->asked, turn->flushed + 1);
    for (struct task *task; (task = csm_queue_pop(&passed));)
        if (!csm_turn_run(turn, keep_of(task)->is_wanted ? FIRST_GENERATION : generation, task,
                          end_keep))
            return;
    for (const struct keep *first = lane->state; first; first = first->next_line) {
        csm_deadline look = csm_next_look(first->since, turn->pressed);
        turn->next = look < turn->next ? look : turn->next;
    }
    if (turn->pressed && delays_memory(lane->state))
        turn->unfinished = FIRST_GENERATION;
}

static cushim_status fail_to_keep(cushim_ref ref, const char *why)
{
    csm_unhold(ref);
    return csm_fail(0, "cushim_keep: %s", why);
}

static cushim_status keep_behind_work(cushim_driver *driver, cushim_ref ref, uint64_t stream)
{
    struct context *context = csm_context_get(csm_owning_context(csm_context_here(driver, stream)));
    struct keep *keep = context ? calloc(1, sizeof *keep) : NULL;
    if (!keep) {
        csm_context_put(context);
        return fail_to_keep(ref, context ? "out of memory"
                                         : "the driver will not name the stream's context: is one "
                                           "current, and is this outside a callback?");
    }
    *keep = (struct keep){.task.run = end_keep, .ref = ref, .since = csm_now()};
    csm_guard_exit(driver->library);

    /* An event on the legacy stream would ruin the capture of a blocking one. */
    bool can_mark =
        stream != (uint64_t)driver->values.legacy_stream || csm_check_legacy_stream(driver) == 0;
    /* A default stream is that of the current context, which may be a green one. */
    struct access access = {0};
    uint64_t stream_id;
    csm_context_keys(context, access.keys);
    if (can_mark && csm_access_try(&access)) {
        if (!context->dead && csm_stream_id(driver, stream, &stream_id) == 0)
            keep->mark = csm_mark_new(driver, context, stream, stream_id);
        csm_access_end(&access);
    }
    if (!keep->mark)
        context->unmarked++;
    csm_put_off_in(&context->lanes[keep->mark ? LANE_KEEPS : LANE_OBJECTS], &keep->task);
    csm_context_put(context);
    return CUSHIM_OK;
}

cushim_status cushim_keep(cushim_ref ref, void *stream)
{
    struct view object;
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_fail(0, "cushim_keep: the ref is a closure's, not an object's");
    if (!csm_hold_owned(ref, &object))
        return csm_explain_gone(ref);
    cushim_driver *driver = csm_find_marking_driver();
    if (!driver)
        return fail_to_keep(ref, "no shims of cushim 0.2 or later have loaded the driver");

    uint64_t handle = csm_stream_handle(driver, (cushim_stream){.handle = (uintptr_t)stream});
    cushim_work work;
    if (!csm_work_in_capture(&work, driver, handle))
        return work.is_open ? fail_to_keep(ref, "the stream's capture has been invalidated")
                            : keep_behind_work(driver, ref, handle);
    uint64_t user_object;
    csm_holders_lock();
    csm_work_hold(&work, ref);
    csm_holders_unlock();
    csm_work_finish(&work, &user_object);
    csm_unhold(ref);
    return CUSHIM_OK;
}
