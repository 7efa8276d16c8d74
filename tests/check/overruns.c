/* The driver refuses these by itself; check mode adds which range, and by how much. */
#include "reports.h"

static _Alignas(4096) char host[4 * 4096];
static CUdeviceptr small, large;

BEFORE_EACH
{
    start_checking("1");
    OK(cushim_cuMemAlloc(&small, 1000));
    OK(cushim_cuMemAlloc(&large, 1 << 20));
}

TEST(a_copy_past_a_registered_range_is_explained)
{
    OK(cushim_cuMemHostRegister(host, 4096, 0));
    OK(cushim_cuMemcpyHtoD(large, host + 4000, 96));
    EXPECT_EQ(report_count(), 0);
    EXPECT_EQ(cushim_cuMemcpyHtoDAsync(large, host + 4000, 200, NULL), CUDA_ERROR_INVALID_VALUE);
    expect_text("cuMemcpyHtoDAsync: CUDA_ERROR_INVALID_VALUE: srcHost spans 200 bytes");
    expect_text("from offset 4000 overruns registered memory %#llx (4096 bytes, created by "
                "cuMemHostRegister on thread %u) by 104 bytes",
                (unsigned long long)host, this_thread());
    EXPECT_EQ(report_count(), 1);
}

TEST(an_overlapping_registration_is_explained)
{
    OK(cushim_cuMemHostRegister(host + 4096, 4096, 0));
    EXPECT_EQ(cushim_cuMemHostRegister(host, 4096 + 24, 0),
              CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    expect_text("overlaps registered memory %#llx (4096 bytes", (unsigned long long)(host + 4096));
    expect_text("by 24 bytes");
}

TEST(a_copy_or_fill_past_an_allocation_is_explained)
{
    EXPECT_EQ(cushim_cuMemcpyDtoD(large, small, 1001), CUDA_ERROR_INVALID_VALUE);
    expect_text("srcDevice spans 1001 bytes");
    expect_text("device memory 0x%llx (1000 bytes", small);
    expect_text("by 1 bytes");
    EXPECT_EQ(cushim_cuMemsetD32(small + 8, 0, 250), CUDA_ERROR_INVALID_VALUE);
    expect_text("dstDevice spans 1000 bytes");
    expect_text("by 8 bytes");
}

TEST(two_dimensions_count_the_pitch)
{
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                                .srcHost = host,
                                .srcPitch = 64,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = small,
                                .dstPitch = 128,
                                .dstXInBytes = 16,
                                .dstY = 1,
                                .WidthInBytes = 64,
                                .Height = 8};
    EXPECT_EQ(cushim_cuMemcpy2D(&copy), CUDA_ERROR_INVALID_VALUE);
    expect_text("pCopy->dstDevice spans 960 bytes");
    expect_text("by %d bytes", 16 + 8 * 128 + 64 - 1000);
    EXPECT_EQ(cushim_cuMemsetD2D16(small, 128, 0, 32, 9), CUDA_ERROR_INVALID_VALUE);
    expect_text("by %d bytes", 8 * 128 + 64 - 1000);
}

TEST(three_dimensions_count_the_slices)
{
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = small,
                                .srcPitch = 64,
                                .srcHeight = 8,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = large,
                                .dstPitch = 64,
                                .dstHeight = 4,
                                .WidthInBytes = 32,
                                .Height = 4,
                                .Depth = 3};
    EXPECT_EQ(cushim_cuMemcpy3D(&copy), CUDA_ERROR_INVALID_VALUE);
    expect_text("pCopy->srcDevice");
    expect_text("by %d bytes", 2 * 8 * 64 + 3 * 64 + 32 - 1000);
}

#if CUDA_VERSION >= 13000
TEST(a_batch_names_its_item)
{
    need_symbol("cuMemcpyBatchAsync_v2");
    CUstream stream;
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUdeviceptr to[] = {large, small}, from[] = {large + 4096, large + 8192};
    size_t sizes[] = {100, 1500}, first = 0;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    EXPECT_EQ(cushim_cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, stream),
              CUDA_ERROR_INVALID_VALUE);
    expect_text("dsts[1] spans 1500 bytes");
    expect_text("by 500 bytes");

    CUDA_MEMCPY3D_BATCH_OP operation = {
        .src = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = large}},
        .dst = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = small}},
        .extent = {10, 10, 11},
        .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    EXPECT_EQ(cushim_cuMemcpy3DBatchAsync(1, &operation, 0, stream), CUDA_ERROR_INVALID_VALUE);
    expect_text("opList[0].dst.op.ptr.ptr spans 1100 bytes");
    expect_text("by 100 bytes");
}
#endif

TEST(mappings_end_to_end_count_as_one)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t size;
    CUdeviceptr base;
    OK(cushim_cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cushim_cuMemAddressReserve(&base, 3 * size, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle physical;
        OK(cushim_cuMemCreate(&physical, size, &properties, 0));
        OK(cushim_cuMemMap(base + i * size, size, 0, physical, 0));
    }
    OK(cushim_cuMemSetAccess(base, 2 * size, &access, 1));
    EXPECT_EQ(cushim_cuMemcpyDtoD(small, base + size - 8, 1001), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(report_count(), 1);
    expect_text("dstDevice spans");
    EXPECT_EQ(cushim_cuMemsetD8(base, 0, 2 * size + 5), CUDA_ERROR_INVALID_VALUE);
    expect_text("overruns mapping memory 0x%llx", base + size);
    expect_text("by 5 bytes");
}

TEST(an_error_with_another_cause_gets_no_report)
{
    EXPECT_EQ(cushim_cuMemsetD32(small + 1, 0, 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(report_count(), 0);
}
