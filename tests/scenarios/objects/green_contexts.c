/* A green context owns its streams. All else that is made in it belongs to the primary context, of
 * which it holds a count. */
#include "fixture.h"

#if CUDA_VERSION >= 12050

enum { GREEN, STREAM, MEMORY, POOL_MEMORY, MEMBERS };

struct green {
    CUgreenCtx context;
    CUstream stream;
    CUdeviceptr memory;
    cushim_ref refs[MEMBERS];
};

BEFORE_EACH
{
    need_symbol("cuGreenCtxCreate");
}

static struct green make_green(void)
{
    struct green green;
    CUdevResource resource;
    CUdevResourceDesc description;
    CUdeviceptr pooled;
    cushim_scope scope;
    OK(cushim_cuInit(0));
    OK(cushim_cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    OK(cushim_cuDevResourceGenerateDesc(&description, &resource, 1));
    OK(cushim_cuGreenCtxCreate_owned(&green.context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM,
                                     &green.refs[GREEN]));
    bool has_own_streams = cushim_cuda_has("cuGreenCtxStreamCreate"); /* 12.4 has none */
    if (has_own_streams)
        OK(cushim_cuGreenCtxStreamCreate_owned(&green.stream, green.context, CU_STREAM_NON_BLOCKING,
                                               0, &green.refs[STREAM]));
    EXPECT_EQ(cushim_enter(green.refs[GREEN], 0, &scope), CUSHIM_OK);
    if (!has_own_streams)
        green.stream = create_stream(&green.refs[STREAM]);
    green.memory = allocate(256, &green.refs[MEMORY]);
    OK(cushim_cuMemAllocAsync_owned(&pooled, 256, green.stream, &green.refs[POOL_MEMORY]));
    cushim_leave(&scope);
    return green;
}

/* Nothing else retains the primary context, so an early destroy would take everything along. */
TEST(it_goes_after_what_was_made_in_it)
{
    for (int last = STREAM; last < MEMBERS; last++) {
        struct green green = make_green();
        for (int member = 0; member < MEMBERS; member++)
            if (member != last)
                EXPECT_EQ(cushim_release(green.refs[member]), CUSHIM_OK);
        EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
        EXPECT_EQ(count().objects, 2);
        EXPECT_EQ(cushim_release(green.refs[last]), CUSHIM_OK);
        expect_nothing_left();
    }
}

TEST(its_destroy_ends_only_its_streams)
{
    use_primary_context();
    struct green green = make_green();
    EXPECT_EQ(cushim_cuDevicePrimaryCtxReset(0), CUDA_ERROR_NOT_PERMITTED);
    EXPECT_EQ(count().objects, MEMBERS);

    OK(cushim_cuGreenCtxDestroy(green.context));
    EXPECT_EQ(cushim_release(green.refs[GREEN]), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(green.refs[STREAM]), CUSHIM_GONE);
    EXPECT(memory_identity(green.memory));
    EXPECT_EQ(cushim_release(green.refs[MEMORY]), CUSHIM_OK);
    EXPECT_EQ(cushim_release(green.refs[POOL_MEMORY]), CUSHIM_OK);
    EXPECT(!memory_identity(green.memory));
    expect_nothing_left();
}

TEST(its_destroy_may_end_the_primary_context)
{
    struct green green = make_green();
    OK(cushim_cuGreenCtxDestroy(green.context));
    EXPECT_EQ(count().objects, 1);
    EXPECT_EQ(cushim_release(green.refs[MEMORY]), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(green.refs[POOL_MEMORY]), CUSHIM_OK);
    expect_nothing_left();
}

TEST(it_ends_with_a_primary_context_that_is_released_once_too_often)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    need_simulator("what a surplus release does is up to the driver");
    struct green first = make_green(), second = make_green();
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT_EQ(count().objects, 2); /* pool memory outlives every context */
    EXPECT_EQ(cushim_release(first.refs[STREAM]), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(second.refs[GREEN]), CUSHIM_GONE);
    use_primary_context();
    OK(cushim_release(first.refs[POOL_MEMORY]));
    OK(cushim_release(second.refs[POOL_MEMORY]));
    expect_nothing_left();
}

#else

TEST(green_contexts)
{
    skip("this cuda.h has no streams of green contexts");
}

#endif
