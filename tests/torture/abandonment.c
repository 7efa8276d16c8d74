/* What exceptions and short-lived threads leave behind. The audit finds any release that goes on
 * waiting for it. */
#include "torture.h"

static CUstreamCaptureMode any_mode(void)
{
    return (CUstreamCaptureMode)random_below(CU_STREAM_CAPTURE_MODE_RELAXED + 1);
}

static cushim_ref allocate_from_pool(void)
{
    CUdeviceptr memory;
    cushim_ref ref;
    INSIST(cushim_cuMemAllocAsync_owned(&memory, 256, CU_STREAM_PER_THREAD, &ref));
    return ref;
}

/* A released stream is kept until some release has to wait for a capture, as this one does. */
void end_abandoned_captures(void)
{
    CUcontext context;
    CUstream stream;
    cushim_ref ref;
    INSIST(any_context_create(&context, &ref));
    INSIST(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    INSIST(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    INSIST(cushim_cuCtxPopCurrent(&context));
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    INSIST(cushim_cuStreamDestroy(stream));
}

void abandon_capture(const struct bench *bench)
{
    (void)bench;
    if (this_round.fails_releases)
        return; /* a stream whose destroy fails goes on capturing */
    CUstream stream;
    cushim_ref refs[2] = {allocate_from_pool()};
    INSIST(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &refs[1]));
    INSIST(cushim_cuStreamBeginCapture(stream, any_mode()));
    unsigned first = random_below(2);
    release_somehow(refs[first]);
    release_somehow(refs[!first]);
}

static _Atomic uint64_t errands;

uint64_t threads_ended(void)
{
    return errands;
}

struct errand {
    struct arena *arena;
    uint64_t seed;
    cushim_ref link_state; /* which only its own thread may destroy, while that lives */
    pthread_barrier_t made;
};

static void *run_errand(void *state)
{
    struct errand *errand = state;
    seed_this_thread(errand->seed);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    INSIST(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    cushim_scope scope;
    CUlinkState link_state;
    EXPECT(cushim_enter(errand->arena->context, 0, &scope) == CUSHIM_OK);
    INSIST(cushim_cuLinkCreate_owned(0, NULL, NULL, &link_state, &errand->link_state));
    pthread_barrier_wait(&errand->made);

    cushim_ref memory = allocate_from_pool();
    if (random_below(2))
        INSIST(cushim_cuStreamBeginCapture(CU_STREAM_PER_THREAD, any_mode()));
    release_somehow(memory);
    cushim_leave(&scope);
    return NULL;
}

void start_and_end_thread(const struct bench *bench)
{
    struct errand errand = {.arena = bench->arena, .seed = random_below(UINT32_MAX)};
    pthread_t thread;
    pthread_barrier_init(&errand.made, NULL, 2);
    EXPECT(pthread_create(&thread, NULL, run_errand, &errand) == 0);
    pthread_barrier_wait(&errand.made);
    release_somehow(errand.link_state);
    EXPECT(pthread_join(thread, NULL) == 0);
    pthread_barrier_destroy(&errand.made);
    errands++;
}
