/* The driver runs log callbacks one at a time, inside the call that failed. So cushim's own calls
 * must not fail, and a callback must not wait for ever for one that has. */
#include "fixture.h"

#if CUDA_VERSION >= 12090

static atomic_int lines;
static void (*_Atomic on_next_line)(void);

static void hear(void *data, CUlogLevel level, char *text, size_t length)
{
    (void)data, (void)level, (void)text, (void)length;
    lines++;
    void (*act)(void) = atomic_exchange(&on_next_line, NULL);
    if (act)
        act();
}

BEFORE_EACH
{
    need_symbol("cuLogsRegisterCallback");
    OK(cushim_cuInit(0));
    OK(cushim_cuLogsRegisterCallback(hear, NULL, &(CUlogsCallbackHandle){0}));
}

static cushim_ref allocate_in(CUcontext context)
{
    cushim_ref ref;
    OK(cushim_cuCtxPushCurrent(context));
    allocate(256, &ref);
    OK(cushim_cuCtxPopCurrent(&context));
    return ref;
}

TEST(a_failure_is_heard)
{
    CUdevice device;
    EXPECT_EQ(cushim_cuDeviceGet(&device, 9999), CUDA_ERROR_INVALID_DEVICE);
    EXPECT_GT(lines, 0);
}

TEST(nested_scopes_on_a_thread_with_no_context_log_nothing)
{
    cushim_ref ref = allocate_in(create_context(NULL));
    for (int i = 0; i < 2; i++) {
        cushim_scope outer, inner;
        OK(cushim_enter(ref, 0, &outer));
        OK(cushim_enter(ref, 0, &inner));
        cushim_leave(&inner);
        cushim_leave(&outer);
    }
    EXPECT_EQ(lines, 0);
}

TEST(a_create_that_needs_no_context_logs_nothing)
{
    CUdevResource resource;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream green_stream;
    OK(cushim_cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    OK(cushim_cuDevResourceGenerateDesc(&description, &resource, 1));
    OK(cushim_cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cushim_cuGreenCtxStreamCreate(&green_stream, green, CU_STREAM_NON_BLOCKING, 0));
    EXPECT_EQ(lines, 0);
}

TEST(the_end_of_the_primary_context_logs_nothing, .repeat = 4)
{
    enum { BY_REF, BY_COUNT, BY_UNSEEN_COUNT, BY_RESET };
    CUcontext primary;
    cushim_ref count_ref;
    OK(_i == BY_UNSEEN_COUNT ? RAW(cuDevicePrimaryCtxRetain)(&primary, 0)
                             : cushim_cuDevicePrimaryCtxRetain_owned(&primary, 0, &count_ref));
    OK(cushim_disown(allocate_in(primary)));
    if (_i == BY_REF)
        OK(cushim_release(count_ref));
    else
        OK(_i == BY_RESET ? cushim_cuDevicePrimaryCtxReset(0)
                          : cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT_EQ(count().allocations, 0);
    EXPECT_EQ(lines, 0);
}

static CUstream stream;
static int doomed_call;
static CUresult outcome;

static void borrow_primary(void)
{
    CUcontext primary;
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    outcome = cushim_cuDevicePrimaryCtxRelease(0);
}

static void reset(void)
{
    outcome = cushim_cuDevicePrimaryCtxReset(0);
}

static void destroy_stream(void)
{
    outcome = cushim_cuStreamDestroy(stream);
}

static void begin_capture(void)
{
    outcome = cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static void (*const waiters[])(void) = {borrow_primary, reset, destroy_stream, begin_capture};
static void (*waiter)(void);

static void let_the_release_fail_and_wait(void)
{
    sim->resume(doomed_call);
    waiter();
}

TEST(a_callback_does_not_deadlock_with_a_release_that_fails, .repeat = LENGTH(waiters),
     .seconds = 30)
{
    allow_in_log(CUDA_ERROR_UNKNOWN);
    need_simulator("holds a thread inside the driver");
    CUcontext primary;
    CUdeviceptr memory;
    cushim_ref stream_ref, ref;
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cushim_cuCtxSetCurrent(primary));
    stream = create_stream(&stream_ref);
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, stream, &ref));
    doomed_call = sim->hold("cuMemFreeAsync", 1, CUSHIM_SIM_BEFORE);
    sim->fail("cuMemFreeAsync", 1, CUDA_ERROR_UNKNOWN);
    OK(cushim_release_later(ref));
    EXPECT(sim->wait_held(doomed_call, -1));

    waiter = waiters[_i];
    on_next_line = let_the_release_fail_and_wait;
    sim->raise_log(0, "anything");
    EXPECT_EQ(outcome, waiter == borrow_primary ? CUDA_SUCCESS : CUDA_ERROR_NOT_PERMITTED);
    if (outcome != CUDA_SUCCESS)
        EXPECT_CONTAINS(cushim_last_error(), "outside the callback");

    /* A refusal changes nothing, and leaves nothing barred. */
    EXPECT_EQ(cushim_flush(-1), CUSHIM_FAILED);
    OK(cushim_release(stream_ref));
    EXPECT_EQ(count().objects, 1);
}

static CUcontext bystander;
static pthread_t resetter;

static void *create_stream_in_primary(void *ref)
{
    use_primary_context();
    return create_stream(ref);
}

static void work_elsewhere_until_the_reset_returns(void)
{
    allocate_in(bystander);
    finish_held(resetter);
}

/* The callback's call takes the place of the context that its thread had borrowed. */
TEST(a_callback_may_outlast_the_context_of_the_create_that_it_interrupts)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("holds threads inside the driver");
    cushim_ref ref;
    bystander = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(bystander));
    int creating = sim->hold("cuStreamCreate", 1, CUSHIM_SIM_AFTER);
    pthread_t creator = start_thread(create_stream_in_primary, &ref);
    await_held(creating);
    resetter = start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_AFTER, only_reset_primary, NULL);
    CUstream successor = create_stream(NULL);

    on_next_line = work_elsewhere_until_the_reset_returns;
    sim->resume(creating);
    EXPECT_EQ(join_thread(creator), successor);
    EXPECT(!on_next_line);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

#else

TEST(log_callbacks)
{
    skip("this cuda.h has no log callbacks");
}

#endif
