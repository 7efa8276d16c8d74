/* Invariants:
 * - A lane has at most one turn at a time, with no lock held. It is active, and so in the list,
 *   while it has anything to do or wait for.
 * - Each task that a flush should wait for counts in one of its lane's four generations. What it
 *   puts off is counted before it stops counting itself.
 * - While a lane is due or will be, one thread is idle and wakes in time, unless all that are
 *   allowed are busy. The last of those is kept for drops.
 * - No task starts once the process is exiting. */
#include "worker.h"

#include "../base/errors.h"
#include "../base/hooks.h"
#include "../base/thread.h"
#include "../loading/driver.h"

#include <stdio.h>

enum { MOST_THREADS = 16, GATHER_MS = 1, POLL_MS = 100, EXIT_WAIT_MS = 2000 };

static struct {
    csm_lock lock; /* guards all that follows */
    csm_signal has_work, progressed;
    struct member *lanes, *presses;
    struct lane drops;
    struct queue quiet;
    csm_generation generation;
    csm_generation hurried; /* see struct turn */
    csm_deadline alarm;     /* when an idle thread will next look */
    csm_deadline next_poll;
    unsigned threads, busy, waiters, flushers;

    /* Also read without the lock. */
    _Atomic uint64_t epoch;
    atomic_bool exiting, abandoned;

    uint64_t failures; /* since the last flush; the first is kept */
    int64_t failure_code;
    char failure[MESSAGE_SIZE];
} worker;

/* Every create reads it, so it has a cache line to itself. */
static struct {
    _Alignas(CSM_CACHE_LINE) _Atomic uint32_t count;
} progress;

/* Of any library that has work for the worker, to ask which threads are the driver's own. */
static _Atomic(cushim_driver *) known_driver;

void csm_worker_start(void)
{
    csm_lock_init(&worker.lock);
    csm_signal_init(&worker.has_work);
    csm_signal_init(&worker.progressed);
    worker.lanes = worker.presses = NULL;
    worker.drops = (struct lane){0};
    worker.quiet = (struct queue){0};
    worker.generation = FIRST_GENERATION;
    worker.hurried = 0;
    worker.alarm = worker.next_poll = CSM_NEVER;
    worker.threads = worker.busy = worker.waiters = worker.flushers = 0;
    worker.failures = 0;
    worker.exiting = worker.abandoned = false;
}

/* Lanes, with the lock held */

static struct lane *lane_at(struct member *active)
{
    return active ? CSM_CONTAINER(active, struct lane, active) : NULL;
}

#define EACH_LANE(lane)                                        \
    for (struct lane * (lane) = lane_at(worker.lanes); (lane); \
         (lane) = lane_at((lane)->active.next))

static void activate(struct lane *lane)
{
    if (lane->active.place)
        return;
    lane->of_tasks = lane->of_delayed = lane->of_turn = NO_GENERATION;
    lane->unfinished = lane->asked = lane->answering = NO_GENERATION;
    lane->due = CSM_NEVER;
    csm_list_add(&worker.lanes, &lane->active);
    if (lane->hold)
        lane->hold(lane, true);
}

static void make_due(struct lane *lane, csm_deadline when)
{
    if (when < lane->due)
        lane->due = when;
}

static csm_generation own_generation(void)
{
    csm_generation inherited = csm_this_thread.generation;
    return inherited ? inherited : worker.generation;
}

/* After tasks have been added. Returns whether the lane is due sooner than it was. */
static bool count_tasks(struct lane *lane, csm_generation generation)
{
    csm_deadline before = lane->due;
    if (!lane->advance || generation < worker.generation)
        make_due(lane, 0);
    else if (lane->of_tasks == NO_GENERATION)
        make_due(lane, csm_deadline_after(GATHER_MS));
    lane->of_tasks = csm_older(lane->of_tasks, generation);
    return lane->due < before;
}

static bool accept_tasks(struct lane *lane, struct queue *tasks, csm_generation generation)
{
    if (!tasks->first)
        return false;
    activate(lane);
    csm_queue_move(&lane->tasks, tasks);
    return count_tasks(lane, generation);
}

static void accept_polled(void)
{
    worker.next_poll = CSM_NEVER;
    EACH_LANE (lane)
        accept_tasks(lane, &lane->polled, own_generation());
}

static void accept_parked(void)
{
    worker.epoch++;
    accept_polled();
    EACH_LANE (lane) {
        accept_tasks(lane, &lane->delayed, lane->of_delayed);
        accept_tasks(lane, &lane->parked, own_generation());
        lane->of_delayed = NO_GENERATION;
    }
}

static csm_generation oldest_work(const struct lane *lane)
{
    return csm_older(csm_older(lane->of_tasks, lane->of_delayed),
                     csm_older(lane->of_turn, lane->unfinished));
}

static bool may_start(const struct lane *lane)
{
    bool drops_have_theirs = lane == &worker.drops || worker.drops.in_turn;
    return !lane->in_turn && worker.busy + !drops_have_theirs < MOST_THREADS;
}

/* Of those that could start, the one that is due first; of equals, the longest active. */
static struct lane *next_lane(void)
{
    struct lane *next = NULL;
    EACH_LANE (lane)
        if (lane->due != CSM_NEVER && may_start(lane) && (!next || lane->due <= next->due))
            next = lane;
    return next;
}

static csm_deadline next_deadline(void)
{
    const struct lane *lane = next_lane();
    return lane && lane->due < worker.next_poll ? lane->due : worker.next_poll;
}

/* Turns */

void csm_keep_failure(void)
{
    csm_acquire(&worker.lock);
    if (worker.failures++ == 0) {
        worker.failure_code = cushim_last_library_status();
        snprintf(worker.failure, sizeof worker.failure, "%s", cushim_last_error());
    }
    csm_unlock(&worker.lock);
    cushim_clear_error();
}

void csm_run_here(struct task *task)
{
    struct saved_error saved;
    csm_save_error(&saved);
    if (task->run(task) == CUSHIM_FAILED)
        csm_keep_failure();
    csm_restore_error(&saved);
}

bool csm_turn_goes_on(const struct turn *turn, csm_generation generation)
{
    csm_this_thread.generation = generation;
    return !worker.exiting && turn->fork_depth == csm_fork_depth();
}

bool csm_turn_run(const struct turn *turn, csm_generation generation, struct task *task,
                  cushim_status (*run)(struct task *))
{
    if (!csm_turn_goes_on(turn, generation))
        return false;
    if (run(task) == CUSHIM_FAILED)
        csm_keep_failure();
    return true;
}

static void run_whole_turn(struct turn *turn)
{
    for (struct task *task; (task = csm_queue_pop(&turn->tasks));)
        if (!csm_turn_run(turn, turn->generation, task, task->run))
            return;
}

static struct turn begin_turn(struct lane *lane)
{
    struct turn turn = {.tasks = lane->tasks,
                        .generation = lane->of_tasks,
                        .flushed = worker.generation - 1,
                        .hurried = worker.hurried,
                        .asked = lane->asked,
                        .awaited = worker.flushers > 0,
                        .pressed = worker.presses != NULL,
                        .unfinished = NO_GENERATION,
                        .next = CSM_NEVER,
                        .fork_depth = csm_fork_depth()};
    lane->tasks.first = NULL;
    lane->of_turn = lane->of_tasks;
    lane->of_tasks = NO_GENERATION;
    lane->due = CSM_NEVER;
    lane->in_turn = true;
    lane->answering = lane->asked;
    lane->asked = NO_GENERATION;
    lane->wants_flushes = false;
    return turn;
}

static void count_progress(csm_generation oldest_done)
{
    if (oldest_done == NO_GENERATION)
        return;
    progress.count++;
    for (struct member *each = worker.presses; each; each = each->next) {
        struct press *press = CSM_CONTAINER(each, struct press, member);
        press->was_helped |= oldest_done <= press->generation;
    }
}

/* With no lock held; returns with it. False in the child of a task that forked. */
static bool take_turn(struct lane *lane, struct turn *turn)
{
    struct thread *thread = &csm_this_thread;
    csm_generation outer_generation = thread->generation; /* a drop may lend a hand */
    bool outer_defers = thread->defers_drops;
    thread->defers_drops = lane != &worker.drops;
    thread->oldest_done = NO_GENERATION;
    if (lane->advance)
        lane->advance(lane, turn);
    else
        run_whole_turn(turn);
    thread->defers_drops = outer_defers;
    thread->generation = outer_generation;

    csm_acquire(&worker.lock);
    if (turn->fork_depth != csm_fork_depth())
        return false;
    count_progress(thread->oldest_done);
    lane->in_turn = false;
    lane->of_turn = lane->answering = NO_GENERATION;
    lane->unfinished = turn->unfinished;
    lane->wants_flushes |= turn->wants_flushes;
    make_due(lane, turn->next);
    if (worker.waiters)
        csm_wake_all(&worker.progressed);
    if (lane->due == CSM_NEVER && !lane->delayed.first && !lane->parked.first &&
        !lane->polled.first && !lane->wants_flushes) {
        csm_list_remove(&lane->active);
        if (lane->hold)
            lane->hold(lane, false);
    }
    return true;
}

static void unlock_and_rouse(void);

static void *work(void *unused)
{
    csm_thread()->is_worker = true;
    csm_acquire(&worker.lock);
    while (!worker.exiting) {
        if (csm_has_passed(worker.next_poll))
            accept_polled();
        struct lane *lane = next_lane();
        if (!lane || !csm_has_passed(lane->due)) {
            /* One thread keeps the time, and the others sleep until they are called. */
            csm_deadline until = next_deadline();
            bool keeps_time = until < worker.alarm;
            if (keeps_time)
                worker.alarm = until;
            csm_wait(&worker.has_work, &worker.lock, keeps_time ? until : CSM_NEVER);
            if (keeps_time && worker.alarm == until)
                worker.alarm = CSM_NEVER;
            continue;
        }
        struct turn turn = begin_turn(lane);
        worker.busy++;
        unlock_and_rouse();
        if (!take_turn(lane, &turn))
            break;
        worker.busy--;
    }
    csm_unlock(&worker.lock);
    return unused;
}

/* Unlocks. If a thread cannot start, its work stays for the others, or for the next attempt. */
static void unlock_and_rouse(void)
{
    bool needed = !worker.exiting && next_deadline() < worker.alarm;
    bool start = needed && worker.threads == worker.busy && worker.threads < MOST_THREADS;
    worker.threads += start;
    csm_unlock(&worker.lock);
    if (needed && !start)
        csm_wake_one(&worker.has_work);
    if (!start || csm_spawn(work))
        return;

    csm_acquire(&worker.lock);
    worker.threads--;
    csm_wake_all(&worker.progressed);
    csm_unlock(&worker.lock);
}

/* Handing over */

static struct lane *lane_of(struct task *task)
{
    struct lane *lane = csm_hooks.lane_of(task);
    return lane ? lane : &worker.drops;
}

CSM_APART void csm_put_off_in(struct lane *lane, struct task *task)
{
    task->next = NULL;
    csm_acquire(&worker.lock);
    bool is_sooner = accept_tasks(&worker.drops, &worker.quiet, own_generation());
    is_sooner |= accept_tasks(lane, &(struct queue){task, task}, own_generation());
    if (is_sooner || worker.threads == 0)
        unlock_and_rouse();
    else
        csm_unlock(&worker.lock);
}

void csm_put_off(struct task *task)
{
    csm_put_off_in(lane_of(task), task);
}

void csm_lane_remind(struct lane *lane, bool soon)
{
    csm_acquire(&worker.lock);
    activate(lane);
    lane->wants_flushes = true;
    if (soon)
        make_due(lane, 0);
    unlock_and_rouse();
}

void csm_lane_wake(struct lane *lane)
{
    csm_acquire(&worker.lock);
    if (lane->active.place)
        make_due(lane, 0);
    unlock_and_rouse();
}

CSM_APART void csm_lane_borrow(struct lane *lane, void *guest)
{
    csm_acquire(&worker.lock);
    if (!lane->active.place || lane->in_turn || worker.exiting) {
        csm_unlock(&worker.lock);
        return;
    }
    struct turn turn = begin_turn(lane);
    turn.guest = guest;
    csm_unlock(&worker.lock);
    take_turn(lane, &turn);
    unlock_and_rouse();
}

void csm_park_quietly(struct task *task)
{
    csm_acquire(&worker.lock);
    csm_queue_push(&worker.quiet, task);
    csm_unlock(&worker.lock);
}

uint64_t csm_retry_epoch(void)
{
    return worker.epoch;
}

void csm_park(struct task *task, uint64_t epoch, enum obstacle obstacle)
{
    struct lane *lane = lane_of(task);
    csm_acquire(&worker.lock);
    activate(lane);
    if (epoch != worker.epoch) {
        csm_queue_push(&lane->tasks, task);
        count_tasks(lane, own_generation());
    } else if (obstacle == OBSTACLE_PASSING) {
        csm_queue_push(&lane->delayed, task);
        lane->of_delayed = csm_older(lane->of_delayed, own_generation());
    } else {
        csm_queue_push(obstacle == OBSTACLE_LASTING ? &lane->parked : &lane->polled, task);
    }
    if (obstacle == OBSTACLE_UNANNOUNCED && worker.next_poll == CSM_NEVER)
        worker.next_poll = csm_deadline_after(POLL_MS);
    unlock_and_rouse();
}

void csm_retry_parked(void)
{
    csm_acquire(&worker.lock);
    accept_parked();
    unlock_and_rouse();
}

/* Exit */

/* The wait is bounded: a task may itself wait for something that the exiting thread holds. */
static void stop_at_exit(void)
{
    csm_deadline deadline = csm_deadline_after(EXIT_WAIT_MS);
    unsigned own = csm_this_thread.is_worker;
    csm_acquire(&worker.lock);
    if (!worker.exiting) {
        worker.exiting = true;
        worker.waiters++;
        csm_wake_all(&worker.has_work);
        csm_wake_all(&worker.progressed);
        while (worker.busy > own && csm_wait(&worker.progressed, &worker.lock, deadline))
            continue;
        worker.abandoned = true;
    }
    csm_unlock(&worker.lock);
}

static void guard_exit(atomic_bool *guarded)
{
    if (!*guarded && !atomic_exchange(guarded, true))
        *guarded = csm_at_exit(stop_at_exit);
}

static void note_driver(cushim_driver *driver)
{
    if (!known_driver && driver && driver->ready)
        known_driver = driver;
}

void csm_guard_exit(cushim_library *library)
{
    note_driver(library->driver);
    guard_exit(&library->guards_exit);
}

void csm_guard_exit_for_drops(cushim_driver *driver)
{
    static atomic_bool guarded;
    note_driver(driver);
    guard_exit(&guarded);
}

bool csm_worker_must_stop(void)
{
    return worker.abandoned && csm_this_thread.is_worker;
}

/* Waiting */

cushim_status csm_worker_report_failures(void)
{
    cushim_status status = CUSHIM_OK;
    csm_acquire(&worker.lock);
    if (worker.failures > 1)
        status = csm_fail(worker.failure_code, "%s (and %llu more put-off releases failed)",
                          worker.failure, (unsigned long long)worker.failures - 1);
    else if (worker.failures)
        status = csm_fail(worker.failure_code, "%s", worker.failure);
    worker.failures = 0;
    csm_unlock(&worker.lock);
    return status;
}

/* A plain host function passes through no trampoline, so only the driver knows of it. */
bool csm_is_in_callback(void)
{
    const struct thread *thread = csm_thread();
    cushim_driver *driver = known_driver;
    return thread->is_worker || csm_must_put_off() || (driver && csm_driver_refuses_thread(driver));
}

/* Ends a generation, and has each lane that waits for the GPU look again. */
static csm_generation ask_lanes(void)
{
    accept_parked();
    csm_generation generation = worker.generation++;
    EACH_LANE (lane) {
        if (!lane->advance)
            continue;
        make_due(lane, 0);
        lane->asked = csm_older(lane->asked, generation);
    }
    return generation;
}

static bool has_work(csm_generation generation, bool with_drops)
{
    EACH_LANE (lane)
        if (oldest_work(lane) <= generation && (with_drops || lane != &worker.drops))
            return !worker.exiting;
    return false;
}

/* Whether a lane has yet to look, as it was asked to. */
static bool has_looks(csm_generation generation)
{
    EACH_LANE (lane)
        if (csm_older(lane->asked, lane->answering) <= generation)
            return worker.threads && !worker.exiting;
    return false;
}

static bool await_progress(csm_deadline deadline)
{
    worker.waiters++;
    bool in_time = csm_wait(&worker.progressed, &worker.lock, deadline);
    worker.waiters--;
    return in_time;
}

cushim_status csm_worker_await(csm_deadline deadline)
{
    csm_acquire(&worker.lock);
    accept_tasks(&worker.drops, &worker.quiet, own_generation());
    csm_generation generation = worker.hurried = ask_lanes();
    worker.flushers++;
    bool may_wait = worker.lanes && !worker.exiting;
    unlock_and_rouse();
    bool in_callback = may_wait && csm_is_in_callback();

    csm_acquire(&worker.lock);
    while (!in_callback && worker.threads &&
           (has_work(generation, true) || has_looks(generation)) && await_progress(deadline))
        continue;
    worker.flushers--;
    bool is_done = !has_work(generation, true);
    bool has_threads = worker.threads > 0;
    csm_unlock(&worker.lock);

    if (is_done)
        return CUSHIM_OK;
    if (in_callback)
        return csm_explain(CUSHIM_WOULD_DEADLOCK, "cushim_flush: a put-off release may wait for %s",
                           csm_holds_loader_lock() ? "the loader's lock" : "this callback");
    if (!has_threads)
        return csm_fail(0, "cushim_flush: cannot start a thread for the put-off releases");
    return csm_explain(CUSHIM_TIMEOUT, "cushim_flush: releases are still running");
}

/* Relaxed: a change only prompts another attempt, and the driver orders the memory itself. */
uint32_t csm_worker_progress(void)
{
    return atomic_load_explicit(&progress.count, memory_order_relaxed);
}

void csm_worker_add_progress(void)
{
    progress.count++;
}

cushim_status csm_worker_press(struct press *press, uint32_t seen, csm_deadline deadline)
{
    csm_acquire(&worker.lock);
    csm_list_add(&worker.presses, &press->member);
    csm_generation asked = ask_lanes();
    if (!press->generation)
        press->generation = asked;
    press->was_helped = false;
    unlock_and_rouse();

    csm_acquire(&worker.lock);
    cushim_status status = CUSHIM_OK;
    while (status == CUSHIM_OK && (has_work(press->generation, false) || has_looks(asked))) {
        if (progress.count != seen)
            status = CUSHIM_GONE;
        else if (!worker.threads || !await_progress(deadline))
            status = CUSHIM_TIMEOUT;
    }
    csm_list_remove(&press->member);
    csm_unlock(&worker.lock);
    return status;
}
