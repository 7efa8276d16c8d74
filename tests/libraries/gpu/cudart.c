/* The runtime API beside the driver API, in one set of books. */
#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_cudart.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 4096, LAUNCHES = 5, PATIENCE_MS = 20000 };

static struct latch calls, drops;

static void count_call(void *data)
{
    ck_assert_ptr_eq(data, &calls);
    latch_add(&calls);
}

static void count_drop(void *data)
{
    ck_assert_ptr_eq(data, &calls);
    latch_add(&drops);
}

static void on_new_thread(void *(*function)(void *), void *data)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, function, data), 0);
    pthread_join(thread, NULL);
}

static bool driver_has(const void *memory)
{
    CUdeviceptr base = 0;
    size_t size = 0;
    return RAW(cuMemGetAddressRange)(&base, &size, (uintptr_t)memory) == CUDA_SUCCESS &&
           base == (uintptr_t)memory && size == SIZE;
}

START_TEST(a_captured_host_function_lives_as_long_as_its_exec)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    ck_ok(cushim_cudaStreamCreate(&stream));
    ck_ok(cushim_cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ck_ok(cushim_cudaLaunchHostFunc_closure(stream, count_call, &calls, NULL, count_drop, NULL));
    ck_ok(cushim_cudaStreamEndCapture(stream, &graph));

    cudaGraphNode_t node;
    struct cudaHostNodeParams parameters;
    ck_ok(cushim_cudaGraphGetNodes(graph, &node, &(size_t){1}));
    ck_ok(cushim_cudaGraphHostNodeGetParams(node, &parameters));
    ck_assert(parameters.fn == count_call && parameters.userData == &calls);

    ck_ok(cushim_cudaGraphInstantiate(&exec, graph, 0));
    ck_ok(cushim_cudaGraphDestroy(graph));
    for (int i = 0; i < LAUNCHES; i++)
        ck_ok(cushim_cudaGraphLaunch(exec, stream));
    ck_ok(cushim_cudaStreamSynchronize(stream));
    ck_assert_int_eq(latch_count(&calls), LAUNCHES);
    ck_assert_int_eq(latch_count(&drops), 0);
    ck_ok(cushim_cudaGraphExecDestroy(exec));
    ck_assert(latch_wait_for(&drops, 1, PATIENCE_MS));
}
END_TEST

START_TEST(a_closure_that_is_a_threads_first_call_is_dropped)
{
    ck_ok(cushim_cudaLaunchHostFunc_closure(cudaStreamPerThread, count_call, &calls, NULL,
                                            count_drop, NULL));
    ck_ok(cushim_cudaDeviceSynchronize());
    ck_assert_int_eq(latch_count(&calls), 1);
    ck_assert_int_eq(latch_count(&drops), 1);
}
END_TEST

START_TEST(either_shim_frees_what_the_other_made)
{
    void *memory;
    CUdeviceptr address;
    cushim_ref ref;
    cushim_allocation found;
    ck_ok(cushim_cudaMalloc_owned(&memory, SIZE, &ref));
    ck_assert_int_eq(cushim_find_allocation((uintptr_t)memory + SIZE - 1, &found), CUSHIM_OK);
    ck_assert(found.base == (uintptr_t)memory && found.size == SIZE && found.ref == ref);
    ck_assert_str_eq(found.kind, "device");
    ck_cu(cushim_cuMemFree(found.base));
    ck_assert_int_eq(cushim_find_allocation((uintptr_t)memory, &found), CUSHIM_GONE);
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);

    ck_cu(cushim_cuMemAlloc_owned(&address, SIZE, &ref));
    ck_ok(cushim_cudaFree((void *)(uintptr_t)address));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);
    ck_assert_uint_eq(live_objects(), 0);
}
END_TEST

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
    ck_ok(cushim_cudaGraphCreate_owned(graph, 0, &refs[GRAPH]));
    ck_ok(cushim_cudaMemPoolCreate_owned(&pool, &properties, &refs[POOL]));
    ck_ok(cushim_cudaMallocFromPoolAsync_owned(&memory, SIZE, pool, NULL, &refs[POOL_MEMORY]));
#if CUDART_VERSION >= 12080
    cudaLibrary_t library;
    ck_ok(cushim_cudaLibraryLoadData_owned(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0,
                                           &refs[LIBRARY]));
#else
    ck_ok(cushim_cudaGraphCreate_owned(graph, 0, &refs[LIBRARY]));
#endif
    ck_ok(cushim_cudaUserObjectCreate(&object, &calls, count_drop, 1,
                                      cudaUserObjectNoDestructorSync));
    ck_ok(cushim_cudaUserObjectRetain_owned(object, 2, &refs[USER_OBJECT]));
    ck_ok(cushim_cudaUserObjectRelease(object, 1));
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
    ck_ok(cushim_cudaMalloc_owned(&objects.memory, SIZE, &refs[DEVICE]));
    make_survivors(refs, &graph);
    ck_ok(cushim_cudaMallocHost_owned(&pinned, SIZE, &refs[PINNED]));
    ck_ok(cushim_cudaStreamCreate_owned(&stream, &refs[STREAM]));
    ck_ok(cushim_cudaEventCreate_owned(&event, &refs[EVENT]));
    ck_ok(cushim_cudaGraphInstantiate_owned(&exec, graph, 0, &refs[EXEC]));
    ck_ok(cushim_cudaMallocArray_owned(&resource.res.array.array, &format, 8, 8, 0, &refs[ARRAY]));
    ck_ok(cushim_cudaCreateTextureObject_owned(&texture, &resource, &(struct cudaTextureDesc){0},
                                               NULL, &refs[TEXTURE]));
    return objects;
}

static void *release_without_a_context(void *data)
{
    const struct objects *objects = data;
    for (int i = 0; i < KINDS; i++) {
        cushim_status status = cushim_release(objects->refs[i]);
        ck_assert_msg(status == (i < SURVIVORS ? CUSHIM_OK : objects->of_the_rest),
                      "object %d gave %d: %s", i, status, cushim_last_error());
        CUcontext context;
        ck_cu(RAW(cuCtxGetCurrent)(&context));
        ck_assert_msg(!context, "object %d left a context current", i);
    }
    ck_assert_int_eq(cushim_flush(-1), CUSHIM_OK);
    ck_assert(latch_wait_for(&drops, 1, PATIENCE_MS));
    return NULL;
}

START_TEST(a_thread_with_no_context_releases_each_kind_and_gains_none)
{
    struct objects objects = make_objects();
    ck_assert(driver_has(objects.memory));
    on_new_thread(release_without_a_context, &objects);
    ck_assert(!driver_has(objects.memory));
    ck_assert_uint_eq(live_objects(), 0);
}
END_TEST

START_TEST(releases_after_a_reset_do_not_revive_the_context)
{
    struct objects objects = make_objects();
    objects.of_the_rest = CUSHIM_GONE;
    ck_ok(cushim_cudaDeviceReset());
    ck_assert_uint_eq(live_objects(), SURVIVORS);
    on_new_thread(release_without_a_context, &objects);

    unsigned flags;
    int active;
    ck_cu(RAW(cuDevicePrimaryCtxGetState)(0, &flags, &active));
    ck_assert_int_eq(active, 0);
    ck_assert_uint_eq(live_objects(), 0);
}
END_TEST

/* The library's own function. */
static void *bypass(const char *symbol)
{
    char soname[32];
    snprintf(soname, sizeof soname, "libcudart.so.%d", CUDART_VERSION / 1000);
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    ck_assert_ptr_nonnull(library);
    return dlsym(library, symbol);
}

START_TEST(a_reset_that_bypasses_the_shim_is_noticed)
{
    struct objects objects = make_objects();
    objects.of_the_rest = CUSHIM_GONE;
    void *successor;
    ck_ok(((cudaError_t(*)(void))(uintptr_t)bypass("cudaDeviceReset"))());
    ck_ok(((cudaError_t(*)(void **, size_t))(uintptr_t)bypass("cudaMalloc"))(&successor, SIZE));
    on_new_thread(release_without_a_context, &objects);
    ck_assert(driver_has(successor));
    ck_assert_uint_eq(live_objects(), 0);
}
END_TEST

START_TEST(an_entry_point_is_the_drivers_shim)
{
    void *function;
    ck_assert_int_eq(cushim_cuda_load(NULL), CUSHIM_OK);
    ck_ok(cushim_cudaGetDriverEntryPoint("cuMemFree", &function, cudaEnableDefault, NULL));
    ck_assert((uintptr_t)function == (uintptr_t)cushim_cuMemFree);
}
END_TEST

static void expect_report(const char *part)
{
    ck_assert_msg(strstr(cushim_last_error(), part), "no \"%s\" in: %s", part, cushim_last_error());
}

START_TEST(check_mode_explains_dead_objects_overruns_and_faults)
{
    static char bytes[SIZE + 7];
    void *memory;
    cudaStream_t stream;
    ck_ok(cushim_cudaMalloc(&memory, SIZE));
    ck_ok(cushim_cudaStreamCreate(&stream));
    ck_cu_is((int)cushim_cudaMemcpy(memory, bytes, sizeof bytes, cudaMemcpyHostToDevice),
             cudaErrorInvalidValue);
    expect_report(" 7 bytes");
    ck_cu(cushim_cuStreamDestroy(stream));
    ck_cu_is((int)cushim_cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
    expect_report("cuStreamDestroy");
    ck_ok(cushim_cudaFree(memory));
    ck_cu_is((int)cushim_cudaMemset(memory, 0, SIZE), cudaErrorInvalidValue);
    expect_report("cudaFree");

    void *wild = (void *)8;
    dim3 one = {1, 1, 1};
    ck_ok(cushim_cudaLaunchKernel(test_kernel("poke"), one, one, (void *[]){&wild}, 0, NULL));
    ck_cu_is((int)cushim_cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    expect_report("cudaLaunchKernel");
}
END_TEST

static void set_up(void)
{
    need_gpu();
    need_library(cushim_cudart_load(NULL));
}

static void set_up_check_mode(void)
{
    setenv("CUSHIM_CHECK", "1", 1);
    set_up();
}

int main(void)
{
    const TTest *tests[] = {a_captured_host_function_lives_as_long_as_its_exec,
                            a_closure_that_is_a_threads_first_call_is_dropped,
                            either_shim_frees_what_the_other_made,
                            a_thread_with_no_context_releases_each_kind_and_gains_none,
                            releases_after_a_reset_do_not_revive_the_context,
                            a_reset_that_bypasses_the_shim_is_noticed,
                            an_entry_point_is_the_drivers_shim,
                            NULL};
    const TTest *checked[] = {check_mode_explains_dead_objects_overruns_and_faults, NULL};
    int status = run_tests("cudart", set_up, tests);
    return run_tests("cudart in check mode", set_up_check_mode, checked) == EXIT_FAILURE
               ? EXIT_FAILURE
               : status;
}
