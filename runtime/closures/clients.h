/* Clients, and the deliveries that wait in a queued one. */
#ifndef CUSHIM_CLIENTS_H
#define CUSHIM_CLIENTS_H

#include "../contexts/contexts.h"

CSM_PRIVATE_BEGIN

struct call {
    const cushim_callback *callback;
    cushim_fn function; /* NULL in a delivery that only drops */
    void *data;
};

/* One use of its closure. */
struct delivery {
    struct delivery *next;
    cushim_ref token;
    struct call call;
    bool is_last; /* the closure's own, and freed with its drop */
    _Alignas(CSM_ANY_ALIGNMENT) char arguments[];
};

struct cushim_client {
    _Alignas(CSM_CACHE_LINE) _Atomic uint64_t closures; /* far from what every call reads */

    csm_lock lock; /* guards this group */
    csm_signal changed;
    struct delivery *first, *last;
    size_t length, calls; /* `calls` counts those that are not a closure's last */
    int fd;               /* -1 until it is asked for */

    unsigned fork_depth; /* immutable */
    cushim_client *next; /* immutable; keeps it reachable for leak checkers */
    bool queued;         /* immutable */
    atomic_bool closed;  /* written under the lock */

    /* Its closures, each list guarded by the lock of their shard. */
    _Alignas(CSM_CACHE_LINE) struct member *undropped[CLOSURE_SHARDS];
};

void csm_clients_start(void);

/* From before a fork. */
bool csm_client_is_inherited(const cushim_client *client);
/* NULL is a direct client that never closes. */
bool csm_client_is_queued(const cushim_client *client);
bool csm_client_is_closed(const cushim_client *client);

/* A close waits until each closure that was added has been removed, after its drop. Adding fails
 * once the client is closed, and takes no lock. */
bool csm_client_add_closure(cushim_client *client);
void csm_client_remove_closure(cushim_client *client);

void csm_client_enqueue(cushim_client *client, struct delivery *delivery);
/* The same for a call that may be lost: because it is NULL, or repeats and the queue is full. */
bool csm_client_offer(cushim_client *client, struct delivery *delivery, bool once);
uint64_t csm_lost_calls(void);

CSM_PRIVATE_END

#endif
