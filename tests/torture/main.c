#include "torture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BENCH_OPERATIONS = 6 };
/* Tables and queues keep the size of their worst moment, which takes some seconds to come. */
enum { HEAP_SLACK_PER_THREAD = 512 << 10, HEAP_SLACK = 4 << 20 };
enum { CLIENT_SIZE = 800 }; /* with its pressure handler, and malloc's headers */
enum { LINKER_LEAK = 14000, SIMULATED_USER_OBJECT_SIZE = 100 };

struct round this_round;
atomic_bool round_is_over;

#define ON_BENCH(weight, function)                \
    {                                             \
        weight, #function, .on_bench = (function) \
    }
#define ANYWHERE(weight, function)                \
    {                                             \
        weight, #function, .anywhere = (function) \
    }

static const struct operation {
    unsigned weight;
    const char *name;
    void (*on_bench)(const struct bench *);
    void (*anywhere)(void);
} operations[] = {
    ON_BENCH(120, make_memory),
    ON_BENCH(120, make_pool_memory),
    ON_BENCH(50, make_stream),
    ON_BENCH(80, make_other),
    ON_BENCH(4, make_green_family),
    ON_BENCH(120, read_memory),
    ON_BENCH(30, copy_from_released_buffer),
    ON_BENCH(40, read_kept_memory),
    ON_BENCH(60, finalize_busy_memory),
    ON_BENCH(40, keep_data),
    ON_BENCH(20, share_memory),
    ON_BENCH(50, make_graph_of_a_kernel),
    ON_BENCH(15, make_graph_that_allocates),
    ON_BENCH(30, use_older_versions),
    ON_BENCH(2, report_what_is_live),
    ON_BENCH(40, allocate_under_pressure),
    ON_BENCH(50, allocate_and_free),
    ON_BENCH(30, disown_and_free),
    ON_BENCH(100, queue_host_function),
    ON_BENCH(30, capture_graph),
    ON_BENCH(10, abandon_capture),
    ON_BENCH(10, start_and_end_thread),
    ON_BENCH(30, build_graph),
    ON_BENCH(40, launch_exec),
    ON_BENCH(20, register_log_callback),
    ON_BENCH(10, register_notification),
    ANYWHERE(200, release_any),
    ANYWHERE(150, enter_any),
    ANYWHERE(40, share_any),
    ANYWHERE(80, depend_any),
    ANYWHERE(20, own_for_client),
    ANYWHERE(20, look_around),
    ANYWHERE(60, flush_briefly),
    ANYWHERE(40, provoke_callbacks),
    ANYWHERE(150, dispatch_any),
    ANYWHERE(8, replace_client),
    ANYWHERE(10, end_context),
#ifndef _WIN32
    ANYWHERE(1, fork_and_check),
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
    announce("waiting for a context");
    pthread_rwlock_rdlock(&bench.arena->lock);
    EXPECT(cushim_enter(bench.arena->context, 0, &scope) == CUSHIM_OK);
    INSIST(cushim_cuStreamCreate_owned(&bench.stream, CU_STREAM_NON_BLOCKING, &stream));
    for (int i = 0; i < BENCH_OPERATIONS && operation->on_bench && !round_is_over; i++) {
        announce(operation->name);
        operation->on_bench(&bench);
        operations_done++;
        operation = random_operation();
    }
    announce("leaving a context");
    release_somehow(stream);
    cushim_leave(&scope);
    pthread_rwlock_unlock(&bench.arena->lock);
}

struct tormentor {
    pthread_t thread;
    unsigned post, seed;
};

static void *torment(void *state)
{
    const struct tormentor *self = state;
    take_post(self->post);
    seed_this_thread(self->seed);
    /* This thread's own allocations must not break the captures of the others. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    INSIST(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    while (!round_is_over) {
        const struct operation *operation = random_operation();
        if (operation->on_bench) {
            run_on_bench(operation);
        } else {
            announce(operation->name);
            operation->anywhere();
            operations_done++;
        }
        CUcontext current;
        INSIST(cushim_cuCtxGetCurrent(&current));
        EXPECT(current == NULL);
    }
    announce(NULL);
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
    announce("opening the contexts");
    open_arenas();
    size_blocks();
    open_clients();
    if (this_round.fails_calls)
        inject(failing_calls, LENGTH(failing_calls));
    if (this_round.fails_user_objects)
        inject(failing_user_objects, LENGTH(failing_user_objects));
    if (this_round.fails_releases)
        inject(failing_destroys, LENGTH(failing_destroys));

    static struct tormentor threads[THREAD_LIMIT];
    round_is_over = false;
    for (unsigned i = 0; i < thread_count; i++) {
        threads[i] = (struct tormentor){.post = i + 1, .seed = random_below(UINT32_MAX)};
        EXPECT(pthread_create(&threads[i].thread, NULL, torment, &threads[i]) == 0);
    }
    announce("letting the round run");
    /* Contexts take a GPU a good part of a second to make and to end. */
    nanosleep(sim ? &(struct timespec){0, 100000000} : &(struct timespec){2, 0}, NULL);
    round_is_over = true;
    announce("waiting for the round's threads");
    for (unsigned i = 0; i < thread_count; i++)
        pthread_join(threads[i].thread, NULL);

    if (sim)
        sim->clear_hooks();
    audit_round();
}

/* A client is never freed, and the real driver leaks for a link state that outlives its thread. */
static long long heap_unexplained(void)
{
    long long leaked = sim ? 0 : (long long)threads_ended() * LINKER_LEAK;
    return (long long)heap_in_use() - (long long)clients_opened() * CLIENT_SIZE - leaked;
}

/* The driver never releases the user objects of an exec that died with its context. The simulator
 * keeps them in a table that doubles, so no round can be charged for them. */
static long long room_for_user_objects(void)
{
    cushim_sim_counts counts = {0};
    EXPECT(!sim || sim->count(CUSHIM_SIM_USER_OBJECT, &counts) == 0);
    return (long long)counts.live * 2 * SIMULATED_USER_OBJECT_SIZE;
}

static void torture(uint64_t seconds, unsigned threads)
{
    /* A slow GPU gets through few rounds, and two are enough to compare the heap. */
    unsigned least_rounds = sim ? 4 : 2;
    int64_t start = now_ms(), elapsed = 0, limit = (int64_t)seconds * 1000, longest = 0;
    long long growth = 0;
    unsigned rounds = 0;
    for (; rounds < least_rounds || elapsed < limit; rounds++) {
        feed_watchdog();
        long long before = heap_unexplained();
        run_round(threads);
        /* If the driver refuses a user object, what that was to hold is kept for good. */
        bool is_warm = rounds >= least_rounds / 2 && elapsed >= limit / 4;
        if (is_warm && !this_round.fails_user_objects)
            growth += heap_unexplained() - before;
        int64_t length = now_ms() - start - elapsed;
        longest = length > longest ? length : longest;
        elapsed += length;
    }
    printf("%u rounds of up to %" PRId64 " ms, %" PRIu64 " operations, %" PRIu64
           " closures, %" PRIu64 " clients, %" PRIu64
           " collections; the heap grew by %lld KiB after the first quarter\n",
           rounds, longest, operations_done, closures_made(), clients_opened(), collections_made(),
           growth / 1024);
    if (!heap_in_use())
        puts("skipped the heap's growth: this C library does not tell its size");
    long long slack = HEAP_SLACK + (long long)threads * HEAP_SLACK_PER_THREAD;
    EXPECT(growth < slack + room_for_user_objects());
}

static bool parse(const char *text, uint64_t *value)
{
    char *end;
    *value = strtoull(text, &end, 0);
    return *text >= '0' && *text <= '9' && !*end;
}

int main(int argc, char **argv)
{
    uint64_t seconds = 3, threads = 8, seed = (uint64_t)now_ms();
    if (argc > 4 || (argc > 1 && !parse(argv[1], &seconds)) ||
        (argc > 2 && !parse(argv[2], &threads)) || (argc > 3 && !parse(argv[3], &seed)) ||
        threads < 1 || threads > THREAD_LIMIT) {
        fprintf(stderr, "usage: %s [SECONDS [THREADS [SEED]]], with 1 to %d threads\n", argv[0],
                THREAD_LIMIT);
        return 2;
    }
    take_post(0);
    start_watchdog();
    announce("starting the driver");
    INSIST(cushim_cuInit(0));
    listen_to_reports();
    prepare_pressure();

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("on %s; to repeat: %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
           sim ? "the simulator" : "a GPU", argv[0], seconds, threads, seed);
    seed_this_thread(seed);
    torture(seconds, (unsigned)threads);
    return 0;
}
