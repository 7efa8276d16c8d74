/* What the runtime API's spec relies on, with a toy in its place so that the simulator will do. */
#include "support.h"

#include <cushim_cuda.h>
#include <cushim_layer.h>
#include <stdlib.h>
#include <string.h>

#define ck_layer(call) ck_assert_int_eq((call).code, LAYER_OK)

static CUcontext current_context(void)
{
    CUcontext context;
    ck_cu(RAW(cuCtxGetCurrent)(&context));
    return context;
}

START_TEST(its_memory_is_in_the_drivers_map)
{
    void *memory;
    cushim_ref ref;
    cushim_allocation found;
    ck_layer(cushim_layer_alloc_owned(&memory, 64, &ref));
    ck_assert_int_eq(cushim_find_allocation((uintptr_t)memory + 63, &found), CUSHIM_OK);
    ck_assert_uint_eq(found.ref, ref);
    ck_cu(cushim_cuMemFree((uintptr_t)memory));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);
}
END_TEST

START_TEST(a_context_that_the_create_made_is_known)
{
    void *memory;
    cushim_ref ref;
    ck_layer(cushim_layer_alloc_owned(&memory, 64, &ref));
    ck_cu(RAW(cuDevicePrimaryCtxReset)(0));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);
}
END_TEST

START_TEST(a_release_leaves_no_context_current)
{
    void *memory;
    layer_graph graph;
    cushim_ref memory_ref, graph_ref;
    ck_layer(cushim_layer_alloc_owned(&memory, 64, &memory_ref));
    ck_layer(cushim_layer_graph_create_owned(&graph, &graph_ref));
    ck_cu(RAW(cuCtxSetCurrent)(NULL));
    ck_assert_int_eq(cushim_release(memory_ref), CUSHIM_OK);
    ck_assert_int_eq(cushim_release(graph_ref), CUSHIM_OK);
    ck_assert_ptr_null(current_context());
    ck_cu_is(RAW(cuGraphDestroy)(graph), CUDA_ERROR_INVALID_VALUE);
}
END_TEST

static void count(void *data)
{
    latch_add(data);
}

START_TEST(a_closure_that_is_a_threads_first_call_is_dropped)
{
    static struct latch calls_and_drops;
    ck_layer(cushim_layer_call_closure(CU_STREAM_PER_THREAD, count, &calls_and_drops, NULL, count,
                                       NULL));
    ck_cu(RAW(cuCtxSynchronize)());
    ck_assert_int_eq(latch_count(&calls_and_drops), 2);
}
END_TEST

START_TEST(a_call_in_progress_counts_as_done)
{
    layer_link released, destroyed;
    cushim_ref released_ref, destroyed_ref;
    ck_assert_int_eq(cushim_layer_link_create_owned(&released, &released_ref).code, LAYER_BUSY);
    cushim_layer_link_create_owned(&destroyed, &destroyed_ref);
    ck_assert_int_eq(cushim_release(released_ref), CUSHIM_OK);
    ck_assert_int_eq(cushim_layer_link_destroy(destroyed).code, LAYER_BUSY);
    ck_assert_int_eq(cushim_release(destroyed_ref), CUSHIM_GONE);
    ck_assert_int_eq(cushim_layer_links(), 0);
}
END_TEST

START_TEST(a_lookup_gives_the_drivers_shims_once_they_are_loaded)
{
    void *function;
    ck_layer(cushim_layer_lookup("cuMemFree", &function));
    ck_assert((uintptr_t)function == (uintptr_t)RAW(cuMemFree));
    ck_assert_int_eq(cushim_cuda_load(NULL), CUSHIM_OK);
    ck_layer(cushim_layer_lookup("cuMemFree", &function));
    ck_assert((uintptr_t)function == (uintptr_t)cushim_cuMemFree);
}
END_TEST

START_TEST(check_mode_spans_both_libraries)
{
    setenv("CUSHIM_CHECK", "1", 1);
    void *memory;
    CUstream stream;
    ck_layer(cushim_layer_alloc(&memory, 64));
    ck_assert_int_eq(cushim_layer_clear(memory, 71, NULL).code, LAYER_INVALID);
    ck_assert_ptr_nonnull(strstr(cushim_last_error(), " 7 bytes"));

    ck_cu(cushim_cuStreamCreate(&stream, 0));
    ck_cu(cushim_cuStreamDestroy(stream));
    ck_assert_int_eq(cushim_layer_clear(memory, 64, stream).code, LAYER_INVALID);
    ck_assert_ptr_nonnull(strstr(cushim_last_error(), "cuStreamDestroy"));

    ck_cu(cushim_cuMemFree((uintptr_t)memory));
    ck_assert_int_eq(cushim_layer_clear(memory, 64, NULL).code, LAYER_INVALID);
    ck_assert_ptr_nonnull(strstr(cushim_last_error(), "cuMemFree"));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("layer");
    tcase_add_test(tests, its_memory_is_in_the_drivers_map);
    tcase_add_test(tests, a_context_that_the_create_made_is_known);
    tcase_add_test(tests, a_release_leaves_no_context_current);
    tcase_add_test(tests, a_closure_that_is_a_threads_first_call_is_dropped);
    tcase_add_test(tests, a_call_in_progress_counts_as_done);
    tcase_add_test(tests, a_lookup_gives_the_drivers_shims_once_they_are_loaded);
    tcase_add_test(tests, check_mode_spans_both_libraries);
    Suite *suite = suite_create("a library on top of the driver");
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
