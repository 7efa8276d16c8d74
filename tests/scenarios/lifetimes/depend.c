/* cushim_depend: what is used is destroyed only after its user. */
#include "graph_fixture.h"

static struct buffer user;

BEFORE_EACH
{
    set_scene();
    user = new_buffer();
}

static void expect_cycle(cushim_ref from, cushim_ref to)
{
    EXPECT_EQ(cushim_depend(from, to), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "cycle");
}

TEST(it_waits_for_its_user_however_that_ends, .repeat = 4)
{
    OK(cushim_depend(user.ref, scene.buffer.ref));
    OK(cushim_depend(user.ref, scene.buffer.ref));
    OK(cushim_release(scene.buffer.ref));
    if (_i == 3)
        OK(cushim_disown(user.ref));
    expect_kept(&scene.buffer);
    if (_i < 2)
        OK(_i ? cushim_release(user.ref) : cushim_release_later(user.ref));
    else
        OK(cushim_cuMemFree(user.at));
    OK(cushim_flush(-1));
    EXPECT_EQ(memory_identity(scene.buffer.at), 0);
}

TEST(the_end_of_the_user_does_not_release_it)
{
    OK(cushim_depend(user.ref, scene.buffer.ref));
    OK(cushim_release(user.ref));
    expect_kept(&scene.buffer);
    OK(cushim_release(scene.buffer.ref));
    EXPECT_EQ(memory_identity(scene.buffer.at), 0);
}

TEST(it_waits_for_the_last_of_its_users)
{
    struct buffer other = new_buffer();
    OK(cushim_depend(user.ref, scene.buffer.ref));
    OK(cushim_depend(other.ref, scene.buffer.ref));
    OK(cushim_release(scene.buffer.ref));
    OK(cushim_release(user.ref));
    expect_kept(&scene.buffer);
    OK(cushim_release(other.ref));
    expect_freed(&scene.buffer);
}

TEST(a_user_may_die_with_its_context)
{
    cushim_ref stream;
    CUcontext context = create_context(NULL);
    OK(cushim_cuCtxSetCurrent(context));
    create_stream(&stream);
    OK(cushim_cuCtxSetCurrent(scene.context));
    OK(cushim_depend(stream, scene.buffer.ref));
    release_in_vain(scene.buffer.ref);
    OK(cushim_cuCtxDestroy(context));
    expect_freed(&scene.buffer);
}

TEST(a_graph_that_keeps_the_user_keeps_what_that_uses)
{
    OK(cushim_depend(user.ref, scene.buffer.ref));
    CUgraph graph = captured_fill(user.at);
    OK(cushim_release_later(user.ref));
    expect_graph_keeps_buffer(graph);
}

TEST(what_a_graph_depends_on_lasts_as_long_as_what_is_made_from_it, .repeat = 2)
{
    CUgraph graph, parent = new_graph();
    cushim_ref ref;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &ref));
    add_fill(graph, scene.spare);
    OK(cushim_depend(ref, scene.buffer.ref));
    if (_i)
        OK(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, parent, NULL, 0, graph));
    CUgraphExec exec = instantiate(_i ? parent : graph);
    OK(cushim_cuGraphDestroy(parent));
    OK(cushim_release(ref));
    expect_exec_keeps_buffer(exec);
}

TEST(a_plain_destroy_does_not_wait)
{
    OK(cushim_depend(user.ref, scene.buffer.ref));
    OK(cushim_cuMemFree(scene.buffer.at));
    EXPECT_EQ(memory_identity(scene.buffer.at), 0);
    struct buffer successor = new_buffer();
    OK(cushim_release(user.ref));
    expect_kept(&successor);
}

TEST(a_cycle_is_refused_and_holds_nothing)
{
    struct buffer middle = new_buffer();
    expect_cycle(user.ref, user.ref);
    OK(cushim_depend(user.ref, middle.ref));
    OK(cushim_depend(middle.ref, scene.buffer.ref));
    expect_cycle(scene.buffer.ref, user.ref);
    OK(cushim_depend(user.ref, scene.buffer.ref));
    OK(cushim_release(scene.buffer.ref));
    OK(cushim_release(middle.ref));
    OK(cushim_release(user.ref));
    expect_freed(&scene.buffer);
}

TEST(so_is_one_through_a_graph)
{
    CUgraph graph;
    cushim_ref ref;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &ref));
    add_fill(graph, user.at);
    expect_cycle(user.ref, ref);
}

TEST(so_is_one_through_a_context)
{
    cushim_ref context, stream;
    OK(cushim_cuCtxSetCurrent(create_context(&context)));
    create_stream(&stream);
    expect_cycle(context, stream);
    OK(cushim_depend(stream, context));
}

TEST(a_ref_that_is_gone_is_refused)
{
    OK(cushim_release(user.ref));
    EXPECT_EQ(cushim_depend(user.ref, scene.buffer.ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_depend(scene.buffer.ref, user.ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_depend(scene.buffer.ref, 0), CUSHIM_GONE);
    OK(cushim_release(scene.buffer.ref));
    EXPECT_EQ(memory_identity(scene.buffer.at), 0);
}

enum { LINKS = 20000 };
static atomic_int dropped;

static void drop_in_order(void *number)
{
    EXPECT_EQ(dropped++, number);
}

TEST(a_long_chain_ends_in_order_within_one_flush)
{
    cushim_ref first = cushim_own(NULL, drop_in_order, NULL), last = first;
    for (uintptr_t i = 1; i < LINKS; i++) {
        cushim_ref next = cushim_own(NULL, drop_in_order, (void *)i);
        OK(cushim_depend(last, next));
        if (last != first)
            OK(cushim_release(last));
        last = next;
    }
    OK(cushim_release(last));
    EXPECT_EQ(dropped, 0);
    OK(cushim_release(first));
    OK(cushim_flush(-1));
    EXPECT_EQ(dropped, LINKS);
}

static pthread_barrier_t start;

static void *tie(void *pair)
{
    const cushim_ref *refs = pair;
    pthread_barrier_wait(&start);
    return (void *)(uintptr_t)(cushim_depend(refs[0], refs[1]) == CUSHIM_OK);
}

TEST(two_threads_cannot_close_a_cycle_together)
{
    enum { ROUNDS = 200 };
    OK(pthread_barrier_init(&start, NULL, 2));
    for (int i = 0; i < ROUNDS; i++) {
        cushim_ref a = cushim_own(NULL, count_up, &dropped);
        cushim_ref b = cushim_own(NULL, count_up, &dropped);
        cushim_ref refs[] = {a, b, a};
        pthread_t thread = start_thread(tie, refs);
        void *tied = tie(refs + 1);
        EXPECT_NE(join_thread(thread), tied);
        OK(cushim_release(a));
        OK(cushim_release(b));
    }
    AWAIT(dropped, 2 * ROUNDS);
}
