/* Under capture cuMemAllocAsync only adds a node, and may name one address twice. */
#include "fixture.h"

enum { SIZE = 4096 };

TEST(they_are_the_graphs_and_not_live)
{
    use_primary_context();
    cushim_ref stream_ref, refs[2], graph_ref;
    CUstream stream = create_stream(&stream_ref);
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec exec;
    size_t nodes;
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 3; i++) {
        OK(i < 2 ? cushim_cuMemAllocAsync_owned(&memory, SIZE, stream, &refs[i])
                 : cushim_cuMemAllocAsync(&memory, SIZE, stream));
        EXPECT_EQ(cushim_find_allocation(memory, NULL), CUSHIM_GONE);
        EXPECT_EQ(count().allocations, 0);
        OK(cushim_cuMemFreeAsync(memory, stream));
    }
    EXPECT(refs[0] && refs[1] && refs[0] != refs[1]);

    /* A finalizer need not know where its memory came from. */
    EXPECT_EQ(cushim_release(refs[0]), CUSHIM_OK);
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &graph_ref));
    EXPECT_EQ(cushim_release(refs[1]), CUSHIM_OK);
    OK(cushim_cuGraphGetNodes(graph, NULL, &nodes));
    EXPECT_EQ(nodes, 6);

    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuStreamSynchronize(stream));
    EXPECT_EQ(count().bytes, 0);
    OK(cushim_cuGraphExecDestroy(exec));
    EXPECT_EQ(cushim_release(graph_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_OK);
    expect_nothing_left();
}

TEST(a_refused_free_of_older_memory_keeps_its_entry)
{
    use_primary_context();
    cushim_ref ref;
    CUstream stream = create_stream(NULL);
    CUdeviceptr older;
    CUgraph graph;
    OK(cushim_cuMemAllocAsync_owned(&older, SIZE, stream, &ref));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT_EQ(cushim_cuMemFreeAsync(older, stream), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cushim_find_allocation(older, NULL), CUSHIM_OK);
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    OK(cushim_cuStreamDestroy(stream));
    expect_nothing_left();
}
