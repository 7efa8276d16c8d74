/* Waiting for a queued client as an event loop does, on either system. */
#ifndef CUSHIM_TESTING_CLIENTS_H
#define CUSHIM_TESTING_CLIENTS_H

#include "testing.h"

#include <cushim.h>

#ifdef _WIN32
static inline bool is_waitable(cushim_client *client)
{
    return cushim_client_handle(client) != NULL;
}

static inline bool is_readable(cushim_client *client, int timeout_ms)
{
    return wait_for_handle(cushim_client_handle(client), timeout_ms);
}
#else
#include <poll.h>

static inline bool is_waitable(cushim_client *client)
{
    return cushim_client_fd(client) != -1;
}

static inline bool is_readable(cushim_client *client, int timeout_ms)
{
    struct pollfd descriptor = {.fd = cushim_client_fd(client), .events = POLLIN};
    EXPECT(descriptor.fd >= 0);
    return poll(&descriptor, 1, timeout_ms) == 1;
}
#endif

#endif
