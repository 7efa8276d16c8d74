/* Kernels as frameworks launch them: out of libraries, with long names, and with structures. */
#include "reports.h"

#include <dlfcn.h>
#include <stdio.h>

/* As CuPy passes an array. */
struct array {
    uint64_t size;
    CUdeviceptr data;
    uint64_t stride;
};

/* Reads the word at data[index], unless it traps. The name and the body are filled in. */
static const char ptx_format[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry %s(.param .u64 index, .param .align 8 .b8 array[24]) {\n"
    "    .reg .u64 %%at, %%index;\n"
    "    .reg .u32 %%word;\n"
    "    ld.param.u64 %%at, [array+8];\n"
    "    ld.param.u64 %%index, [index];\n"
    "    mad.lo.u64 %%at, %%index, 4, %%at;\n"
    "    ld.volatile.global.u32 %%word, [%%at];\n"
    "    ret;\n"
    "}\n";

static const uint64_t FAR_OUT = UINT64_C(1) << 36;

static CUlibrary library;
static CUstream stream;
static CUdeviceptr memory;
static int forced_fault;

static int take_on_host(const cushim_sim_launch *launch, void *unused)
{
    (void)unused;
    struct {
        uint64_t index;
        struct array array;
    } given;
    memcpy(&given, launch->parameters, sizeof given);
    CUdeviceptr at = given.array.data + 4 * given.index;
    if (forced_fault)
        return forced_fault;
    if (at % 4)
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    return sim->bytes(at, 4) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUfunction load_take(const char *name)
{
    char ptx[2048];
    CUkernel kernel;
    snprintf(ptx, sizeof ptx, ptx_format, name);
    if (sim)
        sim->set_kernel(name, take_on_host, NULL);
    OK(cushim_cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cushim_cuLibraryGetKernel(&kernel, library, name));
    return (CUfunction)kernel;
}

static void set_up(const char *mode)
{
    /* As `cushim run` has it. */
    setenv("CUSHIM_ARGUMENTS", "1", 1);
    setenv("CUSHIM_LEAKS", "0", 1);
    start_checking(mode);
    if (!cushim_cuda_has("cuKernelGetParamInfo"))
        skip("before 12.4, a driver does not describe its kernels");
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuMemAlloc(&memory, 4096));
}

static CUresult take(CUfunction kernel, CUdeviceptr data, uint64_t index)
{
    struct array array = {1024, data, 4};
    return cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&index, &array},
                                 NULL);
}

/* As when the program copies its result. */
static CUresult later_call(void)
{
    uint32_t word;
    EXPECT_NE(RAW(cuStreamSynchronize)(stream), CUDA_SUCCESS);
    return cushim_cuMemcpyDtoH(&word, memory, sizeof word);
}

TEST(a_read_out_of_bounds_that_surfaces_later_leads_to_its_array)
{
    set_up("1");
    OK(take(load_take("take"), memory + 512, FAR_OUT));
    EXPECT_EQ(later_call(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuMemcpyDtoH: CUDA_ERROR_ILLEGAL_ADDRESS");
    expect_text("cuLaunchKernel of take, grid");
    expect_text("argument 1, byte 8 = 0x%llx: at offset 512 in device memory 0x%llx (4096 bytes)",
                memory + 512, memory);
    expect_no_text("argument 0");
    expect_no_text("byte 0");
    expect_no_text("byte 16");
}

TEST(among_several_launches_only_the_misaligned_pointer_is_shown)
{
    set_up("1");
    CUfunction kernel = load_take("take");
    OK(take(kernel, memory, 0));
    OK(take(kernel, memory + 2, 0));
    EXPECT_EQ(later_call(), CUDA_ERROR_MISALIGNED_ADDRESS);
    expect_text("oddly aligned, to 2 bytes only");
    expect_no_text("at offset 0");
}

TEST(a_failed_assertion_is_called_that, .repeat = 2)
{
    need_simulator("has a kernel assert");
    set_up(_i ? "sync" : "1");
    forced_fault = CUDA_ERROR_ASSERT;
    EXPECT_EQ(take(load_take("index_select"), memory, 7), _i ? CUDA_ERROR_ASSERT : CUDA_SUCCESS);
    EXPECT_EQ(later_call(), CUDA_ERROR_ASSERT);
    expect_text("An assertion in the kernel failed");
    expect_text("of index_select");
    EXPECT_EQ(report_count(), 1);
}

TEST(memory_that_was_freed_after_a_launch_is_not_blamed)
{
    static struct gate gate;
    CUdeviceptr pooled;
    set_up("1");
    CUfunction kernel = load_take("take");
    OK(take(kernel, memory, 0)); /* its first launch would wait for the gate */
    OK(cushim_cuStreamSynchronize(stream));
    OK(cushim_cuMemAllocAsync(&pooled, 4096, stream));
    gate_close(&gate, stream);
    OK(take(kernel, pooled, FAR_OUT));
    OK(cushim_cuMemFreeAsync(pooled, stream));
    gate_open(&gate);
    EXPECT_EQ(later_call(), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("but only after this launch was made");
}

static const struct {
    const char *symbol, *shown;
} names[] = {
    {"_Z4takelN4cupy5ArrayE", "take"},
    {"_ZN2at12_GLOBAL__N_14fillILi4EfEEvlT0_", "at::fill<4, float>"},
    {"_Z5applyIZ4mainEUlicE_Evl", "apply<main::{lambda()#1}>"},
    {"_Z4loopI5outerI5innerI65a_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_and_on_xyz"
     "65b_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_and_on_xyzEEEvl",
     "loop<outer<inner<> > >"},
    {"_Znonsense", "_Znonsense"},
};

TEST(a_name_is_demangled_and_shortened, .repeat = LENGTH(names))
{
    /* As when Python imports a framework. */
    if (!dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL))
        skip("there is no C++ library to demangle with");
    set_up("sync");
    EXPECT_EQ(take(load_take(names[_i].symbol), memory, FAR_OUT), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_text("cuLaunchKernel of %s, grid", names[_i].shown);
}

/* The first has more arguments, so to go by its signature would read past the second's. */
TEST(a_handle_that_comes_back_is_learnt_afresh, .repeat = 2)
{
    CUmodule module;
    CUfunction kernel, first = NULL;
    uint32_t zero = 0;
    CUdeviceptr wild = 8;
    set_up("sync");
    for (int round = 0; round < 2; round++) {
        const char *parameters = round ? "" : ", .param .u64 b, .param .u64 c";
        char ptx[256];
        snprintf(ptx, sizeof ptx,
                 ".version 7.0\n.target sm_70\n.address_size 64\n"
                 ".visible .entry same(.param .u64 a%s) { ret; }\n",
                 parameters);
        OK((_i ? RAW(cuModuleLoadData) : cushim_cuModuleLoadData)(&module, ptx));
        OK((_i ? RAW(cuModuleGetFunction) : cushim_cuModuleGetFunction)(&kernel, module, "same"));
        void *past_the_end = round ? (void *)(uintptr_t)(zero + 1) : &wild;
        OK(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream,
                                 (void *[]){&wild, past_the_end, past_the_end}, NULL));
        OK((_i ? RAW(cuModuleUnload) : cushim_cuModuleUnload)(module));
        if (round && sim)
            EXPECT_EQ(kernel, first);
        first = kernel;
    }
}

/* A library outlives its functions. The module in the first context shifts their handles. */
TEST(so_is_one_that_comes_back_for_the_same_library_after_a_reset)
{
    static const char ptx[] =
        ".version 7.0\n.target sm_70\n.address_size 64\n"
        ".visible .entry wide(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }\n"
        ".visible .entry slim(.param .u64 a) { ret; }\n";
    CUfunction functions[2][2];
    CUkernel kernel;
    uint64_t zero = 0;
    set_up("sync");
    OK(cushim_cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cushim_cuModuleLoadData(&(CUmodule){NULL}, ".version 7.0\n.target sm_70\n.address_size 64\n"
                                                  ".visible .entry other() { ret; }\n"));
    for (int round = 0; round < 2; round++) {
        for (int is_slim = 0; is_slim < 2; is_slim++) {
            CUfunction *function = &functions[round][is_slim];
            void *more = is_slim ? (void *)1 : &zero;
            OK(cushim_cuLibraryGetKernel(&kernel, library, is_slim ? "slim" : "wide"));
            OK(cushim_cuKernelGetFunction(function, kernel));
            OK(cushim_cuLaunchKernel(*function, 1, 1, 1, 1, 1, 1, 0, NULL,
                                     (void *[]){&zero, more, more}, NULL));
        }
        OK(cushim_cuDevicePrimaryCtxReset(0));
        use_primary_context();
    }
    EXPECT(functions[1][1] == functions[0][0] || !sim);
}

TEST(asking_for_a_function_again_does_not_outdate_it)
{
    need_simulator("counts calls");
    set_up("1");
    CUkernel kernel = (CUkernel)load_take("take");
    CUfunction function;
    int64_t before = 0;
    for (int round = 0; round < 2; round++) {
        OK(cushim_cuKernelGetFunction(&function, kernel));
        before = sim->thread_calls(NULL);
        OK(take(function, memory, 0));
    }
    EXPECT_EQ(sim->thread_calls(NULL) - before, 2);
}

TEST(a_launch_of_a_known_kernel_asks_the_driver_one_question, .repeat = 2)
{
    need_simulator("counts calls");
    set_up("1");
    stream = _i ? stream : NULL;
    CUfunction kernel = load_take("take");
    OK(take(kernel, memory, 0));
    int64_t before = sim->thread_calls(NULL);
    OK(take(kernel, memory, 0));
    EXPECT_EQ(sim->thread_calls(NULL) - before, 2);
}

/* What a caching allocator on virtual memory does as it grows and shrinks. */
TEST(memory_that_is_mapped_again_raises_no_alarm)
{
    enum { PIECE = 2 << 20 };
    const CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base;
    CUgraph graph;
    CUgraphExec exec = NULL;
    set_up("sync");
    CUfunction kernel = load_take("take");
    OK(cushim_cuMemAddressReserve(&base, 2 * (size_t)PIECE, 0, 0, 0));
    for (int round = 0; round < 3; round++) {
        for (size_t at = 0; at < 2 * (size_t)PIECE; at += PIECE) {
            CUmemGenericAllocationHandle piece;
            OK(cushim_cuMemCreate(&piece, PIECE, &kind, 0));
            OK(cushim_cuMemMap(base + at, PIECE, 0, piece, 0));
            OK(cushim_cuMemRelease(piece));
        }
        OK(cushim_cuMemSetAccess(base, 2 * (size_t)PIECE, &access, 1));
        OK(cushim_cuMemsetD8Async(base + PIECE - 8, 0, 16, stream));
        OK(take(kernel, base + PIECE + 512, 0));
        if (!exec) {
            OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
            OK(take(kernel, base + PIECE + 512, 0));
            OK(cushim_cuStreamEndCapture(stream, &graph));
            OK(cushim_cuGraphInstantiate(&exec, graph, 0));
        }
        if (sim)
            sim->set_abort_on_use_after_free(0); /* it knows memory by its mapping */
        OK(cushim_cuGraphLaunch(exec, stream));
        OK(cushim_cuMemUnmap(base, 2 * (size_t)PIECE));
    }
    EXPECT_EQ(report_count(), 0);
}
