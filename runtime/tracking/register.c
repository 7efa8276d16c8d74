/* Bookkeeping around a call that takes a callback. */
#include "../base/errors.h"
#include "../base/thread.h"
#include "../check/check.h"
#include "../closures/delivery.h"
#include "../closures/unregister.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"
#include "../objects/captures.h"
#include "../objects/graphs.h"
#include "../objects/ownership.h"

#include <stdlib.h>

/* How a closure's end will be known. */
struct plan {
    bool once;
    uint64_t uncaptured_stream; /* if cushim made it */
    struct context *context;    /* whose end skips it; borrowed */
    uint64_t graph;             /* that is to own it */
    cushim_ref graph_ref;       /* if that graph is recorded */
};

static void plan_for_stream(const cushim_closure *call, cushim_driver *driver, struct plan *plan)
{
    uint64_t stream = csm_stream_handle(driver, call->stream);
    if (call->site->lifetime == CUSHIM_LIFETIME_STREAM) {
        struct capture_state capture;
        int status = csm_capture_state(driver, stream, &capture);
        plan->graph = capture.graph;
        /* In doubt it may be called many times: better a late drop than a lost call. */
        plan->once = !status && !capture.is_open;
    }
    if (plan->graph)
        return;
    bool may_be_another = csm_ends_in_progress;
    const struct known_stream *known = csm_known_stream(stream);
    if (call->site->lifetime == CUSHIM_LIFETIME_STREAM && plan->once && known->ref &&
        !may_be_another)
        plan->uncaptured_stream = stream;
    plan->context = csm_owning_context(csm_stream_context(driver, known));
}

/* The driver will not name a node's graph, but the node's present closure may remember it. A clone
 * of the node has the same token and another handle. */
CSM_COLD static void plan_for_node(const cushim_closure *call, cushim_driver *driver,
                                   struct plan *plan)
{
    cushim_fn function;
    void *token;
    if (csm_host_node(driver, call->node, &function, &token))
        return;
    struct closure *present = csm_closure_lock((uintptr_t)token);
    if (!present)
        return;
    cushim_lifetime lifetime = present->site->lifetime;
    if ((lifetime == CUSHIM_LIFETIME_GRAPH || lifetime == CUSHIM_LIFETIME_NODE) &&
        present->node == call->node)
        plan->graph_ref = present->graph;
    csm_closure_unlock(present);

    struct view graph;
    if (csm_hold(plan->graph_ref, &graph)) {
        plan->graph = graph.value;
        csm_unhold(plan->graph_ref);
    }
}

static struct plan make_plan(const cushim_closure *call, cushim_driver *driver)
{
    cushim_lifetime lifetime = call->site->lifetime;
    struct plan plan = {.once = lifetime == CUSHIM_LIFETIME_ONCE};
    struct view graph;
    if (driver && call->stream.given) {
        plan_for_stream(call, driver, &plan);
    } else if (driver && lifetime == CUSHIM_LIFETIME_NODE) {
        plan_for_node(call, driver, &plan);
    } else if (driver && lifetime == CUSHIM_LIFETIME_GRAPH) {
        plan.graph = call->graph;
        if (call->graph_kind && csm_registry_look_up(call->graph_kind, call->graph, &graph))
            plan.graph_ref = graph.ref;
    }
    return plan;
}

/* For data that never became a closure's. The drop may call cushim, so what the caller is about to
 * report is set aside. */
CSM_COLD static void drop_unused(const cushim_closure *call)
{
    struct saved_error saved;
    csm_save_error(&saved);
    if (call->drop)
        call->drop(call->data);
    csm_restore_error(&saved);
}

CSM_COLD static void fail_registration(const cushim_closure *call)
{
    struct saved_error saved;
    csm_save_error(&saved);
    struct closure *closure = csm_closure_lock((uintptr_t)call->token);
    if (closure && closure->registering) {
        if (call->ref)
            *call->ref = 0;
        closure->registering = false;
        csm_closure_stop(closure);
        csm_closure_settle(closure, ALL_DROPS);
    } else if (closure) {
        csm_closure_unlock(closure);
    }
    csm_restore_error(&saved);
}

static const char client_is_closed[] = "its client is closed, as when a binding shuts down";

static bool refuse(const cushim_closure *call, const char *why)
{
    csm_fail(call->site->library->codes.invalid, "%s: %s", call->site->call, why);
    return false;
}

static bool fill(struct closure *closure, const cushim_closure *call, const struct plan *plan)
{
    closure->site = call->site;
    closure->function = call->function;
    closure->data = call->data;
    closure->drop = call->drop;
    closure->client = call->client;
    closure->task.run = csm_closure_task;
    closure->graph = plan->graph_ref;
    closure->once = plan->once;
    closure->last = NULL;
    if (!csm_client_is_queued(call->client))
        return true;
    cushim_ref token = csm_ref_of(POOL_CLOSURES, &closure->slot);
    closure->last = csm_delivery_reserve(token, call->site->callback);
    return closure->last != NULL;
}

static bool publish_closure(cushim_closure *call, const struct plan *plan, struct thread *thread)
{
    struct closure *closure = (struct closure *)csm_slot_take(thread->caches, POOL_CLOSURES);
    if (!closure)
        return csm_out_of_memory(call->site->library, call->site->call);
    closure->registrar = thread;
    bool filled = fill(closure, call, plan);
    if (filled)
        call->token = (void *)(uintptr_t)csm_closure_publish(closure, plan->context);
    if (call->token)
        return true;

    free(closure->last);
    csm_slot_free(thread->caches, POOL_CLOSURES, &closure->slot);
    return filled ? refuse(call, client_is_closed)
                  : csm_out_of_memory(call->site->library, call->site->call);
}

CSM_COLD static bool attach(cushim_closure *call, cushim_driver *driver, uint64_t graph)
{
    cushim_work work;
    if (!call->stream.given ||
        !csm_work_in_capture(&work, driver, csm_stream_handle(driver, call->stream)))
        csm_work_in_node(&work, driver, INTO_GRAPH, graph, 0);
    csm_holders_lock();
    struct bundle *bundle = csm_work_bundle(&work);
    bool is_noted = bundle && csm_map_add(&bundle->contents, (uintptr_t)call->token);
    csm_holders_unlock();
    int status = csm_work_finish(&work, &call->user_object);
    call->graph = graph;

    const cushim_library *library = call->site->library;
    if (!status)
        return is_noted || csm_out_of_memory(library, call->site->call);
    csm_fail(library == driver->library && status > 0 ? status : library->codes.invalid,
             "%s: cannot tie the callback to its graph: %s", call->site->call,
             csm_code_text(driver->library, status).text);
    return false;
}

static bool is_acceptable(const cushim_closure *call, const cushim_driver *driver)
{
    if (csm_client_is_closed(call->client))
        return refuse(call, client_is_closed);
    if (call->site->callback->returns_value && csm_client_is_queued(call->client))
        return refuse(call, "a callback that returns a value needs a direct client");
    if (csm_checking() && csm_check_refuses_graph(call->site->call, call->graph_kind, call->graph))
        return false;
    if (driver && call->stream.given && !csm_context_reserve())
        return csm_out_of_memory(call->site->library, call->site->call);
    return true;
}

CSM_HOT bool cushim_closure_begin(cushim_closure *call)
{
    struct thread *thread = csm_thread();
    if (call->ref)
        *call->ref = 0;
    if (!call->function || call->passes_through)
        return true;

    cushim_driver *driver = csm_driver_of(call->site->library);
    bool acceptable = is_acceptable(call, driver);
    const struct plan plan = acceptable ? make_plan(call, driver) : (struct plan){0};
    if (!acceptable || !publish_closure(call, &plan, thread)) {
        drop_unused(call);
        return false;
    }
    csm_guard_exit_for_drops(driver);
    /* Now, since `ref` may lie in the data, which a one-shot can drop before its call returns. */
    if (call->ref)
        *call->ref = (uintptr_t)call->token;
    if (plan.graph && !attach(call, driver, plan.graph)) {
        fail_registration(call);
        return false;
    }
    thread->uncaptured_stream = plan.uncaptured_stream;
    return true;
}

static void replace(const cushim_closure *call)
{
    cushim_ref token = (uintptr_t)call->token;
    csm_closure_kill(call->owner_kind ? csm_give_closure(call->owner_kind, call->owner, token)
                                      : atomic_exchange(&call->site->current, token));
}

static void commit(const cushim_closure *call)
{
    struct closure *closure = csm_closure_lock((uintptr_t)call->token);
    if (!closure)
        return;
    closure->registering = false;
    closure->registered = call->site->lifetime == CUSHIM_LIFETIME_REGISTERED;
    if (closure->registered) {
        closure->handle = call->handle;
        closure->key = call->key;
    } else {
        closure->node = call->node;
    }
    csm_closure_settle(closure, DIRECT_DROPS);
}

CSM_HOT void cushim_closure_end(cushim_closure *call, int64_t status)
{
    cushim_site *site = call->site;
    csm_this_thread.uncaptured_stream = 0;
    bool succeeded = status == site->library->codes.ok;
    if (succeeded && site->lifetime == CUSHIM_LIFETIME_OWNER)
        replace(call);
    /* The driver takes log callbacks before it has started and registered its exit handlers. */
    bool is_driver = site->library->driver && site->library->driver->library == site->library;
    if (succeeded && site->lifetime == CUSHIM_LIFETIME_REGISTERED && !is_driver)
        csm_guard_exit(site->library);
    if (succeeded && site->lifetime == CUSHIM_LIFETIME_CAPTURE && call->token &&
        !csm_capture_adopt(site->library->driver, call->stream, (uintptr_t)call->token))
        csm_closure_kill((uintptr_t)call->token);
    /* A capture that failed may have lost its graph, which releases the user object by itself. */
    if (!succeeded && call->user_object && !call->stream.given)
        csm_detach_from_graph(site->library->driver, call->graph, call->user_object);

    if (!call->token)
        drop_unused(call);
    else if (succeeded)
        commit(call);
    else
        fail_registration(call);
}

bool cushim_closure_reveal(cushim_fn *function, void **data)
{
    struct closure *closure = csm_closure_lock((uintptr_t)*data);
    if (!closure)
        return false;
    bool ours = closure->live && closure->site->callback->trampoline == *function;
    if (ours) {
        *function = closure->function;
        *data = closure->data;
    }
    csm_closure_unlock(closure);
    return ours;
}
