#include "conformance.h"

static CUgraph capture_host_function(CUstream stream, struct latch *calls, struct latch *destroyed)
{
    CUgraph graph;
    CUstreamCaptureStatus status;
    OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
#if CUDA_VERSION >= 13000
    OK(cuStreamGetCaptureInfo, stream, &status, NULL, &graph, NULL, NULL, NULL);
#else
    OK(cuStreamGetCaptureInfo, stream, &status, NULL, &graph, NULL, NULL);
#endif
    attach_user_object(graph, destroyed);
    OK(cuLaunchHostFunc, stream, count_call, calls);
    OK(cuStreamEndCapture, stream, &graph);
    return graph;
}

START_TEST(a_captured_host_function_runs_per_launch_and_user_objects_outlive_every_copy)
{
    static struct latch calls, destroyed;
    static struct gate gate;
    use_primary_context();
    CUstream stream = create_stream(0);
    CUgraph graph = capture_host_function(stream, &calls, &destroyed), clone, parent;
    CUgraphExec exec;
    OK(cuStreamSynchronize, stream);
    ck_assert_int_eq(latch_count(&calls), 0);

    OK(cuGraphClone, &clone, graph);
    OK(cuGraphDestroy, graph);
    OK(cuGraphCreate, &parent, 0);
    OK(cuGraphAddChildGraphNode, &(CUgraphNode){NULL}, parent, NULL, 0, clone);
    OK(cuGraphDestroy, clone);
    OK(cuGraphInstantiate, &exec, parent, 0);
    OK(cuGraphDestroy, parent);
    gate_close(&gate, stream);
    for (int i = 0; i < 3; i++)
        OK(cuGraphLaunch, exec, stream);
    OK(cuGraphExecDestroy, exec);
    ck_assert(stays_at_zero(&destroyed));

    gate_open(&gate);
    OK(cuStreamSynchronize, stream);
    ck_assert_int_eq(latch_count(&calls), 3);
    latch_wait(&destroyed, 1);
}

START_TEST(an_update_makes_the_exec_retain_the_new_graphs_user_objects)
{
    static struct latch old_calls, new_calls, old_destroyed, new_destroyed;
    use_primary_context();
    CUstream stream = create_stream(0);
    CUgraph old = capture_host_function(stream, &old_calls, &old_destroyed);
    CUgraph new = capture_host_function(stream, &new_calls, &new_destroyed);
    CUgraphExec exec;
    OK(cuGraphInstantiate, &exec, old, 0);
    OK(cuGraphExecUpdate, exec, new, &(CUgraphExecUpdateResultInfo){0});
    OK(cuGraphDestroy, old);
    OK(cuGraphDestroy, new);
    OK(cuGraphLaunch, exec, stream);
    OK(cuStreamSynchronize, stream);
    ck_assert(latch_count(&old_calls) == 0 && latch_count(&new_calls) == 1);
    ck_assert(stays_at_zero(&new_destroyed));
    ck_assert_msg(latch_wait_for(&old_destroyed, 1, 5000), "the exec kept the old graph's object");
    OK(cuGraphExecDestroy, exec);
    latch_wait(&new_destroyed, 1);
}

START_TEST(an_exec_keeps_the_parameters_that_it_was_made_with)
{
    static struct latch first, second, third;
    CUgraph graph;
    CUgraphNode node, empty;
    CUgraphExec exec;
    CUDA_HOST_NODE_PARAMS host = {count_call, &first};
    use_primary_context();
    OK(cuGraphCreate, &graph, 0);
    OK(cuGraphAddHostNode, &node, graph, NULL, 0, &host);
    OK(cuGraphAddEmptyNode, &empty, graph, &node, 1);
    OK(cuGraphInstantiate, &exec, graph, 0);
    OK(cuGraphHostNodeSetParams, node, &(CUDA_HOST_NODE_PARAMS){count_call, &second});
    OK(cuGraphLaunch, exec, NULL);
    OK(cuGraphExecHostNodeSetParams, exec, node, &(CUDA_HOST_NODE_PARAMS){count_call, &third});
    OK(cuGraphLaunch, exec, NULL);
    OK(cuStreamSynchronize, NULL);
    ck_assert(latch_count(&first) == 1 && latch_count(&second) == 0 && latch_count(&third) == 1);
    OK(cuGraphHostNodeGetParams, node, &host);
    ck_assert(host.fn == count_call && host.userData == &second);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuGraphHostNodeGetParams, empty, &host);
}

START_TEST(a_graph_survives_its_context_and_an_exec_that_dies_with_it_releases_nothing)
{
    static struct latch calls, plain_destroyed, instantiated_destroyed;
    CUcontext context = create_context();
    CUstream stream = create_stream(0);
    CUgraph plain = capture_host_function(stream, &calls, &plain_destroyed);
    CUgraph instantiated = capture_host_function(stream, &calls, &instantiated_destroyed);
    CUgraphExec exec;
    OK(cuGraphInstantiate, &exec, instantiated, 0);
    OK(cuCtxDestroy, context);
    ck_assert(stays_at_zero(&plain_destroyed));
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuGraphInstantiate, &exec, plain, 0);
    OK(cuGraphDestroy, instantiated);
    OK(cuGraphDestroy, plain);
    latch_wait(&plain_destroyed, 1);
    ck_assert(stays_at_zero(&instantiated_destroyed));
}

void add_graph_tests(TCase *tests)
{
    tcase_add_test(tests,
                   a_captured_host_function_runs_per_launch_and_user_objects_outlive_every_copy);
    tcase_add_test(tests, an_update_makes_the_exec_retain_the_new_graphs_user_objects);
    tcase_add_test(tests, an_exec_keeps_the_parameters_that_it_was_made_with);
    tcase_add_test(tests,
                   a_graph_survives_its_context_and_an_exec_that_dies_with_it_releases_nothing);
}
