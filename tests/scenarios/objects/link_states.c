/* A link state that another thread destroys crashes its creator's next link. */
#include "fixture.h"

static void *make_link(void *ref)
{
    CUlinkState link;
    use_primary_context();
    OK(cushim_cuLinkCreate_owned(0, NULL, NULL, &link, ref));
    return NULL;
}

TEST(one_released_elsewhere_is_destroyed_by_its_creators_next_link)
{
    for (int round = 0; round < 5; round++) {
        cushim_ref ref;
        make_link(&ref);
        EXPECT_EQ(count().objects, 1);
        EXPECT_EQ(release_elsewhere(ref, NULL), CUSHIM_OK);
        EXPECT_EQ(count().objects, 1);
    }
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().objects, 0);
}

TEST(one_whose_creator_has_ended_is_destroyed_anywhere)
{
    for (int round = 0; round < 5; round++) {
        cushim_ref theirs, ours;
        pthread_t thread = start_thread(make_link, &theirs);
        join_thread(thread);
        EXPECT_EQ(cushim_release(theirs), CUSHIM_OK);
        EXPECT_EQ(count().objects, 0);
        make_link(&ours);
        EXPECT_EQ(cushim_release(ours), CUSHIM_OK);
    }
}

static void *make_link_and_release_it_elsewhere(void *ref)
{
    make_link(ref);
    EXPECT_EQ(release_elsewhere(*(cushim_ref *)ref, NULL), CUSHIM_OK);
    return NULL;
}

TEST(one_that_waits_for_its_creator_goes_when_that_ends)
{
    cushim_ref ref;
    pthread_t thread = start_thread(make_link_and_release_it_elsewhere, &ref);
    join_thread(thread);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(count().objects, 0);
}
