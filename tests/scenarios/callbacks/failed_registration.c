/* However the registering call fails, the drop has run on the caller's thread when it returns. */
#include "entrances.h"
#include "musl.h"

#include <string.h>

static void expect_consumed(const struct probe *probe)
{
    EXPECT_EQ(probe->drops, 1);
    EXPECT(is_this_thread(probe->dropper));
    EXPECT_EQ(probe->ref, 0);
    EXPECT_EQ(probe->calls, 0);
}

/* Returns whether the registration made that many driver calls. */
static bool fail_step(const struct entrance *entrance, cushim_client *client, int step, int *failed)
{
    struct probe probe = {.client = client, .ref = 1};
    entrance->prepare();
    int64_t before = sim->thread_calls(NULL);
    OK(sim->fail(NULL, step, CUDA_ERROR_OUT_OF_MEMORY));
    CUresult status = entrance->enter(&probe);
    bool reached = sim->thread_calls(NULL) - before >= step;
    sim->clear_hooks();

    if (status) {
        EXPECT_EQ(status, CUDA_ERROR_OUT_OF_MEMORY);
        expect_consumed(&probe);
        ++*failed;
    }
    if (entrance->trigger)
        entrance->trigger();
    entrance->finish(&probe);
    if (!status) {
        /* One of cushim's own questions failed. The drop may then be late; no call is lost. */
        EXPECT(sim->wait_idle(PATIENCE_MS));
        cushim_release(probe.ref);
        await_drop(&probe);
    }
    EXPECT_EQ(probe.calls > 0, !status && entrance->trigger);

    OK(cushim_flush(PATIENCE_MS));
    EXPECT(sim->wait_idle(PATIENCE_MS));
    EXPECT_EQ(live_in_simulator(CUSHIM_SIM_USER_OBJECT), 0);
    return reached;
}

static void fail_each_step(const struct entrance *entrance, struct probe *probe)
{
    int failed = 0;
    for (int step = 1; fail_step(entrance, probe->client, step, &failed); step++)
        continue;
    EXPECT(failed > 0);
}

TEST(each_driver_call_fails_in_turn)
{
    allow_in_log(CUDA_ERROR_OUT_OF_MEMORY);
    need_simulator("uses its controls");
    for_each_entrance(fail_each_step);
}

static void use_closed_client(const struct entrance *entrance, struct probe *probe)
{
    if (!probe->client)
        return;
    OK(cushim_client_close(probe->client, 0));
    entrance->prepare();
    probe->ref = 1;
    EXPECT_EQ(entrance->enter(probe), CUDA_ERROR_INVALID_VALUE);
    EXPECT(strstr(cushim_last_error(), "closed"));
    expect_consumed(probe);
    entrance->finish(probe);
}

TEST(the_client_is_closed)
{
    for_each_entrance(use_closed_client);
}

static void clobber_last_error(struct probe *probe)
{
    (void)probe;
    EXPECT_EQ(cushim_release(0), CUSHIM_GONE);
}

TEST(the_driver_lacks_the_function)
{
    need_simulator("uses its controls");
    struct probe probe = {.on_drop = clobber_last_error, .ref = 1};
    if (ON_MUSL)
        skip("on musl the simulator cannot hide a function from dlsym");
    OK(sim->hide("cuLaunchHostFunc", 1));
    EXPECT_EQ(launch(stream, &probe), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT(strstr(cushim_last_error(), "cuLaunchHostFunc"));
    expect_consumed(&probe);
}

TEST(there_is_no_context)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED), .ref = 1};
    OK(cushim_cuCtxSetCurrent(NULL));
    EXPECT_EQ(launch(NULL, &probe), CUDA_ERROR_INVALID_CONTEXT);
    expect_consumed(&probe);
    EXPECT_EQ(cushim_client_dispatch(probe.client, 0), 0);
}

TEST(the_function_is_null)
{
    struct probe probe = {.ref = 1};
    EXPECT_EQ(cushim_cuLaunchHostFunc_closure(stream, NULL, &probe, NULL, probe_drop, &probe.ref),
              CUDA_ERROR_INVALID_VALUE);
    expect_consumed(&probe);
}

TEST(the_graph_refuses_the_node)
{
    struct probe probe = {.ref = 1}, orphan = {.ref = 1};
    CUgraph graph;
    CUgraphNode node;
    const CUDA_HOST_NODE_PARAMS parameters = {.fn = probe_call, .userData = &probe};
    OK(cushim_cuGraphCreate(&graph, 0));
    EXPECT_EQ(cushim_cuGraphAddHostNode_closure(&node, graph, NULL, 1, &parameters, NULL,
                                                probe_drop, &probe.ref),
              CUDA_ERROR_INVALID_VALUE);
    expect_consumed(&probe);
    OK(cushim_cuGraphDestroy(graph));

    EXPECT_EQ(add_host_node(NULL, &orphan, &node), CUDA_ERROR_INVALID_VALUE);
    expect_consumed(&orphan);
}

TEST(the_parameters_are_null)
{
    CUgraph graph;
    CUgraphNode node;
    cushim_ref ref = 1;
    OK(cushim_cuGraphCreate(&graph, 0));
    EXPECT_EQ(
        cushim_cuGraphAddHostNode_closure(&node, keep(graph), NULL, 0, NULL, NULL, NULL, &ref),
        CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(ref, 0);
}
