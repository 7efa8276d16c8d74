/* Seeded sequences of queued work, graphs and holds, in episodes. In most, some streams stand at
 * gates. After each step nothing may have been freed early, and after each episode all that nobody
 * needs must be freed. CUSHIM_TEST_SEEDS=N tries more. A failure names its seed. */
#include "things.h"

enum { SEEDS = 12, SEEDS_ON_A_GPU = 3, PLACES = 2, LONGEST_EPISODE = 60 };

static struct place places[PLACES]; /* the first has the primary context */

void flush_briefly(struct place *place)
{
    (void)place;
    EXPECT_NE(cushim_flush(1), CUSHIM_FAILED);
}

#define STEP(weight, function)      \
    {                               \
        weight, function, #function \
    }

static const struct step {
    unsigned weight;
    void (*take)(struct place *);
    const char *name;
} steps[] = {
    STEP(4, make_memory),    STEP(6, make_pool_memory),
    STEP(3, make_module),    STEP(2, make_data),
    STEP(8, read_memory),    STEP(5, launch_kernel),
    STEP(1, replace_stream), STEP(4, keep),
    STEP(3, depend),         STEP(25, release),
    STEP(2, flush_briefly),  STEP(3, capture_graph),
    STEP(4, build_graph),    STEP(2, clone_graph),
    STEP(2, nest_graph),     STEP(5, set_node),
    STEP(6, instantiate),    STEP(10, update_exec),
    STEP(10, set_exec_node), STEP(8, launch_exec),
};

static void take_step(void)
{
    unsigned total = 0;
    for (size_t i = 0; i < LENGTH(steps); i++)
        total += steps[i].weight;
    const struct step *step = steps;
    for (unsigned rest = below(total); rest >= step->weight; step++)
        rest -= step->weight;
    struct place *place = &places[below(4) ? 1 : 0];
    subject = step->name;
    OK(cushim_cuCtxSetCurrent(place->context));
    step->take(place);
    note_progress();
    expect_none_freed_early();
}

static void finish_work(void)
{
    subject = "the end of an episode";
    open_gates();
    for (struct place *place = places; place < places + PLACES; place++) {
        OK(cushim_cuCtxSetCurrent(place->context));
        OK(cushim_cuCtxSynchronize());
        for (int i = 0; i < STREAMS; i++)
            place->streams[i].is_gated = false;
    }
    note_work_done();
    expect_reads_right();
    expect_the_rest_freed();
    expect_none_freed_early();
}

static void open_place(struct place *place)
{
    place->context = place == places ? use_primary_context() : create_context(&place->ref);
    OK(cushim_cuCtxSetCurrent(place->context));
    open_streams(place);
}

static void replace_context(struct place *place)
{
    subject = "the end of a context";
    OK(cushim_cuCtxSetCurrent(NULL));
    note_context_end(place);
    OK(cushim_cuCtxDestroy(place->context));
    open_place(place);
    finish_work();
}

static void run_episode(void)
{
    if (below(3))
        close_gates(places, PLACES);
    for (unsigned left = below(LONGEST_EPISODE); left && has_room(); left--)
        take_step();
    /* Gives the runtime its chance to be wrong. */
    EXPECT_NE(cushim_flush(5), CUSHIM_FAILED);
    expect_none_freed_early();
    finish_work();
    if (!below(12))
        replace_context(&places[1]);
}

static int seed_count(void)
{
    const char *wanted = getenv("CUSHIM_TEST_SEEDS");
    return wanted ? (int)strtol(wanted, NULL, 10) : sim ? SEEDS : SEEDS_ON_A_GPU;
}

TEST(nothing_is_freed_early_and_everything_in_the_end, .count = seed_count)
{
    need_symbol("cuFuncGetParamInfo"); /* or a graph cannot tell what its kernels are given */
    seed_things(_i);
    for (struct place *place = places; place < places + PLACES; place++)
        open_place(place);
    OK(cushim_cuCtxSetCurrent(places[0].context));
    start_reads();
    start_doorman();
    while (has_room())
        run_episode();
    release_everything();
    finish_work();
    stop_doorman();

    for (struct place *place = places + PLACES; place-- > places;) {
        OK(cushim_cuCtxSetCurrent(place->context));
        close_streams(place);
    }
    stop_reads();
    OK(cushim_release(places[1].ref));
    expect_nothing_left();
}
