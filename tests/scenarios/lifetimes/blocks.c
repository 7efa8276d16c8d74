#include "blocks.h"

#include <stdio.h>

size_t block_size;

struct stall *prepare_blocks(void)
{
    size_t free_bytes, total;
    if (sim)
        sim->set_device_memory(20 << 20);
    use_primary_context();
    struct stall *stall = prepare_stall();
    OK(RAW(cuMemGetInfo)(&free_bytes, &total));
    block_size = free_bytes / 5 * 3 >> 21 << 21;
    return stall;
}

void be_impatient(void)
{
    OK(setenv("CUSHIM_PRESSURE_WAIT_MS", "100", 1));
}

static CUresult try_block(struct buffer *block, CUstream pool_stream)
{
    return pool_stream
               ? cushim_cuMemAllocAsync_owned(&block->address, block_size, pool_stream, &block->ref)
               : cushim_cuMemAlloc_owned(&block->address, block_size, &block->ref);
}

struct buffer take_block(CUstream pool_stream)
{
    struct buffer block;
    OK(try_block(&block, pool_stream));
    return block;
}

void expect_shortage(size_t live, size_t pending, size_t kept)
{
    char text[200];
    struct buffer block;
    EXPECT_EQ(try_block(&block, NULL), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(block.ref, 0);
    snprintf(text, sizeof text, "%zu bytes live, %zu bytes pending release and %zu bytes kept",
             live, pending, kept);
    EXPECT_CONTAINS(cushim_last_error(), text);
}

void *take_block_in(void *context)
{
    OK(cushim_cuCtxSetCurrent(context));
    take_block(NULL);
    return NULL;
}

CUstream stream_of_source(int source)
{
    return source == FROM_DEVICE   ? NULL
           : source == FROM_LEGACY ? CU_STREAM_LEGACY
           : source == FROM_MADE   ? made_stream()
                                   : foreign_stream();
}
