/* What keeps objects alive: graphs, keeps, dependencies and queued work. */
#include "kinds.h"

#include <cushim_sim.h>

#include <semaphore.h>

static struct thing *allocate_all(size_t count)
{
    struct thing *things = scratch(count, sizeof *things);
    for (size_t i = 0; i < count; i++)
        memory_kind.create(&things[i], &things[i].ref);
    return things;
}

static void release_all(const struct thing *things, size_t count)
{
    for (size_t i = 0; i < count && !direct; i++)
        MUST(cushim_release_later(things[scattered(i, count)].ref));
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static struct thing *own_all(size_t count)
{
    struct thing *things = scratch(count, sizeof *things);
    for (size_t i = 0; i < count; i++)
        MUST(!(things[i].ref = cushim_own(NULL, do_nothing, NULL)));
    return things;
}

static void finish(void)
{
    MUST(!cushim_sim_wait_idle(-1));
    MUST(cushim_flush(-1));
    stop_clock();
}

static void own(size_t count, const void *unused)
{
    (void)unused;
    start_clock();
    release_all(own_all(count), count);
    finish();
}

enum pattern { ONE_USES_ALL, ALL_USE_ONE, EACH_USES_THE_LAST, EACH_USES_THE_NEXT };

static void depend(size_t count, const void *argument)
{
    enum pattern pattern = (enum pattern)(uintptr_t)argument;
    const struct thing *things = own_all(count);
    start_clock();
    for (size_t i = 1; i < count; i++) {
        cushim_ref earlier = things[pattern <= ALL_USE_ONE ? 0 : i - 1].ref;
        MUST(pattern == ONE_USES_ALL || pattern == EACH_USES_THE_NEXT
                 ? cushim_depend(earlier, things[i].ref)
                 : cushim_depend(things[i].ref, earlier));
    }
    release_all(things, count);
    finish();
}

static void wait_for_post(void *semaphore)
{
    sem_wait(semaphore);
}

static CUstream stalled_stream(sem_t *opener)
{
    CUstream stream = new_stream();
    MUST(sem_init(opener, 0, 0));
    DRIVER(cuLaunchHostFunc, stream, wait_for_post, opener);
    return stream;
}

static void keep(size_t count, const void *unused)
{
    (void)unused;
    static sem_t opener;
    const struct thing *things = own_all(count);
    CUstream stream = stalled_stream(&opener);
    start_clock();
    for (size_t i = 0; i < count; i++)
        MUST(cushim_keep(things[i].ref, stream));
    release_all(things, count);
    MUST(sem_post(&opener));
    finish();
    DRIVER(cuStreamDestroy, stream);
}

static void release_behind_work(size_t count, const void *unused)
{
    (void)unused;
    static sem_t opener;
    const struct thing *things = allocate_all(count);
    CUstream stream = stalled_stream(&opener);
    start_clock();
    for (size_t i = 0; i < count; i++) {
        DRIVER(cuMemsetD8Async, things[i].number, 0, 1, stream);
        MUST(cushim_release_later(things[i].ref));
    }
    MUST(sem_post(&opener));
    finish();
    DRIVER(cuStreamDestroy, stream);
}

static void work_on_foreign_streams(size_t count, const void *unused)
{
    (void)unused;
    const struct thing *things = allocate_all(count);
    CUstream *streams = scratch(count, sizeof(CUstream));
    for (size_t i = 0; i < count; i++)
        MUST(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    start_clock();
    for (size_t i = 0; i < count; i++)
        DRIVER(cuMemsetD8Async, things[i].number, 0, 1, streams[i]);
    release_all(things, count);
    finish();
    for (size_t i = 0; i < count; i++)
        MUST(cuStreamDestroy(streams[i]));
}

static CUgraph capture_fills(const struct thing *things, size_t count, CUstream stream)
{
    CUgraph graph;
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    for (size_t i = 0; i < count; i++)
        DRIVER(cuMemsetD8Async, things[i].number, 0, 1, stream);
    DRIVER(cuStreamEndCapture, stream, &graph);
    return graph;
}

static CUgraph build_fills(const struct thing *things, size_t count, CUstream stream)
{
    CUgraph graph;
    CUcontext context;
    DRIVER(cuStreamGetCtx, stream, &context);
    DRIVER(cuGraphCreate, &graph, 0);
    for (size_t i = 0; i < count; i++) {
        const CUDA_MEMSET_NODE_PARAMS fill = {
            .dst = things[i].number, .elementSize = 1, .width = 1, .height = 1};
        DRIVER(cuGraphAddMemsetNode, &(CUgraphNode){NULL}, graph, NULL, 0, &fill, context);
    }
    return graph;
}

struct recipe {
    CUgraph (*make)(const struct thing *things, size_t count, CUstream stream);
    bool one_graph_each;
};

static void keep_in_graphs(size_t count, const void *argument)
{
    const struct recipe *recipe = argument;
    size_t graph_count = recipe->one_graph_each ? count : 1;
    const struct thing *things = allocate_all(count);
    CUgraphExec *execs = scratch(graph_count, sizeof(CUgraphExec));
    CUstream stream = new_stream();
    start_clock();
    for (size_t i = 0; i < graph_count; i++) {
        CUgraph graph = recipe->make(&things[i], count / graph_count, stream), clone;
        DRIVER(cuGraphClone, &clone, graph);
        DRIVER(cuGraphInstantiateWithFlags, &execs[i], clone, 0);
        DRIVER(cuGraphDestroy, graph);
        DRIVER(cuGraphDestroy, clone);
    }
    release_all(things, count);
    for (size_t i = 0; i < graph_count; i++)
        DRIVER(cuGraphExecDestroy, execs[scattered(i, graph_count)]);
    finish();
    DRIVER(cuStreamDestroy, stream);
}

static void update_exec(size_t count, const void *unused)
{
    (void)unused;
    const struct thing *things = allocate_all(count);
    CUstream stream = new_stream();
    CUgraphExec exec = NULL;
    start_clock();
    for (size_t i = 0; i < count; i++) {
        CUgraph graph = capture_fills(&things[i], 1, stream);
        if (exec)
            DRIVER(cuGraphExecUpdate, exec, graph, &(CUgraphExecUpdateResultInfo){0});
        else
            DRIVER(cuGraphInstantiateWithFlags, &exec, graph, 0);
        DRIVER(cuGraphDestroy, graph);
    }
    release_all(things, count);
    DRIVER(cuGraphExecDestroy, exec);
    finish();
    DRIVER(cuStreamDestroy, stream);
}

static void allocate_under_pressure(size_t count, const void *unused)
{
    (void)unused;
    size_t total;
    DRIVER(cuDeviceTotalMem, &total, 0);
    const struct thing *bystander = allocate_all(1); /* so that two halves do not fit */
    start_clock();
    for (size_t i = 0; i < count; i++) {
        cushim_ref ref;
        MUST(cushim_cuMemAlloc_owned(&(CUdeviceptr){0}, total / 2, &ref));
        MUST(cushim_release_later(ref));
    }
    release_all(bystander, 1);
    finish();
}

static void make_graphs(size_t count)
{
    const struct thing *things = allocate_all(count);
    CUstream stream = new_stream();
    for (size_t i = 0; i < count; i++)
        capture_fills(&things[i], 1, stream);
    release_all(things, count);
}

static void make_dependencies(size_t count)
{
    const struct thing *things = own_all(2 * count);
    for (size_t i = 0; i < count; i++)
        MUST(cushim_depend(things[i].ref, things[count + i].ref));
}

void add_holds(void)
{
    static const struct recipe captured = {capture_fills, false}, built = {build_fills, false},
                               many = {capture_fills, true};
    enum { TRAITS = NO_DRIVER | FLUSHES };
    static const struct operation all[] = {
        {"hold: own and release", own, NULL, TRAITS, 0},
        {"hold: one depends on all", depend, (void *)ONE_USES_ALL, TRAITS, 0},
        {"hold: all depend on one", depend, (void *)ALL_USE_ONE, TRAITS, 0},
        {"hold: each depends on the last", depend, (void *)EACH_USES_THE_LAST, TRAITS, 0},
        {"hold: each depends on the next", depend, (void *)EACH_USES_THE_NEXT, TRAITS, 0},
        {"hold: keep behind work", keep, NULL, TRAITS, 0},
        {"hold: release behind work", release_behind_work, NULL, TRAITS, 0},
        {"hold: work on foreign streams", work_on_foreign_streams, NULL, TRAITS, 0},
        {"hold: operands of one capture", keep_in_graphs, &captured, TRAITS, 0},
        {"hold: operands of one built graph", keep_in_graphs, &built, TRAITS, 0},
        {"hold: a graph for each operand", keep_in_graphs, &many, TRAITS, 0},
        {"hold: update an exec", update_exec, NULL, TRAITS, 0},
        {"hold: allocate under pressure", allocate_under_pressure, NULL, TRAITS, 0},
    };
    for (size_t i = 0; i < LENGTH(all); i++)
        add_operation(all[i]);
    add_population((struct population){"graphs that keep memory", make_graphs, 1000, 0});
    add_population((struct population){"dependencies", make_dependencies, 2000, 0});
}
