/* Invariants:
 * - Tasks run one at a time, in order, with no lock held.
 * - What a task puts off in its turn (a parent after its last child) runs before the next task,
 *   and counts as part of it.
 * - A task that is delayed by a passing obstacle lets later ones overtake it, and is resumed ahead
 *   of the rest. `settled` follows `finished` whenever there is no such task. So a flush need only
 *   wait until `settled` reaches the `accepted` that it saw, however much other threads add.
 * - No task starts once the process is exiting. */
#include "worker.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../loading/driver.h"

#include <stdio.h>

enum { POLL_MS = 100, EXIT_WAIT_MS = 2000 };

struct queue {
    struct task *first, *last;
};

static struct {
    csm_lock lock; /* guards all that follows */
    csm_signal has_work, progressed;
    struct queue ready, consequences, delayed, resumed, parked, quiet;
    uint64_t accepted, finished, settled;
    _Atomic uint64_t epoch; /* also read without the lock */
    csm_deadline next_poll;
    bool started, busy, exiting;
    atomic_bool abandoned; /* by the exit; also read without the lock */

    uint64_t failures; /* since the last flush; the first is kept */
    int64_t failure_code;
    char failure[MESSAGE_SIZE];
} worker;

/* Of any library that has work for the worker, to ask which threads are the driver's own. */
static _Atomic(cushim_driver *) known_driver;

void csm_worker_start(void)
{
    csm_lock_init(&worker.lock);
    csm_signal_init(&worker.has_work);
    csm_signal_init(&worker.progressed);
    worker.ready = worker.consequences = worker.parked = worker.quiet = (struct queue){0};
    worker.delayed = worker.resumed = (struct queue){0};
    worker.accepted = worker.finished = worker.settled = worker.failures = 0;
    worker.next_poll = CSM_NEVER;
    worker.started = worker.busy = worker.exiting = false;
    worker.abandoned = false;
}

static void push(struct queue *queue, struct task *task)
{
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static struct task *pop(struct queue *queue)
{
    struct task *task = queue->first;
    if (task)
        queue->first = task->next;
    return task;
}

static void accept_task(struct task *task)
{
    if (worker.busy && csm_this_thread.is_worker) {
        push(&worker.consequences, task);
    } else {
        push(&worker.ready, task);
        worker.accepted++;
    }
}

static void accept_all(struct queue *queue)
{
    for (struct task *task; (task = pop(queue));)
        accept_task(task);
}

static void accept_parked(void)
{
    worker.epoch++;
    worker.next_poll = CSM_NEVER;
    accept_all(&worker.parked);
    for (struct task *task; (task = pop(&worker.delayed));)
        push(&worker.resumed, task);
}

static void run_unlocked(struct task *task)
{
    csm_unlock(&worker.lock);
    cushim_status status = task->run(task);
    csm_acquire(&worker.lock);
    if (status == CUSHIM_FAILED && worker.failures++ == 0) {
        worker.failure_code = cushim_last_library_status();
        snprintf(worker.failure, sizeof worker.failure, "%s", cushim_last_error());
    }
}

void csm_run_here(struct task *task)
{
    struct saved_error saved;
    csm_save_error(&saved);
    csm_acquire(&worker.lock);
    run_unlocked(task);
    csm_unlock(&worker.lock);
    csm_restore_error(&saved);
}

static void *work(void *unused)
{
    csm_thread()->is_worker = true;
    csm_acquire(&worker.lock);
    while (!worker.exiting) {
        if (csm_has_passed(worker.next_poll))
            accept_parked();
        bool is_new = !worker.resumed.first;
        struct task *task = pop(is_new ? &worker.ready : &worker.resumed);
        if (!task) {
            csm_wait(&worker.has_work, &worker.lock, worker.next_poll);
            continue;
        }
        worker.busy = true;
        do
            run_unlocked(task);
        while (!worker.exiting && (task = pop(&worker.consequences)));
        worker.busy = false;
        worker.finished += is_new;
        if (!worker.delayed.first && !worker.resumed.first)
            worker.settled = worker.finished;
        csm_wake_all(&worker.progressed);
    }
    csm_unlock(&worker.lock);
    return unused;
}

/* Unlocks. If the thread cannot start, its work stays for the next attempt. */
static void unlock_and_rouse(void)
{
    bool needed = !worker.exiting &&
                  (worker.ready.first || worker.resumed.first || worker.next_poll != CSM_NEVER);
    bool start = needed && !worker.started;
    worker.started |= start;
    csm_unlock(&worker.lock);
    if (needed)
        csm_wake_all(&worker.has_work);
    if (!start || csm_spawn(work, "cushim"))
        return;

    csm_acquire(&worker.lock);
    worker.started = false;
    csm_wake_all(&worker.progressed);
    csm_unlock(&worker.lock);
}

void csm_put_off(struct task *task)
{
    csm_acquire(&worker.lock);
    accept_all(&worker.quiet);
    accept_task(task);
    unlock_and_rouse();
}

void csm_park_quietly(struct task *task)
{
    csm_acquire(&worker.lock);
    push(&worker.quiet, task);
    csm_unlock(&worker.lock);
}

uint64_t csm_retry_epoch(void)
{
    return worker.epoch;
}

void csm_park(struct task *task, uint64_t epoch, enum obstacle obstacle)
{
    csm_acquire(&worker.lock);
    bool passing = obstacle == OBSTACLE_PASSING;
    /* A flush counts only what the worker has accepted. */
    if (epoch != worker.epoch || (passing && !csm_this_thread.is_worker))
        accept_task(task);
    else
        push(passing ? &worker.delayed : &worker.parked, task);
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

/* The wait is bounded: the task may itself wait for something that the exiting thread holds. */
static void stop_at_exit(void)
{
    csm_deadline deadline = csm_deadline_after(csm_this_thread.is_worker ? 0 : EXIT_WAIT_MS);
    csm_acquire(&worker.lock);
    if (!worker.exiting) {
        worker.exiting = true;
        csm_wake_all(&worker.has_work);
        csm_wake_all(&worker.progressed);
        while (worker.busy && csm_wait(&worker.progressed, &worker.lock, deadline))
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
static bool is_in_callback(void)
{
    const struct thread *thread = csm_thread();
    cushim_driver *driver = known_driver;
    return thread->is_worker || thread->callback_depth ||
           (driver && csm_driver_refuses_thread(driver));
}

cushim_status csm_worker_await(csm_deadline deadline)
{
    csm_acquire(&worker.lock);
    accept_all(&worker.quiet);
    accept_parked();
    uint64_t target = worker.accepted;
    bool must_wait = worker.settled < target && !worker.exiting;
    unlock_and_rouse();
    bool in_callback = must_wait && is_in_callback();

    cushim_status status = CUSHIM_OK;
    csm_acquire(&worker.lock);
    while (status == CUSHIM_OK && worker.settled < target && !worker.exiting) {
        if (in_callback)
            status = csm_explain(CUSHIM_WOULD_DEADLOCK,
                                 "cushim_flush: a put-off release may wait for this callback");
        else if (!worker.started)
            status = csm_fail(0, "cushim_flush: cannot start a thread for the put-off releases");
        else if (!csm_wait(&worker.progressed, &worker.lock, deadline) && worker.settled < target)
            status = csm_explain(CUSHIM_TIMEOUT, "cushim_flush: releases are still running");
    }
    csm_unlock(&worker.lock);
    return status;
}
