/* Host buffers that the GPU or the driver may still be using. */
#ifndef CUSHIM_PYTHON_LOAN_H
#define CUSHIM_PYTHON_LOAN_H

#include "base/cpython.h"

struct loan;

/* Where work is queued. In a question, 0 matches nothing. */
struct queue_name {
    uint64_t stream_id, context;
};

/* How many loans of queued work have not been repaid. */
extern atomic_size_t queued_loans;

bool loans_init(void);
/* Holds `views`, a list of memoryviews or of what holds some, until the runtime destroys `*ref`.
 * The result is valid for as long as the caller owns that ref. */
struct loan *loan_new(PyObject *views, cushim_ref *ref);
/* Gives up the ref. If nothing else keeps it, the buffers are free on return. */
void loan_release(cushim_ref ref);
/* Lets go of the buffers of all loans that have ended. */
void loans_repay(void);
/* The same, and waits briefly for another thread that is doing so. */
void loans_settle(void);

/* Notes that the loan's only user is work that has been queued there. Needs no attached thread. */
void loan_queue(struct loan *loan, struct queue_name queue);
/* A number for what has been queued so far, to be taken before a wait. */
uint64_t loans_so_far(void);
/* After the wait: the buffers of that work are free on return. */
void loans_awaited(struct queue_name queue, uint64_t so_far);

#endif
