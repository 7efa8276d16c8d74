/* Reading nodes back, and the kinds of node that have rules of their own. */
#include "conformance.h"

static CUstream stream;

BEFORE_EACH
{
    prepare_stalls();
    stream = create_stream(CU_STREAM_NON_BLOCKING);
}

static void begin(void)
{
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end(void)
{
    CUgraph graph;
    OK(RAW(cuStreamEndCapture)(stream, &graph));
    return graph;
}

static CUgraphNode latest_node(cuuint64_t *id)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *nodes;
    size_t count;
#if CUDA_VERSION >= 13000
    OK(RAW(cuStreamGetCaptureInfo)(stream, &status, id, NULL, &nodes, NULL, &count));
#else
    OK(RAW(cuStreamGetCaptureInfo)(stream, &status, id, NULL, &nodes, &count));
#endif
    EXPECT_EQ(count, 1);
    return nodes[0];
}

static CUgraphExec instantiate(CUgraph graph, unsigned flags)
{
    CUgraphExec exec;
    OK(RAW(cuGraphInstantiate)(&exec, graph, flags));
    return exec;
}

static uint32_t run_and_read(CUgraphExec exec, CUdeviceptr address)
{
    uint32_t value;
    OK(RAW(cuGraphLaunch)(exec, stream));
    OK(RAW(cuMemcpyDtoHAsync)(&value, address, sizeof value, stream));
    OK(RAW(cuStreamSynchronize)(stream));
    return value;
}

TEST(a_capture_id_is_never_used_again)
{
    cuuint64_t ids[4];
    for (size_t i = 0; i < LENGTH(ids); i++) {
        begin();
        launch_nothing(stream);
        latest_node(&ids[i]);
        OK(RAW(cuGraphDestroy)(end()));
        for (size_t j = 0; j < i; j++)
            EXPECT_NE(ids[i], ids[j]);
    }
}

#if CUDA_VERSION >= 12040
TEST(a_captured_launch_gives_its_module_and_all_of_its_arguments)
{
    static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry wide(.param .align 8 .b8 all[2048],\n"
                              "                     .param .u32 last) { ret; }\n";
    uint64_t all[256] = {[0] = 1, [255] = 2};
    uint32_t last = 3;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUmodule lent, module;
    CUDA_KERNEL_NODE_PARAMS node;
    size_t offset, size;
    need_symbol("cuFuncGetParamInfo");
    OK(RAW(cuLibraryLoadData)(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(RAW(cuLibraryGetKernel)(&kernel, library, "wide"));
    begin();
    OK(RAW(cuKernelGetFunction)(&function, kernel));
    launch_nothing(stream);
    OK(RAW(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){all, &last}, NULL));
    OK(RAW(cuGraphKernelNodeGetParams)(latest_node(&(cuuint64_t){0}), &node));
    EXPECT_EQ(node.func, function);
    EXPECT(node.kernelParams[0] != all && memcmp(node.kernelParams[0], all, sizeof all) == 0);
    EXPECT_EQ(*(uint32_t *)node.kernelParams[1], last);

    OK(RAW(cuFuncGetParamInfo)(function, 1, &offset, &size));
    EXPECT(offset == sizeof all && size == sizeof last);
    EXPECT_EQ(RAW(cuKernelGetParamInfo)(kernel, 2, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuFuncGetParamInfo)((CUfunction)kernel, 0, &offset, &size),
              CUDA_ERROR_INVALID_HANDLE);
    OK(RAW(cuFuncGetModule)(&module, function));
    OK(RAW(cuLibraryGetModule)(&lent, library));
    EXPECT_EQ(module, lent);
    end();
}
#endif

static pthread_t destroyer;
static atomic_int destroyed;

static void note_thread(void *unused)
{
    (void)unused;
    destroyer = pthread_self();
    destroyed++;
}

TEST(only_an_exec_that_was_never_launched_runs_destructors_on_the_callers_thread)
{
    for (int launches = 0; launches < 2; launches++) {
        CUuserObject object;
        begin();
        launch_nothing(stream);
        CUgraph graph = end();
        OK(RAW(cuUserObjectCreate)(&object, NULL, note_thread, 1,
                                   CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
        OK(RAW(cuGraphRetainUserObject)(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
        CUgraphExec exec = instantiate(graph, 0);
        if (launches)
            OK(RAW(cuGraphLaunch)(exec, stream));
        OK(RAW(cuStreamSynchronize)(stream));
        OK(RAW(cuGraphDestroy)(graph));
        OK(RAW(cuGraphExecDestroy)(exec));
        AWAIT(destroyed, launches + 1);
        EXPECT_EQ(pthread_equal(destroyer, pthread_self()) != 0, launches == 0);
    }
}

#if CUDA_VERSION >= 12030
TEST(a_conditional_nodes_body_runs_if_told_and_lives_as_long_as_the_exec, .repeat = 2)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    CUdeviceptr word = allocate(4);
    need_symbol("cuGraphConditionalHandleCreate");
    OK(RAW(cuMemsetD32Async)(word, 1, 1, stream));
    OK(RAW(cuGraphCreate)(&graph, 0));
    any.conditional.size = 1;
    any.conditional.ctx = current_context();
    OK(RAW(cuGraphConditionalHandleCreate)(&any.conditional.handle, graph, any.conditional.ctx,
                                           (unsigned)_i, CU_GRAPH_COND_ASSIGN_DEFAULT));
#if CUDA_VERSION >= 13000
    OK(RAW(cuGraphAddNode)(&node, graph, NULL, NULL, 0, &any));
#else
    OK(RAW(cuGraphAddNode)(&node, graph, NULL, 0, &any));
#endif
    CUgraph body = any.conditional.phGraph_out[0];
    OK(RAW(cuStreamBeginCaptureToGraph)(stream, body, NULL, NULL, 0,
                                        CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuMemsetD32Async)(word, 2, 1, stream));
    attach_user_object(body, &destroyed);
    end();

    CUgraphExec exec = instantiate(graph, 0);
    EXPECT_NE(RAW(cuGraphInstantiate)(&(CUgraphExec){NULL}, graph, 0), CUDA_SUCCESS);
    EXPECT_NE(RAW(cuGraphClone)(&(CUgraph){NULL}, graph), CUDA_SUCCESS);
    OK(RAW(cuGraphDestroy)(graph));
    EXPECT_EQ(run_and_read(exec, word), 1 + _i);
    EXPECT(stays_at_zero(&destroyed));
    OK(RAW(cuGraphExecDestroy)(exec));
    AWAIT(destroyed, 1);
}
#endif

TEST(a_captured_write_of_a_value_is_a_batch_node)
{
    CUdeviceptr word = allocate(4);
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    begin();
    OK(RAW(cuStreamWriteValue32)(stream, word, 7, 0));
    CUgraphNode node = latest_node(&(cuuint64_t){0});
    CUgraphExec exec = instantiate(end(), 0);
    EXPECT_EQ(run_and_read(exec, word), 7);

    OK(RAW(cuGraphBatchMemOpNodeGetParams)(node, &batch));
    CUstreamBatchMemOpParams write = batch.paramArray[0];
    EXPECT(batch.count == 1 && write.writeValue.address == word);
    write.writeValue.value = 8;
    batch.paramArray = &write;
    OK(RAW(cuGraphExecBatchMemOpNodeSetParams)(exec, node, &batch));
    EXPECT_EQ(run_and_read(exec, word), 8);
}

static CUgraph capture_allocation(CUdeviceptr *address)
{
    begin();
    OK(RAW(cuMemAllocAsync)(address, 1 << 20, stream));
    OK(RAW(cuMemsetD32Async)(*address, 5, 1, stream));
    return end();
}

TEST(a_graph_whose_allocation_is_still_there_cannot_be_launched_again)
{
    CUdeviceptr address;
    CUgraph graph = capture_allocation(&address);
    CUgraphExec exec = instantiate(graph, 0);
    EXPECT_EQ(run_and_read(exec, address), 5);
    EXPECT_EQ(RAW(cuGraphLaunch)(exec, stream), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuMemFree)(address));
    EXPECT_EQ(run_and_read(exec, address), 5);
    EXPECT_EQ(RAW(cuGraphInstantiate)(&(CUgraphExec){NULL}, graph, 0), CUDA_ERROR_NOT_SUPPORTED);

    OK(RAW(cuGraphExecDestroy)(exec));
    OK(RAW(cuGraphDestroy)(graph));
    OK(RAW(cuMemsetD8Async)(address, 0, 64, stream));
    OK(RAW(cuStreamSynchronize)(stream));
    OK(RAW(cuMemFree)(address));
}

TEST(an_exec_can_free_its_allocation_at_each_launch)
{
    CUdeviceptr address;
    CUgraphExec exec =
        instantiate(capture_allocation(&address), CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    EXPECT_EQ(run_and_read(exec, address), 5);
    EXPECT_EQ(run_and_read(exec, address), 5);
    OK(RAW(cuMemFree)(address));
}
