/* Blocks that take most of the device, so that two never fit. */
#ifndef BLOCKS_H
#define BLOCKS_H

#include "busy.h"

extern size_t block_size;

/* Makes the primary context current, and sizes the blocks by what is free beside the stall. */
struct stall *prepare_blocks(void);
/* Only for a test whose wait is meant to be in vain. */
void be_impatient(void);

enum { FROM_DEVICE, FROM_MADE, FROM_LEGACY, FROM_FOREIGN, SOURCES };
CUstream stream_of_source(int source);

/* From that stream's pool, or with NULL from the device. */
struct buffer take_block(CUstream pool_stream);
void *take_block_in(void *context);
/* A block cannot be had, and the explanation gives these numbers of bytes. */
void expect_shortage(size_t live, size_t pending, size_t kept);

#endif
