/* What CUPTI's spec relies on, with a toy in its place. */
#include "testing.h"

#include <cushim_tracer.h>

static tracer_subscriber subscriber;
static cushim_ref ref;
static int heard, drops;

static void hear(void *data, int event)
{
    *(int *)data += event;
}

static void drop(void *data)
{
    (void)data;
    drops++;
}

static void subscribe(bool by_name, tracer_listener listener)
{
    OK(by_name ? cushim_tracer_subscribe_as_closure(&subscriber, listener, &heard, "a", NULL, drop,
                                                    &ref)
               : cushim_tracer_subscribe_closure(&subscriber, listener, &heard, NULL, drop, &ref));
}

TEST(the_handle_serves_other_functions_until_it_is_unregistered, .repeat = 2)
{
    subscribe(_i, hear);
    EXPECT_NE(subscriber, cushim_tracer_current());
    cushim_tracer_emit(1);
    OK(cushim_tracer_enable(1, subscriber));
    cushim_tracer_emit(2);
    EXPECT_EQ(heard, 2);
    OK(cushim_tracer_unsubscribe(subscriber));
    EXPECT_EQ(drops, 1);
    EXPECT_EQ(cushim_tracer_current(), NULL);
}

TEST(an_old_handle_does_not_reach_the_next_subscriber)
{
    subscribe(false, hear);
    tracer_subscriber old = subscriber;
    OK(cushim_release(ref));
    subscribe(false, hear);
    EXPECT_EQ(cushim_tracer_enable(1, old), TRACER_INVALID);
    EXPECT_CONTAINS(cushim_last_error(), "this handle from tracer_subscribe is not registered");
    cushim_tracer_emit(1);
    EXPECT_EQ(heard, 0);
}

TEST(the_librarys_own_handle_passes_through)
{
    subscribe(false, hear);
    OK(cushim_tracer_enable(1, cushim_tracer_current()));
    cushim_tracer_emit(3);
    EXPECT_EQ(heard, 3);
}

static void hear_once(void *data, int event)
{
    hear(data, event);
    OK(cushim_tracer_enable(0, subscriber));
}

TEST(a_callback_may_use_its_handle)
{
    subscribe(false, hear_once);
    OK(cushim_tracer_enable(1, subscriber));
    cushim_tracer_emit(1);
    cushim_tracer_emit(1);
    EXPECT_EQ(heard, 1);
}
