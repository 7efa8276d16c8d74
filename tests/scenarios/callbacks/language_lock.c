/* A thread holds its interpreter's lock and frees memory, which waits for a host function that
 * wants the same lock. */
#include "fixture.h"

static pthread_mutex_t interpreter = PTHREAD_MUTEX_INITIALIZER;

static void enter_interpreter(struct probe *probe)
{
    (void)probe;
    OK(pthread_mutex_lock(&interpreter));
    OK(pthread_mutex_unlock(&interpreter));
}

static void *dispatch_until_dropped(void *probe)
{
    await_drop(probe);
    return NULL;
}

TEST(a_queued_client_lets_the_free_complete)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED),
                          .on_call = enter_interpreter,
                          .on_drop = enter_interpreter};
    CUdeviceptr memory;
    OK(cushim_cuMemAlloc(&memory, 256));
    OK(pthread_mutex_lock(&interpreter));
    pthread_t dispatcher = start_thread(dispatch_until_dropped, &probe);
    OK(launch(stream, &probe));
    AWAIT(probe.calls, 1); /* it now wants the lock */

    OK(cushim_cuMemFree(memory));
    EXPECT_EQ(probe.drops, 0);
    OK(pthread_mutex_unlock(&interpreter));
    join_thread(dispatcher);
}

static void free_memory(struct probe *probe)
{
    enter_interpreter(probe);
    OK(cushim_cuMemFree(*(CUdeviceptr *)probe->extra));
}

TEST(the_holder_may_dispatch_afterwards_and_call_the_driver_there)
{
    CUdeviceptr memory, second;
    struct probe probe = {
        .client = open_client(CUSHIM_QUEUED), .on_call = free_memory, .extra = &second};
    OK(cushim_cuMemAlloc(&memory, 256));
    OK(cushim_cuMemAlloc(&second, 256));
    OK(pthread_mutex_lock(&interpreter));
    OK(launch(stream, &probe));
    OK(cushim_cuMemFree(memory));
    OK(pthread_mutex_unlock(&interpreter));

    EXPECT_EQ(cushim_client_dispatch(probe.client, 0), 2);
    EXPECT_EQ(probe.calls, 1);
}
