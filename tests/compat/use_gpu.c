/* A binding's use of the gpu shims, on the simulator. It runs with each frozen set, and with fresh
 * shims from the frozen spec. */
#include "testing.h"

#include <cushim_gpu.h>
#include <cushim_sim.h>

#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 64 };

/* The main thread reads it only after a wait for the simulator to be idle. */
struct tally {
    int calls, drops;
    char text[16];
};

static void count_call(void *tally)
{
    ((struct tally *)tally)->calls++;
}

static void count_drop(void *tally)
{
    ((struct tally *)tally)->drops++;
}

static void keep_text(void *tally, int level, char *text, size_t length)
{
    (void)level;
    count_call(tally);
    snprintf(((struct tally *)tally)->text, sizeof((struct tally *)tally)->text, "%.*s",
             (int)length, text);
}

static void settle(void)
{
    EXPECT(cushim_sim_wait_idle(-1));
    OK(cushim_flush(-1));
}

#define expect(tally, expected_calls, expected_drops) \
    do {                                              \
        settle();                                     \
        EXPECT_EQ((tally).calls, expected_calls);     \
        EXPECT_EQ((tally).drops, expected_drops);     \
    } while (0)

static uint64_t live(int kind)
{
    cushim_sim_counts counts;
    settle();
    OK(cushim_sim_count(kind, &counts));
    return counts.live;
}

/* Returns a stream in a new, current context. */
static gpu_stream start(void)
{
    gpu_context context;
    gpu_stream stream;
    OK(cushim_cuInit(0));
    OK(cushim_cuCtxCreate(&context, 0, 0));
    OK(cushim_cuStreamCreate(&stream, 0));
    return stream;
}

TEST(statuses_have_names_and_lookups_give_shims)
{
    const char *name;
    void *function;
    OK(cushim_gpu_load(NULL));
    EXPECT(cushim_gpu_has("cuMemAlloc"));
    OK(cushim_cuGetErrorName(GPU_INVALID, &name));
    EXPECT_STR(name, "CUDA_ERROR_INVALID_VALUE");
    OK(cushim_cuGetProcAddress("cuMemAlloc", &function, 12000, 0));
    EXPECT_EQ((uintptr_t)function, (uintptr_t)cushim_cuMemAlloc);
}

TEST(memory_is_mapped_and_holds_back_its_context)
{
    gpu_context context, current;
    gpu_address address;
    cushim_ref context_ref, ref;
    cushim_scope scope;
    cushim_allocation found;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &context_ref));
    OK(cushim_enter(context_ref, 0, &scope));
    OK(cushim_cuCtxGetCurrent(&current));
    EXPECT_EQ(current, context);
    OK(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    cushim_leave(&scope);

    OK(cushim_find_allocation(address + 1, &found));
    EXPECT(found.base == address && found.size == SIZE && found.ref == ref);
    EXPECT_STR(found.kind, "device");
    OK(cushim_release(context_ref));
    EXPECT_EQ(live(CUSHIM_SIM_CONTEXT), 1);
    OK(cushim_release_later(ref));
    EXPECT_EQ(live(CUSHIM_SIM_ANY_KIND), 0);
}

TEST(a_destroy_or_a_reset_ends_the_children)
{
    gpu_context context;
    gpu_address address;
    cushim_ref context_ref, ref;
    cushim_scope scope;
    start();
    OK(cushim_cuCtxGetCurrent(&context));
    OK(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    OK(cushim_cuCtxDestroy(context));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);

    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &context_ref));
    OK(cushim_enter(context_ref, 0, &scope));
    OK(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    cushim_leave(&scope);
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    OK(cushim_release(context_ref));
}

TEST(pool_memory_holds_back_its_pool_and_leaves_a_capture_valid)
{
    gpu_stream stream = start();
    gpu_pool_properties pinned_on_device = {.allocation_type = 1, .location_type = 1};
    gpu_pool pool;
    gpu_address address;
    gpu_graph graph;
    cushim_ref pool_ref, ref;
    OK(cushim_cuMemPoolCreate_owned(&pool, &pinned_on_device, &pool_ref));
    OK(cushim_cuMemAllocFromPoolAsync_owned(&address, SIZE, pool, stream, &ref));
    OK(cushim_release(pool_ref));
    EXPECT_EQ(live(CUSHIM_SIM_POOL) + live(CUSHIM_SIM_POOL_MEMORY), 2);

    OK(cushim_cuStreamBeginCapture(stream, 0));
    OK(cushim_release(ref));
    settle();
    OK(cushim_cuStreamEndCapture(stream, &graph));
    settle();
    EXPECT_EQ(live(CUSHIM_SIM_POOL) + live(CUSHIM_SIM_POOL_MEMORY), 0);
    EXPECT_EQ(cushim_sim_calls("cuMemFreeAsync") + cushim_sim_calls("cuMemFree"), 1);
}

TEST(each_ref_owns_a_count_and_a_graph_can_take_one)
{
    struct tally tally = {0};
    gpu_object object;
    gpu_graph graph;
    cushim_ref first, second;
    start();
    OK(cushim_cuUserObjectCreate_closure(&object, &tally, count_call, 1, 1, NULL, count_drop,
                                         NULL));
    OK(cushim_cuUserObjectRetain_owned(object, 1, &first));
    OK(cushim_cuUserObjectRetain_owned(object, 1, &second));
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphRetainUserObject(graph, object, 1, GPU_MOVE));
    OK(cushim_release(first));
    OK(cushim_cuGraphDestroy(graph));
    expect(tally, 0, 0);
    OK(cushim_release(second));
    expect(tally, 1, 1);
}

TEST(a_host_function_runs_once_or_lives_with_its_graph)
{
    struct tally launched = {0}, captured = {0};
    gpu_stream stream = start();
    gpu_graph graph;
    gpu_exec exec;
    OK(cushim_cuLaunchHostFunc_closure(stream, count_call, &launched, NULL, count_drop, NULL));
    expect(launched, 1, 1);

    OK(cushim_cuStreamBeginCapture(stream, 0));
    OK(cushim_cuLaunchHostFunc_closure(stream, count_call, &captured, NULL, count_drop, NULL));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphLaunch(exec, stream));
    expect(captured, 2, 0);
    OK(cushim_cuGraphExecDestroy(exec));
    expect(captured, 2, 1);
}

TEST(closures_of_nodes_end_with_the_graph_or_their_ref)
{
    struct tally added = {0}, set = {0}, in_exec = {0};
    gpu_stream stream = start();
    gpu_host_call call = {count_call, &added};
    gpu_graph graph;
    gpu_node node;
    gpu_exec exec;
    cushim_ref ref;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddHostNode_closure(&node, graph, NULL, 0, &call, NULL, count_drop, NULL));
    call.data = &set;
    OK(cushim_cuGraphHostNodeSetParams_closure(node, &call, NULL, count_drop, NULL));
    call = (gpu_host_call){0};
    OK(cushim_cuGraphHostNodeGetParams(node, &call));
    EXPECT(call.function == count_call && call.data == &set);

    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cushim_cuGraphLaunch(exec, stream));
    expect(set, 1, 0);
    call.data = &in_exec;
    OK(cushim_cuGraphExecHostNodeSetParams_closure(exec, node, &call, NULL, count_drop, &ref));
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(graph));
    expect(added, 0, 1);
    expect(set, 1, 1);
    expect(in_exec, 1, 0);
    OK(cushim_release(ref));
    expect(in_exec, 1, 1);
}

TEST(a_queued_log_gets_a_copy_until_it_is_unregistered)
{
    if (cushim_sim_calls("cuLogsRegisterCallback") < 0)
        skip("this simulator was built for a header without logs");
    struct tally tally = {0};
    gpu_logger logger;
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    OK(cushim_cuLogsRegisterCallback_closure(keep_text, &tally, &logger, client, count_drop, NULL));
    EXPECT_EQ(cushim_sim_raise_log(0, "copied"), 1);
    OK(cushim_cuLogsUnregisterCallback(logger));
    EXPECT_EQ(live(CUSHIM_SIM_LOG_CALLBACK), 0);
    EXPECT_EQ(cushim_client_dispatch(client, 0), 2);
    expect(tally, 1, 1);
    EXPECT_STR(tally.text, "copied");
}

static char report[4096];

static void keep_report(const char *text, void *unused)
{
    (void)unused;
    snprintf(report, sizeof report, "%s", text);
}

static gpu_stream start_checked(void)
{
    setenv("CUSHIM_CHECK", "1", 1);
    cushim_set_report_handler(keep_report, NULL);
    return start();
}

TEST(check_mode_explains_an_overrun_and_refuses_dead_memory)
{
    gpu_address address;
    start_checked();
    OK(cushim_cuMemAlloc(&address, SIZE));
    EXPECT_EQ(cushim_cuMemsetD8(address, 0, SIZE + 8), GPU_INVALID);
    EXPECT_CONTAINS(report, "by 8 bytes");
    OK(cushim_cuMemFree(address));
    EXPECT_NE(cushim_cuMemsetD8(address, 0, 1), GPU_OK);
    EXPECT_EQ(cushim_sim_calls("cuMemsetD8"), 1);
}

TEST(check_mode_names_the_launches_that_a_fault_may_come_from)
{
    static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry idle() { ret; }\n";
    gpu_stream stream = start_checked();
    gpu_module module;
    gpu_kernel kernel;
    OK(cushim_cuModuleLoadData(&module, ptx));
    OK(cushim_cuModuleGetFunction(&kernel, module, "idle"));
    OK(cushim_cuLaunchKernel(kernel, 9, 9, 9, 1, 1, 1, 0, stream, NULL, NULL));
    OK(cushim_cuStreamSynchronize(stream));
    OK(cushim_cuLaunchKernel(kernel, 1, 2, 3, 4, 5, 6, 0, stream, NULL, NULL));
    OK(cushim_sim_raise_fault(stream, GPU_BAD_ADDRESS));

    EXPECT_EQ(cushim_cuStreamSynchronize(stream), GPU_BAD_ADDRESS);
    EXPECT_CONTAINS(report, "grid (1, 2, 3), block (4, 5, 6)");
    EXPECT_EQ(strstr(report, "grid (9, 9, 9)"), NULL);
}

TEST(check_mode_forgets_the_dead_where_a_loan_may_lie)
{
    gpu_pool pool;
    gpu_address address;
    start_checked();
    OK(cushim_cuMemAlloc(&address, SIZE));
    OK(cushim_cuMemFree(address));
    OK(cushim_cuDeviceGetDefaultMemPool(&pool, 0));
    EXPECT_EQ(cushim_cuMemsetD8(address, 0, 1), GPU_INVALID);
    EXPECT_EQ(cushim_sim_calls("cuMemsetD8"), 1);
}
