/* A release that has to wait delays no other context's, costs nothing meanwhile, and takes no
 * thread of its own. */
#include "busy.h"

#include <dirent.h>
#include <stdio.h>
#include <time.h>

static CUcontext primary;
static struct stall *stall;

BEFORE_EACH
{
    primary = use_primary_context();
    stall = prepare_stall();
}

static void count_drop(void *drops)
{
    ++*(atomic_int *)drops;
}

static void expect_a_drop_runs(void)
{
    static atomic_int drops;
    int before = drops;
    OK(cushim_release_later(cushim_own(NULL, count_drop, &drops)));
    AWAIT(drops, before + 1);
}

static void expect_frees_in(CUcontext context)
{
    OK(cushim_cuCtxPushCurrent(context));
    struct buffer buffers[] = {device_buffer(), pool_buffer(made_stream()), pool_buffer(NULL)};
    for (size_t i = 0; i < LENGTH(buffers); i++) {
        OK(cushim_release_later(buffers[i].ref));
        await_free(buffers[i]);
    }
    OK(cushim_cuCtxPopCurrent(NULL));
}

TEST(a_release_that_waits_for_the_gpu_delays_no_stranger)
{
    CUcontext other = create_context(NULL);
    struct buffer buffer = device_buffer();
    begin_stall(stall, made_stream());
    OK(cushim_release_later(buffer.ref));
    watch();
    expect_frees_in(other);
    expect_a_drop_runs();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
}

/* No shim sees the stall, so only the driver's free waits for it. */
TEST(a_free_that_blocks_delays_no_stranger)
{
    CUcontext other = create_context(NULL);
    struct buffer buffer = device_buffer();
    begin_stall_unseen(stall, foreign_stream());
    OK(cushim_release_later(buffer.ref));
    await_free(buffer);
    OK(cushim_cuCtxSetCurrent(NULL));
    expect_frees_in(other);
    expect_a_drop_runs();
    EXPECT_EQ(cushim_flush(0), CUSHIM_TIMEOUT);
    end_stall(stall);
    OK(cushim_flush(-1));
}

TEST(a_drop_that_blocks_delays_no_free)
{
    static struct gate gate;
    OK(cushim_release_later(cushim_own(NULL, wait_at, &gate)));
    gate_wait_reached(&gate);
    expect_frees_in(primary);
    gate_open(&gate);
}

static bool goes_at_a_flush(cushim_ref ref)
{
    uint64_t objects = count().objects;
    OK(cushim_release_later(ref));
    OK(cushim_flush(-1));
    return count().objects < objects;
}

TEST(a_capture_holds_back_the_release_of_its_own_context_alone)
{
    cushim_ref stranger, own, primary_count;
    create_context(&stranger);
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&(CUcontext){NULL}, 0, &primary_count));
    OK(cushim_cuCtxSetCurrent(create_context(&own)));
    CUstream stream = foreign_stream();
    begin_capture_seen(stream);
    EXPECT(goes_at_a_flush(stranger));
    EXPECT(goes_at_a_flush(primary_count));
    EXPECT(!goes_at_a_flush(own));
    OK(cushim_cuCtxSetCurrent(primary));
    end_capture_seen(stream);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().objects, 0);
}

TEST(a_green_contexts_capture_counts_as_the_primary_ones, .repeat = 2)
{
    cushim_ref stranger, primary_count;
    create_context(&stranger);
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&(CUcontext){NULL}, 0, &primary_count));
    CUstream stream = stream_of_sort(_i ? GREEN : MADE);
    begin_capture_seen(stream);
    EXPECT(goes_at_a_flush(stranger));
    EXPECT(!goes_at_a_flush(primary_count));
    uint64_t objects = count().objects;
    end_capture_seen(stream);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().objects, objects - 1);
}

static int64_t calls_while_idle(void)
{
    watch();
    int64_t before = sim->calls(NULL);
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    return sim->calls(NULL) - before;
}

enum { MANY = 100000 };
enum { BY_STALL, BY_UNSEEN_CAPTURE, BY_CAPTURE, BY_KEEP, OBSTACLES };

/* They come in many rounds. A slow machine only makes fewer calls. */
TEST(many_releases_that_wait_cost_few_calls, .repeat = OBSTACLES)
{
    static cushim_ref refs[MANY];
    need_simulator("counts driver calls");
    CUstream stream = made_stream(), own = foreign_stream();
    for (int i = 0; i < MANY; i++) {
        if (_i == BY_CAPTURE)
            OK(cushim_cuDevicePrimaryCtxRetain_owned(&(CUcontext){NULL}, 0, &refs[i]));
        else
            OK(cushim_cuMemAllocAsync_owned(&(CUdeviceptr){0}, 8, own, &refs[i]));
    }
    if (_i == BY_STALL || _i == BY_KEEP)
        begin_stall(stall, stream);
    else
        (_i == BY_CAPTURE ? begin_capture_seen : begin_capture_unseen)(stream);
    for (int i = 0; i < MANY; i++) {
        if (_i == BY_KEEP && i % 20 == 0)
            OK(cushim_keep(refs[i], stream));
        OK(cushim_release_later(refs[i]));
        if (i % 1000 == 0)
            nanosleep(&(struct timespec){.tv_nsec = 1500000}, NULL);
    }
    EXPECT_NE(cushim_flush(_i == BY_CAPTURE ? -1 : 10), CUSHIM_FAILED);
    EXPECT_LE(calls_while_idle(), _i == BY_CAPTURE ? 0 : 1500);
    EXPECT_GE(count().objects, MANY);

    if (_i == BY_CAPTURE || _i == BY_UNSEEN_CAPTURE)
        (_i == BY_CAPTURE ? end_capture_seen : end_capture_unseen)(stream);
    end_stall(stall);
    OK(cushim_cuStreamSynchronize(stream));
    OK(cushim_cuStreamDestroy(stream));
    OK(cushim_flush(-1));
    EXPECT_EQ(count().objects, 0);
    EXPECT_EQ(calls_while_idle(), 0);
}

static int workers(void)
{
    if (!threads_folder())
        skip("it reads the names of threads in /proc");
    int found = 0;
    DIR *tasks = opendir(threads_folder());
    EXPECT(tasks);
    for (const struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "%s/%s/comm", threads_folder(), task->d_name);
        FILE *file = fopen(path, "r");
        found += file && fgets(name, sizeof name, file) && strcmp(name, "cushim\n") == 0;
        if (file)
            fclose(file);
    }
    closedir(tasks);
    return found;
}

enum { CONTEXTS = 40, MOST_WORKERS = 16 };

TEST(the_threads_are_bounded, .repeat = 2)
{
    need_simulator("stalls 40 contexts");
    bool frees_block = _i;
    struct stall *stalls[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++) {
        OK(cushim_cuCtxSetCurrent(create_context(NULL)));
        struct buffer buffer = device_buffer();
        stalls[i] = prepare_stall();
        (frees_block ? begin_stall_unseen : begin_stall)(stalls[i], foreign_stream());
        OK(cushim_release_later(buffer.ref));
    }
    watch();
    expect_a_drop_runs();
    if (!frees_block)
        expect_frees_in(primary);
    EXPECT_GE(workers(), 1);
    EXPECT_LE(workers(), MOST_WORKERS);
    for (int i = 0; i < CONTEXTS; i++)
        end_stall(stalls[i]);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}

static void *flush_again_and_again(void *state)
{
    for (struct gate *stop = state; !stop->opened; stop->reached++)
        cushim_flush(0);
    return NULL;
}

TEST(other_threads_flushes_do_not_prolong_one)
{
    static atomic_int drops;
    struct gate stop = {0};
    CUstream stream = made_stream();
    cushim_ref ref = cushim_own(NULL, count_drop, &drops);
    begin_stall(stall, stream);
    OK(cushim_keep(ref, stream));
    pthread_t thread = start_thread(flush_again_and_again, &stop);
    AWAIT(stop.reached, 1);
    for (int i = 0; i < 20; i++)
        OK(cushim_flush(-1));
    stop.opened = 1;
    join_thread(thread);
    end_stall(stall);
}

static void leave_every_lane_waiting(atomic_int *drops)
{
    CUstream stream = made_stream();
    struct buffer buffers[] = {device_buffer(), pool_buffer(made_stream()), pool_buffer(NULL)};
    cushim_ref data = cushim_own(NULL, count_drop, drops);
    begin_stall(stall, stream);
    OK(cushim_keep(data, stream));
    OK(cushim_release_later(data));
    for (size_t i = 0; i < LENGTH(buffers); i++)
        OK(cushim_release_later(buffers[i].ref));
}

static atomic_int kept_drops;

static void inherit_no_waits(void)
{
    int64_t calls = sim ? sim->calls(NULL) : 0;
    OK(cushim_flush(-1));
    EXPECT_EQ(count().objects, 0);
    EXPECT_EQ(kept_drops, 0);
    EXPECT(!sim || sim->calls(NULL) == calls);
    _Exit(0); /* the driver's exit handlers are the parent's */
}

TEST(a_forked_child_inherits_no_waits)
{
    leave_every_lane_waiting(&kept_drops);
    for (int i = 0; i < 10; i++) {
        EXPECT_EQ(cushim_flush(0), CUSHIM_TIMEOUT);
        EXPECT_EQ(run_in_child(inherit_no_waits), 0);
    }
    end_stall(stall);
    AWAIT(kept_drops, 1);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}

static void expect_the_worker_has_stopped(void)
{
    int64_t calls = sim ? sim->calls(NULL) : 0;
    watch();
    EXPECT(!sim || sim->calls(NULL) == calls);
    end_stall(stall);
    watch();
    EXPECT_EQ(kept_drops, 0);
}

TEST(an_exit_does_not_wait_for_the_gpu)
{
    OK(atexit(expect_the_worker_has_stopped));
    leave_every_lane_waiting(&kept_drops);
    EXPECT_EQ(cushim_flush(5), CUSHIM_TIMEOUT);
}
