/* Check mode's own tables under many threads, with the driver reusing handles across them. */
#include "reports.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 8, ROUNDS = 150 };

static CUcontext primary;
static CUfunction fill, poke;
static CUstream dead_stream;
static atomic_int ready;

static void *thread_main(void *work)
{
    OK(cushim_cuCtxSetCurrent(primary));
    ready++;
    AWAIT(ready, THREADS);
    (*(void (**)(void))work)();
    return NULL;
}

static void run_on_all_threads(void (*work)(void))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(thread_main, (void *)&work);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}

static void use_objects_once(int round)
{
    CUstream stream;
    CUevent event;
    CUdeviceptr memory, pooled;
    cushim_ref ref;
    uint32_t value = 7, count = 32;
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuEventCreate_owned(&event, 0, &ref));
    OK(cushim_cuMemAlloc(&memory, (size_t)512 << round % 6));
    OK(cushim_cuMemAllocAsync(&pooled, (size_t)512 << round % 5, stream));
    OK(cushim_cuLaunchKernel(fill, 1, 1, 1, count, 1, 1, 0, stream,
                             (void *[]){&memory, &value, &count}, NULL));
    OK(cushim_cuMemcpyDtoDAsync(pooled + 256, memory + 64, 64, stream));
    OK(cushim_cuMemFreeAsync(pooled, stream));
    OK(cushim_cuEventRecord(event, stream));
    OK(round % 8 ? cushim_cuStreamSynchronize(stream) : cushim_cuCtxSynchronize());
    OK(cushim_cuMemFree(memory));
    OK(cushim_cuStreamDestroy(stream));
    EXPECT_EQ(round % 2 ? cushim_release(ref) : cushim_release_later(ref), CUSHIM_OK);
}

/* The children of a context are buried after the driver has freed them, by when other threads may
 * have been given their handles. */
static void end_a_context_with_children(void)
{
    CUcontext context;
    CUstream stream;
    CUdeviceptr memory;
    OK(any_context_create(&context, NULL));
    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_cuMemAlloc(&memory, 512));
    OK(cushim_cuCtxDestroy(context));
}

static void work_correctly(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        use_objects_once(round);
        if (round % (sim ? 4 : ROUNDS) == 0) /* a real context is slow to make */
            end_a_context_with_children();
    }
}

TEST(correct_threads_get_no_report, .repeat = 2)
{
    primary = start_checking(_i ? "sync" : "1");
    fill = test_kernel("fill");
    run_on_all_threads(work_correctly);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_MSG(report_count() == 0, "%s", latest_report());
}

static void use_dead_stream(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        EXPECT_EQ(cushim_cuStreamQuery(dead_stream), CUDA_ERROR_INVALID_HANDLE);
        EXPECT(strstr(cushim_last_error(), "a destroyed stream"));
    }
}

TEST(each_thread_is_refused_and_reported_once)
{
    primary = start_checking("1");
    OK(cushim_cuStreamCreate(&dead_stream, 0));
    OK(cushim_cuStreamDestroy(dead_stream));
    run_on_all_threads(use_dead_stream);
    EXPECT_EQ(report_count(), THREADS);
}

enum { STALE_NODES = 300 };
static CUgraph stale_graph;
static CUgraphExec stale_exec;

/* A refused launch never reaches the driver, whose own lock would put the threads in order. */
static void launch_or_update(void)
{
    static atomic_int arrived, updates;
    bool launches = arrived++ % 2;
    for (int round = 0; updates < 600; round++) {
        CUgraphExec brief;
        if (launches) {
            EXPECT_EQ(cushim_cuGraphLaunch(stale_exec, NULL), CUDA_ERROR_INVALID_VALUE);
            EXPECT_CONTAINS(cushim_last_error(), "and 296 more");
        } else if (round % 16) {
            updates++;
            OK(cushim_cuGraphExecUpdate(stale_exec, stale_graph,
                                        &(CUgraphExecUpdateResultInfo){0}));
        } else {
            OK(cushim_cuGraphInstantiate(&brief, stale_graph, 0));
            OK(cushim_cuGraphExecDestroy(brief));
        }
    }
}

/* A fault's report reads an exec in the same way, whichever thread has it. */
TEST(an_exec_is_read_whole_while_it_is_updated)
{
    CUdeviceptr memory;
    if (!sim)
        skip("a real driver lets only one thread at a time use a graph");
    primary = start_checking("1");
    if (!cushim_cuda_has("cuFuncGetParamInfo"))
        skip("before 12.4, a driver does not describe its kernels");
    OK(cushim_cuMemAlloc(&memory, 512));
    OK(cushim_cuGraphCreate(&stale_graph, 0));
    CUDA_KERNEL_NODE_PARAMS node = {
        test_kernel("poke"), 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&memory}};
    for (int i = 0; i < STALE_NODES; i++)
        OK(cushim_cuGraphAddKernelNode(&(CUgraphNode){0}, stale_graph, NULL, 0, &node));
    OK(cushim_cuGraphInstantiate(&stale_exec, stale_graph, 0));
    OK(cushim_cuMemFree(memory));
    run_on_all_threads(launch_or_update);
}

static void meet_fault(void)
{
    CUdeviceptr wild = 8;
    cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&wild}, NULL);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(strstr(cushim_last_error(), "\n  cuLaunchKernel"));
}

TEST(threads_that_meet_one_fault_share_one_report, .repeat = 2)
{
    primary = start_checking(_i ? "sync" : "1");
    poke = test_kernel("poke");
    run_on_all_threads(meet_fault);
    EXPECT_EQ(report_count(), 1);
}

static CUcontext doomed;

static void *destroy_doomed(void *unused)
{
    OK(cushim_cuCtxDestroy(doomed));
    return unused;
}

TEST(a_handle_reused_before_its_burial_is_accepted)
{
    CUstream old, reused;
    pthread_t thread;
    if (!sim)
        skip("only the simulator can hold a call");
    start_checking("1");
    OK(any_context_create(&doomed, NULL));
    OK(cushim_cuStreamCreate(&old, 0));
    OK(cushim_cuCtxPopCurrent(NULL));
    int hold = sim->hold("cuCtxDestroy", 1, CUSHIM_SIM_AFTER);
    thread = start_thread(destroy_doomed, NULL);
    EXPECT_EQ(sim->wait_held(hold, -1), 1);
    OK(cushim_cuStreamCreate(&reused, 0));
    EXPECT_EQ(reused, old);
    sim->resume(hold);
    join_thread(thread);
    OK(cushim_cuStreamSynchronize(reused));
    OK(cushim_cuStreamDestroy(reused));
    EXPECT_EQ(report_count(), 0);
}

TEST(so_is_one_that_was_only_lent)
{
    const CUDA_ARRAY3D_DESCRIPTOR shape = {16, 16, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    CUarray old, unclaimed, level;
    CUmipmappedArray whole;
    need_simulator("holds a thread in the driver, and relies on the reuse of a handle");
    start_checking("1");
    OK(any_context_create(&doomed, NULL));
    OK(cushim_cuArray3DCreate(&old, &shape));
    OK(cushim_cuArray3DCreate(&unclaimed, &shape));
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_doomed, NULL);
    OK(cushim_cuMipmappedArrayCreate(&whole, &shape, 1));
    OK(cushim_cuMipmappedArrayGetLevel(&level, whole, 0));
    EXPECT(level == old || level == unclaimed);
    finish_held(destroyer);

    CUDA_ARRAY3D_DESCRIPTOR found;
    OK(cushim_cuArray3DGetDescriptor(&found, level));
    EXPECT_EQ(report_count(), 0);
    EXPECT_EQ(cushim_cuArray3DGetDescriptor(&found, level == old ? unclaimed : old),
              CUDA_ERROR_INVALID_HANDLE);
    expect_text("destroyed by the end of its context");
}

TEST(a_loan_during_one_context_s_end_spares_nothing_at_the_next)
{
    CUcontext next;
    CUmodule module;
    CUfunction function;
    need_simulator("holds a thread in the driver");
    start_checking("1");
    OK(any_context_create(&doomed, NULL));
    OK(any_context_create(&next, NULL));
    OK(cushim_cuModuleLoadData(&module, test_ptx()));
    OK(cushim_cuModuleGetFunction(&function, module, "fill"));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_doomed, NULL);
    OK(cushim_cuFuncGetModule(&module, function));
    finish_held(destroyer);
    OK(cushim_cuCtxDestroy(next));
    EXPECT_EQ(cushim_cuModuleGetFunction(&function, module, "fill"), CUDA_ERROR_INVALID_HANDLE);
    expect_text("a destroyed module");
}
