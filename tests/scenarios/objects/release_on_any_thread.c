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
        ck_cu(cushim_cuCtxSynchronize());
        expect_freed(&family);
    }
}

START_TEST(with_no_context)
{
    use_primary_context();
    release_every_kind_with(NULL);
    expect_nothing_left();
}
END_TEST

START_TEST(with_its_own_context)
{
    release_every_kind_with(use_primary_context());
    expect_nothing_left();
}
END_TEST

/* Texture and surface handles are small numbers that each context counts up by itself. */
START_TEST(with_another_context_whose_handles_are_the_same)
{
    use_primary_context();
    CUcontext other = create_context(NULL);
    struct family bystanders[FAMILY_COUNT];
    ck_cu(cushim_cuCtxPushCurrent(other));
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        bystanders[i] = make_family(i);
    ck_cu(cushim_cuCtxPopCurrent(&other));
    uint64_t objects = count().objects;

    release_every_kind_with(other);

    EXPECT_EQ(count().objects, objects);
    ck_cu(cushim_cuCtxPushCurrent(other));
    for (struct family *family = bystanders; family < bystanders + FAMILY_COUNT; family++) {
        for (int member = family->size; member--;) {
            expect_live(family, member);
            EXPECT_EQ(cushim_release(family->members[member].ref), CUSHIM_OK);
        }
    }
    ck_cu(cushim_cuCtxDestroy(other));
    expect_nothing_left();
}
END_TEST

START_TEST(a_context_is_released_elsewhere)
{
    CUcontext primary = use_primary_context();
    cushim_ref ref;
    create_context(&ref);
    EXPECT_EQ(release_elsewhere(ref, primary), CUSHIM_OK);
    create_context(&ref);
    EXPECT_EQ(release_elsewhere(ref, NULL), CUSHIM_OK);
    expect_nothing_left();
}
END_TEST

int main(void)
{
    return RUN_TESTS(with_no_context, with_its_own_context,
                     with_another_context_whose_handles_are_the_same,
                     a_context_is_released_elsewhere);
}
