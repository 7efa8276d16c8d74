/* Releases that must run on the thread that created their object.
 *
 * Until it is complete, a link state is tied to the thread that created it. If another thread
 * destroys it, the creator's next use of the compiler crashes. */
#ifndef CUSHIM_INBOX_H
#define CUSHIM_INBOX_H

#include "worker.h"

CSM_PRIVATE_BEGIN

void csm_inboxes_start(void);

/* Before this thread creates such an object: lists it, and runs what waits for it. */
CSM_COLD void csm_inbox_open(void);

/* Takes the task, unless that thread is this one or has ended. */
bool csm_inbox_send(uint32_t thread, struct task *task);

/* Runs what waits for this thread, and returns whether there was any. */
bool csm_inbox_run(void);

/* At a thread's end. What still waits goes to the worker. */
void csm_inbox_close(void);

CSM_PRIVATE_END

#endif
