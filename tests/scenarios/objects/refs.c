/* The ways in which a ref ends, and the thread that does put-off work. */
#include "fixture.h"

#include <signal.h>

static void expect_gone(cushim_ref ref)
{
    cushim_scope scope;
    EXPECT_EQ(cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_release_later(ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_disown(ref), CUSHIM_GONE);
}

TEST(before_the_first_call_everything_is_empty)
{
    const cushim_ref guesses[] = {0, 1, UINT64_C(1) << 62, UINT64_MAX};
    for (size_t i = 0; i < LENGTH(guesses); i++)
        expect_gone(guesses[i]);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(cushim_find_allocation(0, NULL), CUSHIM_GONE);
    EXPECT_EQ(count().objects, 0);
}

TEST(a_ref_never_comes_back)
{
    use_primary_context();
    cushim_ref first, ref;
    CUevent event;
    OK(cushim_cuEventCreate_owned(&event, 0, &first));
    OK(cushim_cuEventDestroy(event));
    for (int i = 0; i < 1000; i++) {
        OK(cushim_cuEventCreate_owned(&event, 0, &ref));
        expect_gone(first);
        EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    }
    expect_nothing_left();
}

TEST(a_null_result_has_a_ref_and_nothing_to_free)
{
    use_primary_context();
    cushim_ref first, second;
    void *host;
    CUdeviceptr memory;
    OK(cushim_cuMemAllocHost_owned(&host, 0, &first));
    OK(cushim_cuMemAllocAsync_owned(&memory, 0, NULL, &second));
    EXPECT(!host && !memory && count().objects == 0);
    EXPECT_EQ(cushim_find_allocation(0, NULL), CUSHIM_GONE);
    OK(cushim_cuMemFree(0));
    EXPECT_EQ(cushim_release(first), CUSHIM_OK);
    EXPECT_EQ(cushim_disown(second), CUSHIM_OK);
    expect_gone(first);
    expect_gone(second);
    expect_nothing_left();
}

TEST(a_disowned_object_lives_on_and_holds_nothing_back)
{
    OK(cushim_cuInit(0));
    cushim_ref context, memory_ref, event_ref;
    cushim_allocation found;
    CUevent event;
    OK(cushim_cuCtxPushCurrent(create_context(&context)));
    CUdeviceptr memory = allocate(256, &memory_ref);
    OK(cushim_cuEventCreate_owned(&event, 0, &event_ref));
    EXPECT_EQ(cushim_release(context), CUSHIM_OK);

    EXPECT_EQ(cushim_disown(memory_ref), CUSHIM_OK);
    expect_gone(memory_ref);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(cushim_find_allocation(memory, &found), CUSHIM_OK);
    EXPECT(found.ref == 0 && memory_identity(memory));

    EXPECT_EQ(cushim_disown(event_ref), CUSHIM_OK);
    expect_nothing_left();
    EXPECT(!sim || (sim->calls("cuEventDestroy") == 0 && sim->calls("cuMemFree") == 0));
}

TEST(a_graph_that_is_moved_into_another_is_no_longer_owned)
{
#if CUDA_VERSION >= 12090
    need_release(12090, "moves a graph");
    use_primary_context();
    cushim_ref outer_ref, inner_ref;
    CUgraph outer;
    CUgraphNode node;
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    parameters.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    OK(cushim_cuGraphCreate_owned(&outer, 0, &outer_ref));
    OK(cushim_cuGraphCreate_owned(&parameters.graph.graph, 0, &inner_ref));
    OK(cushim_cuGraphAddNode_v2(&node, outer, NULL, NULL, 0, &parameters));
    expect_gone(inner_ref);
    EXPECT_EQ(cushim_release(outer_ref), CUSHIM_OK);
    expect_nothing_left();
#else
    skip("this cuda.h cannot move a graph");
#endif
}

TEST(a_finalizer_neither_calls_the_driver_nor_waits_for_the_worker)
{
    use_primary_context();
    struct gate gate;
    cushim_ref refs[3];
    allocate(256, &refs[0]);
    allocate(256, &refs[1]);
    CUevent event;
    OK(cushim_cuEventCreate_owned(&event, 0, &refs[2]));
    stall_stream(&gate, NULL);
    int64_t calls = sim ? sim->thread_calls(NULL) : 0;
    for (size_t i = 0; i < LENGTH(refs); i++) {
        EXPECT_EQ(cushim_release_later(refs[i]), CUSHIM_OK);
        expect_gone(refs[i]);
        EXPECT_EQ(sim ? sim->thread_calls(NULL) : 0, calls);
        while (sim && !sim->calls("cuMemFree"))
            settle();
    }
    settle();
    EXPECT_EQ(cushim_flush(0), CUSHIM_TIMEOUT);
    EXPECT_EQ(cushim_flush(1), CUSHIM_TIMEOUT);

    /* A plain destroy that overtakes the worker leaves it nothing to touch. A GPU's driver would
     * keep that call waiting behind the free. */
    if (sim)
        OK(cushim_cuEventDestroy(event));
    gate_open(&gate);
    expect_nothing_left();
}

#ifdef _WIN32
LEFT_OUT(one_thread_with_signals_blocked_does_the_work, "Windows has no signal masks")
#else
struct witness {
    pthread_t thread;
    sigset_t blocked;
};

static void do_nothing(void *data)
{
    (void)data;
}

static void note_thread(void *data)
{
    struct witness *witness = data;
    witness->thread = pthread_self();
    pthread_sigmask(SIG_BLOCK, NULL, &witness->blocked);
}

/* A closure that is released later is dropped by the worker. */
TEST(one_thread_with_signals_blocked_does_the_work)
{
    use_primary_context();
    struct witness witnesses[2];
    struct gate gate;
    sigset_t mine;
    stall_stream(&gate, NULL);
    for (size_t i = 0; i < LENGTH(witnesses); i++) {
        cushim_ref ref;
        OK(cushim_cuLaunchHostFunc_closure(NULL, do_nothing, &witnesses[i], NULL, note_thread,
                                           &ref));
        EXPECT_EQ(cushim_release_later(ref), CUSHIM_OK);
        EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    }
    gate_open(&gate);
    OK(cushim_cuCtxSynchronize());
    EXPECT(pthread_equal(witnesses[0].thread, witnesses[1].thread));
    EXPECT(sigismember(&witnesses[0].blocked, SIGINT) &&
           sigismember(&witnesses[0].blocked, SIGTERM));
    pthread_sigmask(SIG_BLOCK, NULL, &mine);
    EXPECT(!sigismember(&mine, SIGTERM));
}
#endif
