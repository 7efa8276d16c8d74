/* A node's parameters change while execs still use the old ones. */
#include "fixture.h"

static CUresult set_node(CUgraphNode node, struct probe *probe)
{
    const CUDA_HOST_NODE_PARAMS parameters = {.fn = probe_call, .userData = probe};
    return cushim_cuGraphHostNodeSetParams_closure(node, &parameters, NULL, probe_drop,
                                                   &probe->ref);
}

static CUgraph graph_with(struct probe *probe, CUgraphNode *node)
{
    CUgraph graph;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(add_host_node(graph, probe, node));
    return graph;
}

TEST(the_old_exec_calls_the_old_data_and_keeps_it_alive)
{
    struct probe p = {0}, q = {0};
    CUgraphNode node;
    CUgraph graph = graph_with(&p, &node);
    CUgraphExec old = instantiate(graph);
    OK(set_node(node, &q));
    CUgraphExec new = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));

    run_graph(old);
    expect_alive(&p, 1);
    expect_alive(&q, 0);
    run_graph(new);
    OK(cushim_cuGraphExecDestroy(new));
    await_drop(&q);
    EXPECT_EQ(q.calls, 1);

    run_graph(old);
    expect_alive(&p, 2);
    OK(cushim_cuGraphExecDestroy(old));
    await_drop(&p);
}

TEST(a_node_remembers_its_graph_through_many_changes)
{
    struct probe probes[4] = {{0}};
    CUgraphNode node;
    CUgraph graph = graph_with(&probes[0], &node);
    for (int i = 1; i < 4; i++)
        OK(set_node(node, &probes[i]));
    OK(cushim_cuGraphDestroy(graph));
    for (int i = 0; i < 4; i++)
        await_drop(&probes[i]);
}

/* The clone's node has the original's token, which must not lead to the original's graph. */
TEST(a_closure_set_on_a_clone_outlives_the_original)
{
    struct probe p = {0}, q = {0};
    CUgraphNode node, cloned;
    CUgraph graph = graph_with(&p, &node), clone;
    OK(cushim_cuGraphClone(&clone, graph));
    OK(cushim_cuGraphNodeFindInClone(&cloned, node, clone));
    OK(set_node(cloned, &q));
    OK(cushim_cuGraphDestroy(graph));
    expect_alive(&q, 0);

    CUgraphExec exec = instantiate(clone);
    run_graph(exec);
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_cuGraphDestroy(clone));
    await_drop(&p);
    expect_alive(&q, 1);
    OK(cushim_release(q.ref));
    EXPECT_EQ(q.drops, 1);
}

TEST(an_updated_exec_keeps_the_new_data_alive)
{
    struct probe p = {0}, q = {0};
    CUgraph first = capture(&p), second = capture(&q);
    CUgraphExec exec = instantiate(first);
    CUgraphExecUpdateResultInfo result;
    OK(cushim_cuGraphExecUpdate(exec, second, &result));
    OK(cushim_cuGraphDestroy(first));
    OK(cushim_cuGraphDestroy(second));
    expect_alive(&q, 0);

    run_graph(exec);
    expect_alive(&q, 1);
    OK(cushim_cuGraphExecDestroy(exec));
    await_drop(&p);
    await_drop(&q);
    EXPECT_EQ(p.calls, 0);
}

TEST(getters_hand_back_the_users_function_and_data)
{
    struct probe probe = {0};
    CUgraphNode node;
    size_t count = 1;
    CUgraph graph = capture(&probe);
    OK(cushim_cuGraphGetNodes(graph, &node, &count));
    CUDA_HOST_NODE_PARAMS seen;
    OK(cushim_cuGraphHostNodeGetParams(node, &seen));
    EXPECT(seen.fn == probe_call && seen.userData == &probe);

    /* After the drop that data is no more, so what a getter gives must be harmless. */
    OK(cushim_release(probe.ref));
    OK(cushim_cuGraphHostNodeGetParams(node, &seen));
    seen.fn(seen.userData);
    EXPECT_EQ(probe.calls, 0);
    OK(cushim_cuGraphDestroy(graph));
}

TEST(plain_parameters_pass_straight_through)
{
    struct probe probe = {0};
    CUgraph graph;
    CUgraphNode node;
    CUDA_HOST_NODE_PARAMS given = {.fn = probe_call, .userData = &probe}, seen;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddHostNode(&node, graph, NULL, 0, &given));
    EXPECT_EQ(counts_now().closures, 0);
    OK(cushim_cuGraphHostNodeGetParams(node, &seen));
    EXPECT(seen.fn == probe_call && seen.userData == &probe);
    run_graph(instantiate(keep(graph)));
    EXPECT_EQ(probe.calls, 1);
}

#if CUDA_VERSION >= 12020
TEST(a_tagged_union_is_left_as_the_caller_wrote_it)
{
    need_symbol("cuGraphAddNode");
    struct probe probe = {0};
    CUgraph graph;
    CUgraphNode node;
    CUgraphNodeParams given = {.type = CU_GRAPH_NODE_TYPE_HOST};
    given.host.fn = probe_call;
    given.host.userData = &probe;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(any_graph_add_node(&node, graph, &given, NULL, probe_drop, NULL));
    EXPECT(given.host.fn == probe_call && given.host.userData == &probe);

#if CUDA_VERSION >= 13020
    if (can_test("cuGraphNodeGetParams", 13020)) {
        CUgraphNodeParams seen = {0};
        OK(cushim_cuGraphNodeGetParams(node, &seen));
        EXPECT(seen.host.fn == probe_call && seen.host.userData == &probe);
    }
#endif
    OK(cushim_cuGraphDestroy(graph));
    await_drop(&probe);
}

static void forbid_drop(void *data)
{
    FAIL("dropped %p, which lies in another member of the union", data);
}

TEST(another_kind_of_node_makes_no_closure_and_gets_its_results)
{
    need_symbol("cuGraphAddNode");
    CUgraph graph;
    CUgraphNode node;
    cushim_ref ref = 1;
    CUgraphNodeParams given = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    given.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    given.alloc.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    given.alloc.bytesize = 4096;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(any_graph_add_node(&node, graph, &given, NULL, forbid_drop, &ref));
    EXPECT(given.alloc.dptr != 0);
    EXPECT_EQ(ref, 0);
    OK(cushim_cuGraphDestroy(graph));
}
#endif
