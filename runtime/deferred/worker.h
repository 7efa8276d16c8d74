/* The one thread that runs put-off work. */
#ifndef CUSHIM_WORKER_H
#define CUSHIM_WORKER_H

#include "../base/platform.h"

#pragma GCC visibility push(hidden)

/* From the moment it is handed over until `run` starts, a task belongs to the worker. */
struct task {
    struct task *next;
    cushim_status (*run)(struct task *task); /* CUSHIM_FAILED is kept for cushim_flush */
};

void csm_worker_start(void);

CSM_COLD void csm_put_off(struct task *task);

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

/* Stops the worker at exit, before the library's own exit handlers if those are registered. */
void csm_guard_exit(cushim_library *library);
/* The same, before the exit handlers of the language that has just made a closure. */
void csm_guard_exit_for_drops(cushim_driver *driver);

/* True on the worker once the exit has stopped waiting for its task: the library may be going. */
bool csm_worker_must_stop(void);

#pragma GCC visibility pop

#endif
