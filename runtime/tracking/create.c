/* Bookkeeping around a call that creates something. */
#include "../base/errors.h"
#include "../base/thread.h"
#include "../check/check.h"
#include "../contexts/identity.h"
#include "../contexts/linked.h"
#include "../contexts/streams.h"
#include "../deferred/inbox.h"
#include "../loading/driver.h"
#include "../loading/loader.h"
#include "../loading/missing.h"
#include "../objects/allocations.h"
#include "../objects/captures.h"
#include "../objects/graphs.h"
#include "../objects/late.h"
#include "../objects/ownership.h"
#include "../objects/placement.h"
#include "../objects/pool.h"
#include "../objects/release.h"
#include "../objects/teardown.h"
#include "precedence.h"

#include <stdlib.h>

static bool is_child(const cushim_kind *kind)
{
    return kind->fate != CUSHIM_CONTEXT_NONE && !csm_is_context(kind);
}

/* What survives its context needs one only to be released. */
static bool needs_context(const cushim_create *create)
{
    cushim_fate fate = create->kind->fate;
    return fate == CUSHIM_CONTEXT_DIES || (fate == CUSHIM_CONTEXT_SURVIVES && create->ref);
}

static bool note_context_of_call(cushim_create *create, const struct context *context)
{
    create->knows_context = context != NULL;
    create->context_id = context ? context->id : 0;
    return create->knows_context;
}

/* The context is learnt before the call where possible. If a reset comes in between, the object
 * then counts as dead and at worst leaks; learnt afterwards, a dead object could count as live. */
static bool learn_context(cushim_create *create, cushim_driver *driver)
{
    if (!create->stream.given)
        return note_context_of_call(create, csm_context_here(driver, 0));
    const struct known_stream *known = csm_known_stream(csm_stream_handle(driver, create->stream));
    return note_context_of_call(create, csm_stream_context(driver, known));
}

/* What a record has for its stream. `id` may be NO_STREAM_ID. A record from before an unseen reset
 * may have the address of another stream. */
CSM_APART static uint64_t stream_of(const cushim_create *create, cushim_driver *driver, uint64_t id)
{
    uint64_t handle = csm_stream_handle(driver, create->stream);
    bool is_default = csm_is_default_stream(driver, handle);
    struct view view;
    if (!is_default && create->stream_kind &&
        csm_registry_look_up(create->stream_kind, handle, &view) && view.driver &&
        view.context_id == create->context_id &&
        (view.ownership != UNOWNED || !csm_streams_are_shared))
        return view.ref;
    /* Frees run in the primary context, whose default streams are others than a green one's. */
    const struct context *context = is_default ? csm_context_with_id(create->context_id) : NULL;
    return context && context->primary ? 0 : csm_pool_name_stream(driver, handle, id);
}

static void lend_a_hand(const cushim_create *create, cushim_driver *driver, uint64_t stream)
{
    struct context *context = csm_context_with_id(create->context_id);
    /* The turn has the primary context current, where a default stream is another one. */
    bool would_change = context && context->primary && csm_is_default_stream(driver, stream);
    if (context && !would_change && !csm_this_thread.callback_depth)
        csm_pool_lend_a_hand(driver, csm_owning_context(context), stream);
}

/* For owned pool memory, in place of learn_context. Returns its record's stream, or 0 if that is
 * to be found after the call. */
static uint64_t learn_stream(cushim_create *create, cushim_driver *driver)
{
    uint64_t handle = csm_stream_handle(driver, create->stream), id = NO_STREAM_ID;
    const struct known_stream *known = csm_known_stream(handle);
    uint64_t stream = known->ref, context_id = known->context_id;
    if (!note_context_of_call(create, stream ? csm_stream_context(driver, known)
                                             : csm_identify_stream(driver, handle, &id)))
        return 0;
    if (!stream || context_id != create->context_id)
        stream = stream_of(create, driver, id);
    lend_a_hand(create, driver, handle);
    return stream;
}

static void settle_stream(const cushim_create *create)
{
    if (!create->ref || create->record->stream || !create->stream.given)
        return;
    cushim_driver *driver = csm_driver_of(create->kind->library);
    if (driver)
        create->record->stream = stream_of(create, driver, NO_STREAM_ID);
}

static bool is_recorded(const cushim_kind *kind)
{
    return kind->always_recorded || csm_checking();
}

/* Only a handle that is not null afterwards shows that the library stored one. */
CSM_COLD static bool prepare_output(cushim_create *create)
{
    cushim_extras *extras = create->extras;
    if (!extras->output)
        return true;
    *extras->output = NULL;
    if (!extras->late || !create->ref || csm_late_begin(extras))
        return true;
    csm_slot_free(csm_thread()->caches, POOL_OBJECTS, &create->record->slot);
    return csm_out_of_memory(create->kind->library, create->call);
}

CSM_HOT bool cushim_create_begin(cushim_create *create)
{
    const cushim_kind *kind = create->kind;
    struct thread *thread = csm_thread();
    if (csm_precedence_is_claimed() && create->ref && kind->role == CUSHIM_ROLE_MEMORY)
        csm_give_way();
    create->progress = csm_worker_progress();
    if (kind->thread_bound)
        csm_inbox_open();
    if (create->ref)
        *create->ref = 0;
    else if (!is_recorded(kind) && !create->ends_capture)
        return true;

    cushim_driver *driver = csm_driver_of(kind->library);
    if (driver && create->stream.given && kind->role == CUSHIM_ROLE_MEMORY)
        csm_is_capturing(driver, csm_stream_handle(driver, create->stream), &create->captured);
    bool needs_spare = driver && needs_context(create);
    uint64_t stream = 0;
    if (needs_spare && is_child(kind)) {
        if (create->ref && kind->destroy_on_stream && create->stream.given && !create->captured &&
            csm_can_mark(driver))
            stream = learn_stream(create, driver);
        else
            learn_context(create, driver);
        needs_spare = !create->knows_context;
    }
    if (needs_spare && create->ref && !driver->found[CUSHIM_OP_CONTEXT_ID] &&
        csm_refuse_old_driver(driver, csm_library_handle(driver->library), create->call))
        return false;
    bool is_green = kind->role == CUSHIM_ROLE_GREEN_CONTEXT;
    if (needs_spare && !(is_green ? csm_green_context_reserve() : csm_context_reserve()))
        return csm_out_of_memory(kind->library, create->call);
    create->record = (struct cushim_record *)csm_slot_take(thread->caches, POOL_OBJECTS);
    if (!create->record)
        return csm_out_of_memory(kind->library, create->call);
    create->record->stream = stream;
    if (create->extras && !prepare_output(create))
        return false;
    if (create->ends_capture && driver &&
        !(create->capture = csm_capture_take(driver, create->stream)))
        csm_foreign_capture_ends(driver, create->stream);
    if (csm_is_linked(kind))
        cushim_linked_begin(kind->library);
    return true;
}

/* The id of a child's context, or 0. */
static uint64_t home_of(const cushim_create *create, cushim_driver *driver)
{
    const cushim_kind *kind = create->kind;
    const cushim_extras *extras = create->extras;
    if (kind->traits && kind->traits->in_primary)
        return csm_context_primary_here(driver);
    if (extras && extras->graph_kind)
        return csm_context_of_nodes(driver, extras->graph_kind, extras->graph, create->context_id,
                                    create->ref ? &create->record->others : NULL);
    if (!create->knows_context && kind->fate == CUSHIM_CONTEXT_DIES &&
        kind->library != driver->library)
        return csm_context_by_default(driver);
    return create->context_id;
}

/* Borrowed. Sets `*died` if the context that the call began in has ended since. */
static struct context *context_of(cushim_create *create, cushim_driver *driver, bool *died)
{
    const cushim_kind *kind = create->kind;
    if (!driver || !needs_context(create))
        return NULL;
    if (kind->role == CUSHIM_ROLE_CONTEXT)
        return csm_context_created(driver, create->value);
    if (kind->role == CUSHIM_ROLE_GREEN_CONTEXT)
        return csm_green_context_created(driver, create->value);
    if (kind->role == CUSHIM_ROLE_STREAM && create->parent_kind)
        return csm_context_here(driver, create->value); /* its parent's, not the current one */
    /* A library may make its context in its first call. */
    if (!create->knows_context)
        learn_context(create, driver);
    *died = create->knows_context && !csm_context_with_id(create->context_id);
    if (*died)
        return NULL;
    uint64_t id = home_of(create, driver);
    struct context *context = id ? csm_context_with_id(id) : NULL;
    *died = id && !context;
    return context;
}

static cushim_ref parent_of(const cushim_create *create)
{
    const cushim_kind *kind = create->parent_kind;
    struct view view;
    if (!kind || (!create->parent && !(kind->traits && kind->traits->null_is_valid)))
        return 0;
    bool found = csm_is_ranged(kind) ? csm_find_holder(kind->space, create->parent, &view)
                                     : csm_registry_look_up(kind, create->parent, &view);
    return found ? view.ref : 0;
}

static void describe(struct cushim_record *record, const cushim_create *create, bool inert)
{
    record->kind = create->kind;
    record->value = create->value;
    record->size = inert ? 0 : create->size;
    record->context = NULL;
    record->creator = csm_sign(create->call);
    record->creator_thread =
        csm_checking() || create->kind->thread_bound ? csm_this_thread_id() : 0;
    record->holds = 0;
    record->has_holder = false;
    record->counts = create->count ? (uint32_t)create->count : 1;
    record->ownership = UNOWNED;
    record->due = false;
    record->bound = false;
    record->others = NULL;
    record->inert = inert;
}

/* Borrows the context afresh, since a log callback may have borrowed another meanwhile. */
static struct context *list_stream(struct cushim_record *record, cushim_driver *driver,
                                   struct context *context)
{
    uint64_t id = context->id;
    csm_streams_add(driver, context, record->value, csm_ref_of(POOL_OBJECTS, &record->slot));
    return csm_context_with_id(id);
}

/* Returns false if there turns out to be nothing to record. */
static bool place(struct cushim_record *record, cushim_create *create, cushim_ref *parent)
{
    const cushim_kind *kind = create->kind;
    cushim_driver *driver = csm_driver_of(kind->library);
    if (kind->role == CUSHIM_ROLE_MEMORY && !record->size && driver)
        record->size = csm_allocation_size(driver, record->value);
    if (kind->role == CUSHIM_ROLE_MEMORY)
        settle_stream(create);

    bool died = false;
    struct context *context = context_of(create, driver, &died);
    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        record->context_handle = create->context;
    else if (kind->role == CUSHIM_ROLE_STREAM && context && csm_can_mark(driver) &&
             (create->ref || !csm_streams_are_shared))
        died = !(context = list_stream(record, driver, context));
    if (create->ref)
        *parent = parent_of(create);

    bool belongs_to_primary = is_child(kind) && kind->role != CUSHIM_ROLE_STREAM;
    record->context = belongs_to_primary ? csm_owning_context(context) : context;
    if (context && kind->role == CUSHIM_ROLE_GREEN_CONTEXT)
        context->green = csm_ref_of(POOL_OBJECTS, &record->slot);
    else if (context && !*parent && record->context != context)
        *parent = context->green; /* which may hold the primary context's last count */
    return !died || kind->fate != CUSHIM_CONTEXT_DIES;
}

static void forget_others(struct cushim_record *record)
{
    for (struct other_contexts *other; (other = csm_other_contexts(record)); free(other)) {
        record->others = other->next;
        csm_context_put(other->context);
    }
}

static bool is_null(const cushim_create *create)
{
    const cushim_kind *kind = create->kind;
    return !create->value && kind->role != CUSHIM_ROLE_PRIMARY_CONTEXT &&
           !(kind->traits && kind->traits->null_is_valid);
}

/* It has no record until the graph is launched. */
CSM_COLD static void note_captured_allocation(const cushim_create *create)
{
    cushim_driver *driver = csm_driver_of(create->kind->library);
    cushim_work work;
    uint64_t user_object;
    if (!csm_can_mark(driver) ||
        !csm_work_in_capture(&work, driver, csm_stream_handle(driver, create->stream)))
        return;
    csm_work_note_memory(&work, create->kind, create->value, create->size);
    csm_work_finish(&work, &user_object);
}

static void prepare_to_own(struct cushim_record *record, bool is_late)
{
    record->task.run = csm_release_task;
    record->holds = is_late;
    csm_watch_work();
    if (record->kind->per_context && !csm_has_per_context_objects)
        csm_has_per_context_objects = true;
}

static struct captured_graph end_capture(const cushim_create *create, bool succeeded)
{
    if (create->capture && succeeded)
        return csm_capture_complete(create->capture);
    if (create->capture)
        csm_capture_settle(create->capture, false);
    bool is_foreign = create->ends_capture && succeeded;
    return (struct captured_graph){.capture_id = is_foreign ? csm_foreign_capture_id() : 0};
}

CSM_APART static void end_any(cushim_create *create, int64_t status)
{
    struct cushim_record *record = create->record;
    const cushim_kind *kind = create->kind;
    bool succeeded = status == kind->library->codes.ok;
    if (csm_is_linked(kind))
        cushim_linked_end();
    struct captured_graph graph = end_capture(create, succeeded);
    bool is_late = create->extras && create->extras->pending;
    bool inert = is_late || is_null(create) || graph.was_supplied || create->captured;

    if (csm_checking() && !succeeded)
        csm_check_failed_create(create, status);
    else if (csm_checking() && create->captured)
        csm_dead_yield_to_graph(kind, create->value, create->size);
    if (succeeded && create->captured)
        note_captured_allocation(create);
    if (graph.was_supplied)
        csm_graph_captured(create->value, graph.capture_id);

    cushim_ref parent = 0;
    /* An exec that is made from a captured graph will need to know the capture's context. */
    bool wanted = succeeded && (create->ref || ((is_recorded(kind) || graph.context_id) && !inert));
    if (wanted)
        describe(record, create, inert);
    if (wanted && graph.context_id && csm_has_spare_word(kind))
        record->captured_in = graph.context_id;
    if (!wanted || ((!inert || is_late) && !place(record, create, &parent))) {
        if (wanted)
            forget_others(record);
        if (wanted && create->ref)
            *create->ref = csm_ref_of(POOL_OBJECTS, &record->slot); /* gone from the start */
        csm_slot_free(csm_thread()->caches, POOL_OBJECTS, &record->slot);
        return;
    }
    if (create->ref) {
        prepare_to_own(record, is_late);
        *create->ref = csm_record_own(record, parent);
    }
    csm_record_publish(record);
    if (graph.capture_id && !graph.was_supplied)
        csm_graph_captured(create->value, graph.capture_id);
    if (create->ref)
        csm_guard_exit(kind->library);
}

/* The usual case, an allocation, has few of those questions to ask. */
static bool ends_simply(cushim_create *create)
{
    const cushim_kind *kind = create->kind;
    if (kind->role != CUSHIM_ROLE_MEMORY || create->captured || !create->value || !create->size ||
        kind->traits || kind->counted || csm_checking())
        return false;
    settle_stream(create);
    struct context *context =
        create->knows_context ? csm_context_with_id(create->context_id) : NULL;
    if (context ? context->primary && create->ref : needs_context(create))
        return false;

    struct cushim_record *record = create->record;
    describe(record, create, false);
    record->context = csm_owning_context(context);
    if (create->ref) {
        prepare_to_own(record, false);
        *create->ref = csm_record_own(record, parent_of(create));
        csm_guard_exit(kind->library);
    }
    if (!csm_registry_add_allocation(record))
        csm_record_publish(record);
    return true;
}

CSM_COLD static void end_with_extras(cushim_create *create, int64_t status)
{
    cushim_extras *extras = create->extras;
    const cushim_library *library = create->kind->library;
    if (extras->output)
        create->value = csm_read_output(extras->output);
    if (extras->even_on_failure && create->value)
        status = library->codes.ok;
    bool succeeded = status == library->codes.ok;

    cushim_driver *driver = csm_driver_of(library);
    if (extras->kind_in_context && succeeded && create->value && driver &&
        csm_is_in_context(driver, create->value))
        create->kind = extras->kind_in_context;

    struct cushim_late *late = extras->pending;
    if (late && (create->value || !succeeded))
        extras->pending = NULL;
    end_any(create, status);
    if (extras->pending)
        csm_late_await(late, create->kind, *create->ref);
    else if (late)
        csm_late_end(late, create->value);
}

CSM_HOT void cushim_create_end(cushim_create *create, int64_t status)
{
    if (csm_precedence_is_claimed())
        csm_precedence_drop();
    if (create->record && create->extras)
        end_with_extras(create, status);
    else if (create->record && (status != create->kind->library->codes.ok || !ends_simply(create)))
        end_any(create, status);
}
