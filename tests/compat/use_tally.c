/* A binding's use of the tally shims. It runs with the frozen shims, and with fresh ones from the
 * frozen spec. */
#include "harness.h"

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
    ck_assert_int_eq(cushim_tally_live(&count), TALLY_OK);
    return count;
}

START_TEST(functions_load_lazily)
{
    ck_assert_int_eq(live_tallies(), 0);
    ck_assert(cushim_tally_has("tally_add"));
    ck_assert(!cushim_tally_has("tally_future"));
    ck_assert_int_eq(cushim_tally_future(), TALLY_ABSENT);
    assert_contains(cushim_last_error(), "tally_future");
}
END_TEST

START_TEST(a_scope_puts_off_the_destroy)
{
    tally_handle tally;
    cushim_ref ref;
    cushim_scope scope;
    ck_assert_int_eq(cushim_tally_create_owned(&tally, &ref), TALLY_OK);
    ck_assert_int_eq(cushim_enter(ref, 0, &scope), CUSHIM_OK);
    ck_assert_uint_eq(scope.handle, (uintptr_t)tally);
    ck_assert_int_eq(cushim_release(ref), CUSHIM_OK);
    ck_assert_int_eq(live_tallies(), 1);
    cushim_leave(&scope);
    ck_assert_int_eq(cushim_flush(-1), CUSHIM_OK);
    ck_assert_int_eq(live_tallies(), 0);
}
END_TEST

START_TEST(a_queued_closure_is_called_and_dropped_with_its_owner)
{
    tally_handle tally;
    cushim_ref ref;
    struct heard heard = {0};
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    ck_assert_int_eq(cushim_tally_create_owned(&tally, &ref), TALLY_OK);
    ck_assert_int_eq(cushim_tally_listen_closure(tally, listen, &heard, client, drop, NULL), 0);
    ck_assert_int_eq(cushim_tally_add(tally, 42), TALLY_OK);
    ck_assert_int_eq(heard.total, 0);
    ck_assert_int_eq(cushim_client_dispatch(client, 0), 1);
    ck_assert_int_eq(heard.total, 42);

    ck_assert_int_eq(cushim_release(ref), CUSHIM_OK);
    ck_assert_int_eq(cushim_client_dispatch(client, 0), 1);
    ck_assert_int_eq(heard.drops, 1);
}
END_TEST

int main(void)
{
    const TTest *tests[] = {functions_load_lazily, a_scope_puts_off_the_destroy,
                            a_queued_closure_is_called_and_dropped_with_its_owner, NULL};
    return run_tests("tally", tests);
}
