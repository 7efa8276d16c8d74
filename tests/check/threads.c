/* Check mode's own books under many threads, with the driver reusing handles across them. */
#include "reports.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 8, ROUNDS = 150 };

static CUcontext primary;
static CUfunction fill, poke;
static CUstream dead_stream;
static struct latch ready;

static void *start_thread(void *work)
{
    ck_cu(cushim_cuCtxSetCurrent(primary));
    latch_add(&ready);
    latch_wait(&ready, THREADS);
    (*(void (**)(void))work)();
    return NULL;
}

static void run_on_all_threads(void (*work)(void))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, start_thread, (void *)&work), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void use_objects_once(int round)
{
    CUstream stream;
    CUevent event;
    CUdeviceptr memory, pooled;
    cushim_ref ref;
    uint32_t value = 7, count = 32;
    ck_cu(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    ck_cu(cushim_cuEventCreate_owned(&event, 0, &ref));
    ck_cu(cushim_cuMemAlloc(&memory, (size_t)512 << round % 6));
    ck_cu(cushim_cuMemAllocAsync(&pooled, (size_t)512 << round % 5, stream));
    ck_cu(cushim_cuLaunchKernel(fill, 1, 1, 1, count, 1, 1, 0, stream,
                                (void *[]){&memory, &value, &count}, NULL));
    ck_cu(cushim_cuMemcpyDtoDAsync(pooled + 256, memory + 64, 64, stream));
    ck_cu(cushim_cuMemFreeAsync(pooled, stream));
    ck_cu(cushim_cuEventRecord(event, stream));
    ck_cu(round % 8 ? cushim_cuStreamSynchronize(stream) : cushim_cuCtxSynchronize());
    ck_cu(cushim_cuMemFree(memory));
    ck_cu(cushim_cuStreamDestroy(stream));
    ck_assert_int_eq(round % 2 ? cushim_release(ref) : cushim_release_later(ref), CUSHIM_OK);
}

/* The children of a context are buried after the driver has freed them, by when other threads may
 * have been given their handles. */
static void end_a_context_with_children(void)
{
    CUcontext context;
    CUstream stream;
    CUdeviceptr memory;
#if CUDA_VERSION >= 13000
    ck_cu(cushim_cuCtxCreate(&context, NULL, 0, 0));
#else
    ck_cu(cushim_cuCtxCreate(&context, 0, 0));
#endif
    ck_cu(cushim_cuStreamCreate(&stream, 0));
    ck_cu(cushim_cuMemAlloc(&memory, 512));
    ck_cu(cushim_cuCtxDestroy(context));
}

static void work_correctly(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        use_objects_once(round);
        if (round % (simulator() ? 4 : ROUNDS) == 0) /* a real context is slow to make */
            end_a_context_with_children();
    }
}

START_TEST(correct_threads_get_no_report)
{
    primary = start_checking(_i ? "sync" : "1");
    fill = test_kernel("fill");
    run_on_all_threads(work_correctly);
    ck_assert_int_eq(cushim_flush(-1), CUSHIM_OK);
    ck_assert_msg(report_count() == 0, "%s", latest_report());
}

static void use_dead_stream(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        ck_cu_is(cushim_cuStreamQuery(dead_stream), CUDA_ERROR_INVALID_HANDLE);
        ck_assert_ptr_nonnull(strstr(cushim_last_error(), "a destroyed stream"));
    }
}

START_TEST(each_thread_is_refused_and_reported_once)
{
    primary = start_checking("1");
    ck_cu(cushim_cuStreamCreate(&dead_stream, 0));
    ck_cu(cushim_cuStreamDestroy(dead_stream));
    run_on_all_threads(use_dead_stream);
    ck_assert_int_eq(report_count(), THREADS);
}

static void meet_fault(void)
{
    CUdeviceptr wild = 8;
    cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&wild}, NULL);
    ck_cu_is(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    ck_assert_ptr_nonnull(strstr(cushim_last_error(), "\n  cuLaunchKernel"));
}

START_TEST(threads_that_meet_one_fault_share_one_report)
{
    primary = start_checking(_i ? "sync" : "1");
    poke = test_kernel("poke");
    run_on_all_threads(meet_fault);
    ck_assert_int_eq(report_count(), 1);
}

static CUcontext doomed;

static void *destroy_doomed(void *unused)
{
    ck_cu(cushim_cuCtxDestroy(doomed));
    return unused;
}

START_TEST(a_handle_reused_before_its_burial_is_accepted)
{
    CUstream old, reused;
    pthread_t thread;
    if (!simulator())
        skip("only the simulator can hold a call");
    start_checking("1");
#if CUDA_VERSION >= 13000
    ck_cu(cushim_cuCtxCreate(&doomed, NULL, 0, 0));
#else
    ck_cu(cushim_cuCtxCreate(&doomed, 0, 0));
#endif
    ck_cu(cushim_cuStreamCreate(&old, 0));
    ck_cu(cushim_cuCtxPopCurrent(NULL));
    int hold = simulator()->hold("cuCtxDestroy", 1, CUSHIM_SIM_AFTER);
    ck_assert_int_eq(pthread_create(&thread, NULL, destroy_doomed, NULL), 0);
    ck_assert_int_eq(simulator()->wait_held(hold, -1), 1);
    ck_cu(cushim_cuStreamCreate(&reused, 0));
    ck_assert_ptr_eq(reused, old);
    simulator()->resume(hold);
    pthread_join(thread, NULL);
    ck_cu(cushim_cuStreamSynchronize(reused));
    ck_cu(cushim_cuStreamDestroy(reused));
    ck_assert_int_eq(report_count(), 0);
}

TCase *thread_tests(void)
{
    TCase *tests = tcase_create("threads");
    tcase_add_loop_test(tests, correct_threads_get_no_report, 0, 2);
    tcase_add_test(tests, each_thread_is_refused_and_reported_once);
    tcase_add_loop_test(tests, threads_that_meet_one_fault_share_one_report, 0, 2);
    tcase_add_test(tests, a_handle_reused_before_its_burial_is_accepted);
    return tests;
}
