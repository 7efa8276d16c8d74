/* Creating objects, each way of ending them, and asking about them. */
#include "kinds.h"

#include <cushim_sim.h>

#include <stdio.h>

static struct thing *create_all(size_t count, const struct kind *kind, bool owned)
{
    struct thing *things = scratch(count, sizeof *things);
    for (size_t i = 0; i < count; i++)
        kind->create(&things[i], owned ? &things[i].ref : NULL);
    return things;
}

/* `end_ref` may be NULL. Without cushim, each way comes down to the plain destroy. */
static void end_all(struct thing *things, size_t count, const struct kind *kind,
                    cushim_status (*end_ref)(cushim_ref))
{
    for (size_t i = 0; i < count; i++) {
        const struct thing *thing = &things[scattered(i, count)];
        if (end_ref && !direct)
            MUST(end_ref(thing->ref));
        else
            kind->destroy(thing);
    }
}

static void destroy_plainly(size_t count, const void *kind)
{
    start_clock();
    end_all(create_all(count, kind, false), count, kind, NULL);
    stop_clock();
}

static void release(size_t count, const void *kind)
{
    start_clock();
    end_all(create_all(count, kind, true), count, kind, cushim_release);
    stop_clock();
}

static void release_later(size_t count, const void *kind)
{
    start_clock();
    end_all(create_all(count, kind, true), count, kind, cushim_release_later);
    MUST(cushim_flush(-1));
    stop_clock();
}

/* Half are disowned, and the plain destroy ends the refs of the rest. */
static void disown(size_t count, const void *kind)
{
    start_clock();
    struct thing *things = create_all(count, kind, true);
    for (size_t i = 0; i < count / 2 && !direct; i++)
        MUST(cushim_disown(things[scattered(i, count)].ref));
    end_all(things, count, kind, NULL);
    stop_clock();
}

static void end_with_context(size_t count, const void *unused)
{
    (void)unused;
    CUcontext context = push_new_context();
    struct thing *things = create_all(count, &memory_kind, true);
    start_clock();
    DRIVER(cuCtxDestroy, context);
    for (size_t i = 0; i < count && !direct; i++)
        MUST(cushim_release(things[i].ref) != CUSHIM_GONE);
    stop_clock();
}

/* On the second device, so that it ends no population. The dead refs stay. */
static void reset(size_t count, const void *unused)
{
    (void)unused;
    struct thing *things = scratch(count, sizeof *things);
    start_clock();
    for (size_t i = 0; i < count; i++) {
        CUcontext primary;
        DRIVER(cuDevicePrimaryCtxRetain, &primary, 1);
        DRIVER(cuCtxPushCurrent, primary);
        memory_kind.create(&things[i], &things[i].ref);
        DRIVER(cuCtxPopCurrent, NULL);
        DRIVER(cuDevicePrimaryCtxReset, 1);
    }
    stop_clock();
}

/* Each context is released before its child, and so waits for that. */
static void release_parents_first(size_t count, const void *unused)
{
    (void)unused;
    struct thing *contexts = create_all(count, &context_kind, true);
    struct thing *children = scratch(count, sizeof *children);
    for (size_t i = 0; i < count; i++) {
        DRIVER(cuCtxPushCurrent, contexts[i].pointer);
        memory_kind.create(&children[i], &children[i].ref);
        DRIVER(cuCtxPopCurrent, NULL);
    }
    start_clock();
    end_all(contexts, count, &context_kind, cushim_release);
    end_all(children, count, &memory_kind, cushim_release);
    MUST(cushim_flush(-1));
    stop_clock();
}

/* Every count is released while a child lives, so all of them wait for it. */
static void release_counts_first(size_t count, const void *unused)
{
    (void)unused;
    struct thing child, *counts = create_all(count, &primary_kind, true);
    DRIVER(cuCtxPushCurrent, counts[0].pointer);
    memory_kind.create(&child, &child.ref);
    DRIVER(cuCtxPopCurrent, NULL);
    start_clock();
    end_all(counts, count, &primary_kind, cushim_release);
    MUST(cushim_release(child.ref));
    MUST(cushim_flush(-1));
    stop_clock();
}

static void nest_scopes(size_t count, const struct kind *kind, unsigned flags)
{
    struct thing *things = create_all(count, kind, true);
    cushim_scope *scopes = scratch(count, sizeof *scopes);
    start_clock();
    for (size_t i = 0; i < count; i++)
        MUST(cushim_enter(things[scattered(i, count)].ref, flags, &scopes[i]));
    for (size_t i = count; i--;)
        cushim_leave(&scopes[i]);
    stop_clock();
    end_all(things, count, kind, NULL);
}

static void enter(size_t count, const void *kind)
{
    nest_scopes(count, kind, 0);
}

static void hold(size_t count, const void *kind)
{
    nest_scopes(count, kind, CUSHIM_HOLD_ONLY);
}

static void share(size_t count, const void *kind)
{
    struct thing *things = create_all(count, kind, true);
    cushim_scope *scopes = scratch(count, sizeof *scopes);
    start_clock();
    for (size_t i = 0; i < count; i++)
        MUST(cushim_share(things[i].ref, &scopes[i]));
    for (size_t i = 0; i < count; i++)
        cushim_leave(&scopes[scattered(i, count)]);
    stop_clock();
    end_all(things, count, kind, NULL);
}

static void find(size_t count, const void *kind)
{
    struct thing *things = create_all(count, kind, false);
    cushim_allocation found;
    start_clock();
    for (size_t i = 0; i < count; i++) {
        MUST(cushim_find_allocation(things[scattered(i, count)].number + 255, &found));
        MUST(cushim_find_allocation(i << 12, &found) != CUSHIM_GONE);
    }
    stop_clock();
    end_all(things, count, kind, NULL);
}

static void count_objects(size_t count, const void *kind)
{
    struct thing *things = create_all(count, kind, false);
    cushim_counts counts;
    start_clock();
    for (size_t i = 0; i < count; i++)
        cushim_count(&counts);
    stop_clock();
    end_all(things, count, kind, NULL);
}

static void flush(size_t count, const void *unused)
{
    (void)unused;
    start_clock();
    for (size_t i = 0; i < count; i++)
        MUST(cushim_flush(-1));
    stop_clock();
}

static void explain(size_t count, const void *unused)
{
    (void)unused;
    start_clock();
    for (size_t i = 0; i < count; i++) {
        cushim_set_report_handler(NULL, NULL);
        MUST(cushim_enter(0, 0, NULL) != CUSHIM_FAILED);
        MUST(!*cushim_last_error() || cushim_last_library_status());
        cushim_clear_error();
    }
    stop_clock();
}

static void look_up(size_t count, const void *unused)
{
    (void)unused;
    void *function;
    start_clock();
    for (size_t i = 0; i < count; i++) {
        MUST(!direct && (cushim_cuda_load(NULL) || !cushim_cuda_has("cuMemAlloc")));
        DRIVER(cuGetProcAddress, "cuMemAlloc", &function, CUDA_VERSION, 0, NULL);
    }
    stop_clock();
}

/* In check mode, each is remembered until the wait. */
static void launch(size_t count, const void *unused)
{
    (void)unused;
    CUmodule module;
    CUfunction kernel;
    CUstream stream = new_stream();
    DRIVER(cuModuleLoadData, &module,
           ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }\n");
    DRIVER(cuModuleGetFunction, &kernel, module, "idle");
    start_clock();
    for (size_t i = 0; i < count; i++)
        DRIVER(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
    DRIVER(cuStreamSynchronize, stream);
    stop_clock();
}

static void make_memory(size_t count)
{
    create_all(count / 2, &memory_kind, true);
    create_all(count / 2, &large_memory_kind, false);
}

static void make_freed_memory(size_t count)
{
    end_all(create_all(count, &memory_kind, false), count, &memory_kind, NULL);
}

static void make_streams(size_t count)
{
    create_all(count, &stream_kind, true);
}

static void make_counts(size_t count)
{
    create_all(count, &primary_kind, true);
}

static void make_contexts(size_t count)
{
    create_all(count, &context_kind, true);
    create_all(count, &green_kind, true);
}

static void add_ways_to_end(const struct kind *kind)
{
    static const struct operation ways[] = {
        {"plain create and destroy", destroy_plainly, NULL, 0, 0},
        {"disown or destroy", disown, NULL, 0, 0},
        {"release", release, NULL, WAITS_FOR_CAPTURES, 0},
        {"release later, flush", release_later, NULL, WAITS_FOR_CAPTURES | FLUSHES, 0}};
    for (size_t i = 0; i < LENGTH(ways); i++) {
        char *name;
        MUST(asprintf(&name, "%s: %s", kind->name, ways[i].name) < 0);
        add_operation((struct operation){name, ways[i].run, kind,
                                         ways[i].traits & (kind->traits | FLUSHES), kind->count});
    }
}

void add_objects(void)
{
    MUST(cushim_sim_set_device_count(2));
    for (const struct kind *const *kind = all_kinds; *kind; kind++)
        add_ways_to_end(*kind);

    enum { WAITING = NO_DRIVER | WAITS_FOR_CAPTURES | FLUSHES };
    static const struct operation others[] = {
        {"memory: end of its context", end_with_context, NULL, 0, 0},
        {"primary context: reset", reset, NULL, 0, 0},
        {"context: release before its child", release_parents_first, NULL, WAITING, 0},
        {"primary count: release before a child", release_counts_first, NULL, WAITING, 0},
        {"memory: enter and leave", enter, &memory_kind, NO_DRIVER, 0},
        {"context: enter and leave", enter, &context_kind, NO_DRIVER, 0},
        {"primary count: enter and leave", enter, &primary_kind, NO_DRIVER, 0},
        {"memory: hold only", hold, &memory_kind, NO_DRIVER, 0},
        {"memory: share", share, &memory_kind, NO_DRIVER, 0},
        {"memory: find", find, &memory_kind, NO_DRIVER, 0},
        {"large memory: find", find, &large_memory_kind, NO_DRIVER, 0},
        {"count", count_objects, &memory_kind, NO_DRIVER, 0},
        {"flush", flush, NULL, NO_DRIVER | FLUSHES, 0},
        {"last error, report handler", explain, NULL, NO_DRIVER, 0},
        {"load, has, cuGetProcAddress", look_up, NULL, 0, 0},
        {"launch", launch, NULL, 0, 0},
    };
    for (size_t i = 0; i < LENGTH(others); i++)
        add_operation(others[i]);

    add_population((struct population){"allocations", make_memory, 4000, 0});
    add_population((struct population){"freed allocations", make_freed_memory, 5000, 0});
    add_population((struct population){"streams", make_streams, 2000, 0});
    add_population((struct population){"primary counts", make_counts, 4000, 0});
    add_population((struct population){"contexts, and as many green", make_contexts, 200, 0});
}
