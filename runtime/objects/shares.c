/* A share is a hold that a plain destroy respects too. It is counted in the record's holder, and in
 * its context, so that neither a destroy nor a reset has to search. */
#include "shares.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "holders.h"
#include "registry.h"

/* With the holders' lock, which csm_ends_a_share takes too: so either that sees the share, or this
 * sees that the record has been taken, or its context is ending. */
static cushim_status may_share(const struct cushim_record *record, const struct holder *holder)
{
    if (!record->listed || record->ownership != OWNED)
        return CUSHIM_GONE;
    if (!holder) /* without the mark, a destroy had taken the record, and has failed since */
        return record->has_holder ? CUSHIM_FAILED : CUSHIM_GONE;
    const struct context *context = record->context;
    if (!context || record->kind->fate != CUSHIM_CONTEXT_DIES)
        return CUSHIM_OK;
    bool is_ending = csm_context_threat(context) > THREAT_REMOTE;
    return csm_context_is_gone(context) ? CUSHIM_GONE : is_ending ? CUSHIM_TIMEOUT : CUSHIM_OK;
}

cushim_status csm_share_begin(cushim_ref ref, struct context **context)
{
    csm_holders_lock();
    struct holder *holder = csm_holder_get(ref);
    struct cushim_record *record = csm_record_lock(ref);
    cushim_status status = record ? may_share(record, holder) : CUSHIM_GONE;
    if (status == CUSHIM_OK) {
        holder->shares++;
        if ((*context = csm_context_get(record->context)))
            (*context)->shares++;
        /* The order of its own stream no longer covers all the work that uses it. */
        if (record->kind->destroy_on_stream)
            record->stream = 0;
    }
    if (record)
        csm_record_unlock(record);
    csm_holders_unlock();
    return status;
}

/* The free of other memory waits for the whole context by itself, and so does that of pool memory
 * without a stream. */
static bool outruns_work(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    const cushim_kind *kind = record->kind;
    csm_record_unlock(record);
    return kind->role == CUSHIM_ROLE_MEMORY && kind->fate == CUSHIM_CONTEXT_SURVIVES &&
           !kind->destroy_on_stream;
}

void csm_share_end(cushim_ref ref, struct context *context)
{
    csm_notice_fork();
    csm_holders_lock();
    struct holder *holder = csm_holder_find(ref);
    if (holder)
        holder->shares--;
    csm_holders_unlock();
    if (!context)
        return;
    if (outruns_work(ref))
        context->unmarked++;
    context->shares--;
    csm_context_put(context);
}

/* With the holders' lock. */
static bool has_shares(cushim_ref ref)
{
    const struct holder *holder = csm_holder_find(ref);
    return holder && holder->shares;
}

struct cushim_record *csm_record_lock_unless_shared(cushim_ref ref, bool *is_shared)
{
    *is_shared = false;
    if (!csm_slot_find(POOL_OBJECTS, ref))
        return NULL;
    csm_holders_lock();
    *is_shared = has_shares(ref);
    struct cushim_record *record = *is_shared ? NULL : csm_record_lock(ref);
    csm_holders_unlock();
    return record;
}

static bool is_shared_record(struct cushim_record *record)
{
    if (!record->has_holder)
        return false;
    csm_holders_lock();
    bool is_shared = has_shares(csm_ref_of(POOL_OBJECTS, &record->slot));
    csm_holders_unlock();
    return is_shared;
}

/* A green context's primary one usually outlives it. */
static struct context *context_at_risk(const cushim_destroy *destroy)
{
    if (!destroy->ending)
        return NULL;
    return destroy->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT ? destroy->ending->primary
                                                              : destroy->ending->context;
}

bool csm_ends_a_share(const cushim_destroy *destroy)
{
    for (struct cushim_record *each = destroy->records; each;
         each = csm_record_of(each->by_value.next))
        if (is_shared_record(each))
            return true;
    struct context *context = context_at_risk(destroy);
    if (!context)
        return false;
    csm_holders_lock();
    bool is_shared = context->shares != 0;
    csm_holders_unlock();
    return is_shared;
}

bool csm_share_refuse(const cushim_library *library, const char *call)
{
    const cushim_codes *codes = &library->codes;
    csm_fail(codes->not_permitted != codes->ok ? codes->not_permitted : codes->invalid,
             "%s: it would destroy an object that is shared with other code, which may still use "
             "it; end those exports first",
             call);
    return false;
}
