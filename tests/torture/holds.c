/* Releases that overtake the work which uses their object. The simulator aborts if such work
 * touches what was freed; on a GPU a wrong stamp shows it. */
#include "torture.h"

#include <stdlib.h>

enum { ALIVE = 0x600dda7a };

static _Atomic uint64_t undropped;

uint64_t data_undropped(void)
{
    return undropped;
}

/* The bench's stream, the thread's, or one that cushim did not make and will not see go. Check mode
 * could take that last for a dead stream whose handle it has been given. */
static CUstream borrow_stream(const struct bench *bench)
{
    CUstream stream = random_below(2) ? bench->stream : CU_STREAM_PER_THREAD;
    if (!random_below(3) && !is_checked())
        INSIST(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void return_stream(const struct bench *bench, CUstream stream)
{
    if (stream != bench->stream && stream != CU_STREAM_PER_THREAD)
        INSIST(RAW(cuStreamDestroy)(stream));
}

static void dawdle(void *unused)
{
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

void delay_stream(CUstream stream)
{
    INSIST(cushim_cuLaunchHostFunc(stream, dawdle, NULL));
}

/* Other threads may release it at once, and only a keep orders that. */
void read_kept_memory(const struct bench *bench)
{
    cushim_ref ref = pick(bench->arena, MEMORY), host_ref, *stamp;
    cushim_scope scope;
    if (cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope) != CUSHIM_OK)
        return;
    CUstream stream = borrow_stream(bench);
    INSIST(cushim_cuMemAllocHost_owned((void **)&stamp, sizeof *stamp, &host_ref));
    delay_stream(stream);
    INSIST(cushim_cuMemcpyDtoHAsync(stamp, scope.handle, sizeof *stamp, stream));
    cushim_status status = cushim_keep(ref, stream);
    EXPECT_NE(status, CUSHIM_FAILED);
    /* Pool memory outlives its context, and its release waits for no other's work. */
    if (status == CUSHIM_GONE && this_round.ends_contexts)
        INSIST(cushim_cuStreamSynchronize(stream));
    cushim_leave(&scope);
    release_somehow(ref);
    make_pool_memory(bench);
    INSIST(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(*stamp, ref);
    return_stream(bench, stream);
    release_somehow(host_ref);
}

void finalize_busy_memory(const struct bench *bench)
{
    enum { SIZE = 256 };
    CUstream own = borrow_stream(bench), user = borrow_stream(bench);
    CUdeviceptr memory;
    cushim_ref ref;
    INSIST(random_below(4) ? cushim_cuMemAllocAsync_owned(&memory, SIZE, own, &ref)
                           : cushim_cuMemAlloc_owned(&memory, SIZE, &ref));
    INSIST(cushim_cuStreamSynchronize(own));
    delay_stream(user);
    INSIST(cushim_cuMemsetD8Async(memory, 0, SIZE, user));
    return_stream(bench, user);
    EXPECT_EQ(cushim_release_later(ref), CUSHIM_OK);
    return_stream(bench, own);
}

/* Other code has the memory, and leaves work on a stream that cushim knows nothing of. */
void share_memory(const struct bench *bench)
{
    enum { SIZE = 256 };
    CUdeviceptr memory;
    CUstream stream;
    cushim_ref ref;
    cushim_scope scope;
    INSIST(random_below(2) ? cushim_cuMemAllocAsync_owned(&memory, SIZE, bench->stream, &ref)
                           : cushim_cuMemAlloc_owned(&memory, SIZE, &ref));
    INSIST(cushim_cuStreamSynchronize(bench->stream));
    /* The put-off release of the primary context's earlier ref may still be in progress. */
    cushim_status status;
    while ((status = cushim_share(ref, &scope)) == CUSHIM_TIMEOUT && bench->arena == &arenas[0])
        continue;
    OK(status);
    EXPECT_EQ(cushim_disown(ref), CUSHIM_FAILED);
    shelve(bench->arena, OTHERS, ref);
    if (random_below(2))
        release_somehow(ref);
    EXPECT_EQ(cushim_cuMemFree(memory), CUDA_ERROR_NOT_PERMITTED);

    INSIST(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    INSIST(RAW(cuLaunchHostFunc)(stream, dawdle, NULL));
    INSIST(RAW(cuMemsetD8Async)(memory, 0, SIZE, stream));
    INSIST(RAW(cuStreamDestroy)(stream));
    cushim_leave(&scope);
}

void share_any(void)
{
    cushim_scope scope;
    if (cushim_share(pick_any(), &scope) == CUSHIM_FAILED)
        EXPECT_CONTAINS(cushim_last_error(), "closure's");
    release_any();
    cushim_leave(&scope);
}

struct data {
    int magic;
    struct data *used; /* which must outlive it */
};

static void touch(void *state)
{
    for (const struct data *data = state; data; data = data->used)
        EXPECT_EQ(data->magic, ALIVE);
}

static void drop(void *state)
{
    touch(state);
    ((struct data *)state)->magic = 0;
    free(state);
    if (!random_below(4))
        release_any();
    undropped--;
}

static struct data *own_data(struct data *used, cushim_ref *ref)
{
    struct data *data = malloc(sizeof *data);
    EXPECT(data);
    *data = (struct data){ALIVE, used};
    undropped++;
    EXPECT_NE(*ref = cushim_own(NULL, drop, data), 0);
    return data;
}

cushim_ref keep_data_for_work(CUstream stream)
{
    cushim_ref used_ref, ref;
    struct data *data = own_data(own_data(NULL, &used_ref), &ref);
    OK(cushim_depend(ref, used_ref));
    release_somehow(used_ref);
    INSIST(cushim_cuLaunchHostFunc(stream, touch, data));
    OK(cushim_keep(ref, stream));
    return ref;
}

void add_node_with_data(CUgraph graph)
{
    cushim_ref ref;
    CUDA_HOST_NODE_PARAMS node = {touch, own_data(NULL, &ref)};
    for (bool is_added = false; !is_added;) {
        cushim_use_begin(ref);
        is_added = TRY(cushim_cuGraphAddHostNode(&(CUgraphNode){NULL}, graph, NULL, 0, &node));
        EXPECT_EQ(cushim_use_end(), is_added);
    }
    release_somehow(ref);
}

void keep_data(const struct bench *bench)
{
    CUstream stream = borrow_stream(bench);
    delay_stream(stream);
    cushim_ref ref = keep_data_for_work(stream);
    return_stream(bench, stream);
    if (random_below(2))
        release_somehow(ref);
    else
        shelve(bench->arena, OTHERS, ref);
}

/* The audit finds a cycle that was let through. */
void depend_any(void)
{
    if (cushim_depend(pick_any(), pick_any()) == CUSHIM_FAILED)
        EXPECT(strstr(cushim_last_error(), "cycle") || strstr(cushim_last_error(), "closure's") ||
               strstr(cushim_last_error(), "just been destroyed"));
}
