/* A binding shows cushim_last_error with the next failure, so nothing else may leave text there. */
#include "fixture.h"

static void nothing(void *unused)
{
    (void)unused;
}

static void release_again(cushim_ref ref)
{
    EXPECT_EQ(cushim_release_later(ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

TEST(a_finalizer_after_a_close_leaves_the_text_alone)
{
    use_primary_context();
    cushim_ref memory, closure;
    allocate(256, &memory);
    OK(cushim_cuLaunchHostFunc_closure(NULL, nothing, NULL, NULL, NULL, &closure));
    OK(cushim_cuCtxSynchronize());
    OK(cushim_release(memory));
    release_again(memory);
    release_again(closure);
    EXPECT_STR(cushim_last_error(), "");

    EXPECT(!cushim_client_open(~0U));
    release_again(memory);
    EXPECT_CONTAINS(cushim_last_error(), "flags");
}

TEST(a_release_that_discovers_a_reset_leaves_no_text)
{
    use_primary_context();
    cushim_ref memory;
    allocate(256, &memory);
    reset_primary_unseen();
    EXPECT_EQ(cushim_release(memory), CUSHIM_GONE);
    EXPECT_STR(cushim_last_error(), "");
}

TEST(a_put_off_release_inside_a_create_reports_only_to_the_flush)
{
    allow_in_log(CUDA_ERROR_UNKNOWN);
    need_simulator("makes a call fail");
    use_primary_context();
    CUlinkState state;
    cushim_ref ref;
    OK(cushim_cuLinkCreate_owned(0, NULL, NULL, &state, &ref));
    OK(release_elsewhere(ref, NULL));
    sim->fail("cuLinkDestroy", 1, CUDA_ERROR_UNKNOWN);
    OK(cushim_cuLinkCreate_owned(0, NULL, NULL, &state, &ref));
    EXPECT_STR(cushim_last_error(), "");
    EXPECT_EQ(cushim_flush(-1), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "cuLinkDestroy");
    OK(cushim_release(ref));
}
