/* Ending a closure on request.
 *
 * The library's own handle is known only to the closure and is claimed under its lock, so it is
 * unregistered once. That the library hands the same handle to the next caller cannot matter. */
#include "unregister.h"

#include "../base/errors.h"
#include "../base/table.h"
#include "../base/thread.h"

/* Called with the closure locked, and returns with it locked, unless this has become the child of
 * a fork: then it returns NULL. The caller sets `registered` again if it is to be retried. */
static struct closure *call_unregister(struct closure *closure, uint64_t key, int64_t *status)
{
    cushim_ref token = csm_ref_of(POOL_CLOSURES, &closure->slot);
    const cushim_site *site = closure->site;
    uint64_t handle = closure->handle;
    closure->registered = false;
    closure->unregistering = true;
    csm_closure_unlock(closure);

    *status = site->unregister(handle, key);

    closure = csm_closure_lock(token);
    if (closure)
        closure->unregistering = false;
    return closure;
}

static bool is_refusal(const cushim_codes *codes, int64_t status)
{
    return status != codes->ok && status == codes->not_permitted;
}

/* With the closure locked and stopped. Settles it. */
static cushim_status unregister_and_settle(struct closure *closure, bool on_worker)
{
    const cushim_site *site = closure->site;
    const cushim_codes *codes = &site->library->codes;
    int64_t status = codes->ok;
    if (closure->registered && !(closure = call_unregister(closure, closure->key, &status)))
        return CUSHIM_OK;
    bool retry = is_refusal(codes, status) && !on_worker;
    closure->registered = retry;
    closure->tasked &= !on_worker;
    csm_closure_settle(closure, DIRECT_DROPS);

    if (retry || status == codes->ok || status == codes->deinitialized)
        return CUSHIM_OK;
    return csm_fail(status, "cannot unregister a callback of %s: %s", site->call,
                    csm_code_text(site->library, status).text);
}

cushim_status csm_closure_task(struct task *task)
{
    struct closure *closure = CSM_CONTAINER(task, struct closure, task);
    return unregister_and_settle(csm_closure_lock(csm_ref_of(POOL_CLOSURES, &closure->slot)), true);
}

static struct closure *lock_owned(cushim_ref token)
{
    struct closure *closure = csm_closure_lock(token);
    if (closure && (!closure->live || closure->disowned)) {
        csm_closure_unlock(closure);
        return NULL;
    }
    return closure;
}

cushim_status csm_closure_release(cushim_ref token, bool later)
{
    struct closure *closure = lock_owned(token);
    if (!closure)
        return CUSHIM_GONE;
    csm_closure_stop(closure);
    /* The library's unregister may wait for a running call, and a release promises not to. */
    bool is_running = closure->uses && !closure->last;
    if (!later && !is_running && !csm_must_put_off())
        return unregister_and_settle(closure, false);
    csm_closure_settle(closure, later ? NO_USER_CODE : DIRECT_DROPS);
    return CUSHIM_OK;
}

cushim_status csm_closure_disown(cushim_ref token)
{
    struct closure *closure = lock_owned(token);
    if (!closure)
        return csm_explain_gone(token);
    closure->disowned = true;
    csm_closure_unlock(closure);
    return CUSHIM_OK;
}

static int64_t refuse_stale(const cushim_site *site)
{
    csm_fail(site->library->codes.invalid,
             "this handle from %s is not registered: it was unregistered or released already, its "
             "client is closed, or it belongs to another copy of cushim",
             site->call);
    return site->library->codes.invalid;
}

bool cushim_closure_handle(const cushim_site *site, uint64_t *handle)
{
    if (!csm_ref_in(POOL_CLOSURES, *handle))
        return true; /* from code that bypasses cushim */

    struct closure *closure = csm_closure_lock(*handle);
    bool is_registered = closure && closure->live && closure->registered &&
                         csm_same_text(closure->site->call, site->call);
    if (is_registered)
        *handle = closure->handle;
    if (closure)
        csm_closure_unlock(closure);
    if (!is_registered)
        refuse_stale(site);
    return is_registered;
}

int64_t cushim_closure_unregister(cushim_site *site, uint64_t handle, uint64_t key)
{
    const cushim_codes *codes = &site->library->codes;
    if (!csm_ref_in(POOL_CLOSURES, handle))
        return site->unregister(handle, key); /* from code that bypasses cushim */

    struct closure *closure = csm_closure_lock(handle);
    if (!closure)
        return refuse_stale(site);
    if (!closure->live || closure->unregistering ||
        !csm_same_text(closure->site->call, site->call)) {
        csm_closure_unlock(closure);
        return refuse_stale(site);
    }

    /* Inside a callback the library may refuse, or wait for that very callback. */
    int64_t status = codes->ok;
    if (closure->registered && (!csm_this_thread.callback_depth || key != closure->key)) {
        if (!(closure = call_unregister(closure, key, &status)))
            return status;
        closure->registered = status != codes->ok && status != codes->deinitialized;
        if (is_refusal(codes, status) && key == closure->key)
            status = codes->ok;
    }
    if (status == codes->ok || status == codes->deinitialized)
        csm_closure_stop(closure);
    csm_closure_settle(closure, DIRECT_DROPS);
    return status;
}
