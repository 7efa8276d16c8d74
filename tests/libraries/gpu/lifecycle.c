#include "lifecycle.h"

void need_this_library(void)
{
    if (library.runs == ON_GPU)
        need_gpu("runs the toolkit's own libraries");
    need_library(library.load(NULL));
}

CUcontext use_new_context(void)
{
    CUcontext context;
    OK(cushim_cuInit(0));
    OK(cushim_cuCtxCreate_v2(&context, 0, 0));
    return context;
}

void *upload(const void *values, size_t size)
{
    CUdeviceptr memory;
    OK(RAW(cuMemAlloc)(&memory, size));
    OK(RAW(cuMemcpyHtoD)(memory, values, size));
    return (void *)(uintptr_t)memory;
}

void download(void *values, const void *memory, size_t size)
{
    OK(RAW(cuMemcpyDtoH)(values, (uintptr_t)memory, size));
}

cushim_status release_after_reset(cushim_ref ref)
{
    /* The driver keeps addresses apart by size. */
    static const struct {
        size_t size;
        int count;
    } classes[] = {{512, 2048}, {8 << 10, 512}, {512 << 10, 32}, {2 << 20, 64}};
    static CUdeviceptr others[4096];
    size_t count = 0;
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    CUcontext context = use_primary_context();
    for (size_t i = 0; i < LENGTH(classes); i++)
        for (int j = 0; j < classes[i].count; j++)
            OK(RAW(cuMemAlloc)(&others[count++], classes[i].size));

    cushim_status status = cushim_release(ref);
    EXPECT_EQ(current_context(), context);
    while (count > 0)
        OK(RAW(cuMemFree)(others[--count]));
    return status;
}

static int kind_count(void)
{
    return library.kind_count;
}

static cushim_ref make(int row)
{
    subject = library.kinds[row].name;
    cushim_ref ref = library.kinds[row].make();
    EXPECT_NE(ref, 0);
    return ref;
}

static void use(int row, cushim_ref ref)
{
    cushim_scope scope;
    use_primary_context();
    OK(cushim_enter(ref, 0, &scope));
    if (library.kinds[row].use)
        library.kinds[row].use((void *)(uintptr_t)scope.handle);
    cushim_leave(&scope);
}

static void *finalize(void *ref)
{
    OK(cushim_release_later(*(cushim_ref *)ref));
    return NULL;
}

TEST(a_finalizer_releases_one_and_leaves_its_twin, .count = kind_count)
{
    cushim_ref ref = make(_i), twin = make(_i);
    use(_i, ref);
    uint64_t before = live_objects();
    join_thread(start_thread(finalize, &ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(live_objects(), before - 1);
    use(_i, twin);

    CUcontext other = use_new_context();
    before = live_objects();
    OK(cushim_release(twin));
    EXPECT_EQ(current_context(), other);
    EXPECT_EQ(live_objects(), before - 1);
}

TEST(a_release_leaves_a_capture_valid, .count = kind_count)
{
    use_primary_context();
    cushim_ref now = make(_i), later = make(_i);
    use(_i, now);
    use(_i, later);
    CUdeviceptr memory = (uintptr_t)upload(&(int){0}, sizeof(int));
    CUstream stream;
    CUgraph graph;
    OK(cushim_cuStreamCreate(&stream, 0));
    uint64_t before = live_objects();

    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_release(now));
    OK(cushim_release_later(later));
    OK(cushim_flush(-1));
    OK(cushim_cuMemsetD32Async(memory, 1, 1, stream));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_flush(-1));
    EXPECT_EQ(live_objects(), before - 2);
}

TEST(a_release_after_a_reset_frees_nothing_of_the_new_context, .count = kind_count)
{
    cushim_ref ref = make(_i);
    use(_i, ref);
    if (library.kinds[_i].at_reset == ENDS_FIRST)
        OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(release_after_reset(ref),
              library.kinds[_i].at_reset == SURVIVES ? CUSHIM_OK : CUSHIM_GONE);
    ref = make(_i);
    use(_i, ref);
    OK(cushim_release(ref));
}

BEFORE_EACH
{
    need_this_library();
}
