#include "closures.h"

#include "../base/thread.h"
#include "clients.h"

#include <stdlib.h>

struct closure_shard {
    _Alignas(CSM_CACHE_LINE) csm_spinlock lock; /* guards the rest, and its closures */
    uint64_t undropped;
};

static struct closure_shard closure_shards[CLOSURE_SHARDS];

void csm_closures_start(void)
{
    for (struct closure_shard *shard = closure_shards; shard < closure_shards + CLOSURE_SHARDS;
         shard++) {
        shard->lock = false;
        shard->undropped = 0;
    }
    csm_clients_start();
}

/* Neighbouring slots tend to be one thread's, and so share a lock that others seldom want. */
static struct closure_shard *shard_at(uint32_t index)
{
    return &closure_shards[index / (SLOT_CACHE_SIZE / 2) % CLOSURE_SHARDS];
}

static cushim_ref token_of(struct closure *closure)
{
    return csm_ref_of(POOL_CLOSURES, &closure->slot);
}

static struct closure_shard *shard_of_closure(struct closure *closure)
{
    return shard_at((uint32_t)token_of(closure));
}

cushim_ref csm_closure_publish(struct closure *closure, struct context *context)
{
    struct closure_shard *shard = shard_of_closure(closure);
    csm_spin_lock(&shard->lock);
    /* A close sets its flag and then takes every lock, so it finds what gets past this. */
    bool admitted = !closure->client || csm_client_add_closure(closure->client);
    if (admitted) {
        closure->exists = closure->live = closure->registering = true;
        closure->disowned = closure->dropped = closure->announced = false;
        if (context && !context->dead)
            csm_list_add(&context->closures[shard - closure_shards], &closure->sibling);
        if (closure->client)
            csm_list_add(&closure->client->undropped[shard - closure_shards], &closure->of_client);
        shard->undropped++;
    }
    csm_spin_unlock(&shard->lock);
    return admitted ? token_of(closure) : 0;
}

struct closure *csm_closure_lock(cushim_ref token)
{
    struct closure *closure = (struct closure *)csm_slot_find(POOL_CLOSURES, token);
    if (!closure)
        return NULL;
    struct closure_shard *shard = shard_at((uint32_t)token);
    csm_spin_lock(&shard->lock);
    if (closure->exists && token_of(closure) == token)
        return closure;
    csm_spin_unlock(&shard->lock);
    return NULL;
}

void csm_closure_unlock(struct closure *closure)
{
    csm_spin_unlock(&shard_of_closure(closure)->lock);
}

static void run_drop(cushim_client *client, cushim_drop_fn drop, void *data)
{
    struct thread *thread = csm_thread();
    struct frame frame = {thread->frames, client};
    thread->frames = &frame;
    if (drop && !csm_worker_must_stop())
        drop(data);
    thread->frames = frame.outer;
    if (client)
        csm_client_remove_closure(client);
}

bool csm_closure_settle(struct closure *closure, enum leave leave)
{
    if (closure->live || closure->registering) {
        csm_closure_unlock(closure);
        return false;
    }

    /* A drop may block, and must not hold up a context's releases. */
    if (leave == DIRECT_DROPS && closure->drop && csm_this_thread.defers_drops)
        leave = NO_USER_CODE;

    /* A queued drop takes its place in line at once, as one more use. If another thread still runs
     * a call when its turn comes, the drop follows that call. */
    bool must_queue = closure->last && leave < ALL_DROPS;
    bool announce = !closure->dropped && must_queue && (!closure->announced || !closure->uses);
    closure->announced |= announce;
    closure->uses += announce;

    bool drop_is_due = !closure->dropped && !closure->uses;
    bool drop = drop_is_due && leave != NO_USER_CODE;
    bool task = !closure->tasked && (closure->registered || (drop_is_due && !drop));
    closure->dropped |= drop;
    closure->tasked |= task;
    closure->exists = !closure->dropped || closure->tasked || closure->unregistering;
    shard_of_closure(closure)->undropped -= drop;
    if (drop)
        csm_list_remove(&closure->of_client);

    bool exists = closure->exists;
    cushim_client *client = closure->client;
    struct delivery *last = closure->last;
    cushim_drop_fn drop_function = closure->drop;
    void *data = closure->data;
    csm_closure_unlock(closure);

    if (task && leave == ALL_DROPS_NO_DRIVER)
        csm_park_quietly(&closure->task);
    else if (task)
        csm_put_off(&closure->task);
    if (!exists)
        csm_slot_free(csm_thread()->caches, POOL_CLOSURES, &closure->slot);
    if (announce)
        csm_client_enqueue(client, last);
    if (drop) {
        free(last);
        run_drop(client, drop_function, data);
    }
    return drop;
}

void csm_closure_kill(cushim_ref token)
{
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return;
    csm_closure_stop(closure);
    csm_closure_settle(closure, DIRECT_DROPS);
}

bool csm_closure_abandon(cushim_ref token)
{
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return false;
    bool is_in_time = !closure->dropped;
    closure->drop = NULL;
    csm_closure_stop(closure);
    csm_closure_settle(closure, DIRECT_DROPS);
    return is_in_time;
}

bool csm_closure_end_use(cushim_ref token, enum leave leave)
{
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return false; /* the call forked, and this is the child */
    closure->uses--;
    return csm_closure_settle(closure, leave);
}

/* A drop may fork. This walk and the next then stop in the child, which must run no drop. */
void csm_closures_sweep(struct context *context)
{
    unsigned fork_depth = csm_fork_depth();
    for (size_t i = 0; i < CLOSURE_SHARDS; i++) {
        csm_spin_lock(&closure_shards[i].lock);
        while (context->closures[i]) {
            struct closure *closure = CSM_CONTAINER(context->closures[i], struct closure, sibling);
            csm_closure_stop(closure);
            csm_closure_settle(closure, DIRECT_DROPS);
            if (csm_fork_depth() != fork_depth)
                return;
            csm_spin_lock(&closure_shards[i].lock);
        }
        csm_spin_unlock(&closure_shards[i].lock);
    }
}

static struct closure *closure_of(struct member *of_client)
{
    return of_client ? CSM_CONTAINER(of_client, struct closure, of_client) : NULL;
}

bool csm_closures_end_client(cushim_client *client)
{
    unsigned fork_depth = csm_fork_depth();
    bool registering_here = false;
    for (size_t i = 0; i < CLOSURE_SHARDS; i++) {
        csm_spin_lock(&closure_shards[i].lock);
        for (struct closure *closure = closure_of(client->undropped[i]); closure;) {
            struct closure *next = closure_of(closure->of_client.next);
            cushim_ref next_token = next ? token_of(next) : 0;
            registering_here |= closure->registering && closure->registrar == &csm_this_thread;
            csm_closure_stop(closure);
            csm_closure_settle(closure, ALL_DROPS_NO_DRIVER);
            if (csm_fork_depth() != fork_depth)
                return false;

            /* Those in use stay in the list. Start again only if the next one has left it. */
            csm_spin_lock(&closure_shards[i].lock);
            bool has_left = next && (!next->of_client.place || token_of(next) != next_token);
            closure = has_left ? closure_of(client->undropped[i]) : next;
        }
        csm_spin_unlock(&closure_shards[i].lock);
    }
    return registering_here;
}

void csm_closures_count(cushim_counts *counts)
{
    for (struct closure_shard *shard = closure_shards; shard < closure_shards + CLOSURE_SHARDS;
         shard++) {
        csm_spin_lock(&shard->lock);
        counts->closures += shard->undropped;
        csm_spin_unlock(&shard->lock);
    }
    counts->lost_calls = csm_lost_calls();
}
