#include "fixture.h"
#include "testing_clients.h"

#include <stdio.h>

enum { MOST_KEPT = 8 };

CUdevice device;
CUstream stream;

static CUgraph kept[MOST_KEPT];
static int kept_count;

bool can_test(const char *function, int since_version)
{
    if (CUDA_VERSION >= since_version && driver_has(function))
        return true;
    printf("skipped what needs %s: the header or the driver lacks it\n", function);
    return false;
}

CUgraph keep(CUgraph graph)
{
    EXPECT(kept_count < MOST_KEPT);
    return kept[kept_count++] = graph;
}

BEFORE_EACH
{
    CUcontext context;
    OK(cushim_cuInit(0));
    OK(cushim_cuDeviceGet(&device, 0));
    OK(cushim_cuDevicePrimaryCtxRetain(&context, device));
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

AFTER_EACH
{
    OK(cushim_flush(PATIENCE_MS));
    EXPECT_EQ(counts_now().closures, 0);
    if (sim) {
        EXPECT_EQ(live_in_simulator(CUSHIM_SIM_LOG_CALLBACK), log_listeners());
        EXPECT_EQ(live_in_simulator(CUSHIM_SIM_NOTIFICATION), 0);
    }

    /* So that check mode has nothing to report at exit. A test may have ended the context. */
    while (kept_count)
        OK(cushim_cuGraphDestroy(kept[--kept_count]));
    cushim_cuDevicePrimaryCtxRelease(device);
}

void probe_call(void *data)
{
    struct probe *probe = data;
    probe->running++;
    EXPECT_EQ(probe->drops, 0);
    probe->caller = pthread_self();
    probe->calls++;
    if (probe->on_call)
        probe->on_call(probe);
    probe->running--;
}

void probe_drop(void *data)
{
    struct probe *probe = data;
    EXPECT_EQ(probe->running, 0);
    probe->dropper = pthread_self();
    if (probe->on_drop)
        probe->on_drop(probe);
    EXPECT_EQ(probe->drops++, 0);
}

void wait_at_gate(struct probe *probe)
{
    AWAIT(probe->gate, 1);
}

bool is_this_thread(pthread_t thread)
{
    return pthread_equal(thread, pthread_self());
}

void await_drop(struct probe *probe)
{
    if (is_queued(probe->client))
        while (!probe->drops)
            EXPECT(cushim_client_dispatch(probe->client, PATIENCE_MS) > 0);
    AWAIT(probe->drops, 1);
}

CUresult launch(CUstream on, struct probe *probe)
{
    return cushim_cuLaunchHostFunc_closure(on, probe_call, probe, probe->client, probe_drop,
                                           &probe->ref);
}

CUresult add_host_node(CUgraph graph, struct probe *probe, CUgraphNode *node)
{
    const CUDA_HOST_NODE_PARAMS parameters = {.fn = probe_call, .userData = probe};
    return cushim_cuGraphAddHostNode_closure(node, graph, NULL, 0, &parameters, probe->client,
                                             probe_drop, &probe->ref);
}

CUgraph capture(struct probe *probe)
{
    CUgraph graph;
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(stream, probe));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    return graph;
}

CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

void run_graph(CUgraphExec exec)
{
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuStreamSynchronize(stream));
}

static atomic_int blocks_reached, blocks_lifted;

static void block(void *unused)
{
    (void)unused;
    AWAIT(blocks_lifted, ++blocks_reached);
}

void block_stream(CUstream blocked)
{
    OK(cushim_cuLaunchHostFunc(blocked, block, NULL));
    AWAIT(blocks_reached, blocks_lifted + 1);
}

void unblock_stream(void)
{
    blocks_lifted = blocks_reached;
}

/* A real driver has no such wait, but its one thread runs destructors as they fall due. */
static void let_destructors_run(void)
{
    if (sim) {
        EXPECT(sim->wait_idle(PATIENCE_MS));
        return;
    }
    struct probe marker = {0};
    CUuserObject object;
    OK(cushim_cuUserObjectCreate_closure(&object, &marker, probe_call, 1,
                                         CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, NULL, probe_drop,
                                         NULL));
    OK(cushim_cuUserObjectRelease(object, 1));
    AWAIT(marker.drops, 1);
}

void expect_alive(const struct probe *probe, int calls)
{
    let_destructors_run();
    EXPECT_EQ(probe->calls, calls);
    EXPECT_EQ(probe->drops, 0);
}

cushim_client *open_client(unsigned flags)
{
    cushim_client *client = cushim_client_open(flags);
    EXPECT(client);
    return client;
}

void *dispatch_until_closed(void *client)
{
    while (cushim_client_dispatch(client, -1) >= 0)
        continue;
    return NULL;
}

bool is_queued(cushim_client *client)
{
    return client && is_waitable(client);
}

cushim_counts counts_now(void)
{
    cushim_counts counts;
    cushim_count(&counts);
    return counts;
}

uint64_t live_in_simulator(int kind)
{
    cushim_sim_counts counts;
    OK(sim->count(kind, &counts));
    return counts.live;
}
