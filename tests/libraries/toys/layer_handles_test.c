/* A library's handle whose destroy synchronizes its context: it blocks, and it ruins captures. */
#include "testing_versions.h"

#include <cushim_layer.h>

static CUcontext here, there;

BEFORE_EACH
{
    here = use_primary_context();
    OK(any_context_create(&there, NULL));
}

static cushim_ref handle_in(CUcontext context)
{
    cushim_ref ref;
    OK(cushim_cuCtxSetCurrent(context));
    EXPECT_EQ(cushim_layer_handle_create_owned(&(layer_handle){NULL}, &ref).code, LAYER_OK);
    return ref;
}

static CUstream stream_in(CUcontext context)
{
    CUstream stream;
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static CUstream capture_in(CUcontext context)
{
    CUstream stream = stream_in(context);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static void end_capture(CUstream stream)
{
    OK(cushim_cuStreamEndCapture(stream, &(CUgraph){NULL}));
}

static int64_t destroys_after_flush(void)
{
    OK(cushim_flush(-1));
    return sim->calls("cuCtxSynchronize");
}

TEST(a_handle_waits_for_the_captures_of_its_context_alone, .repeat = 2)
{
    CUcontext capturing = _i ? here : there, other = _i ? there : here;
    cushim_ref held_back = handle_in(capturing), stranger = handle_in(other);
    CUstream first = capture_in(capturing), second = capture_in(capturing);
    OK(cushim_release_later(held_back));
    OK(cushim_release_later(stranger));
    EXPECT_EQ(destroys_after_flush(), 1);
    end_capture(first);
    EXPECT_EQ(destroys_after_flush(), 1);
    CUstream elsewhere = capture_in(other);
    end_capture(second);
    while (sim->calls("cuCtxSynchronize") < 2) /* with no flush */
        settle();
    end_capture(elsewhere);
}

static void make_wait(CUstream waiting, CUstream other, CUcontext context_of_other)
{
    CUevent event;
    OK(cushim_cuCtxSetCurrent(context_of_other));
    OK(cushim_cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cushim_cuEventRecord(event, other));
    OK(cushim_cuStreamWaitEvent(waiting, event, 0));
}

TEST(a_handle_waits_for_a_capture_that_a_stream_of_its_context_has_joined)
{
    cushim_ref ref = handle_in(there);
    CUstream joining = stream_in(there), origin = capture_in(here);
    make_wait(joining, origin, here);
    OK(cushim_release(ref));
    EXPECT_EQ(destroys_after_flush(), 0);
    make_wait(origin, joining, there);
    end_capture(origin);
    EXPECT_EQ(destroys_after_flush(), 1);
}

TEST(a_handle_waits_for_other_codes_capture_on_a_stream_of_cushims)
{
    cushim_ref ref = handle_in(here);
    CUstream stream = stream_in(here);
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_release_later(ref));
    EXPECT_EQ(destroys_after_flush(), 0);
    OK(RAW(cuStreamEndCapture)(stream, &(CUgraph){NULL}));
    EXPECT_EQ(destroys_after_flush(), 1);
}

TEST(a_blocked_destroy_delays_no_capture_or_release_of_another_context)
{
    cushim_ref blocked = handle_in(there), stranger = handle_in(here);
    int hold = sim->hold("cuCtxSynchronize", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_release_later(blocked));
    EXPECT(sim->wait_held(hold, PATIENCE_MS));
    end_capture(capture_in(here));
    int second_hold = sim->hold("cuCtxSynchronize", 1, CUSHIM_SIM_AFTER);
    OK(cushim_release_later(stranger));
    EXPECT(sim->wait_held(second_hold, PATIENCE_MS));
    sim->clear_hooks();
    EXPECT_EQ(destroys_after_flush(), 2);
}
