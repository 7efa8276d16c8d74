/* Until a reset returns, its context's records claim addresses that the driver has handed on. */
#include "graph_fixture.h"

static pthread_t resetter;

/* The scene is in a context of its own, and the primary one is current. */
BEFORE_EACH
{
    need_simulator("holds a thread in the driver, and relies on the reuse of an address");
    use_primary_context();
    scene.context = create_context(NULL);
    OK(cushim_cuCtxPushCurrent(scene.context));
    scene.stream = create_stream(NULL);
    scene.spare = allocate(BYTES, NULL);
    OK(cushim_cuCtxPopCurrent(NULL));
}

static void begin_reset(void)
{
    OK(cushim_cuCtxSetCurrent(scene.context));
    resetter = start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_AFTER, only_reset_primary, NULL);
}

static void expect_it_keeps(CUgraph graph, cushim_ref ref)
{
    finish_held(resetter);
    release_in_vain(ref);
    run(instantiate(graph));
}

TEST(a_dead_allocation_hides_no_global)
{
    CUdeviceptr dead = allocate(256, &(cushim_ref){0}), table;
    begin_reset();
    CUmodule module;
    cushim_ref ref;
    OK(cushim_cuModuleLoadData_owned(&module, marking_ptx(), &ref));
    OK(cushim_cuModuleGetGlobal(&table, NULL, module, "table"));
    EXPECT_EQ(table, dead);
    expect_it_keeps(captured_fill(table), ref);
}

/* The first copy is from other code's pages, for which the dead range is the only claimant. */
TEST(a_dead_range_hides_no_living_one)
{
    static _Alignas(4096) char pages[16][4096];
    cushim_ref ref;
    OK(cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &ref));
    begin_reset();
    OK(RAW(cuMemHostRegister)(pages[2], sizeof *pages, 0));
    OK(cushim_cuMemHostRegister_owned(pages[8], sizeof *pages, 0, &ref));
    begin_capture();
    OK(cushim_cuMemcpyHtoDAsync(scene.spare, pages[2], sizeof *pages, scene.stream));
    OK(cushim_cuMemcpyHtoDAsync(scene.spare, pages[8], sizeof *pages, scene.stream));
    expect_it_keeps(end_capture(), ref);
}

TEST(memory_that_is_in_no_danger_is_the_only_claimant)
{
    CUlibrary library;
    CUdeviceptr table;
    cushim_ref ref;
    CUcontext passing = create_context(NULL);
    OK(cushim_cuLibraryLoadData_owned(&library, marking_ptx(), NULL, NULL, 0, NULL, NULL, 0, &ref));
    OK(cushim_cuCtxSetCurrent(passing));
    OK(cushim_cuLibraryGetGlobal(&table, NULL, library, "table"));
    OK(cushim_cuCtxDestroy(passing));

    begin_reset();
    EXPECT_EQ(allocate(256, &(cushim_ref){0}), table);
    CUgraph graph = captured_fill(table);
    finish_held(resetter);
    uint64_t before = count().objects;
    OK(cushim_release(ref));
    expect_objects(before - 1);
    OK(cushim_cuGraphDestroy(graph));
}
