/* What the releases after 13.2 add. No GPU has run these. */
#include "fixture.h"

#if CUDA_VERSION < 13030
TEST(these_need_a_newer_header)
{
    skip("they need cuda.h 13.3");
}
#else
struct tally {
    atomic_int calls, drops;
};

static void count_drop(void *tally)
{
    ((struct tally *)tally)->drops++;
}

static void count_call(void *tally)
{
    ((struct tally *)tally)->calls++;
}

static CUresult count_difference(void *tally, CUgraphNode node, const CUgraphNodeParams *before,
                                 const CUgraphNodeParams *after, CUgraphRecaptureStatus status)
{
    EXPECT(node && before && after && status == CU_GRAPH_RECAPTURE_ELIGIBLE_FOR_UPDATE);
    EXPECT_EQ(((struct tally *)tally)->drops, 0);
    count_call(tally);
    return CUDA_SUCCESS;
}

TEST(a_recaptures_callback_lives_until_the_capture_ends_in_any_way, .repeat = 2)
{
    static struct tally tally;
    CUgraph graph, same;
    cushim_ref stream_ref, graph_ref, memory_ref;
    need_symbol("cuStreamBeginRecaptureToGraph");
    use_primary_context();
    CUstream stream = create_stream(&stream_ref);
    CUdeviceptr memory = allocate(64, &memory_ref);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemsetD8Async(memory, 1, 64, stream));
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &graph_ref));

    OK(cushim_cuStreamBeginRecaptureToGraph_closure(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph,
                                                    count_difference, &tally, NULL, count_drop,
                                                    NULL));
    OK(cushim_cuMemsetD8Async(memory, 2, 64, stream));
    OK(cushim_release(graph_ref)); /* which must wait for the capture */
    OK(cushim_flush(-1));
    EXPECT_EQ(tally.drops, 0);
    if (_i == 0) {
        OK(cushim_cuStreamEndCapture(stream, &same));
        EXPECT_EQ(same, graph);
        EXPECT_EQ(tally.calls, 1);
    }
    OK(cushim_cuStreamDestroy(stream));
    EXPECT_EQ(tally.drops, 1);
    OK(cushim_release(memory_ref));
    expect_nothing_left();
}

TEST(an_endpoint_goes_before_its_ids_even_if_its_id_is_zero)
{
    CUlogicalEndpointId first, again;
    CUlogicalEndpointProp properties = {.type = CU_LOGICAL_ENDPOINT_TYPE_UNICAST};
    cushim_ref ids, endpoints[2];
    need_simulator("makes endpoints, which need a fabric");
    use_primary_context();
    OK(cushim_cuLogicalEndpointIdReserve_owned(&first, 4, &ids));
    EXPECT_EQ(first, 0);
    OK(cushim_cuLogicalEndpointCreate_owned(first, &properties, &endpoints[0]));
    OK(cushim_cuLogicalEndpointCreate_owned(first + 3, &properties, &endpoints[1]));
    OK(cushim_release(ids));
    OK(cushim_release(endpoints[1]));
    OK(cushim_flush(-1));
    EXPECT_EQ(count().objects, 2);
    OK(cushim_release(endpoints[0]));
    expect_nothing_left();
    OK(RAW(cuLogicalEndpointIdReserve)(&again, 4));
    EXPECT_EQ(again, first);
}

#if CUDA_VERSION >= 13040
TEST(the_later_versions_of_a_nodes_functions_take_closures)
{
    static struct tally added, set;
    CUgraph graph;
    CUgraphNode node;
    cushim_ref graph_ref;
    need_symbol("cuGraphNodeSetParams_v2");
    use_primary_context();
    OK(cushim_cuGraphCreate_owned(&graph, 0, &graph_ref));
    CUgraphNodeParams host = {.type = CU_GRAPH_NODE_TYPE_HOST,
                              .host = {.fn = count_call, .userData = &added}};
    OK(cushim_cuGraphAddNode_v3_closure(&node, graph, NULL, NULL, 0, &host, NULL, count_drop,
                                        NULL));
    host.host.userData = &set;
    OK(cushim_cuGraphNodeSetParams_v2_closure(node, &host, NULL, count_drop, NULL));
    EXPECT_EQ(set.drops, 0);
    OK(cushim_release(graph_ref));
    AWAIT(added.drops, 1);
    AWAIT(set.drops, 1);
    expect_nothing_left();
}
#endif
#endif
