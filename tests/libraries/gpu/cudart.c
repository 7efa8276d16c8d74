/* The runtime API beside the driver API, tracked in one registry. */
#include "lifecycle.h"

#include <cushim_cudart.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 4096, LAUNCHES = 5 };

static atomic_int calls, drops;

static void count_call(void *data)
{
    EXPECT_EQ(data, &calls);
    calls++;
}

static void count_drop(void *data)
{
    EXPECT_EQ(data, &calls);
    drops++;
}

static void on_new_thread(void *(*function)(void *), void *data)
{
    pthread_t thread = start_thread(function, data);
    join_thread(thread);
}

static bool is_allocated(const void *memory)
{
    CUdeviceptr base = 0;
    size_t size = 0;
    return RAW(cuMemGetAddressRange)(&base, &size, (uintptr_t)memory) == CUDA_SUCCESS &&
           base == (uintptr_t)memory && size == SIZE;
}

static cushim_ref make_memory(void)
{
    cushim_ref ref;
    OK(cushim_cudaMalloc_owned(&(void *){NULL}, SIZE, &ref));
    return ref;
}

static cushim_ref make_pool_memory(void)
{
    cushim_ref ref;
    OK(cushim_cudaMallocAsync_owned(&(void *){NULL}, SIZE, NULL, &ref));
    return ref;
}

static void fill(void *memory)
{
    char value;
    OK(cushim_cudaMemset(memory, 7, SIZE));
    download(&value, memory, 1);
    EXPECT_EQ(value, 7);
}

/* Its node is in the primary context, and another is current when it is instantiated. */
static cushim_ref make_exec(void)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cushim_ref ref;
    OK(cushim_cudaStreamCreate(&stream));
    void *memory = upload(&(char){0}, 1);
    OK(cushim_cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cushim_cudaMemsetAsync(memory, 7, 1, stream));
    OK(cushim_cudaStreamEndCapture(stream, &graph));
    use_new_context();
    OK(cushim_cudaGraphInstantiate_owned(&(cudaGraphExec_t){NULL}, graph, 0, &ref));
    OK(cushim_cudaGraphDestroy(graph));
    OK(cushim_cuCtxPopCurrent(NULL));
    return ref;
}

static void launch(void *exec)
{
    OK(cushim_cudaGraphLaunch(exec, NULL));
    OK(cushim_cudaDeviceSynchronize());
}

LIBRARY(cudart, ANYWHERE, {"memory", make_memory, fill, DIES},
        {"pool memory", make_pool_memory, fill, SURVIVES}, {"exec", make_exec, launch, DIES});

static void collect(void *garbage)
{
    cushim_release_later(*(cushim_ref *)garbage);
}

/* Each block takes most of the device, so that two never fit. */
TEST(it_is_out_of_memory_only_when_nothing_can_be_freed)
{
    static cushim_ref garbage;
    size_t free_bytes, total;
    void *memory;
    cushim_ref ref;
    if (sim)
        OK(sim->set_device_memory(16 << 20));
    OK(cushim_cudaMemGetInfo(&free_bytes, &total));
    size_t size = free_bytes / 5 * 3;
    for (int turn = 0; turn < 4; turn++) {
        OK(turn % 2 ? cushim_cudaMallocAsync_owned(&memory, size, NULL, &ref)
                    : cushim_cudaMalloc_owned(&memory, size, &ref));
        OK(cushim_cudaMemsetAsync(memory, 7, size, NULL));
        OK(cushim_release_later(ref));
    }
    OK(cushim_on_pressure(NULL, collect, &garbage));
    OK(cushim_cudaMalloc_owned(&memory, size, &garbage));
    OK(cushim_cudaMalloc_owned(&memory, size, &ref));
    EXPECT_EQ(cushim_cudaGetLastError(), cudaSuccess); /* the failed attempts leave no trace */

    EXPECT_EQ(cushim_cudaMalloc(&memory, size), cudaErrorMemoryAllocation);
    EXPECT_CONTAINS(cushim_last_error(), "0 bytes pending release");
    EXPECT_EQ(cushim_cudaGetLastError(), cudaErrorMemoryAllocation);
}

TEST(a_failed_capture_ends_the_graph_that_it_was_given)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cushim_ref ref;
    OK(cushim_cudaStreamCreate(&stream));
    OK(cushim_cudaGraphCreate_owned(&graph, 0, &ref));
    OK(cushim_cudaStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0,
                                            cudaStreamCaptureModeGlobal));
    EXPECT_NE(cushim_cudaStreamSynchronize(stream), cudaSuccess);
    EXPECT_NE(cushim_cudaStreamEndCapture(stream, &graph), cudaSuccess);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

TEST(a_captured_host_function_lives_as_long_as_its_exec)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cushim_cudaStreamCreate(&stream));
    OK(cushim_cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cushim_cudaLaunchHostFunc_closure(stream, count_call, &calls, NULL, count_drop, NULL));
    OK(cushim_cudaStreamEndCapture(stream, &graph));

    cudaGraphNode_t node;
    struct cudaHostNodeParams parameters;
    OK(cushim_cudaGraphGetNodes(graph, &node, &(size_t){1}));
    OK(cushim_cudaGraphHostNodeGetParams(node, &parameters));
    EXPECT(parameters.fn == count_call && parameters.userData == &calls);

    OK(cushim_cudaGraphInstantiate(&exec, graph, 0));
    OK(cushim_cudaGraphDestroy(graph));
    for (int i = 0; i < LAUNCHES; i++)
        OK(cushim_cudaGraphLaunch(exec, stream));
    OK(cushim_cudaStreamSynchronize(stream));
    EXPECT_EQ(calls, LAUNCHES);
    EXPECT_EQ(drops, 0);
    OK(cushim_cudaGraphExecDestroy(exec));
    AWAIT(drops, 1);
}

TEST(a_closure_that_is_a_threads_first_call_is_dropped)
{
    OK(cushim_cudaLaunchHostFunc_closure(cudaStreamPerThread, count_call, &calls, NULL, count_drop,
                                         NULL));
    OK(cushim_cudaDeviceSynchronize());
    EXPECT_EQ(calls, 1);
    EXPECT_EQ(drops, 1);
}

TEST(either_shim_frees_what_the_other_made)
{
    void *memory;
    CUdeviceptr address;
    cushim_ref ref;
    cushim_allocation found;
    OK(cushim_cudaMalloc_owned(&memory, SIZE, &ref));
    EXPECT_EQ(cushim_find_allocation((uintptr_t)memory + SIZE - 1, &found), CUSHIM_OK);
    EXPECT(found.base == (uintptr_t)memory && found.size == SIZE && found.ref == ref);
    EXPECT_STR(found.kind, "device");
    OK(cushim_cuMemFree(found.base));
    EXPECT_EQ(cushim_find_allocation((uintptr_t)memory, &found), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);

    OK(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    OK(cushim_cudaFree((void *)(uintptr_t)address));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT_EQ(live_objects(), 0);
}

/* What a reset spares comes first. */
enum { GRAPH, POOL, POOL_MEMORY, LIBRARY, USER_OBJECT, SURVIVORS };
enum { DEVICE = SURVIVORS, PINNED, STREAM, EVENT, EXEC, ARRAY, TEXTURE, KINDS };

struct objects {
    cushim_ref refs[KINDS];
    void *memory;
    cushim_status of_the_rest; /* what releasing each but the survivors must give */
};

static void make_survivors(cushim_ref *refs, cudaGraph_t *graph)
{
    cudaMemPool_t pool;
    cudaUserObject_t object;
    void *memory;
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location.type = cudaMemLocationTypeDevice};
    OK(cushim_cudaGraphCreate_owned(graph, 0, &refs[GRAPH]));
    OK(cushim_cudaMemPoolCreate_owned(&pool, &properties, &refs[POOL]));
    OK(cushim_cudaMallocFromPoolAsync_owned(&memory, SIZE, pool, NULL, &refs[POOL_MEMORY]));
#if CUDART_VERSION >= 12080
    cudaLibrary_t library;
    OK(cushim_cudaLibraryLoadData_owned(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0,
                                        &refs[LIBRARY]));
#else
    OK(cushim_cudaGraphCreate_owned(graph, 0, &refs[LIBRARY]));
#endif
    OK(cushim_cudaUserObjectCreate(&object, &calls, count_drop, 1, cudaUserObjectNoDestructorSync));
    OK(cushim_cudaUserObjectRetain_owned(object, 2, &refs[USER_OBJECT]));
    OK(cushim_cudaUserObjectRelease(object, 1));
}

static struct objects make_objects(void)
{
    struct objects objects = {0};
    cushim_ref *refs = objects.refs;
    void *pinned;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaTextureObject_t texture;
    struct cudaResourceDesc resource = {.resType = cudaResourceTypeArray};
    struct cudaChannelFormatDesc format =
        cushim_cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
    OK(cushim_cudaMalloc_owned(&objects.memory, SIZE, &refs[DEVICE]));
    make_survivors(refs, &graph);
    OK(cushim_cudaMallocHost_owned(&pinned, SIZE, &refs[PINNED]));
    OK(cushim_cudaStreamCreate_owned(&stream, &refs[STREAM]));
    OK(cushim_cudaEventCreate_owned(&event, &refs[EVENT]));
    OK(cushim_cudaGraphAddHostNode(&(cudaGraphNode_t){NULL}, graph, NULL, 0,
                                   &(struct cudaHostNodeParams){count_call, &calls}));
    OK(cushim_cudaGraphInstantiate_owned(&exec, graph, 0, &refs[EXEC]));
    OK(cushim_cudaMallocArray_owned(&resource.res.array.array, &format, 8, 8, 0, &refs[ARRAY]));
    OK(cushim_cudaCreateTextureObject_owned(&texture, &resource, &(struct cudaTextureDesc){0}, NULL,
                                            &refs[TEXTURE]));
    return objects;
}

static void *release_without_a_context(void *data)
{
    const struct objects *objects = data;
    for (int i = 0; i < KINDS; i++) {
        cushim_status status = cushim_release(objects->refs[i]);
        EXPECT_MSG(status == (i < SURVIVORS ? CUSHIM_OK : objects->of_the_rest),
                   "object %d gave %d: %s", i, status, cushim_last_error());
        CUcontext context;
        OK(RAW(cuCtxGetCurrent)(&context));
        EXPECT_MSG(!context, "object %d left a context current", i);
    }
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    AWAIT(drops, 1);
    return NULL;
}

TEST(a_thread_with_no_context_releases_each_kind_and_gains_none)
{
    struct objects objects = make_objects();
    EXPECT(is_allocated(objects.memory));
    on_new_thread(release_without_a_context, &objects);
    EXPECT(!is_allocated(objects.memory));
    EXPECT_EQ(live_objects(), 0);
}

TEST(releases_after_a_reset_do_not_revive_the_context)
{
    struct objects objects = make_objects();
    objects.of_the_rest = CUSHIM_GONE;
    OK(cushim_cudaDeviceReset());
    EXPECT_EQ(live_objects(), SURVIVORS);
    on_new_thread(release_without_a_context, &objects);

    unsigned flags;
    int active;
    OK(RAW(cuDevicePrimaryCtxGetState)(0, &flags, &active));
    EXPECT_EQ(active, 0);
    EXPECT_EQ(live_objects(), 0);
}

/* The library's own function. */
static void *bypass(const char *symbol)
{
    char soname[32];
    snprintf(soname, sizeof soname, "libcudart.so.%d", CUDART_VERSION / 1000);
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    EXPECT(library);
    return dlsym(library, symbol);
}

TEST(a_reset_that_bypasses_the_shim_is_noticed)
{
    struct objects objects = make_objects();
    objects.of_the_rest = CUSHIM_GONE;
    void *successor;
    OK(((cudaError_t(*)(void))(uintptr_t)bypass("cudaDeviceReset"))());
    OK(((cudaError_t(*)(void **, size_t))(uintptr_t)bypass("cudaMalloc"))(&successor, SIZE));
    on_new_thread(release_without_a_context, &objects);
    EXPECT(is_allocated(successor));
    EXPECT_EQ(live_objects(), 0);
}

TEST(an_entry_point_is_the_drivers_shim)
{
    void *function;
    EXPECT_EQ(cushim_cuda_load(NULL), CUSHIM_OK);
    OK(cushim_cudaGetDriverEntryPoint("cuMemFree", &function, cudaEnableDefault, NULL));
    EXPECT((uintptr_t)function == (uintptr_t)cushim_cuMemFree);
}

static void expect_report(const char *part)
{
    EXPECT_MSG(strstr(cushim_last_error(), part), "no \"%s\" in: %s", part, cushim_last_error());
}

TEST(check_mode_explains_dead_objects_overruns_and_faults)
{
    static char bytes[SIZE + 7];
    void *memory;
    cudaStream_t stream;
    OK(cushim_cudaMalloc(&memory, SIZE));
    OK(cushim_cudaStreamCreate(&stream));
    EXPECT_EQ((int)cushim_cudaMemcpy(memory, bytes, sizeof bytes, cudaMemcpyHostToDevice),
              cudaErrorInvalidValue);
    expect_report(" 7 bytes");
    OK(cushim_cuStreamDestroy(stream));
    EXPECT_EQ((int)cushim_cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
    expect_report("cuStreamDestroy");
    OK(cushim_cudaFree(memory));
    EXPECT_EQ((int)cushim_cudaMemset(memory, 0, SIZE), cudaErrorInvalidValue);
    expect_report("cudaFree");

    void *wild = (void *)8;
    dim3 one = {1, 1, 1};
    OK(cushim_cudaLaunchKernel(test_kernel("poke"), one, one, (void *[]){&wild}, 0, NULL));
    EXPECT_EQ((int)cushim_cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    expect_report("cudaLaunchKernel of poke");
}

BEFORE_EACH
{
    if (strstr(test_name(), "check_mode"))
        setenv("CUSHIM_CHECK", "1", 1);
    need_this_library();
}
