/* The runtime's streams, callbacks, kernels and graphs. */
#include "../conformance.h"
#include "testing_cudart.h"

static const dim3 one = {1, 1, 1}, four = {4, 1, 1};
static cudaStream_t stream;
static uint32_t *words;

BEFORE_EACH
{
    OK(RUNTIME(cudaStreamCreateWithFlags)(&stream, cudaStreamNonBlocking));
    OK(RUNTIME(cudaMalloc)((void **)&words, 32));
}

static uint32_t word(int index)
{
    uint32_t value;
    OK(RUNTIME(cudaDeviceSynchronize)());
    OK(RUNTIME(cudaMemcpy)(&value, words + index, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static CUkernel library_kernel(const char *name)
{
    CUlibrary library;
    CUkernel kernel;
    OK(RAW(cuLibraryLoadData)(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    OK(RAW(cuLibraryGetKernel)(&kernel, library, name));
    return kernel;
}

TEST(a_per_thread_variant_means_the_threads_stream_by_null)
{
    unsigned long long plain, variant, named;
    OK(RUNTIME(cudaStreamGetId)(NULL, &plain));
    OK(PER_THREAD(cudaStreamGetId, _ptsz)(NULL, &variant));
    OK(RUNTIME(cudaStreamGetId)(cudaStreamPerThread, &named));
    EXPECT(variant == named && variant != plain);

    /* On the legacy stream, this fill would wait for the gate. */
    static struct gate gate;
    cudaStream_t blocking;
    OK(RUNTIME(cudaStreamCreate)(&blocking));
    gate_close(&gate, blocking);
    OK(PER_THREAD(cudaMemset, _ptds)(words, 1, 4));
    OK(PER_THREAD(cudaStreamSynchronize, _ptsz)(NULL));
    EXPECT_EQ(RUNTIME(cudaStreamQuery)(NULL), cudaErrorNotReady);
    gate_open(&gate);
    EXPECT_EQ(word(0), 0x01010101);
}

static void in_callback(cudaStream_t given, cudaError_t status, void *calls)
{
    EXPECT(given == stream && status == cudaSuccess);
    EXPECT_EQ(RUNTIME(cudaMalloc)(&(void *){NULL}, 16), cudaErrorNotPermitted);
    count_call(calls);
}

TEST(callbacks_and_events_run_in_the_streams_order)
{
    static struct gate gate;
    static atomic_int calls;
    cudaEvent_t start, end;
    float milliseconds;
    OK(RUNTIME(cudaEventCreate)(&start));
    OK(RUNTIME(cudaEventCreateWithFlags)(&end, cudaEventBlockingSync));
    OK(RUNTIME(cudaEventRecord)(start, stream));
    gate_close(&gate, stream);
    OK(RUNTIME(cudaLaunchHostFunc)(stream, count_call, &calls));
    OK(RUNTIME(cudaStreamAddCallback)(stream, in_callback, &calls, 0));
    OK(RUNTIME(cudaEventRecord)(end, stream));
    EXPECT_EQ(RUNTIME(cudaEventQuery)(end), cudaErrorNotReady);
    EXPECT_EQ(calls, 0);
    gate_open(&gate);
    OK(RUNTIME(cudaEventSynchronize)(end));
    EXPECT_EQ(calls, 2);
    OK(RUNTIME(cudaEventElapsedTime)(&milliseconds, start, end));
    EXPECT(milliseconds > 0);
}

TEST(only_a_launch_takes_a_function_of_the_drivers)
{
    struct cudaFuncAttributes attributes;
    cudaGraph_t graph;
    uint32_t value = 7, count = 4;
    void *arguments[] = {&words, &value, &count};
    CUfunction fill = test_kernel("fill");
    OK(RUNTIME(cudaLaunchKernel)(fill, one, four, arguments, 0, stream));
    EXPECT_EQ(word(3), 7);
    value = 8;
    OK(RUNTIME(cudaLaunchKernelExC)(&(cudaLaunchConfig_t){four, one, 0, stream, NULL, 0}, fill,
                                    arguments));
    EXPECT_EQ(word(3), 8);
    EXPECT_EQ(RUNTIME(cudaFuncGetAttributes)(&attributes, fill), cudaErrorInvalidResourceHandle);
    struct cudaKernelNodeParams launch = {fill, one, four, 0, arguments, NULL};
    OK(RUNTIME(cudaGraphCreate)(&graph, 0));
    EXPECT_EQ(RUNTIME(cudaGraphAddKernelNode)(&(cudaGraphNode_t){NULL}, graph, NULL, 0, &launch),
              cudaErrorInvalidResourceHandle);
    EXPECT_EQ(RUNTIME(cudaLaunchKernel)(NULL, one, one, arguments, 0, stream),
              cudaErrorInvalidDeviceFunction);
}

#if CUDART_VERSION >= 12080
TEST(a_librarys_kernel_can_be_asked_about_and_launched)
{
    cudaLibrary_t library;
    cudaKernel_t kernel;
    struct cudaFuncAttributes attributes;
    size_t offset, size;
    uint32_t value = 7, count = 4;
    OK(RUNTIME(cudaLibraryLoadData)(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    EXPECT_EQ(RUNTIME(cudaLibraryGetKernel)(&kernel, library, "none"), cudaErrorSymbolNotFound);
    OK(RUNTIME(cudaLibraryGetKernel)(&kernel, library, "fill"));
    OK(RUNTIME(cudaFuncGetParamInfo)(kernel, 2, &offset, &size));
    EXPECT(offset == 12 && size == 4);
    OK(RUNTIME(cudaFuncSetAttribute)(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    OK(RUNTIME(cudaFuncGetAttributes)(&attributes, kernel));
    EXPECT_EQ(attributes.maxDynamicSharedSizeBytes, 60000);
    OK(RUNTIME(cudaLaunchKernel)(kernel, one, four, (void *[]){&words, &value, &count}, 60000,
                                 stream));
    EXPECT_EQ(word(3), 7);
    OK(RUNTIME(cudaLibraryUnload)(library));
}
#endif

TEST(an_exec_of_a_captures_clone_holds_its_user_object)
{
    static atomic_int calls, destroyed;
    cudaGraph_t graph, clone;
    cudaGraphExec_t exec;
    cudaUserObject_t object;
    enum cudaStreamCaptureStatus status;
    OK(RUNTIME(cudaStreamBeginCapture)(stream, cudaStreamCaptureModeGlobal));
    OK(RUNTIME(cudaMemsetAsync)(words, 2, 4, stream));
    OK(RUNTIME(cudaLaunchHostFunc)(stream, count_call, &calls));
    OK(RUNTIME(cudaStreamIsCapturing)(stream, &status));
    EXPECT_EQ(status, cudaStreamCaptureStatusActive);
    OK(RUNTIME(cudaStreamEndCapture)(stream, &graph));
    OK(RUNTIME(cudaUserObjectCreate)(&object, &destroyed, count_call, 1,
                                     cudaUserObjectNoDestructorSync));
    OK(RUNTIME(cudaGraphRetainUserObject)(graph, object, 1, cudaGraphUserObjectMove));
    OK(RUNTIME(cudaGraphClone)(&clone, graph));
    OK(RUNTIME(cudaGraphInstantiate)(&exec, clone, 0));
    OK(RUNTIME(cudaGraphDestroy)(graph));
    OK(RUNTIME(cudaGraphDestroy)(clone));
    OK(RUNTIME(cudaGraphLaunch)(exec, stream));
    EXPECT_EQ(word(0), 0x02020202);
    EXPECT(calls == 1 && stays_at_zero(&destroyed));
    OK(RUNTIME(cudaGraphExecDestroy)(exec));
    AWAIT(destroyed, 1);
}

TEST(an_allocation_ruins_a_global_capture)
{
    OK(RUNTIME(cudaStreamBeginCapture)(stream, cudaStreamCaptureModeGlobal));
    EXPECT_EQ(RUNTIME(cudaMalloc)(&(void *){NULL}, 16), cudaErrorStreamCaptureUnsupported);
    EXPECT_EQ(RUNTIME(cudaStreamEndCapture)(stream, &(cudaGraph_t){NULL}),
              cudaErrorStreamCaptureInvalidated);
}

TEST(nodes_run_with_their_parameters_and_a_kernels_cannot_be_read)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t fill, kernel, copy;
    uint32_t value = 7, count = 2;
    struct cudaKernelNodeParams launch = {library_kernel("fill"),
                                          one,
                                          four,
                                          0,
                                          (void *[]){&words, &value, &count},
                                          NULL},
                                found;
    struct cudaMemsetParams filling = {words, 0, 5, 4, 8, 1};
    struct cudaMemcpy3DParms copying;
    OK(RUNTIME(cudaGraphCreate)(&graph, 0));
    OK(RUNTIME(cudaGraphAddMemsetNode)(&fill, graph, NULL, 0, &filling));
    OK(RUNTIME(cudaGraphAddKernelNode)(&kernel, graph, &fill, 1, &launch));
    OK(RUNTIME(cudaGraphAddMemcpyNode1D)(&copy, graph, &kernel, 1, words + 4, words + 1, 8,
                                         cudaMemcpyDeviceToDevice));
    EXPECT_EQ(RUNTIME(cudaGraphKernelNodeGetParams)(kernel, &found),
              cudaErrorInvalidDeviceFunction);
    OK(RUNTIME(cudaGraphMemcpyNodeGetParams)(copy, &copying));
    EXPECT(copying.dstPtr.ptr == words + 4 && copying.extent.width == 8);
    OK(RUNTIME(cudaGraphInstantiate)(&exec, graph, 0));
    OK(RUNTIME(cudaGraphLaunch)(exec, stream));
    EXPECT(word(4) == 7 && word(5) == 5);

    value = 8;
    filling.value = 6;
    OK(RUNTIME(cudaGraphExecKernelNodeSetParams)(exec, kernel, &launch));
    OK(RUNTIME(cudaGraphExecMemsetNodeSetParams)(exec, fill, &filling));
    OK(RUNTIME(cudaGraphLaunch)(exec, stream));
    EXPECT(word(4) == 8 && word(5) == 6);
}

#if CUDART_VERSION >= 13000
TEST(any_node_can_be_added_by_one_function)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t nodes[3];
    uint32_t value = 7, count = 1;
    struct cudaGraphNodeParams allocation = {.type = cudaGraphNodeTypeMemAlloc};
    allocation.alloc.bytesize = 4;
    allocation.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
    allocation.alloc.poolProps.location.type = cudaMemLocationTypeDevice;
    struct cudaGraphNodeParams launch = {.type = cudaGraphNodeTypeKernel};
    launch.kernel =
        (struct cudaKernelNodeParamsV2){.func = library_kernel("fill"),
                                        .gridDim = one,
                                        .blockDim = one,
                                        .kernelParams = (void *[]){&words, &value, &count}};
    struct cudaGraphNodeParams copy = {.type = cudaGraphNodeTypeMemcpy};
    copy.memcpy.copyParams = (struct cudaMemcpy3DParms){.srcPtr = {words, 4, 4, 1},
                                                        .dstPtr = {words + 1, 4, 4, 1},
                                                        .extent = {4, 1, 1},
                                                        .kind = cudaMemcpyDefault};
    OK(RUNTIME(cudaGraphCreate)(&graph, 0));
    OK(RUNTIME(cudaGraphAddNode)(&nodes[0], graph, NULL, NULL, 0, &allocation));
    OK(RUNTIME(cudaGraphAddNode)(&nodes[1], graph, &nodes[0], NULL, 1, &launch));
    OK(RUNTIME(cudaGraphAddNode)(&nodes[2], graph, &nodes[1], NULL, 1, &copy));
    OK(RUNTIME(cudaGraphInstantiate)(&exec, graph, 0));
    OK(RUNTIME(cudaGraphLaunch)(exec, stream));
    EXPECT_EQ(word(1), 7);
    EXPECT(allocation.alloc.dptr);
    OK(RUNTIME(cudaFree)(allocation.alloc.dptr));
}
#endif
