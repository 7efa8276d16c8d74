#include "torture.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { THREAD_LIMIT = 1024, WATCHDOG_SECONDS = 90, BENCH_OPERATIONS = 6 };
/* Tables and queues keep the size of their worst moment, which takes some seconds to come. */
enum { HEAP_SLACK_PER_THREAD = 512 << 10, HEAP_SLACK = 4 << 20, CLIENT_SIZE = 320 };

struct round this_round;

static const struct operation {
    unsigned weight;
    void (*on_bench)(const struct bench *);
    void (*anywhere)(void);
} operations[] = {
    {120, .on_bench = make_memory},
    {120, .on_bench = make_pool_memory},
    {50, .on_bench = make_stream},
    {80, .on_bench = make_other},
    {4, .on_bench = make_green_family},
    {120, .on_bench = read_memory},
    {30, .on_bench = copy_from_released_buffer},
    {40, .on_bench = read_kept_memory},
    {60, .on_bench = finalize_busy_memory},
    {40, .on_bench = keep_data},
    {50, .on_bench = make_graph_of_a_kernel},
    {40, .on_bench = allocate_under_pressure},
    {50, .on_bench = allocate_and_free},
    {30, .on_bench = disown_and_free},
    {100, .on_bench = queue_host_function},
    {30, .on_bench = capture_graph},
    {10, .on_bench = abandon_capture},
    {10, .on_bench = start_and_end_thread},
    {30, .on_bench = build_graph},
    {40, .on_bench = launch_exec},
    {20, .on_bench = register_log_callback},
    {10, .on_bench = register_notification},
    {200, .anywhere = release_any},
    {150, .anywhere = enter_any},
    {80, .anywhere = depend_any},
    {20, .anywhere = look_around},
    {60, .anywhere = flush_briefly},
    {40, .anywhere = provoke_callbacks},
    {150, .anywhere = dispatch_any},
    {8, .anywhere = replace_client},
    {10, .anywhere = end_context},
#ifndef _WIN32
    {1, .anywhere = fork_and_check},
#endif
};

static const char *const failing_calls[] = {
    "cuMemAlloc",
    "cuMemAllocAsync",
    "cuMemAllocHost",
    "cuStreamCreate",
    "cuEventCreate",
    "cuModuleLoadData",
    "cuGraphCreate",
    "cuGraphInstantiateWithFlags",
    "cuCtxCreate",
    "cuDevicePrimaryCtxReset",
    "cuLaunchHostFunc",
    "cuStreamAddCallback",
    "cuGraphLaunch",
    "cuStreamBeginCapture",
    "cuGraphAddHostNode",
    "cuGraphHostNodeSetParams",
    "cuLogsRegisterCallback",
    "cuDeviceRegisterAsyncNotification",
};

static const char *const failing_user_objects[] = {"cuUserObjectCreate", "cuGraphRetainUserObject"};

/* Of objects that the end of their context reclaims. */
static const char *const failing_destroys[] = {"cuMemFreeHost", "cuStreamDestroy", "cuEventDestroy",
                                               "cuModuleUnload"};

static atomic_bool stop;
static _Atomic uint64_t operations_done;

static const struct operation *random_operation(void)
{
    unsigned total = 0;
    for (size_t i = 0; i < LENGTH(operations); i++)
        total += operations[i].weight;
    const struct operation *operation = operations;
    for (unsigned rest = random_below(total); rest >= operation->weight; operation++)
        rest -= operation->weight;
    return operation;
}

static void run_on_bench(const struct operation *operation)
{
    struct bench bench = {.arena = &arenas[random_below(ARENAS)]};
    cushim_scope scope;
    cushim_ref stream;
    pthread_rwlock_rdlock(&bench.arena->lock);
    EXPECT(cushim_enter(bench.arena->context, 0, &scope) == CUSHIM_OK);
    INSIST(cushim_cuStreamCreate_owned(&bench.stream, CU_STREAM_NON_BLOCKING, &stream));
    for (int i = 0; i < BENCH_OPERATIONS && operation->on_bench; i++) {
        operation->on_bench(&bench);
        operations_done++;
        operation = random_operation();
    }
    release_somehow(stream);
    cushim_leave(&scope);
    pthread_rwlock_unlock(&bench.arena->lock);
}

static void *torment(void *seed)
{
    seed_this_thread((uintptr_t)seed);
    /* This thread's own allocations must not break the captures of the others. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    INSIST(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    while (!stop) {
        const struct operation *operation = random_operation();
        if (operation->on_bench) {
            run_on_bench(operation);
        } else {
            operation->anywhere();
            operations_done++;
        }
        CUcontext current;
        INSIST(cushim_cuCtxGetCurrent(&current));
        EXPECT(current == NULL);
    }
    return NULL;
}

static void inject(const char *const *functions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sim->fail_randomly(functions[i], random_below(UINT32_MAX), 4 + random_below(40), INJECTED);
}

static void run_round(unsigned thread_count)
{
    this_round.ends_contexts = random_below(2);
    this_round.fails_calls = random_below(3) && sim;
    this_round.fails_releases = random_below(2) && this_round.fails_calls;
    this_round.fails_user_objects = !random_below(3) && this_round.fails_calls;
    open_arenas();
    open_clients();
    if (this_round.fails_calls)
        inject(failing_calls, LENGTH(failing_calls));
    if (this_round.fails_user_objects)
        inject(failing_user_objects, LENGTH(failing_user_objects));
    if (this_round.fails_releases)
        inject(failing_destroys, LENGTH(failing_destroys));

    static pthread_t threads[THREAD_LIMIT];
    stop = false;
    for (unsigned i = 0; i < thread_count; i++) {
        void *seed = (void *)(uintptr_t)random_below(UINT32_MAX);
        EXPECT(pthread_create(&threads[i], NULL, torment, seed) == 0);
    }
    /* Contexts take a GPU a good part of a second to make and to end. */
    nanosleep(sim ? &(struct timespec){0, 100000000} : &(struct timespec){2, 0}, NULL);
    stop = true;
    for (unsigned i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);

    if (sim)
        sim->clear_hooks();
    audit_round();
}

static void bark(int signal)
{
    static const char message[] = "torture: a round hangs, or waits for a drop that was lost\n";
    (void)signal;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A client is never freed. */
static long long heap_without_clients(void)
{
    return (long long)heap_in_use() - (long long)clients_opened() * CLIENT_SIZE;
}

static void torture(uint64_t seconds, unsigned threads)
{
    double start = now(), elapsed = 0;
    long long warm_heap = 0;
    unsigned rounds = 0;
    for (; rounds < 4 || elapsed < (double)seconds; rounds++) {
        alarm(WATCHDOG_SECONDS);
        run_round(threads);
        if (rounds < 2 || elapsed < (double)seconds / 4)
            warm_heap = heap_without_clients();
        elapsed = now() - start;
    }
    long long growth = heap_without_clients() - warm_heap;
    printf("%u rounds, %" PRIu64 " operations, %" PRIu64 " closures, %" PRIu64 " clients, %" PRIu64
           " collections; the heap grew by %lld KiB after the first quarter\n",
           rounds, operations_done, closures_made(), clients_opened(), collections_made(),
           growth / 1024);
    if (!heap_in_use())
        puts("skipped the heap's growth: this C library does not tell its size");
    EXPECT(growth < HEAP_SLACK + (long long)threads * HEAP_SLACK_PER_THREAD);
}

static bool parse(const char *text, uint64_t *value)
{
    char *end;
    *value = strtoull(text, &end, 0);
    return *text >= '0' && *text <= '9' && !*end;
}

int main(int argc, char **argv)
{
    uint64_t seconds = 3, threads = 8, seed = (uint64_t)(now() * 1e6);
    if (argc > 4 || (argc > 1 && !parse(argv[1], &seconds)) ||
        (argc > 2 && !parse(argv[2], &threads)) || (argc > 3 && !parse(argv[3], &seed)) ||
        threads < 1 || threads > THREAD_LIMIT) {
        fprintf(stderr, "usage: %s [SECONDS [THREADS [SEED]]], with 1 to %d threads\n", argv[0],
                THREAD_LIMIT);
        return 2;
    }
    INSIST(cushim_cuInit(0));
    prepare_pressure();

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("on %s; to repeat: %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
           sim ? "the simulator" : "a GPU", argv[0], seconds, threads, seed);
    seed_this_thread(seed);
    signal(SIGALRM, bark);
    torture(seconds, (unsigned)threads);
    return 0;
}
