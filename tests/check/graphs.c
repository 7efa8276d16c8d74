/* Graphs that fault, and those that use what has gone since they were made. */
#include "reports.h"

static CUcontext primary;
static CUstream stream;
static CUdeviceptr memory, other;
static CUmodule module;
static CUfunction fill, poke;
static CUgraph graph;
static CUgraphExec exec;

enum { SIZE = 4 << 20 };

BEFORE_EACH
{
    primary = start_checking("1");
    if (!cushim_cuda_has("cuFuncGetParamInfo"))
        skip("before 12.4, a driver does not describe its kernels");
    OK(cushim_cuModuleLoadData(&module, test_ptx()));
    OK(cushim_cuModuleGetFunction(&fill, module, "fill"));
    OK(cushim_cuModuleGetFunction(&poke, module, "poke"));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuMemAlloc(&memory, SIZE));
    OK(cushim_cuMemAlloc(&other, SIZE));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static void capture_poke(CUdeviceptr address)
{
    OK(cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&address}, NULL));
}

static void instantiate(void)
{
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphInstantiate(&exec, graph, 0));
}

static void run_quietly(void)
{
    int before = report_count();
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(report_count(), before);
}

static void expect_refusal(void)
{
    EXPECT_EQ(cushim_cuGraphLaunch(exec, stream), CUDA_ERROR_INVALID_VALUE);
    expect_text("cuGraphLaunch refused");
    OK(cushim_cuStreamSynchronize(stream));
}

static CUgraphNode only_node(CUgraph of)
{
    CUgraphNode node;
    OK(cushim_cuGraphGetNodes(of, &node, &(size_t){1}));
    return node;
}

static void churn_execs(void)
{
    CUgraph empty;
    OK(cushim_cuGraphCreate(&empty, 0));
    for (int i = 0; i < 100; i++) {
        CUgraphExec brief;
        OK(cushim_cuGraphInstantiate(&brief, empty, 0));
        OK(cushim_cuGraphExecDestroy(brief));
    }
}

TEST(a_fault_lists_the_kernels_of_a_graph_that_has_gone)
{
    static struct gate gate;
    uint32_t one = 1;
    for (int i = 0; i < 3; i++)
        OK(cushim_cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&memory, &one, &one},
                                 NULL));
    capture_poke(memory + 2);
    instantiate();
    if (sim)
        gate_close(&gate, stream);
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_cuGraphExecDestroy(exec));
    if (sim)
        churn_execs();
    gate_open(&gate);
    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_text("\n    3 nodes of fill\n    1 node of poke\n      argument 0 = 0x%llx", memory + 2);
}

TEST(it_says_if_the_exec_has_changed_since, .repeat = 2)
{
    static struct gate gate;
    need_simulator("a fault must not surface before the change");
    capture_poke(memory + 2);
    instantiate();
    gate_close(&gate, stream);
    OK(cushim_cuGraphLaunch(exec, stream));
    if (_i)
        OK(cushim_cuGraphNodeSetEnabled(exec, only_node(graph), 0));
    else
        OK(cushim_cuGraphExecUpdate(exec, graph, &(CUgraphExecUpdateResultInfo){0}));
    gate_open(&gate);
    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_text("has been changed since, and now has:\n    1 node of poke");
}

TEST(a_kernel_s_freed_argument_is_refused_until_the_address_lives_again)
{
    capture_poke(memory + 16);
    instantiate();
    run_quietly();
    OK(cushim_cuMemFree(other));
    run_quietly();
    OK(cushim_cuMemFree(memory));
    expect_refusal();
    expect_text("kernel poke: argument 0 = 0x%llx is at offset 16 in freed device memory 0x%llx",
                memory + 16, memory);
    expect_refusal();

    OK(cushim_cuMemAlloc(&other, SIZE));
    if (sim)
        sim->set_abort_on_use_after_free(0);
    if (other == memory)
        run_quietly();
}

TEST(so_is_a_copy_or_fill_in_a_child_of_a_clone, .repeat = 3)
{
    static const char *const sides[] = {"copy: source", "copy: destination", "fill: destination"};
    CUgraph parent, clone;
    CUgraphNode node;
    if (_i < 2)
        OK(cushim_cuMemcpyDtoDAsync(_i ? memory : other, _i ? other : memory, 16, stream));
    else
        OK(cushim_cuMemsetD8Async(memory, 0, 16, stream));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphCreate(&parent, 0));
    OK(cushim_cuGraphAddChildGraphNode(&node, parent, NULL, 0, graph));
    OK(cushim_cuGraphClone(&clone, parent));
    OK(cushim_cuGraphInstantiate(&exec, clone, 0));
    OK(cushim_cuMemFree(memory));
    expect_refusal();
    expect_text("%s 0x%llx is freed device memory", sides[_i], memory);
}

TEST(so_is_a_wait_or_write_of_a_value, .repeat = 2)
{
    if (_i)
        OK(cushim_cuStreamWaitValue32(stream, memory + 8, 0, CU_STREAM_WAIT_VALUE_GEQ));
    else
        OK(cushim_cuStreamWriteValue64(stream, memory + 8, 1, 0));
    instantiate();
    OK(cushim_cuMemsetD8(memory, 0, 16));
    OK(cushim_cuCtxSynchronize());
    run_quietly();
    OK(cushim_cuMemFree(memory));
    expect_refusal();
    expect_text("wait or write: address 0x%llx is at offset 8 in freed device memory", memory + 8);
}

/* Returns the address of two mappings that lie end to end. */
static CUdeviceptr map_two_pieces(size_t piece)
{
    const CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAllocationProp pinned = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUdeviceptr base;
    OK(cushim_cuMemAddressReserve(&base, 2 * piece, 0, 0, 0));
    for (size_t at = 0; at < 2 * piece; at += piece) {
        CUmemGenericAllocationHandle handle;
        OK(cushim_cuMemCreate(&handle, piece, &pinned, 0));
        OK(cushim_cuMemMap(base + at, piece, 0, handle, 0));
    }
    OK(cushim_cuMemSetAccess(base, 2 * piece,
                             &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    return base;
}

/* Each ends either with the first mapping or one byte into the second. */
TEST(so_is_a_copy_or_fill_that_only_ends_in_what_has_gone, .repeat = 4)
{
    size_t piece = SIZE / 2, beyond = _i & 1;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    CUdeviceptr base = map_two_pieces(piece);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (_i & 2)
        OK(cushim_cuMemcpyDtoDAsync(other, base + piece - 64, 64 + beyond, stream));
    else
        OK(cushim_cuMemsetD8Async(base + piece - 64, 0, 64 + beyond, stream));
    instantiate();
    OK(cushim_cuMemUnmap(base + piece, piece));
    if (!beyond) {
        run_quietly();
        return;
    }
    expect_refusal();
    expect_text("'s last byte 0x%llx is freed mapping memory", base + piece);
}

/* The page outlives its registration. */
TEST(a_kernel_may_keep_unpinned_memory_where_the_device_reads_any, .repeat = 2)
{
    static _Alignas(4096) char page[4096];
    need_simulator("plays both kinds of device");
    OK(sim->set_device_attribute(0, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, _i));
    sim->set_abort_on_use_after_free(0);
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuMemHostRegister(page, sizeof page, 0));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    capture_poke((uintptr_t)page);
    instantiate();
    OK(cushim_cuMemHostUnregister(page));
    EXPECT_EQ(cushim_cuGraphLaunch(exec, stream), _i ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

TEST(so_is_a_kernel_whose_module_was_unloaded)
{
    capture_poke(memory);
    instantiate();
    run_quietly();
    OK(cushim_cuModuleUnload(module));
    expect_refusal();
    expect_text("kernel poke: its module");
    expect_text("was unloaded by cuModuleUnload");
}

/* The second is large, like those that frameworks fill only in part. */
TEST(a_word_in_a_structure_is_only_reported, .repeat = 2)
{
    static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry few(.param .align 8 .b8 p[16]) { ret; }\n"
                              ".visible .entry many(.param .align 8 .b8 p[1024]) { ret; }\n";
    CUdeviceptr words[128] = {other, memory + 16};
    CUfunction kernel;
    OK(cushim_cuModuleLoadData(&module, ptx));
    OK(cushim_cuModuleGetFunction(&kernel, module, _i ? "many" : "few"));
    OK(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){words}, NULL));
    instantiate();
    OK(cushim_cuMemFree(memory));
    if (sim)
        sim->set_abort_on_use_after_free(0);
    OK(cushim_cuGraphLaunch(exec, stream));
    EXPECT_EQ(report_count(), !_i);
    if (!_i)
        expect_text("may use what is gone\n  kernel few: argument 0, byte 8 = 0x%llx", words[1]);
    run_quietly();
}

TEST(a_node_s_new_parameters_count, .repeat = 2)
{
    capture_poke(memory);
    instantiate();
    CUDA_KERNEL_NODE_PARAMS changed = {poke, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&other}};
    if (_i) {
        OK(cushim_cuGraphExecKernelNodeSetParams(exec, only_node(graph), &changed));
    } else {
        OK(cushim_cuGraphKernelNodeSetParams(only_node(graph), &changed));
        OK(cushim_cuGraphExecUpdate(exec, graph, &(CUgraphExecUpdateResultInfo){0}));
    }
    OK(cushim_cuMemFree(memory));
    run_quietly();
    OK(cushim_cuMemFree(other));
    expect_refusal();
}

TEST(a_fill_that_was_pointed_elsewhere_raises_no_alarm)
{
    OK(cushim_cuMemsetD8Async(memory, 0, 16, stream));
    instantiate();
    CUDA_MEMSET_NODE_PARAMS changed = {.dst = other, .elementSize = 1, .width = 16, .height = 1};
    OK(cushim_cuGraphExecMemsetNodeSetParams(exec, only_node(graph), &changed, current_context()));
    OK(cushim_cuMemFree(memory));
    run_quietly();
}

TEST(nor_does_a_disabled_node)
{
    capture_poke(memory + 16);
    instantiate();
    OK(cushim_cuGraphNodeSetEnabled(exec, only_node(graph), 0));
    OK(cushim_cuMemFree(memory));
    run_quietly();
    OK(cushim_cuGraphNodeSetEnabled(exec, only_node(graph), 1));
    expect_refusal();
}

TEST(nor_does_one_that_was_disabled_between_updates)
{
    CUgraph clone;
    capture_poke(memory + 16);
    instantiate();
    OK(cushim_cuGraphClone(&clone, graph));
    OK(cushim_cuGraphExecUpdate(exec, clone, &(CUgraphExecUpdateResultInfo){0}));
    OK(cushim_cuGraphNodeSetEnabled(exec, only_node(graph), 0));
    OK(cushim_cuGraphExecUpdate(exec, clone, &(CUgraphExecUpdateResultInfo){0}));
    OK(cushim_cuMemFree(memory));
    run_quietly();
}

TEST(nor_does_a_graph_s_own_memory, .repeat = 2)
{
    CUdeviceptr own;
    OK(cushim_cuMemAllocAsync(&own, 4096, stream));
    capture_poke(own);
    if (_i)
        OK(cushim_cuMemFreeAsync(own, stream));
    instantiate();
    for (int round = 0; round < 3; round++) {
        run_quietly();
        if (!_i)
            OK(cushim_cuMemFree(own));
    }
}

static void *capture_free(void *address)
{
    CUstream own;
    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamBeginCapture(own, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cushim_cuMemFreeAsync((uintptr_t)address, own));
    OK(cushim_cuStreamEndCapture(own, &(CUgraph){NULL}));
    return NULL;
}

TEST(a_free_of_it_counts_only_if_it_is_not_captured)
{
    need_simulator("holds a thread in the driver");
    CUdeviceptr own;
    OK(cushim_cuMemAllocAsync(&own, 4096, stream));
    instantiate();
    run_quietly();
    pthread_t capturer =
        start_held("cuMemFreeAsync", CUSHIM_SIM_AFTER, capture_free, (void *)(uintptr_t)own);
    OK(cushim_cuMemsetD8Async(own, 0, 8, stream));
    finish_held(capturer);
    OK(cushim_cuMemFreeAsync(own, stream));
    EXPECT_EQ(cushim_cuMemsetD8Async(own, 0, 8, stream), CUDA_ERROR_INVALID_VALUE);
    expect_text("destroyed by cuMemFreeAsync");
}

static void *free_now(void *address)
{
    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_cuMemFree((uintptr_t)address));
    return NULL;
}

TEST(another_graph_may_have_the_address_before_that_free_returns)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of an address");
    CUdeviceptr old, own;
    OK(cushim_cuMemAllocAsync(&old, 4096, stream));
    instantiate();
    run_quietly();
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(graph));
    pthread_t freer = start_held("cuMemFree", CUSHIM_SIM_AFTER, free_now, (void *)(uintptr_t)old);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cushim_cuMemAllocAsync(&own, 4096, stream));
    EXPECT_EQ(own, old);
    finish_held(freer);
    OK(cushim_cuMemsetD8Async(own, 0, 8, stream));
}

static void *destroy_context(void *context)
{
    OK(cushim_cuCtxDestroy(context));
    return NULL;
}

static CUdeviceptr add_own_memory_and_poke(size_t size)
{
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.bytesize = size};
    allocation.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    allocation.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphAddMemAllocNode(&node, graph, NULL, 0, &allocation));
    void *arguments[] = {&allocation.dptr};
    const CUDA_KERNEL_NODE_PARAMS launch = one_thread_node(poke, arguments);
    OK(cushim_cuGraphAddKernelNode(&(CUgraphNode){NULL}, graph, &node, 1, &launch));
    OK(cushim_cuGraphInstantiate(&exec, graph, 0));
    return allocation.dptr;
}

/* A context's memory is buried only after its addresses are free again. */
TEST(even_at_the_address_of_what_died_with_a_context, .repeat = 4)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of an address");
    bool by_hand = _i & 1, is_buried_late = _i & 2;
    CUcontext context;
    CUdeviceptr old, own;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuCtxCreate_v2(&context, 0, 0));
    OK(cushim_cuMemAlloc(&old, 4096));
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, context);
    if (!is_buried_late)
        finish_held(destroyer);

    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (by_hand) {
        own = add_own_memory_and_poke(4096);
    } else {
        OK(cushim_cuMemAllocAsync(&own, 4096, stream));
        capture_poke(own);
        instantiate();
    }
    EXPECT_EQ(own, old);
    if (is_buried_late)
        finish_held(destroyer);
    run_quietly();
}

static pthread_t capture_while_memory_dies(CUdeviceptr *old)
{
    CUcontext context;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuCtxCreate_v2(&context, 0, 0));
    OK(cushim_cuMemAlloc(old, 4096));
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, context);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return destroyer;
}

TEST(even_if_many_follow_it_before_that_burial)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of an address");
    CUdeviceptr old, own;
    pthread_t destroyer = capture_while_memory_dies(&old);
    OK(cushim_cuMemAllocAsync(&own, 4096, stream));
    EXPECT_EQ(own, old);
    capture_poke(own);
    for (int i = 0; i < 200; i++)
        OK(cushim_cuMemAllocAsync(&own, 4096, stream));
    instantiate();
    finish_held(destroyer);
    run_quietly();
}

TEST(even_if_a_launch_frees_it_before_that_burial)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of an address");
    CUdeviceptr old, own;
    pthread_t destroyer = capture_while_memory_dies(&old);
    OK(cushim_cuMemAllocAsync(&own, 4096, stream));
    EXPECT_EQ(own, old);
    capture_poke(own);
    OK(cushim_cuMemFreeAsync(own, stream));
    instantiate();
    run_quietly();
    finish_held(destroyer);
    run_quietly();
}
