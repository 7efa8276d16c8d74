/* What the runtime API's spec relies on, with a toy in its place so that the simulator will do. */
#include "testing_cuda.h"

#include <cushim_cuda.h>
#include <cushim_layer.h>
#include <stdlib.h>
#include <string.h>

TEST(its_memory_is_in_the_drivers_map)
{
    void *memory;
    cushim_ref ref;
    cushim_allocation found;
    EXPECT_EQ(cushim_layer_alloc_owned(&memory, 64, &ref).code, LAYER_OK);
    EXPECT_EQ(cushim_find_allocation((uintptr_t)memory + 63, &found), CUSHIM_OK);
    EXPECT_EQ(found.ref, ref);
    OK(cushim_cuMemFree((uintptr_t)memory));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

TEST(a_context_that_the_create_made_is_known)
{
    void *memory;
    cushim_ref ref;
    EXPECT_EQ(cushim_layer_alloc_owned(&memory, 64, &ref).code, LAYER_OK);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

TEST(a_release_leaves_no_context_current)
{
    void *memory;
    layer_graph graph;
    cushim_ref memory_ref, graph_ref;
    EXPECT_EQ(cushim_layer_alloc_owned(&memory, 64, &memory_ref).code, LAYER_OK);
    EXPECT_EQ(cushim_layer_graph_create_owned(&graph, &graph_ref).code, LAYER_OK);
    OK(RAW(cuCtxSetCurrent)(NULL));
    EXPECT_EQ(cushim_release(memory_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(graph_ref), CUSHIM_OK);
    EXPECT_EQ(current_context(), NULL);
    EXPECT_EQ(RAW(cuGraphDestroy)(graph), CUDA_ERROR_INVALID_VALUE);
}

static void count(void *data)
{
    ++*(atomic_int *)data;
}

TEST(a_closure_that_is_a_threads_first_call_is_dropped)
{
    static atomic_int calls_and_drops;
    EXPECT_EQ(
        cushim_layer_call_closure(CU_STREAM_PER_THREAD, count, &calls_and_drops, NULL, count, NULL)
            .code,
        LAYER_OK);
    OK(RAW(cuCtxSynchronize)());
    EXPECT_EQ(calls_and_drops, 2);
}

TEST(a_call_in_progress_counts_as_done)
{
    layer_link released, destroyed;
    cushim_ref released_ref, destroyed_ref;
    EXPECT_EQ(cushim_layer_link_create_owned(&released, &released_ref).code, LAYER_BUSY);
    cushim_layer_link_create_owned(&destroyed, &destroyed_ref);
    EXPECT_EQ(cushim_release(released_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_layer_link_destroy(destroyed).code, LAYER_BUSY);
    EXPECT_EQ(cushim_release(destroyed_ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_layer_links(), 0);
}

TEST(a_lookup_gives_the_drivers_shims_once_they_are_loaded)
{
    void *function;
    EXPECT_EQ(cushim_layer_lookup("cuMemFree", &function).code, LAYER_OK);
    EXPECT((uintptr_t)function == (uintptr_t)RAW(cuMemFree));
    EXPECT_EQ(cushim_cuda_load(NULL), CUSHIM_OK);
    EXPECT_EQ(cushim_layer_lookup("cuMemFree", &function).code, LAYER_OK);
    EXPECT((uintptr_t)function == (uintptr_t)cushim_cuMemFree);
}

TEST(check_mode_names_a_kernel_that_is_an_address_in_the_program)
{
    static CUfunction kernel;
    CUdeviceptr wild = 8;
    setenv("CUSHIM_CHECK", "1", 1);
    setenv("CUSHIM_ARGUMENTS", "1", 1);
    use_primary_context();
    kernel = test_kernel("poke");
    EXPECT_EQ(cushim_layer_launch((void *)&kernel, (void *[]){&wild}, NULL).code, LAYER_OK);
    EXPECT_EQ(cushim_cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_CONTAINS(cushim_last_error(), "layer_launch of poke");
    EXPECT_CONTAINS(cushim_last_error(), "argument 0 = 0x8");
}

TEST(a_graph_keeps_the_arguments_of_a_kernel_that_is_an_address_in_the_program)
{
    static CUfunction kernel;
    CUdeviceptr memory;
    CUstream stream;
    CUgraph graph;
    cushim_ref ref;
    use_primary_context();
    kernel = test_kernel("poke");
    OK(cushim_cuMemAlloc_owned(&memory, 64, &ref));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_EQ(cushim_layer_launch((void *)&kernel, (void *[]){&memory}, stream).code, LAYER_OK);
    OK(cushim_cuStreamEndCapture(stream, &graph));

    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_find_allocation(memory, NULL), CUSHIM_OK);
    OK(cushim_cuGraphDestroy(graph));
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(cushim_find_allocation(memory, NULL), CUSHIM_GONE);
}

TEST(check_mode_spans_both_libraries)
{
    setenv("CUSHIM_CHECK", "1", 1);
    void *memory;
    CUstream stream;
    EXPECT_EQ(cushim_layer_alloc(&memory, 64).code, LAYER_OK);
    EXPECT_EQ(cushim_layer_clear(memory, 71, NULL).code, LAYER_INVALID);
    EXPECT(strstr(cushim_last_error(), " 7 bytes"));

    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_cuStreamDestroy(stream));
    EXPECT_EQ(cushim_layer_clear(memory, 64, stream).code, LAYER_INVALID);
    EXPECT(strstr(cushim_last_error(), "cuStreamDestroy"));

    OK(cushim_cuMemFree((uintptr_t)memory));
    EXPECT_EQ(cushim_layer_clear(memory, 64, NULL).code, LAYER_INVALID);
    EXPECT(strstr(cushim_last_error(), "cuMemFree"));
}
