/* Bare statuses, and the causes that check mode gives them. */
#include "reports.h"

#define REFUSED_LAUNCH(kernel, grid, block, shared)                                      \
    EXPECT_NE(cushim_cuLaunchKernel(kernel, (grid)[0], (grid)[1], (grid)[2], (block)[0], \
                                    (block)[1], (block)[2], shared, stream,              \
                                    (void *[]){&(CUdeviceptr){0}}, NULL),                \
              CUDA_SUCCESS)

static CUstream stream;

static const struct {
    unsigned grid[3], block[3], shared;
    const char *cause;
} broken_limits[] = {
    {{1, 1, 1}, {2048, 1, 1}, 0, "2048 threads per block, and the device's limit is 1024"},
    {{1, 1, 1}, {64, 32, 1}, 0, "2048 threads per block, and the device's limit is 1024"},
    {{1, 1, 1}, {1, 1, 65}, 0, "block z is 65, and the device's limit is 64"},
    {{1, 70000, 1}, {1, 1, 1}, 0, "grid y is 70000, and the device's limit is 65535"},
    {{0, 1, 1}, {1, 1, 1}, 0, "grid x is 0, and must be at least 1"},
    {{1, 1, 1},
     {1, 1, 1},
     50000,
     "50000 bytes of dynamic shared memory, and this kernel's limit is 49152; its attribute for "
     "that can be raised to "},
    {{1, 1, 1}, {1, 1, 1}, 1 << 20, "can be raised to only "},
};

TEST(a_refused_launch_names_its_limit, .repeat = 2 * LENGTH(broken_limits))
{
    size_t which = _i / 2;
    bool captured = _i % 2;
    start_checking("1");
    if (broken_limits[which].shared)
        need_symbol("cuFuncGetName"); /* which tells what kind of handle to ask for its limit */
    CUfunction poke = test_kernel("poke");
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    if (captured)
        OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REFUSED_LAUNCH(poke, broken_limits[which].grid, broken_limits[which].block,
                   broken_limits[which].shared);
    expect_text("%s", broken_limits[which].cause);
    EXPECT_STR(cushim_last_error(), latest_report());
    EXPECT_EQ(error_count(), 1);
}

TEST(a_launch_that_breaks_no_limit_is_not_explained)
{
    static const unsigned one[] = {1, 1, 1};
    need_simulator("makes a call fail");
    start_checking("1");
    OK(sim->fail("cuLaunchKernel", 1, CUDA_ERROR_INVALID_VALUE));
    REFUSED_LAUNCH(test_kernel("poke"), one, one, 0);
    EXPECT_EQ(report_count(), 0);
}

static char pages[3 * 4096];

TEST(a_registration_of_other_code_is_found_at_either_end, .repeat = 2)
{
    start_checking("1");
    OK(RAW(cuMemHostRegister)(pages + 4096, 4096, 0));
    EXPECT_EQ(cushim_cuMemHostRegister(pages + (_i ? 5000 : 1000), 4096, 0),
              CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    expect_text("(4096 bytes), which code that bypasses cushim has registered");
}

TEST(one_that_lies_wholly_inside_is_still_explained)
{
    cushim_ref ref;
    start_checking("1");
    OK(RAW(cuMemHostRegister)(pages + 4096, 4096, 0));
    EXPECT_EQ(cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &ref),
              CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    EXPECT_CONTAINS(cushim_last_error(), "a range that code which bypasses cushim has registered");
}

TEST(a_copy_that_straddles_a_registration_is_explained, .repeat = 2)
{
    CUdeviceptr memory;
    start_checking("1");
    OK(cushim_cuMemAlloc(&memory, 4096));
    OK((_i ? RAW(cuMemHostRegister) : cushim_cuMemHostRegister)(pages, 4096, 0));
    EXPECT_EQ(cushim_cuMemcpyHtoDAsync(memory, pages + 4000, 200, NULL), CUDA_ERROR_INVALID_VALUE);
    expect_text("srcHost spans 200 bytes");
    expect_text("by 104 bytes");
    expect_text(_i ? "code that bypasses cushim" : "created by cuMemHostRegister");
}

static CUresult allocate_too_much(void)
{
    CUdeviceptr memory;
    return cushim_cuMemAlloc(&memory, (size_t)1 << 44);
}

static void fill_memory(void)
{
    CUdeviceptr memory;
    for (int i = 0; i < 3; i++)
        OK(cushim_cuMemAlloc(&memory, 1000));
    OK(cushim_cuMemAllocManaged(&memory, 5000, CU_MEM_ATTACH_GLOBAL));
}

TEST(out_of_memory_lists_what_holds_it)
{
    start_checking("1");
    fill_memory();
    EXPECT_EQ(allocate_too_much(), CUDA_ERROR_OUT_OF_MEMORY);
    expect_text("cuMemAlloc: out of memory, with 8000 bytes live");
    expect_text("from cuMemAllocManaged, 5000 bytes\n  3 x device from cuMemAlloc, 3000 bytes\n"
                "  The device has ");
    EXPECT_EQ(error_count(), 0);
}

/* Caching allocators run into it on purpose. */
TEST(in_quiet_mode_it_gets_one_line_in_all)
{
    setenv("CUSHIM_LEAKS", "0", 1);
    start_checking("1");
    fill_memory();
    for (int i = 0; i < 3; i++)
        EXPECT_EQ(allocate_too_much(), CUDA_ERROR_OUT_OF_MEMORY);
    expect_text("most is held by 1 x ");
    expect_no_text("\n");
    EXPECT_CONTAINS(cushim_last_error(), "3 x device from cuMemAlloc, 3000 bytes");
    EXPECT_EQ(report_count(), 1);
}

TEST(explaining_it_leaves_a_capture_valid)
{
    CUgraph graph;
    need_simulator("makes a call fail");
    start_checking("1");
    fill_memory();
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(sim->fail("cuEventCreate", 1, CUDA_ERROR_OUT_OF_MEMORY));
    EXPECT_EQ(cushim_cuEventCreate(&(CUevent){NULL}, 0), CUDA_ERROR_OUT_OF_MEMORY);
    expect_text("The device has ");
    OK(cushim_cuStreamEndCapture(stream, &graph));
}

TEST(a_failed_start_names_the_driver_and_the_remedy, .repeat = 2)
{
    need_simulator("makes a call fail");
    collect_reports(_i ? "1" : "0");
    OK(sim->fail("cuInit", 1, CUDA_ERROR_NO_DEVICE));
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_NO_DEVICE);
    EXPECT_CONTAINS(cushim_last_error(), "cuInit: CUDA_ERROR_NO_DEVICE from ");
#ifdef _WIN32 /* where the path comes back with other slashes than it was given */
    EXPECT_CONTAINS(cushim_last_error(), "\\sim\\nvcuda.dll");
#else
    EXPECT_CONTAINS(cushim_last_error(), test_variable("CUSHIM_CUDA_LIBRARY"));
#endif
    EXPECT_CONTAINS(cushim_last_error(), "CUDA_VISIBLE_DEVICES");
    EXPECT_EQ(report_count(), _i);

    OK(sim->fail("cuInit", 1, CUDA_ERROR_UNKNOWN));
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_UNKNOWN);
    EXPECT_CONTAINS(cushim_last_error(), "the kernel's log");
    EXPECT_EQ(error_count(), 0);
    OK(cushim_cuInit(0));
}
