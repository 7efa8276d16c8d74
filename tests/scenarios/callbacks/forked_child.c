/* In the child of a fork, inherited closures are gone and inherited clients closed. */
#include "fixture.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t child = -1;

/* The child shares Check's message file, so a failure there fails the test. */
static void finish_child(void)
{
    int status;
    if (child == 0)
        _exit(0);
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

static void expect_all_gone(const struct probe *probe)
{
    int64_t before = sim ? sim->thread_calls(NULL) : 0;
    EXPECT_EQ(counts_now().closures, 0);
    EXPECT_EQ(cushim_release(probe->ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_client_dispatch(probe->client, -1), -1);
    EXPECT_EQ(cushim_client_fd(probe->client), -1);
    OK(cushim_client_close(probe->client, -1));
    OK(cushim_flush(-1));
    EXPECT_EQ(probe->drops, 0);
    if (sim)
        EXPECT_EQ(sim->thread_calls(NULL), before);
}

TEST(the_child_leaves_queued_work_to_the_parent)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED)};
    struct pollfd descriptor = {.fd = cushim_client_fd(probe.client), .events = POLLIN};
    run_graph(instantiate(keep(capture(&probe))));
    if ((child = fork()) == 0) {
        expect_all_gone(&probe);
        EXPECT_EQ(probe.calls, 0);
        EXPECT_EQ(launch(stream, &probe), CUDA_ERROR_INVALID_VALUE);
        EXPECT_EQ(probe.drops, 1);
        OK(cushim_client_close(open_client(CUSHIM_QUEUED), 0));
    }
    finish_child();

    EXPECT_EQ(poll(&descriptor, 1, 0), 1);
    EXPECT_EQ(cushim_client_dispatch(probe.client, 0), 1);
    EXPECT_EQ(poll(&descriptor, 1, 0), 0);
    OK(cushim_client_close(probe.client, 0));
}

TEST(the_child_does_not_wait_for_a_call_of_the_parent)
{
    struct probe probe = {.client = open_client(CUSHIM_DIRECT), .on_call = wait_at_gate};
    OK(launch(stream, &probe));
    AWAIT(probe.calls, 1);
    if ((child = fork()) == 0)
        expect_all_gone(&probe);
    finish_child();
    probe.gate = 1;
    await_drop(&probe);
}

static void fork_once(struct probe *probe)
{
    (void)probe;
    if (child < 0)
        child = fork();
}

TEST(a_dispatched_call_may_fork)
{
    struct probe first = {.client = open_client(CUSHIM_QUEUED), .on_call = fork_once};
    struct probe second = {.client = first.client};
    OK(launch(stream, &first));
    OK(launch(stream, &second));
    OK(cushim_cuStreamSynchronize(stream));

    int done = cushim_client_dispatch(first.client, 0);
    EXPECT_EQ(done, child ? 4 : -1);
    EXPECT_EQ(first.drops + second.calls + second.drops, child ? 3 : 0);
    finish_child();
}

TEST(a_drop_inside_a_close_may_fork)
{
    struct probe first = {.client = open_client(CUSHIM_DIRECT), .on_drop = fork_once};
    struct probe second = {.client = first.client, .on_drop = fork_once};
    keep(capture(&first));
    keep(capture(&second));
    OK(cushim_client_close(first.client, -1));
    EXPECT_EQ(first.drops + second.drops, child ? 2 : 1);
    finish_child();
}
