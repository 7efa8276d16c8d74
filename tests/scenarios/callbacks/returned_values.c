/* A callback that returns a value must run on the thread that waits for it. */
#include "fixture.h"

#include <cushim_shim.h>
#include <string.h>

static struct probe sizer;

static size_t shared_bytes_for(int block_size)
{
    probe_call(&sizer);
    return (size_t)block_size;
}

TEST(one_without_user_data_passes_straight_through)
{
    int grid = 0, block = 0;
    CUfunction kernel = test_kernel("fill");
    OK(cushim_cuOccupancyMaxPotentialBlockSize(&grid, &block, kernel, shared_bytes_for, 0, 0));
    int calls = sizer.calls;
    EXPECT(calls > 0 && block > 0 && is_this_thread(sizer.caller));
    OK(cushim_cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &block, kernel, shared_bytes_for, 0,
                                                        0, CU_OCCUPANCY_DEFAULT));
    EXPECT(sizer.calls > calls);
}

/* cuda.h has none with user data, so the rest of this file plays a generated shim. */
enum { INVALID = 7, ANSWER = 42 };

static int answer(void *probe)
{
    probe_call(probe);
    return ANSWER;
}

static void invoke(cushim_fn function, void *data, void *result)
{
    *(int *)result = ((int (*)(void *))function)(data);
}

static cushim_library library = {
    .interface = CUSHIM_INTERFACE, .name = "oracle", .codes.invalid = INVALID};
static const cushim_callback callback = {
    .invoke = invoke, .arguments_size = sizeof(int), .returns_value = true};
static cushim_site site = {
    .library = &library, .call = "ask", .callback = &callback, .lifetime = CUSHIM_LIFETIME_MANUAL};

/* Returns the token, or NULL. */
static void *set_oracle(struct probe *probe)
{
    cushim_closure closure = {.site = &site,
                              .function = (cushim_fn)answer,
                              .data = probe,
                              .client = probe->client,
                              .drop = probe_drop,
                              .ref = &probe->ref};
    if (!cushim_closure_begin(&closure))
        return NULL;
    cushim_closure_end(&closure, library.codes.ok);
    return closure.token;
}

static int ask(void *token)
{
    int result = 0;
    cushim_closure_call(token, &result, NULL, 0);
    return result;
}

TEST(a_direct_client_answers_until_it_is_closed)
{
    struct probe probe = {.client = open_client(CUSHIM_DIRECT)};
    void *token = set_oracle(&probe);
    EXPECT_EQ(ask(token), ANSWER);
    OK(cushim_client_close(probe.client, 0));
    EXPECT_EQ(ask(token), 0);
    EXPECT_EQ(probe.drops, 1);
}

TEST(a_queued_client_is_refused)
{
    struct probe probe = {.client = open_client(CUSHIM_QUEUED), .ref = 1};
    EXPECT(!set_oracle(&probe));
    EXPECT_EQ(cushim_last_library_status(), INVALID);
    EXPECT(strstr(cushim_last_error(), "direct client"));
    EXPECT(probe.drops == 1 && probe.ref == 0);
}
