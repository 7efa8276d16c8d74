#include "conformance.h"

static CUgraph capture_host_function(CUstream stream, atomic_int *calls, atomic_int *destroyed)
{
    CUgraph graph;
    CUstreamCaptureStatus status;
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
#if CUDA_VERSION >= 13000
    OK(RAW(cuStreamGetCaptureInfo)(stream, &status, NULL, &graph, NULL, NULL, NULL));
#else
    OK(RAW(cuStreamGetCaptureInfo)(stream, &status, NULL, &graph, NULL, NULL));
#endif
    attach_user_object(graph, destroyed);
    OK(RAW(cuLaunchHostFunc)(stream, count_call, calls));
    OK(RAW(cuStreamEndCapture)(stream, &graph));
    return graph;
}

TEST(a_captured_host_function_runs_per_launch_and_user_objects_outlive_every_copy)
{
    static atomic_int calls, destroyed;
    static struct gate gate;
    use_primary_context();
    CUstream stream = create_stream(0);
    CUgraph graph = capture_host_function(stream, &calls, &destroyed), clone, parent;
    CUgraphExec exec;
    OK(RAW(cuStreamSynchronize)(stream));
    EXPECT_EQ(calls, 0);

    OK(RAW(cuGraphClone)(&clone, graph));
    OK(RAW(cuGraphDestroy)(graph));
    OK(RAW(cuGraphCreate)(&parent, 0));
    OK(RAW(cuGraphAddChildGraphNode)(&(CUgraphNode){NULL}, parent, NULL, 0, clone));
    OK(RAW(cuGraphDestroy)(clone));
    OK(RAW(cuGraphInstantiate)(&exec, parent, 0));
    OK(RAW(cuGraphDestroy)(parent));
    gate_close(&gate, stream);
    for (int i = 0; i < 3; i++)
        OK(RAW(cuGraphLaunch)(exec, stream));
    OK(RAW(cuGraphExecDestroy)(exec));
    EXPECT(stays_at_zero(&destroyed));

    gate_open(&gate);
    OK(RAW(cuStreamSynchronize)(stream));
    EXPECT_EQ(calls, 3);
    AWAIT(destroyed, 1);
}

TEST(an_update_makes_the_exec_retain_the_new_graphs_user_objects)
{
    static atomic_int old_calls, new_calls, old_destroyed, new_destroyed;
    use_primary_context();
    CUstream stream = create_stream(0);
    CUgraph old = capture_host_function(stream, &old_calls, &old_destroyed);
    CUgraph new = capture_host_function(stream, &new_calls, &new_destroyed);
    CUgraphExec exec;
    OK(RAW(cuGraphInstantiate)(&exec, old, 0));
    OK(RAW(cuGraphExecUpdate)(exec, new, &(CUgraphExecUpdateResultInfo){0}));
    OK(RAW(cuGraphDestroy)(old));
    OK(RAW(cuGraphDestroy)(new));
    OK(RAW(cuGraphLaunch)(exec, stream));
    OK(RAW(cuStreamSynchronize)(stream));
    EXPECT(old_calls == 0 && new_calls == 1);
    EXPECT(stays_at_zero(&new_destroyed));
    AWAIT(old_destroyed, 1);
    OK(RAW(cuGraphExecDestroy)(exec));
    AWAIT(new_destroyed, 1);
}

TEST(an_exec_keeps_the_parameters_that_it_was_made_with)
{
    static atomic_int first, second, third;
    CUgraph graph;
    CUgraphNode node, empty;
    CUgraphExec exec;
    CUDA_HOST_NODE_PARAMS host = {count_call, &first};
    use_primary_context();
    OK(RAW(cuGraphCreate)(&graph, 0));
    OK(RAW(cuGraphAddHostNode)(&node, graph, NULL, 0, &host));
    OK(RAW(cuGraphAddEmptyNode)(&empty, graph, &node, 1));
    OK(RAW(cuGraphInstantiate)(&exec, graph, 0));
    OK(RAW(cuGraphHostNodeSetParams)(node, &(CUDA_HOST_NODE_PARAMS){count_call, &second}));
    OK(RAW(cuGraphLaunch)(exec, NULL));
    OK(RAW(cuGraphExecHostNodeSetParams)(exec, node, &(CUDA_HOST_NODE_PARAMS){count_call, &third}));
    OK(RAW(cuGraphLaunch)(exec, NULL));
    OK(RAW(cuStreamSynchronize)(NULL));
    EXPECT(first == 1 && second == 0 && third == 1);
    OK(RAW(cuGraphHostNodeGetParams)(node, &host));
    EXPECT(host.fn == count_call && host.userData == &second);
    EXPECT_EQ(RAW(cuGraphHostNodeGetParams)(empty, &host), CUDA_ERROR_INVALID_VALUE);
}

TEST(a_graph_survives_its_context_and_an_exec_that_dies_with_it_releases_nothing)
{
    static atomic_int calls, plain_destroyed, instantiated_destroyed;
    CUcontext context = create_context();
    CUstream stream = create_stream(0);
    CUgraph plain = capture_host_function(stream, &calls, &plain_destroyed);
    CUgraph instantiated = capture_host_function(stream, &calls, &instantiated_destroyed);
    CUgraphExec exec;
    OK(RAW(cuGraphInstantiate)(&exec, instantiated, 0));
    OK(RAW(cuCtxDestroy)(context));
    EXPECT(stays_at_zero(&plain_destroyed));
    EXPECT_EQ(RAW(cuGraphInstantiate)(&exec, plain, 0), CUDA_ERROR_INVALID_CONTEXT);
    OK(RAW(cuGraphDestroy)(instantiated));
    OK(RAW(cuGraphDestroy)(plain));
    AWAIT(plain_destroyed, 1);
    EXPECT(stays_at_zero(&instantiated_destroyed));
}
