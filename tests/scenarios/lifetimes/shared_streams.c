/* With CUSHIM_SHARED_STREAMS, other code may destroy a stream that a plain shim made. */
#include "busy.h"

static struct stall *stall;

BEFORE_EACH
{
    OK(setenv("CUSHIM_SHARED_STREAMS", "1", 1));
    use_primary_context();
    stall = prepare_stall();
}

static void expect_it_outlives_the_stall(struct buffer buffer)
{
    OK(cushim_release_later(buffer.ref));
    EXPECT_EQ(cushim_flush(20), CUSHIM_TIMEOUT);
    EXPECT(is_there(buffer));
    end_stall(stall);
    OK(cushim_flush(-1));
    EXPECT(!is_there(buffer));
}

TEST(a_release_leaves_the_dead_stream_alone_and_waits_for_its_work, .repeat = 3)
{
    CUstream stream = made_stream();
    struct buffer buffer = _i == 0 ? device_buffer() : pool_buffer(_i == 1 ? stream : NULL);
    begin_stall(stall, stream);
    OK(RAW(cuStreamDestroy)(stream));
    expect_it_outlives_the_stall(buffer);
}

TEST(other_codes_work_on_an_owned_stream_still_counts)
{
    cushim_ref ref;
    struct buffer buffer = pool_buffer(NULL);
    begin_stall_unseen(stall, create_stream(&ref));
    expect_it_outlives_the_stall(buffer);
}
