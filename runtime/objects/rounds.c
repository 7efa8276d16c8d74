/* No thread blocks for the GPU here: a lane asks about its fences, less often as time goes by. Each
 * round stands by itself, but a later one seldom passes first. So only the oldest that still waits,
 * and the new one, are asked about. */
#include "rounds.h"

#include "../loading/driver.h"
#include "captures.h"
#include "release.h"

#include <stdlib.h>

enum { MOST_ROUNDS = 64, MOST_FURTHER_FENCES = 3 };

/* The new tasks' round, at the end of the list. Beyond the limit they join the last, which then
 * needs a new fence. NULL if out of memory. */
static struct round *add_round(struct lane *lane, struct turn *turn)
{
    struct round *last = lane->state;
    size_t count = last != NULL;
    for (; last && last->next; last = last->next)
        count++;
    struct round *round = count < MOST_ROUNDS ? malloc(sizeof *round) : NULL;
    if (round) {
        *round = (struct round){.generation = NO_GENERATION, .since = csm_now()};
        if (last)
            last->next = round;
        else
            lane->state = round;
    } else if (!(round = last)) {
        return NULL;
    }
    round->fence.is_set = false;
    round->generation = csm_older(round->generation, turn->generation);
    csm_queue_move(&round->tasks, &turn->tasks);
    return round;
}

static cushim_status run_ordered(struct task *task)
{
    return task->run == csm_release_task ? csm_release_ordered(task) : task->run(task);
}

static void run_tasks(const struct turn *turn, struct queue *tasks, csm_generation generation)
{
    for (struct task *task; (task = csm_queue_pop(tasks));)
        if (!csm_turn_run(turn, generation, task, run_ordered))
            return;
}

static void keep_waiting(const struct round *round, enum round_state state, struct turn *turn)
{
    bool is_urgent = state == ROUND_WAITS && (turn->awaited || turn->pressed);
    csm_deadline look = csm_next_look(round->since, is_urgent);
    if (look < turn->next)
        turn->next = look;
    if (state == ROUND_WAITS)
        turn->unfinished = csm_older(turn->unfinished, round->generation);
}

bool csm_round_finds_calm(const struct visit *visit, struct round *round, const struct turn *turn)
{
    if (round->needs_no_calm || round->further_fences == MOST_FURTHER_FENCES ||
        (turn->awaited && round->generation <= turn->flushed))
        return true;
    round->further_fences++;
    round->fence.is_set = false;
    csm_fence_update(visit, &round->fence);
    return round->fence.is_set && !round->fence.pending.count;
}

/* Returns whether it is stuck in a way that will hold up the later rounds of its state too. */
static bool judge_round(const struct visit *visit, struct round *round, const struct turn *turn,
                        round_judge *judge)
{
    struct fence *fence = &round->fence;
    size_t capturing = fence->capturing;
    csm_fence_update(visit, fence);
    round->state = fence->is_set ? judge(visit, round, turn) : ROUND_WAITS;
    if ((fence->is_set && fence->capturing) || round->state == ROUND_HELD_BACK)
        csm_captures_note_waiting();
    return round->state == ROUND_WAITS ? fence->pending.count > 0 : fence->capturing == capturing;
}

/* Takes out the rounds that are ready, and returns them. */
static struct round *judge_rounds(const struct visit *visit, struct lane *lane, struct turn *turn,
                                  round_judge *judge)
{
    struct round *ready = NULL, **ready_end = &ready, *first = lane->state, **place = &first;
    bool asks_all = turn->asked != NO_GENERATION || turn->guest;
    bool one_is_stuck[ROUND_HELD_BACK + 1] = {false};
    for (struct round *round; (round = *place);) {
        round->needs_no_calm = ready || !round->fence.is_set;
        if (!visit)
            round->state = ROUND_READY;
        else if ((asks_all || !round->fence.is_set || !one_is_stuck[round->state]) &&
                 judge_round(visit, round, turn, judge))
            one_is_stuck[round->state] = true;
        if (round->state != ROUND_READY && round->tasks.first) {
            keep_waiting(round, round->state, turn);
            place = &round->next;
            continue;
        }
        csm_fence_clear(visit, &round->fence);
        *place = round->next;
        round->next = NULL;
        *ready_end = round;
        ready_end = &round->next;
    }
    lane->state = first;
    return ready;
}

/* With no memory for a round. */
CSM_COLD static void do_without_round(struct context *context, struct turn *turn)
{
    struct visit visit;
    enum admission admission;
    while ((admission = csm_visit_begin(&visit, csm_marking_driver(), context)) == VISIT_BARRED)
        csm_pause_until(csm_deadline_after(1));
    if (admission == VISIT_BEGUN) {
        while (!csm_await_all_work(&visit, &(struct fence){0}))
            csm_pause_until(csm_deadline_after(1));
        csm_visit_end(&visit);
    }
    run_tasks(turn, &turn->tasks, turn->generation);
}

void csm_rounds_advance(struct lane *lane, struct turn *turn, round_judge *judge)
{
    struct context *context = lane->owner;
    if (turn->tasks.first && !add_round(lane, turn))
        do_without_round(context, turn);
    if (!lane->state)
        return;

    struct visit visit;
    enum admission admission = csm_visit_begin(&visit, csm_marking_driver(), context);
    if (admission == VISIT_BARRED) {
        for (const struct round *round = lane->state; round; round = round->next)
            keep_waiting(round, ROUND_WAITS, turn);
        return;
    }
    struct round *ready = judge_rounds(admission == VISIT_BEGUN ? &visit : NULL, lane, turn, judge);
    if (admission == VISIT_BEGUN)
        csm_visit_end(&visit);
    for (struct round *next; ready; ready = next) {
        next = ready->next;
        run_tasks(turn, &ready->tasks, ready->generation);
        free(ready);
    }
}

/* Their destroy would ruin the capture. They come back in a new round. */
static void park_those_outside_captures(struct round *round)
{
    struct queue all = round->tasks;
    round->tasks.first = NULL;
    for (struct task *task; (task = csm_queue_pop(&all));) {
        if (task->run == csm_release_task &&
            CSM_CONTAINER(task, struct cushim_record, task)->kind->outside_captures)
            csm_park(task, csm_retry_epoch(), OBSTACLE_UNANNOUNCED);
        else
            csm_queue_push(&round->tasks, task);
    }
}

static enum round_state judge_objects(const struct visit *visit, struct round *round,
                                      const struct turn *turn)
{
    const struct fence *fence = &round->fence;
    if (fence->pending.count || (!fence->capturing && !csm_round_finds_calm(visit, round, turn)))
        return ROUND_WAITS;
    if (fence->capturing && round->generation > turn->flushed)
        return ROUND_HELD_BACK;
    if (fence->capturing)
        park_those_outside_captures(round);
    bool is_covered = !fence->capturing && !csm_has_unmarked_work(visit->context);
    return is_covered || !round->tasks.first || csm_await_all_work(visit, fence) ? ROUND_READY
                                                                                 : ROUND_HELD_BACK;
}

void csm_advance_objects(struct lane *lane, struct turn *turn)
{
    struct queue all = turn->tasks, at_once = {0};
    turn->tasks.first = NULL;
    for (struct task *task; (task = csm_queue_pop(&all));) {
        bool waits = task->run == csm_release_task
                         ? csm_is_ordered(CSM_CONTAINER(task, struct cushim_record, task))
                         : csm_marking_driver() != NULL;
        csm_queue_push(waits ? &turn->tasks : &at_once, task);
    }
    for (struct task *task; (task = csm_queue_pop(&at_once));)
        if (!csm_turn_run(turn, turn->generation, task, task->run))
            return;
    csm_rounds_advance(lane, turn, judge_objects);
}
