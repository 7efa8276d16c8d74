#include "ownership.h"

#include "../base/errors.h"
#include "../base/hooks.h"
#include "../base/thread.h"
#include "../closures/closures.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"
#include "shares.h"
#include "teardown.h"

#include <stdlib.h>

/* What an owned record keeps alive. */
struct kept {
    struct context *context;
    bool is_child;
    cushim_ref parent;
    struct other_contexts *others;
};

static struct kept kept_by(const struct cushim_record *record)
{
    if (record->ownership == UNOWNED)
        return (struct kept){0};
    return (struct kept){record->context, record->context && !csm_is_context(record->kind),
                         record->parent, csm_other_contexts(record)};
}

static void let_go(struct kept kept)
{
    csm_unhold(kept.parent);
    if (kept.is_child)
        csm_context_remove_owned(kept.context);
    else
        csm_context_put(kept.context);
    for (struct other_contexts *other; (other = kept.others); free(other)) {
        kept.others = other->next;
        csm_context_remove_owned(other->context);
        csm_context_put(other->context);
    }
}

cushim_ref csm_record_own(struct cushim_record *record, cushim_ref parent)
{
    struct view view;
    record->ownership = OWNED;
    record->parent = csm_hold(parent, &view) ? parent : 0;
    if (kept_by(record).is_child)
        csm_context_add_owned(record->context);
    else
        csm_context_get(record->context);
    for (const struct other_contexts *each = csm_other_contexts(record); each; each = each->next)
        csm_context_add_owned(each->context);
    return csm_ref_of(POOL_OBJECTS, &record->slot);
}

void csm_record_move_and_unlock(struct cushim_record *record, struct context *context)
{
    struct kept before = kept_by(record);
    csm_record_set_context(record, context);
    if (record->ownership != UNOWNED)
        csm_context_add_owned(context);
    csm_record_unlock(record);
    let_go((struct kept){.context = before.context, .is_child = before.is_child});
}

static bool can_own_closure(const struct cushim_record *record)
{
    return record->kind->role == CUSHIM_ROLE_HANDLE;
}

static void retire(struct cushim_record *record)
{
    cushim_ref closure = can_own_closure(record) ? record->closure : 0;
    if (record->ownership != UNOWNED)
        let_go(kept_by(record));
    csm_slot_free(csm_thread()->caches, POOL_OBJECTS, &record->slot);
    if (closure)
        csm_closure_kill(closure);
}

void csm_record_finish(struct cushim_record *record, bool destroyed)
{
    bool is_reachable = record->shard;
    if (is_reachable)
        csm_record_lock_claimed(record);
    cushim_ref holder = record->has_holder ? csm_ref_of(POOL_OBJECTS, &record->slot) : 0;
    record->taken = false;
    if (!is_reachable || csm_record_unlock_last(record))
        retire(record);
    if (holder)
        csm_hooks.holder_retired(holder, destroyed);
}

CSM_COLD void csm_records_finish(struct cushim_record *chain)
{
    for (struct cushim_record *record; (record = csm_unchain(&chain));) {
        csm_record_left(record);
        csm_record_finish(record, false);
    }
}

CSM_COLD static struct cushim_record *settle_contest(struct cushim_record *record,
                                                     struct contest contest)
{
    struct context *context = csm_context_get(record->context); /* it may be only borrowed */
    struct cushim_record *dead = NULL;
    while (contest.rival) {
        bool lost = csm_context_yields(context, contest.context);
        csm_context_put(contest.context);
        contest = (struct contest){.beaten = contest.rival, .lost = lost};
        dead = csm_registry_add(record, &contest);
    }
    csm_context_put(context);
    return dead;
}

CSM_APART void csm_record_publish(struct cushim_record *record)
{
    if (csm_checking())
        csm_hooks.object_lives(record->kind, record->value);
    struct contest contest = {0};
    struct cushim_record *dead = csm_registry_add(record, &contest);
    if (contest.rival)
        dead = settle_contest(record, contest);
    if (dead)
        csm_records_finish(dead);
}

void csm_record_restore(struct cushim_record *record)
{
    if (csm_checking())
        csm_hooks.object_lives(record->kind, record->value);
    csm_records_finish(csm_registry_put_back(record));
}

void csm_records_sweep(struct context *context)
{
    for (size_t shard = 0; shard < OBJECT_SHARDS; shard++) {
        struct cushim_record *dead = csm_registry_sweep(context, shard);
        for (struct cushim_record *each = dead; each && csm_checking();
             each = csm_record_of(each->by_value.next))
            csm_hooks.object_dies(each, CSM_CONTEXT_END, csm_this_thread.teardown_call);
        csm_records_finish(dead);
    }
}

void csm_record_end(cushim_ref ref, const char *cause)
{
    struct cushim_record *dead = csm_registry_take_ref(ref);
    if (dead && cause && csm_checking())
        csm_hooks.object_dies(dead, cause, NULL);
    csm_records_finish(dead);
}

void csm_record_give_up_release(struct cushim_record *record)
{
    csm_record_lock_claimed(record);
    record->due = false;
    /* A plain destroy that had it may have failed and restored it meanwhile. */
    bool due_again = csm_record_falls_due(record);
    if (csm_record_unlock_last(record))
        retire(record);
    else if (due_again)
        csm_put_off(&record->task);
}

/* With its shard locked. A dead context's sweep may not have begun, or come this far. */
static bool is_live(const struct cushim_record *record)
{
    return record->listed && !(record->kind->fate == CUSHIM_CONTEXT_DIES && record->context &&
                               csm_context_is_gone(record->context));
}

cushim_status csm_consume(cushim_ref ref, struct cushim_record **due)
{
    *due = NULL;
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return CUSHIM_GONE;
    bool live = record->ownership == OWNED && is_live(record);
    if (record->ownership == OWNED)
        record->ownership = RELEASED; /* even if detached: that destroy may fail */
    if (live && csm_record_falls_due(record))
        *due = record;
    csm_record_unlock(record);
    return live ? CUSHIM_OK : CUSHIM_GONE;
}

static bool holds_anything(const struct cushim_record *record)
{
    return record->has_holder || (can_own_closure(record) && record->closure);
}

/* Once nobody owns it. What it holds must go on until it is destroyed. */
static bool is_worth_keeping(const struct cushim_record *record)
{
    return !record->inert &&
           (record->kind->always_recorded || csm_checking() || holds_anything(record));
}

cushim_status csm_disown(cushim_ref ref)
{
    bool is_shared;
    struct cushim_record *record = csm_record_lock_unless_shared(ref, &is_shared);
    if (is_shared)
        return csm_fail(0, "cushim_disown: other code is still using the object, which was shared "
                           "with it");
    if (!record)
        return csm_explain_gone(ref);
    if (record->ownership != OWNED || !is_live(record)) {
        csm_record_unlock(record);
        return csm_explain_gone(ref);
    }

    if (!is_worth_keeping(record) || (!holds_anything(record) && csm_record_merge_count(record))) {
        cushim_ref own_data = record->inert && can_own_closure(record) ? record->closure : 0;
        csm_record_unlist(record);
        record->ownership = RELEASED;
        csm_record_unlock(record);
        /* Its client may have closed, and dropped the data. */
        bool is_gone = own_data && !csm_closure_abandon(own_data);
        csm_record_left(record);
        csm_record_finish(record, false);
        return is_gone ? csm_explain_gone(ref) : CUSHIM_OK;
    }
    uint64_t stream = record->kind->role == CUSHIM_ROLE_STREAM ? record->value : 0;
    struct kept kept = kept_by(record);
    csm_record_set_unowned(record);
    if (kept.others)
        record->others = NULL;
    if (!record->sibling.place)
        record->context = NULL;
    csm_record_unlock(record);
    if (stream)
        csm_streams_remove(NULL, stream);
    let_go(kept);
    return CUSHIM_OK;
}

/* No sweep finds a record through those, so it stays until it is released. */
static bool has_lost_other_context(const struct cushim_record *record)
{
    const struct other_contexts *each = csm_other_contexts(record);
    while (each && !csm_context_is_gone(each->context))
        each = each->next;
    return each != NULL;
}

/* `accepted` has a bit for each ownership. */
static bool hold(cushim_ref ref, unsigned accepted, bool until_swept, struct view *view)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool held = (until_swept ? record->listed : is_live(record)) &&
                !has_lost_other_context(record) && (accepted >> record->ownership & 1) &&
                !record->due && record->holds < UINT32_MAX;
    if (held) {
        record->holds++;
        csm_record_view(record, view);
    }
    csm_record_unlock(record);
    return held;
}

bool csm_hold(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << UNOWNED | 1 << OWNED | 1 << RELEASED, false, view);
}

bool csm_hold_if_owned(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << OWNED | 1 << RELEASED, false, view);
}

bool csm_hold_owned(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << OWNED, false, view);
}

bool csm_hold_until_swept(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << OWNED, true, view);
}

void csm_unhold(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return;
    record->holds -= record->holds > 0;
    bool due = csm_record_falls_due(record);
    csm_record_unlock(record);
    if (due)
        csm_put_off(&record->task);
}

bool csm_is_released(cushim_ref ref, bool only_memory)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool released =
        record->ownership == RELEASED && (!only_memory || record->kind->role == CUSHIM_ROLE_MEMORY);
    csm_record_unlock(record);
    return released;
}

cushim_ref csm_give_closure(const cushim_kind *kind, uint64_t owner, cushim_ref closure)
{
    struct view view;
    struct cushim_record *record =
        csm_registry_look_up(kind, owner, &view) ? csm_record_lock(view.ref) : NULL;
    if (!record)
        return 0;
    cushim_ref replaced = 0;
    if (can_own_closure(record)) {
        replaced = record->closure;
        record->closure = closure;
    }
    csm_record_unlock(record);
    return replaced;
}
