/* The driver gives an unregistered callback's handle to the very next one. */
#include "races.h"

static void register_behind_unregister(const struct subscription *subscription)
{
    EXPECT(survives_handle_reuse(subscription));
}

BEFORE_EACH
{
    need_firing_subscription();
}

TEST(a_slow_unregister_spares_the_next_owner)
{
    need_simulator("uses its controls");
    for_each(firing_subscriptions, register_behind_unregister);
}

static void use_stale_handle(const struct subscription *subscription)
{
    struct probe old = {0}, next = {0};
    OK(subscription->subscribe(&old));
    OK(subscription->unsubscribe(old.handle));
    OK(subscription->subscribe(&next));
    EXPECT(next.handle != old.handle);

    EXPECT_EQ(subscription->unsubscribe(old.handle), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cushim_release(old.ref), CUSHIM_GONE);
    EXPECT_EQ(next.drops, 0);
    OK(subscription->unsubscribe(next.handle));
    EXPECT_EQ(next.drops, 1);
}

static void use_stale_plain_handle(const struct subscription *subscription)
{
    struct probe old = {0}, next = {0};
    OK(subscription->subscribe_plainly(&old));
    OK(subscription->unsubscribe(old.handle));
    OK(subscription->subscribe_plainly(&next));

    EXPECT_EQ(subscription->unsubscribe(old.handle), CUDA_ERROR_INVALID_VALUE);
    subscription->fire();
    EXPECT(next.calls > 0 && old.calls == 0);
    OK(subscription->unsubscribe(next.handle));
}

TEST(a_stale_handle_spares_the_next_owner)
{
    for_each(subscriptions, use_stale_handle);
    for_each(firing_subscriptions, use_stale_plain_handle);
}

static void register_next(struct probe *probe)
{
    OK(firing_subscriptions[0]->subscribe(probe->extra));
}

/* A drop runs between the driver's unregister and the shim's return, which forces the
 * interleaving on a GPU too. */
TEST(a_registration_inside_the_drop_keeps_working)
{
    const struct subscription *subscription = firing_subscriptions[0];
    struct probe next = {0}, old = {.on_drop = register_next, .extra = &next};
    OK(subscription->subscribe(&old));
    OK(subscription->unsubscribe(old.handle));

    subscription->fire();
    EXPECT(next.calls > 0 && next.drops == 0);
    OK(subscription->unsubscribe(next.handle));
}
