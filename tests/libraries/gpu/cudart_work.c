/* Each way of queueing work through the runtime API, against each promise that the shims make about
 * work. A form touches the `size` bytes of the buffer at `at`. */
#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_cudart.h>

enum { SIZE = 4096 };

static cudaStream_t stream;
static cudaArray_t array;
static CUfunction fill;
static char *buffer, *spare, *pinned;
static cushim_ref ref;

static const enum cudaMemcpyKind within = cudaMemcpyDeviceToDevice;

/* As two rows, or two layers of one row. */
static struct cudaPitchedPtr halves(char *at, size_t size)
{
    return (struct cudaPitchedPtr){at, size / 2, size / 2, 1};
}

static cudaError_t copy_in(char *at, size_t size)
{
    return cushim_cudaMemcpyAsync(at, pinned, size, cudaMemcpyHostToDevice, stream);
}

static cudaError_t copy_out(char *at, size_t size)
{
    return cushim_cudaMemcpyAsync(pinned, at, size, cudaMemcpyDeviceToHost, stream);
}

static cudaError_t copy_2d(char *at, size_t size)
{
    return cushim_cudaMemcpy2DAsync(spare, size, at, size / 2, size / 2, 2, within, stream);
}

static cudaError_t copy_to_array(char *at, size_t size)
{
    return cushim_cudaMemcpy2DToArrayAsync(array, 0, 0, at, size / 2, size / 2, 2, within, stream);
}

static cudaError_t copy_from_array(char *at, size_t size)
{
    return cushim_cudaMemcpy2DFromArrayAsync(at, size / 2, array, 0, 0, size / 2, 2, within,
                                             stream);
}

static cudaError_t copy_3d(char *at, size_t size)
{
    struct cudaMemcpy3DParms copy = {.srcPtr = halves(spare, size),
                                     .dstPtr = halves(at, size),
                                     .extent = {size / 2, 1, 2},
                                     .kind = within};
    return cushim_cudaMemcpy3DAsync(&copy, stream);
}

static cudaError_t fill_1d(char *at, size_t size)
{
    return cushim_cudaMemsetAsync(at, 1, size, stream);
}

static cudaError_t fill_2d(char *at, size_t size)
{
    return cushim_cudaMemset2DAsync(at, size / 2, 1, size / 2, 2, stream);
}

static cudaError_t fill_3d(char *at, size_t size)
{
    return cushim_cudaMemset3DAsync(halves(at, size), 1, (struct cudaExtent){size / 2, 1, 2},
                                    stream);
}

static cudaError_t launch(char *at, size_t size)
{
    uint32_t count = (uint32_t)size / 4;
    return cushim_cudaLaunchKernel(fill, (dim3){1, 1, 1}, (dim3){count, 1, 1},
                                   (void *[]){&at, &count, &count}, 0, stream);
}

static cudaError_t launch_ex(char *at, size_t size)
{
    uint32_t count = (uint32_t)size / 4;
    cudaLaunchConfig_t config = {{1, 1, 1}, {count, 1, 1}, 0, stream, NULL, 0};
    return cushim_cudaLaunchKernelExC(&config, fill, (void *[]){&at, &count, &count});
}

static cudaError_t copy_peer(char *at, size_t size)
{
    return cushim_cudaMemcpyPeerAsync(spare, 0, at, 0, size, stream);
}

static cudaError_t copy_3d_peer(char *at, size_t size)
{
    struct cudaMemcpy3DPeerParms copy = {
        .srcPtr = halves(at, size), .dstPtr = halves(spare, size), .extent = {size / 2, 1, 2}};
    return cushim_cudaMemcpy3DPeerAsync(&copy, stream);
}

/* A GPU may refuse to capture a peer copy, and check mode cannot tell what a kernel touches. */
static const struct {
    cudaError_t (*queue)(char *at, size_t size);
    bool captured, bounded;
} forms[] = {
    {copy_in, true, true},       {copy_out, true, true},        {copy_2d, true, true},
    {copy_to_array, true, true}, {copy_from_array, true, true}, {copy_3d, true, true},
    {fill_1d, true, true},       {fill_2d, true, true},         {fill_3d, true, true},
    {launch, true, false},       {launch_ex, true, false},      {copy_peer, false, true},
    {copy_3d_peer, false, true},
};

BEFORE_EACH
{
    if (strstr(test_name(), "check_mode"))
        setenv("CUSHIM_CHECK", "1", 1);
    if (sim)
        sim->set_device_count(2);
    need_library(cushim_cudart_load(NULL));
    struct cudaChannelFormatDesc bytes = {8, 0, 0, 0, cudaChannelFormatKindUnsigned};
    OK(cushim_cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cushim_cudaMallocArray(&array, &bytes, SIZE, 2, 0));
    OK(cushim_cudaMallocHost((void **)&pinned, SIZE));
    OK(cushim_cudaMalloc((void **)&spare, SIZE));
    fill = test_kernel("fill");
}

AFTER_EACH
{
    if (!strstr(test_name(), "check_mode"))
        OK(cushim_cudaGetLastError()); /* cushim's own calls leave none */
}

static bool is_live(void)
{
    CUdeviceptr base;
    return RAW(cuPointerGetAttribute)(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                      (uintptr_t)buffer) == CUDA_SUCCESS;
}

/* Pool memory, whose free does not wait by itself, on a stream that cushim did not make. */
TEST(queued_work_keeps_its_buffer, .repeat = LENGTH(forms))
{
    static struct gate gate;
    uint64_t objects = live_objects();
    OK(cushim_cudaMallocAsync_owned((void **)&buffer, SIZE, stream, &ref));
    OK(cushim_cudaStreamSynchronize(stream));
    OK(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    gate_close(&gate, stream);
    OK(forms[_i].queue(buffer + 8, 64));
    OK(cushim_release_later(ref));
    settle();
    EXPECT(is_live());
    gate_open(&gate);
    OK(cushim_flush(-1));
    OK(cushim_cudaDeviceSynchronize());
    EXPECT_EQ(live_objects(), objects);
}

TEST(captured_work_keeps_its_buffer, .repeat = LENGTH(forms))
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    if (!forms[_i].captured && !sim)
        skip("this form need not work under capture");
    OK(cushim_cudaMalloc_owned((void **)&buffer, SIZE, &ref));
    OK(cushim_cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(forms[_i].queue(buffer + 8, 64));
    OK(cushim_cudaStreamEndCapture(stream, &graph));
    OK(cushim_cudaGraphInstantiate(&exec, graph, 0));
    OK(cushim_cudaGraphDestroy(graph));
    OK(cushim_release_later(ref));
    settle();
    OK(cushim_flush(-1));
    EXPECT(is_live());
    OK(cushim_cudaGraphLaunch(exec, stream));
    OK(cushim_cudaStreamSynchronize(stream));
    OK(cushim_cudaGraphExecDestroy(exec));
    settle();
    OK(cushim_flush(-1));
    EXPECT(!is_live());
}

TEST(check_mode_explains_an_overrun_and_a_freed_buffer, .repeat = LENGTH(forms))
{
    OK(cushim_cudaMalloc((void **)&buffer, SIZE));
    OK(forms[_i].queue(buffer + SIZE - 64, 64));
    if (forms[_i].bounded) {
        EXPECT_NE(forms[_i].queue(buffer + SIZE - 61, 64), cudaSuccess);
        EXPECT_CONTAINS(cushim_last_error(), "by 3 bytes");
    }
    OK(cushim_cudaFree(buffer));
    if (forms[_i].bounded) {
        EXPECT_NE(forms[_i].queue(buffer + 8, 64), cudaSuccess);
        EXPECT_CONTAINS(cushim_last_error(), "destroyed by cudaFree");
    }
}

TEST(check_mode_refuses_a_copy_node_of_freed_memory)
{
    cudaGraph_t graph;
    OK(cushim_cudaGraphCreate(&graph, 0));
    OK(cushim_cudaMalloc((void **)&buffer, SIZE));
    OK(cushim_cudaFree(buffer));
    EXPECT_NE(cushim_cudaGraphAddMemcpyNode1D(&(cudaGraphNode_t){NULL}, graph, NULL, 0, spare,
                                              buffer, 8, within),
              cudaSuccess);
    EXPECT_CONTAINS(cushim_last_error(), "destroyed by cudaFree");
}

static void note_call(void *calls)
{
    ++*(atomic_int *)calls;
}

static void note_stream_call(cudaStream_t given, cudaError_t status, void *calls)
{
    EXPECT(given == stream && status == cudaSuccess);
    note_call(calls);
}

/* The call and the drop each count once. */
TEST(a_closure_is_called_and_then_dropped, .repeat = 3)
{
    static atomic_int calls;
    if (_i == 0) {
        OK(cushim_cudaLaunchHostFunc_closure(stream, note_call, &calls, NULL, note_call, NULL));
    } else if (_i == 1) {
        OK(cushim_cudaStreamAddCallback_closure(stream, note_stream_call, &calls, 0, NULL,
                                                note_call, NULL));
    } else {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        OK(cushim_cudaGraphCreate(&graph, 0));
        OK(cushim_cudaGraphAddHostNode_closure(&(cudaGraphNode_t){NULL}, graph, NULL, 0,
                                               &(struct cudaHostNodeParams){note_call, &calls},
                                               NULL, note_call, NULL));
        OK(cushim_cudaGraphInstantiate(&exec, graph, 0));
        OK(cushim_cudaGraphDestroy(graph));
        OK(cushim_cudaGraphLaunch(exec, stream));
        OK(cushim_cudaGraphExecDestroy(exec));
    }
    OK(cushim_cudaStreamSynchronize(stream));
    AWAIT(calls, 2);
    settle();
    EXPECT_EQ(calls, 2);
}

TEST(a_reset_ends_the_objects_of_the_current_device_alone)
{
    int count, device;
    cushim_ref other;
    OK(cushim_cudaGetDeviceCount(&count));
    if (count < 2)
        skip("needs two devices");
    OK(cushim_cudaMalloc_owned((void **)&buffer, SIZE, &ref));
    OK(cushim_cudaSetDevice(1));
    OK(cushim_cudaMalloc_owned(&(void *){NULL}, SIZE, &other));
    OK(cushim_cudaDeviceReset());
    EXPECT_EQ(cushim_release(other), CUSHIM_GONE);
    EXPECT(is_live());
    OK(cushim_release(ref));
    EXPECT(!is_live());
    OK(cushim_cudaGetDevice(&device));
    EXPECT_EQ(device, 1);
}
