/* cushim_enter and cushim_leave. */
#include "fixture.h"

TEST(they_nest_and_push_only_when_needed)
{
    CUcontext primary = use_primary_context();
    cushim_ref here, context_ref, there;
    cushim_scope scopes[4];
    CUdeviceptr memory = allocate(256, &here);
    CUcontext other = create_context(&context_ref);
    int64_t pushes = sim ? sim->calls("cuCtxPushCurrent") : 0;

    EXPECT_EQ(cushim_enter(here, 0, &scopes[0]), CUSHIM_OK);
    EXPECT(scopes[0].handle == memory && current_context() == primary);
    EXPECT_EQ(cushim_enter(context_ref, 0, &scopes[1]), CUSHIM_OK);
    EXPECT(scopes[1].handle == (uintptr_t)other && current_context() == other);
    create_stream(&there);
    EXPECT_EQ(cushim_enter(there, 0, &scopes[2]), CUSHIM_OK);
    EXPECT_EQ(cushim_enter(here, 0, &scopes[3]), CUSHIM_OK);
    const CUcontext inside[] = {primary, other, other, primary};
    for (size_t i = LENGTH(scopes); i--;) {
        EXPECT(current_context() == inside[i]);
        cushim_leave(&scopes[i]);
        cushim_leave(&scopes[i]); /* the second time does nothing */
    }
    EXPECT(current_context() == primary);
    EXPECT(!sim || sim->calls("cuCtxPushCurrent") == pushes + 2);
    EXPECT(!sim || sim->calls("cuCtxSetCurrent") == 1); /* the test's own */

    EXPECT_EQ(cushim_release(here), CUSHIM_OK);
    EXPECT_EQ(cushim_release(there), CUSHIM_OK);
    EXPECT_EQ(cushim_release(context_ref), CUSHIM_OK);
    expect_nothing_left();
}

static void *leave(void *scope)
{
    cushim_leave(scope);
    EXPECT(!sim || sim->thread_calls(NULL) == 0);
    return NULL;
}

TEST(the_last_hold_lets_the_destroy_go_from_any_thread)
{
    use_primary_context();
    cushim_ref ref;
    cushim_scope first, second, late;
    pthread_t thread;
    CUdeviceptr memory = allocate(256, &ref);
    int64_t calls = sim ? sim->calls(NULL) : 0;
    EXPECT_EQ(cushim_enter(ref, CUSHIM_HOLD_ONLY, &first), CUSHIM_OK);
    EXPECT_EQ(cushim_enter(ref, CUSHIM_HOLD_ONLY, &second), CUSHIM_OK);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_enter(ref, CUSHIM_HOLD_ONLY, &late), CUSHIM_GONE);
    cushim_leave(&late);
    cushim_leave(&first);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT(!sim || sim->calls(NULL) == calls);
    EXPECT(memory_identity(memory));

    thread = start_thread(leave, &second);
    join_thread(thread);
    expect_nothing_left();
    EXPECT(!memory_identity(memory));
}

TEST(a_destroy_of_the_context_inside_is_not_popped_again)
{
    CUcontext primary = use_primary_context();
    cushim_ref ref;
    cushim_scope scope;
    CUcontext context = create_context(&ref);
    EXPECT_EQ(cushim_enter(ref, 0, &scope), CUSHIM_OK);
    OK(cushim_cuCtxDestroy(context));
    cushim_leave(&scope);
    EXPECT(current_context() == primary);
    expect_nothing_left();
}

TEST(what_has_no_living_context_is_only_held)
{
    use_primary_context();
    cushim_ref refs[2];
    cushim_scope scope;
    CUgraph graph;
    CUdeviceptr memory;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &refs[0]));
    OK(cushim_cuMemAllocAsync_owned(&memory, 256, NULL, &refs[1]));
    reset_primary_unseen();
    OK(cushim_cuCtxSetCurrent(NULL));
    for (size_t i = 0; i < LENGTH(refs); i++) {
        EXPECT_EQ(cushim_enter(refs[i], 0, &scope), CUSHIM_OK);
        EXPECT(scope.handle == (i ? memory : (uintptr_t)graph) && current_context() == NULL);
        cushim_leave(&scope);
        EXPECT_EQ(cushim_release(refs[i]), CUSHIM_OK);
    }
    expect_nothing_left();
}

TEST(a_failed_enter_holds_nothing)
{
    allow_in_log(CUDA_ERROR_UNKNOWN);
    need_simulator("makes a call fail");
    use_primary_context();
    cushim_ref ref;
    cushim_scope scope;
    CUdeviceptr memory = allocate(256, &ref);
    OK(cushim_cuCtxSetCurrent(NULL));
    sim->fail("cuCtxPushCurrent", 1, CUDA_ERROR_UNKNOWN);
    EXPECT_EQ(cushim_enter(ref, 0, &scope), CUSHIM_FAILED);
    EXPECT_EQ(cushim_last_library_status(), CUDA_ERROR_UNKNOWN);
    cushim_leave(&scope);
    EXPECT_EQ(sim->calls("cuCtxPopCurrent"), 0);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT(!memory_identity(memory));
}

TEST(a_primary_context_that_was_reset_says_how_to_go_on)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    CUcontext context;
    cushim_ref ref, again;
    cushim_scope scope;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &ref));
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_enter(ref, 0, &scope), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "of device 0 has been reset; retain it again");

    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &again));
    OK(cushim_enter(ref, 0, &scope));
    cushim_leave(&scope);
    OK(cushim_release(ref));
    OK(cushim_release(again));
}

TEST(bad_arguments_are_explained)
{
    use_primary_context();
    cushim_ref ref;
    cushim_scope scope;
    allocate(256, &ref);
    EXPECT_EQ(cushim_enter(ref, 0, NULL), CUSHIM_FAILED);
    EXPECT_EQ(cushim_enter(ref, 2, &scope), CUSHIM_FAILED);
    EXPECT(strstr(cushim_last_error(), "flags"));
    cushim_leave(&scope);
    cushim_leave(NULL);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    expect_nothing_left();
}
