/* What the specs of the toolkit's libraries rely on, with a toy so that the simulator will do. Each
 * test runs twice, the second time in check mode. */
#include "testing_cuda.h"

#include <cushim_cuda.h>
#include <cushim_habits.h>
#include <sched.h>

#define IN_BOTH_MODES(name)                        \
    static void name##_body(void);                 \
    TEST(name, .repeat = 2, .seconds = 60)         \
    {                                              \
        setenv("CUSHIM_CHECK", _i ? "1" : "0", 1); \
        name##_body();                             \
    }                                              \
    static void name##_body(void)

static CUcontext use_new_context(cushim_ref *ref)
{
    CUcontext context;
    OK(cushim_cuInit(0));
    OK(cushim_cuCtxCreate_v2_owned(&context, 0, 0, ref));
    return context;
}

/* The simulator hands the old context's addresses to the new one. */
static cushim_status release_after_reset(cushim_ref ref)
{
    CUdeviceptr other;
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    OK(RAW(cuMemAlloc)(&other, 64));
    cushim_status status = cushim_release(ref);
    OK(RAW(cuMemFree)(other));
    return status;
}

static uint64_t handle_of(cushim_ref ref)
{
    cushim_scope scope;
    OK(cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope));
    cushim_leave(&scope);
    return scope.handle;
}

static void await_live(int count)
{
    while (cushim_habits_live() != count)
        sched_yield();
}

IN_BOTH_MODES(what_is_made_before_any_context_dies_with_that_of_its_first_use)
{
    habits_plan plan;
    cushim_ref ref;
    OK(cushim_habits_plan_create_owned(&plan, &ref));
    use_primary_context();
    OK(cushim_habits_plan_run(plan));
    EXPECT_EQ(release_after_reset(ref), CUSHIM_GONE);
}

IN_BOTH_MODES(what_is_made_with_no_context_current_dies_with_the_primary_one)
{
    habits_plan plan;
    cushim_ref bound, ready;
    OK(cushim_habits_plan_create_owned(&plan, &bound));
    OK(cushim_habits_plan_run(plan));
    OK(cushim_habits_plan_create_ready_owned(&plan, &ready));
    EXPECT(!current_context());
    EXPECT_EQ(release_after_reset(ready), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(bound), CUSHIM_GONE);
}

IN_BOTH_MODES(only_the_first_use_moves_an_object_and_what_it_keeps_alive)
{
    habits_plan plan;
    cushim_ref ref, first, second;
    cushim_scope scope;
    use_new_context(&first);
    OK(cushim_habits_plan_create_owned(&plan, &ref));
    CUcontext home = use_new_context(&second);
    OK(cushim_habits_plan_run(plan));
    use_primary_context();
    OK(cushim_habits_plan_run(plan));

    OK(cushim_release(first));
    OK(cushim_release(second));
    OK(cushim_flush(-1));
    EXPECT_EQ(sim->calls("cuCtxDestroy_v2"), 1);
    OK(cushim_enter(ref, 0, &scope));
    EXPECT_EQ(current_context(), home);
    cushim_leave(&scope);
    OK(cushim_release(ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(sim->calls("cuCtxDestroy_v2"), 2);
}

IN_BOTH_MODES(each_ref_owns_one_count_of_a_shared_handle)
{
    habits_hub hub;
    cushim_ref first, second;
    use_primary_context();
    OK(cushim_habits_hub_create_owned(&hub, &first));
    OK(cushim_habits_hub_create_owned(&hub, &second));
    OK(cushim_release(second));
    EXPECT_EQ(handle_of(first), hub);
    OK(release_after_reset(first));
    EXPECT_EQ(cushim_habits_live(), 0);
}

IN_BOTH_MODES(a_handle_that_comes_with_a_failure_is_owned)
{
    habits_link link, dead;
    habits_status state;
    cushim_ref ref;
    use_primary_context();
    OK(cushim_habits_link_create(&dead, HABITS_OK));
    OK(cushim_habits_link_destroy(dead));
    link = dead;
    EXPECT_EQ(cushim_habits_link_create_owned(&link, HABITS_INVALID, &ref), HABITS_INVALID);
    EXPECT_EQ(ref, 0);

    EXPECT_EQ(cushim_habits_link_create_owned(&link, HABITS_FAILED, &ref), HABITS_FAILED);
    EXPECT_EQ(link, dead);
    OK(cushim_habits_link_state(link, &state));
    OK(cushim_release(ref));
    EXPECT_EQ(cushim_habits_live(), 0);
}

IN_BOTH_MODES(a_release_waits_while_it_is_busy_and_aborts_it_if_it_fails)
{
    habits_link good, bad;
    cushim_ref good_ref, bad_ref;
    use_primary_context();
    EXPECT_EQ(cushim_habits_link_create_owned(&good, HABITS_BUSY, &good_ref), HABITS_BUSY);
    EXPECT_EQ(cushim_habits_link_create_owned(&bad, HABITS_BUSY, &bad_ref), HABITS_BUSY);
    OK(cushim_release(good_ref));
    OK(cushim_release_later(bad_ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(cushim_habits_live(), 2);

    OK(cushim_habits_link_set_state(good, HABITS_OK));
    await_live(1);
    EXPECT_EQ(cushim_habits_aborted(), 0);
    OK(cushim_habits_link_set_state(bad, HABITS_FAILED));
    await_live(0);
    EXPECT_EQ(cushim_habits_aborted(), 1);
}

IN_BOTH_MODES(what_is_made_in_the_primary_context_dies_with_that_alone)
{
    habits_link link;
    cushim_ref ref;
    CUcontext other = use_new_context(NULL);
    OK(cushim_habits_link_create_owned(&link, HABITS_OK, &ref));
    OK(cushim_cuCtxDestroy(other));
    EXPECT_EQ(handle_of(ref), link);
    EXPECT_EQ(release_after_reset(ref), CUSHIM_GONE);
}

IN_BOTH_MODES(a_graph_and_its_exec_keep_what_they_captured)
{
    habits_link link, uncaptured;
    CUstream stream;
    CUgraph graph;
    CUgraphExec exec;
    cushim_ref ref, uncaptured_ref, graph_ref, exec_ref;
    use_primary_context();
    OK(cushim_habits_link_create_owned(&link, HABITS_OK, &ref));
    OK(cushim_habits_link_create_owned(&uncaptured, HABITS_OK, &uncaptured_ref));
    OK(cushim_cuStreamCreate(&stream, 0));
    OK(cushim_habits_link_send(uncaptured, stream));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_habits_link_send(link, stream));
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &graph_ref));
    OK(cushim_cuGraphInstantiate_owned(&exec, graph, 0, &exec_ref));

    OK(cushim_release_later(ref));
    OK(cushim_release_later(graph_ref));
    OK(cushim_release_later(uncaptured_ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(cushim_habits_live(), 1);
    OK(cushim_release_later(exec_ref));
    await_live(0);
}

IN_BOTH_MODES(a_late_result_is_there_when_the_call_that_finishes_it_returns)
{
    habits_link link;
    cushim_ref ref;
    use_primary_context();
    OK(cushim_habits_link_split_owned(&link, 0, &ref));
    EXPECT(!link && !handle_of(ref));
    OK(cushim_habits_finish());
    EXPECT(link && handle_of(ref) == (uintptr_t)link);
    OK(cushim_habits_link_destroy(link));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

IN_BOTH_MODES(a_late_result_reaches_a_caller_that_only_watches_and_dies_with_its_context)
{
    habits_link link;
    cushim_ref ref;
    use_primary_context();
    OK(cushim_habits_link_split_owned(&link, 0, &ref));
    OK(cushim_flush(-1));
    OK(cushim_habits_finish_unseen());
    while (!__atomic_load_n(&link, __ATOMIC_ACQUIRE))
        sched_yield();
    EXPECT_EQ(handle_of(ref), link);
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_enter(ref, CUSHIM_HOLD_ONLY, &(cushim_scope){0}), CUSHIM_GONE);
}

IN_BOTH_MODES(a_late_result_whose_ref_was_released_is_destroyed_and_not_stored)
{
    habits_link link;
    cushim_ref ref;
    use_primary_context();
    OK(cushim_habits_link_split_owned(&link, 0, &ref));
    OK(cushim_release(ref));
    OK(cushim_habits_finish());
    OK(cushim_flush(-1));
    EXPECT(!link);
    EXPECT_EQ(cushim_habits_live(), 0);
}

IN_BOTH_MODES(nothing_waits_for_a_result_that_will_not_come)
{
    habits_link link;
    cushim_ref ref, context;
    CUcontext primary;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&primary, 0, &context));
    OK(cushim_cuCtxSetCurrent(primary));
    OK(cushim_habits_link_split_owned(&link, 1, &ref));
    OK(cushim_release(ref));
    OK(cushim_habits_finish());
    OK(cushim_release(context));
    OK(cushim_flush(-1));
    EXPECT_NE(RAW(cuCtxSynchronize)(), CUDA_SUCCESS);
}

IN_BOTH_MODES(memory_survives_a_reset_unless_the_driver_gives_it_a_context)
{
    void *memory;
    cushim_ref lasting, passing;
    use_primary_context();
    OK(cushim_habits_alloc_owned(&memory, 64, 0, &lasting));
    OK(cushim_habits_alloc_owned(&memory, 64, 1, &passing));
    EXPECT_EQ(release_after_reset(passing), CUSHIM_GONE);
    OK(cushim_release(lasting));
    EXPECT_EQ(cushim_habits_live(), 1);
}

IN_BOTH_MODES(a_destroy_that_selects_a_device_leaves_the_context_stack_as_it_was)
{
    void *memory;
    cushim_ref here, orphans[2];
    CUcontext gone = use_new_context(NULL), popped;
    for (size_t i = 0; i < LENGTH(orphans); i++)
        OK(cushim_habits_alloc_owned(&memory, 64, 0, &orphans[i]));
    OK(cushim_cuCtxDestroy(gone));
    OK(cushim_release(orphans[0]));
    EXPECT(!current_context());

    CUcontext own = use_new_context(NULL);
    OK(cushim_habits_alloc_owned(&memory, 64, 0, &here));
    OK(cushim_release(here));
    EXPECT_EQ(current_context(), own);
    OK(cushim_release(orphans[1]));
    OK(cushim_cuCtxPopCurrent(&popped));
    EXPECT(popped == own && !current_context());
}

IN_BOTH_MODES(a_registration_of_null_is_undone)
{
    cushim_ref ref;
    use_primary_context();
    OK(cushim_habits_register_owned(NULL, &ref));
    OK(cushim_release(ref));
    EXPECT_EQ(cushim_habits_live(), 0);
}

IN_BOTH_MODES(a_registration_is_undone_before_its_context_ends_whatever_holds_it)
{
    cushim_ref ref;
    cushim_scope scope;
    use_primary_context();
    OK(cushim_habits_register_owned("an address", &ref));
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);

    use_primary_context();
    OK(cushim_habits_register_owned("an address", &ref));
    OK(cushim_cuDevicePrimaryCtxReset_v1(0));
    EXPECT_EQ(cushim_habits_live(), 0);

    CUcontext context = use_new_context(NULL);
    OK(cushim_habits_register_owned("an address", &ref));
    OK(cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope));
    OK(cushim_release_later(ref));
    OK(cushim_cuCtxDestroy(context));
    cushim_leave(&scope);
    OK(cushim_flush(-1));
    EXPECT_EQ(cushim_habits_live(), 0);
}

IN_BOTH_MODES(a_registration_that_nobody_owns_is_left_alone)
{
    use_primary_context();
    OK(cushim_habits_register(NULL));
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_habits_live(), 1);
}

IN_BOTH_MODES(a_registration_is_left_alone_after_an_unseen_reset)
{
    cushim_ref ref;
    use_primary_context();
    OK(cushim_habits_register_owned("an address", &ref));
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    OK(cushim_cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_habits_live(), 1);
}
