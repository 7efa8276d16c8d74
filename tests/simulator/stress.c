#include "heap.h"
#include "simulator.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 64 };

static void run_threads(void *(*function)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(function, (void *)i);
    meanwhile();
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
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
        OK(RAW(cuStreamCreate)(&stream, round % 2));
        OK(RAW(cuMemAllocHost)((void **)&pinned, sizeof *pinned));
        OK(RAW(cuMemAllocAsync)(&device, sizeof value, stream));
        OK(RAW(cuMemcpyHtoDAsync)(device, &value, sizeof value, stream));
        OK(RAW(cuMemcpyDtoHAsync)(pinned, device, sizeof value, stream));
        OK(RAW(cuMemFreeAsync)(device, stream));
        OK(RAW(cuLaunchHostFunc)(stream, add_one, pinned));
        OK(RAW(cuStreamSynchronize)(stream));
        EXPECT_EQ(*pinned == value + 1, true);
        OK(RAW(cuMemFreeHost)(pinned));
        OK(RAW(cuStreamDestroy)(stream));
    }
    return NULL;
}

/* Looked up beforehand: the loader's lock may be held as the process forks. */
static __typeof__(&cuMemAlloc) allocate;

static void try_in_child(void)
{
    CUresult status = allocate(&(CUdeviceptr){0}, 16);
    _exit(status == CUDA_ERROR_NOT_INITIALIZED && sim->calls("cuMemAlloc") == 1 ? 42 : 1);
}

static void fork_repeatedly(void)
{
    for (int i = 0; i < 5; i++)
        EXPECT_EQ(run_in_child(try_in_child), 42);
}

TEST(many_threads_copy_the_right_bytes_while_the_process_forks)
{
    use_primary_context();
    allocate = RAW(cuMemAlloc);
    run_threads(copy_and_verify, fork_repeatedly);
    cushim_sim_counts counts = counts_of(CUSHIM_SIM_ANY_KIND);
    EXPECT(counts.live == 1 && counts.invalid_frees == 0 && counts.freed == 3 * 20 * THREADS);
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
        OK(add(ignore_log, NULL, &handle));
        OK(drop(handle));
    }
    return unused;
}

static void log_repeatedly(void)
{
    for (int i = 0; i < 1000; i++)
        sim->raise_log(CU_LOG_LEVEL_ERROR, "again");
}

/* Under a sanitizer malloc's own figures stay at 0, and its leak check takes over. */
TEST(a_million_registrations_leave_memory_flat)
{
    const char *fewer = getenv("CUSHIM_TEST_REGISTRATIONS");
    if (fewer)
        registrations = strtol(fewer, NULL, 10) / THREADS;
    size_t before = malloc_in_use();
    run_threads(register_repeatedly, log_repeatedly);
    size_t after = malloc_in_use();
    EXPECT_EQ(counts_of(CUSHIM_SIM_LOG_CALLBACK).freed, registrations * THREADS);
    EXPECT_LT(after, before + (1 << 20));
}
#endif
