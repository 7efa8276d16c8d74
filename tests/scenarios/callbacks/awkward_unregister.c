/* Unregistering twice, from inside the callback, wrongly, or against a driver that refuses. */
#include "subscriptions.h"

#include <string.h>

static void unregister_twice(const struct subscription *subscription)
{
    struct probe probe = {0}, plain = {0};
    OK(subscription->subscribe(&probe));
    OK(subscription->unsubscribe(probe.handle));
    EXPECT_EQ(subscription->unsubscribe(probe.handle), CUDA_ERROR_INVALID_VALUE);
    EXPECT(strstr(cushim_last_error(), subscription->registers));
    EXPECT_EQ(probe.drops, 1);

    OK(subscription->subscribe_plainly(&plain));
    OK(subscription->unsubscribe(plain.handle));
    EXPECT_EQ(subscription->unsubscribe(plain.handle), CUDA_ERROR_INVALID_VALUE);
}

BEFORE_EACH
{
    need_firing_subscription();
}

TEST(a_second_unregister_is_an_error)
{
    for_each(subscriptions, unregister_twice);
}

static void unsubscribe(struct probe *probe)
{
    OK(((const struct subscription *)probe->extra)->unsubscribe(probe->handle));
}

static void *unsubscribe_on_thread(void *probe)
{
    unsubscribe(probe);
    return NULL;
}

static void unregister_on_two_threads(const struct subscription *subscription)
{
    struct probe probe = {.extra = (void *)subscription};
    OK(subscription->subscribe(&probe));
    int64_t before = sim->calls(subscription->unregisters);
    pthread_t held =
        start_held(subscription->unregisters, CUSHIM_SIM_BEFORE, unsubscribe_on_thread, &probe);
    EXPECT_EQ(subscription->unsubscribe(probe.handle), CUDA_ERROR_INVALID_VALUE);
    OK(cushim_release(probe.ref));
    finish_held(held);

    OK(cushim_flush(PATIENCE_MS));
    EXPECT_EQ(sim->calls(subscription->unregisters) - before, 1);
    EXPECT_EQ(probe.drops, 1);
}

TEST(racing_unregisters_reach_the_driver_once)
{
    need_simulator("uses its controls");
    for_each(subscriptions, unregister_on_two_threads);
}

static void release(struct probe *probe)
{
    OK(cushim_release(probe->ref));
}

static void end_from_inside(const struct subscription *subscription, void (*end)(struct probe *))
{
    struct probe probe = {.on_call = end, .extra = (void *)subscription};
    OK(subscription->subscribe(&probe));
    subscription->fire();
    subscription->fire();
    OK(cushim_flush(PATIENCE_MS));
    EXPECT_EQ(probe.calls, 1);
    EXPECT_EQ(probe.drops, 1);
    EXPECT_EQ(subscription->unsubscribe(probe.handle), CUDA_ERROR_INVALID_VALUE);
}

static void end_from_inside_each_way(const struct subscription *subscription)
{
    end_from_inside(subscription, unsubscribe);
    end_from_inside(subscription, release);
}

TEST(a_callback_may_end_itself)
{
    for_each(firing_subscriptions, end_from_inside_each_way);
}

static void unsubscribe_in_host_function(void *probe)
{
    unsubscribe(probe);
}

static void unregister_in_plain_callback(const struct subscription *subscription)
{
    struct probe probe = {.extra = (void *)subscription};
    OK(subscription->subscribe(&probe));
    OK(cushim_cuLaunchHostFunc(stream, unsubscribe_in_host_function, &probe));
    OK(cushim_cuStreamSynchronize(stream));
    AWAIT(probe.drops, 1);
}

/* There cushim does not know that it is on the driver's thread until the driver refuses. */
TEST(a_plain_host_function_may_unregister)
{
    allow_in_log(CUDA_ERROR_NOT_PERMITTED);
    for_each(subscriptions, unregister_in_plain_callback);
}

static void fail_to_unregister(const struct subscription *subscription)
{
    struct probe probe = {0};
    OK(subscription->subscribe(&probe));
    OK(sim->fail(subscription->unregisters, 1, CUDA_ERROR_UNKNOWN));
    EXPECT_EQ(subscription->unsubscribe(probe.handle), CUDA_ERROR_UNKNOWN);

    int before = probe.calls;
    subscription->fire();
    EXPECT(probe.calls > before);
    OK(subscription->unsubscribe(probe.handle));
    EXPECT_EQ(probe.drops, 1);
}

TEST(a_failed_unregister_changes_nothing)
{
    allow_in_log(CUDA_ERROR_UNKNOWN);
    need_simulator("uses its controls");
    for_each(firing_subscriptions, fail_to_unregister);
}

static void be_refused_once(const struct subscription *subscription)
{
    struct probe probe = {0};
    OK(subscription->subscribe(&probe));
    OK(sim->fail(subscription->unregisters, 1, CUDA_ERROR_NOT_PERMITTED));
    OK(cushim_release(probe.ref));
    AWAIT(probe.drops, 1);
    OK(cushim_flush(PATIENCE_MS));
}

TEST(a_refused_unregister_is_put_off)
{
    allow_in_log(CUDA_ERROR_NOT_PERMITTED);
    need_simulator("uses its controls");
    for_each(subscriptions, be_refused_once);
}

TEST(a_handle_fits_only_its_own_unregister)
{
    if (!subscriptions[1])
        skip("the header or the driver has only one kind of subscription");
    struct probe probe = {0};
    OK(subscriptions[0]->subscribe(&probe));
    EXPECT_EQ(subscriptions[1]->unsubscribe(probe.handle), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(probe.drops, 0);
    OK(subscriptions[0]->unsubscribe(probe.handle));
}

#if CUDA_VERSION >= 12040
static void unregister_own_handle(CUasyncNotificationInfo *info, void *data,
                                  CUasyncCallbackHandle handle)
{
    (void)info;
    probe_call(data);
    EXPECT(handle == ((struct probe *)data)->handle);
    OK(cushim_cuDeviceUnregisterAsyncNotification(device, handle));
}

TEST(a_notification_is_given_the_handle_that_its_owner_has)
{
    need_symbol("cuDeviceRegisterAsyncNotification");
    need_simulator("uses its controls");
    struct probe probe = {0};
    OK(cushim_cuDeviceRegisterAsyncNotification_closure(device, unregister_own_handle, &probe,
                                                        (CUasyncCallbackHandle *)&probe.handle,
                                                        NULL, probe_drop, NULL));
    EXPECT_EQ(sim->raise_notification(device, 1), 1);
    AWAIT(probe.drops, 1);
}
#endif
