/* A binding's use of the gpu shims, on the simulator. It runs with each frozen set, and with fresh
 * shims from the frozen spec. */
#include "harness.h"

#include <cushim_gpu.h>
#include <cushim_sim.h>

#include <stdio.h>
#include <stdlib.h>

#define ok(call) ck_assert_int_eq(call, 0)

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
    ck_assert(cushim_sim_wait_idle(-1));
    ok(cushim_flush(-1));
}

#define expect(tally, expected_calls, expected_drops)    \
    do {                                                 \
        settle();                                        \
        ck_assert_int_eq((tally).calls, expected_calls); \
        ck_assert_int_eq((tally).drops, expected_drops); \
    } while (0)

static uint64_t live(int kind)
{
    cushim_sim_counts counts;
    settle();
    ok(cushim_sim_count(kind, &counts));
    return counts.live;
}

/* Returns a stream in a new, current context. */
static gpu_stream start(void)
{
    gpu_context context;
    gpu_stream stream;
    ok(cushim_cuInit(0));
    ok(cushim_cuCtxCreate(&context, 0, 0));
    ok(cushim_cuStreamCreate(&stream, 0));
    return stream;
}

START_TEST(statuses_have_names_and_lookups_give_shims)
{
    const char *name;
    void *function;
    ok(cushim_gpu_load(NULL));
    ck_assert(cushim_gpu_has("cuMemAlloc"));
    ok(cushim_cuGetErrorName(GPU_INVALID, &name));
    ck_assert_str_eq(name, "CUDA_ERROR_INVALID_VALUE");
    ok(cushim_cuGetProcAddress("cuMemAlloc", &function, 12000, 0));
    ck_assert_uint_eq((uintptr_t)function, (uintptr_t)cushim_cuMemAlloc);
}
END_TEST

START_TEST(memory_is_mapped_and_holds_back_its_context)
{
    gpu_context context, current;
    gpu_address address;
    cushim_ref context_ref, ref;
    cushim_scope scope;
    cushim_allocation found;
    ok(cushim_cuInit(0));
    ok(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &context_ref));
    ok(cushim_enter(context_ref, 0, &scope));
    ok(cushim_cuCtxGetCurrent(&current));
    ck_assert_ptr_eq(current, context);
    ok(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    cushim_leave(&scope);

    ok(cushim_find_allocation(address + 1, &found));
    ck_assert(found.base == address && found.size == SIZE && found.ref == ref);
    ck_assert_str_eq(found.kind, "device");
    ok(cushim_release(context_ref));
    ck_assert_uint_eq(live(CUSHIM_SIM_CONTEXT), 1);
    ok(cushim_release_later(ref));
    ck_assert_uint_eq(live(CUSHIM_SIM_ANY_KIND), 0);
}
END_TEST

START_TEST(a_destroy_or_a_reset_ends_the_children)
{
    gpu_context context;
    gpu_address address;
    cushim_ref context_ref, ref;
    cushim_scope scope;
    start();
    ok(cushim_cuCtxGetCurrent(&context));
    ok(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    ok(cushim_cuCtxDestroy(context));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);

    ok(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &context_ref));
    ok(cushim_enter(context_ref, 0, &scope));
    ok(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    cushim_leave(&scope);
    ok(cushim_cuDevicePrimaryCtxReset(0));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);
    ok(cushim_release(context_ref));
}
END_TEST

START_TEST(pool_memory_waits_for_a_capture_and_holds_back_its_pool)
{
    gpu_stream stream = start();
    gpu_pool_properties pinned_on_device = {.allocation_type = 1, .location_type = 1};
    gpu_pool pool;
    gpu_address address;
    gpu_graph graph;
    cushim_ref pool_ref, ref;
    ok(cushim_cuMemPoolCreate_owned(&pool, &pinned_on_device, &pool_ref));
    ok(cushim_cuMemAllocFromPoolAsync_owned(&address, SIZE, pool, stream, &ref));
    ok(cushim_release(pool_ref));
    ok(cushim_cuStreamBeginCapture(stream, 0));
    ok(cushim_release(ref));
    ck_assert_uint_eq(live(CUSHIM_SIM_POOL) + live(CUSHIM_SIM_POOL_MEMORY), 2);

    ok(cushim_cuStreamEndCapture(stream, &graph));
    settle();
    ck_assert_uint_eq(live(CUSHIM_SIM_POOL) + live(CUSHIM_SIM_POOL_MEMORY), 0);
    ck_assert_int_eq(cushim_sim_calls("cuMemFreeAsync"), 1);
}
END_TEST

START_TEST(each_ref_owns_a_count_and_a_graph_can_take_one)
{
    struct tally tally = {0};
    gpu_object object;
    gpu_graph graph;
    cushim_ref first, second;
    start();
    ok(cushim_cuUserObjectCreate_closure(&object, &tally, count_call, 1, 1, NULL, count_drop,
                                         NULL));
    ok(cushim_cuUserObjectRetain_owned(object, 1, &first));
    ok(cushim_cuUserObjectRetain_owned(object, 1, &second));
    ok(cushim_cuGraphCreate(&graph, 0));
    ok(cushim_cuGraphRetainUserObject(graph, object, 1, GPU_MOVE));
    ok(cushim_release(first));
    ok(cushim_cuGraphDestroy(graph));
    expect(tally, 0, 0);
    ok(cushim_release(second));
    expect(tally, 1, 1);
}
END_TEST

START_TEST(a_host_function_runs_once_or_lives_with_its_graph)
{
    struct tally launched = {0}, captured = {0};
    gpu_stream stream = start();
    gpu_graph graph;
    gpu_exec exec;
    ok(cushim_cuLaunchHostFunc_closure(stream, count_call, &launched, NULL, count_drop, NULL));
    expect(launched, 1, 1);

    ok(cushim_cuStreamBeginCapture(stream, 0));
    ok(cushim_cuLaunchHostFunc_closure(stream, count_call, &captured, NULL, count_drop, NULL));
    ok(cushim_cuStreamEndCapture(stream, &graph));
    ok(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    ok(cushim_cuGraphDestroy(graph));
    ok(cushim_cuGraphLaunch(exec, stream));
    ok(cushim_cuGraphLaunch(exec, stream));
    expect(captured, 2, 0);
    ok(cushim_cuGraphExecDestroy(exec));
    expect(captured, 2, 1);
}
END_TEST

START_TEST(closures_of_nodes_end_with_the_graph_or_their_ref)
{
    struct tally added = {0}, set = {0}, in_exec = {0};
    gpu_stream stream = start();
    gpu_host_call call = {count_call, &added};
    gpu_graph graph;
    gpu_node node;
    gpu_exec exec;
    cushim_ref ref;
    ok(cushim_cuGraphCreate(&graph, 0));
    ok(cushim_cuGraphAddHostNode_closure(&node, graph, NULL, 0, &call, NULL, count_drop, NULL));
    call.data = &set;
    ok(cushim_cuGraphHostNodeSetParams_closure(node, &call, NULL, count_drop, NULL));
    call = (gpu_host_call){0};
    ok(cushim_cuGraphHostNodeGetParams(node, &call));
    ck_assert(call.function == count_call && call.data == &set);

    ok(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    ok(cushim_cuGraphLaunch(exec, stream));
    expect(set, 1, 0);
    call.data = &in_exec;
    ok(cushim_cuGraphExecHostNodeSetParams_closure(exec, node, &call, NULL, count_drop, &ref));
    ok(cushim_cuGraphLaunch(exec, stream));
    ok(cushim_cuGraphExecDestroy(exec));
    ok(cushim_cuGraphDestroy(graph));
    expect(added, 0, 1);
    expect(set, 1, 1);
    expect(in_exec, 1, 0);
    ok(cushim_release(ref));
    expect(in_exec, 1, 1);
}
END_TEST

START_TEST(a_queued_log_gets_a_copy_until_it_is_unregistered)
{
    struct tally tally = {0};
    gpu_logger logger;
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    ok(cushim_cuLogsRegisterCallback_closure(keep_text, &tally, &logger, client, count_drop, NULL));
    ck_assert_int_eq(cushim_sim_raise_log(0, "copied"), 1);
    ok(cushim_cuLogsUnregisterCallback(logger));
    ck_assert_uint_eq(live(CUSHIM_SIM_LOG_CALLBACK), 0);
    ck_assert_int_eq(cushim_client_dispatch(client, 0), 2);
    expect(tally, 1, 1);
    ck_assert_str_eq(tally.text, "copied");
}
END_TEST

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

START_TEST(check_mode_explains_an_overrun_and_refuses_dead_memory)
{
    gpu_address address;
    start_checked();
    ok(cushim_cuMemAlloc(&address, SIZE));
    ck_assert_int_eq(cushim_cuMemsetD8(address, 0, SIZE + 8), GPU_INVALID);
    assert_contains(report, "by 8 bytes");
    ok(cushim_cuMemFree(address));
    ck_assert_int_ne(cushim_cuMemsetD8(address, 0, 1), GPU_OK);
    ck_assert_int_eq(cushim_sim_calls("cuMemsetD8"), 1);
}
END_TEST

START_TEST(check_mode_names_the_launches_that_a_fault_may_come_from)
{
    static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry idle() { ret; }\n";
    gpu_stream stream = start_checked();
    gpu_module module;
    gpu_kernel kernel;
    ok(cushim_cuModuleLoadData(&module, ptx));
    ok(cushim_cuModuleGetFunction(&kernel, module, "idle"));
    ok(cushim_cuLaunchKernel(kernel, 9, 9, 9, 1, 1, 1, 0, stream, NULL, NULL));
    ok(cushim_cuStreamSynchronize(stream));
    ok(cushim_cuLaunchKernel(kernel, 1, 2, 3, 4, 5, 6, 0, stream, NULL, NULL));
    ok(cushim_sim_raise_fault(stream, GPU_BAD_ADDRESS));

    ck_assert_int_eq(cushim_cuStreamSynchronize(stream), GPU_BAD_ADDRESS);
    assert_contains(report, "grid (1, 2, 3), block (4, 5, 6)");
    ck_assert_ptr_null(strstr(report, "grid (9, 9, 9)"));
}
END_TEST

START_TEST(check_mode_forgets_the_dead_where_a_loan_may_lie)
{
    gpu_pool pool;
    gpu_address address;
    start_checked();
    ok(cushim_cuMemAlloc(&address, SIZE));
    ok(cushim_cuMemFree(address));
    ok(cushim_cuDeviceGetDefaultMemPool(&pool, 0));
    ck_assert_int_eq(cushim_cuMemsetD8(address, 0, 1), GPU_INVALID);
    ck_assert_int_eq(cushim_sim_calls("cuMemsetD8"), 1);
}
END_TEST

int main(void)
{
    bool has_log = cushim_sim_calls("cuLogsRegisterCallback") >= 0;
    if (!has_log)
        puts("skipped the log: this simulator was built for a header without it");
    const TTest *tests[] = {statuses_have_names_and_lookups_give_shims,
                            memory_is_mapped_and_holds_back_its_context,
                            a_destroy_or_a_reset_ends_the_children,
                            pool_memory_waits_for_a_capture_and_holds_back_its_pool,
                            each_ref_owns_a_count_and_a_graph_can_take_one,
                            a_host_function_runs_once_or_lives_with_its_graph,
                            closures_of_nodes_end_with_the_graph_or_their_ref,
                            check_mode_explains_an_overrun_and_refuses_dead_memory,
                            check_mode_names_the_launches_that_a_fault_may_come_from,
                            check_mode_forgets_the_dead_where_a_loan_may_lie,
                            has_log ? a_queued_log_gets_a_copy_until_it_is_unregistered : NULL,
                            NULL};
    return run_tests("gpu", tests);
}
