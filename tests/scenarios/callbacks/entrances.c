#include "entrances.h"

#include "subscriptions.h"

#include <stdio.h>

/* What the entrance in use has made. */
static CUgraph graph;
static CUgraphNode node;
static CUgraphExec exec;
static CUuserObject object;
static struct probe original;
static const struct subscription *subscription;

/* Streams */

static void prepare_stream(void)
{
    block_stream(stream);
}

static CUresult launch_in_stream(struct probe *probe)
{
    return launch(stream, probe);
}

static void on_stream(CUstream given, CUresult status, void *probe)
{
    EXPECT(given == stream && status == CUDA_SUCCESS);
    probe_call(probe);
}

static CUresult add_callback(struct probe *probe)
{
    return cushim_cuStreamAddCallback_closure(stream, on_stream, probe, 0, probe->client,
                                              probe_drop, &probe->ref);
}

static void run_stream(void)
{
    unblock_stream();
    OK(cushim_cuStreamSynchronize(stream));
}

static void finish_stream(struct probe *probe)
{
    (void)probe;
    run_stream();
}

/* Graphs */

static void prepare_capture(void)
{
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void prepare_graph(void)
{
    OK(cushim_cuGraphCreate(&graph, 0));
}

static void prepare_node(void)
{
    prepare_graph();
    original = (struct probe){0};
    OK(add_host_node(graph, &original, &node));
}

static void prepare_exec(void)
{
    prepare_node();
    exec = instantiate(graph);
}

static CUresult add_node(struct probe *probe)
{
    CUgraphNode added;
    return add_host_node(graph, probe, &added);
}

static CUresult set_node(struct probe *probe)
{
    const CUDA_HOST_NODE_PARAMS parameters = {.fn = probe_call, .userData = probe};
    return cushim_cuGraphHostNodeSetParams_closure(node, &parameters, probe->client, probe_drop,
                                                   &probe->ref);
}

static CUresult set_exec(struct probe *probe)
{
    const CUDA_HOST_NODE_PARAMS parameters = {.fn = probe_call, .userData = probe};
    return cushim_cuGraphExecHostNodeSetParams_closure(exec, node, &parameters, probe->client,
                                                       probe_drop, &probe->ref);
}

#if CUDA_VERSION >= 12020
static CUgraphNodeParams tagged(struct probe *probe)
{
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_HOST};
    parameters.host.fn = probe_call;
    parameters.host.userData = probe;
    return parameters;
}

static CUresult add_tagged_node(struct probe *probe)
{
    CUgraphNode added;
    CUgraphNodeParams parameters = tagged(probe);
    return any_graph_add_node(&added, graph, &parameters, probe->client, probe_drop, &probe->ref);
}

static CUresult set_tagged_node(struct probe *probe)
{
    CUgraphNodeParams parameters = tagged(probe);
    return cushim_cuGraphNodeSetParams_closure(node, &parameters, probe->client, probe_drop,
                                               &probe->ref);
}

static CUresult set_tagged_exec(struct probe *probe)
{
    CUgraphNodeParams parameters = tagged(probe);
    return cushim_cuGraphExecNodeSetParams_closure(exec, node, &parameters, probe->client,
                                                   probe_drop, &probe->ref);
}
#endif

#if CUDA_VERSION >= 13020
static CUresult launch_with_mode(struct probe *probe)
{
    return cushim_cuLaunchHostFunc_v2_closure(stream, probe_call, probe, CU_HOST_TASK_BLOCKING,
                                              probe->client, probe_drop, &probe->ref);
}
#endif

static void end_capture(void)
{
    if (!graph)
        OK(cushim_cuStreamEndCapture(stream, &graph));
}

static void launch_graph(void)
{
    end_capture();
    if (!exec)
        exec = instantiate(graph);
    run_graph(exec);
}

static void finish_graph(struct probe *probe)
{
    (void)probe;
    end_capture();
    if (exec)
        OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(graph));
    if (node)
        await_drop(&original);
    graph = NULL;
    node = NULL;
    exec = NULL;
}

/* User objects and subscriptions */

static void prepare_nothing(void)
{
}

static CUresult create_object(struct probe *probe)
{
    return cushim_cuUserObjectCreate_closure(&object, probe, probe_call, 1,
                                             CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, probe->client,
                                             probe_drop, &probe->ref);
}

static void release_object(void)
{
    if (object)
        OK(cushim_cuUserObjectRelease(object, 1));
    object = NULL;
}

static void finish_object(struct probe *probe)
{
    (void)probe;
    release_object();
}

static void finish_subscription(struct probe *probe)
{
    if (!probe->handle)
        return;
    CUresult status = subscription->unsubscribe(probe->handle);
    EXPECT(status == CUDA_SUCCESS || status == CUDA_ERROR_INVALID_VALUE); /* if released */
}

static const struct entrance all[] = {
    {"cuLaunchHostFunc", 0, false, prepare_stream, launch_in_stream, run_stream, finish_stream},
    {"cuLaunchHostFunc", 0, false, prepare_capture, launch_in_stream, launch_graph, finish_graph},
    {"cuStreamAddCallback", 0, false, prepare_stream, add_callback, run_stream, finish_stream},
    {"cuUserObjectCreate", 0, false, prepare_nothing, create_object, release_object, finish_object},
    {"cuGraphAddHostNode", 0, false, prepare_graph, add_node, launch_graph, finish_graph},
    {"cuGraphHostNodeSetParams", 0, false, prepare_node, set_node, launch_graph, finish_graph},
    {"cuGraphExecHostNodeSetParams", 0, true, prepare_exec, set_exec, launch_graph, finish_graph},
#if CUDA_VERSION >= 12020
    {"cuGraphAddNode", 12020, false, prepare_graph, add_tagged_node, launch_graph, finish_graph},
    {"cuGraphNodeSetParams", 12020, false, prepare_node, set_tagged_node, launch_graph,
     finish_graph},
    {"cuGraphExecNodeSetParams", 12020, true, prepare_exec, set_tagged_exec, launch_graph,
     finish_graph},
#endif
#if CUDA_VERSION >= 13020
    {"cuLaunchHostFunc_v2", 13020, false, prepare_stream, launch_with_mode, run_stream,
     finish_stream},
    {"cuLaunchHostFunc_v2", 13020, false, prepare_capture, launch_with_mode, launch_graph,
     finish_graph},
#endif
};

enum { ENTRANCES = sizeof all / sizeof *all };
static bool is_there[ENTRANCES];

__attribute__((constructor)) static void find_entrances(void)
{
    for (size_t i = 0; i < ENTRANCES; i++)
        is_there[i] = can_test(all[i].function, all[i].since_version);
}

static void with_each_client(const struct entrance *entrance,
                             void (*check)(const struct entrance *, struct probe *))
{
    static const char *const kinds[] = {"null", "direct", "queued"};
    static char text[128];
    for (int kind = 0; kind < 3; kind++) {
        snprintf(text, sizeof text, "%s%s, %s client", entrance->function,
                 entrance->prepare == prepare_capture ? " captured" : "", kinds[kind]);
        subject = text;
        struct probe probe = {0};
        if (kind)
            probe.client = open_client(kind == 1 ? CUSHIM_DIRECT : CUSHIM_QUEUED);
        check(entrance, &probe);
        EXPECT_EQ(counts_now().closures, 0);
    }
}

void for_each_entrance(void (*check)(const struct entrance *, struct probe *))
{
    for (size_t i = 0; i < ENTRANCES; i++)
        if (is_there[i])
            with_each_client(&all[i], check);

    for (size_t i = 0; (subscription = subscriptions[i]); i++) {
        const struct entrance entrance = {.function = subscription->registers,
                                          .prepare = prepare_nothing,
                                          .enter = subscription->subscribe,
                                          .trigger =
                                              can_fire(subscription) ? subscription->fire : NULL,
                                          .finish = finish_subscription};
        with_each_client(&entrance, check);
    }
}
