/* The threads that run put-off work.
 *
 * Work is put in lanes. One thread at a time takes a lane's turn, so a task that blocks delays only
 * its own lane. Drops, and whatever else may run user code, have one lane to themselves. */
#ifndef CUSHIM_WORKER_H
#define CUSHIM_WORKER_H

#include "../base/list.h"
#include "../base/thread.h"

CSM_PRIVATE_BEGIN

/* From the moment it is handed over until `run` starts, a task belongs to its lane. */
struct task {
    struct task *next;
    cushim_status (*run)(struct task *task); /* CUSHIM_FAILED is kept for cushim_flush */
};

struct queue {
    struct task *first, *last;
};

static inline void csm_queue_push(struct queue *queue, struct task *task)
{
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static inline struct task *csm_queue_pop(struct queue *queue)
{
    struct task *task = queue->first;
    if (task)
        queue->first = task->next;
    return task;
}

/* Empties `from` onto the end of `queue`. */
static inline void csm_queue_move(struct queue *queue, struct queue *from)
{
    if (!from->first)
        return;
    *(queue->first ? &queue->last->next : &queue->first) = from->first;
    queue->last = from->last;
    from->first = NULL;
}

/* Each flush ends a generation, and waits for the work of that one and the earlier ones. What a
 * task puts off is of the task's generation. */
typedef uint64_t csm_generation;
#define FIRST_GENERATION 1
#define NO_GENERATION UINT64_MAX

static inline csm_generation csm_older(csm_generation a, csm_generation b)
{
    return a < b ? a : b;
}

struct turn {
    struct queue tasks;        /* those that have come since the lane's last turn */
    csm_generation generation; /* the oldest of theirs */
    csm_generation flushed;    /* somebody has asked for this one and the earlier ones */
    csm_generation hurried;    /* the same, by a flush and not only by an allocation */
    csm_generation asked;      /* the oldest whose flush waits for this very turn */
    bool awaited;              /* a flush is waiting */
    bool pressed;              /* an allocation is waiting for memory */
    void *guest;               /* see csm_lane_borrow */

    /* What the lane answers, about the work that it has taken and not done. */
    csm_generation unfinished; /* the oldest for which a flush should wait */
    csm_deadline next;         /* when it wants another turn */
    bool wants_flushes;        /* otherwise, it wants one at the next flush */

    unsigned fork_depth;
};

struct lane {
    /* Immutable. Without `advance`, the lane runs its tasks in order. With it, they gather for a
     * moment first. `hold` keeps the lane's memory while the worker knows of it, and may be NULL.
     */
    void (*advance)(struct lane *lane, struct turn *turn);
    void (*hold)(struct lane *lane, bool held);
    void *owner;

    void *state; /* its own, during its turns */

    /* Guarded by the worker's lock, and meaningless unless it is `active`. */
    struct member active;
    struct queue tasks, delayed, parked, polled;
    csm_generation of_tasks, of_delayed, of_turn, unfinished;
    csm_generation asked, answering; /* a flush waits for the next turn, or for this one */
    csm_deadline due;
    bool in_turn, wants_flushes;
};

void csm_worker_start(void);

/* In the lane that csm_hooks.lane_of gives it, or the lane of drops. */
void csm_put_off(struct task *task);
void csm_put_off_in(struct lane *lane, struct task *task);

/* Gives the lane a turn at the next flush, or soon. */
void csm_lane_remind(struct lane *lane, bool soon);
/* Gives it a turn now, if it is waiting for anything. */
void csm_lane_wake(struct lane *lane);
/* Takes its turn on this thread, unless another is taking it. No user code runs. */
void csm_lane_borrow(struct lane *lane, void *guest);

/* For a lane's own use, before each task. False once the turn must end: the process is exiting, or
 * a task has forked. */
bool csm_turn_goes_on(const struct turn *turn, csm_generation generation);
/* Runs the task if the turn goes on, and returns whether it does. */
bool csm_turn_run(const struct turn *turn, csm_generation generation, struct task *task,
                  cushim_status (*run)(struct task *));
/* Keeps this thread's explanation for cushim_flush. */
CSM_COLD void csm_keep_failure(void);

/* Runs it on this thread, keeping a failure for cushim_flush and not for the present caller. */
void csm_run_here(struct task *task);

enum obstacle {
    OBSTACLE_PASSING,    /* another thread's call, which a flush waits out */
    OBSTACLE_LASTING,    /* it stays until the program does something, so a flush does not wait */
    OBSTACLE_UNANNOUNCED /* the same, and nobody will announce its end: the worker polls */
};

/* A task that meets an obstacle reads the epoch before it looks, and parks with that. It runs
 * again after the next retry or flush, or at once if there was one in between. */
uint64_t csm_retry_epoch(void);
void csm_park(struct task *task, uint64_t epoch, enum obstacle obstacle);
void csm_retry_parked(void);

/* For work that can wait: it runs after the next flush, or whenever the worker next has a task. */
CSM_COLD void csm_park_quietly(struct task *task);

/* The two halves of a flush: waiting for what is ready to run, and for what that makes ready; and
 * reporting what has failed since the last report. */
cushim_status csm_worker_await(csm_deadline deadline);
cushim_status csm_worker_report_failures(void);

/* A release has been done. */
static inline void csm_note_progress(void)
{
    struct thread *thread = &csm_this_thread;
    thread->oldest_done = csm_older(thread->oldest_done, thread->generation);
}

/* Rises after each turn in which one was, and with the second. */
uint32_t csm_worker_progress(void);
void csm_worker_add_progress(void);

struct press {
    csm_generation generation; /* starts as 0 */
    bool was_helped;           /* during the wait, a release of that generation has been done */
    struct member member;      /* both guarded by the worker's lock meanwhile */
};

/* For an allocation that has failed. Waits as a flush does, but for no drop, and only until the
 * progress is another than `seen`: then it returns CUSHIM_GONE. */
CSM_COLD cushim_status csm_worker_press(struct press *press, uint32_t seen, csm_deadline deadline);

/* Whether put-off work may be waiting for the code that this thread runs. */
bool csm_is_in_callback(void);

/* Stops the worker at exit, before the library's own exit handlers if those are registered. */
void csm_guard_exit(cushim_library *library);
/* The same, before the exit handlers of the language that has just made a closure. */
void csm_guard_exit_for_drops(cushim_driver *driver);

/* True on a worker once the exit has stopped waiting for its task: the library may be going. */
bool csm_worker_must_stop(void);

CSM_PRIVATE_END

#endif
