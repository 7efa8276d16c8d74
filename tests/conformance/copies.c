#include "conformance.h"

#include <string.h>

TEST(a_copy_or_fill_one_byte_too_long_is_refused)
{
    static char host[4096];
    use_primary_context();
    CUdeviceptr device = allocate(1000), large = allocate(sizeof host);
    OK(RAW(cuMemcpyHtoD)(device, host, 1000));
    EXPECT_EQ(RAW(cuMemcpyHtoD)(device, host, 1001), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemcpyDtoHAsync)(host, device + 1, 1000, NULL), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemcpyDtoD)(large, device, 1001), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemsetD8)(device, 0, 1001), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuMemsetD2D8)(device, 300, 0, 100, 4));
    EXPECT_EQ(RAW(cuMemsetD2D8)(device, 300, 0, 101, 4), CUDA_ERROR_INVALID_VALUE);

    OK(RAW(cuMemHostRegister)(host, 100, 0));
    OK(RAW(cuMemcpyHtoD)(large, host + 50, 50));
    EXPECT_EQ(RAW(cuMemcpyHtoD)(large, host + 50, 51), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemHostRegister)(host + 99, 100, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    OK(RAW(cuMemHostRegister)(host + 100, 100, 0));
}

TEST(boxes_and_batches_move_the_right_bytes_within_bounds)
{
    unsigned char from[2][3][4], to[2][3][4] = {{{0}}};
    for (size_t i = 0; i < sizeof from; i++)
        ((unsigned char *)from)[i] = (unsigned char)(i + 1);
    use_primary_context();
    CUdeviceptr device = allocate(5 * 64 + 4);
    CUarray array;
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                         .srcHost = from,
                         .srcPitch = 4,
                         .srcHeight = 3,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = device,
                         .dstPitch = 64,
                         .dstHeight = 3,
                         .WidthInBytes = 4,
                         .Height = 3,
                         .Depth = 2};
    OK(RAW(cuMemcpy3D)(&box));
    box.dstXInBytes = 1;
    EXPECT_EQ(RAW(cuMemcpy3D)(&box), CUDA_ERROR_INVALID_VALUE);

    OK(RAW(cuArrayCreate)(&array, &(CUDA_ARRAY_DESCRIPTOR){4, 6, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    CUDA_MEMCPY2D in = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                        .srcDevice = device,
                        .srcPitch = 64,
                        .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                        .dstArray = array,
                        .WidthInBytes = 4,
                        .Height = 6};
    CUDA_MEMCPY2D out = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                         .srcArray = array,
                         .dstMemoryType = CU_MEMORYTYPE_HOST,
                         .dstHost = to,
                         .dstPitch = 4,
                         .WidthInBytes = 4,
                         .Height = 6};
    OK(RAW(cuMemcpy2DUnaligned)(&in));
    OK(RAW(cuMemcpy2D)(&out));
    EXPECT_EQ(memcmp(to, from, sizeof from), 0);
    in.dstY = 1;
    EXPECT_EQ(RAW(cuMemcpy2DUnaligned)(&in), CUDA_ERROR_INVALID_VALUE);

#if CUDA_VERSION >= 13000
    CUstream stream = create_stream(0);
    CUdeviceptr small = allocate(8), targets[] = {small, small + 4},
                sources[] = {device, device + 64};
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    EXPECT_EQ(RAW(cuMemcpyBatchAsync)(targets, sources, (size_t[]){4, 5}, 2, &order, &(size_t){0},
                                      1, stream),
              CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuMemcpyBatchAsync)(targets, sources, (size_t[]){4, 4}, 2, &order, &(size_t){0}, 1,
                               stream));
    memset(to, 0, sizeof to);
    OK(RAW(cuMemcpyDtoH)(to, small, 8));
    EXPECT_EQ(memcmp(to, from, 8), 0);
#endif
}

TEST(a_pinned_source_is_read_late_and_a_pageable_one_at_once)
{
    static struct gate gate;
    int pageable = 1, *pinned, arrived[2];
    use_primary_context();
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr device = allocate(sizeof arrived);
    OK(RAW(cuMemAllocHost)((void **)&pinned, sizeof *pinned));
    *pinned = 1;
    gate_close(&gate, stream);
    OK(RAW(cuMemcpyHtoDAsync)(device, pinned, sizeof *pinned, stream));
    OK(RAW(cuMemcpyHtoDAsync)(device + sizeof *pinned, &pageable, sizeof pageable, stream));
    *pinned = pageable = 2;
    gate_open(&gate);
    OK(RAW(cuMemcpyDtoHAsync)(arrived, device, sizeof arrived, stream));
    EXPECT(arrived[0] == 2 && arrived[1] == 1);
}

TEST(events_and_the_legacy_stream_order_work_between_streams)
{
    static struct gate gate;
    use_primary_context();
    CUstream blocking = create_stream(0), waiting = create_stream(CU_STREAM_NON_BLOCKING);
    CUstream independent = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr device = allocate(8);
    CUevent event;
    uint32_t value;
    OK(RAW(cuEventCreate)(&event, 0));
    OK(RAW(cuMemsetD32Async)(device, 0, 2, independent));
    OK(RAW(cuStreamSynchronize)(independent));
    gate_close(&gate, NULL);
    OK(RAW(cuMemsetD32Async)(device, 7, 1, blocking));
    OK(RAW(cuEventRecord)(event, blocking));
    OK(RAW(cuStreamWaitEvent)(waiting, event, 0));
    OK(RAW(cuMemcpyDtoDAsync)(device + 4, device, 4, waiting));
    EXPECT_EQ(RAW(cuEventQuery)(event), CUDA_ERROR_NOT_READY);
    EXPECT_EQ(RAW(cuStreamQuery)(waiting), CUDA_ERROR_NOT_READY);
    OK(RAW(cuStreamQuery)(independent));
    gate_open(&gate);
    OK(RAW(cuMemcpyDtoHAsync)(&value, device + 4, 4, waiting));
    EXPECT_EQ(value, 7);
}
