#include "base/thread.h"

#include "check/check.h"
#include "closures/closures.h"
#include "contexts/captures.h"
#include "contexts/contexts.h"
#include "contexts/gate.h"
#include "deferred/worker.h"
#include "objects/registry.h"

__attribute__((noinline)) struct thread *csm_thread_location(void)
{
    static _Thread_local struct thread state;
    return &state;
}

/* Written only in a new child, which has one thread. */
static unsigned fork_depth;

static atomic_bool has_set_up;

static void start_afresh(void)
{
    csm_refs_start();
    csm_registry_start();
    csm_contexts_start();
    csm_gate_start();
    csm_captures_start();
    csm_closures_start();
    csm_worker_start();
    csm_inboxes_start();
    csm_check_start();
}

static void in_child(void)
{
    struct thread *thread = &csm_this_thread;
    thread->id = thread->inbox.thread = 0;
    thread->is_worker = false;
    thread->context = NULL;
    for (int pool = 0; pool < POOL_COUNT; pool++)
        thread->caches[pool].count = 0;
    fork_depth++;
    start_afresh();
}

static void at_thread_end(void *state)
{
    struct thread *thread = state;
    thread->watched = false; /* a later destructor may come back, and is then watched again */
    csm_inbox_close(&thread->inbox);
    csm_refs_return_caches(thread->caches);
    csm_contexts_leave_thread(thread);
}

static void set_up(void)
{
    csm_check_read_environment();
    start_afresh();
    csm_watch_process(in_child, at_thread_end);
    has_set_up = true;
}

bool csm_has_set_up(void)
{
    return has_set_up;
}

void csm_set_up(void)
{
    csm_once(set_up);
}

void csm_adopt_thread(struct thread *thread)
{
    csm_set_up();
    csm_watch_thread(thread);
    thread->watched = true;
}

uint32_t csm_this_thread_id(void)
{
    struct thread *thread = csm_thread();
    if (!thread->id)
        thread->id = csm_thread_id();
    return thread->id;
}

unsigned csm_fork_depth(void)
{
    return fork_depth;
}
