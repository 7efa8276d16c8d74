/* The driver hands a destroyed stream's handle to the next stream, whoever makes that. */
#include "busy.h"

static CUstream create_non_blocking(void)
{
    CUstream stream;
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static cushim_ref allocate_on(CUstream stream)
{
    cushim_ref ref;
    OK(cushim_cuMemAllocAsync_owned(&(CUdeviceptr){0}, 256, stream, &ref));
    return ref;
}

/* A log callback would hear of an event that is recorded in the wrong context. */
TEST(a_release_leaves_alone_another_contexts_stream_that_got_a_listed_handle)
{
    need_simulator("holds the worker in the driver");
    use_primary_context();
    CUcontext other = create_context(NULL);
    CUstream older = create_non_blocking(), newer = create_non_blocking();
    cushim_ref memory = allocate_on(newer);
    int hold = sim->hold("cuEventRecord", 1, CUSHIM_SIM_AFTER);
    OK(cushim_release_later(memory));
    EXPECT(sim->wait_held(hold, PATIENCE_MS));

    OK(cushim_cuStreamDestroy(older));
    OK(cushim_cuCtxPushCurrent(other));
    EXPECT_EQ(create_non_blocking(), older);
    sim->resume(hold);
    OK(cushim_flush(-1));
    OK(cushim_cuCtxDestroy(other));
    OK(cushim_cuStreamDestroy(newer));
    expect_nothing_left();
}

static void expect_work_counts(CUstream stream)
{
    struct stall *stall = prepare_stall();
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall(stall, stream);
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
}

/* A thread remembers the id and context of the stream that it last saw at a handle. */
TEST(work_counts_for_the_context_that_has_the_handle_now, .repeat = 3)
{
    use_primary_context();
    CUcontext contexts[] = {current_context(), create_context(NULL)};
    for (int turn = 0; turn < 4; turn++) {
        OK(cushim_cuCtxSetCurrent(contexts[turn / 2]));
        CUstream stream = _i == 0 ? foreign_stream() : _i == 1 ? NULL : CU_STREAM_PER_THREAD;
        expect_work_counts(stream);
        if (_i == 0)
            OK(RAW(cuStreamDestroy)(stream));
    }
}

TEST(and_for_a_default_stream_after_an_unseen_reset)
{
    use_primary_context();
    expect_work_counts(NULL);
    OK(cushim_flush(-1));
    reset_primary_unseen();
    expect_work_counts(NULL);
}

TEST(check_mode_does_not_take_the_stream_of_a_flush_for_a_destroyed_one)
{
    need_simulator("relies on the reuse of a handle");
    setenv("CUSHIM_CHECK", "1", 1);
    use_primary_context();
    struct gate gate;
    CUstream own = create_non_blocking(), busy = create_non_blocking();
    cushim_ref memory = allocate_on(own);
    stall_stream(&gate, busy);
    OK(cushim_cuStreamDestroy(create_non_blocking()));

    OK(cushim_release_later(memory));
    OK(cushim_flush(-1));
    gate_open(&gate);
    OK(cushim_cuStreamDestroy(own));
    OK(cushim_cuStreamDestroy(busy));
    expect_nothing_left();
}

static void *destroy_context(void *context)
{
    OK(cushim_cuCtxDestroy(context));
    return NULL;
}

/* Only the current context is safe to ask for its id: another may be half destroyed. */
TEST(an_allocation_asks_nothing_of_the_ending_context_that_had_its_streams_handle)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of a handle");
    use_primary_context();
    CUcontext other = create_context(NULL);
    OK(cushim_cuCtxPushCurrent(other));
    CUstream stream = create_non_blocking();
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, other);

    EXPECT_EQ(foreign_stream(), stream);
    cushim_ref memory = allocate_on(stream); /* a log callback would hear of the question */
    finish_held(destroyer);
    OK(cushim_release(memory));
}

static void *create_stream_in(void *context)
{
    OK(cushim_cuCtxPushCurrent(context));
    return create_non_blocking();
}

static void expect_unseen_work_counts(struct stall *stall, CUstream stream, struct buffer buffer)
{
    begin_stall_unseen(stall, stream);
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
}

TEST(a_stream_that_died_in_its_create_does_not_displace_its_successor, .repeat = 2)
{
    need_simulator("holds threads in the driver, and relies on the reuse of a handle");
    use_primary_context();
    CUcontext other = create_context(NULL), lasting = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(lasting));
    struct stall *stall = prepare_stall();
    struct buffer buffer = pool_buffer(made_stream());
    int creating = sim->hold("cuStreamCreate", 1, CUSHIM_SIM_AFTER);
    pthread_t creator = start_thread(create_stream_in, other);
    await_held(creating);
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, other);
    CUstream stream = made_stream();
    pthread_t detacher = start_held(_i ? "cuCtxDetach" : "cuCtxAttach", CUSHIM_SIM_BEFORE,
                                    attach_and_detach, lasting);
    sim->resume(creating);
    EXPECT_EQ(join_thread(creator), stream);
    finish_held(destroyer);
    join_thread(detacher);
    expect_unseen_work_counts(stall, stream, buffer);
}

TEST(one_whose_context_only_might_end_does_displace_a_dead_one)
{
    need_simulator("holds threads in the driver, and relies on the reuse of a handle");
    use_primary_context();
    CUcontext doomed = create_context(NULL), lasting = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(lasting));
    struct stall *stall = prepare_stall();
    struct buffer buffer = pool_buffer(made_stream());
    CUstream dead = create_stream_in(doomed);
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, doomed);
    pthread_t detacher = start_held("cuCtxDetach", CUSHIM_SIM_BEFORE, attach_and_detach, lasting);
    CUstream stream = made_stream();
    EXPECT_EQ(stream, dead);
    finish_held(detacher);
    join_thread(destroyer);
    expect_unseen_work_counts(stall, stream, buffer);
}

TEST(work_counts_on_a_stream_that_got_a_handle_of_an_ending_context, .repeat = 2)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of a handle");
    use_primary_context();
    struct buffer buffer = pool_buffer(made_stream());
    CUcontext other = create_context(NULL);
    OK(cushim_cuCtxPushCurrent(other));
    CUstream stream = create_non_blocking();
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, other);

    static struct gate gate;
    EXPECT_EQ(foreign_stream(), stream);
    OK(_i ? cushim_cuLaunchHostFunc_closure(stream, wait_at, &gate, NULL, NULL, NULL)
          : cushim_cuLaunchHostFunc(stream, wait_at, &gate));
    finish_held(destroyer);
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    gate_open(&gate);
    await_free(buffer);
}

static void note_call(void *called)
{
    *(atomic_int *)called = 1;
}

TEST(a_host_function_outlives_the_context_that_had_its_streams_handle)
{
    need_simulator("relies on the reuse of a handle");
    use_primary_context();
    CUcontext other = create_context(NULL);
    OK(cushim_cuCtxPushCurrent(other));
    CUstream stream = create_non_blocking();
    OK(cushim_cuCtxPopCurrent(NULL));
    OK(RAW(cuStreamDestroy)(stream));
    EXPECT_EQ(foreign_stream(), stream);

    struct gate gate;
    atomic_int called = 0;
    stall_stream(&gate, stream);
    OK(cushim_cuLaunchHostFunc_closure(stream, note_call, &called, NULL, NULL, NULL));
    OK(cushim_cuCtxDestroy(other));
    gate_open(&gate);
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT(called);
}

/* Check mode learns that a context's streams have died only after their handles are free again. */
TEST(nor_for_one_whose_death_it_learns_of_later)
{
    need_simulator("holds two threads in the driver");
    setenv("CUSHIM_CHECK", "1", 1);
    use_primary_context();
    struct gate gate;
    CUstream own = create_non_blocking(), busy = create_non_blocking();
    cushim_ref memory = allocate_on(own);
    stall_stream(&gate, busy);
    CUcontext other = create_context(NULL);
    OK(cushim_cuCtxPushCurrent(other));
    create_non_blocking();
    OK(cushim_cuCtxPopCurrent(NULL));

    int destroy = sim->hold("cuCtxDestroy", 1, CUSHIM_SIM_AFTER);
    pthread_t destroyer = start_thread(destroy_context, other);
    EXPECT(sim->wait_held(destroy, PATIENCE_MS));
    OK(cushim_release_later(memory));
    pthread_t flusher = start_held("cuStreamWaitEvent", CUSHIM_SIM_AFTER, flush_fully, NULL);
    sim->resume(destroy);
    join_thread(destroyer);
    finish_held(flusher);

    gate_open(&gate);
    OK(cushim_cuStreamDestroy(own));
    OK(cushim_cuStreamDestroy(busy));
    expect_nothing_left();
}
