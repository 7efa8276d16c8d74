/* A finalizer runs wherever the collector happens to be. */
#include "families.h"

static void release_every_kind_with(CUcontext context)
{
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        struct family family = make_family(i);
        for (int member = family.size; member--;) {
            EXPECT_EQ(release_elsewhere(family.members[member].ref, context), CUSHIM_OK);
            EXPECT_EQ(cushim_release(family.members[member].ref), CUSHIM_GONE);
        }
        EXPECT_EQ(cushim_flush(-1), CUSHIM_OK); /* a link state comes back to this thread */
        OK(cushim_cuCtxSynchronize());
        expect_freed(&family);
    }
}

TEST(with_no_context)
{
    use_primary_context();
    release_every_kind_with(NULL);
    expect_nothing_left();
}

TEST(with_its_own_context)
{
    release_every_kind_with(use_primary_context());
    expect_nothing_left();
}

/* Texture and surface handles are small numbers that each context counts up by itself. */
TEST(with_another_context_whose_handles_are_the_same)
{
    use_primary_context();
    CUcontext other = create_context(NULL);
    struct family bystanders[FAMILY_COUNT];
    OK(cushim_cuCtxPushCurrent(other));
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        bystanders[i] = make_family(i);
    OK(cushim_cuCtxPopCurrent(&other));
    uint64_t objects = count().objects;

    release_every_kind_with(other);

    EXPECT_EQ(count().objects, objects);
    OK(cushim_cuCtxPushCurrent(other));
    for (struct family *family = bystanders; family < bystanders + FAMILY_COUNT; family++) {
        for (int member = family->size; member--;) {
            expect_live(family, member);
            EXPECT_EQ(cushim_release(family->members[member].ref), CUSHIM_OK);
        }
    }
    OK(cushim_cuCtxDestroy(other));
    expect_nothing_left();
}

TEST(a_context_is_released_elsewhere)
{
    CUcontext primary = use_primary_context();
    cushim_ref ref;
    create_context(&ref);
    EXPECT_EQ(release_elsewhere(ref, primary), CUSHIM_OK);
    create_context(&ref);
    EXPECT_EQ(release_elsewhere(ref, NULL), CUSHIM_OK);
    expect_nothing_left();
}
