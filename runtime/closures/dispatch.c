/* Running what waits in a client, and closing one. */
#include "../base/errors.h"
#include "../base/thread.h"
#include "closures.h"
#include "delivery.h"

/* Unlocks while it runs the first delivery. False if this is now the child of a fork. */
static bool deliver_first(cushim_client *client, int *done)
{
    struct delivery *delivery = client->first;
    client->first = delivery->next;
    client->length--;
    client->calls -= !delivery->is_last;
    bool discard = client->closed;
    if (!client->first && !discard && client->fd >= 0)
        csm_flag_lower(client->fd);
    csm_unlock(&client->lock);

    *done += csm_deliver(client, delivery, discard);
    if (csm_client_is_inherited(client))
        return false;
    csm_acquire(&client->lock);
    return true;
}

int cushim_client_dispatch(cushim_client *client, int timeout_ms)
{
    if (!client || csm_client_is_closed(client) || csm_is_last_thread())
        return -1;
    csm_deadline deadline = csm_deadline_after(csm_holds_loader_lock() ? 0 : timeout_ms);
    csm_acquire(&client->lock);
    while (!client->first && !client->closed && csm_wait(&client->changed, &client->lock, deadline))
        continue;

    /* Only what is there now, so that an event loop gets its turn again. */
    int done = 0;
    for (size_t left = client->length; left && client->first && !client->closed; left--)
        if (!deliver_first(client, &done))
            return -1;
    csm_unlock(&client->lock);
    return !done && client->closed ? -1 : done;
}

static bool is_running_here(const cushim_client *client)
{
    for (const struct frame *frame = csm_this_thread.frames; frame; frame = frame->outer)
        if (frame->client == client)
            return true;
    return false;
}

cushim_status cushim_client_close(cushim_client *client, int timeout_ms)
{
    if (!client)
        return csm_fail(0, "cushim_client_close: the client is NULL");
    if (csm_client_is_inherited(client) || csm_is_last_thread())
        return CUSHIM_OK;
    csm_deadline deadline = csm_deadline_after(csm_holds_loader_lock() ? 0 : timeout_ms);
    csm_acquire(&client->lock);
    client->closed = true;
    if (client->fd >= 0)
        csm_flag_raise(client->fd);
    csm_wake_all(&client->changed);
    csm_unlock(&client->lock);

    /* A registration that the driver refuses fires the log callbacks, and one may close. */
    bool from_inside = csm_closures_end_client(client) || is_running_here(client);
    if (csm_client_is_inherited(client))
        return CUSHIM_OK;

    int ignored = 0;
    csm_acquire(&client->lock);
    while (client->closures) {
        if (client->first && !deliver_first(client, &ignored))
            return CUSHIM_OK;
        if (!client->first && client->closures &&
            (from_inside || !csm_wait(&client->changed, &client->lock, deadline)))
            break;
    }
    csm_unlock(&client->lock);

    if (!client->closures)
        return CUSHIM_OK;
    if (from_inside)
        return csm_explain(CUSHIM_WOULD_DEADLOCK,
                           "cushim_client_close: this thread is inside one of the client's calls, "
                           "drops or registrations; call it again outside");
    if (csm_holds_loader_lock())
        return csm_explain(CUSHIM_WOULD_DEADLOCK,
                           "cushim_client_close: a call, drop or registration is still running, "
                           "and may need the loader's lock, which this thread holds");
    return csm_explain(CUSHIM_TIMEOUT,
                       "cushim_client_close: a call, drop or registration is still running");
}
