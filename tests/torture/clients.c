/* Two direct clients and two queued ones, which any thread may dispatch, close and replace. */
#include "testing_clients.h"
#include "torture.h"

enum { CLIENTS = 4, DESCRIPTOR_LIMIT = 200 };

static _Atomic(struct tenant *) tenants[CLIENTS], all_tenants;
static _Atomic uint64_t opened;

static void feel_pressure(void *tenant)
{
    EXPECT(!((struct tenant *)tenant)->closed);
}

static struct tenant *open_tenant(unsigned flags)
{
    struct tenant *tenant = calloc(1, sizeof *tenant);
    EXPECT(tenant && (tenant->client = cushim_client_open(flags)));
    OK(cushim_on_pressure(tenant->client, feel_pressure, tenant));
    /* A client keeps its descriptor for ever. */
    tenant->polled = opened++ < DESCRIPTOR_LIMIT && flags == CUSHIM_QUEUED;
    tenant->next = all_tenants;
    while (!atomic_compare_exchange_weak(&all_tenants, &tenant->next, tenant))
        continue;
    return tenant;
}

static void close_tenant(struct tenant *tenant)
{
    cushim_status status;
    while ((status = cushim_client_close(tenant->client, (int)random_below(2))) == CUSHIM_TIMEOUT)
        continue;
    EXPECT(status == CUSHIM_OK);
    tenant->closed = true;
    EXPECT(cushim_client_dispatch(tenant->client, 0) == -1);
}

void open_clients(void)
{
    for (unsigned i = 0; i < CLIENTS; i++)
        tenants[i] = open_tenant(i % 2 ? CUSHIM_QUEUED : CUSHIM_DIRECT);
}

void replace_client(void)
{
    unsigned i = random_below(CLIENTS);
    close_tenant(atomic_exchange(&tenants[i], open_tenant(i % 2 ? CUSHIM_QUEUED : CUSHIM_DIRECT)));
}

void close_clients(void)
{
    for (unsigned i = 0; i < CLIENTS; i++)
        close_tenant(tenants[i]);
    for (struct tenant *tenant; (tenant = all_tenants); free(tenant))
        all_tenants = tenant->next;
}

void dispatch_any(void)
{
    const struct tenant *tenant = tenants[random_below(CLIENTS / 2) * 2 + 1];
    if (tenant->polled && !is_readable(tenant->client, 0))
        return;
    cushim_client_dispatch(tenant->client, random_below(16) == 0);
}

void dispatch_all(void)
{
    for (unsigned i = 1; i < CLIENTS; i += 2)
        EXPECT(cushim_client_dispatch(tenants[i]->client, 1) >= 0);
}

struct tenant *any_tenant(void)
{
    return tenants[random_below(CLIENTS)];
}

uint64_t clients_opened(void)
{
    return opened;
}
