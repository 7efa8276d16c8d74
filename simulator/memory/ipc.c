/* Device memory of another process that runs on the simulator. */
#include "memory/memory.h"
#include "stream/stream.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC UINT64_C(0x6d69736d69687375)

struct share {
    uint64_t magic, serial, size;
    struct store store;
    int64_t process;
};

struct import {
    struct share share;
    void *pages;
    size_t length;
    struct block *addresses;
};

static struct list opened;

CUresult sim_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    struct allocation *allocation = allocation_holding(address);
    REQUIRE(handle && allocation_is(allocation, CUSHIM_SIM_DEVICE_MEMORY));
    TRY(context_check(allocation->context));
    struct share share = {MAGIC, allocation->object.serial, allocation->size,
                          allocation->block->store, process_id()};
    *handle = (CUipcMemHandle){0};
    memcpy(handle->reserved, &share, sizeof share);
    return CUDA_SUCCESS;
}

static void close_import(struct allocation *allocation)
{
    struct import *import = allocation->source;
    list_remove(&opened, allocation);
    view_close(import->pages, import->length);
    block_put(import->addresses);
    free(import);
}

static CUresult open_import(const struct share *share, struct context *context,
                            CUdeviceptr *address)
{
    size_t lead = (size_t)(share->store.offset % VIEW_ALIGNMENT);
    struct store start = {share->store.file, share->store.offset - (int64_t)lead};
    struct block *addresses = block_take(SPACE_RESERVED, share->size, 0);
    if (!addresses)
        return CUDA_ERROR_OUT_OF_MEMORY;
    unsigned char *pages = view_open_foreign((int32_t)share->process, start, lead + share->size);
    if (!pages) {
        block_put(addresses);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    struct import *import = allocate(sizeof *import);
    *import = (struct import){*share, pages, lead + share->size, addresses};
    struct block *block = block_lend(addresses->address, pages + lead, share->size);
    struct allocation *allocation =
        allocation_create(CUSHIM_SIM_IPC_MEMORY, block, share->size, context);
    allocation->source = import;
    allocation->release = close_import;
    allocation->opens = 1;
    list_add(&opened, allocation);
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult sim_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned int flags)
{
    struct context *context;
    struct share share;
    memcpy(&share, handle.reserved, sizeof share);
    TRY(context_current(&context));
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && share.magic == MAGIC);
    if (share.process == process_id())
        return CUDA_ERROR_INVALID_CONTEXT;
    for (size_t i = 0; i < opened.count; i++) {
        struct allocation *allocation = opened.items[i];
        if (allocation->context->device == context->device &&
            memcmp(allocation->source, &share, sizeof share) == 0) {
            if (allocation->context != context)
                return CUDA_ERROR_INVALID_HANDLE;
            allocation->opens++;
            *address = allocation->block->address;
            return CUDA_SUCCESS;
        }
    }
    return open_import(&share, context, address);
}

CUresult sim_cuIpcCloseMemHandle(CUdeviceptr address)
{
    struct allocation *allocation = allocation_at(address);
    if (!allocation_is(allocation, CUSHIM_SIM_IPC_MEMORY))
        return invalid_free(CUSHIM_SIM_IPC_MEMORY, CUDA_ERROR_INVALID_VALUE);
    uint64_t serial = allocation->object.serial;
    if (allocation->opens == 1)
        TRY(context_synchronize(allocation->context)); /* meanwhile it may be opened again */
    if (!object_survives(allocation, serial))
        return invalid_free(CUSHIM_SIM_IPC_MEMORY, CUDA_ERROR_INVALID_VALUE);
    if (--allocation->opens == 0)
        object_end(allocation, END_FREED);
    return CUDA_SUCCESS;
}
