#include "inbox.h"

#include "../base/table.h"
#include "../base/thread.h"

struct inbox {
    uint32_t thread; /* 0 until it is listed; only its own thread writes it */

    /* Guarded by the table's lock. */
    struct link link;
    struct task *waiting;
};

CSM_PER_THREAD(struct inbox, own_inbox)

static struct {
    csm_lock lock; /* guards the rest */
    struct table table;
    struct link *only_bucket;
} inboxes;

void csm_inboxes_start(void)
{
    csm_lock_init(&inboxes.lock);
    csm_table_init(&inboxes.table, &inboxes.only_bucket);
    own_inbox()->thread = 0;
}

static struct inbox *inbox_of(const struct link *link)
{
    return link ? CSM_CONTAINER(link, struct inbox, link) : NULL;
}

static uint64_t hash_of_inbox(const struct link *link)
{
    return csm_hash(inbox_of(link)->thread);
}

CSM_APART void csm_inbox_open(void)
{
    struct inbox *inbox = own_inbox();
    if (inbox->thread) {
        csm_inbox_run();
        return;
    }
    uint32_t thread = csm_this_thread_id();
    csm_acquire(&inboxes.lock);
    *inbox = (struct inbox){.thread = thread};
    csm_table_insert(&inboxes.table, &inbox->link, csm_hash(thread), hash_of_inbox);
    csm_unlock(&inboxes.lock);
}

bool csm_inbox_send(uint32_t thread, struct task *task)
{
    if (thread == own_inbox()->thread)
        return false;
    csm_acquire(&inboxes.lock);
    struct inbox *inbox = inbox_of(*csm_table_chain(&inboxes.table, csm_hash(thread)));
    while (inbox && inbox->thread != thread)
        inbox = inbox_of(inbox->link.next);
    if (inbox) {
        task->next = inbox->waiting;
        inbox->waiting = task;
    }
    csm_unlock(&inboxes.lock);
    return inbox != NULL;
}

static struct task *take_all(struct inbox *inbox)
{
    csm_acquire(&inboxes.lock);
    struct task *task = inbox->waiting;
    inbox->waiting = NULL;
    csm_unlock(&inboxes.lock);
    return task;
}

bool csm_inbox_run(void)
{
    if (!own_inbox()->thread || csm_must_put_off())
        return false;
    /* Only what is there now: a task that the driver refuses here comes back. */
    struct task *task = take_all(own_inbox()), *next;
    bool ran = task != NULL;
    for (; task; task = next) {
        next = task->next;
        csm_run_here(task);
    }
    return ran;
}

void csm_inbox_close(void)
{
    struct inbox *inbox = own_inbox();
    if (!inbox->thread)
        return;
    csm_acquire(&inboxes.lock);
    csm_table_remove(&inboxes.table, &inbox->link, csm_hash(inbox->thread), hash_of_inbox);
    inbox->thread = 0;
    csm_unlock(&inboxes.lock);
    for (struct task *task = take_all(inbox), *next; task; task = next) {
        next = task->next;
        csm_put_off(task);
    }
}
