/* Seeded sequences of operations on several threads. The threads take turns, so a seed names one
 * sequence, and after each step the simulator must hold exactly the objects that the model does.
 * The torture program lets threads race instead. */
#include "model.h"

enum { SEEDS = 12, STEPS = 700, ACTORS = 4, DEPTH = 3, RECENT = 24 };

struct actor {
    pthread_t thread;
    sem_t turn;
    struct open_scope {
        cushim_scope scope;
        struct object *object;
        CUcontext outside;
    } scopes[DEPTH];
    int depth;
    struct object *captured; /* the stream of its latest capture, until it ends that */
};

/* All are guarded by the turn. */
static struct model model;
static struct object *primary;
static uint64_t seed;
static void (*step)(struct actor *); /* NULL to quit */
static sem_t step_done;

static unsigned below(unsigned limit)
{
    return (unsigned)(next_random(&seed) % limit);
}

static struct object *add(int kind, uint64_t handle, cushim_ref ref, struct object *context)
{
    EXPECT(model.size < OBJECT_LIMIT);
    struct object *object = &model.objects[model.size++];
    *object = (struct object){kind,    handle,        identity(kind, handle), ref,
                              context, .alive = true, .owned = ref != 0};
    EXPECT(object->identity != 0);
    return object;
}

/* Alive or not, and most often a young one. */
static struct object *any_object(void)
{
    unsigned among = below(4) && model.size > RECENT ? RECENT : model.size;
    return &model.objects[model.size - 1 - below(among)];
}

/* One that its user may still name, or NULL. */
static struct object *usable(int kind, const struct object *context)
{
    for (int i = 0, start = (int)below(model.size); i < model.size; i++) {
        struct object *object = &model.objects[(start + i) % model.size];
        if (object->kind == kind && object->alive && !object->released && !object->capturing &&
            (!context || object->context == context))
            return object;
    }
    return NULL;
}

/* The test's own calls must not break a capture. Releases get no such help. */
static void begin_work(const struct object *context, CUstreamCaptureMode *mode)
{
    *mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(RAW(cuThreadExchangeStreamCaptureMode)(mode));
    OK(RAW(cuCtxPushCurrent)((CUcontext)context->handle));
}

static void end_work(CUstreamCaptureMode *mode)
{
    CUcontext context;
    OK(RAW(cuCtxPopCurrent)(&context));
    OK(RAW(cuThreadExchangeStreamCaptureMode)(mode));
}

static void create_pool_memory(struct object *context)
{
    struct object *stream = below(3) ? usable(CUSHIM_SIM_STREAM, context) : NULL;
    CUstream handle = stream ? (CUstream)stream->handle : CU_STREAM_PER_THREAD;
    CUdeviceptr memory;
    cushim_ref ref;
    OK(cushim_cuMemAllocAsync_owned(&memory, 1 + below(10000), handle, &ref));
    add(CUSHIM_SIM_POOL_MEMORY, memory, ref, context)->stream = stream;
}

static void create_pool_or_child(struct object *context)
{
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    struct object *parent = below(4) ? usable(CUSHIM_SIM_POOL, NULL) : NULL;
    CUmemoryPool pool;
    CUdeviceptr memory;
    cushim_ref ref;
    if (parent) {
        OK(cushim_cuMemAllocFromPoolAsync_owned(&memory, 256, (CUmemoryPool)parent->handle,
                                                CU_STREAM_PER_THREAD, &ref));
        add(CUSHIM_SIM_POOL_MEMORY, memory, ref, context)->parent = parent;
    } else {
        OK(cushim_cuMemPoolCreate_owned(&pool, &properties, &ref));
        add(CUSHIM_SIM_POOL, (uintptr_t)pool, ref, NULL);
    }
}

static void create(struct actor *actor)
{
    (void)actor;
    struct object *context = usable(CUSHIM_SIM_CONTEXT, NULL);
    CUstreamCaptureMode mode;
    cushim_ref ref = 0;
    uint64_t handle;
    CUevent event;
    begin_work(context, &mode);
    unsigned choice = below(20);
    if (choice < 5) {
        handle = allocate(1 + below(10000), choice ? &ref : NULL);
        add(CUSHIM_SIM_DEVICE_MEMORY, handle, ref, context);
    } else if (choice < 9) {
        handle = (uintptr_t)create_stream(choice > 5 ? &ref : NULL);
        add(CUSHIM_SIM_STREAM, handle, ref, context);
    } else if (choice < 11) {
        OK(cushim_cuEventCreate_owned(&event, 0, &ref));
        add(CUSHIM_SIM_EVENT, (uintptr_t)event, ref, context);
    } else if (choice < 16) {
        create_pool_memory(context);
    } else if (choice < 19) {
        create_pool_or_child(context);
    } else {
        handle = (uintptr_t)create_context(&ref);
        add(CUSHIM_SIM_CONTEXT, handle, ref, NULL);
    }
    end_work(&mode);
}

static void expect_status(const struct object *object, cushim_status status)
{
    if (!(object->died_unseen && object->owned && status == CUSHIM_OK))
        EXPECT_EQ(status, object->alive && object->owned ? CUSHIM_OK : CUSHIM_GONE);
}

static void release_object(struct object *object)
{
    expect_status(object, (below(2) ? cushim_release : cushim_release_later)(object->ref));
    object->released |= object->owned;
    object->owned = false;
}

static void release(struct actor *actor)
{
    (void)actor;
    CUcontext before = current_context();
    release_object(any_object());
    EXPECT(current_context() == before);
}

/* A pool must outlive its memory, and a disowned child no longer sees to that. */
static void disown(struct actor *actor)
{
    (void)actor;
    struct object *object = any_object();
    if (object->parent)
        return;
    expect_status(object, cushim_disown(object->ref));
    object->owned = false;
}

static void enter(struct actor *actor)
{
    if (actor->depth == DEPTH)
        return;
    struct open_scope *open = &actor->scopes[actor->depth];
    struct object *object = any_object();
    unsigned flags = below(2) ? CUSHIM_HOLD_ONLY : 0;
    *open = (struct open_scope){.object = object, .outside = current_context()};
    cushim_status status = cushim_enter(object->ref, flags, &open->scope);
    expect_status(object, status);
    if (status != CUSHIM_OK)
        return;
    const struct object *context = object->kind == CUSHIM_SIM_CONTEXT ? object : object->context;
    bool pushes = !flags && context && context->alive;
    EXPECT(current_context() == (pushes ? (CUcontext)context->handle : open->outside));
    EXPECT(open->scope.handle == object->handle && (object->alive || flags));
    object->holds++;
    actor->depth++;
}

static void leave(struct actor *actor)
{
    if (!actor->depth)
        return;
    struct open_scope *open = &actor->scopes[--actor->depth];
    cushim_leave(&open->scope);
    EXPECT(current_context() == open->outside);
    open->object->holds--;
}

static CUresult destroy_plainly(const struct object *object)
{
    switch (object->kind) {
    case CUSHIM_SIM_STREAM:
        return cushim_cuStreamDestroy((CUstream)object->handle);
    case CUSHIM_SIM_EVENT:
        return cushim_cuEventDestroy((CUevent)object->handle);
    case CUSHIM_SIM_POOL:
        return cushim_cuMemPoolDestroy((CUmemoryPool)object->handle);
    case CUSHIM_SIM_CONTEXT:
        return cushim_cuCtxDestroy((CUcontext)object->handle);
    default:
        return cushim_cuMemFree(object->handle);
    }
}

static void destroy_object(struct object *object)
{
    CUstreamCaptureMode mode;
    begin_work(primary, &mode);
    OK(destroy_plainly(object));
    end_work(&mode);
    model_destroy(&model, object, false);
}

static void destroy(struct actor *actor)
{
    (void)actor;
    struct object *object = below(8) ? any_object() : usable(CUSHIM_SIM_CONTEXT, NULL);
    if (object->alive && !object->released && !object->capturing && object != primary &&
        object->kind != CUSHIM_SIM_POOL)
        destroy_object(object);
}

static void reset(struct actor *actor)
{
    (void)actor;
    /* cushim would go on believing in a capture that an unseen reset ends. */
    bool unseen = below(2);
    for (int i = 0; i < model.size; i++)
        unseen &= !(model.objects[i].capturing && model.objects[i].context == primary);
    (unseen ? reset_primary_unseen : reset_primary)();
    model_destroy(&model, primary, unseen);
    primary = add(CUSHIM_SIM_CONTEXT, primary->handle, 0, NULL);
}

static void begin_capture(struct actor *actor)
{
    struct object *stream = actor->captured || below(2) ? NULL : usable(CUSHIM_SIM_STREAM, NULL);
    if (!stream)
        return;
    OK(cushim_cuStreamBeginCapture((CUstream)stream->handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
    stream->capturing = true;
    stream->in_the_way = false;
    actor->captured = stream;
}

static void end_capture(struct actor *actor)
{
    struct object *stream = actor->captured;
    actor->captured = NULL;
    if (!stream || !stream->capturing)
        return;
    CUgraph graph;
    cushim_ref ref;
    OK(cushim_cuStreamEndCapture_owned((CUstream)stream->handle, &graph, &ref));
    stream->capturing = false;
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
}

static void wind_down(struct actor *actor)
{
    end_capture(actor);
    while (actor->depth)
        leave(actor);
}

static void *act(void *state)
{
    struct actor *actor = state;
    for (sem_wait(&actor->turn); step; sem_wait(&actor->turn)) {
        step(actor);
        sem_post(&step_done);
    }
    return NULL;
}

static void compare(void)
{
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT(sim->wait_idle(-1));
    model_settle(&model);
    for (int i = 0; i < model.size; i++) {
        struct object *object = &model.objects[i];
        if (object->seen_gone)
            continue;
        object->seen_gone = identity(object->kind, object->handle) != object->identity;
        if (object->seen_gone == object->alive)
            FAIL("object %d, of kind %d, should be %s", i, object->kind,
                 object->alive ? "alive" : "gone");
    }
}

static void take_turn(struct actor *actor, void (*what)(struct actor *))
{
    step = what;
    sem_post(&actor->turn);
    if (what) {
        sem_wait(&step_done);
        compare();
    }
}

static void expect_each_freed_once(void)
{
    for (int i = 0; i < model.size; i++)
        release_object(&model.objects[i]);
    compare();
    for (int i = model.size; i--; compare())
        if (model.objects[i].alive && &model.objects[i] != primary)
            destroy_object(&model.objects[i]);
    reset_primary(); /* brings an unseen one to light */
    expect_nothing_left();

    /* Not events: the runtime has some of its own. */
    const int kinds[] = {CUSHIM_SIM_DEVICE_MEMORY, CUSHIM_SIM_POOL_MEMORY, CUSHIM_SIM_POOL,
                         CUSHIM_SIM_STREAM};
    uint64_t reclaimed = 0;
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        cushim_sim_counts counts;
        sim->count(kinds[i], &counts);
        reclaimed += counts.reclaimed;
    }
    EXPECT_EQ(reclaimed, model.reclaimed);
}

static int seed_count(void)
{
    const char *wanted = getenv("CUSHIM_TEST_SEEDS");
    return wanted ? (int)strtol(wanted, NULL, 10) : SEEDS;
}

TEST(every_object_is_freed_once_and_on_time, .count = seed_count)
{
    static void (*const steps[])(struct actor *) = {
        create,  create,  create,  create,  create,  create,  create,        release,
        release, release, release, release, release, release, enter,         enter,
        enter,   leave,   leave,   leave,   destroy, disown,  begin_capture, end_capture};
    need_simulator("asks which objects are alive");
    static struct actor actors[ACTORS];
    seed = _i;
    primary = add(CUSHIM_SIM_CONTEXT, (uintptr_t)use_primary_context(), 0, NULL);
    sem_init(&step_done, 0, 0);
    for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        sem_init(&actor->turn, 0, 0);
        actor->thread = start_thread(act, actor);
    }
    for (int i = 0; i < STEPS; i++) {
        struct actor *actor = &actors[below(ACTORS)];
        take_turn(actor, below(100) ? steps[below(LENGTH(steps))] : reset);
    }
    for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        take_turn(actor, wind_down);
        take_turn(actor, NULL);
        join_thread(actor->thread);
    }
    expect_each_freed_once();
}

/* CUSHIM_TEST_SEEDS=N tries more. A failure names its seed after the test's name. */
