/* cushim_keep: an object outlives the work that is queued on one stream so far. */
#include "busy.h"

static struct stall *stall, *second_stall;

BEFORE_EACH
{
    OK(cushim_cuInit(0));
    use_primary_context();
    stall = prepare_stall();
    second_stall = prepare_stall();
}

static void count_drop(void *drops)
{
    ++*(atomic_int *)drops;
}

/* Own data that only the keep holds. */
static void keep_data(atomic_int *drops, CUstream stream)
{
    cushim_ref ref = cushim_own(NULL, count_drop, drops);
    OK(cushim_keep(ref, stream));
    OK(cushim_release(ref));
}

TEST(data_is_dropped_when_the_work_is_done, .repeat = SORTS)
{
    static atomic_int drops;
    CUstream stream = stream_of_sort(_i);
    begin_stall_unseen(stall, stream);
    keep_data(&drops, stream);
    OK(cushim_flush(5000));
    EXPECT_EQ(drops, 0);
    end_stall(stall);
    AWAIT(drops, 1);
}

TEST(a_flush_after_a_synchronize_finds_it_dropped, .repeat = SORTS)
{
    static atomic_int drops;
    CUstream stream = stream_of_sort(_i);
    for (int i = 1; i <= 50; i++) {
        keep_data(&drops, stream);
        OK(cushim_cuStreamSynchronize(stream));
        OK(cushim_flush(-1));
        EXPECT_EQ(drops, i);
    }
}

TEST(neither_later_work_nor_another_stream_delays_it)
{
    static atomic_int first, second, idle;
    CUstream stream = made_stream();
    begin_stall(stall, stream);
    keep_data(&first, stream);
    begin_stall(second_stall, stream);
    keep_data(&second, stream);
    keep_data(&idle, foreign_stream());
    AWAIT(idle, 1);
    end_stall(stall);
    AWAIT(first, 1);
    OK(cushim_flush(5000));
    EXPECT_EQ(second, 0);
    end_stall(second_stall);
    AWAIT(second, 1);
}

TEST(it_waits_for_every_stream_that_keeps_it)
{
    static atomic_int drops;
    CUstream first = made_stream(), second = foreign_stream();
    cushim_ref ref = cushim_own(NULL, count_drop, &drops);
    begin_stall(stall, first);
    begin_stall(second_stall, second);
    OK(cushim_keep(ref, first));
    OK(cushim_keep(ref, second));
    OK(cushim_release_later(ref));
    end_stall(stall);
    OK(cushim_cuStreamSynchronize(first));
    OK(cushim_flush(5000));
    EXPECT_EQ(drops, 0);
    end_stall(second_stall);
    AWAIT(drops, 1);
}

TEST(an_explicit_release_of_pool_memory_waits_for_it, .repeat = SORTS)
{
    struct buffer buffer = pool_buffer(made_stream());
    CUstream stream = stream_of_sort(_i);
    begin_stall_unseen(stall, stream);
    OK(cushim_keep(buffer.ref, stream));
    OK(cushim_release(buffer.ref));
    OK(cushim_flush(5000));
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
}

TEST(the_stream_may_be_destroyed_meanwhile)
{
    static atomic_int drops;
    CUstream stream = foreign_stream();
    begin_stall_unseen(stall, stream);
    keep_data(&drops, stream);
    OK(RAW(cuStreamDestroy)(stream));
    OK(cushim_flush(5000));
    EXPECT_EQ(drops, 0);
    end_stall(stall);
    AWAIT(drops, 1);
}

TEST(the_stream_may_be_of_another_context)
{
    struct buffer buffer = device_buffer();
    OK(cushim_cuCtxSetCurrent(create_context(NULL)));
    struct stall *elsewhere = prepare_stall();
    CUstream stream = made_stream();
    OK(cushim_cuCtxSetCurrent(NULL));
    begin_stall(elsewhere, stream);
    OK(cushim_keep(buffer.ref, stream));
    OK(cushim_release_later(buffer.ref));
    OK(cushim_flush(5000));
    EXPECT(is_there(buffer));
    end_stall(elsewhere);
    await_free(buffer);
}

TEST(the_end_of_the_streams_context_ends_it)
{
    static atomic_int drops;
    CUcontext context = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(context));
    CUstream stream = made_stream();
    for (int i = 0; i < 100; i++)
        keep_data(&drops, stream);
    OK(cushim_cuCtxDestroy(context));
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 100);
}

TEST(under_capture_the_graph_keeps_it, .repeat = 2)
{
    static atomic_int drops;
    CUgraph graph;
    CUstream stream = _i ? made_stream() : foreign_stream();
    (_i ? begin_capture_seen : begin_capture_unseen)(stream);
    keep_data(&drops, stream);
    OK(_i ? cushim_cuStreamEndCapture(stream, &graph) : RAW(cuStreamEndCapture)(stream, &graph));
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 0);
    OK(_i ? cushim_cuGraphDestroy(graph) : RAW(cuGraphDestroy)(graph));
    AWAIT(drops, 1);
}

TEST(on_the_legacy_stream_it_ruins_no_capture)
{
    static atomic_int drops;
    allow_in_log(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    CUstream stream = stream_of_sort(FOREIGN_BLOCKING);
    begin_stall_unseen(stall, NULL);
    begin_capture_unseen(stream);
    keep_data(&drops, NULL);
    watch();
    EXPECT_EQ(drops, 0);
    end_stall(stall);
    AWAIT(drops, 1);
    end_capture_unseen(stream);
}

TEST(it_holds_even_if_no_event_can_be_made)
{
    static atomic_int drops;
    need_simulator("makes a call fail");
    allow_in_log(CUDA_ERROR_OUT_OF_MEMORY);
    CUstream stream = foreign_stream();
    begin_stall_unseen(stall, stream);
    sim->fail("cuEventCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    keep_data(&drops, stream);
    watch();
    EXPECT_EQ(drops, 0);
    end_stall(stall);
    AWAIT(drops, 1);
}

TEST(a_refusal_says_why_and_keeps_nothing)
{
    static atomic_int drops;
    cushim_ref ref = cushim_own(NULL, count_drop, &drops);
    OK(cushim_cuCtxSetCurrent(NULL));
    EXPECT_EQ(cushim_keep(ref, NULL), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "context");
    OK(cushim_release(ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 1);
    EXPECT_EQ(cushim_keep(ref, NULL), CUSHIM_GONE);
    EXPECT_EQ(cushim_keep(0, NULL), CUSHIM_GONE);
}
