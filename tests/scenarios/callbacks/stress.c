/* 64 threads make a million registrations, and end them in every way, while callbacks fire.
 * CUSHIM_TEST_REGISTRATIONS sets another number, for an emulator. */
#include "subscriptions.h"

#include <stdlib.h>

enum { THREADS = 64, CLOSE_ROUNDS = 50, ALIVE = 0x600d };

/* On the heap and not atomic, so that the sanitizers see a call that is not ordered between the
 * registration and the drop. Counters are relaxed for the same reason: they must order nothing. */
struct data {
    int mark;
};

static atomic_int made, called, dropped;
static cushim_client *direct, *queued;
static int rounds;

static void count(atomic_int *counter)
{
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static struct data *make_data(void)
{
    struct data *data = malloc(sizeof *data);
    if (!data)
        abort();
    data->mark = ALIVE;
    count(&made);
    return data;
}

static void call(void *data)
{
    EXPECT_EQ(((struct data *)data)->mark, ALIVE);
    count(&called);
}

static void drop(void *data)
{
    EXPECT_EQ(((struct data *)data)->mark, ALIVE);
    ((struct data *)data)->mark = 0;
    free(data);
    count(&dropped);
}

static void run_one_shot(cushim_client *client, CUstream own, int round)
{
    cushim_ref ref;
    OK(cushim_cuLaunchHostFunc_closure(own, call, make_data(), client, drop, &ref));
    if (round % 5 == 0)
        cushim_release(ref); /* races with the call */
}

#if CUDA_VERSION >= 12090
static void on_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level;
    (void)message;
    (void)length;
    call(data);
}

static void run_log_callback(cushim_client *client, int round)
{
    CUlogsCallbackHandle handle;
    cushim_ref ref;
    OK(cushim_cuLogsRegisterCallback_closure(on_log, make_data(), &handle, client, drop, &ref));
    if (round % 101 == 1)
        logs.fire();
    if (round % 97 == 1) {
        OK(cushim_release_later(ref));
    } else if (round % 2) {
        OK(cushim_release(ref));
    } else {
        OK(cushim_cuLogsUnregisterCallback(handle));
    }
}
#endif

static void *register_many(void *context)
{
    CUstream own;
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    for (int round = 0; round < rounds; round++) {
        cushim_client *client = round % 3 == 0 ? NULL : round % 3 == 1 ? direct : queued;
#if CUDA_VERSION >= 12090
        if (subscriptions[0] == &logs && round % 16) {
            run_log_callback(client, round);
            continue;
        }
#endif
        run_one_shot(client, own, round);
    }
    OK(cushim_cuStreamSynchronize(own));
    OK(cushim_cuStreamDestroy(own));
    return NULL;
}

static void stress(int registrations)
{
    CUcontext context;
    OK(cushim_cuCtxGetCurrent(&context));
    rounds = (registrations + THREADS - 1) / THREADS;
    direct = open_client(CUSHIM_DIRECT);
    queued = open_client(CUSHIM_QUEUED);
    pthread_t threads[THREADS], dispatchers[2];
    for (int i = 0; i < 2; i++)
        dispatchers[i] = start_thread(dispatch_until_closed, queued);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(register_many, context);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);

    /* Before the close, which would make up for a lost drop. */
    AWAIT(dropped, made);
    EXPECT(made >= registrations && called > 0);
    OK(cushim_client_close(queued, PATIENCE_MS));
    for (int i = 0; i < 2; i++)
        join_thread(dispatchers[i]);
    EXPECT_EQ(dropped, made);
}

static int registrations_wanted(void)
{
    const char *text = getenv("CUSHIM_TEST_REGISTRATIONS");
    return text ? (int)strtol(text, NULL, 10) : 1000000;
}

TEST(drops_equal_registrations)
{
    stress(registrations_wanted());
}

TEST(also_if_calls_outlast_their_unregister)
{
    need_simulator("uses its controls");
    sim->set_unregister_waits(0);
    stress(registrations_wanted() / 10);
}

static void *launch_until_closed(void *client)
{
    CUresult status;
    do
        status = cushim_cuLaunchHostFunc_closure(stream, call, make_data(), client, drop, NULL);
    while (status == CUDA_SUCCESS);
    EXPECT_EQ(status, CUDA_ERROR_INVALID_VALUE);
    return NULL;
}

TEST(also_if_clients_close_under_load)
{
    for (int round = 0; round < CLOSE_ROUNDS; round++) {
        cushim_client *client = open_client(round % 2 ? CUSHIM_QUEUED : CUSHIM_DIRECT);
        int calls = called;
        pthread_t threads[] = {start_thread(dispatch_until_closed, client),
                               start_thread(launch_until_closed, client),
                               start_thread(launch_until_closed, client)};
        AWAIT(called, calls + 1);
        OK(cushim_client_close(client, PATIENCE_MS));
        calls = called;
        for (int i = 0; i < 3; i++)
            join_thread(threads[i]);
        OK(cushim_cuStreamSynchronize(stream));
        EXPECT_EQ(called, calls);
        EXPECT_EQ(dropped, made);
    }
}
