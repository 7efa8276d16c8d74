#include "conformance.h"

#include <sys/wait.h>
#include <unistd.h>

START_TEST(what_was_just_freed_is_handed_out_next)
{
    use_primary_context();
    CUdeviceptr address = allocate(256), again;
    OK(cuMemFree, address);
    ck_assert_uint_eq(allocate(256), address);
    CUstream stream = create_stream(0);
    OK(cuStreamDestroy, stream);
    ck_assert_ptr_eq(create_stream(0), stream);

    static struct gate gate;
    OK(cuMemAllocAsync, &address, 256, stream);
    gate_close(&gate, stream);
    OK(cuMemFreeAsync, address, stream);
    OK(cuMemAllocAsync, &again, 256, stream);
    ck_assert_uint_eq(again, address);
    gate_open(&gate);

    /* The real driver's contexts come from malloc, which may take a few rounds. */
    CUcontext seen[8];
    for (int i = 0; i < 8; i++) {
        seen[i] = create_context();
        OK(cuCtxDestroy, seen[i]);
        for (int j = 0; j < i; j++)
            if (seen[j] == seen[i])
                return;
    }
    ck_abort_msg("no context had the address of an earlier one");
}

START_TEST(second_and_mismatched_frees_give_errors)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree, made.device + 8);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree, (uintptr_t)made.pinned);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFreeHost, made.registered);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemHostUnregister, made.pinned);
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuMemFreeAsync, made.managed, NULL);
    GIVES(CUDA_ERROR_INVALID_HANDLE, cuStreamDestroy, NULL);
    OK(cuMemFree, made.device);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree, made.device);
    OK(cuModuleUnload, made.module);
    GIVES(CUDA_ERROR_INVALID_HANDLE, cuModuleUnload, made.module);
    OK(cuGraphExecDestroy, made.exec);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuGraphExecDestroy, made.exec);
    OK(cuGraphDestroy, made.graph);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuGraphDestroy, made.graph);
    OK(cuTexObjectDestroy, made.texture);
    OK(cuTexObjectDestroy, made.texture);
    OK(cuDeviceGetDefaultMemPool, &made.pool, 0);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemPoolDestroy, made.pool);
}

START_TEST(the_two_frees_take_each_others_memory_and_nothing_is_a_valid_size_for_some)
{
    static struct gate gate;
    use_primary_context();
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr pooled = 1, base;
    void *pinned = &pinned;
    size_t size;
    OK(cuMemFree, 0);
    OK(cuMemAllocAsync, &pooled, 0, stream);
    OK(cuMemAllocHost, &pinned, 0);
    ck_assert(pooled == 0 && !pinned);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemAlloc, &base, 0);
    OK(cuMemFreeAsync, allocate(256), stream);

    OK(cuMemAllocAsync, &pooled, 1000, stream);
    OK(cuMemGetAddressRange, &base, &size, pooled + 5);
    ck_assert(base == pooled && size == 1000);
    gate_close(&gate, stream);
    OK(cuMemFree, pooled); /* would hang if it waited for the stream */
    gate_open(&gate);
}

START_TEST(freeing_pinned_memory_does_not_wait_for_other_contexts)
{
    static struct gate gate;
    void *kept, *freed;
    use_primary_context();
    OK(cuMemAllocHost, &kept, 256);
    OK(cuMemAllocHost, &freed, 256);
    create_context();
    gate_close(&gate, create_stream(CU_STREAM_NON_BLOCKING));
    OK(cuCtxPopCurrent, NULL);
    OK(cuMemFreeHost, freed);
    gate_open(&gate);
}

START_TEST(adjacent_mappings_act_as_one_and_their_handles_are_counted)
{
    CUdeviceptr range;
    CUmemGenericAllocationHandle again;
    uint64_t value = 0;
    use_primary_context();
    OK(cuMemAddressReserve, &range, 2 * (size_t)GRANULE, 0, 0, 0);
    CUmemGenericAllocationHandle first = map_granule(range);
    OK(cuMemRelease, map_granule(range + GRANULE));
    OK(cuMemsetD8, range + GRANULE - 4, 0x11, sizeof value);
    OK(cuMemcpyDtoH, &value, range + GRANULE - 4, sizeof value);
    ck_assert_uint_eq(value, 0x1111111111111111);
    OK(cuMemRetainAllocationHandle, &again, (void *)(uintptr_t)range);
    ck_assert_uint_eq(again, first);
    OK(cuMemRelease, first);
    OK(cuMemRelease, first);

    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemAddressFree, range, 2 * (size_t)GRANULE);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemUnmap, range, GRANULE / 2);
    OK(cuMemUnmap, range, 2 * (size_t)GRANULE);
    ck_assert(!is_allocated(range + GRANULE));
    OK(cuMemAddressFree, range, 2 * (size_t)GRANULE);
}

static void import_and_write(int pipe)
{
    CUipcMemHandle handle;
    CUdeviceptr address, again;
    use_primary_context();
    ck_assert_int_eq(read(pipe, &handle, sizeof handle), sizeof handle);
    OK(cuIpcOpenMemHandle, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    OK(cuIpcOpenMemHandle, &again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    ck_assert_uint_eq(again, address);
    OK(cuIpcCloseMemHandle, address);
    OK(cuMemsetD32, address, 42, 1);
    OK(cuStreamSynchronize, NULL);
    OK(cuIpcCloseMemHandle, address);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuIpcCloseMemHandle, address);
    _exit(0);
}

START_TEST(shared_memory_opens_only_in_another_process_and_is_counted)
{
    int ends[2], status;
    ck_assert_int_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        import_and_write(ends[0]);
    use_primary_context();
    allocate(256);
    CUdeviceptr address = allocate(256);
    CUipcMemHandle handle;
    uint32_t value;
    OK(cuIpcGetMemHandle, &handle, address);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuIpcOpenMemHandle, &(CUdeviceptr){0}, handle,
          CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    ck_assert_int_eq(write(ends[1], &handle, sizeof handle), sizeof handle);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    OK(cuMemcpyDtoH, &value, address, sizeof value);
    ck_assert_uint_eq(value, 42);
}

void add_memory_tests(TCase *tests)
{
    tcase_add_test(tests, what_was_just_freed_is_handed_out_next);
    tcase_add_test(tests, second_and_mismatched_frees_give_errors);
    tcase_add_test(tests,
                   the_two_frees_take_each_others_memory_and_nothing_is_a_valid_size_for_some);
    tcase_add_test(tests, freeing_pinned_memory_does_not_wait_for_other_contexts);
    tcase_add_test(tests, adjacent_mappings_act_as_one_and_their_handles_are_counted);
    tcase_add_test(tests, shared_memory_opens_only_in_another_process_and_is_counted);
}
