/* A scope never hands a saved handle to the driver: a context that died while it was current on
 * this thread can be pushed over and popped back to, but not set again. */
#include "../base/errors.h"
#include "../loading/driver.h"
#include "ownership.h"
#include "shares.h"

#include <inttypes.h>

enum { HELD_REF, PUSHED_CONTEXT, DRIVER }; /* a scope's opaque words */
enum { SHARED = 1 }; /* in place of a pushed context; the last word is then the share's */

static cushim_status fail_to_enter(const struct view *object, const cushim_driver *driver,
                                   int status)
{
    if (object->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT && csm_means_destroyed(driver, status))
        return csm_fail(status,
                        "cushim_enter: the primary context of device %" PRIu64
                        " has been reset; retain it again to revive it",
                        object->value);
    return csm_fail(status, "cushim_enter: cannot make the context of %s 0x%" PRIx64 " current: %s",
                    object->kind->name, object->value, csm_code_text(driver->library, status).text);
}

/* CUSHIM_GONE if the object's context has ended. A primary context's count outlives a reset. */
static cushim_status verify(const struct view *object, cushim_driver *driver, uint64_t handle)
{
    int status;
    if (csm_context_has_ended(driver, handle, object->context_id, &status) &&
        object->kind->role != CUSHIM_ROLE_PRIMARY_CONTEXT)
        return CUSHIM_GONE;
    return status ? fail_to_enter(object, driver, status) : CUSHIM_OK;
}

static cushim_status make_current(const struct view *object, cushim_driver *driver,
                                  cushim_scope *scope)
{
    /* The id alone would settle it, but asking with no context current is an error that log
     * callbacks hear. */
    if (csm_current_context(driver) == object->context_handle) {
        /* What is current may be an earlier, dead context at the same address. */
        cushim_status status = verify(object, driver, 0);
        if (status != CUSHIM_GONE)
            return status;
    }

    /* A primary context's address stays valid whatever happens to it. */
    bool is_primary = object->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT;
    struct access access = {
        .keys = {{is_primary ? GATE_NOTHING : GATE_CONTEXT, object->context_id}}};
    if (!csm_access_try(&access))
        return CUSHIM_TIMEOUT;
    cushim_status status = verify(object, driver, object->context_handle);
    int refusal = status == CUSHIM_OK ? csm_push_context(driver, object->context_handle) : 0;
    csm_access_end(&access);
    if (refusal)
        return !is_primary && csm_means_destroyed(driver, refusal)
                   ? CUSHIM_GONE
                   : fail_to_enter(object, driver, refusal);
    if (status == CUSHIM_OK) {
        scope->opaque[PUSHED_CONTEXT] = object->context_handle;
        scope->opaque[DRIVER] = (uintptr_t)driver;
    }
    return status;
}

static cushim_status enter_context(const struct view *object, cushim_scope *scope)
{
    cushim_driver *driver = object->driver ? object->driver : csm_driver_of(object->kind->library);
    cushim_status status = driver ? make_current(object, driver, scope) : CUSHIM_OK;
    if (status == CUSHIM_GONE)
        csm_context_end(object->context_id);
    /* CUSHIM_TIMEOUT: another thread is destroying the context just now. */
    if (status == CUSHIM_GONE || status == CUSHIM_TIMEOUT)
        return object->kind->fate == CUSHIM_CONTEXT_DIES ? csm_explain_gone(object->ref)
                                                         : CUSHIM_OK;
    return status;
}

CSM_HOT cushim_status cushim_enter(cushim_ref ref, unsigned flags, cushim_scope *scope)
{
    if (!scope)
        return csm_fail(0, "cushim_enter: the scope is NULL");
    *scope = (cushim_scope){0};
    if (flags & ~(unsigned)CUSHIM_HOLD_ONLY)
        return csm_fail(0, "cushim_enter: unknown flags 0x%x", flags);
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_fail(0, "cushim_enter: the ref is a closure's, not an object's");

    struct view object;
    if (!csm_hold_owned(ref, &object))
        return csm_explain_gone(ref);
    if (!(flags & CUSHIM_HOLD_ONLY) && object.context_handle) {
        cushim_status status = enter_context(&object, scope);
        if (status != CUSHIM_OK) {
            csm_unhold(ref);
            return status;
        }
    }
    bool is_primary = object.kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT;
    scope->handle = is_primary ? object.context_handle : object.value;
    scope->opaque[HELD_REF] = ref;
    return CUSHIM_OK;
}

cushim_status cushim_share(cushim_ref ref, cushim_scope *scope)
{
    cushim_status status = cushim_enter(ref, CUSHIM_HOLD_ONLY, scope);
    struct context *context = NULL;
    if (status != CUSHIM_OK)
        return status;
    if ((status = csm_share_begin(ref, &context)) != CUSHIM_OK) {
        cushim_leave(scope);
        if (status == CUSHIM_TIMEOUT)
            return csm_explain(status, "cushim_share: a call that may end the object's context is "
                                       "in progress");
        return status == CUSHIM_GONE ? csm_explain_gone(ref)
                                     : csm_fail(0, "cushim_share: cushim is out of host memory");
    }
    scope->opaque[PUSHED_CONTEXT] = SHARED;
    scope->opaque[DRIVER] = (uintptr_t)context;
    return CUSHIM_OK;
}

CSM_HOT void cushim_leave(cushim_scope *scope)
{
    if (!scope)
        return;
    cushim_ref ref = scope->opaque[HELD_REF];
    uint64_t pushed = scope->opaque[PUSHED_CONTEXT];
    void *last = (void *)(uintptr_t)scope->opaque[DRIVER];
    *scope = (cushim_scope){.handle = scope->handle};

    if (csm_is_last_thread())
        return; /* the process takes everything with it */
    /* A destroy inside the scope has popped already, and a child of fork finds no slot. */
    if (pushed == SHARED)
        csm_share_end(ref, last);
    else if (pushed && csm_slot_find(POOL_OBJECTS, ref) && csm_current_context(last) == pushed)
        csm_pop_context(last);
    csm_unhold(ref);
}
