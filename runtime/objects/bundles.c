#include "bundles.h"

#include "../base/thread.h"
#include "../closures/closures.h"
#include "../loading/driver.h"
#include "ownership.h"

#include <stdlib.h>

enum { DRIVER_PATIENCE_MS = 200, LOOK_NS = 50000 };

#define BUNDLE_TAG (UINT64_C(3) << TAG_SHIFT)
#define NOT_OF_A_CAPTURE (UINT64_C(1) << (TAG_SHIFT - 1))

static struct {
    struct table table; /* guarded by the holders' lock */
    struct link *only_bucket;
    _Atomic uint64_t made;
    struct lane awaited;
    struct queue waiting; /* the lane's own */
} bundles;

uint64_t csm_bundle_id_of_capture(uint64_t capture_id)
{
    return BUNDLE_TAG | (capture_id & (NOT_OF_A_CAPTURE - 1));
}

uint64_t csm_bundle_new_id(void)
{
    return BUNDLE_TAG | NOT_OF_A_CAPTURE | ++bundles.made;
}

static struct bundle *bundle_at(const struct link *by_id)
{
    return by_id ? CSM_CONTAINER(by_id, struct bundle, by_id) : NULL;
}

static uint64_t hash_of_bundle(const struct link *by_id)
{
    return csm_hash(bundle_at(by_id)->id);
}

struct bundle *csm_bundle_find(uint64_t id)
{
    struct bundle *bundle = bundle_at(*csm_table_chain(&bundles.table, csm_hash(id)));
    while (bundle && bundle->id != id)
        bundle = bundle_at(bundle->by_id.next);
    return bundle;
}

struct bundle *csm_bundle_new(uint64_t id)
{
    struct bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        return NULL;
    bundle->id = id;
    bundle->claims = 1;
    csm_table_insert(&bundles.table, &bundle->by_id, csm_hash(id), hash_of_bundle);
    return bundle;
}

static void end_if_unused(struct bundle *bundle, dead_bundles *dead)
{
    if (bundle->claims || bundle->awaited ||
        !(bundle->let_go_by_driver || (bundle->stranded && !bundle->carriers)))
        return;
    csm_table_remove(&bundles.table, &bundle->by_id, csm_hash(bundle->id), hash_of_bundle);
    bundle->next_dead = *dead;
    *dead = bundle;
}

void csm_bundle_unclaim(struct bundle *bundle, dead_bundles *dead)
{
    bundle->claims--;
    end_if_unused(bundle, dead);
}

/* The driver lets go a moment after the last destroy, on a thread of its own. A flush should not
 * return just before that, so a lane waits for it a little. Other code may have an exec too. */
static void end_or_await(struct bundle *bundle, dead_bundles *dead)
{
    if (!bundle->carriers && bundle->holds_objects && !bundle->stranded &&
        !bundle->let_go_by_driver && !bundle->awaited && !bundle->claims) {
        bundle->awaited = true;
        bundle->next_dead = *dead;
        *dead = bundle;
    }
    end_if_unused(bundle, dead);
}

static void lose_carrier(struct bundle *bundle, dead_bundles *dead)
{
    bundle->carriers--;
    end_or_await(bundle, dead);
}

void csm_bundle_carry(struct holder *holder, uint64_t key, struct bundle *bundle,
                      dead_bundles *dead)
{
    struct map_entry *entry =
        bundle ? csm_map_add(&holder->bundles, key) : csm_map_find(&holder->bundles, key);
    if (bundle && !entry)
        bundle->carriers++; /* out of memory: it must not go for want of this carrier */
    if (!entry || (bundle && entry->value == bundle->id))
        return;
    struct bundle *replaced = csm_bundle_find(entry->value);
    entry->value = bundle ? bundle->id : 0;
    if (bundle) {
        bundle->carriers++;
        holder->allocates |= bundle->changes_memory;
    }
    if (replaced)
        lose_carrier(replaced, dead);
}

void csm_bundle_runs_in(struct bundle *bundle, struct context *context)
{
    if (!bundle || !context || csm_map_find(&bundle->contexts, (uintptr_t)context))
        return;
    if (csm_map_add(&bundle->contexts, (uintptr_t)context))
        csm_context_get(context);
    else
        bundle->carriers++; /* out of memory: only the driver can end it now */
}

/* What it contains is a child graph's, whose user objects the exec had too. */
static void strand(struct bundle *bundle)
{
    bundle->stranded = true;
    CSM_EACH_ENTRY (entry, &bundle->contents) {
        struct bundle *inner = csm_bundle_find(entry->key);
        if (inner && !inner->stranded)
            strand(inner);
    }
}

void csm_bundles_drop_all(struct holder *holder, bool stranded, dead_bundles *dead)
{
    CSM_EACH_ENTRY (entry, &holder->bundles) {
        struct bundle *bundle = csm_bundle_find(entry->value);
        if (bundle && stranded)
            strand(bundle);
        if (bundle)
            lose_carrier(bundle, dead);
    }
    csm_map_free(&holder->bundles);
    holder->allocates = false;
}

void csm_bundles_visit(void (*visit)(const struct bundle *, void *), void *state)
{
    for (size_t i = 0; i <= bundles.table.mask; i++)
        for (const struct link *link = bundles.table.buckets[i]; link; link = link->next)
            visit(bundle_at(link), state);
}

static void let_go_of_contents(struct bundle *bundle, dead_bundles *dead)
{
    CSM_EACH_ENTRY (entry, &bundle->contents) {
        if (csm_ref_in(POOL_OBJECTS, entry->key)) {
            csm_unhold(entry->key);
        } else if (csm_ref_in(POOL_CLOSURES, entry->key)) {
            csm_closure_kill(entry->key);
        } else {
            csm_holders_lock();
            struct bundle *inner = csm_bundle_find(entry->key);
            if (inner) {
                inner->claims--;
                end_or_await(inner, dead);
            }
            csm_holders_unlock();
        }
    }
    CSM_EACH_ENTRY (entry, &bundle->contexts)
        csm_context_put((struct context *)(uintptr_t)entry->key);
    csm_map_free(&bundle->contexts);
    csm_map_free(&bundle->contents);
    csm_map_free(&bundle->memory);
    free(bundle);
}

static cushim_status bury_after_launches(struct task *task)
{
    struct bundle *bundle = CSM_CONTAINER(task, struct bundle, task);
    bundle->next_dead = NULL;
    csm_bundles_bury(bundle);
    return CUSHIM_OK;
}

/* Gives each context that may still have a launch to run, once, and then NULL. */
static struct context *next_to_wait_for(struct bundle *bundle)
{
    CSM_EACH_ENTRY (entry, &bundle->contexts) {
        struct context *context = (struct context *)(uintptr_t)entry->key;
        if (!bundle->let_go_by_driver && !context->dead && !entry->value++)
            return context;
    }
    return NULL;
}

void csm_bundles_bury(dead_bundles dead)
{
    for (struct bundle *bundle; (bundle = dead);) {
        dead = bundle->next_dead;
        struct context *context = bundle->awaited ? NULL : next_to_wait_for(bundle);
        if (bundle->awaited) {
            bundle->patience = csm_deadline_after(DRIVER_PATIENCE_MS);
            csm_put_off_in(&bundles.awaited, &bundle->task);
        } else if (context) {
            /* No user object waits for the exec's launches, so the context's fence does. */
            bundle->task.run = bury_after_launches;
            csm_put_off_in(&csm_context_get(context)->lanes[LANE_OBJECTS], &bundle->task);
            csm_context_put(context);
        } else {
            let_go_of_contents(bundle, &dead);
        }
    }
}

static cushim_status stop_awaiting(struct task *task)
{
    struct bundle *bundle = CSM_CONTAINER(task, struct bundle, task);
    dead_bundles dead = NULL;
    csm_holders_lock();
    bundle->awaited = false;
    end_if_unused(bundle, &dead);
    csm_holders_unlock();
    csm_bundles_bury(dead);
    return CUSHIM_OK;
}

static void await_driver(struct lane *lane, struct turn *turn)
{
    (void)lane;
    static csm_generation oldest;
    oldest = bundles.waiting.first ? csm_older(oldest, turn->generation) : turn->generation;
    struct queue all = bundles.waiting;
    csm_queue_move(&all, &turn->tasks);
    bundles.waiting.first = NULL;
    for (struct task *task; (task = csm_queue_pop(&all));) {
        const struct bundle *bundle = CSM_CONTAINER(task, struct bundle, task);
        csm_holders_lock();
        bool is_over = bundle->let_go_by_driver || csm_has_passed(bundle->patience);
        csm_holders_unlock();
        if (!is_over)
            csm_queue_push(&bundles.waiting, task);
        else if (!csm_turn_run(turn, oldest, task, stop_awaiting))
            return;
    }
    if (bundles.waiting.first) {
        turn->unfinished = oldest;
        turn->next = oldest <= turn->flushed ? csm_now() + LOOK_NS : csm_deadline_after(1);
    }
}

void csm_bundles_start(void)
{
    csm_table_init(&bundles.table, &bundles.only_bucket);
    bundles.awaited = (struct lane){.advance = await_driver};
    bundles.waiting.first = NULL;
}

/* The driver has been quicker than the last destroy, for which a flush may be waiting. The lane
 * must have the bundle before that destroy can end, so the holders' lock is held. */
static void leave_to_lane(struct bundle *bundle, struct thread *thread)
{
    csm_generation outer = thread->generation;
    bundle->awaited = true;
    thread->generation = FIRST_GENERATION;
    csm_put_off_in(&bundles.awaited, &bundle->task);
    thread->generation = outer;
}

static void driver_lets_go(void *id)
{
    struct thread *thread = csm_thread();
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find((uintptr_t)id);
    if (bundle) {
        bundle->let_go_by_driver = true;
        if (bundle->carriers && bundle->holds_objects && !bundle->awaited)
            leave_to_lane(bundle, thread);
        end_if_unused(bundle, &dead);
    }
    csm_holders_unlock();
    thread->callback_depth++;
    csm_bundles_bury(dead);
    thread->callback_depth--;
}

int csm_bundle_attach(cushim_driver *driver, uint64_t id, uint64_t graph, uint64_t *user_object)
{
    int status =
        csm_attach_to_graph(driver, graph, driver_lets_go, (void *)(uintptr_t)id, user_object);
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find(id);
    if (status) {
        bundle->unattached = true;
        bundle->claims++;
    } else {
        bundle->graph = graph;
        bundle->user_object = *user_object;
    }
    csm_holders_unlock();
    return status;
}
