/* Closures of each lifetime, and clients. */
#include "growth.h"

#include <cushim_sim.h>

static void do_nothing(void *unused)
{
    (void)unused;
}

static cushim_client *open_client(unsigned flags)
{
    cushim_client *client = cushim_client_open(flags);
    MUST(!client);
    return client;
}

static void launch(size_t count, CUstream stream, cushim_client *client)
{
    for (size_t i = 0; i < count; i++)
        MUST(direct ? cuLaunchHostFunc(stream, do_nothing, NULL)
                    : cushim_cuLaunchHostFunc_closure(stream, do_nothing, NULL, client, do_nothing,
                                                      NULL));
}

static void run_directly(size_t count, const void *unused)
{
    (void)unused;
    CUstream stream = new_stream();
    start_clock();
    launch(count, stream, NULL);
    DRIVER(cuStreamSynchronize, stream);
    stop_clock();
}

static void run_queued(size_t count, const void *unused)
{
    (void)unused;
    CUstream stream = new_stream();
    cushim_client *client = open_client(CUSHIM_QUEUED);
    start_clock();
    launch(count, stream, client);
    DRIVER(cuStreamSynchronize, stream);
    MUST(!direct && cushim_client_dispatch(client, 0) != 2 * (int)count);
    stop_clock();
}

static void close_with_queue(size_t count, const void *unused)
{
    (void)unused;
    CUstream stream = new_stream();
    cushim_client *client = open_client(CUSHIM_QUEUED);
    launch(count, stream, client);
    DRIVER(cuStreamSynchronize, stream);
    start_clock();
    MUST(cushim_client_close(client, -1));
    stop_clock();
}

static void run_captured(size_t count, const void *unused)
{
    (void)unused;
    CUgraph graph;
    CUstream stream = new_stream();
    start_clock();
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    launch(count, stream, NULL);
    DRIVER(cuStreamEndCapture, stream, &graph);
    DRIVER(cuGraphDestroy, graph);
    MUST(!cushim_sim_wait_idle(-1));
    stop_clock();
}

struct node {
    CUgraphNode handle;
    cushim_ref ref;
};

static const CUDA_HOST_NODE_PARAMS host_node = {do_nothing, NULL};

static struct node *add_nodes(size_t count, CUgraph *graph, cushim_client *client)
{
    struct node *nodes = scratch(count, sizeof *nodes);
    DRIVER(cuGraphCreate, graph, 0);
    for (struct node *node = nodes; node < nodes + count; node++)
        MUST(direct ? cuGraphAddHostNode(&node->handle, *graph, NULL, 0, &host_node)
                    : cushim_cuGraphAddHostNode_closure(&node->handle, *graph, NULL, 0, &host_node,
                                                        client, do_nothing, &node->ref));
    return nodes;
}

static void destroy_graph(CUgraph graph)
{
    DRIVER(cuGraphDestroy, graph);
    MUST(!cushim_sim_wait_idle(-1));
}

static void replace_nodes(size_t count, const void *unused)
{
    (void)unused;
    CUgraph graph;
    CUDA_HOST_NODE_PARAMS shown;
    start_clock();
    const struct node *nodes = add_nodes(count, &graph, NULL);
    for (size_t i = 0; i < count; i++) {
        CUgraphNode node = nodes[scattered(i, count)].handle;
        DRIVER(cuGraphHostNodeGetParams, node, &shown);
        MUST(direct ? cuGraphHostNodeSetParams(node, &host_node)
                    : cushim_cuGraphHostNodeSetParams_closure(node, &host_node, NULL, do_nothing,
                                                              NULL));
    }
    destroy_graph(graph);
    stop_clock();
}

static void end_refs(size_t count, const void *unused)
{
    (void)unused;
    cushim_status (*const ends[])(cushim_ref) = {cushim_release, cushim_release_later,
                                                 cushim_disown};
    CUgraph graph;
    const struct node *nodes = add_nodes(count, &graph, NULL);
    start_clock();
    for (size_t i = 0; i < count; i++)
        MUST(ends[i % LENGTH(ends)](nodes[scattered(i, count)].ref));
    MUST(cushim_flush(-1));
    stop_clock();
    destroy_graph(graph);
}

static void close_with_closures(size_t count, const void *unused)
{
    (void)unused;
    CUgraph graph;
    cushim_client *client = open_client(CUSHIM_DIRECT);
    add_nodes(count, &graph, client);
    start_clock();
    MUST(cushim_client_close(client, -1));
    stop_clock();
    destroy_graph(graph);
}

static void notified(CUasyncNotificationInfo *what, void *data, CUasyncCallbackHandle handle)
{
    (void)what;
    (void)data;
    (void)handle;
}

static void subscribe(size_t count, const void *unused)
{
    (void)unused;
    CUasyncCallbackHandle *handles = scratch(count, sizeof(CUasyncCallbackHandle));
    start_clock();
    for (size_t i = 0; i < count; i++)
        DRIVER(cuDeviceRegisterAsyncNotification, 0, notified, NULL, &handles[i]);
    MUST(cushim_sim_raise_notification(0, 1) != (int)count);
    for (size_t i = 0; i < count; i++)
        DRIVER(cuDeviceUnregisterAsyncNotification, 0, handles[scattered(i, count)]);
    stop_clock();
}

static void open_and_close(size_t count, bool with_descriptor)
{
    cushim_client **clients = scratch(count, sizeof(cushim_client *));
    start_clock();
    for (size_t i = 0; i < count; i++) {
        clients[i] = open_client(CUSHIM_QUEUED);
        MUST(with_descriptor && cushim_client_fd(clients[i]) < 0);
        MUST(cushim_client_dispatch(clients[i], 0));
    }
    for (size_t i = 0; i < count; i++)
        MUST(cushim_client_close(clients[scattered(i, count)], -1));
    stop_clock();
}

static void empty_clients(size_t count, const void *unused)
{
    (void)unused;
    open_and_close(count, false);
}

static void polled_clients(size_t count, const void *unused)
{
    (void)unused;
    open_and_close(count, true);
}

static void make_closures(size_t count)
{
    CUgraph graph;
    add_nodes(count, &graph, open_client(CUSHIM_DIRECT));
}

static void make_ended_closures(size_t count)
{
    CUgraph graph;
    add_nodes(count, &graph, NULL);
    destroy_graph(graph);
}

static void make_queued_calls(size_t count)
{
    CUstream stream = new_stream();
    launch(count, stream, open_client(CUSHIM_QUEUED));
    DRIVER(cuStreamSynchronize, stream);
}

static void make_clients(size_t count)
{
    while (count--)
        open_client(CUSHIM_QUEUED);
}

void add_closures(void)
{
    static const struct operation operations[] = {
        {"host function: direct", run_directly, NULL, 0, 0},
        {"host function: queued, dispatch", run_queued, NULL, 0, 0},
        {"host function: captured", run_captured, NULL, 0, 0},
        {"host node: add, get, replace", replace_nodes, NULL, 0, 0},
        {"host node: release, release later, disown", end_refs, NULL, NO_DRIVER | FLUSHES, 0},
        {"notification: register, call, unregister", subscribe, NULL, 0, 0},
        {"client: open, dispatch, close", empty_clients, NULL, NO_DRIVER, 0},
        {"client: descriptor", polled_clients, NULL, NO_DRIVER, 25},
        {"client: close with closures", close_with_closures, NULL, NO_DRIVER, 0},
        {"client: close with queued calls", close_with_queue, NULL, NO_DRIVER, 0},
    };
    for (size_t i = 0; i < LENGTH(operations); i++)
        add_operation(operations[i]);

    add_population((struct population){"closures", make_closures, 2000, 0});
    add_population((struct population){"ended closures", make_ended_closures, 2000, 0});
    add_population((struct population){"queued calls", make_queued_calls, 2000, 0});
    add_population((struct population){"clients", make_clients, 1000, 0});
}
