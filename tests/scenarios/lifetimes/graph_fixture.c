#include "graph_fixture.h"

#include <time.h>

struct scene scene;

void set_scene(void)
{
    scene.context = use_primary_context();
    scene.stream = create_stream(NULL);
    scene.spare = allocate(BYTES, NULL);
    scene.buffer = new_buffer();
}

struct buffer new_buffer(void)
{
    struct buffer buffer;
    buffer.at = allocate(BYTES, &buffer.ref);
    buffer.identity = memory_identity(buffer.at);
    EXPECT_NE(buffer.identity, 0);
    return buffer;
}

static void let_all_happen(void)
{
    OK(cushim_flush(-1));
    settle();
    OK(cushim_flush(-1));
}

void expect_kept(const struct buffer *buffer)
{
    let_all_happen();
    EXPECT_EQ(memory_identity(buffer->at), buffer->identity);
}

/* Flushes, and returns true until `*tries` has outgrown all patience. */
static bool is_patient(int *tries)
{
    if ((*tries)++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    OK(cushim_flush(-1));
    return *tries < 5000;
}

void expect_freed(const struct buffer *buffer)
{
    for (int tries = 0; is_patient(&tries) && memory_identity(buffer->at) == buffer->identity;)
        continue;
    EXPECT_NE(memory_identity(buffer->at), buffer->identity);
}

void expect_objects(uint64_t objects)
{
    for (int tries = 0; is_patient(&tries) && count().objects > objects;)
        continue;
    EXPECT_EQ(count().objects, objects);
}

void release_in_vain(cushim_ref ref)
{
    uint64_t objects = count().objects;
    OK(cushim_release_later(ref));
    let_all_happen();
    EXPECT_EQ(count().objects, objects);
}

CUgraph new_graph(void)
{
    CUgraph graph;
    OK(cushim_cuGraphCreate(&graph, 0));
    return graph;
}

void begin_capture(void)
{
    OK(cushim_cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph end_capture(void)
{
    CUgraph graph;
    OK(cushim_cuStreamEndCapture(scene.stream, &graph));
    return graph;
}

CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    OK(cushim_cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

void run(CUgraphExec exec)
{
    OK(cushim_cuGraphLaunch(exec, scene.stream));
    OK(cushim_cuStreamSynchronize(scene.stream));
}

uint32_t word_at(CUdeviceptr address)
{
    uint32_t word;
    OK(RAW(cuMemcpyDtoH)(&word, address, sizeof word));
    return word;
}

CUDA_MEMSET_NODE_PARAMS fill_of(CUdeviceptr address)
{
    return (CUDA_MEMSET_NODE_PARAMS){
        .dst = address, .value = MARK, .elementSize = 4, .width = 1, .height = 1};
}

CUgraphNode add_fill(CUgraph graph, CUdeviceptr address)
{
    CUgraphNode node;
    const CUDA_MEMSET_NODE_PARAMS fill = fill_of(address);
    OK(cushim_cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, current_context()));
    return node;
}

CUgraph captured_fill(CUdeviceptr address)
{
    begin_capture();
    OK(cushim_cuMemsetD32Async(address, MARK, 1, scene.stream));
    return end_capture();
}

static void expect_last_keeper(CUgraphExec exec)
{
    expect_kept(&scene.buffer);
    run(exec);
    OK(cushim_cuGraphExecDestroy(exec));
    expect_freed(&scene.buffer);
}

void expect_exec_keeps_buffer(CUgraphExec exec)
{
    OK(cushim_release_later(scene.buffer.ref));
    expect_last_keeper(exec);
}

void expect_graph_keeps_buffer(CUgraph graph)
{
    OK(cushim_release_later(scene.buffer.ref));
    expect_kept(&scene.buffer);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    expect_last_keeper(exec);
}

void need_parameters(void)
{
    need_symbol("cuFuncGetParamInfo");
}

static const char ptx[] =
    ".version 7.0\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .global .align 4 .u32 table[64];\n"
    ".visible .entry mark(.param .u64 to) {\n"
    "    .reg .u64 %to;\n"
    "    ld.param.u64 %to, [to];\n"
    "    st.u32 [%to], 0x5a5a5a5a;\n"
    "    ret;\n"
    "}\n"
    ".visible .entry mark_boxed(.param .u32 unused, .param .align 8 .b8 box[328]) {\n"
    "    .reg .u64 %to;\n"
    "    ld.param.u64 %to, [box+320];\n"
    "    st.u32 [%to], 0x5a5a5a5a;\n"
    "    ret;\n"
    "}\n";

/* Both kernels have the address last. */
static int stand_in(const cushim_sim_launch *launched, void *unused)
{
    (void)launched, (void)unused;
    uint64_t size, address;
    const char *parameters = sim->parameters(&size);
    memcpy(&address, parameters + size - sizeof address, sizeof address);
    uint32_t *to = sim->bytes(address, sizeof *to);
    if (to)
        *to = MARK;
    return to ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

const char *marking_ptx(void)
{
    if (sim) {
        sim->set_kernel("mark", stand_in, NULL);
        sim->set_kernel("mark_boxed", stand_in, NULL);
    }
    return ptx;
}

CUfunction marking_kernel(const char *name)
{
    CUmodule module;
    CUfunction function;
    OK(RAW(cuModuleLoadData)(&module, marking_ptx()));
    OK(RAW(cuModuleGetFunction)(&function, module, name));
    return function;
}

CUDA_KERNEL_NODE_PARAMS launch_of(CUfunction function, void **arguments)
{
    CUDA_KERNEL_NODE_PARAMS node = {.func = function, .kernelParams = arguments};
    node.gridDimX = node.gridDimY = node.gridDimZ = 1;
    node.blockDimX = node.blockDimY = node.blockDimZ = 1;
    return node;
}

void launch(CUfunction function, void **arguments)
{
    OK(cushim_cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, scene.stream, arguments, NULL));
}

void count_up(void *counter)
{
    ++*(atomic_int *)counter;
}
