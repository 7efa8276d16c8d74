/* CUSHIM_STACKS, and the summary of what is live. */
#include "reports.h"

static CUcontext doomed;
static CUdeviceptr memory;

/* Exported, so that a stack can name them. OK keeps their calls from being jumps. */
#define NAMED(function)                                                   \
    __attribute__((visibility("default"), noinline)) void function(void); \
    void function(void)

NAMED(make_the_context)
{
    OK(cushim_cuCtxCreate_v2(&doomed, 0, 0)); /* which every header and driver has */
    OK(cushim_cuCtxPopCurrent(NULL));
}

NAMED(end_the_context)
{
    OK(cushim_cuCtxDestroy(doomed));
}

NAMED(pool_thread_s_task)
{
    EXPECT_EQ(cushim_cuCtxSetCurrent(doomed), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

NAMED(launch_the_kernel)
{
    CUdeviceptr odd = memory + 1;
    OK(cushim_cuLaunchKernel(test_kernel("poke"), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&odd},
                             NULL));
}

static void start_with_stacks(void)
{
    setenv("CUSHIM_STACKS", "1", 1);
    setenv("CUSHIM_ARGUMENTS", "1", 1);
    start_checking("1");
    EXPECT(cushim_wants_frames());
}

/* That the frame comes first under the verb. */
static void expect_native_frame(const char *verb, const char *function)
{
#ifdef __GLIBC__
    const char *heading = strstr(latest_report(), verb);
    EXPECT_MSG(heading, "no \"%s\" in: %s", verb, latest_report());
    const char *frame = strstr(heading, "test_check_mode+0x");
    EXPECT_MSG(frame && strstr(frame, function) == strstr(frame, " in ") + strlen(" in "),
               "%s is not %s: %s", function, verb, latest_report());
    expect_no_text("libcushim");
#else
    (void)verb;
    (void)function;
    skip("here the frames have no names");
#endif
}

TEST(a_destroyed_context_on_a_pool_thread_leads_to_three_places)
{
    start_with_stacks();
    make_the_context();
    end_the_context();
    unsigned thread = run_on_another_thread(pool_thread_s_task);
    expect_text("cuCtxSetCurrent refused on thread %u", thread);
    expect_text("destroyed by cuCtxDestroy on thread %u", this_thread());
    expect_native_frame("created at\n", "make_the_context");
    expect_native_frame("destroyed at\n", "end_the_context");
    expect_native_frame("called at\n", "pool_thread_s_task");
}

TEST(a_fault_leads_to_the_launch)
{
    start_with_stacks();
    OK(cushim_cuMemAlloc(&memory, 16));
    launch_the_kernel();
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_native_frame("launched at\n", "launch_the_kernel");
}

static void allocate_at(int line, size_t size)
{
    cushim_set_frame("main.go", line, line > 1 ? "main.run" : NULL);
    OK(cushim_cuMemAlloc(&memory, size));
    cushim_set_frame(NULL, 0, NULL);
}

TEST(what_is_live_is_grouped_by_place_and_sorted_by_bytes)
{
    start_with_stacks();
    for (volatile int i = 0; i < 4; i++)
        allocate_at(i < 3 ? 1 : 2, i < 3 ? 100 : 1000);
    cushim_report_live();
    expect_text("still live: 4 objects\n  1 x device from cuMemAlloc, 1000 bytes\n"
                "    created at\n      main.go:2 in main.run\n");
    expect_text("\n  3 x device from cuMemAlloc, 300 bytes\n    created at\n      main.go:1");
    expect_no_text("main.go:1 in");
    EXPECT_EQ(error_count(), 0);
}

TEST(a_long_summary_goes_on_in_further_notes)
{
    start_with_stacks();
    for (int line = 1; line <= 45; line++)
        allocate_at(line, 1000 - line);
    cushim_report_live();
    expect_text("main.go:40 in main.run");
    expect_text("\n  5 of other kinds or places");
}

TEST(a_long_list_of_launches_leaves_room_for_the_advice)
{
    static char file[400];
    start_with_stacks();
    memset(file, 'x', sizeof file - 1);
    cushim_set_frame(file, 1, NULL);
    OK(cushim_cuMemAlloc(&memory, 16));
    static struct gate gate;
    CUfunction poke = test_kernel("poke");
    gate_close(&gate, NULL);
    for (int i = 0; i < 8; i++)
        OK(cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL,
                                 (void *[]){&(CUdeviceptr){memory + 1}}, NULL));
    gate_open(&gate);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_text(" earlier\nRun with CUSHIM_CHECK=sync");
}

TEST(without_stacks_or_without_check_mode_there_are_none, .repeat = 2)
{
    setenv("CUSHIM_STACKS", _i ? "1" : "0", 1);
    start_checking(_i ? "0" : "1");
    EXPECT(!cushim_wants_frames());
    allocate_at(1, 100);
    cushim_report_live();
    EXPECT_STR(latest_report(),
               _i ? "" : "still live: 1 object\n  1 x device from cuMemAlloc, 100 bytes");
}

static void *load_launch_and_unload(void *context)
{
    CUstream stream;
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (int round = 0; round < 30; round++) {
        CUmodule module;
        CUfunction poke;
        CUdeviceptr own;
        CUgraph graph;
        CUgraphExec exec;
        CUgraphNode node;
        OK(cushim_cuModuleLoadData(&module, test_ptx()));
        OK(cushim_cuModuleGetFunction(&poke, module, "poke"));
        OK(cushim_cuMemAlloc(&own, 16));
        CUDA_KERNEL_NODE_PARAMS launch = {poke, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&own}};
        OK(cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, stream, launch.kernelParams, NULL));
        OK(cushim_cuGraphCreate(&graph, 0));
        OK(cushim_cuGraphAddKernelNode(&node, graph, NULL, 0, &launch));
        OK(cushim_cuGraphInstantiate(&exec, graph, 0));
        OK(cushim_cuGraphLaunch(exec, stream));
        OK(cushim_cuStreamSynchronize(stream));
        OK(cushim_cuGraphExecDestroy(exec));
        OK(cushim_cuGraphDestroy(graph));
        OK(cushim_cuMemFree(own));
        OK(cushim_cuModuleUnload(module));
    }
    OK(cushim_cuStreamDestroy(stream));
    return NULL;
}

TEST(threads_that_reuse_each_other_s_handles_raise_no_alarm)
{
    pthread_t threads[4];
    start_with_stacks();
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = start_thread(load_launch_and_unload, current_context());
    for (size_t i = 0; i < LENGTH(threads); i++)
        join_thread(threads[i]);
    cushim_report_live();
    EXPECT_EQ(report_count(), 0);
}
