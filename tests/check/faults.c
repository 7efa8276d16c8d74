/* Kernels that really fault, with the error surfacing elsewhere. */
#include "reports.h"

#include <pthread.h>
#include <string.h>

/* Each block clears the first element of one row, at matrix[row * width] with an int product. */
static const char overflow_ptx[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry clear_rows(.param .u64 matrix, .param .u32 width) {\n"
    "    .reg .u64 %to, %offset;\n"
    "    .reg .s32 %row, %width, %index;\n"
    "    ld.param.u64 %to, [matrix];\n"
    "    ld.param.s32 %width, [width];\n"
    "    mov.u32 %row, %ctaid.x;\n"
    "    mul.lo.s32 %index, %row, %width;\n"
    "    cvt.s64.s32 %offset, %index;\n"
    "    add.u64 %to, %to, %offset;\n"
    "    st.global.u8 [%to], 0;\n"
    "    ret;\n"
    "}\n";

/* The matrix really has three rows, so only the overflow is at fault. The simulator's memory is
 * mapped lazily. */
enum { ROWS = 3 };
static const uint32_t WIDTH = 1U << 30;

static CUstream stream;
static CUdeviceptr memory;
static CUfunction fill, poke, clear_rows;

static int clear_rows_on_host(const cushim_sim_launch *launch, void *unused)
{
    (void)unused;
    struct {
        uint64_t matrix;
        uint32_t width;
    } given;
    memcpy(&given, launch->parameters, sizeof given);
    for (uint32_t row = 0; row < launch->grid[0]; row++)
        if (!sim->bytes(given.matrix + (int32_t)(row * given.width), 1))
            return CUDA_ERROR_ILLEGAL_ADDRESS;
    return CUDA_SUCCESS;
}

static void set_up(const char *mode)
{
    CUmodule module;
    start_checking(mode);
    if (!cushim_cuda_has("cuFuncGetParamInfo"))
        skip("before 12.4, a driver does not describe its kernels");
    if (sim)
        sim->set_kernel("clear_rows", clear_rows_on_host, NULL);
    OK(cushim_cuModuleLoadData(&module, overflow_ptx));
    OK(cushim_cuModuleGetFunction(&clear_rows, module, "clear_rows"));
    fill = test_kernel("fill");
    poke = test_kernel("poke");
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuMemAlloc(&memory, 4096));
}

static void launch_fill(unsigned blocks)
{
    uint32_t value = 7, count = 32;
    OK(cushim_cuLaunchKernel(fill, blocks, 1, 1, 32, 1, 1, 0, stream,
                             (void *[]){&memory, &value, &count}, NULL));
}

static CUresult launch_overflow(void)
{
    CUdeviceptr matrix;
    uint32_t width = WIDTH;
    OK(cushim_cuMemAlloc(&matrix, (size_t)ROWS * WIDTH));
    return cushim_cuLaunchKernel(clear_rows, ROWS, 1, 1, 1, 1, 1, 0, stream,
                                 (void *[]){&matrix, &width}, NULL);
}

static CUresult launch_poke(CUdeviceptr address)
{
    return cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&address}, NULL);
}

TEST(a_fault_in_an_unrelated_call_lists_the_launches_since_the_last_wait)
{
    CUstreamCaptureStatus capturing;
    set_up("1");
    launch_fill(77);
    OK(cushim_cuStreamSynchronize(stream));
    launch_fill(78);
    OK(cushim_cuCtxSynchronize());
    launch_fill(2);
    OK(launch_overflow());
    EXPECT_EQ(RAW(cuStreamSynchronize)(stream), CUDA_ERROR_ILLEGAL_ADDRESS);

    EXPECT_EQ(cushim_cuStreamIsCapturing(stream, &capturing), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuStreamIsCapturing: CUDA_ERROR_ILLEGAL_ADDRESS on thread %u", this_thread());
    expect_text("its cause lies earlier");
    expect_text("of clear_rows, grid (3, 1, 1), block (1, 1, 1), stream %#llx, thread %u\n"
                "  cuLaunchKernel of fill, grid (2, 1, 1)",
                (unsigned long long)stream, this_thread());
    EXPECT_EQ(strstr(latest_report(), "grid (7"), NULL);

    EXPECT_EQ(cushim_cuMemFree(memory), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(launch_poke(memory), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(strstr(cushim_last_error(), "clear_rows"));
    EXPECT_EQ(report_count(), 1);
}

TEST(launches_that_are_done_push_no_suspect_out)
{
    static struct gate gate;
    CUstream slow;
    set_up("1");
    OK(cushim_cuStreamCreate(&slow, CU_STREAM_NON_BLOCKING));
    launch_fill(1); /* loading a kernel would wait for the gate */
    OK(launch_poke(memory));
    OK(cushim_cuCtxSynchronize());
    gate_close(&gate, slow);
    OK(cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, slow, (void *[]){&(CUdeviceptr){8}}, NULL));
    for (int i = 0; i < 600; i++) {
        launch_fill(1);
        OK(cushim_cuStreamSynchronize(stream));
    }
    gate_open(&gate);
    EXPECT_EQ(cushim_cuStreamSynchronize(slow), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("newest first:\n  cuLaunchKernel of poke");
    expect_no_text("of fill");
}

TEST(a_launch_of_long_ago_takes_no_detail_from_the_newest)
{
    CUevent done;
    setenv("CUSHIM_ARGUMENTS", "1", 1);
    set_up("1");
    OK(cushim_cuEventCreate(&done, 0));
    launch_fill(77);
    OK(cushim_cuEventRecord(done, stream));
    OK(cushim_cuEventSynchronize(done));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (int i = 0; i < 300; i++) {
        launch_fill(1);
        OK(cushim_cuStreamSynchronize(stream));
    }
    OK(launch_poke(8));
    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("grid (77, 1, 1)");
    if (cushim_cuda_has("cuFuncGetParamInfo"))
        expect_text("argument 0 = 0x8");
}

TEST(of_too_many_suspects_the_newest_are_kept)
{
    set_up("1");
    for (unsigned blocks = 1; blocks <= 300; blocks++)
        launch_fill(blocks);
    OK(launch_poke(8));
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("newest first:\n  cuLaunchKernel of poke");
    expect_text("grid (294, 1, 1)");
    expect_text("and at least 248 earlier");
}

/* As on a driver before 12.3. */
TEST(a_launch_is_blamed_though_its_kernel_cannot_be_described, .repeat = 2)
{
    static const char *const getters[] = {"cuFuncGetName", "cuFuncGetParamInfo", "cuKernelGetName",
                                          "cuKernelGetParamInfo"};
    for (size_t i = 0; i < LENGTH(getters); i++)
        if (driver_has(getters[i])) {
            need_simulator("hides a function");
            OK(sim->hide(getters[i], 1));
        }
    start_checking(_i ? "sync" : "1");
    poke = test_kernel("poke");
    EXPECT_EQ(launch_poke(8), _i ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuLaunchKernel");
    expect_text("grid (1, 1, 1), block (1, 1, 1)");
    EXPECT_EQ(report_count(), 1);
}

TEST(a_misaligned_pointer_surfaces_in_a_module_load)
{
    CUmodule module;
    set_up("1");
    OK(launch_poke(memory + 1));
    EXPECT_EQ(RAW(cuStreamSynchronize)(stream), CUDA_ERROR_MISALIGNED_ADDRESS);
    EXPECT_EQ(cushim_cuModuleLoadData(&module, test_ptx()), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_text("cuModuleLoadData: CUDA_ERROR_MISALIGNED_ADDRESS");
    expect_text("cuLaunchKernel of poke");
}

TEST(sync_names_the_launch_whose_index_overflows)
{
    set_up("sync");
    launch_fill(1);
    EXPECT_EQ(launch_overflow(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("this launch faulted");
    expect_text("of clear_rows, grid (3, 1, 1)");
    expect_text("at offset 0 in device memory");
    expect_text("(3221225472 bytes), created by cuMemAlloc");
    EXPECT_EQ(strstr(latest_report(), "of fill"), NULL);
    EXPECT_EQ(strstr(latest_report(), "argument 1"), NULL);
}

TEST(sync_points_out_odd_alignment)
{
    set_up("sync");
    EXPECT_EQ(launch_poke(memory + 34), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_text("argument 0 = 0x%llx: at offset 34 in device memory 0x%llx (4096 bytes)",
                memory + 34, memory);
    expect_text("oddly aligned, to 2 bytes only");
}

TEST(sync_points_out_freed_memory)
{
    CUdeviceptr freed;
    set_up("sync");
    OK(cushim_cuMemAlloc(&freed, 64 << 20));
    OK(cushim_cuMemFree(freed));
    EXPECT_EQ(launch_poke(freed + 16), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("at offset 16 in freed device memory 0x%llx", freed);
}

TEST(sync_reads_arguments_from_a_buffer)
{
    CUdeviceptr wild = 8;
    size_t size = sizeof wild;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &wild,
                     CU_LAUNCH_PARAM_END};
    set_up("sync");
    EXPECT_EQ(cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra),
              CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("argument 0 = 0x8: unknown");
}

static void launch_on_own_stream(void)
{
    CUstream own;
    OK(cushim_cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, own, (void *[]){&memory}, NULL));
}

TEST(sync_leaves_captures_valid_and_blames_the_graph_launch)
{
    CUgraph graph;
    CUgraphExec exec;
    set_up("sync");
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch_poke(8));
    run_on_another_thread(launch_on_own_stream);
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphInstantiate(&exec, graph, 0));
    EXPECT_EQ(report_count(), 0);
    EXPECT_EQ(cushim_cuGraphLaunch(exec, stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("this launch faulted");
    expect_text("\n  cuGraphLaunch, stream %#llx", (unsigned long long)stream);
}

TEST(a_fault_of_other_code_is_called_that)
{
    set_up("1");
    launch_fault(poke, stream);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("other code launched it");
}

TEST(a_long_history_is_cut_short)
{
    set_up("1");
    for (int i = 0; i < 1000; i++)
        launch_fill(1);
    OK(launch_poke(8));
    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("newest first:\n  cuLaunchKernel of poke");
    expect_text("and at least 248 earlier");
}

static void *launch_wild_poke(void *context)
{
    OK(RAW(cuCtxSetCurrent)(context));
    launch_poke(8);
    return NULL;
}

static void *launch_harmless_poke(void *context)
{
    OK(RAW(cuCtxSetCurrent)(context));
    launch_poke(memory);
    return NULL;
}

/* Starts a faulty launch on another thread, and holds it before or after the driver's call. */
static int hold_wild_poke(pthread_t *thread, int when)
{
    CUcontext context;
    OK(RAW(cuCtxGetCurrent)(&context));
    int hold = sim->hold("cuLaunchKernel", 1, when);
    EXPECT_EQ(pthread_create(thread, NULL, launch_wild_poke, context), 0);
    EXPECT_EQ(sim->wait_held(hold, -1), 1);
    return hold;
}

TEST(a_wait_does_not_clear_a_launch_that_it_overtook)
{
    pthread_t thread;
    if (!sim)
        skip("only the simulator can hold a call");
    set_up("1");
    int hold = hold_wild_poke(&thread, CUSHIM_SIM_BEFORE);
    OK(cushim_cuCtxSynchronize());
    sim->resume(hold);
    join_thread(thread);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuLaunchKernel of poke");
}

TEST(sync_does_not_blame_one_of_two_launches)
{
    pthread_t thread;
    if (!sim)
        skip("only the simulator can hold a call");
    set_up("sync");
    /* The harmless launch is queued first, and waits only after the other has faulted. */
    CUcontext context;
    OK(RAW(cuCtxGetCurrent)(&context));
    int waiting = sim->hold("cuStreamSynchronize", 1, CUSHIM_SIM_BEFORE);
    pthread_t harmless = start_thread(launch_harmless_poke, context);
    EXPECT_EQ(sim->wait_held(waiting, -1), 1);
    int faulty = hold_wild_poke(&thread, CUSHIM_SIM_AFTER);
    sim->resume(waiting);
    join_thread(harmless);
    sim->resume(faulty);
    join_thread(thread);
    EXPECT_EQ(report_count(), 1);
    expect_text("this launch or one that ran beside it faulted");
    expect_text("argument 0 = 0x8: unknown");
}

TEST(a_wait_for_a_new_stream_does_not_clear_the_launches_of_its_namesake)
{
    static struct gate gate;
    set_up("1");
    gate_close(&gate, stream);
    OK(launch_poke(8));
    OK(cushim_cuStreamDestroy(stream));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamQuery(stream));
    gate_open(&gate);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuLaunchKernel of poke");
}

TEST(a_fault_that_outlasts_its_context_is_not_blamed_on_other_code)
{
    CUcontext context;
    set_up("1");
    OK(launch_poke(8));
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_cuDevicePrimaryCtxRetain(&context, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuLaunchKernel of poke");
}

static void use_device(CUdevice device)
{
    CUcontext context;
    OK(cushim_cuDevicePrimaryCtxRetain(&context, device));
    OK(cushim_cuCtxSetCurrent(context));
}

TEST(each_device_gets_a_report_of_its_own)
{
    static struct gate gate;
    if (!sim)
        skip("only the simulator is sure to have two devices");
    sim->set_device_count(2);
    set_up("1");
    CUcontext first;
    OK(cushim_cuCtxGetCurrent(&first));
    gate_close(&gate, stream);
    OK(launch_poke(8));

    use_device(1);
    fill = test_kernel("fill");
    poke = test_kernel("poke");
    stream = NULL;
    OK(cushim_cuMemAlloc(&memory, 4096));
    for (int i = 0; i < 20; i++)
        launch_fill(1);
    gate_open(&gate);
    OK(cushim_cuCtxPushCurrent(first));
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("synchronisation, newest first:\n  cuLaunchKernel of poke");
    expect_text("in other contexts, newest first:\n  cuLaunchKernel of fill");

    OK(cushim_cuCtxPopCurrent(NULL));
    OK(launch_poke(memory + 1));
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_MISALIGNED_ADDRESS);
    OK(cushim_cuCtxSetCurrent(first));
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(strstr(cushim_last_error(), "MISALIGNED"), NULL);
    EXPECT_EQ(report_count(), 2);
}

TEST(a_fault_is_not_folded_into_other_reports_of_its_call)
{
    enum { COUNT = 20 };
    CUstream dead[COUNT];
    set_up("1");
    for (int i = 0; i < COUNT; i++)
        OK(cushim_cuStreamCreate(&dead[i], 0));
    for (int i = 0; i < COUNT; i++) {
        OK(cushim_cuStreamDestroy(dead[i]));
        EXPECT_EQ(cushim_cuStreamSynchronize(dead[i]), CUDA_ERROR_INVALID_HANDLE);
    }
    EXPECT_LT(report_count(), COUNT);
    OK(launch_poke(8));
    EXPECT_EQ(cushim_cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("a kernel has faulted");
}
