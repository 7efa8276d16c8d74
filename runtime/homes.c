#include "homes.h"

#include "process.h"

static struct {
    csm_lock lock; /* guards the rest */
    struct home *first;
} homes;

void csm_homes_start(void)
{
    csm_lock_init(&homes.lock);
    homes.first = NULL;
}

void csm_home_open(void)
{
    struct home *home = &csm_thread()->home;
    if (home->thread) {
        csm_home_run();
        return;
    }
    uint32_t thread = csm_this_thread_id();
    csm_acquire(&homes.lock);
    *home = (struct home){.thread = thread, .next = homes.first};
    homes.first = home;
    csm_unlock(&homes.lock);
}

bool csm_send_home(uint32_t thread, struct task *task)
{
    if (thread == csm_this_thread.home.thread)
        return false;
    csm_acquire(&homes.lock);
    struct home *home = homes.first;
    while (home && home->thread != thread)
        home = home->next;
    if (home) {
        task->next = home->waiting;
        home->waiting = task;
    }
    csm_unlock(&homes.lock);
    return home != NULL;
}

static struct task *take_all(struct home *home)
{
    csm_acquire(&homes.lock);
    struct task *task = home->waiting;
    home->waiting = NULL;
    csm_unlock(&homes.lock);
    return task;
}

bool csm_home_run(void)
{
    struct thread *thread = &csm_this_thread;
    if (!thread->home.thread || thread->callback_depth)
        return false;
    /* Only what is there now: a task that the driver refuses here comes back. */
    struct task *task = take_all(&thread->home), *next;
    bool ran = task != NULL;
    for (; task; task = next) {
        next = task->next;
        csm_run_here(task);
    }
    return ran;
}

void csm_home_close(struct home *home)
{
    if (!home->thread)
        return;
    csm_acquire(&homes.lock);
    struct home **place = &homes.first;
    while (*place != home)
        place = &(*place)->next;
    *place = home->next;
    home->thread = 0;
    csm_unlock(&homes.lock);
    for (struct task *task = take_all(home), *next; task; task = next) {
        next = task->next;
        csm_put_off(task);
    }
}
