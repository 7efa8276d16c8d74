#include "simulator.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 64 };

static void run_threads(void *(*function)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, function, (void *)i), 0);
    meanwhile();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void add_one(void *counter)
{
    ++*(uint32_t *)counter;
}

static void *copy_and_verify(void *index)
{
    use_primary_context();
    for (uint32_t round = 0; round < 20; round++) {
        CUstream stream;
        CUdeviceptr device;
        uint32_t *pinned, value = round << 16 | (uint32_t)(uintptr_t)index << 8;
        ck_cu(RAW(cuStreamCreate)(&stream, round % 2));
        ck_cu(RAW(cuMemAllocHost)((void **)&pinned, sizeof *pinned));
        ck_cu(RAW(cuMemAllocAsync)(&device, sizeof value, stream));
        ck_cu(RAW(cuMemcpyHtoDAsync)(device, &value, sizeof value, stream));
        ck_cu(RAW(cuMemcpyDtoHAsync)(pinned, device, sizeof value, stream));
        ck_cu(RAW(cuMemFreeAsync)(device, stream));
        ck_cu(RAW(cuLaunchHostFunc)(stream, add_one, pinned));
        ck_cu(RAW(cuStreamSynchronize)(stream));
        ck_cu_is(*pinned == value + 1, true);
        ck_cu(RAW(cuMemFreeHost)(pinned));
        ck_cu(RAW(cuStreamDestroy)(stream));
    }
    return NULL;
}

/* Looked up beforehand: the loader's lock may be held as the process forks. */
static __typeof__(&cuMemAlloc) allocate;
static const cushim_sim_api *sim;

static void try_in_child(void)
{
    CUresult status = allocate(&(CUdeviceptr){0}, 16);
    _exit(status == CUDA_ERROR_NOT_INITIALIZED && sim->calls("cuMemAlloc") == 1 ? 42 : 1);
}

static void fork_repeatedly(void)
{
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(run_in_child(try_in_child), 42);
}

START_TEST(many_threads_copy_the_right_bytes_while_the_process_forks)
{
    use_primary_context();
    allocate = RAW(cuMemAlloc);
    sim = simulator();
    run_threads(copy_and_verify, fork_repeatedly);
    cushim_sim_counts counts = counts_of(CUSHIM_SIM_ANY_KIND);
    ck_assert(counts.live == 1 && counts.invalid_frees == 0 && counts.freed == 3 * 20 * THREADS);
}

#if CUDA_VERSION >= 12090
static long registrations = 1000000 / THREADS; /* by each thread */

static void ignore_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)data, (void)level, (void)message, (void)length;
}

static void *register_repeatedly(void *unused)
{
    __typeof__(&cuLogsRegisterCallback) add = RAW(cuLogsRegisterCallback);
    __typeof__(&cuLogsUnregisterCallback) drop = RAW(cuLogsUnregisterCallback);
    for (long i = 0; i < registrations; i++) {
        CUlogsCallbackHandle handle;
        ck_cu(add(ignore_log, NULL, &handle));
        ck_cu(drop(handle));
    }
    return unused;
}

static void log_repeatedly(void)
{
    for (int i = 0; i < 1000; i++)
        simulator()->raise_log(CU_LOG_LEVEL_ERROR, "again");
}

/* Under a sanitizer malloc's own figures stay at 0, and its leak check takes over. */
START_TEST(a_million_registrations_leave_memory_flat)
{
    const char *fewer = getenv("CUSHIM_TEST_REGISTRATIONS");
    if (fewer)
        registrations = strtol(fewer, NULL, 10) / THREADS;
    struct mallinfo2 before = mallinfo2();
    run_threads(register_repeatedly, log_repeatedly);
    struct mallinfo2 after = mallinfo2();
    ck_assert_uint_eq(counts_of(CUSHIM_SIM_LOG_CALLBACK).freed, registrations * THREADS);
    ck_assert_uint_lt(after.uordblks + after.hblkhd, before.uordblks + before.hblkhd + (1 << 20));
}
#endif

void add_stress_tests(TCase *tests)
{
    tcase_add_test(tests, many_threads_copy_the_right_bytes_while_the_process_forks);
#if CUDA_VERSION >= 12090
    tcase_add_test(tests, a_million_registrations_leave_memory_flat);
#endif
}
