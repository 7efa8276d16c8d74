/* Operations on objects. Shelved memory starts with its own ref, so that a reader notices a block
 * that was freed under it and handed out again. */
#include "torture.h"

#include <string.h>

static const char empty_module[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                                   ".visible .entry nothing()\n{\nret;\n}\n";

static size_t random_size(void)
{
    return sizeof(cushim_ref) + random_below(1U << (4 + random_below(13)));
}

static void verify_found(CUdeviceptr base, size_t size, cushim_ref ref)
{
    cushim_allocation found;
    EXPECT(cushim_find_allocation(base + random_below(size), &found) == CUSHIM_OK);
    EXPECT(found.base == base && found.size == size && found.ref == ref);
}

static void stamp_and_shelve(const struct bench *bench, CUstream stream, CUdeviceptr memory,
                             cushim_ref ref)
{
    INSIST(cushim_cuMemcpyHtoDAsync(memory, &ref, sizeof ref, stream));
    INSIST(cushim_cuStreamSynchronize(stream));
    shelve(bench->arena, MEMORY, ref);
}

void make_memory(const struct bench *bench)
{
    CUdeviceptr memory;
    cushim_ref ref = 1;
    size_t size = random_size();
    if (!TRY(cushim_cuMemAlloc_owned(&memory, size, &ref))) {
        EXPECT(ref == 0);
        return;
    }
    verify_found(memory, size, ref);
    stamp_and_shelve(bench, bench->stream, memory, ref);
}

void make_pool_memory(const struct bench *bench)
{
    cushim_scope scope;
    CUstream stream = random_below(2) ? bench->stream : CU_STREAM_PER_THREAD;
    if (cushim_enter(pick(bench->arena, STREAMS), CUSHIM_HOLD_ONLY, &scope) == CUSHIM_OK)
        stream = (CUstream)(uintptr_t)scope.handle;
    CUdeviceptr memory;
    cushim_ref ref;
    if (TRY(cushim_cuMemAllocAsync_owned(&memory, random_size(), stream, &ref)))
        stamp_and_shelve(bench, stream, memory, ref);
    cushim_leave(&scope);
}

void make_stream(const struct bench *bench)
{
    CUstream stream;
    cushim_ref ref;
    if (TRY(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &ref)))
        shelve(bench->arena, STREAMS, ref);
}

static CUresult create_other(cushim_ref *ref)
{
    CUevent event;
    CUmodule module;
    CUgraph graph;
    void *host;
    switch (random_below(8)) {
    case 0:
        return cushim_cuModuleLoadData_owned(&module, empty_module, ref);
    case 1:
        return cushim_cuMemAllocHost_owned(&host, random_below(2) ? random_size() : 0, ref);
    case 2:
    case 3:
        return cushim_cuGraphCreate_owned(&graph, 0, ref);
    default:
        return cushim_cuEventCreate_owned(&event, CU_EVENT_DISABLE_TIMING, ref);
    }
}

void make_other(const struct bench *bench)
{
    cushim_ref ref;
    if (TRY(create_other(&ref)))
        shelve(bench->arena, OTHERS, ref);
}

void make_green_family(const struct bench *bench)
{
#if CUDA_VERSION >= 12050
    if (bench->arena != &arenas[0] || !cushim_cuda_has("cuGreenCtxStreamCreate"))
        return;
    CUdevResource resource;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    CUdeviceptr memory;
    cushim_ref refs[3];
    cushim_scope scope;
    INSIST(cushim_cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    INSIST(cushim_cuDevResourceGenerateDesc(&description, &resource, 1));
    INSIST(cushim_cuGreenCtxCreate_owned(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM,
                                         &refs[0]));
    INSIST(
        cushim_cuGreenCtxStreamCreate_owned(&stream, green, CU_STREAM_NON_BLOCKING, 0, &refs[1]));
    EXPECT(cushim_enter(refs[0], 0, &scope) == CUSHIM_OK);
    INSIST(cushim_cuMemAlloc_owned(&memory, random_size(), &refs[2]));
    cushim_leave(&scope);
    unsigned first = random_below(LENGTH(refs));
    for (unsigned i = 0; i < LENGTH(refs); i++)
        release_somehow(refs[(first + i) % LENGTH(refs)]);
#else
    make_stream(bench);
#endif
}

void read_memory(const struct bench *bench)
{
    cushim_ref ref = pick(bench->arena, MEMORY), stamp = 0;
    cushim_scope scope;
    cushim_status status = cushim_enter(ref, random_below(2) ? CUSHIM_HOLD_ONLY : 0, &scope);
    if (status == CUSHIM_OK) {
        if (!random_below(4))
            release_somehow(ref);
        INSIST(cushim_cuMemcpyDtoHAsync(&stamp, scope.handle, sizeof stamp, bench->stream));
        INSIST(cushim_cuStreamSynchronize(bench->stream));
        EXPECT(stamp == ref);
    } else {
        EXPECT(status == CUSHIM_GONE);
    }
    cushim_leave(&scope);
}

void copy_from_released_buffer(const struct bench *bench)
{
    unsigned char expected[256], arrived[sizeof expected];
    memset(expected, (int)random_below(256), sizeof expected);
    void *host;
    CUdeviceptr memory;
    cushim_ref host_ref, memory_ref;
    INSIST(cushim_cuMemAllocHost_owned(&host, sizeof expected, &host_ref));
    INSIST(cushim_cuMemAlloc_owned(&memory, sizeof expected, &memory_ref));
    memcpy(host, expected, sizeof expected);
    INSIST(cushim_cuMemcpyHtoDAsync(memory, host, sizeof expected, bench->stream));
    release_somehow(host_ref);
    INSIST(cushim_cuMemcpyDtoHAsync(arrived, memory, sizeof arrived, bench->stream));
    INSIST(cushim_cuStreamSynchronize(bench->stream));
    EXPECT(memcmp(arrived, expected, sizeof expected) == 0);
    release_somehow(memory_ref);
}

static void free_host_memory(void *host, size_t size, cushim_ref ref)
{
    /* A free that fails leaves the registry as it was. */
    do
        verify_found((uintptr_t)host, size, ref);
    while (!TRY(cushim_cuMemFreeHost(host)));
}

void allocate_and_free(const struct bench *bench)
{
    size_t size = random_size();
    void *host;
    CUdeviceptr memory;
    cushim_ref ref;
    if (random_below(2) && TRY(cushim_cuMemAllocAsync(&memory, size, bench->stream))) {
        verify_found(memory, size, 0);
        INSIST(cushim_cuMemFreeAsync(memory, bench->stream));
    } else if (TRY(cushim_cuMemAllocHost_owned(&host, size, &ref))) {
        free_host_memory(host, size, ref);
        EXPECT(cushim_release(ref) == CUSHIM_GONE);
    }
}

/* Of this thread's disown and another's release, exactly one wins. A share stops the disown. */
void disown_and_free(const struct bench *bench)
{
    cushim_ref ref;
    size_t size = random_size();
    void *host;
    if (!TRY(cushim_cuMemAllocHost_owned(&host, size, &ref)))
        return;
    shelve(bench->arena, OTHERS, ref);
    cushim_status status = cushim_disown(ref);
    if (status == CUSHIM_FAILED) {
        EXPECT_CONTAINS(cushim_last_error(), "shared");
        return;
    }
    EXPECT(status == CUSHIM_OK || status == CUSHIM_GONE);
    EXPECT(cushim_release(ref) == CUSHIM_GONE);
    if (status == CUSHIM_OK)
        free_host_memory(host, size, 0);
}

void release_any(void)
{
    release_somehow(pick_any());
}

void enter_any(void)
{
    cushim_scope scopes[3];
    for (size_t i = 0; i < LENGTH(scopes); i++) {
        cushim_ref ref = pick(&arenas[random_below(ARENAS)], random_below(2) ? MEMORY : STREAMS);
        cushim_status status = cushim_enter(ref, 0, &scopes[i]);
        EXPECT(status == CUSHIM_OK || status == CUSHIM_GONE);
    }
    release_any();
    for (size_t i = LENGTH(scopes); i--;)
        cushim_leave(&scopes[i]);
}

void look_around(void)
{
    cushim_counts counts;
    cushim_count(&counts);
    EXPECT(counts.allocations <= counts.objects && counts.allocations <= counts.bytes);
    EXPECT(cushim_find_allocation(random_below(4096), NULL) == CUSHIM_GONE);
    EXPECT(cushim_cuda_has("cuInit") && !cushim_cuda_has("cuNothing"));
}

void flush_briefly(void)
{
    verify_outcome(cushim_flush(random_below(4) ? (int)random_below(2) : -1));
}
