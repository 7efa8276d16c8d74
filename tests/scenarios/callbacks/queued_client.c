/* A queued client gets its calls and drops inside cushim_client_dispatch. */
#include "subscriptions.h"
#include "testing_clients.h"

#include <string.h>

enum { CALL_LIMIT = 65536, MANY = 200, DISPATCHERS = 4 };

static struct probe probes[MANY];
static int steps;

static void expect_turn_to_be_called(struct probe *probe)
{
    EXPECT_EQ(steps++, 2 * (probe - probes));
}

static void expect_turn_to_be_dropped(struct probe *probe)
{
    EXPECT_EQ(steps++, 2 * (probe - probes) + 1);
}

TEST(work_keeps_its_order_and_the_stream_does_not_wait)
{
    cushim_client *client = open_client(CUSHIM_QUEUED);
    for (struct probe *probe = probes; probe < probes + MANY; probe++) {
        probe->client = client;
        probe->on_call = expect_turn_to_be_called;
        probe->on_drop = expect_turn_to_be_dropped;
        OK(launch(stream, probe));
    }
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(steps, 0);
    EXPECT_EQ(counts_now().closures, MANY);
    EXPECT_EQ(cushim_client_dispatch(client, 0), 2 * MANY);
    EXPECT_EQ(steps, 2 * MANY);
}

TEST(the_descriptor_is_readable_while_work_is_queued)
{
    struct probe first = {.client = open_client(CUSHIM_QUEUED)}, second = {.client = first.client};
    OK(launch(stream, &first));
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT(is_readable(first.client, 0)); /* although it is opened only now */
    EXPECT(is_readable(first.client, 0));
    EXPECT_EQ(cushim_client_dispatch(first.client, 0), 2);
    EXPECT(!is_readable(first.client, 0));
    EXPECT_EQ(cushim_client_dispatch(first.client, 1), 0);

    OK(launch(stream, &second));
    EXPECT(is_readable(first.client, PATIENCE_MS));
    await_drop(&second);
    EXPECT(!is_readable(first.client, 0));
    OK(cushim_client_close(first.client, 0));
    EXPECT(is_readable(first.client, 0));
}

TEST(misuse_is_explained)
{
    EXPECT(!cushim_client_open(2));
    EXPECT(strstr(cushim_last_error(), "flags"));
    EXPECT(!is_waitable(open_client(CUSHIM_DIRECT)));
    EXPECT(strstr(cushim_last_error(), "queued"));
    EXPECT(!is_waitable(NULL));
    EXPECT_EQ(cushim_client_dispatch(NULL, -1), -1);
    EXPECT_EQ(cushim_client_close(NULL, -1), CUSHIM_FAILED);
}

static void launch_next(struct probe *probe)
{
    OK(launch(stream, probe->extra));
    OK(cushim_cuStreamSynchronize(stream));
}

TEST(a_dispatch_leaves_new_work_for_the_next)
{
    struct probe next = {.client = open_client(CUSHIM_QUEUED)};
    struct probe first = {.client = next.client, .on_call = launch_next, .extra = &next};
    OK(launch(stream, &first));
    EXPECT_EQ(cushim_client_dispatch(next.client, -1), 2);
    EXPECT(is_readable(next.client, 0));
    EXPECT_EQ(cushim_client_dispatch(next.client, 0), 2);
}

TEST(several_threads_share_the_work)
{
    cushim_client *client = open_client(CUSHIM_QUEUED);
    pthread_t threads[DISPATCHERS];
    for (int i = 0; i < DISPATCHERS; i++)
        threads[i] = start_thread(dispatch_until_closed, client);
    probes[0].on_call = wait_at_gate;
    for (int i = 0; i < MANY; i++) {
        probes[i].client = client;
        OK(launch(stream, &probes[i]));
    }
    for (int i = MANY - 1; i >= 0; i--) {
        probes[0].gate = i == 0; /* the others pass the one that is stuck */
        AWAIT(probes[i].drops, 1);
        EXPECT_EQ(probes[i].calls, 1);
    }
    OK(cushim_client_close(client, -1));
    for (int i = 0; i < DISPATCHERS; i++)
        join_thread(threads[i]);
}

static void *dispatch_once(void *client)
{
    EXPECT(cushim_client_dispatch(client, 0) > 0);
    return NULL;
}

TEST(a_drop_waits_for_a_call_in_another_dispatcher)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED), .on_call = wait_at_gate};
    run_graph(instantiate(keep(capture(&probe))));
    pthread_t other = start_thread(dispatch_once, probe.client);
    AWAIT(probe.calls, 1);
    OK(cushim_release(probe.ref));
    EXPECT_EQ(cushim_client_dispatch(probe.client, 0), 0);
    EXPECT_EQ(probe.drops, 0);

    probe.gate = 1;
    join_thread(other);
    EXPECT_EQ(probe.drops, 1);
}

TEST(a_flood_loses_only_repeating_calls)
{
    need_firing_subscription();
    const struct subscription *subscription = firing_subscriptions[0];
    struct probe flooded = {.client = open_client(CUSHIM_QUEUED)}, witness = {0};
    struct probe one_shot = {.client = flooded.client};
    OK(subscription->subscribe(&flooded));
    OK(subscription->subscribe(&witness));
    while (witness.calls < CALL_LIMIT + MANY)
        subscription->fire();
    OK(cushim_release(witness.ref));
    OK(cushim_release(flooded.ref));
    OK(launch(stream, &one_shot));
    OK(cushim_cuStreamSynchronize(stream));

    EXPECT_EQ(counts_now().lost_calls, witness.calls - CALL_LIMIT);
    EXPECT_EQ(cushim_client_dispatch(flooded.client, 0), CALL_LIMIT + 3);
    EXPECT(flooded.calls == CALL_LIMIT && flooded.drops == 1);
    EXPECT(one_shot.calls == 1 && one_shot.drops == 1);
}

#if CUDA_VERSION >= 12090
struct transcript {
    size_t length;
    char text[4096];
};

static void transcribe(void *data, CUlogLevel level, char *message, size_t length)
{
    struct transcript *transcript = data;
    EXPECT(transcript->length + length + 1 < sizeof transcript->text);
    transcript->text[transcript->length++] = (char)('0' + level);
    memcpy(transcript->text + transcript->length, message, length);
    transcript->length += length;
}

/* The driver's buffer is overwritten by each message, and gone by the dispatch. */
TEST(log_messages_are_copied)
{
    need_logs();
    struct transcript direct = {0}, queued = {0};
    cushim_client *client = open_client(CUSHIM_QUEUED);
    cushim_ref ref;
    OK(cushim_cuLogsRegisterCallback_closure(transcribe, &direct, NULL, NULL, NULL, &ref));
    OK(cushim_cuLogsRegisterCallback_closure(transcribe, &queued, NULL, client, NULL, NULL));
    CUdeviceptr none;
    logs.fire();
    EXPECT_EQ(cushim_cuMemAlloc(&none, 0), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(queued.length, 0);

    EXPECT(cushim_client_dispatch(client, 0) >= 2);
    EXPECT_EQ(queued.length, direct.length);
    OK(memcmp(queued.text, direct.text, direct.length));
    OK(cushim_release(ref));
    OK(cushim_client_close(client, 0));
}
#endif

#if CUDA_VERSION >= 12040
static void expect_next_size(CUasyncNotificationInfo *info, void *data,
                             CUasyncCallbackHandle handle)
{
    struct probe *probe = data;
    probe_call(probe);
    EXPECT_EQ(info->type, CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET);
    EXPECT_EQ(info->info.overBudget.bytesOverBudget, 1000 * probe->calls);
    EXPECT(handle == probe->handle);
}

TEST(notifications_are_copied)
{
    need_symbol("cuDeviceRegisterAsyncNotification");
    need_simulator("uses its controls");
    struct probe probe = {.client = open_client(CUSHIM_QUEUED)};
    OK(cushim_cuDeviceRegisterAsyncNotification_closure(device, expect_next_size, &probe,
                                                        (CUasyncCallbackHandle *)&probe.handle,
                                                        probe.client, probe_drop, NULL));
    sim->raise_notification(device, 1000);
    sim->raise_notification(device, 2000);
    OK(cushim_cuDeviceUnregisterAsyncNotification(device, probe.handle));
    EXPECT_EQ(cushim_client_dispatch(probe.client, 0), 3);
}
#endif
