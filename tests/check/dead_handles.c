/* A handle that cushim saw destroyed is refused before the driver can crash on it. */
#include "reports.h"

#ifndef _WIN32
#include <sys/mman.h>
#endif

#include <string.h>

static CUcontext context;
static CUstream stream;
static CUdeviceptr memory;

static void create_context(void)
{
    OK(any_context_create(&context, NULL));
}

static void destroy_context(void)
{
    OK(cushim_cuCtxDestroy(context));
}

static void destroy_stream(void)
{
    OK(cushim_cuStreamDestroy(stream));
}

static void free_memory(void)
{
    OK(cushim_cuMemFree(memory));
}

static void count_call(void *count)
{
    ++*(int *)count;
}

TEST(restoring_a_dead_context_is_refused)
{
    CUcontext primary = start_checking("1"), saved;
    create_context();
    unsigned destroyer = run_on_another_thread(destroy_context);

    OK(cushim_cuCtxGetCurrent(&saved));
    EXPECT_EQ(saved, context);
    OK(cushim_cuCtxSetCurrent(primary));
    EXPECT_EQ(cushim_cuCtxSetCurrent(saved), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    expect_text("cuCtxSetCurrent refused");
    expect_text("a destroyed context, created by cuCtxCreate");
    expect_text(" on thread %u and destroyed", this_thread());
    expect_text("destroyed by cuCtxDestroy on thread %u", destroyer);
    EXPECT_STR(cushim_last_error(), latest_report());
    EXPECT_EQ(cushim_cuCtxPushCurrent(saved), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EXPECT_EQ(cushim_cuCtxDestroy(saved), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

TEST(a_dead_stream_is_refused_in_every_form)
{
    start_checking("1");
    CUfunction poke = test_kernel("poke");
    OK(cushim_cuStreamCreate(&stream, 0));
    unsigned destroyer = run_on_another_thread(destroy_stream);

    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
    expect_text("hStream %#llx is a destroyed stream, created by cuStreamCreate",
                (unsigned long long)stream);
    expect_text("destroyed by cuStreamDestroy on thread %u", destroyer);

    int drops = 0;
    cushim_ref ref;
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = stream};
    EXPECT_EQ(cushim_cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(cushim_cuMemAllocAsync_owned(&memory, 16, stream, &ref), CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL),
              CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(cushim_cuLaunchKernelEx(&config, poke, (void *[]){&memory}, NULL),
              CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(cushim_cuLaunchHostFunc_closure(stream, count_call, &drops, NULL, count_call, &ref),
              CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(drops, 1);
    EXPECT_EQ(report_count(), 6);
}

TEST(a_released_event_is_refused)
{
    CUevent event;
    cushim_ref ref;
    start_checking("1");
    OK(cushim_cuEventCreate_owned(&event, 0, &ref));
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_cuEventRecord(event, NULL), CUDA_ERROR_INVALID_HANDLE);
    expect_text("destroyed by cushim_release (cuEventDestroy) on thread %u", this_thread());
}

TEST(a_child_of_a_reset_context_is_refused)
{
    start_checking("1");
    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_cuDevicePrimaryCtxReset(0));
    OK(cushim_cuCtxSetCurrent(use_primary_context()));
    EXPECT_EQ(cushim_cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);
    expect_text("destroyed by the end of its context (cuDevicePrimaryCtxReset)");
}

TEST(freed_memory_is_refused)
{
    start_checking("1");
    OK(cushim_cuMemAlloc(&memory, 4096));
    unsigned destroyer = run_on_another_thread(free_memory);
    EXPECT_EQ(cushim_cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
    expect_text("freed device memory 0x%llx (4096 bytes), created by cuMemAlloc", memory);
    expect_text("destroyed by cuMemFree on thread %u", destroyer);
    EXPECT_EQ(cushim_cuMemsetD8(memory + 100, 0, 1), CUDA_ERROR_INVALID_VALUE);
    expect_text("dstDevice 0x%llx is at offset 100 in freed device memory", memory + 100);
}

TEST(an_empty_copy_is_accepted_at_any_address)
{
    char host = 0;
    start_checking("1");
    OK(cushim_cuMemAlloc(&memory, 4096));
    free_memory();
    EXPECT_EQ(cushim_cuMemcpyHtoD(memory, &host, 0), RAW(cuMemcpyHtoD)(memory, &host, 0));
    EXPECT_EQ(cushim_cuMemsetD32(memory, 0, 0), RAW(cuMemsetD32)(memory, 0, 0));
    EXPECT_EQ(report_count(), 0);
}

TEST(the_wrong_free_is_refused_and_changes_nothing)
{
    void *pinned;
    start_checking("1");
    OK(cushim_cuMemAllocHost(&pinned, 64));
    EXPECT_EQ(cushim_cuMemFree((CUdeviceptr)pinned), CUDA_ERROR_INVALID_VALUE);
    expect_text("\"pinned\", created by cuMemAllocHost");
    expect_text("free it with cuMemFreeHost");
    OK(cushim_cuMemFreeHost(pinned));

    OK(cushim_cuMemAllocAsync(&memory, 64, NULL));
    OK(cushim_cuStreamSynchronize(NULL));
    OK(cushim_cuMemFree(memory));
    EXPECT_EQ(report_count(), 1);
}

TEST(a_reused_handle_is_accepted)
{
    CUmodule module;
    CUlibrary library;
    CUdeviceptr other;
    start_checking("1");
    OK(cushim_cuStreamCreate(&stream, 0));
    destroy_stream();
    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_cuStreamSynchronize(stream));

    OK(cushim_cuMemAlloc(&memory, 4096));
    free_memory();
    OK(RAW(cuMemAlloc)(&other, 4096));
    OK(cushim_cuMemsetD8(other, 0, 4096));
    OK(cushim_cuMemFree(other));

    OK(cushim_cuModuleLoadData(&module, test_ptx()));
    OK(cushim_cuModuleUnload(module));
    OK(cushim_cuLibraryLoadData(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    OK(cushim_cuLibraryGetModule(&module, library));
    OK(cushim_cuModuleGetGlobal(&other, NULL, module, "table"));
    OK(cushim_cuMemsetD8(other, 0, 16));
    EXPECT_EQ(report_count(), 0);
}

static CUgraphExec end_capture(void)
{
    CUgraph graph;
    CUgraphExec exec;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

TEST(memory_that_a_graph_allocates_again_is_accepted)
{
    start_checking("1");
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemAllocAsync(&memory, 4096, stream));
    CUgraphExec allocate = end_capture();
    if (sim) /* no driver promises to know the address before the graph has run */
        sim->fail("cuMemGetAddressRange", 0, CUDA_ERROR_NOT_FOUND);
    for (int round = 0; round < 3; round++) {
        OK(cushim_cuGraphLaunch(allocate, stream));
        OK(cushim_cuMemsetD8Async(memory, 0, 4096, stream));
        OK(cushim_cuMemFreeAsync(memory, stream));
        OK(cushim_cuStreamSynchronize(stream));
    }
    EXPECT_EQ(report_count(), 0);
}

TEST(a_failed_destroy_leaves_the_handle_usable)
{
    if (!sim)
        skip("only the simulator can fail a destroy");
    start_checking("1");
    OK(cushim_cuStreamCreate(&stream, 0));
    sim->fail("cuStreamDestroy", 1, CUDA_ERROR_UNKNOWN);
    EXPECT_EQ(cushim_cuStreamDestroy(stream), CUDA_ERROR_UNKNOWN);
    OK(cushim_cuStreamQuery(stream));
    destroy_stream();
    EXPECT_EQ(report_count(), 0);
}

TEST(only_the_latest_dead_are_remembered)
{
    enum { COUNT = 4096 + 1 };
    static CUdeviceptr addresses[COUNT];
    start_checking("1");
    for (int i = 0; i < COUNT; i++)
        OK(cushim_cuMemAlloc(&addresses[i], 16));
    for (int i = 0; i < COUNT; i++)
        OK(cushim_cuMemFree(addresses[i]));
    EXPECT_EQ(cushim_cuMemFree(addresses[1]), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(report_count(), 1);
    EXPECT_EQ(cushim_cuMemFree(addresses[0]), CUDA_ERROR_INVALID_VALUE); /* by the driver */
    EXPECT_EQ(report_count(), 1);
}

TEST(repeats_are_folded_but_still_explained)
{
    start_checking("1");
    OK(cushim_cuStreamCreate(&stream, 0));
    destroy_stream();
    for (int i = 0; i < 100; i++) {
        cushim_clear_error();
        EXPECT_STR(cushim_last_error(), "");
        EXPECT_EQ(cushim_last_library_status(), 0);
        EXPECT_EQ(cushim_cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
        EXPECT(strstr(cushim_last_error(), "a destroyed stream"));
    }
    EXPECT_EQ(report_count(), 1);
}

#if CUDA_VERSION >= 12030
TEST(a_graph_that_went_with_its_failed_capture_is_refused)
{
    CUstream stream;
    CUgraph graph;
    need_symbol("cuStreamBeginCaptureToGraph");
    start_checking("1");
    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0,
                                          CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuStreamDestroy(stream));
    EXPECT_NE(cushim_cuGraphGetNodes(graph, NULL, &(size_t){0}), CUDA_SUCCESS);
    EXPECT_CONTAINS(cushim_last_error(), "the failure of a capture into it");
}
#endif

#ifndef _WIN32
TEST(the_host_s_memory_may_lie_where_the_device_s_did)
{
    enum { SIZE = 4 << 20 };
    CUdeviceptr freed;
    need_simulator("maps over an address that the driver may have kept");
    start_checking("1");
    OK(cushim_cuMemAlloc(&freed, SIZE));
    OK(cushim_cuMemFree(freed));
    EXPECT_EQ(cushim_cuMemcpy(freed, freed + 8, 8), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(report_count(), 1);

    EXPECT_EQ(mmap((void *)(uintptr_t)freed, SIZE, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
              freed);
    cushim_cuMemcpy(freed, freed + 8, 8);
    EXPECT_EQ(sim->calls("cuMemcpy"), 1);
    EXPECT_EQ(report_count(), 1);
}
#endif
