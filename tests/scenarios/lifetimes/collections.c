/* Before it reports that it is out of memory, a create has the bindings collect their garbage. */
#include "blocks.h"

static struct stall *stall;

BEFORE_EACH
{
    if (sim)
        sim->set_device_count(2);
    stall = prepare_blocks();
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

TEST(a_graph_that_allocates_gets_its_memory_too)
{
    static struct garbage garbage;
    CUstream stream = made_stream();
    CUdeviceptr own;
    CUgraph graph;
    CUgraphExec exec;
    begin_capture_seen(stream);
    /* A GPU does not give back what a failed launch has taken, so this must fit in the block. */
    OK(cushim_cuMemAllocAsync(&own, block_size / 6 * 5, stream));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    garbage.ref = take_block(NULL).ref;
    EXPECT_EQ(cushim_cuGraphLaunch(exec, stream), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_CONTAINS(cushim_last_error(), "cuGraphLaunch: out of memory, with");

    OK(cushim_on_pressure(NULL, collect, &garbage));
    OK(cushim_cuGraphLaunch(exec, stream));
    EXPECT_EQ(garbage.collections, 1);
    OK(cushim_cuMemsetD8Async(own, 0, 1, stream));
    OK(cushim_cuStreamSynchronize(stream));
}

TEST(a_graph_gets_its_memory_whichever_device_is_current)
{
    need_simulator("needs two devices");
    CUstream stream = made_stream(), other = made_stream();
    CUdeviceptr own;
    CUgraph graph;
    CUgraphExec exec;
    CUcontext elsewhere;
    begin_capture_seen(stream);
    OK(cushim_cuMemAllocAsync(&own, block_size, stream));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cushim_release(take_block(other).ref));
    OK(cushim_cuDevicePrimaryCtxRetain(&elsewhere, 1));
    OK(cushim_cuCtxSetCurrent(elsewhere));
    OK(cushim_cuGraphLaunch(exec, stream));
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
