/* A close meets calls, drops, dispatchers and registrations in progress. */
#include "subscriptions.h"

static void time_out_and_retry(struct probe *stuck)
{
    EXPECT_EQ(cushim_client_close(stuck->client, 0), CUSHIM_TIMEOUT);
    EXPECT_EQ(cushim_client_close(stuck->client, 5), CUSHIM_TIMEOUT);
    EXPECT_EQ(stuck->drops, 0);
    stuck->gate = 1;
    OK(cushim_client_close(stuck->client, -1));
    EXPECT_EQ(stuck->drops, 1);
    OK(cushim_client_close(stuck->client, 0));
}

TEST(it_waits_for_a_running_call_and_admits_no_other)
{
    struct probe stuck = {.client = open_client(CUSHIM_DIRECT), .on_call = wait_at_gate};
    struct probe behind = {.client = stuck.client};
    OK(launch(stream, &stuck));
    OK(launch(stream, &behind));
    AWAIT(stuck.calls, 1);
    time_out_and_retry(&stuck);
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT(behind.calls == 0 && behind.drops == 1);
}

static void announce_and_wait(struct probe *probe)
{
    *(atomic_int *)probe->extra = 1;
    wait_at_gate(probe);
}

TEST(it_waits_for_a_running_drop)
{
    atomic_int dropping = 0;
    struct probe stuck = {
        .client = open_client(CUSHIM_DIRECT), .on_drop = announce_and_wait, .extra = &dropping};
    OK(launch(stream, &stuck));
    AWAIT(dropping, 1);
    time_out_and_retry(&stuck);
}

TEST(it_waits_for_a_dispatched_call_and_discards_the_queued)
{
    struct probe stuck = {.client = open_client(CUSHIM_QUEUED), .on_call = wait_at_gate};
    struct probe queued = {.client = stuck.client};
    OK(launch(stream, &stuck));
    OK(launch(stream, &queued));
    OK(cushim_cuStreamSynchronize(stream));
    pthread_t dispatcher = start_thread(dispatch_until_closed, stuck.client);
    AWAIT(stuck.calls, 1);

    time_out_and_retry(&stuck);
    join_thread(dispatcher);
    EXPECT(queued.calls == 0 && queued.drops == 1);
}

static void release_neighbour(struct probe *probe)
{
    cushim_release(((struct probe *)probe->extra)->ref);
}

/* The close then loses its place among the client's closures. */
TEST(it_finds_every_closure_though_drops_end_others)
{
    static struct probe probes[300];
    cushim_client *client = open_client(CUSHIM_DIRECT);
    CUgraph graph;
    CUgraphNode node;
    OK(cushim_cuGraphCreate(&graph, 0));
    for (size_t i = 0; i < LENGTH(probes); i++) {
        probes[i].client = client;
        probes[i].on_drop = i % 3 == 2 ? release_neighbour : NULL;
        probes[i].extra = i % 3 == 2 ? &probes[i - 1] : NULL;
        OK(add_host_node(graph, &probes[i], &node));
    }
    OK(cushim_client_close(client, 0));
    for (size_t i = 0; i < LENGTH(probes); i++)
        EXPECT_EQ(probes[i].drops, 1);
    OK(cushim_cuGraphDestroy(graph));
}

static void *launch_on_thread(void *probe)
{
    OK(launch(stream, probe));
    return NULL;
}

static void close_during_registration(unsigned flags)
{
    struct probe probe = {.client = open_client(flags)};
    pthread_t held = start_held("cuLaunchHostFunc", CUSHIM_SIM_BEFORE, launch_on_thread, &probe);
    EXPECT_EQ(cushim_client_close(probe.client, 0), CUSHIM_TIMEOUT);
    sim->clear_hooks();
    OK(cushim_client_close(probe.client, -1));
    EXPECT_EQ(probe.drops, 1);
    join_thread(held);
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(probe.calls, 0);
}

TEST(it_waits_for_a_registration_in_flight)
{
    need_simulator("uses its controls");
    close_during_registration(CUSHIM_DIRECT);
    close_during_registration(CUSHIM_QUEUED);
}

static void close_from_inside(struct probe *probe)
{
    EXPECT_EQ(cushim_client_close(probe->client, -1), CUSHIM_WOULD_DEADLOCK);
}

static void close_inside(struct probe *probe)
{
    struct probe idle = {.client = probe->client};
    keep(capture(&idle));
    OK(launch(stream, probe));
    await_drop(probe);
    EXPECT_EQ(idle.drops, 1);
    OK(cushim_client_close(probe->client, PATIENCE_MS));
}

TEST(from_a_call_or_drop_it_would_deadlock_and_still_closes)
{
    for (unsigned flags = CUSHIM_DIRECT; flags <= CUSHIM_QUEUED; flags++) {
        close_inside(&(struct probe){.client = open_client(flags), .on_call = close_from_inside});
        close_inside(&(struct probe){.client = open_client(flags), .on_drop = close_from_inside});
    }
}

static void close_failing_client(struct probe *logger)
{
    close_from_inside(logger->extra);
}

TEST(from_the_log_of_its_own_failing_registration_it_would_deadlock)
{
    need_logs();
    struct probe failing = {.client = open_client(CUSHIM_DIRECT)};
    struct probe logger = {.on_call = close_failing_client, .extra = &failing};
    CUgraphNode node;
    OK(logs.subscribe(&logger));
    EXPECT_EQ(add_host_node(NULL, &failing, &node), CUDA_ERROR_INVALID_VALUE);
    EXPECT(logger.calls > 0);
    OK(cushim_release(logger.ref));
    EXPECT_EQ(failing.drops, 1);
    OK(cushim_client_close(failing.client, 0));
}

static void close_other_client(struct probe *probe)
{
    OK(cushim_client_close(((struct probe *)probe->extra)->client, -1));
}

TEST(one_client_may_close_another_and_is_spared)
{
    struct probe other = {.client = open_client(CUSHIM_QUEUED)};
    struct probe closer = {
        .client = open_client(CUSHIM_DIRECT), .on_call = close_other_client, .extra = &other};
    keep(capture(&other));
    CUgraphExec exec = instantiate(keep(capture(&closer)));
    run_graph(exec);
    EXPECT_EQ(other.drops, 1);
    run_graph(exec);
    expect_alive(&closer, 2);
    OK(cushim_release(closer.ref));
}

TEST(it_does_not_wait_for_a_busy_worker)
{
    atomic_int dropping = 0;
    struct probe stuck = {.on_drop = announce_and_wait, .extra = &dropping};
    struct probe probe = {.client = open_client(CUSHIM_DIRECT)};
    keep(capture(&stuck));
    keep(capture(&probe));
    OK(cushim_release_later(stuck.ref));
    AWAIT(dropping, 1);
    OK(cushim_release_later(probe.ref));

    OK(cushim_client_close(probe.client, 0));
    EXPECT_EQ(probe.drops, 1);
    stuck.gate = 1;
    OK(cushim_flush(PATIENCE_MS));
}
