#include "simulator.h"

#include <pthread.h>

static CUresult try_allocation(void)
{
    return RAW(cuMemAlloc)(&(CUdeviceptr){0}, 16);
}

TEST(the_nth_call_fails_and_does_nothing)
{
    use_primary_context();
    EXPECT_EQ(sim->fail("cuMemAlloc", 2, CUDA_ERROR_OUT_OF_MEMORY), 0);
    OK(try_allocation());
    EXPECT_EQ(try_allocation(), CUDA_ERROR_OUT_OF_MEMORY);
    OK(try_allocation());
    EXPECT_EQ(counts_of(CUSHIM_SIM_DEVICE_MEMORY).created, 2);

    sim->fail(NULL, 0, CUDA_ERROR_UNKNOWN);
    EXPECT_EQ(try_allocation(), CUDA_ERROR_UNKNOWN);
    EXPECT_EQ(RAW(cuInit)(0), CUDA_ERROR_UNKNOWN);
    sim->clear_hooks();
    OK(try_allocation());
}

static uint64_t failures_for(uint64_t seed)
{
    uint64_t pattern = 0;
    sim->fail_randomly("cuInit", seed, 2, CUDA_ERROR_UNKNOWN);
    for (int i = 0; i < 64; i++)
        pattern = pattern << 1 | (RAW(cuInit)(0) != CUDA_SUCCESS);
    sim->clear_hooks();
    return pattern;
}

TEST(random_failures_follow_their_seed)
{
    uint64_t pattern = failures_for(1);
    EXPECT_EQ(failures_for(1), pattern);
    EXPECT_NE(failures_for(2), pattern);
    EXPECT(__builtin_popcountll(pattern) > 16 && __builtin_popcountll(pattern) < 48);
}

static void *allocate_on_thread(void *returned)
{
    use_primary_context();
    OK(try_allocation());
    ++*(atomic_int *)returned;
    return NULL;
}

TEST(a_thread_is_held_before_and_after_its_call)
{
    atomic_int returned = 0;
    pthread_t thread;
    int before = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_BEFORE);
    int after = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_AFTER);
    EXPECT_EQ(sim->wait_held(before, 0), 0);
    thread = start_thread(allocate_on_thread, &returned);

    EXPECT_EQ(sim->wait_held(before, -1), 1);
    EXPECT_EQ(counts_of(CUSHIM_SIM_DEVICE_MEMORY).live, 0);
    sim->resume(before);
    EXPECT_EQ(sim->wait_held(after, -1), 1);
    EXPECT_EQ(counts_of(CUSHIM_SIM_DEVICE_MEMORY).live, 1);
    use_primary_context();
    OK(try_allocation());
    EXPECT_EQ(returned, 0);
    EXPECT_EQ(sim->resume(after), 0);
    join_thread(thread);
    EXPECT_EQ(sim->resume(after), -1);
}

TEST(bad_arguments_are_refused)
{
    EXPECT_EQ(sim->fail("cuMemAloc", 1, CUDA_ERROR_UNKNOWN), -1);
    EXPECT_EQ(sim->fail("cuMemAlloc", 1, CUDA_SUCCESS), -1);
    EXPECT_EQ(sim->fail_randomly(NULL, 1, 0, CUDA_ERROR_UNKNOWN), -1);
    EXPECT_EQ(sim->hold("cuMemAlloc", 0, CUSHIM_SIM_BEFORE), -1);
    EXPECT_EQ(sim->wait_held(7, -1), -1);
    EXPECT_EQ(sim->hide("cuMemAloc", 1), -1);
    EXPECT_EQ(sim->calls("cuMemAloc"), -1);
    EXPECT_EQ(sim->set_device_count(17), -1);
    EXPECT_EQ(sim->count(CUSHIM_SIM_KINDS, &(cushim_sim_counts){0}), -1);
    EXPECT_EQ(sim->raise_fault(NULL, CUDA_ERROR_ASSERT), CUDA_ERROR_NOT_INITIALIZED);
}

TEST(a_raised_fault_takes_its_turn_in_the_stream)
{
    static struct gate gate;
    use_primary_context();
    gate_close(&gate, NULL);
    OK(sim->raise_fault(NULL, CUDA_ERROR_ASSERT));
    OK(try_allocation());
    EXPECT_EQ(sim->wait_idle(0), 0);
    gate_open(&gate);
    EXPECT_EQ(sim->wait_idle(-1), 1);
    EXPECT_EQ(try_allocation(), CUDA_ERROR_ASSERT);
}

#if CUDA_VERSION >= 12090
static void note_budget(CUasyncNotificationInfo *info, void *bytes, CUasyncCallbackHandle handle)
{
    *(uint64_t *)bytes = info->info.overBudget.bytesOverBudget;
    EXPECT_EQ(RAW(cuDeviceUnregisterAsyncNotification)(1, handle), CUDA_ERROR_NOT_PERMITTED);
}

TEST(a_notification_reaches_the_callbacks_of_its_device)
{
    uint64_t bytes = 0;
    CUasyncCallbackHandle handle;
    sim->set_device_count(2);
    OK(RAW(cuInit)(0));
    OK(RAW(cuDeviceRegisterAsyncNotification)(1, note_budget, &bytes, &handle));
    EXPECT_EQ(sim->raise_notification(0, 5), 0);
    EXPECT_EQ(sim->raise_notification(1, 7), 1);
    EXPECT_EQ(bytes, 7);
    OK(RAW(cuDeviceUnregisterAsyncNotification)(1, handle));
    EXPECT_EQ(sim->raise_notification(1, 9), 0);
}

static void stand_in_log(void *data, CUlogLevel level, char *message, size_t length)
{
    struct gate *gate = data;
    EXPECT(level == CU_LOG_LEVEL_WARNING && length == 2);
    EXPECT_STR(message, "hi");
    gate->reached++;
    AWAIT(gate->opened, 1);
}

static void *raise_log(void *unused)
{
    EXPECT_EQ(sim->raise_log(CU_LOG_LEVEL_WARNING, "hi"), 1);
    return unused;
}

TEST(unregistering_can_be_told_not_to_wait)
{
    struct gate gate = {0};
    CUlogsCallbackHandle handle;
    pthread_t thread;
    sim->set_unregister_waits(0);
    OK(RAW(cuLogsRegisterCallback)(stand_in_log, &gate, &handle));
    thread = start_thread(raise_log, NULL);
    gate_wait_reached(&gate);
    OK(RAW(cuLogsUnregisterCallback)(handle));
    gate_open(&gate);
    join_thread(thread);
}
#endif
