/* A program that includes its own toolkit's cuda.h, which may be older than the shims. */
#ifdef INCLUDE_BEFORE
#include <cuda.h>
#endif

#include <cushim_cuda.h>

#ifdef INCLUDE_AFTER
#include <cuda.h>
#endif

#include "testing.h"

TEST(names_mean_what_the_programs_header_says)
{
    CUcontext context, current;
    cushim_ref ref;
    OK(cuInit(0));
#if CUDA_VERSION >= 13000
    OK(cushim_cuCtxCreate_owned(&context, NULL, 0, 0, &ref));
#else
    OK(cushim_cuCtxCreate_owned(&context, 0, 0, &ref));
#endif
    OK(cuCtxGetCurrent(&current));
    EXPECT_EQ(current, context);

    CUgraph graph;
    CUgraphNode node;
    size_t edges = 1;
    OK(cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddEmptyNode(&node, graph, NULL, 0));
#if CUDA_VERSION >= 13000
    OK(cushim_cuGraphGetEdges(graph, NULL, NULL, NULL, &edges));
#else
    OK(cushim_cuGraphGetEdges(graph, NULL, NULL, &edges));
#endif
    EXPECT_EQ(edges, 0);
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_release(ref));
}
