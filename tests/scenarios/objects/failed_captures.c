/* A capture that does not end well takes the caller's graph with it, and the graph's ref must not
 * then destroy whichever graph has its address. */
#include "fixture.h"

#if CUDA_VERSION >= 12030
static CUstream stream;
static cushim_ref stream_ref;

static void ruin(void)
{
    EXPECT_NE(cushim_cuStreamSynchronize(stream), CUDA_SUCCESS);
}

static void ruin_and_end(void)
{
    ruin();
    EXPECT_NE(cushim_cuStreamEndCapture(stream, &(CUgraph){NULL}), CUDA_SUCCESS);
}

static void destroy_stream(void)
{
    OK(cushim_cuStreamDestroy(stream));
}

static void abandon(void)
{
    allow_in_log(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    ruin();
    OK(cushim_release(stream_ref));
    OK(cushim_flush(-1));
}

static void (*const failures[])(void) = {ruin_and_end, destroy_stream, abandon, reset_primary};

static CUgraph begin_capture(cushim_ref *ref)
{
    CUgraph graph;
    need_symbol("cuStreamBeginCaptureToGraph");
    use_primary_context();
    stream = create_stream(&stream_ref);
    OK(cushim_cuGraphCreate_owned(&graph, 0, ref));
    OK(cushim_cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0,
                                          CU_STREAM_CAPTURE_MODE_GLOBAL));
    return graph;
}

TEST(the_graphs_ref_is_gone, .repeat = LENGTH(failures))
{
    CUgraph successor;
    cushim_ref ref;
    begin_capture(&ref);
    failures[_i]();
    OK(RAW(cuGraphCreate)(&successor, 0));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    OK(RAW(cuGraphDestroy)(successor));
    cushim_release(stream_ref);
    expect_nothing_left();
}

TEST(a_release_that_waited_for_the_capture_destroys_nothing, .repeat = LENGTH(failures))
{
    cushim_ref ref;
    begin_capture(&ref);
    OK(cushim_release(ref));
    failures[_i]();
    cushim_release(stream_ref);
    expect_nothing_left();
}

TEST(a_capture_that_ends_well_leaves_the_graph, .repeat = 2)
{
    cushim_ref ref;
    CUgraph graph = begin_capture(&ref);
    OK(cushim_cuStreamEndCapture(stream, _i ? &graph : NULL));
    OK(cushim_release(ref));
    OK(cushim_release(stream_ref));
    expect_nothing_left();
}
#else
TEST(the_graphs_ref_is_gone)
{
    skip("this cuda.h cannot capture into a graph");
}
#endif
