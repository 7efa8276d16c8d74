/* A put-off free counts the work of streams that are out of reach, and makes no stream wait. */
#include "busy.h"

static struct stall *stall, *second_stall;

BEFORE_EACH
{
    use_primary_context();
    stall = prepare_stall();
    second_stall = prepare_stall();
}

static void expect_it_outlives_the_stall(struct buffer buffer)
{
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
    OK(cushim_flush(-1));
}

TEST(other_codes_work_on_a_made_stream_counts)
{
    CUstream stream = made_stream();
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall_unseen(stall, stream);
    expect_it_outlives_the_stall(buffer);
}

enum { DESTROYED, RELEASED, RELEASED_LATER, DISOWNED, FOREIGN_DESTROYED, DEPARTURES };

TEST(the_work_of_a_stream_that_has_gone_counts, .repeat = DEPARTURES)
{
    cushim_ref ref = 0;
    struct buffer buffer = pool_buffer(made_stream());
    CUstream stream = _i == FOREIGN_DESTROYED ? foreign_stream() : create_stream(&ref);
    begin_stall(stall, stream);
    if (_i == DISOWNED)
        OK(cushim_disown(ref));
    if (_i == DESTROYED)
        OK(cushim_cuStreamDestroy(stream));
    else if (_i == RELEASED || _i == RELEASED_LATER)
        OK(_i == RELEASED ? cushim_release(ref) : cushim_release_later(ref));
    else
        OK(RAW(cuStreamDestroy)(stream));
    expect_it_outlives_the_stall(buffer);
}

static void *stall_own_stream(void *context)
{
    OK(cushim_cuCtxSetCurrent(context));
    begin_stall(stall, CU_STREAM_PER_THREAD);
    gate_wait(&second_stall->gate);
    return NULL;
}

static void *fail_to_reset(void *unused)
{
    EXPECT_EQ(cushim_cuDevicePrimaryCtxReset(0), CUDA_ERROR_UNKNOWN);
    return unused;
}

/* None can be asked for its id yet. */
static void make_streams_during_a_failed_reset(CUstream *own, CUstream *other)
{
    need_simulator("holds a thread in the driver");
    allow_in_log(CUDA_ERROR_UNKNOWN);
    OK(sim->fail("cuDevicePrimaryCtxReset", 1, CUDA_ERROR_UNKNOWN));
    pthread_t ender = start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_BEFORE, fail_to_reset, NULL);
    *own = made_stream();
    *other = made_stream();
    finish_held(ender);
}

TEST(streams_made_during_a_teardown_that_ends_nothing_count)
{
    CUstream own, other;
    make_streams_during_a_failed_reset(&own, &other);
    struct buffer buffer = pool_buffer(own);
    begin_stall_unseen(stall, other);
    expect_it_outlives_the_stall(buffer);
}

/* The capture leaves a mark under the stream's id, which must not pass for another stream's. */
TEST(and_their_own_memory_is_still_freed_in_stream_order)
{
    CUstream own, other;
    make_streams_during_a_failed_reset(&own, &other);
    struct buffer buffer = pool_buffer(own);
    begin_stall(stall, own);
    begin_capture_seen(own);
    end_capture_seen(own);
    OK(cushim_release_later(buffer.ref));
    await_free(buffer);
    end_stall(stall);
}

TEST(another_threads_default_stream_counts)
{
    struct buffer buffer = pool_buffer(CU_STREAM_PER_THREAD);
    pthread_t thread = start_thread(stall_own_stream, current_context());
    gate_wait_reached(&second_stall->gate);
    expect_it_outlives_the_stall(buffer);
    gate_open(&second_stall->gate);
    join_thread(thread);
}

/* The stall stands for work that needs something of the other stream. */
TEST(no_stream_is_made_to_wait, .repeat = SORTS)
{
    CUstream stalled = made_stream(), other = stream_of_sort(_i);
    struct buffer buffers[] = {pool_buffer(other), pool_buffer(stalled), device_buffer()};
    begin_stall(stall, stalled);
    for (size_t i = 0; i < LENGTH(buffers); i++)
        OK(cushim_release_later(buffers[i].ref));
    watch();
    expect_stream_runs(stall, other);
    EXPECT_EQ(cushim_flush(20), CUSHIM_TIMEOUT);
    expect_stream_runs(stall, other);
    end_stall(stall);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}

/* An event on the legacy stream would join them. */
TEST(blocking_streams_stay_independent)
{
    CUstream stalled = stream_of_sort(FOREIGN_BLOCKING), other = stream_of_sort(MADE_BLOCKING);
    struct buffer buffer = pool_buffer(NULL);
    begin_stall(stall, stalled);
    OK(cushim_release_later(buffer.ref));
    EXPECT_EQ(cushim_flush(20), CUSHIM_TIMEOUT);
    expect_stream_runs(stall, other);
    end_stall(stall);
    await_free(buffer);
}

/* While a free waits for a kernel, the driver lets nobody launch in that context. */
TEST(a_free_does_not_lock_out_launches_behind_later_work, .repeat = 2)
{
    CUstream stream = made_stream(), other = made_stream();
    struct buffer buffer = _i ? pool_buffer(foreign_stream()) : device_buffer();
    begin_stall(stall, stream);
    OK(cushim_release_later(buffer.ref));
    for (int i = 0; i < 3; i++)
        watch();
    begin_stall(second_stall, stream);
    end_stall(stall);
    watch();
    watch();
    expect_stream_runs(stall, other);
    end_stall(second_stall);
    await_free(buffer);
}

static void *keep_busy(void *stop)
{
    use_primary_context();
    CUstream stream = made_stream();
    CUfunction spin = test_kernel("spin");
    CUevent events[2];
    for (int i = 0; i < 2; i++)
        OK(RAW(cuEventCreate)(&events[i], 0));
    for (int i = 0; ((struct gate *)stop)->opened == 0; i ^= 1) {
        OK(RAW(cuEventSynchronize)(events[i]));
        OK(cushim_cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream,
                                 (void *[]){&(uint64_t){2000000}}, NULL));
        OK(RAW(cuEventRecord)(events[i], stream));
        ((struct gate *)stop)->reached++;
    }
    return NULL;
}

TEST(a_context_that_is_never_idle_still_frees)
{
    struct gate stop = {0};
    pthread_t thread = start_thread(keep_busy, &stop);
    AWAIT(stop.reached, 2);
    struct buffer buffers[] = {device_buffer(), pool_buffer(made_stream()), pool_buffer(NULL),
                               pool_buffer(foreign_stream())};
    for (size_t i = 0; i < LENGTH(buffers); i++)
        OK(cushim_release_later(buffers[i].ref));
    for (size_t i = 0; i < LENGTH(buffers); i++)
        await_free(buffers[i]);
    stop.opened = 1;
    join_thread(thread);
}

TEST(an_explicit_release_is_ordered_on_its_own_stream_alone)
{
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall(stall, made_stream());
    OK(cushim_release(buffer.ref));
    EXPECT(!is_there(buffer));
    end_stall(stall);
}

TEST(no_event_is_left_behind, .repeat = SORTS)
{
    need_simulator("counts events");
    CUstream stream = stream_of_sort(_i);
    for (int i = 0; i < 200; i++) {
        OK(cushim_release_later(pool_buffer(stream).ref));
        expect_stream_runs(stall, stream);
    }
    OK(cushim_release_later(device_buffer().ref));
    OK(cushim_flush(-1));
    EXPECT(sim->wait_idle(-1));
    OK(cushim_flush(-1));
    cushim_sim_counts events;
    sim->count(CUSHIM_SIM_EVENT, &events);
    EXPECT_EQ(events.live, 0);
}
