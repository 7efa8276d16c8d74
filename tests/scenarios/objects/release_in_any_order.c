/* A collector finalizes parents and children in no particular order. */
#include "families.h"

static bool has_unreleased_child(const struct family *family, int parent, unsigned released)
{
    for (int i = 0; i < family->size; i++)
        if (family->members[i].parent == parent && !(released >> i & 1))
            return true;
    return false;
}

/* `order` numbers a permutation. */
static void release_in_order(const struct family *family, int order,
                             cushim_status (*release)(cushim_ref))
{
    unsigned released = 0;
    for (int left = family->size; left; order /= left--) {
        int next = 0;
        for (int skip = order % left; released >> next & 1 || skip--;)
            next++;
        EXPECT_EQ(release(family->members[next].ref), CUSHIM_OK);
        EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
        released |= 1U << next;

        uint64_t kept = 0;
        for (int i = 0; i < family->size; i++) {
            if (!(released >> i & 1) || has_unreleased_child(family, i, released)) {
                expect_live(family, i);
                kept++;
            }
        }
        if (count().objects != kept)
            FAIL("%s: %d objects are recorded after members 0x%x went, not %d", family->name,
                 (int)count().objects, released, (int)kept);
    }
}

static int factorial(int number)
{
    return number > 1 ? number * factorial(number - 1) : 1;
}

TEST(every_family_in_every_order)
{
    use_primary_context();
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        for (int order = 0, orders = 1; order < orders; order++) {
            struct family family = make_family(i);
            orders = factorial(family.size);
            release_in_order(&family, order, order % 5 ? cushim_release : cushim_release_later);
            expect_nothing_left();
        }
    }
}

static void expect_context_waits_for_children(cushim_ref context)
{
    cushim_scope scope;
    struct family families[FAMILY_COUNT];
    cushim_ref last;
    EXPECT_EQ(cushim_enter(context, 0, &scope), CUSHIM_OK);
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        families[i] = make_family(i);
    allocate(256, &last);
    allocate(256, NULL); /* nobody owns it, so it holds nothing back */
    cushim_leave(&scope);

    EXPECT_EQ(cushim_release(context), CUSHIM_OK);
    EXPECT_EQ(cushim_enter(context, 0, &scope), CUSHIM_GONE);
    for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
        for (int i = 0; i < family->size; i++)
            EXPECT_EQ(cushim_release(family->members[i].ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);

    EXPECT_EQ(cushim_enter(last, 0, &scope), CUSHIM_OK);
    OK(cushim_cuMemsetD8(scope.handle, 1, 256));
    cushim_leave(&scope);
    EXPECT_EQ(cushim_release(last), CUSHIM_OK);
    expect_nothing_left();
}

TEST(a_created_context_goes_after_its_children)
{
    cushim_ref ref;
    OK(cushim_cuInit(0));
    create_context(&ref);
    expect_context_waits_for_children(ref);
}

TEST(the_primary_context_goes_after_its_children)
{
    CUcontext primary;
    cushim_ref ref;
    unsigned flags;
    int active;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&primary, 0, &ref));
    expect_context_waits_for_children(ref);
    OK(cushim_cuDevicePrimaryCtxGetState(0, &flags, &active));
    EXPECT(!active);
}
