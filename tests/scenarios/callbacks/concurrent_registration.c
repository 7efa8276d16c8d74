/* Threads register and unregister independent callbacks while those fire. */
#include "races.h"

enum { THREADS = 8, ROUNDS = 200 };

static void register_simultaneously(const struct subscription *subscription)
{
    EXPECT(survives_simultaneous_registration(subscription));
}

BEFORE_EACH
{
    need_firing_subscription();
}

TEST(simultaneous_registrations_are_both_kept)
{
    need_simulator("uses its controls");
    for_each(firing_subscriptions, register_simultaneously);
}

/* A call that reached another's data would leave this probe uncalled, or meet a dropped one. */
static void *churn(void *barrier)
{
    pthread_barrier_wait(barrier);
    for (int round = 0; round < ROUNDS; round++) {
        for (const struct subscription **each = subscriptions; *each; each++) {
            struct probe probe = {0};
            OK((*each)->subscribe(&probe));
            if (can_fire(*each)) {
                (*each)->fire();
                EXPECT(probe.calls > 0);
            }
            OK(round % 2 ? (int)(*each)->unsubscribe(probe.handle) : cushim_release(probe.ref));
            AWAIT(probe.drops, 1);
        }
    }
    return NULL;
}

static void churn_on_threads(void)
{
    pthread_barrier_t barrier;
    pthread_t threads[THREADS];
    OK(pthread_barrier_init(&barrier, NULL, THREADS));
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(churn, &barrier);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}

TEST(each_callback_gets_its_own_data_and_one_drop)
{
    churn_on_threads();
}

TEST(the_same_holds_if_unregister_does_not_wait)
{
    need_simulator("uses its controls");
    sim->set_unregister_waits(0);
    churn_on_threads();
}

static void *fire(void *subscription)
{
    ((const struct subscription *)subscription)->fire();
    return NULL;
}

static void unregister_during_call(const struct subscription *subscription)
{
    struct probe probe = {.on_call = wait_at_gate};
    OK(subscription->subscribe(&probe));
    pthread_t firing = start_thread(fire, (void *)subscription);
    AWAIT(probe.calls, 1);

    OK(subscription->unsubscribe(probe.handle));
    EXPECT_EQ(probe.drops, 0);
    probe.gate = 1;
    join_thread(firing);
    EXPECT_EQ(probe.calls, 1);
    EXPECT_EQ(probe.drops, 1);
}

TEST(the_drop_waits_for_a_call_that_outlasts_unregister)
{
    need_simulator("uses its controls");
    sim->set_unregister_waits(0);
    for_each(firing_subscriptions, unregister_during_call);
}

static void release_during_call(const struct subscription *subscription)
{
    struct probe probe = {.on_call = wait_at_gate};
    OK(subscription->subscribe(&probe));
    pthread_t firing = start_thread(fire, (void *)subscription);
    AWAIT(probe.calls, 1);

    OK(cushim_release(probe.ref));
    EXPECT_EQ(probe.drops, 0);
    probe.gate = 1;
    join_thread(firing);
    AWAIT(probe.drops, 1);
    EXPECT_EQ(probe.calls, 1);
}

/* Although the driver's own unregister does. */
TEST(a_release_does_not_wait_for_a_running_call)
{
    for_each(firing_subscriptions, release_during_call);
}
