/* One thread releases a child while another ends its context: one of them frees it, never both. */
#include "fixture.h"

static void *destroy_context(void *context)
{
    OK(cushim_cuCtxDestroy(context));
    return NULL;
}

static void *release_last_count(void *unused)
{
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    return unused;
}

static const struct {
    const char *call;
    void *(*run)(void *);
} teardowns[] = {{"cuCtxDestroy", destroy_context},
                 {"cuDevicePrimaryCtxReset", only_reset_primary},
                 {"cuDevicePrimaryCtxRelease", release_last_count}};

static CUcontext make_context_with_stream(size_t teardown, cushim_ref *stream)
{
    CUcontext context;
    OK(cushim_cuInit(0));
    if (teardowns[teardown].run == destroy_context)
        context = create_context(NULL);
    else
        OK(RAW(cuDevicePrimaryCtxRetain)(&context, 0));
    OK(cushim_cuCtxPushCurrent(context));
    create_stream(stream);
    OK(cushim_cuCtxPopCurrent(&context));
    return context;
}

static void finish_teardown(size_t teardown, pthread_t thread)
{
    join_thread(thread);
    if (teardowns[teardown].run == only_reset_primary)
        OK(RAW(cuDevicePrimaryCtxRelease)(0));
    expect_nothing_left();
}

TEST(the_end_waits_for_a_release_in_flight)
{
    need_simulator("holds a thread inside the driver");
    for (size_t i = 0; i < LENGTH(teardowns); i++) {
        cushim_ref stream;
        struct releaser releaser;
        CUcontext context = make_context_with_stream(i, &stream);
        int hold = sim->hold("cuStreamDestroy", 1, CUSHIM_SIM_BEFORE);
        begin_release(&releaser, stream, NULL);
        EXPECT(sim->wait_held(hold, -1));

        int64_t calls = sim->calls(teardowns[i].call);
        pthread_t ender = START_BLOCKED(teardowns[i].run, context);
        EXPECT_EQ(sim->calls(teardowns[i].call), calls);
        sim->resume(hold);
        EXPECT_EQ(finish_release(&releaser), CUSHIM_OK);
        finish_teardown(i, ender);
    }
}

TEST(a_release_keeps_out_of_an_end_in_flight)
{
    need_simulator("holds a thread inside the driver");
    for (size_t i = 0; i < 2 * LENGTH(teardowns); i++) {
        cushim_ref stream;
        pthread_t ender;
        CUcontext context = make_context_with_stream(i / 2, &stream);
        int hold =
            sim->hold(teardowns[i / 2].call, 1, i % 2 ? CUSHIM_SIM_AFTER : CUSHIM_SIM_BEFORE);
        ender = start_thread(teardowns[i / 2].run, context);
        EXPECT(sim->wait_held(hold, -1));

        EXPECT_EQ(cushim_release(stream), CUSHIM_OK);
        settle();
        EXPECT_EQ(cushim_flush(0), CUSHIM_TIMEOUT);
        sim->resume(hold);
        finish_teardown(i / 2, ender);
        EXPECT_EQ(sim->calls("cuStreamDestroy"), 0);
    }
}

static void count_drop(void *drops)
{
    ++*(atomic_int *)drops;
}

/* A second teardown that returns meanwhile notices the end, as a scope does. */
TEST(what_an_object_keeps_stays_until_the_end_has_returned, .repeat = 2 * LENGTH(teardowns))
{
    need_simulator("holds a thread inside the driver");
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    static atomic_int drops;
    size_t teardown = (size_t)_i / 2;
    cushim_ref stream, data = cushim_own(NULL, count_drop, &drops);
    CUcontext context = make_context_with_stream(teardown, &stream);
    OK(cushim_depend(stream, data));
    OK(cushim_release(data));
    if (teardowns[teardown].run == release_last_count) {
        /* With a count that cushim knows, the shim makes no release of its own first. */
        OK(cushim_cuDevicePrimaryCtxRetain(&context, 0));
        OK(RAW(cuDevicePrimaryCtxRelease)(0));
    }
    pthread_t ender =
        start_held(teardowns[teardown].call, CUSHIM_SIM_AFTER, teardowns[teardown].run, context);

    cushim_scope scope;
    if (_i % 2)
        EXPECT_EQ(cushim_enter(stream, 0, &scope), CUSHIM_GONE);
    else
        OK(cushim_cuDevicePrimaryCtxRelease_v1(0)); /* which needs no count */
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 0);
    finish_held(ender);
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 1);
}

TEST(so_does_what_it_is_given_after_a_scope_has_noticed_the_end)
{
    need_simulator("holds a thread inside the driver");
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    static atomic_int drops;
    cushim_ref stream, data = cushim_own(NULL, count_drop, &drops);
    cushim_scope scope;
    make_context_with_stream(1, &stream);
    pthread_t ender =
        start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_AFTER, only_reset_primary, NULL);
    EXPECT_EQ(cushim_enter(stream, 0, &scope), CUSHIM_GONE);
    OK(cushim_depend(stream, data));
    OK(cushim_release(data));
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 0);
    finish_held(ender);
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 1);
}

TEST(a_ref_is_gone_after_the_end_while_another_teardown_goes_on)
{
    need_simulator("holds a thread inside the driver");
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    cushim_ref stream;
    cushim_scope scope;
    OK(cushim_cuCtxSetCurrent(make_context_with_stream(2, &stream)));
    CUdeviceptr memory = allocate(256, NULL);
    pthread_t other =
        start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_BEFORE, only_reset_primary, NULL);
    OK(cushim_enter(stream, CUSHIM_HOLD_ONLY, &scope));
    cushim_leave(&scope);
    release_last_count(NULL);
    EXPECT_EQ(cushim_enter(stream, CUSHIM_HOLD_ONLY, &scope), CUSHIM_GONE);
    EXPECT_EQ(cushim_find_allocation(memory, NULL), CUSHIM_GONE);
    finish_held(other);
}

static void reset_in_vain(void *unused)
{
    (void)unused;
    EXPECT_EQ(cushim_cuDevicePrimaryCtxReset(0), CUDA_ERROR_NOT_PERMITTED);
}

/* The driver answers no question of a host function. */
TEST(an_end_is_not_lost_to_an_overlapping_call_that_cannot_ask)
{
    need_simulator("holds a thread inside the driver");
    allow_in_log(CUDA_ERROR_NOT_PERMITTED);
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    static atomic_int drops;
    cushim_ref stream, data = cushim_own(NULL, count_drop, &drops);
    make_context_with_stream(2, &stream);
    OK(cushim_depend(stream, data));
    OK(cushim_release(data));

    OK(cushim_cuCtxSetCurrent(create_context(NULL)));
    int hold = sim->hold("cuDevicePrimaryCtxReset", 1, CUSHIM_SIM_BEFORE);
    OK(cushim_cuLaunchHostFunc(NULL, reset_in_vain, NULL));
    await_held(hold);
    release_last_count(NULL);
    sim->resume(hold);
    AWAIT(drops, 1);
    OK(cushim_cuCtxDestroy(current_context()));
}

TEST(a_release_goes_ahead_if_the_context_lives_on)
{
    need_simulator("holds a thread inside the driver");
    CUcontext primary = use_primary_context();
    cushim_ref stream;
    pthread_t ender;
    create_stream(&stream);
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0)); /* the only count that cushim sees */
    int hold = sim->hold("cuDevicePrimaryCtxRelease", 1, CUSHIM_SIM_BEFORE);
    ender = start_thread(release_last_count, NULL);
    EXPECT(sim->wait_held(hold, -1));
    EXPECT_EQ(cushim_release(stream), CUSHIM_OK);

    /* No flush: the end of the other call must be enough to get it going. */
    int destroyed = sim->hold("cuStreamDestroy", 1, CUSHIM_SIM_AFTER);
    sim->resume(hold);
    EXPECT(sim->wait_held(destroyed, -1));
    sim->resume(destroyed);
    join_thread(ender);
    expect_nothing_left();
}

TEST(a_flush_waits_out_a_call_that_might_have_ended_the_context, .repeat = 2)
{
    need_simulator("holds a thread inside the driver");
    CUcontext primary = use_primary_context();
    cushim_ref ref;
    CUdeviceptr memory = allocate(256, &ref);
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    pthread_t ender =
        start_held("cuDevicePrimaryCtxRelease", CUSHIM_SIM_AFTER, release_last_count, NULL);
    OK(_i ? cushim_release_later(ref) : cushim_release(ref));
    pthread_t flusher = START_BLOCKED(flush_fully, NULL);
    finish_held(ender);
    join_thread(flusher);
    EXPECT_EQ(memory_identity(memory), 0);
}

static void retain_twice(void)
{
    CUcontext primary;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cushim_cuCtxSetCurrent(primary));
}

TEST(a_count_that_is_not_the_last_delays_no_release)
{
    need_simulator("holds a thread inside the driver");
    retain_twice();
    cushim_ref ref;
    CUdeviceptr memory = allocate(256, &ref);
    pthread_t borrower =
        start_held("cuDevicePrimaryCtxRelease", CUSHIM_SIM_BEFORE, release_last_count, NULL);
    OK(cushim_release(ref));
    EXPECT_EQ(memory_identity(memory), 0);
    finish_held(borrower);
    release_last_count(NULL);
}

/* Otherwise the call that took no precautions could turn out to be the last. */
TEST(the_last_count_waits_for_the_one_before_it)
{
    need_simulator("holds a thread inside the driver");
    retain_twice();
    pthread_t first =
        start_held("cuDevicePrimaryCtxRelease", CUSHIM_SIM_BEFORE, release_last_count, NULL);
    pthread_t last = START_BLOCKED(release_last_count, NULL);
    finish_held(first);
    join_thread(last);
    expect_nothing_left();
}

TEST(the_end_does_not_wait_for_a_scope)
{
    for (size_t i = 0; i < LENGTH(teardowns); i++) {
        cushim_ref stream;
        cushim_scope scope;
        pthread_t ender;
        CUcontext context = make_context_with_stream(i, &stream);
        EXPECT_EQ(cushim_enter(stream, 0, &scope), CUSHIM_OK);
        EXPECT_EQ(cushim_release(stream), CUSHIM_OK);
        ender = start_thread(teardowns[i].run, context);
        finish_teardown(i, ender);
        cushim_leave(&scope);
        EXPECT(current_context() == NULL);
        expect_nothing_left();
    }
}

enum { RACERS = 4, CHILDREN = 64 };

struct race {
    pthread_barrier_t *start;
    cushim_ref refs[CHILDREN];
};

static void *release_all(void *state)
{
    struct race *race = state;
    for (int i = 0; i < CHILDREN; i++) {
        if (i == CHILDREN / 8)
            pthread_barrier_wait(race->start);
        cushim_scope scope;
        cushim_status status = cushim_enter(race->refs[i], 0, &scope);
        EXPECT(status == CUSHIM_OK || status == CUSHIM_GONE);
        cushim_leave(&scope);
        status = i % 4 ? cushim_release(race->refs[i]) : cushim_release_later(race->refs[i]);
        EXPECT(status == CUSHIM_OK || status == CUSHIM_GONE);
    }
    EXPECT(current_context() == NULL);
    return NULL;
}

TEST(many_releases_race_the_end)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED); /* a scope does not wait, so it asks meanwhile */
    for (size_t round = 0; round < (sim ? 40 : 2) * LENGTH(teardowns); round++) {
        size_t teardown = round % LENGTH(teardowns);
        pthread_barrier_t start;
        struct race races[RACERS];
        pthread_t racers[RACERS], ender;
        cushim_ref stream;
        CUcontext context = make_context_with_stream(teardown, &stream);
        OK(cushim_cuCtxPushCurrent(context));
        pthread_barrier_init(&start, NULL, RACERS + 1);
        for (int racer = 0; racer < RACERS; racer++) {
            races[racer].start = &start;
            for (int i = 0; i < CHILDREN; i += 2) {
                allocate(256, &races[racer].refs[i]);
                create_stream(&races[racer].refs[i + 1]);
            }
            racers[racer] = start_thread(release_all, &races[racer]);
        }
        OK(cushim_cuCtxPopCurrent(&context));
        pthread_barrier_wait(&start);
        ender = start_thread(teardowns[teardown].run, context);
        for (int racer = 0; racer < RACERS; racer++)
            join_thread(racers[racer]);
        finish_teardown(teardown, ender);
        pthread_barrier_destroy(&start);
        EXPECT_EQ(cushim_release(stream), CUSHIM_GONE);
    }
}
