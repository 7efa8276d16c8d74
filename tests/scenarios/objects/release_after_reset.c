/* After a reset the driver hands the same addresses out again, so a late free of the old object
 * would free the new one, and a late destroy of a stream would crash. */
#include "families.h"

enum { SIZE = 1 << 20 };

static void release_last_count(void)
{
    CUcontext primary;
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    OK(RAW(cuDevicePrimaryCtxRetain)(&primary, 0));
}

static void expect_successor_survives(void (*reset)(void), bool successor_is_seen)
{
    cushim_ref old, stream;
    use_primary_context();
    CUdeviceptr address = allocate(SIZE, &old), successor;
    create_stream(&stream);
    reset();

    OK(successor_is_seen ? cushim_cuMemAlloc(&successor, SIZE) : RAW(cuMemAlloc)(&successor, SIZE));
    EXPECT_EQ(successor, address);
    uint64_t before = memory_identity(successor);
    EXPECT(before != 0);
    EXPECT_EQ(cushim_release(old), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(stream), CUSHIM_GONE);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);

    EXPECT_EQ(memory_identity(successor), before);
    EXPECT_EQ(count().allocations, successor_is_seen);
    OK(cushim_cuMemsetD8(successor, 1, SIZE));
    OK(cushim_cuMemFree(successor));
    expect_nothing_left();
}

TEST(after_an_explicit_reset)
{
    expect_successor_survives(reset_primary, true);
}

TEST(after_the_last_release_of_the_primary_context)
{
    expect_successor_survives(release_last_count, false);
}

TEST(after_an_unseen_reset_and_a_seen_allocation)
{
    expect_successor_survives(reset_primary_unseen, true);
}

TEST(after_an_unseen_reset_and_an_unseen_allocation)
{
    expect_successor_survives(reset_primary_unseen, false);
}

TEST(a_release_that_is_not_the_last_ends_nothing)
{
    CUcontext primary = use_primary_context();
    cushim_ref ref;
    CUdeviceptr memory = allocate(SIZE, &ref);
    OK(cushim_cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT(memory_identity(memory) != 0);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(memory_identity(memory), 0);
    expect_nothing_left();
}

TEST(a_reset_leaves_other_contexts_alone)
{
    use_primary_context();
    cushim_ref context, ref;
    cushim_scope scope;
    create_context(&context);
    EXPECT_EQ(cushim_enter(context, 0, &scope), CUSHIM_OK);
    allocate(SIZE, &ref);
    cushim_leave(&scope);
    reset_primary();
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(context), CUSHIM_OK);
    expect_nothing_left();
}

/* The hold is the only thing that keeps the destroy back until the reset is over. */
TEST(a_release_that_was_put_off_past_the_reset_frees_nothing)
{
    use_primary_context();
    cushim_ref ref;
    cushim_scope scope;
    CUdeviceptr address = allocate(SIZE, &ref), successor;
    EXPECT_EQ(cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope), CUSHIM_OK);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    reset_primary_unseen();
    OK(RAW(cuMemAlloc)(&successor, SIZE));
    EXPECT_EQ(successor, address);
    cushim_leave(&scope);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    OK(RAW(cuMemFree)(successor));
    expect_nothing_left();
}

static void expect_fates(void (*end_context)(void))
{
    struct family families[FAMILY_COUNT];
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        families[i] = make_family(i);
    end_context();
    for (struct family *family = families; family < families + FAMILY_COUNT; family++) {
        for (int i = family->size; i--;) {
            const struct member *member = &family->members[i];
            cushim_status status = cushim_release(member->ref);
            if (status != (dies_with_context(member) ? CUSHIM_GONE : CUSHIM_OK))
                FAIL("%s: member %d gave %d: %s", family->name, i, status, cushim_last_error());
        }
    }
    expect_nothing_left();
}

static void destroy_current(void)
{
    OK(cushim_cuCtxDestroy(current_context()));
}

/* A process to each, since a second reset of these objects can crash the driver. */
TEST(every_kind_meets_its_fate, .repeat = 3)
{
    static void (*const endings[])(void) = {reset_primary, reset_primary_unseen, destroy_current};
    use_primary_context();
    if (endings[_i] == destroy_current)
        OK(cushim_cuCtxPushCurrent(create_context(NULL)));
    expect_fates(endings[_i]);
}
