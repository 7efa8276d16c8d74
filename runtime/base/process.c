#include "process.h"

#include "hooks.h"

enum check_level csm_check_level;
_Atomic unsigned csm_forks_under_way;

static atomic_bool has_set_up;
CSM_PER_THREAD(bool, is_forking)

/* Written by the set-up, and in a new child before any other thread gets past csm_notice_fork. */
static unsigned forks;
static _Atomic uint32_t own_process;

static void before_fork(void)
{
    *is_forking() = true;
    csm_forks_under_way++;
}

static void after_fork_in_parent(void)
{
    *is_forking() = false;
    csm_forks_under_way--;
}

static void after_fork_in_child(void)
{
    if (!*is_forking())
        return; /* an earlier handler has brought this about */
    *is_forking() = false;
    forks++;
    csm_hooks.in_child();
    own_process = csm_process_id();
    csm_forks_under_way = 0;
}

void csm_catch_up_with_fork(void)
{
    if (*is_forking() && csm_process_id() != own_process)
        after_fork_in_child();
    /* Any other thread in a child was started by an earlier handler, and waits for cushim's. */
    while (csm_forks_under_way && csm_process_id() != own_process)
        csm_yield();
}

static void set_up_once(void)
{
    own_process = csm_process_id();
    csm_hooks.set_up();
    csm_watch_forks(before_fork, after_fork_in_parent, after_fork_in_child);
    has_set_up = true;
}

void csm_set_up(void)
{
    if (!has_set_up) {
        /* In older glibc a thread's first use of thread-local storage takes the loader's lock.
         * Its holder may be a plugin's constructor that is about to wait for the set-up. */
        (void)*(volatile bool *)is_forking();
        csm_once(set_up_once);
    }
    csm_notice_fork();
}

bool csm_has_set_up(void)
{
    return has_set_up;
}

unsigned csm_fork_depth(void)
{
    csm_notice_fork();
    return forks;
}
