/* Pool memory whose free is queued is not handed out while earlier work still uses it. */
#include "busy.h"

static struct stall *stall;

BEFORE_EACH
{
    use_primary_context();
    stall = prepare_stall();
}

static uint32_t *pinned_word(void)
{
    void *word;
    OK(RAW(cuMemHostAlloc)(&word, sizeof(uint32_t), 0));
    return word;
}

static void fill(CUdeviceptr address, uint32_t value, CUstream stream)
{
    OK(cushim_cuMemsetD32Async(address, value, BUFFER_SIZE / sizeof value, stream));
}

/* Enough that allocations take over the frees, and would reuse what was freed too early. */
static void churn(CUstream stream)
{
    for (int i = 0; i < 200; i++) {
        struct buffer buffer = pool_buffer(stream);
        fill(buffer.address, 2, stream);
        OK(cushim_release_later(buffer.ref));
    }
}

TEST(a_flush_leaves_the_bytes_to_their_reader, .repeat = SORTS)
{
    uint32_t *seen = pinned_word();
    CUstream own = made_stream();
    struct buffer buffer = pool_buffer(own);
    fill(buffer.address, 1, own);
    OK(cushim_cuStreamSynchronize(own));
    CUstream reader = stream_of_sort(_i);
    begin_stall(stall, reader);
    OK(cushim_cuMemcpyDtoHAsync(seen, buffer.address, sizeof *seen, reader));

    OK(cushim_release_later(buffer.ref));
    OK(cushim_flush(5000));
    churn(own);
    expect_stream_runs(stall, own);
    end_stall(stall);
    OK(cushim_cuStreamSynchronize(reader));
    EXPECT_EQ(*seen, 1);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}

/* No shim sees that work, and so no mark is behind it. */
TEST(pool_memory_waits_for_other_code_on_its_own_stream, .repeat = SORTS)
{
    uint32_t *seen = pinned_word();
    CUstream other = made_stream(), own = stream_of_sort(_i);
    struct buffer buffer = pool_buffer(own);
    fill(buffer.address, 1, own);
    OK(cushim_cuStreamSynchronize(own));
    begin_stall_unseen(stall, own);
    OK(RAW(cuMemcpyDtoHAsync)(seen, buffer.address, sizeof *seen, own));

    OK(cushim_release_later(buffer.ref));
    EXPECT_NE(cushim_flush(20), CUSHIM_FAILED);
    end_stall(stall);
    churn(other);
    OK(cushim_cuStreamSynchronize(own));
    EXPECT_EQ(*seen, 1);
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}

TEST(an_allocation_frees_only_on_the_memorys_own_stream, .repeat = SORTS)
{
    need_simulator("relies on its report of a use after a free");
    CUstream own = stream_of_sort(_i);
    struct buffer buffer = pool_buffer(own);
    begin_stall(stall, own);
    fill(buffer.address, 1, own);
    OK(cushim_release_later(buffer.ref));
    churn(own);
    watch();
    end_stall(stall);
    OK(cushim_cuStreamSynchronize(own));
    OK(cushim_flush(-1));
    EXPECT_EQ(count().allocations, 0);
}
