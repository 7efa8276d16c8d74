#include "contexts.h"

#include "../base/hooks.h"
#include "../base/thread.h"
#include "../loading/driver.h"

#include <stdlib.h>

static struct {
    csm_lock lock;         /* guards the rest */
    struct context *first; /* in falling order of id */
} living;

void csm_contexts_start(void)
{
    csm_lock_init(&living.lock);
    living.first = NULL;
}

struct context *csm_context_get(struct context *context)
{
    if (context)
        context->count++;
    return context;
}

void csm_context_put(struct context *context)
{
    if (context && --context->count == 0) {
        csm_context_put(context->primary);
        free(context);
    }
}

/* A thread's spares are chained through `next`. */
static bool reserve(struct context **spare)
{
    if (!*spare && (*spare = aligned_alloc(CSM_CACHE_LINE, sizeof **spare)))
        (*spare)->next = NULL;
    return *spare != NULL;
}

bool csm_context_reserve(void)
{
    return reserve(&csm_thread()->spare_context);
}

bool csm_green_context_reserve(void)
{
    return csm_context_reserve() && reserve(&csm_this_thread.spare_context->next);
}

void csm_contexts_leave_thread(struct thread *thread)
{
    csm_context_put(thread->context);
    thread->context = NULL;
    for (struct context *spare; (spare = thread->spare_context); free(spare))
        thread->spare_context = spare->next;
}

/* Takes over the caller's count. */
static struct context *cache(struct context *context)
{
    struct thread *thread = csm_thread();
    csm_context_put(thread->context);
    thread->context = context;
    return context;
}

/* With the lock held: where the first context with this id or a lower one is. */
static struct context **place_of(uint64_t id)
{
    struct context **place = &living.first;
    while (*place && (*place)->id > id)
        place = &(*place)->next;
    return place;
}

/* Counted. Walks the list without keeping it locked. */
CSM_COLD static struct context *at_or_below(uint64_t id)
{
    csm_acquire(&living.lock);
    struct context *context = csm_context_get(*place_of(id));
    csm_unlock(&living.lock);
    return context;
}

static struct context *put_and_advance(struct context *context)
{
    uint64_t id = context->id;
    csm_context_put(context);
    return id ? at_or_below(id - 1) : NULL;
}

struct context *csm_context_with_id(uint64_t id)
{
    struct context *context = csm_this_thread.context;
    if (context && context->id == id)
        return context->dead ? NULL : context;
    context = at_or_below(id);
    if (context && context->id == id)
        return cache(context);
    csm_context_put(context);
    return NULL;
}

struct context *csm_context_with_handle(uint64_t handle)
{
    csm_acquire(&living.lock);
    struct context *context = living.first;
    while (context && context->handle != handle)
        context = context->next;
    csm_context_get(context);
    csm_unlock(&living.lock);
    return context;
}

void csm_context_mark_dead(struct context *context, struct context **marked)
{
    csm_acquire(&living.lock);
    struct context **place = place_of(context->id);
    if (*place == context) {
        context->dead = true;
        *place = context->next;
        context->next = *marked;
        *marked = context;
    }
    csm_unlock(&living.lock);
}

/* Asks afresh, since an id that this thread saw earlier may itself be the stale one. */
void csm_context_check(struct context *context, struct context **marked)
{
    int status;
    if (csm_context_has_ended(context->driver, context->handle, context->id, &status))
        csm_context_mark_dead(context, marked);
}

/* One that another thread is ending is not safe to ask, and that thread will mark it. */
static void check_unless_ending(struct context *context, struct context **marked)
{
    struct access access = {.keys = {{GATE_CONTEXT, context->id}}};
    if (!csm_access_try(&access))
        return;
    if (!context->dead)
        csm_context_check(context, marked);
    csm_access_end(&access);
}

void csm_contexts_check_device(uint64_t device, struct context **marked)
{
    for (struct context *each = at_or_below(UINT64_MAX); each; each = put_and_advance(each))
        if (!each->created && (device == CUSHIM_ANY_DEVICE || each->device == CUSHIM_ANY_DEVICE ||
                               each->device == device))
            check_unless_ending(each, marked);
}

void csm_context_wake_waiting(struct context *context)
{
    struct task *task = context->waiting ? atomic_exchange(&context->waiting, NULL) : NULL;
    if (task)
        csm_put_off(task);
}

CSM_COLD void csm_contexts_bury(struct context *marked)
{
    for (struct context *next; marked; marked = next) {
        next = marked->next;
        csm_hooks.context_ended(marked);
        csm_context_put(marked);
    }
}

CSM_COLD void csm_context_end(uint64_t id)
{
    struct context *context = csm_context_with_id(id), *marked = NULL;
    if (context)
        csm_context_mark_dead(context, &marked);
    csm_contexts_bury(marked);
}

/* A second context at one address shows that one of them ended unseen. */
static void end_namesakes(uint64_t handle, uint64_t id)
{
    struct context *marked = NULL;
    for (struct context *each = at_or_below(UINT64_MAX); each; each = put_and_advance(each))
        if (each->handle == handle && each->id != id)
            check_unless_ending(each, &marked);
    csm_contexts_bury(marked);
}

CSM_COLD static struct context *adopt(cushim_driver *driver, uint64_t handle, uint64_t id,
                                      bool created, struct context *primary)
{
    end_namesakes(handle, id);
    int device;
    bool knows_device = !created && csm_device_of_context(driver, handle, &device) == 0;
    if (!csm_context_reserve())
        return NULL;

    struct thread *thread = csm_thread();
    struct context *fresh = thread->spare_context;
    *fresh = (struct context){.driver = driver,
                              .handle = handle,
                              .id = id,
                              .device = knows_device ? (uint64_t)device : CUSHIM_ANY_DEVICE,
                              .created = created,
                              .next = fresh->next,
                              .count = 1};

    csm_acquire(&living.lock);
    struct context **place = place_of(id);
    if (!*place || (*place)->id != id) {
        thread->spare_context = fresh->next;
        fresh->primary = csm_context_get(primary);
        fresh->next = *place;
        *place = fresh;
    }
    struct context *context = csm_context_get(*place);
    csm_unlock(&living.lock);
    return cache(context);
}

/* The current one if `handle` is 0. */
static struct context *look_up(cushim_driver *driver, uint64_t handle, bool created,
                               struct context *primary)
{
    uint64_t id;
    if (csm_context_id(driver, handle, &id))
        return NULL;
    struct context *context = csm_context_with_id(id);
    if (context)
        return context;
    handle = handle ? handle : csm_current_context(driver);
    return handle ? adopt(driver, handle, id, created, primary) : NULL;
}

struct context *csm_context_here(cushim_driver *driver, uint64_t stream)
{
    uint64_t handle = 0;
    if (stream && !csm_is_default_stream(driver, stream) &&
        csm_context_of_stream(driver, stream, &handle))
        return NULL;
    return look_up(driver, handle, false, NULL);
}

CSM_COLD struct context *csm_context_created(cushim_driver *driver, uint64_t handle)
{
    return look_up(driver, handle, true, NULL);
}

CSM_COLD struct context *csm_green_context_created(cushim_driver *driver, uint64_t green)
{
    uint64_t handle, primary_handle;
    int device;
    if (csm_context_of_green(driver, green, &handle))
        return NULL;
    struct context *primary = NULL;
    if (csm_device_of_context(driver, handle, &device) == 0 &&
        csm_primary_context(driver, device, &primary_handle) == 0)
        primary = csm_context_get(look_up(driver, primary_handle, false, NULL));
    struct context *context = look_up(driver, handle, false, primary);
    csm_context_put(primary);
    return context;
}

void csm_context_keys(const struct context *context, struct gate_key keys[2])
{
    keys[0] = (struct gate_key){GATE_CONTEXT, context->id};
    keys[1] = (struct gate_key){context->created ? GATE_NOTHING : GATE_DEVICE, context->device};
}

void csm_context_add_owned(struct context *context)
{
    context->owned_children++;
}

void csm_context_remove_owned(struct context *context)
{
    if (--context->owned_children == 0)
        csm_context_wake_waiting(context);
}

bool csm_context_await_children(struct context *context, struct task *task)
{
    struct task *none = NULL;
    if (context->dead || context->owned_children == 0 ||
        !atomic_compare_exchange_strong(&context->waiting, &none, task))
        return false;
    /* The last child, or the burial, may have looked just before the exchange. */
    if (context->dead || context->owned_children == 0)
        csm_context_wake_waiting(context);
    return true;
}
