/* The language shuts down with callbacks pending. A probe fails on any call after its drop. */
#include "subscriptions.h"

#include <stdlib.h>

enum { PENDING = 64 };

static struct probe one_shots[PENDING], captured, subscriber;

static void leave_callbacks_pending(cushim_client *client)
{
    captured.client = subscriber.client = client;
    CUgraph graph = capture(&captured);
    CUgraphExec exec = instantiate(graph);
    if (firing_subscriptions[0])
        OK(firing_subscriptions[0]->subscribe(&subscriber));

    block_stream(stream);
    for (int i = 0; i < PENDING; i++) {
        one_shots[i].client = client;
        OK(launch(stream, &one_shots[i]));
    }
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(graph));
}

static void close_and_expect_drops(cushim_client *client)
{
    OK(cushim_client_close(client, PATIENCE_MS));
    for (int i = 0; i < PENDING; i++)
        EXPECT(one_shots[i].calls == 0 && one_shots[i].drops == 1);
    EXPECT(captured.calls == 0 && captured.drops == 1);
    EXPECT_EQ(subscriber.drops, firing_subscriptions[0] != NULL);
    EXPECT_EQ(counts_now().closures, 0);
}

static void close_and_carry_on(unsigned flags)
{
    cushim_client *client = open_client(flags);
    leave_callbacks_pending(client);
    close_and_expect_drops(client);

    unblock_stream();
    OK(cushim_cuStreamSynchronize(stream));
    if (firing_subscriptions[0])
        firing_subscriptions[0]->fire();
    EXPECT_EQ(cushim_client_dispatch(client, 0), -1);
    close_and_expect_drops(client);
}

TEST(nothing_of_a_direct_client_runs_after_close)
{
    close_and_carry_on(CUSHIM_DIRECT);
}

TEST(nothing_of_a_queued_client_runs_after_close)
{
    close_and_carry_on(CUSHIM_QUEUED);
}

TEST(the_process_exits_while_the_driver_makes_the_calls)
{
    cushim_client *client = open_client(CUSHIM_DIRECT);
    leave_callbacks_pending(client);
    close_and_expect_drops(client);
    unblock_stream();
    exit(EXIT_SUCCESS);
}

static void close_at_exit(void)
{
    close_and_expect_drops(captured.client);
    unblock_stream();
}

TEST(an_exit_handler_may_close)
{
    leave_callbacks_pending(open_client(CUSHIM_QUEUED));
    OK(atexit(close_at_exit));
    exit(EXIT_SUCCESS);
}

TEST(the_process_exits_without_a_close)
{
    leave_callbacks_pending(open_client(CUSHIM_QUEUED));
    unblock_stream();
    exit(EXIT_SUCCESS);
}
