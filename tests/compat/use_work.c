/* A binding's use of the work shims, on the simulator. It runs with each frozen set, and with fresh
 * shims from the frozen spec. */
#include "testing.h"

#include <cushim_sim.h>
#include <cushim_work.h>

#include <stdlib.h>

enum { SIZE = 64 };

static gpu_context context;
static gpu_stream stream;
static gpu_address memory;
static cushim_ref memory_ref;
static gpu_graph graph;
static gpu_node node;
static gpu_exec exec;

static uint64_t live(int kind)
{
    cushim_sim_counts counts;
    EXPECT(cushim_sim_wait_idle(-1));
    OK(cushim_flush(-1));
    OK(cushim_sim_count(kind, &counts));
    return counts.live;
}

static void start(void)
{
    OK(cushim_cuInit(0));
    OK(cushim_cuCtxCreate(&context, 0, 0));
    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_cuMemAlloc_owned(&memory, SIZE, &memory_ref));
}

static gpu_fill fill_of(gpu_address target)
{
    return (gpu_fill){.target = target, .element_size = 1, .width = SIZE, .height = 1};
}

static void make_filling_graph(gpu_address target)
{
    gpu_fill fill = fill_of(target);
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, context));
}

static void instantiate(void)
{
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
}

static void expect_exec_keeps(cushim_ref ref, int kind)
{
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_release_later(ref));
    uint64_t before = live(kind);
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphExecDestroy(exec));
    EXPECT_EQ(live(kind) + 1, before);
}

TEST(a_captured_launch_keeps_its_module_and_its_argument, .repeat = 2)
{
    static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry idle(.param .u64 at) { ret; }\n";
    gpu_module module;
    gpu_kernel kernel;
    cushim_ref module_ref;
    if (cushim_sim_calls("cuFuncGetParamInfo") < 0)
        skip("this simulator was built for a header that cannot describe a kernel");
    start();
    OK(cushim_cuModuleLoadData_owned(&module, ptx, &module_ref));
    OK(cushim_cuModuleGetFunction(&kernel, module, "idle"));
    OK(cushim_cuStreamBeginCapture(stream, 0));
    OK(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&memory}, NULL));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    instantiate();
    expect_exec_keeps(_i ? module_ref : memory_ref,
                      _i ? CUSHIM_SIM_MODULE : CUSHIM_SIM_DEVICE_MEMORY);
}

TEST(a_stream_that_joins_a_capture_keeps_what_it_fills)
{
    gpu_stream side;
    gpu_event event;
    start();
    OK(cushim_cuStreamCreate(&side, 0));
    OK(cushim_cuEventCreate(&event, 0));
    OK(cushim_cuStreamBeginCapture(stream, 0));
    OK(cushim_cuEventRecord(event, stream));
    OK(cushim_cuStreamWaitEvent(side, event, 0));
    OK(cushim_cuMemsetD8Async(memory, 1, SIZE, side));
    OK(cushim_cuEventRecord(event, side));
    OK(cushim_cuStreamWaitEvent(stream, event, 0));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    instantiate();
    expect_exec_keeps(memory_ref, CUSHIM_SIM_DEVICE_MEMORY);
}

TEST(a_parent_keeps_what_its_child_uses)
{
    start();
    make_filling_graph(memory);
    gpu_graph child = graph;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    OK(cushim_cuGraphDestroy(child));
    instantiate();
    expect_exec_keeps(memory_ref, CUSHIM_SIM_DEVICE_MEMORY);
}

TEST(an_exec_keeps_what_is_set_in_it)
{
    gpu_address other;
    start();
    OK(cushim_cuMemAlloc(&other, SIZE));
    make_filling_graph(other);
    instantiate();
    gpu_fill fill = fill_of(memory);
    OK(cushim_cuGraphExecMemsetNodeSetParams(exec, node, &fill, context));
    expect_exec_keeps(memory_ref, CUSHIM_SIM_DEVICE_MEMORY);
}

TEST(memory_of_a_graph_is_in_the_map_until_another_frees_it)
{
    gpu_allocation allocation = {.pool = {.allocation_type = 1, .location_type = 1}, .size = SIZE};
    start();
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddMemAllocNode(&node, graph, NULL, 0, &allocation));
    instantiate();
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_find_allocation(allocation.address, NULL));

    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddMemFreeNode(&node, graph, NULL, 0, allocation.address));
    instantiate();
    OK(cushim_cuGraphLaunch(exec, stream));
    EXPECT_EQ(cushim_find_allocation(allocation.address, NULL), CUSHIM_GONE);
}

TEST(a_failed_start_gets_advice)
{
    OK(cushim_sim_fail("cuInit", 1, GPU_NO_MEMORY));
    EXPECT_EQ(cushim_cuInit(0), GPU_NO_MEMORY);
    EXPECT_CONTAINS(cushim_last_error(), "plug it in");
}

TEST(check_mode_refuses_a_graph_whose_enabled_node_uses_freed_memory)
{
    setenv("CUSHIM_CHECK", "1", 1);
    start();
    make_filling_graph(memory);
    instantiate();
    OK(cushim_cuGraphNodeSetEnabled(exec, node, 0));
    OK(cushim_cuMemFree(memory));
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphNodeSetEnabled(exec, node, 1));
    EXPECT_NE(cushim_cuGraphLaunch(exec, stream), GPU_OK);
    EXPECT_EQ(cushim_sim_calls("cuGraphLaunch"), 1);
}
