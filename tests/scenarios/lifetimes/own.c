/* cushim_own: a ref for a binding's own data, which is dropped once nothing holds it. */
#include "graph_fixture.h"

static atomic_int drops;

static cushim_ref own(cushim_client *client)
{
    cushim_ref ref = cushim_own(client, count_up, &drops);
    EXPECT_NE(ref, 0);
    return ref;
}

static void expect_drops(int expected)
{
    OK(cushim_flush(-1));
    settle();
    EXPECT_EQ(drops, expected);
}

TEST(it_is_dropped_once_and_needs_no_driver, .repeat = 2)
{
    cushim_ref ref = own(NULL);
    EXPECT_EQ(count().objects, 0);
    OK(_i ? cushim_release(ref) : cushim_release_later(ref));
    EXPECT(!_i || drops == 1);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    expect_drops(1);
    EXPECT_EQ(count().closures, 0);
}

static void use_much_stack(void *counter)
{
    enum { PAGE = 4096, NEEDED = 512 * 1024 }; /* a thread of musl's has a quarter of that */
    volatile char room[NEEDED];
    for (size_t at = NEEDED; at > 0; at -= PAGE)
        room[at - 1] = 1;
    if (room[NEEDED - 1])
        count_up(counter);
}

TEST(a_drop_on_the_worker_has_the_stack_for_an_interpreter)
{
    OK(cushim_release_later(cushim_own(NULL, use_much_stack, &drops)));
    settle(); /* a flush might run it on this thread */
    expect_drops(1);
}

TEST(it_need_have_no_drop)
{
    OK(cushim_release(cushim_own(NULL, NULL, NULL)));
    EXPECT_EQ(count().closures, 0);
}

TEST(what_is_disowned_is_never_dropped)
{
    OK(cushim_disown(own(NULL)));
    expect_drops(0);
    EXPECT_EQ(count().closures, 0);
}

TEST(a_queued_client_drops_it_when_it_dispatches)
{
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    OK(cushim_release(own(client)));
    expect_drops(0);
    EXPECT_EQ(cushim_client_dispatch(client, -1), 1);
    EXPECT_EQ(drops, 1);
}

TEST(a_client_that_closes_drops_it_and_takes_no_more)
{
    cushim_client *client = cushim_client_open(CUSHIM_DIRECT);
    cushim_ref ref = own(client);
    OK(cushim_client_close(client, -1));
    EXPECT_EQ(drops, 1);
    cushim_release(ref);
    EXPECT_EQ(cushim_own(client, count_up, &drops), 0);
    EXPECT_CONTAINS(cushim_last_error(), "closed");
    expect_drops(1);
}

/* A caller that hears of success frees the data itself. */
TEST(what_a_close_has_dropped_cannot_be_disowned, .repeat = 2)
{
    cushim_client *client = cushim_client_open(_i ? CUSHIM_QUEUED : CUSHIM_DIRECT);
    cushim_ref ref = own(client);
    OK(cushim_client_close(client, -1));
    EXPECT_EQ(cushim_disown(ref), CUSHIM_GONE);
    expect_drops(1);
    EXPECT_EQ(count().objects, 0);
}

TEST(a_scope_holds_it)
{
    cushim_scope scope;
    cushim_ref ref = own(NULL);
    OK(cushim_enter(ref, 0, &scope));
    OK(cushim_release(ref));
    expect_drops(0);
    cushim_leave(&scope);
    expect_drops(1);
}

TEST(it_tells_when_registered_memory_may_be_freed)
{
    static _Alignas(4096) char pages[8192];
    cushim_ref registration, data = own(NULL);
    set_scene();
    OK(cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &registration));
    OK(cushim_depend(registration, data));
    begin_capture();
    OK(cushim_cuMemcpyHtoDAsync(scene.spare, pages + 8, 8, scene.stream));
    CUgraph graph = end_capture();
    OK(cushim_release_later(data));
    OK(cushim_release_later(registration));
    expect_drops(0);
    OK(cushim_cuGraphDestroy(graph));
    AWAIT(drops, 1);
    EXPECT_NE(RAW(cuMemHostUnregister)(pages), CUDA_SUCCESS);
}

TEST(behind_memory_that_could_not_be_released_it_is_never_dropped)
{
    need_simulator("makes a call fail");
    static _Alignas(4096) char pages[8192];
    cushim_ref registration, data = own(NULL);
    set_scene();
    OK(cushim_cuMemHostRegister_owned(pages, sizeof pages, 0, &registration));
    OK(cushim_depend(registration, data));
    allow_in_log(CUDA_ERROR_UNKNOWN);
    sim->fail("cuMemHostUnregister", 1, CUDA_ERROR_UNKNOWN);
    OK(cushim_release_later(data));
    OK(cushim_release_later(registration));
    EXPECT_EQ(cushim_flush(-1), CUSHIM_FAILED);
    expect_drops(0);
    OK(RAW(cuMemHostUnregister)(pages));
}

TEST(kept_under_capture_it_lasts_as_long_as_the_exec)
{
    cushim_ref ref = own(NULL);
    set_scene();
    begin_capture();
    OK(cushim_cuMemsetD32Async(scene.spare, MARK, 1, scene.stream));
    OK(cushim_keep(ref, scene.stream));
    OK(cushim_release(ref));
    CUgraph graph = end_capture();
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    run(exec);
    expect_drops(0);
    OK(cushim_cuGraphExecDestroy(exec));
    AWAIT(drops, 1);
}

TEST(what_it_depends_on_outlasts_a_drop_that_is_queued)
{
    set_scene();
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    cushim_ref ref = own(client);
    OK(cushim_depend(ref, scene.buffer.ref));
    OK(cushim_release(scene.buffer.ref));
    OK(cushim_release(ref));
    expect_kept(&scene.buffer);
    EXPECT_EQ(cushim_client_dispatch(client, -1), 1);
    expect_freed(&scene.buffer);
}

static void look_at_buffer(void *unused)
{
    (void)unused;
    settle();
    EXPECT_EQ(memory_identity(scene.buffer.at), scene.buffer.identity);
    drops++;
}

TEST(and_one_that_is_running)
{
    set_scene();
    cushim_ref ref = cushim_own(NULL, look_at_buffer, NULL);
    OK(cushim_depend(ref, scene.buffer.ref));
    OK(cushim_release(scene.buffer.ref));
    OK(cushim_release(ref));
    EXPECT_EQ(drops, 1);
    expect_freed(&scene.buffer);
}
