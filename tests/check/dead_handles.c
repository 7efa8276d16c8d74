/* A handle that cushim saw destroyed is refused before the driver can crash on it. */
#include "reports.h"

#include <string.h>

static CUcontext context;
static CUstream stream;
static CUdeviceptr memory;

static void create_context(void)
{
#if CUDA_VERSION >= 13000
    ck_cu(cushim_cuCtxCreate(&context, NULL, 0, 0));
#else
    ck_cu(cushim_cuCtxCreate(&context, 0, 0));
#endif
}

static void destroy_context(void)
{
    ck_cu(cushim_cuCtxDestroy(context));
}

static void destroy_stream(void)
{
    ck_cu(cushim_cuStreamDestroy(stream));
}

static void free_memory(void)
{
    ck_cu(cushim_cuMemFree(memory));
}

static void count_call(void *count)
{
    ++*(int *)count;
}

START_TEST(restoring_a_dead_context_is_refused)
{
    CUcontext primary = start_checking("1"), saved;
    create_context();
    unsigned destroyer = run_on_another_thread(destroy_context);

    ck_cu(cushim_cuCtxGetCurrent(&saved));
    ck_assert_ptr_eq(saved, context);
    ck_cu(cushim_cuCtxSetCurrent(primary));
    ck_cu_is(cushim_cuCtxSetCurrent(saved), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    expect_text("cuCtxSetCurrent refused");
    expect_text("a destroyed context, created by cuCtxCreate on thread %u", this_thread());
    expect_text("destroyed by cuCtxDestroy on thread %u", destroyer);
    ck_assert_str_eq(cushim_last_error(), latest_report());
    ck_cu_is(cushim_cuCtxPushCurrent(saved), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    ck_cu_is(cushim_cuCtxDestroy(saved), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

START_TEST(a_dead_stream_is_refused_in_every_form)
{
    start_checking("1");
    CUfunction poke = test_kernel("poke");
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    unsigned destroyer = run_on_another_thread(destroy_stream);

    ck_cu_is(cushim_cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
    expect_text("hStream %p is a destroyed stream, created by cuStreamCreate", (void *)stream);
    expect_text("destroyed by cuStreamDestroy on thread %u", destroyer);

    int drops = 0;
    cushim_ref ref;
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = stream};
    ck_cu_is(cushim_cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);
    ck_cu_is(cushim_cuMemAllocAsync_owned(&memory, 16, stream, &ref), CUDA_ERROR_INVALID_HANDLE);
    ck_cu_is(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL),
             CUDA_ERROR_INVALID_HANDLE);
    ck_cu_is(cushim_cuLaunchKernelEx(&config, poke, (void *[]){&memory}, NULL),
             CUDA_ERROR_INVALID_HANDLE);
    ck_cu_is(cushim_cuLaunchHostFunc_closure(stream, count_call, &drops, NULL, count_call, &ref),
             CUDA_ERROR_INVALID_HANDLE);
    ck_assert_int_eq(drops, 1);
    ck_assert_int_eq(report_count(), 6);
}

START_TEST(a_released_event_is_refused)
{
    CUevent event;
    cushim_ref ref;
    start_checking("1");
    ck_cu(cushim_cuEventCreate_owned(&event, 0, &ref));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_OK);
    ck_cu_is(cushim_cuEventRecord(event, NULL), CUDA_ERROR_INVALID_HANDLE);
    expect_text("destroyed by cushim_release (cuEventDestroy) on thread %u", this_thread());
}

START_TEST(a_child_of_a_reset_context_is_refused)
{
    start_checking("1");
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    ck_cu(cushim_cuDevicePrimaryCtxReset(0));
    ck_cu(cushim_cuCtxSetCurrent(use_primary_context()));
    ck_cu_is(cushim_cuStreamDestroy(stream), CUDA_ERROR_INVALID_HANDLE);
    expect_text("destroyed by the end of its context (cuDevicePrimaryCtxReset)");
}

START_TEST(freed_memory_is_refused)
{
    start_checking("1");
    ck_cu(cushim_cuMemAlloc(&memory, 4096));
    unsigned destroyer = run_on_another_thread(free_memory);
    ck_cu_is(cushim_cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
    expect_text("freed device memory 0x%llx (4096 bytes), created by cuMemAlloc", memory);
    expect_text("destroyed by cuMemFree on thread %u", destroyer);
    ck_cu_is(cushim_cuMemsetD8(memory + 100, 0, 1), CUDA_ERROR_INVALID_VALUE);
    expect_text("dstDevice 0x%llx is at offset 100 in freed device memory", memory + 100);
}

START_TEST(an_empty_copy_is_accepted_at_any_address)
{
    char host = 0;
    start_checking("1");
    ck_cu(cushim_cuMemAlloc(&memory, 4096));
    free_memory();
    ck_cu_is(cushim_cuMemcpyHtoD(memory, &host, 0), RAW(cuMemcpyHtoD)(memory, &host, 0));
    ck_cu_is(cushim_cuMemsetD32(memory, 0, 0), RAW(cuMemsetD32)(memory, 0, 0));
    ck_assert_int_eq(report_count(), 0);
}

START_TEST(the_wrong_free_is_refused_and_changes_nothing)
{
    void *pinned;
    start_checking("1");
    ck_cu(cushim_cuMemAllocHost(&pinned, 64));
    ck_cu_is(cushim_cuMemFree((CUdeviceptr)pinned), CUDA_ERROR_INVALID_VALUE);
    expect_text("\"pinned\", created by cuMemAllocHost");
    expect_text("free it with cuMemFreeHost");
    ck_cu(cushim_cuMemFreeHost(pinned));

    ck_cu(cushim_cuMemAllocAsync(&memory, 64, NULL));
    ck_cu(cushim_cuStreamSynchronize(NULL));
    ck_cu(cushim_cuMemFree(memory));
    ck_assert_int_eq(report_count(), 1);
}

START_TEST(a_reused_handle_is_accepted)
{
    CUmodule module;
    CUlibrary library;
    CUdeviceptr other;
    start_checking("1");
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    destroy_stream();
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    ck_cu(cushim_cuStreamSynchronize(stream));

    ck_cu(cushim_cuMemAlloc(&memory, 4096));
    free_memory();
    ck_cu(RAW(cuMemAlloc)(&other, 4096));
    ck_cu(cushim_cuMemsetD8(other, 0, 4096));
    ck_cu(cushim_cuMemFree(other));

    ck_cu(cushim_cuModuleLoadData(&module, test_ptx()));
    ck_cu(cushim_cuModuleUnload(module));
    ck_cu(cushim_cuLibraryLoadData(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    ck_cu(cushim_cuLibraryGetModule(&module, library));
    ck_cu(cushim_cuModuleGetGlobal(&other, NULL, module, "table"));
    ck_cu(cushim_cuMemsetD8(other, 0, 16));
    ck_assert_int_eq(report_count(), 0);
}

static CUgraphExec end_capture(void)
{
    CUgraph graph;
    CUgraphExec exec;
    ck_cu(cushim_cuStreamEndCapture(stream, &graph));
    ck_cu(cushim_cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

START_TEST(memory_that_a_graph_allocates_again_is_accepted)
{
    start_checking("1");
    ck_cu(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    ck_cu(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ck_cu(cushim_cuMemAllocAsync(&memory, 4096, stream));
    CUgraphExec allocate = end_capture();
    if (simulator()) /* no driver promises to know the address before the graph has run */
        simulator()->fail("cuMemGetAddressRange", 0, CUDA_ERROR_NOT_FOUND);
    for (int round = 0; round < 3; round++) {
        ck_cu(cushim_cuGraphLaunch(allocate, stream));
        ck_cu(cushim_cuMemsetD8Async(memory, 0, 4096, stream));
        ck_cu(cushim_cuMemFreeAsync(memory, stream));
        ck_cu(cushim_cuStreamSynchronize(stream));
    }
    ck_assert_int_eq(report_count(), 0);
}

START_TEST(a_failed_destroy_leaves_the_handle_usable)
{
    if (!simulator())
        skip("only the simulator can fail a destroy");
    start_checking("1");
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    simulator()->fail("cuStreamDestroy", 1, CUDA_ERROR_UNKNOWN);
    ck_cu_is(cushim_cuStreamDestroy(stream), CUDA_ERROR_UNKNOWN);
    ck_cu(cushim_cuStreamQuery(stream));
    destroy_stream();
    ck_assert_int_eq(report_count(), 0);
}

START_TEST(only_the_latest_dead_are_remembered)
{
    enum { COUNT = 4096 + 1 };
    static CUdeviceptr addresses[COUNT];
    start_checking("1");
    for (int i = 0; i < COUNT; i++)
        ck_cu(cushim_cuMemAlloc(&addresses[i], 16));
    for (int i = 0; i < COUNT; i++)
        ck_cu(cushim_cuMemFree(addresses[i]));
    ck_cu_is(cushim_cuMemFree(addresses[1]), CUDA_ERROR_INVALID_VALUE);
    ck_assert_int_eq(report_count(), 1);
    ck_cu_is(cushim_cuMemFree(addresses[0]), CUDA_ERROR_INVALID_VALUE); /* by the driver */
    ck_assert_int_eq(report_count(), 1);
}

START_TEST(repeats_are_folded_but_still_explained)
{
    start_checking("1");
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    destroy_stream();
    for (int i = 0; i < 100; i++) {
        cushim_clear_error();
        ck_assert_str_eq(cushim_last_error(), "");
        ck_assert_int_eq(cushim_last_library_status(), 0);
        ck_cu_is(cushim_cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
        ck_assert_ptr_nonnull(strstr(cushim_last_error(), "a destroyed stream"));
    }
    ck_assert_int_eq(report_count(), 1);
}

TCase *dead_handle_tests(void)
{
    TCase *tests = tcase_create("dead handles");
    tcase_add_test(tests, restoring_a_dead_context_is_refused);
    tcase_add_test(tests, a_dead_stream_is_refused_in_every_form);
    tcase_add_test(tests, a_released_event_is_refused);
    tcase_add_test(tests, a_child_of_a_reset_context_is_refused);
    tcase_add_test(tests, freed_memory_is_refused);
    tcase_add_test(tests, an_empty_copy_is_accepted_at_any_address);
    tcase_add_test(tests, the_wrong_free_is_refused_and_changes_nothing);
    tcase_add_test(tests, a_reused_handle_is_accepted);
    tcase_add_test(tests, memory_that_a_graph_allocates_again_is_accepted);
    tcase_add_test(tests, a_failed_destroy_leaves_the_handle_usable);
    tcase_add_test(tests, only_the_latest_dead_are_remembered);
    tcase_add_test(tests, repeats_are_folded_but_still_explained);
    return tests;
}
