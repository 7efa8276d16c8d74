/* A share is a hold that a plain destroy respects too. It is counted in the record's holder, and in
 * its context, so that neither a destroy nor a reset has to search. */
#include "shares.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "holders.h"
#include "registry.h"

bool csm_share_begin(cushim_ref ref, struct context **context)
{
    csm_holders_lock();
    struct holder *holder = csm_holder_get(ref);
    struct cushim_record *record = holder ? csm_record_lock(ref) : NULL;
    if (record) {
        holder->shares++;
        if ((*context = csm_context_get(record->listed ? record->context : NULL)))
            (*context)->shares++;
        /* The order of its own stream no longer covers all the work that uses it. */
        if (record->kind->destroy_on_stream)
            record->stream = 0;
        csm_record_unlock(record);
    }
    csm_holders_unlock();
    return record != NULL;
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

bool csm_is_shared(cushim_ref ref)
{
    if (!csm_slot_find(POOL_OBJECTS, ref))
        return false;
    csm_holders_lock();
    const struct holder *holder = csm_holder_find(ref);
    bool is_shared = holder && holder->shares;
    csm_holders_unlock();
    return is_shared;
}

/* A green context's primary one usually outlives it. */
static const struct context *context_at_risk(const cushim_destroy *destroy)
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
        if (each->has_holder && csm_is_shared(csm_ref_of(POOL_OBJECTS, &each->slot)))
            return true;
    const struct context *context = context_at_risk(destroy);
    return context && context->shares;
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
