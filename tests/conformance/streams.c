#include "conformance.h"

BEFORE_EACH
{
    prepare_stalls();
}

static unsigned long long ids[16];
static size_t id_count;

static void expect_new_id(void *stream)
{
    OK(RAW(cuStreamGetId)(stream, &ids[id_count]));
    for (size_t i = 0; i < id_count; i++)
        EXPECT_NE(ids[i], ids[id_count]);
    id_count++;
}

TEST(no_two_streams_ever_have_one_id)
{
    for (int round = 0; round < 2; round++) {
        CUcontext context = create_context();
        for (int i = 0; i < 2; i++) {
            CUstream stream = create_stream(0);
            expect_new_id(stream);
            OK(RAW(cuStreamDestroy)(stream));
            on_other_thread(expect_new_id, CU_STREAM_PER_THREAD);
        }
        expect_new_id(CU_STREAM_LEGACY);
        expect_new_id(CU_STREAM_PER_THREAD);
        OK(RAW(cuCtxDestroy)(context));
    }
}

TEST(the_legacy_stream_is_busy_while_a_blocking_or_per_thread_one_is)
{
    const CUstream streams[] = {create_stream(CU_STREAM_NON_BLOCKING), create_stream(0),
                                CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < LENGTH(streams); i++) {
        stall(streams[i]);
        EXPECT_EQ(RAW(cuStreamQuery)(NULL), i == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
        end_stall();
        OK(RAW(cuStreamSynchronize)(streams[i]));
    }
}

static void *synchronize_legacy(void *context)
{
    OK(RAW(cuCtxSetCurrent)(context));
    OK(RAW(cuStreamSynchronize)(NULL));
    return NULL;
}

TEST(a_record_on_the_legacy_stream_holds_others_up_and_a_query_or_wait_does_not)
{
    CUstream busy = create_stream(0), other = create_stream(0);
    CUevent event = create_event();
    stall(busy);
    EXPECT_EQ(RAW(cuStreamQuery)(NULL), CUDA_ERROR_NOT_READY);
    EXPECT(!is_held_up(other));
    pthread_t waiter = START_BLOCKED(synchronize_legacy, current_context());
    EXPECT(!is_held_up(other));
    OK(RAW(cuEventRecord)(event, NULL));
    EXPECT(is_held_up(other));
    end_stall();
    join_thread(waiter);
}

TEST(an_event_on_an_idle_stream_is_complete_at_once)
{
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = create_event();
    CUdeviceptr pooled;
    OK(RAW(cuEventRecord)(event, stream));
    OK(RAW(cuEventQuery)(event));
    OK(RAW(cuMemAllocAsync)(&pooled, 256, stream));
    OK(RAW(cuMemFreeAsync)(pooled, stream));
    OK(RAW(cuEventRecord)(event, stream));
    OK(RAW(cuEventQuery)(event));
}

TEST(records_and_frees_behind_a_stalled_kernel_hold_nobody_up)
{
    CUstream busy = create_stream(CU_STREAM_NON_BLOCKING), others[48];
    CUstream private = create_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = create_event();
    CUdeviceptr pooled;
    for (size_t i = 0; i < LENGTH(others); i++) {
        others[i] = create_stream(CU_STREAM_NON_BLOCKING);
        launch_nothing(others[i]);
        OK(RAW(cuStreamSynchronize)(others[i]));
    }
    OK(RAW(cuMemAllocAsync)(&pooled, 4096, private));
    stall(busy);
    for (int i = 0; i < 5000; i++)
        OK(RAW(cuEventRecord)(event, busy));
    OK(RAW(cuStreamWaitEvent)(private, event, 0));
    OK(RAW(cuMemFreeAsync)(pooled, private));
    for (size_t i = 0; i < LENGTH(others); i++) {
        launch_nothing(others[i]);
        OK(RAW(cuStreamSynchronize)(others[i]));
    }
    OK(RAW(cuStreamDestroy)(private));
    EXPECT_EQ(RAW(cuEventQuery)(event), CUDA_ERROR_NOT_READY);
    end_stall();
    OK(RAW(cuEventSynchronize)(event));
}

TEST(a_stream_waits_for_a_value_that_another_writes)
{
    CUstream waiter = create_stream(CU_STREAM_NON_BLOCKING);
    CUstream writer = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr words = allocate(16);
    uint64_t found[2] = {0};
    OK(RAW(cuMemcpyHtoD)(words, found, sizeof found));
    OK(RAW(cuStreamSynchronize)(NULL));
    CUstreamBatchMemOpParams batch[] = {
        {.waitValue =
             {CU_STREAM_MEM_OP_WAIT_VALUE_32, words, {.value = 5}, CU_STREAM_WAIT_VALUE_GEQ, 0}},
        {.writeValue = {
             CU_STREAM_MEM_OP_WRITE_VALUE_64, words + 8, {.value64 = 1ULL << 40}, 0, 0}}};
    OK(RAW(cuStreamBatchMemOp)(waiter, LENGTH(batch), batch, 0));
    OK(RAW(cuStreamWriteValue32)(writer, words, 4, 0));
    OK(RAW(cuStreamSynchronize)(writer));
    settle();
    EXPECT_EQ(RAW(cuStreamQuery)(waiter), CUDA_ERROR_NOT_READY);
    OK(RAW(cuStreamWriteValue32)(writer, words, 6, 0));
    OK(RAW(cuStreamWaitValue64)(writer, words + 8, 1ULL << 40, CU_STREAM_WAIT_VALUE_EQ));
    OK(RAW(cuMemcpyDtoHAsync)(found, words, sizeof found, writer));
    OK(RAW(cuStreamSynchronize)(writer));
    EXPECT(found[0] == 6 && found[1] == 1ULL << 40);
}
