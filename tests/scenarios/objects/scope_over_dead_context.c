/* A pool thread still has a context current that another thread has destroyed. Bindings that save
 * the current context and set it again afterwards crash here. */
#include "fixture.h"

#include <signal.h>

enum { SCOPES = 1000 };

struct pool {
    pthread_barrier_t step;
    int generations;
    void (*work)(const struct pool *pool);
    CUcontext context; /* written by the main thread, between steps */
    cushim_ref ref;
};

static void *serve(void *state)
{
    struct pool *pool = state;
    for (int generation = 0; generation < pool->generations; generation++) {
        CUcontext doomed = pool->context;
        OK(RAW(cuCtxPushCurrent)(doomed));
        pthread_barrier_wait(&pool->step);
        pthread_barrier_wait(&pool->step);
        for (int i = 0; i < SCOPES / pool->generations; i++) {
            pool->work(pool);
            EXPECT(current_context() == doomed);
        }
        OK(RAW(cuCtxPopCurrent)(&doomed));
        EXPECT(current_context() == NULL);
    }
    return NULL;
}

static void replace_context_under_pool(void (*work)(const struct pool *), int generations)
{
    struct pool pool = {.generations = generations, .work = work};
    pthread_t thread;
    OK(cushim_cuInit(0));
    pthread_barrier_init(&pool.step, NULL, 2);
    pool.context = create_context(&pool.ref);
    thread = start_thread(serve, &pool);
    for (int generation = 0; generation < generations; generation++) {
        pthread_barrier_wait(&pool.step);
        OK(cushim_cuCtxDestroy(pool.context));
        pool.context = create_context(&pool.ref);
        pthread_barrier_wait(&pool.step);
    }
    join_thread(thread);
    EXPECT_EQ(cushim_release(pool.ref), CUSHIM_OK);
}

static void work_in_scope(const struct pool *pool)
{
    cushim_scope scope;
    cushim_ref inside, outside;
    EXPECT_EQ(cushim_enter(pool->ref, 0, &scope), CUSHIM_OK);
    EXPECT(current_context() == pool->context);
    OK(cushim_cuMemsetD8(allocate(256, &inside), 1, 256));
    allocate(256, &outside);
    EXPECT_EQ(cushim_release(inside), CUSHIM_OK);
    cushim_leave(&scope);
    EXPECT_EQ(cushim_release(outside), CUSHIM_OK);
}

static void work_by_saving_and_setting(const struct pool *pool)
{
    CUcontext saved = current_context();
    CUdeviceptr memory;
    OK(RAW(cuCtxSetCurrent)(pool->context));
    OK(RAW(cuMemAlloc)(&memory, 256));
    OK(RAW(cuMemFree)(memory));
    (void)RAW(cuCtxSetCurrent)(saved);
}

TEST(scopes_leave_the_dead_context_current)
{
    /* A GPU takes a good part of a second to make a context. */
    replace_context_under_pool(work_in_scope, sim ? 100 : 4);
    expect_nothing_left();
}

static void use_the_raw_driver(void)
{
    replace_context_under_pool(work_by_saving_and_setting, 4);
}

/* Where the real driver crashes, the simulator aborts. */
TEST(the_raw_driver_crashes)
{
    EXPECT_EQ(run_apart(use_the_raw_driver), sim ? -SIGABRT : -SIGSEGV);
}
