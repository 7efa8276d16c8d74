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
    OK(RAW(cuStreamCreate)(stream, CU_STREAM_NON_BLOCKING));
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
    OK(cushim_cuStreamSynchronize(stream));
    OK(RAW(cuStreamDestroy)(stream));
    expect_nothing_left();
}

TEST(in_the_drop_of_a_host_function)
{
    struct finalizer finalizer;
    struct gate gate;
    CUstream stream;
    prepare(&finalizer, &stream);
    stall_stream(&gate, stream);
    OK(cushim_cuLaunchHostFunc_closure(stream, do_nothing, &finalizer, NULL, finalize, NULL));
    gate_open(&gate);
    expect_freed_afterwards(&finalizer, stream);
    EXPECT(!sim || sim->callback_calls(NULL) == 0);
}

TEST(in_the_drop_of_a_graph)
{
    struct finalizer finalizer;
    CUstream stream;
    CUgraph graph;
    CUgraphNode node;
    const CUDA_HOST_NODE_PARAMS parameters = {do_nothing, prepare(&finalizer, &stream)};
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddHostNode_closure(&node, graph, NULL, 0, &parameters, NULL, finalize, NULL));
    OK(cushim_cuGraphDestroy(graph));
    expect_freed_afterwards(&finalizer, stream);
    EXPECT(!sim || sim->callback_calls(NULL) == 0);
}

/* cushim cannot know where it is until the driver refuses. */
TEST(in_a_host_function_that_bypasses_cushim)
{
    allow_in_log(CUDA_ERROR_NOT_PERMITTED);
    struct finalizer finalizer;
    CUstream stream;
    CUgraph graph;
    prepare(&finalizer, &stream);
    OK(RAW(cuLaunchHostFunc)(stream, finalize, &finalizer));
    sem_wait(&finalizer.done);
    EXPECT_EQ(finalizer.released, CUSHIM_OK);

    OK(cushim_cuGraphCreate_owned(&graph, 0, &finalizer.ref));
    OK(RAW(cuLaunchHostFunc)(stream, finalize, &finalizer));
    sem_wait(&finalizer.done);
    EXPECT_EQ(finalizer.released, CUSHIM_OK);

    create_context(&finalizer.ref);
    OK(RAW(cuLaunchHostFunc)(stream, finalize, &finalizer));
    expect_freed_afterwards(&finalizer, stream);
}

/* The free waits for this host function, so it is still to come when the flush looks. */
static void finalize_and_flush(void *data)
{
    struct finalizer *finalizer = data;
    finalizer->released = cushim_release_later(finalizer->ref);
    finalizer->flushed = cushim_flush(-1);
    sem_post(&finalizer->done);
}

TEST(a_flush_there_does_not_wait_for_itself)
{
    allow_in_log(CUDA_ERROR_NOT_PERMITTED);
    struct finalizer finalizer;
    CUstream stream;
    prepare(&finalizer, &stream);
    OK(cushim_cuLaunchHostFunc_closure(stream, finalize_and_flush, &finalizer, NULL, NULL, NULL));
    sem_wait(&finalizer.done);
    EXPECT_EQ(finalizer.flushed, CUSHIM_WOULD_DEADLOCK);

    allocate(256, &finalizer.ref);
    OK(RAW(cuLaunchHostFunc)(stream, finalize_and_flush, &finalizer));
    expect_freed_afterwards(&finalizer, stream);
    EXPECT_EQ(finalizer.flushed, CUSHIM_WOULD_DEADLOCK);
}
