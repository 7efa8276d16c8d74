/* Invariants:
 * - A client is never freed, and once closed stays closed.
 * - Its descriptor is readable exactly while its queue is not empty or it is closed. It is never
 *   closed either: an event loop that still polls it must not meet another file there.
 * - Deliveries are accepted even after a close, because each is a use that somebody must end. From
 *   then on only a close takes them, and it discards their calls.
 * - A client from before a fork is closed in the child, which touches nothing else of it. */
#include "clients.h"

#include "../base/errors.h"
#include "../base/process.h"

#include <stdlib.h>

enum { QUEUED_CALL_LIMIT = 65536 };

static _Atomic(cushim_client *) all_clients;
static _Atomic uint64_t lost_calls;

void csm_clients_start(void)
{
    lost_calls = 0;
}

bool csm_client_is_inherited(const cushim_client *client)
{
    return client->fork_depth != csm_fork_depth();
}

bool csm_client_is_queued(const cushim_client *client)
{
    return client && client->queued;
}

bool csm_client_is_closed(const cushim_client *client)
{
    return client && (client->closed || csm_client_is_inherited(client));
}

cushim_client *cushim_client_open(unsigned flags)
{
    if (flags & ~(unsigned)CUSHIM_QUEUED) {
        csm_fail(0, "cushim_client_open: unknown flags 0x%x", flags);
        return NULL;
    }
    csm_set_up();
    cushim_client *client = csm_aligned_alloc(CSM_CACHE_LINE, sizeof *client);
    if (!client) {
        csm_fail(0, "cushim_client_open: out of memory");
        return NULL;
    }
    *client = (cushim_client){.queued = flags & CUSHIM_QUEUED,
                              .fork_depth = csm_fork_depth(),
                              .next = all_clients,
                              .fd = -1};
    csm_lock_init(&client->lock);
    csm_signal_init(&client->changed);
    while (!atomic_compare_exchange_weak(&all_clients, &client->next, client))
        continue;
    return client;
}

/* -1 with an explanation, or the flag. `what` is the system's word for it. */
static int flag_of(cushim_client *client, const char *call, const char *what)
{
    if (!csm_client_is_queued(client) || csm_client_is_inherited(client)) {
        csm_fail(0, "%s: only a queued client of this process has a %s", call, what);
        return -1;
    }
    csm_acquire(&client->lock);
    if (client->fd < 0) {
        client->fd = csm_flag_open();
        if (client->fd >= 0 && (client->first || client->closed))
            csm_flag_raise(client->fd);
    }
    int fd = client->fd;
    csm_unlock(&client->lock);
    if (fd < 0)
        csm_fail(0, "%s: the process cannot open another %s", call, what);
    return fd;
}

int cushim_client_fd(cushim_client *client)
{
    if (!CSM_FLAG_IS_HANDLE)
        return flag_of(client, __func__, "descriptor");
    csm_fail(0, "cushim_client_fd: on Windows, wait for cushim_client_handle instead");
    return -1;
}

void *cushim_client_handle(cushim_client *client)
{
    if (!CSM_FLAG_IS_HANDLE) {
        csm_fail(0, "cushim_client_handle: on this system, poll cushim_client_fd instead");
        return NULL;
    }
    int flag = flag_of(client, __func__, "handle");
    return flag < 0 ? NULL : (void *)(intptr_t)flag;
}

bool csm_client_add_closure(cushim_client *client)
{
    if (csm_client_is_closed(client))
        return false;
    client->closures++;
    return true;
}

void csm_client_remove_closure(cushim_client *client)
{
    /* A close sets its flag and then reads the count, so one of the two sees the other. */
    if (--client->closures == 0 && client->closed && !csm_client_is_inherited(client)) {
        csm_acquire(&client->lock);
        csm_wake_all(&client->changed);
        csm_unlock(&client->lock);
    }
}

static void push_delivery(cushim_client *client, struct delivery *delivery)
{
    if (!client->first) {
        if (client->fd >= 0)
            csm_flag_raise(client->fd);
        csm_wake_all(&client->changed);
    }
    delivery->next = NULL;
    *(client->first ? &client->last->next : &client->first) = delivery;
    client->last = delivery;
    client->length++;
    client->calls += !delivery->is_last;
}

void csm_client_enqueue(cushim_client *client, struct delivery *delivery)
{
    csm_acquire(&client->lock);
    push_delivery(client, delivery);
    csm_unlock(&client->lock);
}

bool csm_client_offer(cushim_client *client, struct delivery *delivery, bool once)
{
    csm_acquire(&client->lock);
    bool accepted = delivery && (once || client->calls < QUEUED_CALL_LIMIT);
    if (accepted)
        push_delivery(client, delivery);
    csm_unlock(&client->lock);
    if (!accepted)
        lost_calls++;
    return accepted;
}

uint64_t csm_lost_calls(void)
{
    return lost_calls;
}
