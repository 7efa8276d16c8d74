#include "conformance.h"

#include <sys/wait.h>
#include <unistd.h>

TEST(what_was_just_freed_is_handed_out_next)
{
    use_primary_context();
    CUdeviceptr address = allocate(256), again;
    OK(RAW(cuMemFree)(address));
    EXPECT_EQ(allocate(256), address);
    CUstream stream = create_stream(0);
    OK(RAW(cuStreamDestroy)(stream));
    EXPECT_EQ(create_stream(0), stream);

    static struct gate gate;
    OK(RAW(cuMemAllocAsync)(&address, 256, stream));
    gate_close(&gate, stream);
    OK(RAW(cuMemFreeAsync)(address, stream));
    OK(RAW(cuMemAllocAsync)(&again, 256, stream));
    EXPECT_EQ(again, address);
    gate_open(&gate);

    /* The real driver's contexts come from malloc, which may take a few rounds. */
    CUcontext seen[8];
    for (int i = 0; i < 8; i++) {
        seen[i] = create_context();
        OK(RAW(cuCtxDestroy)(seen[i]));
        for (int j = 0; j < i; j++)
            if (seen[j] == seen[i])
                return;
    }
    FAIL("no context had the address of an earlier one");
}

TEST(second_and_mismatched_frees_give_errors)
{
    struct objects made;
    use_primary_context();
    make_objects(&made);
    EXPECT_EQ(RAW(cuMemFree)(made.device + 8), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemFree)((uintptr_t)made.pinned), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemFreeHost)(made.registered), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemHostUnregister)(made.pinned), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemFreeAsync)(made.managed, NULL), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(RAW(cuStreamDestroy)(NULL), CUDA_ERROR_INVALID_HANDLE);
    OK(RAW(cuMemFree)(made.device));
    EXPECT_EQ(RAW(cuMemFree)(made.device), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuModuleUnload)(made.module));
    EXPECT_EQ(RAW(cuModuleUnload)(made.module), CUDA_ERROR_INVALID_HANDLE);
    OK(RAW(cuGraphExecDestroy)(made.exec));
    EXPECT_EQ(RAW(cuGraphExecDestroy)(made.exec), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuGraphDestroy)(made.graph));
    EXPECT_EQ(RAW(cuGraphDestroy)(made.graph), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuTexObjectDestroy)(made.texture));
    OK(RAW(cuTexObjectDestroy)(made.texture));
    OK(RAW(cuDeviceGetDefaultMemPool)(&made.pool, 0));
    EXPECT_EQ(RAW(cuMemPoolDestroy)(made.pool), CUDA_ERROR_INVALID_VALUE);
}

TEST(the_two_frees_take_each_others_memory_and_nothing_is_a_valid_size_for_some)
{
    static struct gate gate;
    use_primary_context();
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr pooled = 1, base;
    void *pinned = &pinned;
    size_t size;
    OK(RAW(cuMemFree)(0));
    OK(RAW(cuMemAllocAsync)(&pooled, 0, stream));
    OK(RAW(cuMemAllocHost)(&pinned, 0));
    EXPECT(pooled == 0 && !pinned);
    EXPECT_EQ(RAW(cuMemAlloc)(&base, 0), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuMemFreeAsync)(allocate(256), stream));

    OK(RAW(cuMemAllocAsync)(&pooled, 1000, stream));
    OK(RAW(cuMemGetAddressRange)(&base, &size, pooled + 5));
    EXPECT(base == pooled && size == 1000);
    gate_close(&gate, stream);
    OK(RAW(cuMemFree)(pooled)); /* would hang if it waited for the stream */
    gate_open(&gate);
}

TEST(freeing_pinned_memory_does_not_wait_for_other_contexts)
{
    static struct gate gate;
    void *kept, *freed;
    use_primary_context();
    OK(RAW(cuMemAllocHost)(&kept, 256));
    OK(RAW(cuMemAllocHost)(&freed, 256));
    create_context();
    gate_close(&gate, create_stream(CU_STREAM_NON_BLOCKING));
    OK(RAW(cuCtxPopCurrent)(NULL));
    OK(RAW(cuMemFreeHost)(freed));
    gate_open(&gate);
}

TEST(adjacent_mappings_act_as_one_and_their_handles_are_counted)
{
    CUdeviceptr range;
    CUmemGenericAllocationHandle again;
    uint64_t value = 0;
    use_primary_context();
    OK(RAW(cuMemAddressReserve)(&range, 2 * (size_t)GRANULE, 0, 0, 0));
    CUmemGenericAllocationHandle first = map_granule(range);
    OK(RAW(cuMemRelease)(map_granule(range + GRANULE)));
    OK(RAW(cuMemsetD8)(range + GRANULE - 4, 0x11, sizeof value));
    OK(RAW(cuMemcpyDtoH)(&value, range + GRANULE - 4, sizeof value));
    EXPECT_EQ(value, 0x1111111111111111);
    OK(RAW(cuMemRetainAllocationHandle)(&again, (void *)(uintptr_t)range));
    EXPECT_EQ(again, first);
    OK(RAW(cuMemRelease)(first));
    OK(RAW(cuMemRelease)(first));

    EXPECT_EQ(RAW(cuMemAddressFree)(range, 2 * (size_t)GRANULE), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuMemUnmap)(range, GRANULE / 2), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuMemUnmap)(range, 2 * (size_t)GRANULE));
    EXPECT(!is_allocated(range + GRANULE));
    OK(RAW(cuMemAddressFree)(range, 2 * (size_t)GRANULE));
}

INHERITED static CUipcMemHandle shared;

static void *close_in_primary(void *address)
{
    use_primary_context();
    OK(RAW(cuIpcCloseMemHandle)(*(CUdeviceptr *)address));
    return NULL;
}

/* The simulator's last close waits for the context's work. */
static void reopen_during_the_last_close(CUdeviceptr *address)
{
    static struct gate gate;
    gate_close(&gate, NULL);
    pthread_t closer = START_BLOCKED(close_in_primary, address);
    OK(RAW(cuIpcOpenMemHandle)(address, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    gate_open(&gate);
    join_thread(closer);
}

static void expect_no_second_context_opens_it(void)
{
    CUcontext first = current_context();
    OK(RAW(cuCtxSetCurrent)(create_context()));
    EXPECT_EQ(
        RAW(cuIpcOpenMemHandle)(&(CUdeviceptr){0}, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
        CUDA_ERROR_INVALID_HANDLE);
    OK(RAW(cuCtxSetCurrent)(first));
}

static void import_and_write(void)
{
    CUdeviceptr address, again;
    use_primary_context();
    OK(RAW(cuIpcOpenMemHandle)(&address, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(RAW(cuIpcOpenMemHandle)(&again, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT_EQ(again, address);
    expect_no_second_context_opens_it();
    OK(RAW(cuIpcCloseMemHandle)(address));
    if (sim)
        reopen_during_the_last_close(&address);
    OK(RAW(cuMemsetD32)(address, 42, 1));
    OK(RAW(cuStreamSynchronize)(NULL));
    OK(RAW(cuIpcCloseMemHandle)(address));
    EXPECT_EQ(RAW(cuIpcCloseMemHandle)(address), CUDA_ERROR_INVALID_VALUE);
    _exit(0);
}

TEST(shared_memory_opens_only_in_another_process_and_is_counted)
{
#ifndef _WIN32 /* a child that is forked later could not use the driver */
    int ends[2], status;
    EXPECT_EQ(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT_EQ(read(ends[0], &shared, sizeof shared), sizeof shared);
        import_and_write();
    }
#endif
    use_primary_context();
    allocate(256);
    CUdeviceptr address = allocate(256);
    uint32_t value;
    OK(RAW(cuIpcGetMemHandle)(&shared, address));
    EXPECT_EQ(
        RAW(cuIpcOpenMemHandle)(&(CUdeviceptr){0}, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
        CUDA_ERROR_INVALID_CONTEXT);
#ifdef _WIN32
    OK(run_apart(import_and_write));
#else
    EXPECT_EQ(write(ends[1], &shared, sizeof shared), sizeof shared);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
#endif
    OK(RAW(cuMemcpyDtoH)(&value, address, sizeof value));
    EXPECT_EQ(value, 42);
}

static CUcontext busy_context;

static void *free_memory(void *address)
{
    OK(RAW(cuCtxSetCurrent)(busy_context));
    OK(RAW(cuMemFree)(*(CUdeviceptr *)address));
    return NULL;
}

static void *launch_in_busy_context(void *stream)
{
    OK(RAW(cuCtxSetCurrent)(busy_context));
    launch_nothing(stream);
    return NULL;
}

TEST(a_free_that_waits_holds_up_its_contexts_launches_and_no_other_contexts_free)
{
    CUcontext other = create_context();
    CUdeviceptr elsewhere = allocate(64 << 20);
    prepare_stalls();
    busy_context = current_context();
    CUdeviceptr address = allocate(64 << 20);
    CUstream idle = create_stream(CU_STREAM_NON_BLOCKING);
    stall(create_stream(CU_STREAM_NON_BLOCKING));
    pthread_t freer = START_BLOCKED(free_memory, &address);
    pthread_t launcher = START_BLOCKED(launch_in_busy_context, idle);
    OK(RAW(cuCtxSetCurrent)(other));
    OK(RAW(cuMemFree)(elsewhere));
    end_stall();
    join_thread(freer);
    join_thread(launcher);
}

static struct objects made;

static void *destroy_one(void *which)
{
    OK(RAW(cuCtxSetCurrent)(busy_context));
    switch (*(int *)which) {
    case 0:
        OK(RAW(cuMemFreeHost)(made.pinned));
        break;
    case 1:
        OK(RAW(cuModuleUnload)(made.module));
        break;
    case 2:
        OK(RAW(cuLibraryUnload)(made.library));
        break;
    default:
        OK(RAW(cuArrayDestroy)(made.array));
    }
    return NULL;
}

TEST(unloading_and_freeing_wait_for_a_kernel_and_unmapping_does_not)
{
    prepare_stalls();
    busy_context = current_context();
    make_objects(&made);
    OK(RAW(cuLibraryGetModule)(&(CUmodule){NULL}, made.library));
    OK(RAW(cuTexObjectDestroy)(made.texture));
    OK(RAW(cuSurfObjectDestroy)(made.surface));
    static const char *const calls[] = {"cuMemFreeHost", "cuModuleUnload", "cuLibraryUnload",
                                        "cuArrayDestroy"};
    for (int i = 0; i < (int)LENGTH(calls); i++) {
        subject = calls[i];
        stall(made.stream);
        if (i == 0) {
            OK(RAW(cuMemRelease)(made.physical));
            OK(RAW(cuMemUnmap)(made.range, GRANULE));
        }
        pthread_t destroyer = START_BLOCKED(destroy_one, &i);
        end_stall();
        join_thread(destroyer);
    }
}

TEST(ordinary_host_memory_is_on_no_device)
{
    int ordinal = 0;
    CUpointer_attribute question = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    use_primary_context();
    OK(RAW(cuPointerGetAttributes)(1, &question, (void *[]){&ordinal}, (uintptr_t)&ordinal));
    EXPECT_EQ(ordinal, CU_DEVICE_INVALID);
}
