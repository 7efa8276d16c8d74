/* Who may end a closure, and when its data is free. */
#include "subscriptions.h"

#include <stdlib.h>

TEST(client_drop_and_ref_may_each_be_null)
{
    struct probe probe = {0};
    OK(cushim_cuLaunchHostFunc_closure(stream, probe_call, &probe, NULL, NULL, NULL));
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(probe.calls, 1);
}

struct box {
    cushim_ref ref;
    struct probe *probe;
};

static void call_box(void *box)
{
    probe_call(((struct box *)box)->probe);
}

static void drop_box(void *box)
{
    struct probe *probe = ((struct box *)box)->probe;
    free(box);
    probe_drop(probe);
}

/* The ref lies in the data, so AddressSanitizer sees if the shim writes it after the drop. */
static void *launch_box(void *probe)
{
    struct box *box = malloc(sizeof *box);
    if (!box)
        abort();
    box->probe = probe;
    OK(cushim_cuLaunchHostFunc_closure(stream, call_box, box, NULL, drop_box, &box->ref));
    return NULL;
}

TEST(a_one_shot_may_end_before_its_registration_returns)
{
    need_simulator("uses its controls");
    struct probe probe = {0};
    pthread_t held = start_held("cuLaunchHostFunc", CUSHIM_SIM_AFTER, launch_box, &probe);
    AWAIT(probe.drops, 1);
    finish_held(held);
    EXPECT_EQ(probe.calls, 1);
}

static void *subscribe(void *probe)
{
    OK(firing_subscriptions[0]->subscribe(probe));
    return NULL;
}

static void release_own_ref(struct probe *probe)
{
    OK(cushim_release(probe->ref));
}

TEST(a_callback_may_release_itself_before_its_registration_returns)
{
    need_firing_subscription();
    need_simulator("uses its controls");
    struct probe probe = {.on_call = release_own_ref};
    pthread_t held =
        start_held(firing_subscriptions[0]->registers, CUSHIM_SIM_AFTER, subscribe, &probe);
    firing_subscriptions[0]->fire();
    EXPECT_EQ(probe.drops, 0);
    finish_held(held);
    EXPECT_EQ(probe.calls, 1);
    EXPECT_EQ(probe.drops, 1);
}

TEST(a_graph_callback_may_release_itself)
{
    struct probe probe = {.on_call = release_own_ref};
    CUgraphExec exec = instantiate(keep(capture(&probe)));
    run_graph(exec);
    run_graph(exec);
    EXPECT_EQ(probe.calls, 1);
    EXPECT_EQ(probe.drops, 1);
}

TEST(a_release_returns_during_a_call_and_the_drop_follows_it)
{
    struct probe probe = {.on_call = wait_at_gate};
    CUgraphExec exec = instantiate(keep(capture(&probe)));
    OK(cushim_cuGraphLaunch(exec, stream));
    AWAIT(probe.calls, 1);
    OK(cushim_release(probe.ref));
    EXPECT_EQ(probe.drops, 0);
    EXPECT_EQ(counts_now().closures, 1);

    probe.gate = 1;
    run_graph(exec);
    EXPECT_EQ(probe.calls, 1);
    EXPECT_EQ(probe.drops, 1);
}

TEST(a_stale_token_never_reaches_the_next_closure)
{
    struct probe old = {0}, next = {0};
    block_stream(stream);
    OK(launch(stream, &old));
    OK(cushim_release(old.ref));
    CUgraph graph;
    CUgraphNode node;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(add_host_node(keep(graph), &next, &node));
    EXPECT(next.ref != old.ref);

    unblock_stream();
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(cushim_release(old.ref), CUSHIM_GONE);
    EXPECT_EQ(old.calls + next.calls + next.drops, 0);
    OK(cushim_release(next.ref));
}

TEST(a_destroyed_stream_still_makes_its_calls)
{
    struct probe probe = {0};
    block_stream(stream);
    OK(launch(stream, &probe));
    OK(cushim_cuStreamDestroy(stream));
    unblock_stream();
    await_drop(&probe);
    EXPECT_EQ(probe.calls, 1);
}

TEST(a_flush_waits_for_a_put_off_drop)
{
    struct probe probe = {.on_drop = wait_at_gate};
    keep(capture(&probe));
    OK(cushim_release_later(probe.ref));
    settle();
    EXPECT_EQ(cushim_flush(0), CUSHIM_TIMEOUT);
    probe.gate = 1;
    OK(cushim_flush(PATIENCE_MS));
    EXPECT_EQ(probe.drops, 1);
}

#if CUDA_VERSION >= 12090
static void on_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level;
    (void)message;
    (void)length;
    probe_call(data);
}

TEST(a_log_callback_needs_no_handle)
{
    need_logs();
    struct probe probe = {0};
    OK(cushim_cuLogsRegisterCallback_closure(on_log, &probe, NULL, NULL, probe_drop, &probe.ref));
    logs.fire();
    EXPECT(probe.calls > 0);
    OK(cushim_release(probe.ref));
    EXPECT_EQ(probe.drops, 1);
}
#endif
