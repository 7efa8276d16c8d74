/* The worker polls for each result, since a caller may do nothing but watch its variable. That task
 * frees the entry; whoever sees the result first delivers it. */
#include "late.h"

#include "../base/hooks.h"
#include "../base/process.h"
#include "ownership.h"

#include <stdlib.h>

struct cushim_late {
    void *result; /* the library's to write */
    void **output;
    const cushim_kind *kind;
    cushim_ref ref;
    struct task poll;
    struct member waiting; /* guarded by the list's lock; in no list once delivered */
};

/* A delivery happens wholly under the lock, so that a collect never returns during another
 * thread's. It is taken before the registry's. */
static struct {
    csm_lock lock;
    struct member *first;
} late_results;

void csm_late_start(void)
{
    csm_lock_init(&late_results.lock);
    late_results.first = NULL;
}

bool csm_late_begin(cushim_extras *extras)
{
    extras->pending = calloc(1, sizeof *extras->pending);
    if (!extras->pending)
        return false;
    extras->pending->output = extras->output;
    extras->output = &extras->pending->result;
    return true;
}

static void store_output(const struct cushim_late *late, uint64_t value)
{
    atomic_store((_Atomic(void *) *)late->output, (void *)(uintptr_t)value);
}

void csm_late_end(struct cushim_late *late, uint64_t value)
{
    store_output(late, value);
    free(late);
}

/* Once the ref is released, the caller's variable may be gone. */
static void store_unless_released(const struct cushim_late *late, uint64_t value)
{
    struct cushim_record *record = csm_record_lock(late->ref);
    if (!record || record->ownership != RELEASED)
        store_output(late, value);
    if (record)
        csm_record_unlock(record);
}

static bool deliver_one_result(void)
{
    csm_acquire(&late_results.lock);
    for (struct member *each = late_results.first; each; each = each->next) {
        struct cushim_late *late = CSM_CONTAINER(each, struct cushim_late, waiting);
        uint64_t value = csm_read_output(&late->result);
        if (!value)
            continue;
        cushim_ref ref = late->ref;
        if (csm_checking())
            csm_hooks.object_lives(late->kind, value);
        struct cushim_record *dead = csm_registry_fill(ref, value);
        store_unless_released(late, value);
        csm_list_remove(each);
        csm_unlock(&late_results.lock);
        csm_records_finish(dead);
        csm_unhold(ref);
        return true;
    }
    csm_unlock(&late_results.lock);
    return false;
}

void cushim_late_collect(void)
{
    csm_set_up();
    while (deliver_one_result())
        continue;
}

static cushim_status poll_for_result(struct task *task)
{
    struct cushim_late *late = CSM_CONTAINER(task, struct cushim_late, poll);
    uint64_t epoch = csm_retry_epoch();
    cushim_late_collect();
    csm_acquire(&late_results.lock);
    bool waits = late->waiting.place != NULL;
    csm_unlock(&late_results.lock);
    if (waits)
        csm_park(task, epoch, OBSTACLE_UNANNOUNCED);
    else
        free(late);
    return CUSHIM_OK;
}

void csm_late_await(struct cushim_late *late, const cushim_kind *kind, cushim_ref ref)
{
    late->kind = kind;
    late->ref = ref;
    late->poll.run = poll_for_result;
    csm_acquire(&late_results.lock);
    csm_list_add(&late_results.first, &late->waiting);
    csm_unlock(&late_results.lock);
    csm_put_off(&late->poll);
}
