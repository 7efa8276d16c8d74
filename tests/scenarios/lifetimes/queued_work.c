/* cushim_release_later frees behind the work that is queued in the object's context, on every sort
 * of stream. */
#include "busy.h"

static struct stall *stall;

BEFORE_EACH
{
    use_primary_context();
    stall = prepare_stall();
}

static void expect_it_outlives_the_stall(struct buffer buffer)
{
    OK(cushim_release_later(buffer.ref));
    watch();
    EXPECT(is_there(buffer));
    end_stall(stall);
    await_free(buffer);
    OK(cushim_flush(-1));
}

TEST(device_memory_waits, .repeat = SORTS)
{
    CUstream stream = stream_of_sort(_i);
    struct buffer buffer = device_buffer();
    begin_stall(stall, stream);
    OK(cushim_release_later(buffer.ref));
    EXPECT_EQ(cushim_flush(20), CUSHIM_TIMEOUT);
    EXPECT(is_there(buffer));
    end_stall(stall);
    OK(cushim_flush(-1));
    EXPECT(!is_there(buffer));
}

TEST(pool_memory_waits_for_another_stream, .repeat = SORTS)
{
    struct buffer buffer = pool_buffer(made_stream());
    begin_stall(stall, stream_of_sort(_i));
    expect_it_outlives_the_stall(buffer);
}

TEST(pool_memory_of_any_stream_waits, .repeat = SORTS)
{
    CUstream reader = made_stream();
    struct buffer buffer = pool_buffer(stream_of_sort(_i));
    begin_stall(stall, reader);
    expect_it_outlives_the_stall(buffer);
}
