/* Threads allocate, copy, keep and release on streams that come, go and capture. The simulator
 * aborts at work that touches freed memory, and on a GPU the bytes are wrong. */
#include "busy.h"

enum { THREADS = 4, TURNS = 400 };

static CUcontext context;
static CUfunction spin;
static atomic_int finished;
static bool captures;

struct worker {
    uint64_t random;
    uint32_t *seen; /* pinned */
};

static CUstream any_stream(uint64_t *random)
{
    return next_random(random) % 2 ? made_stream() : foreign_stream();
}

static void copy_and_release(struct worker *worker, uint32_t turn, CUstream own, CUstream reader,
                             CUevent filled)
{
    uint64_t choice = next_random(&worker->random);
    struct buffer buffer = choice % 16 ? pool_buffer(own) : device_buffer();
    OK(cushim_cuMemsetD32Async(buffer.address, turn + 1, 1, own));
    OK(cushim_cuEventRecord(filled, own));
    OK(cushim_cuStreamWaitEvent(reader, filled, 0));
    OK(cushim_cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, reader,
                             (void *[]){&(uint64_t){choice / 16 % 300000}}, NULL));
    OK(cushim_cuMemcpyDtoHAsync(&worker->seen[turn], buffer.address, sizeof turn, reader));
    bool keeps = next_random(&worker->random) % 4 == 0;
    if (keeps)
        OK(cushim_keep(buffer.ref, reader));
    /* An explicit release may wait for the context in a way that ruins other code's capture. */
    OK(keeps && !captures ? cushim_release(buffer.ref) : cushim_release_later(buffer.ref));
}

static void *work(void *state)
{
    struct worker *worker = state;
    CUevent filled;
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuEventCreate(&filled, CU_EVENT_DISABLE_TIMING));
    CUstream own = made_stream(), reader = any_stream(&worker->random);
    for (uint32_t turn = 0; turn < TURNS; turn++) {
        uint64_t choice = next_random(&worker->random) % 32;
        copy_and_release(worker, turn, choice % 8 == 7 ? CU_STREAM_PER_THREAD : own, reader,
                         filled);
        if (choice == 0) {
            OK(cushim_cuStreamDestroy(reader));
            reader = any_stream(&worker->random);
        } else if (choice == 1) {
            OK(cushim_cuStreamDestroy(own));
            own = any_stream(&worker->random);
        } else if (choice == 2) {
            EXPECT_NE(cushim_flush(1), CUSHIM_FAILED);
        }
    }
    finished++;
    return NULL;
}

static void capture_once(CUstream stream, bool is_seen)
{
    CUgraph graph;
    OK((is_seen ? cushim_cuStreamBeginCapture
                : RAW(cuStreamBeginCapture))(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cushim_cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(uint64_t){0}}, NULL));
    OK(is_seen ? cushim_cuStreamEndCapture(stream, &graph)
               : RAW(cuStreamEndCapture)(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
}

TEST(nothing_is_freed_early_and_everything_in_the_end, .repeat = 2)
{
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    allow_in_log(CUDA_ERROR_INVALID_VALUE); /* of a mark that went into a capture */
    captures = _i;
    context = use_primary_context();
    spin = test_kernel("spin");
    for (int i = 0; i < THREADS; i++) {
        void *pinned;
        OK(RAW(cuMemHostAlloc)(&pinned, TURNS * sizeof(uint32_t), 0));
        workers[i] = (struct worker){(uint64_t)(_i * THREADS + i + 1), pinned};
        threads[i] = start_thread(work, &workers[i]);
    }
    CUstream captured = made_stream();
    for (unsigned turn = 0; captures && finished < THREADS; turn++)
        capture_once(captured, turn % 2);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);

    OK(cushim_cuCtxSynchronize());
    for (int i = 0; i < THREADS; i++)
        for (uint32_t turn = 0; turn < TURNS; turn++)
            EXPECT_EQ(workers[i].seen[turn], turn + 1);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}
