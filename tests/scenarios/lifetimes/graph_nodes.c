/* A graph keeps what its nodes were added or set with, and passes that on to all made from it. */
#include "graph_fixture.h"

static CUgraph graph;

BEFORE_EACH
{
    set_scene();
    graph = new_graph();
}

static void set_fill(CUgraphNode node, CUdeviceptr address)
{
    const CUDA_MEMSET_NODE_PARAMS fill = fill_of(address);
    OK(cushim_cuGraphMemsetNodeSetParams(node, &fill));
}

static void set_fill_in_exec(CUgraphExec exec, CUgraphNode node, CUdeviceptr address)
{
    const CUDA_MEMSET_NODE_PARAMS fill = fill_of(address);
    OK(cushim_cuGraphExecMemsetNodeSetParams(exec, node, &fill, scene.context));
}

static CUgraphNode only_node(CUgraph of)
{
    CUgraphNode node;
    OK(cushim_cuGraphGetNodes(of, &node, &(size_t){1}));
    return node;
}

static CUgraph clone_of(CUgraph original)
{
    CUgraph clone;
    OK(cushim_cuGraphClone(&clone, original));
    return clone;
}

/* Destroys the child, and returns the parent's copy of it. */
static CUgraph embed(CUgraph parent, CUgraph child, CUgraphNode *node)
{
    OK(cushim_cuGraphAddChildGraphNode(node, parent, NULL, 0, child));
    OK(cushim_cuGraphDestroy(child));
    OK(cushim_cuGraphChildGraphNodeGetGraph(*node, &child));
    return child;
}

TEST(a_fill_node_keeps_its_buffer)
{
    add_fill(graph, scene.buffer.at + 4);
    expect_graph_keeps_buffer(graph);
}

TEST(a_copy_node_keeps_its_source)
{
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = scene.buffer.at + 8,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = scene.spare,
                                .WidthInBytes = 8,
                                .Height = 1,
                                .Depth = 1};
    OK(cushim_cuGraphAddMemcpyNode(&(CUgraphNode){NULL}, graph, NULL, 0, &copy, scene.context));
    expect_graph_keeps_buffer(graph);
}

TEST(an_event_node_keeps_its_event)
{
    CUevent event;
    cushim_ref ref;
    uint64_t objects = count().objects;
    OK(cushim_cuEventCreate_owned(&event, 0, &ref));
    OK(cushim_cuGraphAddEventRecordNode(&(CUgraphNode){NULL}, graph, NULL, 0, event));
    release_in_vain(ref);
    OK(cushim_cuGraphDestroy(graph));
    expect_objects(objects - 1);
}

TEST(a_node_of_a_graph_that_other_code_made_keeps_its_buffer)
{
    OK(RAW(cuGraphCreate)(&graph, 0));
    add_fill(graph, scene.buffer.at);
    expect_graph_keeps_buffer(graph);
}

TEST(what_is_set_on_a_node_or_exec_that_cushim_never_saw_is_not_freed, .repeat = 2)
{
    CUgraphNode node;
    CUgraphExec exec;
    const CUDA_MEMSET_NODE_PARAMS fill = fill_of(scene.spare);
    OK(RAW(cuGraphAddMemsetNode)(&node, graph, NULL, 0, &fill, scene.context));
    if (!_i)
        set_fill(node, scene.buffer.at);
    OK(RAW(cuGraphInstantiateWithFlags)(&exec, graph, 0));
    if (_i)
        set_fill_in_exec(exec, node, scene.buffer.at);
    release_in_vain(scene.buffer.ref);
    run(exec);
}

TEST(new_parameters_take_the_place_of_the_old)
{
    struct buffer old = new_buffer();
    CUgraphNode node = add_fill(graph, old.at);
    release_in_vain(old.ref);
    set_fill(node, scene.buffer.at);
    expect_freed(&old);
    expect_graph_keeps_buffer(graph);
}

TEST(but_not_in_an_exec_that_was_made_before)
{
    CUgraphNode node = add_fill(graph, scene.buffer.at);
    CUgraphExec exec = instantiate(graph);
    set_fill(node, scene.spare);
    expect_exec_keeps_buffer(exec);
}

TEST(nor_in_a_clone)
{
    CUgraphNode node = add_fill(graph, scene.buffer.at);
    CUgraph clone = clone_of(graph);
    set_fill(node, scene.spare);
    expect_graph_keeps_buffer(clone);
}

TEST(a_destroyed_node_lets_go_unless_another_uses_the_same)
{
    CUgraphNode nodes[] = {add_fill(graph, scene.buffer.at), add_fill(graph, scene.buffer.at)};
    OK(cushim_release_later(scene.buffer.ref));
    OK(cushim_cuGraphDestroyNode(nodes[0]));
    expect_kept(&scene.buffer);
    OK(cushim_cuGraphDestroyNode(nodes[1]));
    expect_freed(&scene.buffer);
}

TEST(a_captured_node_can_be_set)
{
    graph = captured_fill(scene.spare);
    set_fill(only_node(graph), scene.buffer.at);
    expect_graph_keeps_buffer(graph);
}

TEST(a_clones_node_can_be_set_however_it_was_found, .repeat = 2)
{
    CUgraphNode node = add_fill(graph, scene.spare);
    CUgraph clone = clone_of(graph);
    if (_i)
        OK(cushim_cuGraphNodeFindInClone(&node, node, clone));
    set_fill(_i ? node : only_node(clone), scene.buffer.at);
    expect_graph_keeps_buffer(clone);
}

TEST(an_exec_keeps_only_the_latest_that_it_was_set_with)
{
    struct buffer old = new_buffer();
    CUgraphNode node = add_fill(graph, scene.spare);
    CUgraphExec exec = instantiate(graph);
    set_fill_in_exec(exec, node, old.at);
    release_in_vain(old.ref);
    set_fill_in_exec(exec, node, scene.buffer.at);
    expect_freed(&old);
    expect_exec_keeps_buffer(exec);
}

TEST(a_pending_launch_outlasts_its_exec, .repeat = 2)
{
    static struct gate gate;
    CUgraphNode node = add_fill(graph, _i ? scene.spare : scene.buffer.at);
    CUgraphExec exec = instantiate(graph);
    if (_i)
        set_fill_in_exec(exec, node, scene.buffer.at);
    stall_stream(&gate, scene.stream);
    OK(cushim_cuGraphLaunch(exec, scene.stream));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_release(scene.buffer.ref));
    settle();
    EXPECT_EQ(cushim_find_allocation(scene.buffer.at, NULL), CUSHIM_OK);
    gate_open(&gate);
    OK(cushim_cuStreamSynchronize(scene.stream));
    expect_freed(&scene.buffer);
}

TEST(an_update_swaps_what_an_exec_keeps)
{
    struct buffer old = new_buffer(), set = new_buffer();
    CUgraphNode node = add_fill(graph, old.at);
    CUgraphExec exec = instantiate(graph);
    set_fill_in_exec(exec, node, set.at);
    OK(cushim_cuGraphDestroy(graph));
    release_in_vain(old.ref);
    release_in_vain(set.ref);

    graph = new_graph();
    add_fill(graph, scene.buffer.at);
    OK(cushim_cuGraphExecUpdate(exec, graph, &(CUgraphExecUpdateResultInfo){0}));
    OK(cushim_cuGraphDestroy(graph));
    expect_freed(&old);
    expect_freed(&set);
    expect_exec_keeps_buffer(exec);
}

TEST(an_update_that_fails_changes_nothing)
{
    add_fill(graph, scene.buffer.at);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    EXPECT_NE(cushim_cuGraphExecUpdate(exec, new_graph(), &(CUgraphExecUpdateResultInfo){0}), 0);
    expect_exec_keeps_buffer(exec);
}

TEST(a_grandparent_keeps_what_the_child_used)
{
    CUgraphNode node;
    CUgraph parent = new_graph();
    embed(parent, captured_fill(scene.buffer.at), &node);
    embed(graph, parent, &node);
    expect_graph_keeps_buffer(graph);
}

TEST(a_node_can_be_added_to_an_embedded_child_or_set_there, .repeat = 2)
{
    CUgraphNode node;
    CUgraph child = embed(graph, captured_fill(scene.spare), &node);
    if (_i)
        set_fill(only_node(child), scene.buffer.at);
    else
        add_fill(child, scene.buffer.at);
    expect_graph_keeps_buffer(graph);
}

TEST(a_clone_of_an_embedded_child_outlasts_the_parent)
{
    CUgraphNode node;
    CUgraph child = embed(graph, captured_fill(scene.spare), &node);
    set_fill(only_node(child), scene.buffer.at);
    CUgraph clone = clone_of(child);
    OK(cushim_cuGraphDestroy(graph));
    expect_graph_keeps_buffer(clone);
}

TEST(a_node_that_went_with_its_child_graph_is_not_mistaken_for_a_new_one)
{
    CUgraphNode node;
    add_fill(embed(graph, new_graph(), &node), scene.buffer.at);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroyNode(node));
    for (int i = 0; i < 4; i++)
        set_fill(add_fill(graph, scene.spare), scene.spare);
    expect_exec_keeps_buffer(exec);
}

TEST(an_exec_keeps_what_a_new_child_uses)
{
    CUgraphNode node;
    embed(graph, captured_fill(scene.spare), &node);
    CUgraphExec exec = instantiate(graph);
    CUgraph child = captured_fill(scene.buffer.at);
    OK(cushim_cuGraphExecChildGraphNodeSetParams(exec, node, child));
    OK(cushim_cuGraphDestroy(child));
    expect_exec_keeps_buffer(exec);
}

#if CUDA_VERSION >= 12020
static void add_node(CUgraphNodeParams *parameters)
{
    OK(any_graph_add_node(&(CUgraphNode){NULL}, graph, parameters, NULL, NULL, NULL));
}

TEST(a_node_of_any_type_keeps_its_buffer)
{
    need_symbol("cuGraphAddNode");
    CUgraphNodeParams fill = {.type = CU_GRAPH_NODE_TYPE_MEMSET};
    fill.memset = (CUDA_MEMSET_NODE_PARAMS_v2){scene.buffer.at, 0, MARK, 4, 1, 1, scene.context};
    add_node(&fill);
    expect_graph_keeps_buffer(graph);
}
#endif

#if CUDA_VERSION >= 12030
TEST(a_conditional_body_keeps_what_is_added_or_captured, .repeat = 2)
{
    need_symbol("cuGraphConditionalHandleCreate");
    CUgraphNodeParams branch = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    OK(cushim_cuGraphConditionalHandleCreate(&branch.conditional.handle, graph, scene.context, 1,
                                             CU_GRAPH_COND_ASSIGN_DEFAULT));
    branch.conditional.type = CU_GRAPH_COND_TYPE_IF;
    branch.conditional.size = 1;
    branch.conditional.ctx = scene.context;
    add_node(&branch);
    CUgraph body = branch.conditional.phGraph_out[0];
    if (_i) {
        OK(cushim_cuStreamBeginCaptureToGraph(scene.stream, body, NULL, NULL, 0,
                                              CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
        end_capture();
    } else {
        add_fill(body, scene.buffer.at);
    }
    expect_graph_keeps_buffer(graph);
}
#endif

#if CUDA_VERSION >= 12090
TEST(a_moved_child_brings_what_it_keeps_and_can_gain_more, .repeat = 3)
{
    need_release(12090, "moves a child graph");
    CUgraph child = new_graph();
    CUgraphNode fill = add_fill(child, _i ? scene.spare : scene.buffer.at);
    CUgraphNodeParams moved = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    moved.graph = (CUDA_CHILD_GRAPH_NODE_PARAMS){child, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
    add_node(&moved);
    if (_i == 1)
        add_fill(child, scene.buffer.at);
    if (_i == 2)
        set_fill(fill, scene.buffer.at);
    expect_graph_keeps_buffer(graph);
}
#endif
