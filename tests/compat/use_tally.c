/* A binding's use of the tally shims. It runs with the frozen shims, and with fresh ones from the
 * frozen spec. */
#include "testing.h"

#include <cushim_tally.h>

struct heard {
    int total, drops;
};

static void listen(void *data, int total)
{
    ((struct heard *)data)->total = total;
}

static void drop(void *data)
{
    ((struct heard *)data)->drops++;
}

static int live_tallies(void)
{
    int count = -1;
    EXPECT_EQ(cushim_tally_live(&count), TALLY_OK);
    return count;
}

TEST(functions_load_lazily)
{
    EXPECT_EQ(live_tallies(), 0);
    EXPECT(cushim_tally_has("tally_add"));
    EXPECT(!cushim_tally_has("tally_future"));
    EXPECT_EQ(cushim_tally_future(), TALLY_ABSENT);
    EXPECT_CONTAINS(cushim_last_error(), "tally_future");
}

TEST(a_scope_puts_off_the_destroy)
{
    tally_handle tally;
    cushim_ref ref;
    cushim_scope scope;
    EXPECT_EQ(cushim_tally_create_owned(&tally, &ref), TALLY_OK);
    EXPECT_EQ(cushim_enter(ref, 0, &scope), CUSHIM_OK);
    EXPECT_EQ(scope.handle, (uintptr_t)tally);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(live_tallies(), 1);
    cushim_leave(&scope);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(live_tallies(), 0);
}

TEST(a_queued_closure_is_called_and_dropped_with_its_owner)
{
    tally_handle tally;
    cushim_ref ref;
    struct heard heard = {0};
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    EXPECT_EQ(cushim_tally_create_owned(&tally, &ref), TALLY_OK);
    EXPECT_EQ(cushim_tally_listen_closure(tally, listen, &heard, client, drop, NULL), 0);
    EXPECT_EQ(cushim_tally_add(tally, 42), TALLY_OK);
    EXPECT_EQ(heard.total, 0);
    EXPECT_EQ(cushim_client_dispatch(client, 0), 1);
    EXPECT_EQ(heard.total, 42);

    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(cushim_client_dispatch(client, 0), 1);
    EXPECT_EQ(heard.drops, 1);
}
