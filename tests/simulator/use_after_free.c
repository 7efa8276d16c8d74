#include "simulator.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum { SIZE = 256, GRANULE = 2 << 20, WORDS = 128 };

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                          ".visible .entry wide(.param .align 8 .b8 all[1024]) { ret; }\n";

static CUstream first, second;
static CUmodule module;
static CUfunction wide;
static struct gate gate, other_gate;

BEFORE_EACH
{
    if (strcmp(test_name(), "by_default_it_aborts") != 0)
        sim->set_abort_on_use_after_free(0);
    use_primary_context();
    OK(RAW(cuStreamCreate)(&first, CU_STREAM_NON_BLOCKING));
    OK(RAW(cuStreamCreate)(&second, CU_STREAM_NON_BLOCKING));
    OK(RAW(cuModuleLoadData)(&module, ptx));
    OK(RAW(cuModuleGetFunction)(&wide, module, "wide"));
}

static void finish_work(void)
{
    gate_open(&gate);
    gate_open(&other_gate);
    EXPECT_EQ(sim->wait_idle(PATIENCE_MS), 1);
}

static void expect_no_report(void)
{
    finish_work();
    EXPECT_EQ(sim->uses_after_free(NULL, 0), 0);
}

static void expect_report(const char *work, const char *what, uint64_t handle, const char *call)
{
    char report[512], part[128];
    finish_work();
    EXPECT_EQ(sim->uses_after_free(report, sizeof report), 1);
    EXPECT_CONTAINS(report, work);
    snprintf(part, sizeof part, "uses %s %#" PRIx64, what, handle);
    EXPECT_CONTAINS(report, part);
    snprintf(part, sizeof part, "freed by %s", call);
    EXPECT_CONTAINS(report, part);
}

static CUdeviceptr allocate(void)
{
    CUdeviceptr address;
    OK(RAW(cuMemAlloc)(&address, SIZE));
    return address;
}

static CUdeviceptr allocate_on(CUstream stream)
{
    CUdeviceptr address;
    OK(RAW(cuMemAllocAsync)(&address, SIZE, stream));
    return address;
}

static void begin(void)
{
    OK(RAW(cuStreamBeginCapture)(first, CU_STREAM_CAPTURE_MODE_RELAXED));
}

static CUgraph end(void)
{
    CUgraph graph;
    OK(RAW(cuStreamEndCapture)(first, &graph));
    return graph;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    OK(RAW(cuGraphInstantiate)(&exec, graph, 0));
    return exec;
}

static void launch(CUgraph graph)
{
    OK(RAW(cuGraphLaunch)(instantiate(graph), first));
}

static void copy_to(CUdeviceptr address, CUstream stream)
{
    OK(RAW(cuMemcpyDtoDAsync)(address, allocate(), 8, stream));
}

static void copy_from(CUdeviceptr address, CUstream stream)
{
    OK(RAW(cuMemcpyAsync)(allocate(), address, 8, stream));
}

static void fill(CUdeviceptr address, CUstream stream)
{
    OK(RAW(cuMemsetD8Async)(address, 0, 8, stream));
}

static void write_value(CUdeviceptr address, CUstream stream)
{
    OK(RAW(cuStreamWriteValue32)(stream, address, 1, 0));
}

static void run_kernel(CUdeviceptr address, CUstream stream)
{
    uint64_t all[WORDS] = {[WORDS - 1] = address + 17};
    OK(RAW(cuLaunchKernel)(wide, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){all}, NULL));
}

static const struct {
    const char *name;
    void (*submit)(CUdeviceptr address, CUstream stream);
} works[] = {
    {"a copy from cuMemcpyDtoDAsync", copy_to},
    {"a copy from cuMemcpyAsync", copy_from},
    {"a fill from cuMemsetD8Async", fill},
    {"a memory operation from cuStreamWriteValue32", write_value},
    {"kernel wide from cuLaunchKernel", run_kernel},
};

TEST(queued_work_is_reported_when_another_stream_freed_its_memory, .repeat = LENGTH(works))
{
    CUdeviceptr address = allocate_on(first);
    gate_close(&gate, first);
    works[_i].submit(address, first);
    OK(RAW(cuMemFreeAsync)(address, second));
    expect_report(works[_i].name, "pool memory", address, "cuMemFreeAsync");
}

TEST(work_that_is_ahead_of_the_free_is_not_reported, .repeat = LENGTH(works))
{
    CUdeviceptr address = allocate_on(first);
    gate_close(&gate, first);
    for (int i = 0; i < 3; i++) {
        works[_i].submit(address, first);
        OK(RAW(cuMemFreeAsync)(address, first));
        EXPECT_EQ(allocate_on(first), address);
    }
    expect_no_report();
}

TEST(a_clone_in_a_parent_is_reported_though_the_address_is_in_use_again, .repeat = LENGTH(works))
{
    CUdeviceptr address = allocate();
    CUgraph clone, parent;
    begin();
    works[_i].submit(address, first);
    CUgraph graph = end();
    OK(RAW(cuGraphClone)(&clone, graph));
    OK(RAW(cuGraphDestroy)(graph));
    OK(RAW(cuGraphCreate)(&parent, 0));
    OK(RAW(cuGraphAddChildGraphNode)(&(CUgraphNode){NULL}, parent, NULL, 0, clone));
    CUgraphExec exec = instantiate(parent);
    OK(RAW(cuGraphLaunch)(exec, first));
    expect_no_report();
    OK(RAW(cuMemFree)(address));
    EXPECT_EQ(allocate(), address);
    OK(RAW(cuGraphLaunch)(exec, first));
    expect_report(", in a graph,", "device memory", address, "cuMemFree");
}

TEST(by_default_it_aborts, .signal = SIGABRT)
{
    CUdeviceptr address = allocate();
    begin();
    fill(address, first);
    CUgraph graph = end();
    OK(RAW(cuMemFree)(address));
    launch(graph);
    finish_work();
}

TEST(a_node_that_was_given_other_memory_forgets_the_old)
{
    CUDA_MEMSET_NODE_PARAMS fill = {.dst = allocate(), .elementSize = 1, .width = 8, .height = 1};
    CUdeviceptr old = fill.dst;
    CUgraph graph;
    CUgraphNode node;
    OK(RAW(cuGraphCreate)(&graph, 0));
    OK(RAW(cuGraphAddMemsetNode)(&node, graph, NULL, 0, &fill, current_context()));
    CUgraphExec exec = instantiate(graph);
    fill.dst = allocate();
    OK(RAW(cuGraphExecMemsetNodeSetParams)(exec, node, &fill, current_context()));
    OK(RAW(cuMemFree)(old));
    OK(RAW(cuGraphLaunch)(exec, first));
    expect_no_report();
    launch(graph);
    expect_report("a fill from cuGraphAddMemsetNode", "device memory", old, "cuMemFree");
}

TEST(a_pointer_that_is_stale_or_wild_at_the_launch_is_not_reported)
{
    CUdeviceptr address = allocate();
    OK(RAW(cuMemFree)(address));
    gate_close(&gate, first);
    run_kernel(address, first);
    run_kernel(8, first);
    expect_no_report();
}

TEST(pool_memory_is_lost_to_its_next_owners_unordered_work, .repeat = LENGTH(works))
{
    CUdeviceptr address = allocate_on(first);
    gate_close(&gate, first);
    fill(address, first);
    OK(RAW(cuMemFreeAsync)(address, first));
    EXPECT_EQ(allocate_on(first), address);
    works[_i].submit(address, second);
    OK(RAW(cuStreamSynchronize)(second));
    expect_report("a fill", "pool memory", address, "cuMemFreeAsync, and other work has used it");
}

TEST(pool_memory_lasts_until_its_free_runs)
{
    CUdeviceptr address = allocate_on(first);
    gate_close(&gate, first);
    gate_close(&other_gate, second);
    fill(address, first);
    OK(RAW(cuMemFreeAsync)(address, second));
    gate_open(&gate);
    OK(RAW(cuStreamSynchronize)(first));
    expect_no_report();
}

TEST(a_graphs_own_memory_is_new_at_each_launch)
{
    begin();
    CUdeviceptr address = allocate_on(first);
    run_kernel(address, first);
    CUgraphExec allocates = instantiate(end());
    OK(RAW(cuGraphLaunch)(allocates, first));
    begin();
    fill(address, first);
    CUgraphExec uses = instantiate(end());
    gate_close(&gate, first);
    for (int i = 0; i < 2; i++) {
        OK(RAW(cuMemFreeAsync)(address, first));
        OK(RAW(cuGraphLaunch)(allocates, first));
        OK(RAW(cuGraphLaunch)(uses, first));
    }
    expect_no_report();
    OK(RAW(cuMemFree)(address));
    OK(RAW(cuGraphLaunch)(uses, first));
    expect_report("a fill", "graph memory", address, "cuMemFree");
}

TEST(a_graph_may_free_its_own_memory)
{
    begin();
    for (int i = 0; i < 2; i++) {
        CUdeviceptr address = allocate_on(first);
        fill(address, first);
        OK(RAW(cuMemFreeAsync)(address, first));
    }
    CUgraphExec exec = instantiate(end());
    for (int i = 0; i < 3; i++)
        OK(RAW(cuGraphLaunch)(exec, first));
    expect_no_report();
}

TEST(unregistered_memory_is_reported)
{
    static char bytes[SIZE];
    OK(RAW(cuMemHostRegister)(bytes, sizeof bytes, 0));
    begin();
    copy_from((uintptr_t)bytes, first);
    CUgraph graph = end();
    OK(RAW(cuMemHostUnregister)(bytes));
    launch(graph);
    expect_report("a copy", "registered memory", (uintptr_t)bytes, "cuMemHostUnregister");
}

TEST(the_second_mapping_of_a_span_is_reported)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical;
    CUdeviceptr range;
    OK(RAW(cuMemAddressReserve)(&range, 2 * (size_t)GRANULE, 0, 0, 0));
    OK(RAW(cuMemCreate)(&physical, GRANULE, &properties, 0));
    OK(RAW(cuMemMap)(range, GRANULE, 0, physical, 0));
    OK(RAW(cuMemMap)(range + GRANULE, GRANULE, 0, physical, 0));
    OK(RAW(cuMemSetAccess)(range, 2 * (size_t)GRANULE, &access, 1));
    gate_close(&gate, first);
    fill(range + GRANULE - 4, first);
    OK(RAW(cuMemUnmap)(range + GRANULE, GRANULE));
    expect_report("a fill", "mapped memory", range + GRANULE, "cuMemUnmap");
}

TEST(a_destroyed_array_is_reported)
{
    static char bytes[8];
    CUarray array;
    OK(RAW(cuArrayCreate)(&array, &(CUDA_ARRAY_DESCRIPTOR){16, 0, CU_AD_FORMAT_FLOAT, 1}));
    begin();
    OK(RAW(cuMemcpyHtoAAsync)(array, 0, bytes, sizeof bytes, first));
    CUgraph graph = end();
    OK(RAW(cuArrayDestroy)(array));
    launch(graph);
    expect_report("a copy", "array", (uintptr_t)array, "cuArrayDestroy");
}

TEST(an_unloaded_module_is_reported_though_another_has_its_handle)
{
    CUmodule next;
    begin();
    run_kernel(0, first);
    CUgraph graph = end();
    OK(RAW(cuModuleUnload)(module));
    OK(RAW(cuModuleLoadData)(&next, ptx));
    EXPECT_EQ(next, module);
    launch(graph);
    expect_report("kernel wide", "module", (uintptr_t)module, "cuModuleUnload");
}

TEST(an_unloaded_library_is_reported)
{
    CUlibrary library;
    CUkernel kernel;
    OK(RAW(cuLibraryLoadData)(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(RAW(cuLibraryGetKernel)(&kernel, library, "wide"));
    wide = (CUfunction)kernel;
    begin();
    run_kernel(0, first);
    CUgraph graph = end();
    OK(RAW(cuLibraryUnload)(library));
    launch(graph);
    expect_report("kernel wide", "library", (uintptr_t)library, "cuLibraryUnload");
}

static int read_last_word(const cushim_sim_launch *launch, void *last)
{
    uint64_t size;
    const uint64_t *all = sim->parameters(&size);
    EXPECT(size == WORDS * sizeof *all && launch->parameter_bytes == sizeof launch->parameters);
    *(uint64_t *)last = all[WORDS - 1];
    return 0;
}

TEST(a_stand_in_can_read_all_of_its_parameters)
{
    uint64_t last = 0;
    sim->set_kernel("wide", read_last_word, &last);
    run_kernel(100, first);
    finish_work();
    EXPECT_EQ(last, 117);
    EXPECT_EQ(sim->parameters(NULL), NULL);
}
