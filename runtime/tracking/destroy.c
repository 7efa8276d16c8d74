/* Bookkeeping around a plain call that destroys something. */
#include "../base/errors.h"
#include "../base/thread.h"
#include "../check/check.h"
#include "../contexts/linked.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"
#include "../objects/captures.h"
#include "../objects/ends_first.h"
#include "../objects/graphs.h"
#include "../objects/ownership.h"
#include "../objects/shares.h"
#include "../objects/teardown.h"

#include <stdlib.h>

/* Returns the id of the context that they were sought in, or 0. */
static uint64_t take_records(cushim_destroy *destroy)
{
    const cushim_kind *kind = destroy->kind;
    uint64_t context_id = 0;
    cushim_driver *driver = kind->per_context ? csm_driver_of(kind->library) : NULL;
    if (driver) {
        const struct context *context = csm_owning_context(csm_context_here(driver, 0));
        context_id = context ? context->id : 0;
    }

    /* One call can unmap several mappings that lie end to end. */
    uint64_t offset = 0;
    do {
        const struct cushim_record *before = destroy->records;
        destroy->counts_taken = csm_registry_take(kind, destroy->value + offset, context_id,
                                                  destroy->count, &destroy->records);
        if (destroy->records == before || destroy->records->size == 0)
            break;
        offset += destroy->records->size;
    } while (offset < destroy->size);
    return context_id;
}

static void note_deaths(const cushim_destroy *destroy, uint64_t context_id)
{
    const cushim_kind *kind = destroy->kind;
    for (const struct cushim_record *each = destroy->records; each;
         each = csm_record_of(each->by_value.next))
        csm_dead_add_record(each, destroy->call, NULL);
    if (!destroy->records && !kind->counted)
        csm_dead_add((struct dead){.kind = kind,
                                   .value = destroy->value,
                                   .context_id = context_id,
                                   .destroyer = destroy->call});
}

/* No release can pick the stream any more, but one may be using it. */
CSM_COLD static bool clear_stream(cushim_destroy *destroy)
{
    cushim_driver *driver = csm_driver_of(destroy->kind->library);
    if (!driver || !destroy->value || csm_is_default_stream(driver, destroy->value))
        return true;
    struct barrier barrier = {
        .key = {destroy->records ? GATE_STREAM : GATE_NOTHING, destroy->value}};
    bool clear = csm_barrier_raise(&barrier, driver);
    csm_barrier_lift(&barrier);
    if (clear)
        destroy->capture = csm_capture_take(driver, (cushim_stream){.handle = destroy->value});
    if (destroy->capture) /* whose graph goes with the stream */
        cushim_linked_begin(destroy->kind->library);
    return clear;
}

/* Only a reset and the destroy of a created context are sure to end one. */
CSM_COLD static void end_first(const cushim_destroy *destroy)
{
    if (csm_effect_resets(destroy->effect) && destroy->ending->primary)
        csm_end_first(destroy->ending->primary, destroy->call);
    else if (destroy->effect == CUSHIM_EFFECT_DESTROY &&
             destroy->kind->role == CUSHIM_ROLE_CONTEXT && destroy->ending->context)
        csm_end_first(destroy->ending->context, destroy->call);
}

CSM_COLD static bool clear_context(cushim_destroy *destroy, cushim_driver *driver)
{
    struct teardown_call call = {destroy->kind, destroy->effect, destroy->value, destroy->records,
                                 false};
    return csm_teardown_begin(destroy->ending, driver, call);
}

/* Puts everything back, as after any failure. Returns false. */
CSM_COLD static bool give_up(cushim_destroy *destroy,
                             bool (*explain)(const cushim_library *, const char *))
{
    cushim_destroy_end(destroy, ~destroy->kind->library->codes.ok);
    return explain(destroy->kind->library, destroy->call);
}

CSM_APART static bool begin_any(cushim_destroy *destroy)
{
    const cushim_kind *kind = destroy->kind;
    if (csm_checking() && csm_check_refuses_destroy(destroy))
        return false;
    cushim_driver *driver = csm_is_context(kind) ? csm_driver_of(kind->library) : NULL;
    if (driver && !(destroy->ending = malloc(sizeof *destroy->ending)))
        return csm_out_of_memory(kind->library, destroy->call);
    if (kind->role == CUSHIM_ROLE_STREAM &&
        !csm_streams_remove(csm_marking_driver(), destroy->value))
        return csm_barrier_refuse(kind->library, destroy->call);
    if (csm_is_linked(kind))
        cushim_linked_begin(kind->library);
    bool takes = destroy->effect != CUSHIM_EFFECT_DETACH && destroy->effect != CUSHIM_EFFECT_RESET;
    uint64_t context_id = takes ? take_records(destroy) : 0;

    if (driver && !clear_context(destroy, driver))
        return give_up(destroy, csm_barrier_refuse);
    if (csm_ends_a_share(destroy))
        return give_up(destroy, csm_share_refuse);
    if (driver)
        end_first(destroy);
    if (kind->role == CUSHIM_ROLE_STREAM && !clear_stream(destroy))
        return give_up(destroy, csm_barrier_refuse);
    /* Only now, or check mode would refuse the calls of a release that was still using it. */
    if (csm_checking() && destroy->effect == CUSHIM_EFFECT_DESTROY)
        note_deaths(destroy, context_id);
    return true;
}

CSM_HOT bool cushim_destroy_begin(cushim_destroy *destroy)
{
    const cushim_kind *kind = destroy->kind;
    if (!kind->library->outcome)
        csm_set_up();
    csm_notice_fork();
    destroy->may_be_captured = csm_any_graph_memory;
    /* The usual case, the free of one allocation, needs only its record. */
    if (kind->role != CUSHIM_ROLE_MEMORY || kind->counted || kind->per_context || destroy->size ||
        destroy->effect != CUSHIM_EFFECT_DESTROY || csm_checking())
        return begin_any(destroy);
    if (!(destroy->records = csm_registry_take_allocation(kind, destroy->value)))
        destroy->counts_taken = csm_registry_take(kind, destroy->value, 0, 1, &destroy->records);
    return !destroy->records || !destroy->records->has_holder || !csm_ends_a_share(destroy) ||
           give_up(destroy, csm_share_refuse);
}

CSM_APART static void end_any_destroy(cushim_destroy *destroy, int64_t status)
{
    const cushim_kind *kind = destroy->kind;
    bool succeeded = status == kind->library->codes.ok;
    if (csm_is_linked(kind) || destroy->capture)
        cushim_linked_end();
    if (!succeeded && csm_checking())
        csm_dead_forget(kind, destroy->value, 0);
    if (destroy->capture)
        csm_capture_settle(destroy->capture, succeeded);
    if (destroy->counts_taken && !succeeded)
        csm_registry_return_counts(kind, destroy->value, destroy->counts_taken);

    struct context *dead = NULL;
    if (destroy->ending) {
        csm_teardown_finish(destroy->ending, succeeded);
        dead = destroy->ending->marked;
        free(destroy->ending);
    }
    bool has_ended = succeeded && !(csm_any_graph_memory && csm_free_was_captured());
    for (struct cushim_record *record; (record = csm_unchain(&destroy->records));) {
        if (has_ended && csm_checking())
            csm_dead_confirm(record);
        if (has_ended)
            csm_record_finish(record, true);
        else
            csm_record_restore(record);
    }
    if (dead) {
        csm_this_thread.teardown_call = destroy->call;
        csm_contexts_bury(dead);
        csm_this_thread.teardown_call = NULL;
    }
}

CSM_HOT void cushim_destroy_end(cushim_destroy *destroy, int64_t status)
{
    /* The usual case has one record to finish, and nothing else. */
    struct cushim_record *record = destroy->records;
    if (!record || record->by_value.next || destroy->kind->role != CUSHIM_ROLE_MEMORY ||
        status != destroy->kind->library->codes.ok || csm_any_graph_memory)
        end_any_destroy(destroy, status);
    else
        csm_record_finish(record, true);
}
