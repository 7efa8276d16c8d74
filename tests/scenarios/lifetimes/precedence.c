/* A create that waits for memory gets it, however quickly other threads take what is freed. The
 * device has room for one block, and the simulator holds the waiting thread at each attempt. */
#include "busy.h"

enum { DEVICE_SIZE = 20 << 20, BLOCK_SIZE = 12 << 20 };

static CUcontext context;
static cushim_ref block; /* the one that is in the taker's way */

static cushim_ref take_block(void)
{
    CUdeviceptr address;
    cushim_ref ref;
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuMemAlloc_owned(&address, BLOCK_SIZE, &ref));
    return ref;
}

BEFORE_EACH
{
    need_simulator("holds a thread in the driver");
    sim->set_device_memory(DEVICE_SIZE);
    use_primary_context();
    context = current_context();
    block = take_block();
}

static void *take_and_drop(void *unused)
{
    OK(cushim_release_later(take_block()));
    return unused;
}

static int hold_next(const char *function, int when)
{
    return sim->hold(function, 1, when);
}

/* No wait for all the put-off releases can then end. */
static struct stall *stall_a_release_elsewhere(void)
{
    OK(cushim_cuCtxSetCurrent(create_context(NULL)));
    struct stall *stall = prepare_stall();
    struct buffer buffer = device_buffer();
    begin_stall(stall, made_stream());
    OK(cushim_release_later(buffer.ref));
    OK(cushim_cuCtxSetCurrent(context));
    return stall;
}

/* The worker is held in each free until the taker's attempt has failed. A rival that is merely slow
 * lets the taker win: that may miss a fault, but cannot fail a correct program. */
TEST(a_rival_that_comes_before_each_attempt_gives_way_in_the_end, .repeat = 2)
{
    enum { RIVALS_TIME_MS = 20 };
    struct stall *stall = _i ? stall_a_release_elsewhere() : NULL;
    int freeing = hold_next("cuMemFree", CUSHIM_SIM_BEFORE);
    OK(cushim_release_later(block));
    await_held(freeing);
    int failed = hold_next("cuMemAlloc", CUSHIM_SIM_AFTER);
    pthread_t taker = start_thread(take_and_drop, NULL);
    for (;;) {
        await_held(failed);
        sim->resume(freeing);
        if (stall)
            settle();
        else
            OK(cushim_flush(-1));
        int before = hold_next("cuMemAlloc", CUSHIM_SIM_BEFORE);
        int after = hold_next("cuMemAlloc", CUSHIM_SIM_AFTER);
        sim->resume(failed);
        await_held(before);

        freeing = hold_next("cuMemFree", CUSHIM_SIM_BEFORE);
        pthread_t rival = start_thread(take_and_drop, NULL);
        if (!sim->wait_held(freeing, RIVALS_TIME_MS)) {
            finish_held(rival);
            break;
        }
        join_thread(rival);
        sim->resume(before);
        failed = after;
    }
    join_thread(taker);
    if (stall)
        end_stall(stall);
}

static void release_an_event(void)
{
    CUevent event;
    cushim_ref ref;
    OK(cushim_cuEventCreate_owned(&event, 0, &ref));
    OK(cushim_release_later(ref));
}

/* Each event's release prompts another attempt. The thread stays held in the last. */
static pthread_t start_taker_with_precedence(void)
{
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "-1", 1));
    int failed = hold_next("cuMemAlloc", CUSHIM_SIM_AFTER);
    pthread_t taker = start_thread(take_and_drop, NULL);
    for (int attempt = 0; attempt < 8; attempt++) {
        await_held(failed);
        release_an_event();
        OK(cushim_flush(-1));
        int next = hold_next("cuMemAlloc", CUSHIM_SIM_AFTER);
        sim->resume(failed);
        failed = next;
    }
    await_held(failed);
    return taker;
}

/* If each of these allocations waited, they would take longer than a test may. */
TEST(precedence_lapses_when_nothing_is_freed)
{
    pthread_t taker = start_taker_with_precedence();
    for (int i = 0; i < 20000; i++)
        OK(cushim_release(device_buffer().ref));
    OK(cushim_release_later(block));
    finish_held(taker);
}

static void *allocate_a_little(void *is_done)
{
    OK(cushim_cuCtxSetCurrent(context));
    device_buffer();
    *(atomic_int *)is_done = 1;
    return NULL;
}

TEST(precedence_ends_with_its_create)
{
    static atomic_int is_done;
    pthread_t taker = start_taker_with_precedence();
    OK(cushim_release_later(block));
    finish_held(taker);
    OK(cushim_flush(-1));
    pthread_t thread = start_thread(allocate_a_little, &is_done);
    settle();
    EXPECT(is_done);
    join_thread(thread);
}
