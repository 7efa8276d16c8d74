/* A create reports that it is out of memory only when no pending release can help. */
#include "blocks.h"

static struct stall *stall;

BEFORE_EACH
{
    stall = prepare_blocks();
}

static void *destroy_context(void *context)
{
    OK(cushim_cuCtxDestroy(context));
    return NULL;
}

static void expect_allocation_waits_for_stall(CUcontext context)
{
    pthread_t thread = START_BLOCKED(take_block_in, context);
    end_stall(stall);
    join_thread(thread);
}

TEST(a_loop_that_holds_one_block_at_a_time_never_fails, .repeat = SOURCES + 1)
{
    CUfunction spin = test_kernel("spin");
    CUstream busy = made_stream(), streams[SOURCES];
    for (int source = 0; source < SOURCES; source++)
        streams[source] = stream_of_source(source);
    for (int turn = 0; turn < (sim ? 100 : 5); turn++) {
        struct buffer block = take_block(streams[_i < SOURCES ? _i : turn % SOURCES]);
        OK(cushim_cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, busy, (void *[]){&(uint64_t){200000}},
                                 NULL));
        OK(cushim_release_later(block.ref));
    }
}

static void *hold_one_at_a_time(void *context)
{
    static atomic_int threads;
    OK(cushim_cuCtxSetCurrent(context));
    CUstream stream = stream_of_source(threads++ % 2 ? FROM_MADE : FROM_DEVICE);
    for (int turn = 0; turn < (sim ? 300 : 30); turn++)
        OK(cushim_release_later(take_block(stream).ref));
    return NULL;
}

TEST(nor_do_several_whose_blocks_fit_together)
{
    pthread_t threads[4];
    block_size /= LENGTH(threads) + 2;
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = start_thread(hold_one_at_a_time, current_context());
    for (size_t i = 0; i < LENGTH(threads); i++)
        join_thread(threads[i]);
}

TEST(a_stalled_stream_does_not_hide_what_a_pool_can_give)
{
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    CUstream stream = made_stream();
    OK(cushim_release(take_block(stream).ref));
    while (RAW(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY)
        continue;
    CUstream stalled = made_stream();
    begin_stall(stall, stalled);
    take_block(NULL);
    EXPECT_EQ(RAW(cuStreamQuery)(stalled), CUDA_ERROR_NOT_READY);
    end_stall(stall);
}

/* The stalled stream is in the same context, or in another where a free or a put-off release waits
 * for it. */
TEST(nor_what_a_pool_gets_during_the_wait, .repeat = 3, .seconds = 60)
{
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    CUcontext own = current_context();
    CUstream stream = made_stream();
    struct buffer block = take_block(stream);
    if (_i)
        OK(cushim_cuCtxSetCurrent(create_context(NULL)));
    struct stall *lasting = prepare_stall();
    CUstream stalled = made_stream();
    struct buffer small = _i == 2 ? device_buffer() : pool_buffer(stalled);
    begin_stall(lasting, stalled);
    OK(cushim_cuCtxSetCurrent(own));
    begin_stall(stall, stream);
    OK(cushim_release(block.ref));
    OK((_i == 2 ? cushim_release_later : cushim_release)(small.ref));
    expect_allocation_waits_for_stall(own);
    EXPECT_EQ(RAW(cuStreamQuery)(stalled), CUDA_ERROR_NOT_READY);
    end_stall(lasting);
}

TEST(it_waits_for_a_release_that_waits_for_the_gpu, .repeat = SOURCES)
{
    struct buffer block = take_block(stream_of_source(_i));
    begin_stall(stall, made_stream());
    OK(cushim_release_later(block.ref));
    expect_allocation_waits_for_stall(current_context());
}

TEST(it_waits_for_a_free_that_is_queued_on_a_stream)
{
    CUstream stream = made_stream();
    struct buffer block = take_block(stream);
    begin_stall(stall, stream);
    OK(cushim_release(block.ref));
    expect_allocation_waits_for_stall(current_context());
}

/* No owned object is left by then. */
TEST(also_if_that_stream_is_then_destroyed_or_captured, .repeat = 2)
{
    CUstream stream = made_stream();
    struct buffer block = take_block(stream);
    begin_stall(stall, stream);
    OK(cushim_release(block.ref));
    OK(_i ? cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED)
          : cushim_cuStreamDestroy(stream));
    expect_allocation_waits_for_stall(current_context());
    if (_i)
        end_capture_seen(stream);
}

TEST(what_a_batch_has_freed_on_any_stream_comes_back, .repeat = SOURCES - FROM_MADE)
{
    CUstream stream = stream_of_source(FROM_MADE + _i);
    struct buffer block = take_block(stream), small;
    EXPECT_EQ(cushim_release_later(block.ref), CUSHIM_OK);
    while (cushim_find_allocation(block.address + block_size - 1, NULL) == CUSHIM_OK) {
        OK(cushim_cuMemAllocAsync_owned(&small.address, 16, stream, &small.ref));
        EXPECT_EQ(cushim_release_later(small.ref), CUSHIM_OK);
    }
    take_block(NULL);
}

struct lender {
    CUcontext context;
    CUstream stream;
    struct buffer block;
    atomic_bool is_done;
};

/* An allocation of any bytes would get the block. */
static void *lend_until_freed(void *state)
{
    struct lender *lender = state;
    OK(cushim_cuCtxSetCurrent(lender->context));
    for (struct buffer empty; is_there(lender->block); settle())
        OK(cushim_cuMemAllocAsync_owned(&empty.address, 0, lender->stream, &empty.ref));
    lender->is_done = true;
    return NULL;
}

/* The taker drains the pools between the free and the mark behind it. */
TEST(it_waits_for_a_free_that_another_allocation_is_queuing)
{
    need_simulator("holds a thread in the driver");
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    struct lender lender = {.context = current_context(), .stream = foreign_stream()};
    lender.block = take_block(lender.stream);
    int draining = sim->hold("cuCtxGetDevice", 2, CUSHIM_SIM_BEFORE);
    pthread_t taker = start_thread(take_block_in, lender.context);
    await_held(draining);

    int freeing = sim->hold("cuMemFreeAsync", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_release_later(lender.block.ref));
    pthread_t thread = start_thread(lend_until_freed, &lender);
    while (!sim->wait_held(freeing, 1))
        if (lender.is_done)
            skip("the worker freed the block before an allocation could");
    begin_stall_unseen(stall, lender.stream);
    int marking = sim->hold("cuEventCreate", 1, CUSHIM_SIM_BEFORE);
    sim->resume(freeing);
    await_held(marking);
    sim->resume(draining);
    settle();
    finish_held(thread);
    watch();
    end_stall(stall);
    join_thread(taker);
}

TEST(it_waits_for_another_context_of_the_device, .repeat = 2)
{
    CUcontext other = create_context(NULL);
    CUstream stream = made_stream();
    struct buffer block = take_block(_i ? stream : NULL);
    begin_stall(stall, stream);
    OK(cushim_release_later(block.ref));
    expect_allocation_waits_for_stall(other);
}

/* The first wait is cut short by an event's release, while the keep's lane has yet to answer. */
TEST(it_waits_for_what_was_released_during_an_earlier_wait)
{
    need_simulator("holds a thread in the driver");
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    CUevent event;
    cushim_ref event_ref;
    OK(cushim_cuEventCreate_owned(&event, 0, &event_ref));
    struct buffer block = take_block(NULL);
    CUstream stream = made_stream();
    begin_stall(stall, stream);
    int look = sim->hold("cuEventQuery", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_keep(device_buffer().ref, stream));
    await_held(look);
    pthread_t taker = START_BLOCKED(take_block_in, current_context());

    int attempt = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_release_later(event_ref));
    await_held(attempt);
    OK(cushim_release_later(block.ref));
    sim->clear_hooks();
    watch();
    end_stall(stall);
    join_thread(taker);
}

/* The other context's pool is drained first, and its destroy races the step to the next. */
TEST(the_end_of_one_context_does_not_hide_the_pool_of_the_next)
{
    need_simulator("holds a thread in the driver");
    CUcontext own = current_context(), other = create_context(NULL);
    OK(cushim_release(take_block(made_stream()).ref));
    OK(cushim_cuCtxSetCurrent(other));
    OK(cushim_release(pool_buffer(made_stream()).ref));
    OK(cushim_cuCtxSetCurrent(own));
    pthread_t taker = start_held("cuStreamSynchronize", CUSHIM_SIM_AFTER, take_block_in, own);
    pthread_t destroyer = START_BLOCKED(destroy_context, other);
    finish_held(taker);
    join_thread(destroyer);
}

static void *fail_to_destroy(void *context)
{
    EXPECT_EQ(cushim_cuCtxDestroy(context), CUDA_ERROR_UNKNOWN);
    return NULL;
}

/* Each spell of the wait marks the stream anew, and the fourth lasts 64 ms. */
TEST(a_wait_that_ends_during_a_teardown_leaks_no_event)
{
    need_simulator("holds a thread in the driver");
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    allow_in_log(CUDA_ERROR_UNKNOWN);
    CUcontext own = current_context(), other = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(other));
    struct stall *lasting = prepare_stall();
    CUstream stream = made_stream();
    struct buffer block = take_block(stream);
    begin_stall(lasting, stream);
    OK(cushim_release(block.ref));
    int marking = sim->hold("cuEventCreate", 4, CUSHIM_SIM_BEFORE);
    pthread_t taker = start_thread(take_block_in, own);
    await_held(marking);

    OK(sim->fail("cuCtxDestroy", 1, CUDA_ERROR_UNKNOWN));
    int destroying = sim->hold("cuCtxDestroy", 1, CUSHIM_SIM_BEFORE);
    pthread_t destroyer = start_thread(fail_to_destroy, other);
    sim->resume(marking);
    await_held(destroying);
    for (int i = 0; i < 5; i++)
        watch();
    sim->resume(destroying);
    join_thread(destroyer);
    end_stall(lasting);
    join_thread(taker);

    OK(cushim_flush(-1));
    cushim_sim_counts events;
    OK(sim->count(CUSHIM_SIM_EVENT, &events));
    EXPECT_EQ(events.live, 0);
}

TEST(it_waits_for_a_keep, .repeat = 2)
{
    struct buffer block = take_block(_i ? made_stream() : NULL);
    CUstream stream = foreign_stream();
    begin_stall_unseen(stall, stream);
    OK(cushim_keep(block.ref, stream));
    OK(cushim_release(block.ref));
    expect_allocation_waits_for_stall(current_context());
}

static cushim_ref graph_that_fills(struct buffer block)
{
    CUgraph graph;
    cushim_ref ref;
    CUstream stream = made_stream();
    begin_capture_seen(stream);
    OK(cushim_cuMemsetD8Async(block.address, 0, 1, stream));
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &ref));
    return ref;
}

TEST(it_waits_for_what_a_released_graph_kept)
{
    for (int turn = 0; turn < (sim ? 100 : 3); turn++) {
        struct buffer block = take_block(NULL);
        cushim_ref graph = graph_that_fills(block);
        OK(cushim_release_later(block.ref));
        OK(cushim_release_later(graph));
    }
}

TEST(a_true_shortage_says_where_the_bytes_are)
{
    be_impatient();
    struct buffer block = take_block(NULL), kept = device_buffer();
    expect_shortage(block_size + BUFFER_SIZE, 0, 0);
    graph_that_fills(kept);
    OK(cushim_release_later(kept.ref));
    expect_shortage(block_size, 0, BUFFER_SIZE);
    EXPECT(!strstr(cushim_last_error(), "gave up"));

    begin_stall(stall, made_stream());
    OK(cushim_release_later(block.ref));
    expect_shortage(0, block_size, BUFFER_SIZE);
    EXPECT_CONTAINS(cushim_last_error(), "gave up waiting");
    end_stall(stall);
}

#if CUDA_VERSION >= 12090
static void allocate_from_log(void *state, CUlogLevel level, char *message, size_t length)
{
    (void)level, (void)message, (void)length;
    atomic_int *calls = state;
    if (atomic_fetch_add(calls, 1) > 0)
        return;
    expect_shortage(0, block_size, 0);
    EXPECT_CONTAINS(cushim_last_error(), "a callback cannot wait");
}

TEST(a_callback_does_not_wait)
{
    static atomic_int calls;
    CUlogsCallbackHandle handle;
    cushim_ref closure;
    need_simulator("raises a log message");
    need_symbol("cuLogsRegisterCallback");
    struct buffer block = take_block(NULL);
    begin_stall(stall, made_stream());
    OK(cushim_release_later(block.ref));
    OK(cushim_cuLogsRegisterCallback_closure(allocate_from_log, &calls, &handle, NULL, NULL,
                                             &closure));
    sim->raise_log(CU_LOG_LEVEL_WARNING, "a warning");
    EXPECT_GE(calls, 1);
    OK(cushim_release(closure));
    end_stall(stall);
}
#endif

TEST(it_waits_under_a_capture_and_leaves_that_valid, .repeat = 3 * SOURCES)
{
    int capture = _i / SOURCES;
    CUstream stream = capture == 2 ? foreign_stream() : made_stream();
    struct buffer block = take_block(stream_of_source(_i % SOURCES));
    (capture ? begin_capture_unseen : begin_capture_seen)(stream);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    OK(cushim_release_later(block.ref));
    take_block(NULL);
    expect_shortage(block_size, 0, 0);
    (capture ? end_capture_unseen : end_capture_seen)(stream);
}

/* The flush leaves the free on a stream of the runtime's own, which ends a moment after the stall.
 * Nothing can hold that stream, so the race is run many times. */
TEST(an_allocation_waits_for_a_free_that_a_flush_has_queued, .repeat = 12)
{
    struct buffer block = take_block(made_stream());
    begin_stall(stall, made_stream());
    OK(cushim_release_later(block.ref));
    OK(cushim_flush(-1));
    expect_allocation_waits_for_stall(current_context());
}

static void *release_events(void *state)
{
    struct gate *stop = state;
    OK(cushim_cuCtxSetCurrent(create_context(NULL)));
    while (!stop->opened) {
        CUevent event;
        cushim_ref ref;
        OK(cushim_cuEventCreate_owned(&event, 0, &ref));
        OK(cushim_release_later(ref));
        stop->reached++;
        watch();
    }
    return NULL;
}

TEST(other_threads_releases_do_not_prolong_the_wait)
{
    struct gate stop = {0};
    be_impatient();
    pthread_t thread = start_thread(release_events, &stop);
    AWAIT(stop.reached, 1);
    struct buffer block = take_block(NULL);
    begin_stall(stall, made_stream());
    OK(cushim_release_later(block.ref));
    expect_shortage(0, block_size, 0);
    stop.opened = 1;
    join_thread(thread);
    end_stall(stall);
}
