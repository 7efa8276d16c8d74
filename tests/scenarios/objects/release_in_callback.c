/* A call or a drop on the driver's own thread lets go of device memory. */
#include "fixture.h"

struct finalizer {
    cushim_ref ref;
    cushim_status released, flushed;
    sem_t done;
};

static struct finalizer *prepare(struct finalizer *finalizer, CUstream *stream)
{
    use_primary_context();
    ck_cu(RAW(cuStreamCreate)(stream, CU_STREAM_NON_BLOCKING));
    allocate(256, &finalizer->ref);
    sem_init(&finalizer->done, 0, 0);
    return finalizer;
}

static void finalize(void *data)
{
    struct finalizer *finalizer = data;
    finalizer->released = cushim_release(finalizer->ref);
    sem_post(&finalizer->done);
}

static void do_nothing(void *data)
{
    (void)data;
}

static void expect_freed_afterwards(struct finalizer *finalizer, CUstream stream)
{
    sem_wait(&finalizer->done);
    EXPECT_EQ(finalizer->released, CUSHIM_OK);
    ck_cu(cushim_cuStreamSynchronize(stream));
    ck_cu(RAW(cuStreamDestroy)(stream));
    expect_nothing_left();
}

START_TEST(in_the_drop_of_a_host_function)
{
    struct finalizer finalizer;
    struct gate gate;
    CUstream stream;
    prepare(&finalizer, &stream);
    stall_stream(&gate, stream);
    ck_cu(cushim_cuLaunchHostFunc_closure(stream, do_nothing, &finalizer, NULL, finalize, NULL));
    gate_open(&gate);
    expect_freed_afterwards(&finalizer, stream);
    EXPECT(!sim || sim->callback_calls(NULL) == 0);
}
END_TEST

START_TEST(in_the_drop_of_a_graph)
{
    struct finalizer finalizer;
    CUstream stream;
    CUgraph graph;
    CUgraphNode node;
    const CUDA_HOST_NODE_PARAMS parameters = {do_nothing, prepare(&finalizer, &stream)};
    ck_cu(cushim_cuGraphCreate(&graph, 0));
    ck_cu(cushim_cuGraphAddHostNode_closure(&node, graph, NULL, 0, &parameters, NULL, finalize,
                                            NULL));
    ck_cu(cushim_cuGraphDestroy(graph));
    expect_freed_afterwards(&finalizer, stream);
    EXPECT(!sim || sim->callback_calls(NULL) == 0);
}
END_TEST

/* cushim cannot know where it is until the driver refuses. */
START_TEST(in_a_host_function_that_bypasses_cushim)
{
    struct finalizer finalizer;
    CUstream stream;
    CUgraph graph;
    prepare(&finalizer, &stream);
    ck_cu(RAW(cuLaunchHostFunc)(stream, finalize, &finalizer));
    sem_wait(&finalizer.done);
    EXPECT_EQ(finalizer.released, CUSHIM_OK);

    ck_cu(cushim_cuGraphCreate_owned(&graph, 0, &finalizer.ref));
    ck_cu(RAW(cuLaunchHostFunc)(stream, finalize, &finalizer));
    sem_wait(&finalizer.done);
    EXPECT_EQ(finalizer.released, CUSHIM_OK);

    create_context(&finalizer.ref);
    ck_cu(RAW(cuLaunchHostFunc)(stream, finalize, &finalizer));
    expect_freed_afterwards(&finalizer, stream);
}
END_TEST

/* The free waits for this host function, so it is still to come when the flush looks. */
static void finalize_and_flush(void *data)
{
    struct finalizer *finalizer = data;
    finalizer->released = cushim_release_later(finalizer->ref);
    finalizer->flushed = cushim_flush(-1);
    sem_post(&finalizer->done);
}

START_TEST(a_flush_there_does_not_wait_for_itself)
{
    struct finalizer finalizer;
    CUstream stream;
    prepare(&finalizer, &stream);
    ck_cu(
        cushim_cuLaunchHostFunc_closure(stream, finalize_and_flush, &finalizer, NULL, NULL, NULL));
    sem_wait(&finalizer.done);
    EXPECT_EQ(finalizer.flushed, CUSHIM_WOULD_DEADLOCK);

    allocate(256, &finalizer.ref);
    ck_cu(RAW(cuLaunchHostFunc)(stream, finalize_and_flush, &finalizer));
    expect_freed_afterwards(&finalizer, stream);
    EXPECT_EQ(finalizer.flushed, CUSHIM_WOULD_DEADLOCK);
}
END_TEST

int main(void)
{
    return RUN_TESTS(in_the_drop_of_a_host_function, in_the_drop_of_a_graph,
                     in_a_host_function_that_bypasses_cushim,
                     a_flush_there_does_not_wait_for_itself);
}
