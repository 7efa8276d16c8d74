/* Ordering a free behind queued work ruins no capture, wherever that began, and no capture hides
 * the work that its stream had before. */
#include "busy.h"

static struct stall *stall;

BEFORE_EACH
{
    use_primary_context();
    stall = prepare_stall();
}

static const enum sort capturable[] = {MADE,       MADE_BLOCKING, FOREIGN, FOREIGN_BLOCKING,
                                       PER_THREAD, GREEN};

TEST(a_capture_begun_outside_stays_valid, .repeat = LENGTH(capturable))
{
    allow_in_log(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    CUstream stream = stream_of_sort(capturable[_i]);
    struct buffer buffers[] = {device_buffer(),
                               pool_buffer(stream),
                               pool_buffer(NULL),
                               pool_buffer(CU_STREAM_PER_THREAD),
                               pool_buffer(made_stream()),
                               pool_buffer(foreign_stream())};
    expect_stream_runs(stall, stream);
    begin_capture_unseen(stream);
    for (size_t i = 0; i < LENGTH(buffers); i++) {
        OK(cushim_release_later(buffers[i].ref));
        OK(cushim_flush(5000));
    }
    end_capture_unseen(stream);
    for (size_t i = 0; i < LENGTH(buffers); i++)
        await_free(buffers[i]);
}

TEST(a_capture_begun_through_cushim_holds_no_memory_back, .repeat = LENGTH(capturable))
{
    CUstream stream = stream_of_sort(capturable[_i]);
    struct buffer buffers[] = {device_buffer(), pool_buffer(stream), pool_buffer(NULL),
                               pool_buffer(made_stream()), pool_buffer(foreign_stream())};
    begin_capture_seen(stream);
    for (size_t i = 0; i < LENGTH(buffers); i++) {
        OK(cushim_release_later(buffers[i].ref));
        OK(cushim_flush(5000));
        EXPECT(!is_there(buffers[i]));
    }
    end_capture_seen(stream);
}

TEST(work_from_before_a_capture_counts, .repeat = 2 * LENGTH(capturable))
{
    bool is_seen = _i % 2;
    CUstream stream = stream_of_sort(capturable[_i / 2]);
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall(stall, stream);
    (is_seen ? begin_capture_seen : begin_capture_unseen)(stream);
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    (is_seen ? end_capture_seen : end_capture_unseen)(stream);
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
}

static void make_wait(CUstream waiting, CUstream other)
{
    CUevent event;
    OK(cushim_cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cushim_cuEventRecord(event, other));
    OK(cushim_cuStreamWaitEvent(waiting, event, 0));
}

TEST(work_from_before_a_stream_joined_a_capture_counts)
{
    CUstream origin = made_stream(), joining = made_stream();
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall(stall, joining);
    begin_capture_seen(origin);
    make_wait(joining, origin);
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
    make_wait(origin, joining);
    end_capture_seen(origin);
}

TEST(an_earlier_wait_does_not_vouch_for_a_later_capture)
{
    CUstream stream = made_stream(), elsewhere = made_stream();
    struct buffer buffer = pool_buffer(made_stream());
    CUdeviceptr target = allocate(1, NULL);
    begin_capture_seen(elsewhere);
    make_wait(stream, made_stream());
    end_capture_seen(elsewhere);
    begin_stall_unseen(stall, stream);
    begin_capture_unseen(stream);
    OK(cushim_cuMemsetD8Async(target, 0, 1, stream));
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_capture_unseen(stream);
    end_stall(stall);
    await_free(buffer);
}

TEST(work_from_before_a_capture_counts_once_the_stream_is_destroyed, .repeat = 2)
{
    CUstream stream = made_stream();
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall(stall, stream);
    (_i ? begin_capture_seen : begin_capture_unseen)(stream);
    OK(cushim_cuStreamDestroy(stream));
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
}

TEST(a_capture_that_begins_just_as_its_stream_is_marked_stays_valid)
{
    need_simulator("stops the worker in the driver");
    CUstream stream = made_stream();
    struct buffer buffer = device_buffer();
    int hold = sim->hold("cuEventRecord", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_release_later(buffer.ref));
    EXPECT(sim->wait_held(hold, PATIENCE_MS));
    begin_capture_unseen(stream);
    sim->resume(hold);
    OK(cushim_flush(-1));
    end_capture_unseen(stream);
    EXPECT(!is_there(buffer));
}

/* On a GPU that question crashes if another thread ends the capture and destroys its graph. */
TEST(a_release_asks_no_capture_for_its_id, .repeat = 2)
{
    need_simulator("counts calls");
    cushim_ref stream_ref;
    CUstream stream = create_stream(&stream_ref);
    struct buffer buffer = device_buffer();
    (_i ? begin_capture_unseen : begin_capture_seen)(stream);
    int64_t before = sim->calls("cuStreamGetCaptureInfo");
    OK(cushim_release_later(buffer.ref));
    OK(cushim_flush(-1));
    EXPECT(!is_there(buffer));
    OK(cushim_release(stream_ref));
    EXPECT_EQ(sim->calls("cuStreamGetCaptureInfo"), before);
    (_i ? end_capture_unseen : end_capture_seen)(stream);
}

TEST(nor_does_the_destroy_of_a_capturing_stream)
{
    need_simulator("counts calls");
    CUstream stream = made_stream();
    begin_capture_seen(stream);
    int64_t before = sim->calls("cuStreamGetCaptureInfo");
    OK(cushim_cuStreamDestroy(stream));
    EXPECT_EQ(sim->calls("cuStreamGetCaptureInfo"), before);
}

/* If other code has ended the first capture, a fence must have found the stream between the two. */
TEST(an_earlier_capture_does_not_vouch_for_a_later_one, .repeat = 2)
{
    CUstream stream = made_stream();
    struct buffer buffer = pool_buffer(made_stream());
    begin_capture_seen(stream);
    (_i ? end_capture_unseen : end_capture_seen)(stream);
    if (_i) {
        OK(cushim_release_later(device_buffer().ref));
        OK(cushim_flush(-1));
    }
    begin_stall_unseen(stall, stream);
    begin_capture_unseen(stream);
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_capture_unseen(stream);
    end_stall(stall);
    await_free(buffer);
}

TEST(captures_that_overlap_without_end_starve_no_free, .repeat = 2)
{
    void (*begin)(CUstream) = _i ? begin_capture_seen : begin_capture_unseen;
    void (*end)(CUstream) = _i ? end_capture_seen : end_capture_unseen;
    CUstream streams[] = {made_stream(), made_stream()};
    struct buffer buffers[] = {device_buffer(), pool_buffer(streams[0])};
    begin(streams[0]);
    for (size_t i = 0; i < LENGTH(buffers); i++)
        OK(cushim_release_later(buffers[i].ref));
    int turn = 0;
    for (; is_there(buffers[0]) || is_there(buffers[1]); turn++) {
        EXPECT_MSG(turn < 300, "the frees starve");
        begin(streams[(turn + 1) % 2]);
        watch();
        end(streams[turn % 2]);
        watch();
    }
    end(streams[turn % 2]);
}

TEST(a_capture_stays_valid_when_the_device_is_full)
{
    need_simulator("makes allocations fail");
    CUstream stream = foreign_stream();
    struct buffer buffer = pool_buffer(foreign_stream());
    sim->fail("cuMemAlloc", 0, CUDA_ERROR_OUT_OF_MEMORY);
    begin_capture_unseen(stream);
    OK(cushim_release_later(buffer.ref));
    OK(cushim_flush(-1));
    end_capture_unseen(stream);
    EXPECT(!is_there(buffer));
}
