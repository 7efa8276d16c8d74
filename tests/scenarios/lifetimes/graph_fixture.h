/* What the scenarios of graphs share: an owned buffer, and ways to make a graph use it. */
#ifndef LIFETIMES_GRAPH_FIXTURE_H
#define LIFETIMES_GRAPH_FIXTURE_H

#include "fixture.h"

enum { BYTES = 1 << 16, MARK = 0x5a5a5a5a };

struct buffer {
    CUdeviceptr at;
    cushim_ref ref;
    uint64_t identity;
};

/* In the primary context. `spare` is memory that nobody owns. */
extern struct scene {
    CUcontext context;
    CUstream stream;
    struct buffer buffer;
    CUdeviceptr spare;
} scene;

void set_scene(void);
struct buffer new_buffer(void);

/* Each flushes first. The driver ends a launched graph in its own time, which the second awaits. */
void expect_kept(const struct buffer *buffer);
void expect_freed(const struct buffer *buffer);
/* The same for any object. A ref that was released is gone, so they go by cushim_count. */
void expect_objects(uint64_t objects);
/* Does what a finalizer does, and expects that nothing is destroyed. */
void release_in_vain(cushim_ref ref);

CUgraph new_graph(void);
void begin_capture(void);
CUgraph end_capture(void);
CUgraphExec instantiate(CUgraph graph);
void run(CUgraphExec exec);
uint32_t word_at(CUdeviceptr address);

/* Each writes MARK to one word. */
CUDA_MEMSET_NODE_PARAMS fill_of(CUdeviceptr address);
CUgraphNode add_fill(CUgraph graph, CUdeviceptr address);
CUgraph captured_fill(CUdeviceptr address);

/* The scene's buffer is released, and must last just as long as this, which is run and destroyed.
 */
void expect_exec_keeps_buffer(CUgraphExec exec);
void expect_graph_keeps_buffer(CUgraph graph);

/* Skips the test on a driver that cannot describe a kernel's parameters. */
void need_parameters(void);

/* PTX for `mark(uint32_t *to)`, `mark_boxed(uint32_t unused, struct box box)` and a global `table`
 * of 64 words. Both kernels write MARK. */
const char *marking_ptx(void);
struct box {
    uint64_t filler[40];
    CUdeviceptr to;
};

CUfunction marking_kernel(const char *name);
CUDA_KERNEL_NODE_PARAMS launch_of(CUfunction function, void **arguments);
void launch(CUfunction function, void **arguments);

/* Counts in the atomic_int that it is given. */
void count_up(void *counter);

#endif
