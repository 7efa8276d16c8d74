/* A loan holds views of buffers, which keeps them alive and unresizable, for a ref of cushim_own.
 *
 * It ends when the runtime drops it, or sooner if a wait has shown that its work is done. Ending
 * needs no interpreter: it only puts the loan on a list. Whoever next attaches for the purpose
 * repays the whole list, so the runtime's thread does not ask for the GIL once for each copy.
 *
 * The ref belongs to no client, because closing one would drop it under a running copy. What has
 * not ended when the interpreter exits is never let go. */
#include "owned/loan.h"

#include "base/errors.h"
#include "base/interpreter.h"
#include "base/system.h"

#include <stdlib.h>

enum { REPAYMENT_LOOKS = 2000, REPAYMENT_LOOK_US = 50 };

struct loan {
    PyObject *views;
    cushim_client *client; /* for the repayment in the background */
    atomic_int users;      /* the runtime's drop, and the repayment */

    /* Guarded by `lock`. */
    struct loan *next, **place; /* `place` is set while it is in `queued` */
    struct queue_name queue;
    uint64_t number; /* 0 if it was never queued */
    bool has_ended;
};

atomic_size_t queued_loans;

static system_mutex lock = SYSTEM_MUTEX_INIT; /* nothing is called under it */
static struct loan *queued;
static struct loan *_Atomic ended; /* written under the lock, like the next */
static _Atomic uint64_t latest_number;

static atomic_uint repayments; /* in progress */
static _Thread_local unsigned repayments_here;

static void put(struct loan *loan)
{
    if (atomic_fetch_sub(&loan->users, 1) == 1)
        free(loan);
}

/* With the lock. True if it is the only one that awaits repayment. */
static bool end(struct loan *loan)
{
    if (loan->has_ended)
        return false;
    loan->has_ended = true;
    if (loan->place && (*loan->place = loan->next))
        loan->next->place = loan->place;
    loan->next = atomic_exchange(&ended, loan);
    return !loan->next;
}

void loans_repay(void)
{
    if (!atomic_load(&ended))
        return;
    repayments_here++;
    atomic_fetch_add(&repayments, 1);
    system_lock(&lock);
    struct loan *loan = atomic_exchange(&ended, NULL);
    system_unlock(&lock);
    for (struct loan *next; loan; loan = next) {
        next = loan->next;
        Py_DECREF(loan->views);
        if (loan->number)
            atomic_fetch_sub(&queued_loans, 1);
        put(loan);
    }
    atomic_fetch_sub(&repayments, 1);
    repayments_here--;
}

/* Another thread may have taken the caller's loans. That one can run a finalizer that waits for
 * the caller, so the patience has a limit. */
void loans_settle(void)
{
    loans_repay();
    for (int i = 0; i < REPAYMENT_LOOKS && atomic_load(&repayments) > repayments_here; i++)
        interpreter_pause(REPAYMENT_LOOK_US);
}

static void repay_in_background(void *Py_UNUSED(unused))
{
    PyGILState_STATE state;
    if (!atomic_load(&ended) || !interpreter_attach(&state))
        return;
    loans_repay();
    PyGILState_Release(state);
}

/* The repayment is a drop of its own, which takes its turn after those that are already due. */
static void drop(void *pointer)
{
    struct loan *loan = pointer;
    system_lock(&lock);
    bool is_first = end(loan);
    system_unlock(&lock);
    if (is_first)
        cushim_release_later(cushim_own(loan->client, repay_in_background, NULL));
    put(loan);
}

struct loan *loan_new(PyObject *views, cushim_ref *ref)
{
    loans_repay();
    cushim_client *client = interpreter_client(false);
    if (!client)
        return NULL;
    struct loan *loan = malloc(sizeof *loan);
    if (!loan)
        return (struct loan *)PyErr_NoMemory();
    *loan = (struct loan){.views = views, .client = client, .users = 2};
    if (!(*ref = cushim_own(NULL, drop, loan))) {
        free(loan);
        return (struct loan *)error_from_runtime(CUSHIM_FAILED);
    }
    Py_INCREF(views);
    return loan;
}

void loan_release(cushim_ref ref)
{
    cushim_release(ref); /* which for own data calls no driver function */
    loans_settle();
}

void loan_queue(struct loan *loan, struct queue_name queue)
{
    atomic_fetch_add(&queued_loans, 1);
    system_lock(&lock);
    loan->queue = queue;
    loan->number = ++latest_number;
    if ((loan->next = queued))
        queued->place = &loan->next;
    loan->place = &queued;
    queued = loan;
    system_unlock(&lock);
}

uint64_t loans_so_far(void)
{
    return atomic_load(&latest_number);
}

void loans_awaited(struct queue_name queue, uint64_t so_far)
{
    system_lock(&lock);
    for (struct loan *loan = queued, *next; loan; loan = next) {
        next = loan->next;
        if (loan->number <= so_far &&
            ((queue.stream_id && loan->queue.stream_id == queue.stream_id) ||
             (queue.context && loan->queue.context == queue.context)))
            end(loan);
    }
    system_unlock(&lock);
    loans_settle();
}

/* The child has no GPU work, and the runtime runs no inherited drop. */
static void after_fork_in_child(void)
{
    lock = (system_mutex)SYSTEM_MUTEX_INIT;
    queued = NULL;
    atomic_store(&ended, NULL);
    atomic_store(&repayments, repayments_here);
}

bool loans_init(void)
{
    return system_watch_forks(after_fork_in_child) || PyErr_NoMemory();
}
