/* The allocation map against std::map with one mutex, each around the null driver's allocate and
 * free. Addresses lie end to end and are dealt out to the threads at random. Half are live. In
 * "pairs" a thread allocates each of the others in turn and frees it again; in "churn" it frees its
 * oldest instead, so no step finds its entry in the cache. */
#include "bench.h"
#include "locked_map.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREAD_LIMIT = 64, ROUNDS = 7, SMALL = 512, LARGE = 1 << 20 };

static const uint64_t FIRST_ADDRESS = 0x7f0000000000;
static const double TRIAL_SECONDS = 0.02;

static struct {
    size_t size;
    bool churns;
    size_t share; /* of each thread's addresses, half are live */
    uint64_t *addresses;
    pthread_barrier_t barrier;
} run;

struct worker {
    _Alignas(64) pthread_t thread;
    const uint64_t *addresses;
    size_t oldest[2]; /* the baseline's, then cushim's */
    double rates[ROUNDS][2];
};

static inline void allocate(bool shim, uint64_t address)
{
    CUdeviceptr pointer = address;
    MUST(shim ? cushim_cuMemAlloc(&pointer, run.size) : cuMemAlloc(&pointer, run.size));
    if (!shim)
        locked_map_insert(pointer, run.size);
}

static inline void release(bool shim, uint64_t address)
{
    if (!shim)
        locked_map_erase(address);
    MUST(shim ? cushim_cuMemFree(address) : cuMemFree(address));
}

static size_t after(size_t index)
{
    return index + 1 == run.share ? 0 : index + 1;
}

/* Returns steps per second. */
static double run_trial(bool shim, const uint64_t *addresses, size_t *oldest)
{
    size_t old = *oldest, fresh = (old + run.share / 2) % run.share, steps = 0;
    double start = seconds_now(), elapsed;
    do {
        for (int i = 0; i < 256; i++, steps++) {
            allocate(shim, addresses[fresh]);
            release(shim, addresses[run.churns ? old : fresh]);
            old = run.churns ? after(old) : old;
            fresh = after(fresh) == old ? run.share / 2 : after(fresh);
        }
        elapsed = seconds_now() - start;
    } while (elapsed < TRIAL_SECONDS);
    *oldest = old;
    return (double)steps / elapsed;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int round = 0; round < ROUNDS; round++) {
        for (int shim = 0; shim < 2; shim++) {
            pthread_barrier_wait(&run.barrier);
            worker->rates[round][shim] = run_trial(shim, worker->addresses, &worker->oldest[shim]);
        }
    }
    return NULL;
}

static void for_each_live(const struct worker *worker, void (*act)(bool, uint64_t))
{
    for (int shim = 0; shim < 2; shim++)
        for (size_t i = 0; i < run.share / 2; i++)
            act(shim, worker->addresses[(worker->oldest[shim] + i) % run.share]);
}

static void deal_addresses(size_t count)
{
    run.addresses = malloc(count * sizeof *run.addresses);
    if (!run.addresses)
        abort();
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        size_t other = (state >> 33) % (i + 1);
        run.addresses[i] = other == i ? 0 : run.addresses[other];
        run.addresses[other] = FIRST_ADDRESS + i * run.size;
    }
}

/* Nanoseconds per pair, over all threads together. */
static struct pair measure(size_t live, size_t size, size_t threads)
{
    static struct worker workers[THREAD_LIMIT];
    run.size = size;
    run.share = 2 * ((live + threads - 1) / threads);
    deal_addresses(run.share * threads);
    pthread_barrier_init(&run.barrier, NULL, threads);
    for (size_t i = 0; i < threads; i++) {
        workers[i] = (struct worker){.addresses = run.addresses + i * run.share};
        for_each_live(&workers[i], allocate);
    }
    for (size_t i = 0; i < threads; i++)
        MUST(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    for (size_t i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < threads; i++)
        for_each_live(&workers[i], release);
    pthread_barrier_destroy(&run.barrier);
    free(run.addresses);

    double best[2] = {0, 0};
    for (int round = 0; round < ROUNDS; round++) {
        for (int shim = 0; shim < 2; shim++) {
            double rate = 0;
            for (size_t i = 0; i < threads; i++)
                rate += workers[i].rates[round][shim];
            best[shim] = rate > best[shim] ? rate : best[shim];
        }
    }
    return (struct pair){1e9 / best[0], 1e9 / best[1]};
}

/* Large allocations have a second index entry, so they are the dearer case. */
static void measure_memory(void)
{
    enum { COUNT = 1000000 };
    run.size = LARGE;
    size_t before = resident_bytes();
    for (size_t i = 0; i < COUNT; i++)
        allocate(true, FIRST_ADDRESS + i * run.size);
    report("map: memory per live object", "", (double)(resident_bytes() - before) / COUNT, " B",
           AT_MOST, 160);
    for (size_t i = 0; i < COUNT; i++)
        release(true, FIRST_ADDRESS + i * run.size);
}

static void compare(size_t live, size_t size, size_t threads, bool churns)
{
    char label[96];
    snprintf(label, sizeof label, "map %s: %zu live of %zu B, %zu thread%s",
             churns ? "churn" : "pairs", live, size, threads, threads == 1 ? "" : "s");
    run.churns = churns;
    double target = threads == 1 ? 2 : threads == 16 ? 40 : NO_TARGET;
    report_ratio(label, measure(live, size, threads), AT_LEAST, target);
}

int main(void)
{
    MUST(cushim_cuda_load("libbench_null_driver.so")); /* linked, so already loaded */
    size_t cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN), most = cores < 16 ? cores : 16;
    measure_memory();
    for (size_t live = 1000; live <= 1000000; live *= 1000) {
        for (size_t threads = 1; threads <= most; threads *= 2)
            compare(live, SMALL, threads, false);
        for (size_t threads = 1; threads <= most; threads *= 16) {
            compare(live, LARGE, threads, false);
            compare(live, SMALL, threads, true);
        }
    }
    if (cores < 16)
        printf("map: the target for 16 threads needs 16 cores, and there are %zu\n", cores);
    return 0;
}
