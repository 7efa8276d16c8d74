/* The same promises hold whichever way a callback enters the driver. */
#include "entrances.h"

static void trigger_and_finish(const struct entrance *entrance, struct probe *probe)
{
    if (entrance->trigger)
        entrance->trigger();
    entrance->finish(probe);
}

static void live_to_the_end(const struct entrance *entrance, struct probe *probe)
{
    trigger_and_finish(entrance, probe);
    if (entrance->needs_release) {
        EXPECT_EQ(counts_now().closures, 1);
        OK(cushim_release(probe->ref));
    }
    await_drop(probe);
    EXPECT_EQ(probe->calls > 0, entrance->trigger != NULL);
    EXPECT_EQ(cushim_release(probe->ref), CUSHIM_GONE);
}

static void call_and_drop(const struct entrance *entrance, struct probe *probe)
{
    entrance->prepare();
    uint64_t before = counts_now().closures;
    OK(entrance->enter(probe));
    EXPECT(probe->ref);
    EXPECT_EQ(counts_now().closures, before + 1);
    live_to_the_end(entrance, probe);

    if (is_queued(probe->client)) {
        EXPECT(is_this_thread(probe->dropper));
        EXPECT(!probe->calls || is_this_thread(probe->caller));
    }
}

TEST(it_is_called_and_then_dropped_once)
{
    for_each_entrance(call_and_drop);
}

static void end_early(const struct entrance *entrance, struct probe *probe,
                      cushim_status (*release)(cushim_ref))
{
    entrance->prepare();
    OK(entrance->enter(probe));
    OK(release(probe->ref));
    EXPECT_EQ(release(probe->ref), CUSHIM_GONE);
    await_drop(probe);
    trigger_and_finish(entrance, probe);
    EXPECT_EQ(probe->calls, 0);
}

static void release_early(const struct entrance *entrance, struct probe *probe)
{
    end_early(entrance, probe, cushim_release);
}

TEST(a_release_drops_it_uncalled)
{
    for_each_entrance(release_early);
}

static cushim_status release_later_and_touch_nothing(cushim_ref ref)
{
    int64_t before = sim ? sim->thread_calls(NULL) : 0;
    cushim_status status = cushim_release_later(ref);
    if (sim)
        EXPECT_EQ(sim->thread_calls(NULL), before);
    return status;
}

static void finalize_early(const struct entrance *entrance, struct probe *probe)
{
    end_early(entrance, probe, release_later_and_touch_nothing);
    EXPECT_EQ(is_this_thread(probe->dropper), is_queued(probe->client));
}

TEST(a_finalizer_runs_neither_the_drop_nor_the_driver)
{
    for_each_entrance(finalize_early);
}

static void disown(const struct entrance *entrance, struct probe *probe)
{
    if (entrance->needs_release && !probe->client)
        return; /* nothing would ever end it */
    entrance->prepare();
    OK(entrance->enter(probe));
    OK(cushim_disown(probe->ref));
    EXPECT_EQ(cushim_disown(probe->ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(probe->ref), CUSHIM_GONE);
    trigger_and_finish(entrance, probe);
    if (entrance->needs_release) {
        cushim_client_dispatch(probe->client, 0);
        OK(cushim_client_close(probe->client, PATIENCE_MS));
    }
    await_drop(probe);
    EXPECT_EQ(probe->calls > 0, entrance->trigger != NULL);
}

TEST(disowned_it_lives_out_its_life)
{
    for_each_entrance(disown);
}

static void close_early(const struct entrance *entrance, struct probe *probe)
{
    if (!probe->client)
        return;
    entrance->prepare();
    OK(entrance->enter(probe));
    int64_t before = sim ? sim->thread_calls(NULL) : 0;
    OK(cushim_client_close(probe->client, 0));
    if (sim)
        EXPECT_EQ(sim->thread_calls(NULL), before);
    EXPECT_EQ(probe->drops, 1);
    EXPECT_EQ(cushim_release(probe->ref), CUSHIM_GONE);
    trigger_and_finish(entrance, probe);
    EXPECT_EQ(probe->calls, 0);
}

TEST(a_close_drops_it_uncalled_without_the_driver)
{
    for_each_entrance(close_early);
}
