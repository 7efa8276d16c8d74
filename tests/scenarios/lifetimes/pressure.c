/* A create reports that it is out of memory only when no pending release and no collection can
 * help. Each block takes most of the device, so that two never fit. */
#include "busy.h"

#include <stdio.h>

static struct stall *stall;
static size_t block_size;

BEFORE_EACH
{
    size_t free_bytes, total;
    if (sim)
        sim->set_device_memory(20 << 20);
    use_primary_context();
    stall = prepare_stall();
    OK(RAW(cuMemGetInfo)(&free_bytes, &total));
    block_size = free_bytes / 5 * 3 >> 21 << 21;
}

/* Only for a test whose wait is meant to be in vain. */
static void be_impatient(void)
{
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "100", 1));
}

static CUresult try_block(struct buffer *block, CUstream pool_stream)
{
    return pool_stream
               ? cushim_cuMemAllocAsync_owned(&block->address, block_size, pool_stream, &block->ref)
               : cushim_cuMemAlloc_owned(&block->address, block_size, &block->ref);
}

static struct buffer take_block(CUstream pool_stream)
{
    struct buffer block;
    OK(try_block(&block, pool_stream));
    return block;
}

static void expect_shortage(size_t live, size_t pending, size_t kept)
{
    char text[200];
    struct buffer block;
    EXPECT_EQ(try_block(&block, NULL), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(block.ref, 0);
    snprintf(text, sizeof text, "%zu bytes live, %zu bytes pending release and %zu bytes kept",
             live, pending, kept);
    EXPECT_CONTAINS(cushim_last_error(), text);
}

static void *take_block_in(void *context)
{
    OK(cushim_cuCtxSetCurrent(context));
    take_block(NULL);
    return NULL;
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

static void await_held(int hold)
{
    EXPECT_EQ(sim->wait_held(hold, PATIENCE_MS), 1);
}

enum { FROM_DEVICE, FROM_MADE, FROM_LEGACY, FROM_FOREIGN, SOURCES };

static CUstream stream_of_source(int source)
{
    return source == FROM_DEVICE   ? NULL
           : source == FROM_LEGACY ? CU_STREAM_LEGACY
           : source == FROM_MADE   ? made_stream()
                                   : foreign_stream();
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

struct garbage {
    cushim_ref ref;
    int collections;
    pthread_t collector;
};

static void collect(void *state)
{
    struct garbage *garbage = state;
    garbage->collections++;
    garbage->collector = pthread_self();
    cushim_release_later(garbage->ref);
}

TEST(a_collection_comes_only_after_the_pending_releases, .repeat = 2)
{
    static struct garbage garbage;
    OK(cushim_on_pressure(NULL, collect, &garbage));
    OK(cushim_release_later(take_block(NULL).ref));
    garbage.ref = take_block(_i ? made_stream() : NULL).ref;
    EXPECT_EQ(garbage.collections, 0);

    take_block(NULL);
    EXPECT_EQ(garbage.collections, 1);
    EXPECT(pthread_equal(garbage.collector, pthread_self()));
    expect_shortage(block_size, 0, 0);
    EXPECT_EQ(garbage.collections, 2);
}

static CUcontext rivals_context;

static void *take_block_as_garbage(void *state)
{
    OK(cushim_cuCtxSetCurrent(rivals_context));
    ((struct garbage *)state)->ref = take_block(NULL).ref;
    return NULL;
}

static void collect_for_a_rival(void *state)
{
    struct garbage *garbage = state;
    OK(cushim_release(garbage->ref));
    if (++garbage->collections < 4)
        join_thread(start_thread(take_block_as_garbage, garbage));
}

TEST(it_collects_again_if_another_thread_took_what_was_freed)
{
    static struct garbage garbage;
    rivals_context = current_context();
    garbage.ref = take_block(NULL).ref;
    OK(cushim_on_pressure(NULL, collect_for_a_rival, &garbage));
    take_block(NULL);
    EXPECT_EQ(garbage.collections, 4);
}

static struct gate slow_finalizer;

static void collect_slowly(void *garbage)
{
    cushim_ref ref = atomic_exchange((_Atomic cushim_ref *)garbage, 0);
    if (!ref)
        return;
    gate_wait(&slow_finalizer);
    OK(cushim_release_later(ref));
}

static void *make_stream_in(void *context)
{
    OK(cushim_cuCtxSetCurrent(context));
    made_stream();
    return NULL;
}

TEST(it_waits_for_a_collection_that_found_the_garbage_first)
{
    need_simulator("makes a call fail");
    static _Atomic cushim_ref garbage;
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    garbage = take_block(NULL).ref;
    OK(cushim_on_pressure(NULL, collect_slowly, (void *)&garbage));
    sim->fail("cuStreamCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    pthread_t collector = start_thread(make_stream_in, current_context());
    gate_wait_reached(&slow_finalizer);
    pthread_t taker = START_BLOCKED(take_block_in, current_context());
    gate_open(&slow_finalizer);
    join_thread(taker);
    join_thread(collector);
}

static _Thread_local struct gate *own_gate;

static void collect_at_own_gate(void *unused)
{
    (void)unused;
    if (own_gate)
        gate_wait(own_gate);
}

static void *make_stream_at(void *gate)
{
    own_gate = gate;
    use_primary_context();
    made_stream();
    return NULL;
}

static pthread_t start_collector(struct gate *gate)
{
    sim->fail("cuStreamCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    pthread_t thread = start_thread(make_stream_at, gate);
    gate_wait_reached(gate);
    return thread;
}

static void *fall_short(void *unused)
{
    use_primary_context();
    expect_shortage(block_size, 0, 0);
    return unused;
}

TEST(but_not_for_one_that_began_after_its_own, .seconds = 60)
{
    need_simulator("makes a call fail");
    static struct gate earlier, later;
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    take_block(NULL);
    OK(cushim_on_pressure(NULL, collect_at_own_gate, NULL));
    pthread_t first = start_collector(&earlier);
    pthread_t taker = START_BLOCKED(fall_short, NULL);
    pthread_t second = start_collector(&later);
    gate_open(&earlier);
    join_thread(taker);
    gate_open(&later);
    join_thread(first);
    join_thread(second);
}

static void collect_thrice(void *collections)
{
    if (own_gate || ++*(int *)collections == 3)
        return;
    OK(cushim_release(device_buffer().ref));
    if (*(int *)collections == 2)
        OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1)); /* another wait would never end */
}

/* As where the other collector wants a lock that this thread holds. */
TEST(nor_twice_for_one_that_is_stuck, .seconds = 60)
{
    need_simulator("makes a call fail");
    static struct gate stuck;
    static int collections;
    be_impatient();
    take_block(NULL);
    OK(cushim_on_pressure(NULL, collect_at_own_gate, NULL));
    OK(cushim_on_pressure(NULL, collect_thrice, &collections));
    pthread_t collector = start_collector(&stuck);
    expect_shortage(block_size, 0, 0);
    EXPECT_CONTAINS(cushim_last_error(), "gave up waiting for another thread's collection");
    EXPECT_EQ(collections, 3);
    gate_open(&stuck);
    join_thread(collector);
}

/* As where one object's finalizer makes garbage of another. */
static void collect_a_layer(void *state)
{
    struct garbage *garbage = state;
    OK(cushim_release_later(++garbage->collections == 3 ? garbage->ref : device_buffer().ref));
}

TEST(it_collects_again_while_that_frees_something_but_not_for_ever)
{
    static struct garbage garbage;
    garbage.ref = take_block(NULL).ref;
    OK(cushim_on_pressure(NULL, collect_a_layer, &garbage));
    take_block(NULL);
    EXPECT_EQ(garbage.collections, 3);
    expect_shortage(block_size, 0, 0);
    EXPECT_EQ(garbage.collections, 3 + 16);
}

TEST(a_closed_client_collects_no_more)
{
    static struct garbage garbage;
    cushim_client *client = cushim_client_open(CUSHIM_DIRECT);
    OK(cushim_on_pressure(client, collect, &garbage));
    OK(cushim_client_close(client, -1));
    take_block(NULL);
    expect_shortage(block_size, 0, 0);
    EXPECT_EQ(garbage.collections, 0);
    EXPECT_EQ(cushim_on_pressure(client, collect, &garbage), CUSHIM_FAILED);
}

static void allocate_in_vain(void *calls)
{
    use_primary_context();
    expect_shortage(block_size, 0, 0);
    ++*(atomic_int *)calls;
}

TEST(a_collection_may_run_out_of_memory_itself)
{
    static atomic_int calls;
    OK(cushim_on_pressure(NULL, allocate_in_vain, &calls));
    take_block(NULL);
    expect_shortage(block_size, 0, 0);
    EXPECT_EQ(calls, 1);
}

TEST(a_drop_may_run_out_of_memory)
{
    static atomic_int calls;
    take_block(NULL);
    OK(cushim_release_later(cushim_own(NULL, allocate_in_vain, &calls)));
    OK(cushim_flush(-1));
    EXPECT_EQ(calls, 1);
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

static pthread_mutex_t language_lock = PTHREAD_MUTEX_INITIALIZER;

static void want_the_lock(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&language_lock);
    pthread_mutex_unlock(&language_lock);
}

TEST(a_lock_that_a_host_function_wants_is_no_deadlock, .repeat = SOURCES)
{
    static struct garbage garbage;
    be_impatient();
    OK(cushim_on_pressure(NULL, collect, &garbage));
    struct buffer block = take_block(stream_of_source(_i));
    pthread_mutex_lock(&language_lock);
    OK(cushim_cuLaunchHostFunc(made_stream(), want_the_lock, NULL));
    OK(cushim_release_later(block.ref));
    expect_shortage(0, block_size, 0);
    pthread_mutex_unlock(&language_lock);
    OK(unsetenv("CUSHIM_PRESSURE_WAIT_MS"));
    take_block(NULL);
}

/* A free that began now would wait for the host function, and the allocation for that free. */
TEST(nor_is_one_that_was_queued_after_the_release)
{
    static struct garbage garbage;
    be_impatient();
    OK(cushim_on_pressure(NULL, collect, &garbage));
    CUstream stream = made_stream();
    struct buffer block = take_block(NULL);
    begin_stall(stall, stream);
    OK(cushim_release_later(block.ref));
    EXPECT_EQ(cushim_flush(20), CUSHIM_TIMEOUT);
    pthread_mutex_lock(&language_lock);
    OK(cushim_cuLaunchHostFunc(stream, want_the_lock, NULL));
    end_stall(stall);
    expect_shortage(0, block_size, 0);
    pthread_mutex_unlock(&language_lock);
    await_free(block);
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

TEST(any_create_tries_again)
{
    need_simulator("makes a call fail");
    static struct garbage garbage;
    CUstream stream;
    OK(cushim_on_pressure(NULL, collect, &garbage));
    sim->fail("cuStreamCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    OK(cushim_cuStreamCreate(&stream, 0));
    EXPECT_EQ(garbage.collections, 1);
}
