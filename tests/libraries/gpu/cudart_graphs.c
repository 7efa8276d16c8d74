/* Graphs of the runtime API keep what they use, as the driver's do. */
#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_cudart.h>

enum { SIZE = 4096 };

static cudaStream_t stream;
static char *buffer, *spare;
static cushim_ref ref;

BEFORE_EACH
{
    need_library(cushim_cudart_load(NULL));
    OK(cushim_cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cushim_cudaMalloc((void **)&spare, SIZE));
    OK(cushim_cudaMalloc_owned((void **)&buffer, SIZE, &ref));
}

static cushim_counts counts_after_flush(void)
{
    cushim_counts counts;
    OK(cushim_flush(-1));
    settle();
    OK(cushim_flush(-1));
    cushim_count(&counts);
    return counts;
}

static void begin_capture(void)
{
    OK(cushim_cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

static cudaGraph_t end_capture(void)
{
    cudaGraph_t graph;
    OK(cushim_cudaStreamEndCapture(stream, &graph));
    return graph;
}

/* Destroys the graph. */
static cudaGraphExec_t exec_of(cudaGraph_t graph)
{
    cudaGraphExec_t exec;
    OK(cushim_cudaGraphInstantiate(&exec, graph, 0));
    OK(cushim_cudaGraphDestroy(graph));
    return exec;
}

static void expect_kept_by(cudaGraphExec_t exec)
{
    uint64_t objects = counts_after_flush().objects;
    OK(cushim_release_later(ref));
    EXPECT_EQ(counts_after_flush().objects, objects);
    OK(cushim_cudaGraphLaunch(exec, stream));
    OK(cushim_cudaStreamSynchronize(stream));
    OK(cushim_cudaGraphExecDestroy(exec));
    EXPECT_EQ(counts_after_flush().objects, objects - 2);
}

TEST(a_captured_fill_or_copy_keeps_its_buffer, .repeat = 2)
{
    begin_capture();
    OK(_i ? cushim_cudaMemsetAsync(buffer + 8, 1, 8, stream)
          : cushim_cudaMemcpyAsync(spare, buffer + 8, 8, cudaMemcpyDefault, stream));
    expect_kept_by(exec_of(end_capture()));
}

TEST(a_node_keeps_what_it_was_added_or_set_with, .repeat = 3)
{
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    const enum cudaMemcpyKind kind = cudaMemcpyDeviceToDevice;
    OK(cushim_cudaGraphCreate(&graph, 0));
    OK(cushim_cudaGraphAddMemcpyNode1D(&node, graph, NULL, 0, spare, _i ? spare + 8 : buffer, 8,
                                       kind));
    if (_i == 1)
        OK(cushim_cudaGraphMemcpyNodeSetParams1D(node, spare, buffer, 8, kind));
    OK(cushim_cudaGraphInstantiate(&exec, graph, 0));
    if (_i == 2)
        OK(cushim_cudaGraphExecMemcpyNodeSetParams1D(exec, node, spare, buffer, 8, kind));
    OK(cushim_cudaGraphDestroy(graph));
    expect_kept_by(exec);
}

TEST(a_clone_of_a_parent_keeps_what_the_driver_api_captured)
{
    cudaGraph_t parent, clone;
    begin_capture();
    OK(cushim_cuMemsetD8Async((uintptr_t)buffer, 1, 8, stream));
    cudaGraph_t child = end_capture();
    OK(cushim_cudaGraphCreate(&parent, 0));
    OK(cushim_cudaGraphAddChildGraphNode(&(cudaGraphNode_t){NULL}, parent, NULL, 0, child));
    OK(cushim_cudaGraphClone(&clone, parent));
    OK(cushim_cudaGraphDestroy(child));
    OK(cushim_cudaGraphDestroy(parent));
    expect_kept_by(exec_of(clone));
}

#if CUDART_VERSION >= 12080
static const char ptx[] = ".version 7.0\n"
                          ".target sm_70\n"
                          ".address_size 64\n"
                          ".visible .entry mark(.param .u64 to) {\n"
                          "    .reg .u64 %to;\n"
                          "    ld.param.u64 %to, [to];\n"
                          "    st.u32 [%to], 7;\n"
                          "    ret;\n"
                          "}\n";

TEST(a_captured_launch_keeps_its_argument_and_its_library, .repeat = 2)
{
    cudaLibrary_t library;
    cudaKernel_t kernel;
    cushim_ref code;
    const dim3 one = {1, 1, 1};
    OK(cushim_cudaLibraryLoadData_owned(&library, ptx, NULL, NULL, 0, NULL, NULL, 0, &code));
    OK(cushim_cudaLibraryGetKernel(&kernel, library, "mark"));
    begin_capture();
    OK(cushim_cudaLaunchKernel(kernel, one, one, (void *[]){&buffer}, 0, stream));
    ref = _i ? code : ref;
    expect_kept_by(exec_of(end_capture()));
}
#endif

TEST(what_a_graph_allocates_is_counted_until_it_is_freed)
{
    void *memory;
    uint64_t bytes = counts_after_flush().bytes;
    begin_capture();
    OK(cushim_cudaMallocAsync(&memory, SIZE, stream));
    OK(cushim_cudaGraphLaunch(exec_of(end_capture()), stream));
    OK(cushim_cudaStreamSynchronize(stream));
    EXPECT_EQ(counts_after_flush().bytes, bytes + SIZE);
    OK(cushim_cudaFree(memory));
    EXPECT_EQ(counts_after_flush().bytes, bytes);
}
