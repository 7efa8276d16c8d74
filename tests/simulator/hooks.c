#include "simulator.h"

#include <pthread.h>

static CUresult try_allocation(void)
{
    return RAW(cuMemAlloc)(&(CUdeviceptr){0}, 16);
}

START_TEST(the_nth_call_fails_and_does_nothing)
{
    use_primary_context();
    ck_assert_int_eq(simulator()->fail("cuMemAlloc", 2, CUDA_ERROR_OUT_OF_MEMORY), 0);
    ck_cu(try_allocation());
    ck_cu_is(try_allocation(), CUDA_ERROR_OUT_OF_MEMORY);
    ck_cu(try_allocation());
    ck_assert_uint_eq(counts_of(CUSHIM_SIM_DEVICE_MEMORY).created, 2);

    simulator()->fail(NULL, 0, CUDA_ERROR_UNKNOWN);
    ck_cu_is(try_allocation(), CUDA_ERROR_UNKNOWN);
    ck_cu_is(RAW(cuInit)(0), CUDA_ERROR_UNKNOWN);
    simulator()->clear_hooks();
    ck_cu(try_allocation());
}

static uint64_t failures_for(uint64_t seed)
{
    uint64_t pattern = 0;
    simulator()->fail_randomly("cuInit", seed, 2, CUDA_ERROR_UNKNOWN);
    for (int i = 0; i < 64; i++)
        pattern = pattern << 1 | (RAW(cuInit)(0) != CUDA_SUCCESS);
    simulator()->clear_hooks();
    return pattern;
}

START_TEST(random_failures_follow_their_seed)
{
    uint64_t pattern = failures_for(1);
    ck_assert_uint_eq(failures_for(1), pattern);
    ck_assert_uint_ne(failures_for(2), pattern);
    ck_assert(__builtin_popcountll(pattern) > 16 && __builtin_popcountll(pattern) < 48);
}

static void *allocate_on_thread(void *returned)
{
    use_primary_context();
    ck_cu(try_allocation());
    latch_add(returned);
    return NULL;
}

START_TEST(a_thread_is_held_before_and_after_its_call)
{
    const cushim_sim_api *sim = simulator();
    struct latch returned = {0};
    pthread_t thread;
    int before = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_BEFORE);
    int after = sim->hold("cuMemAlloc", 1, CUSHIM_SIM_AFTER);
    ck_assert_int_eq(sim->wait_held(before, 0), 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, allocate_on_thread, &returned), 0);

    ck_assert_int_eq(sim->wait_held(before, -1), 1);
    ck_assert_uint_eq(counts_of(CUSHIM_SIM_DEVICE_MEMORY).live, 0);
    sim->resume(before);
    ck_assert_int_eq(sim->wait_held(after, -1), 1);
    ck_assert_uint_eq(counts_of(CUSHIM_SIM_DEVICE_MEMORY).live, 1);
    use_primary_context();
    ck_cu(try_allocation());
    ck_assert_int_eq(latch_count(&returned), 0);
    ck_assert_int_eq(sim->resume(after), 0);
    pthread_join(thread, NULL);
    ck_assert_int_eq(sim->resume(after), -1);
}

START_TEST(bad_arguments_are_refused)
{
    const cushim_sim_api *sim = simulator();
    ck_assert_int_eq(sim->fail("cuMemAloc", 1, CUDA_ERROR_UNKNOWN), -1);
    ck_assert_int_eq(sim->fail("cuMemAlloc", 1, CUDA_SUCCESS), -1);
    ck_assert_int_eq(sim->fail_randomly(NULL, 1, 0, CUDA_ERROR_UNKNOWN), -1);
    ck_assert_int_eq(sim->hold("cuMemAlloc", 0, CUSHIM_SIM_BEFORE), -1);
    ck_assert_int_eq(sim->wait_held(7, -1), -1);
    ck_assert_int_eq(sim->hide("cuMemAloc", 1), -1);
    ck_assert_int_eq(sim->calls("cuMemAloc"), -1);
    ck_assert_int_eq(sim->set_device_count(17), -1);
    ck_assert_int_eq(sim->count(CUSHIM_SIM_KINDS, &(cushim_sim_counts){0}), -1);
    ck_cu_is(sim->raise_fault(NULL, CUDA_ERROR_ASSERT), CUDA_ERROR_NOT_INITIALIZED);
}

START_TEST(a_raised_fault_takes_its_turn_in_the_stream)
{
    static struct gate gate;
    use_primary_context();
    gate_close(&gate, NULL);
    ck_cu(simulator()->raise_fault(NULL, CUDA_ERROR_ASSERT));
    ck_cu(try_allocation());
    ck_assert_int_eq(simulator()->wait_idle(0), 0);
    gate_open(&gate);
    ck_assert_int_eq(simulator()->wait_idle(-1), 1);
    ck_cu_is(try_allocation(), CUDA_ERROR_ASSERT);
}

#if CUDA_VERSION >= 12090
static void note_budget(CUasyncNotificationInfo *info, void *bytes, CUasyncCallbackHandle handle)
{
    *(uint64_t *)bytes = info->info.overBudget.bytesOverBudget;
    ck_cu_is(RAW(cuDeviceUnregisterAsyncNotification)(1, handle), CUDA_ERROR_NOT_PERMITTED);
}

START_TEST(a_notification_reaches_the_callbacks_of_its_device)
{
    uint64_t bytes = 0;
    CUasyncCallbackHandle handle;
    simulator()->set_device_count(2);
    ck_cu(RAW(cuInit)(0));
    ck_cu(RAW(cuDeviceRegisterAsyncNotification)(1, note_budget, &bytes, &handle));
    ck_assert_int_eq(simulator()->raise_notification(0, 5), 0);
    ck_assert_int_eq(simulator()->raise_notification(1, 7), 1);
    ck_assert_uint_eq(bytes, 7);
    ck_cu(RAW(cuDeviceUnregisterAsyncNotification)(1, handle));
    ck_assert_int_eq(simulator()->raise_notification(1, 9), 0);
}

static void stand_in_log(void *data, CUlogLevel level, char *message, size_t length)
{
    struct gate *gate = data;
    ck_assert(level == CU_LOG_LEVEL_WARNING && length == 2);
    ck_assert_str_eq(message, "hi");
    latch_add(&gate->reached);
    latch_wait(&gate->opened, 1);
}

static void *raise_log(void *unused)
{
    ck_assert_int_eq(simulator()->raise_log(CU_LOG_LEVEL_WARNING, "hi"), 1);
    return unused;
}

START_TEST(unregistering_can_be_told_not_to_wait)
{
    struct gate gate = {0};
    CUlogsCallbackHandle handle;
    pthread_t thread;
    simulator()->set_unregister_waits(0);
    ck_cu(RAW(cuLogsRegisterCallback)(stand_in_log, &gate, &handle));
    ck_assert_int_eq(pthread_create(&thread, NULL, raise_log, NULL), 0);
    gate_wait_reached(&gate);
    ck_cu(RAW(cuLogsUnregisterCallback)(handle));
    gate_open(&gate);
    pthread_join(thread, NULL);
}
#endif

void add_hook_tests(TCase *tests)
{
    tcase_add_test(tests, the_nth_call_fails_and_does_nothing);
    tcase_add_test(tests, random_failures_follow_their_seed);
    tcase_add_test(tests, a_thread_is_held_before_and_after_its_call);
    tcase_add_test(tests, bad_arguments_are_refused);
    tcase_add_test(tests, a_raised_fault_takes_its_turn_in_the_stream);
#if CUDA_VERSION >= 12090
    tcase_add_test(tests, a_notification_reaches_the_callbacks_of_its_device);
    tcase_add_test(tests, unregistering_can_be_told_not_to_wait);
#endif
}
