#include "contexts.h"

#include "../base/hooks.h"
#include "../base/thread.h"
#include "../loading/driver.h"
#include "living.h"

#include <stdlib.h>

atomic_uint csm_ends_in_progress, csm_sweeps_in_progress;

void csm_contexts_start(void)
{
    csm_ends_in_progress = 0;
    csm_living_start();
}

void csm_context_put(struct context *context)
{
    if (context && --context->count == 0) {
        csm_context_put(context->primary);
        csm_aligned_free(context);
    }
}

/* A thread's spares are chained through `next`. */
static bool reserve(struct context **spare)
{
    if (!*spare && (*spare = csm_aligned_alloc(CSM_CACHE_LINE, sizeof **spare)))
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
    for (struct context *spare; (spare = thread->spare_context); csm_aligned_free(spare))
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

struct context *csm_context_with_id(uint64_t id)
{
    struct context *context = csm_this_thread.context;
    if (context && context->id == id)
        return context->dead ? NULL : context;
    context = csm_living_with_id(id);
    return context ? cache(context) : NULL;
}

struct context *csm_context_with_handle(uint64_t handle)
{
    return csm_living_with_handle(handle, UINT64_MAX);
}

void csm_context_mark_dead(struct context *context, struct context **marked)
{
    if (!csm_living_remove(context))
        return;
    csm_ends_in_progress++;
    context->next = *marked;
    *marked = context;
}

/* A context reads as destroyed early in the call that ends it, and the driver may use what its
 * objects keep, such as registered pages, until that returns. Its thread then looks again. */
void csm_context_found_dead(struct context *context, struct context **marked)
{
    struct access access = {0};
    context->was_found_dead = true;
    csm_context_keys(context, access.keys);
    if (!csm_call_in_the_way(&access))
        csm_context_mark_dead(context, marked);
}

/* Asks afresh, since an id that this thread saw earlier may itself be the stale one. */
void csm_context_check(struct context *context, struct context **marked)
{
    int status;
    if (context->was_found_dead ||
        csm_context_has_ended(context->driver, context->handle, context->id, &status))
        csm_context_found_dead(context, marked);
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
    /* The green contexts of a primary one join the walk when that is marked. */
    const struct context *before;
    do {
        before = *marked;
        for (struct context *each = csm_living_after(NULL), *next; each; each = next) {
            next = csm_living_after(each);
            if (device == CUSHIM_ANY_DEVICE || each->device == CUSHIM_ANY_DEVICE ||
                each->device == device)
                check_unless_ending(each, marked);
            csm_context_put(each);
        }
    } while (*marked != before);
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
        csm_context_found_dead(context, &marked);
    csm_contexts_bury(marked);
}

/* A second context at one address shows that one of them ended unseen. */
static void end_namesakes(uint64_t handle, uint64_t id)
{
    struct context *marked = NULL;
    for (struct context *each = csm_context_with_handle(handle), *older; each; each = older) {
        if (each->id != id)
            check_unless_ending(each, &marked);
        older = each->id ? csm_living_with_handle(handle, each->id - 1) : NULL;
        csm_context_put(each);
    }
    csm_contexts_bury(marked);
}

static void hold_for_lane(struct lane *lane, bool held)
{
    if (held)
        csm_context_get(lane->owner);
    else
        csm_context_put(lane->owner);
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
    struct context *fresh = thread->spare_context, *next_spare = fresh->next;
    *fresh = (struct context){.driver = driver,
                              .handle = handle,
                              .id = id,
                              .device = knows_device ? (uint64_t)device : CUSHIM_ANY_DEVICE,
                              .created = created,
                              .next = next_spare,
                              .count = 1};
    for (int i = 0; i < CONTEXT_LANES; i++)
        fresh->lanes[i] =
            (struct lane){.advance = csm_hooks.advance[i], .hold = hold_for_lane, .owner = fresh};

    struct context *context = csm_living_add(fresh, primary);
    if (context == fresh)
        thread->spare_context = next_spare;
    return cache(context);
}

static struct context *look_up(cushim_driver *driver, uint64_t handle, bool created,
                               struct context *primary)
{
    uint64_t id;
    if (csm_context_id(driver, handle, &id))
        return NULL;
    struct context *context = csm_context_with_id(id);
    return context ? context : adopt(driver, handle, id, created, primary);
}

struct context *csm_context_here(cushim_driver *driver, uint64_t stream)
{
    uint64_t handle = 0;
    if (!stream || csm_is_default_stream(driver, stream))
        handle = csm_current_context(driver);
    else if (csm_context_of_stream(driver, stream, &handle))
        return NULL;
    return handle ? look_up(driver, handle, false, NULL) : NULL;
}

CSM_COLD struct context *csm_context_at(cushim_driver *driver, uint64_t handle)
{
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

enum threat csm_context_threat(const struct context *context)
{
    if (!csm_ends_in_progress)
        return THREAT_NONE;
    struct access access = {0};
    csm_context_keys(context, access.keys);
    return csm_threat_to(&access);
}

/* One that another thread's call names is not safe to ask. */
static enum threat ask_for_threat(const struct context *context)
{
    struct access access = {.keys = {{GATE_CONTEXT, context->id}}};
    if (!csm_access_try(&access)) {
        enum threat threat = csm_context_threat(context);
        return csm_context_is_gone(context) ? THREAT_FULFILLED : threat;
    }
    int status;
    bool ended = context->dead ||
                 csm_context_has_ended(context->driver, context->handle, context->id, &status);
    csm_access_end(&access);
    return ended ? THREAT_FULFILLED : THREAT_NONE;
}

bool csm_context_yields(const struct context *context, const struct context *rival)
{
    enum threat threat = ask_for_threat(context);
    if (threat <= THREAT_SLIGHT)
        return false; /* the rival may be stale, and no create may race the last detach */
    return threat == THREAT_FULFILLED || !rival || threat > ask_for_threat(rival);
}

struct gate_key csm_captures_key(struct context *context)
{
    if (context && !context->created)
        return csm_device_captures_key(context->device);
    return csm_key_of_tally(context ? &context->tally : NULL);
}

void csm_context_add_owned(struct context *context)
{
    if (context->owned_children++ == 0)
        csm_context_get(context);
}

void csm_context_remove_owned(struct context *context)
{
    if (--context->owned_children > 0)
        return;
    csm_context_wake_waiting(context);
    csm_context_put(context);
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
