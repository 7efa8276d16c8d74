/* A process forks or exits while other threads are inside cushim. Each test's process ends through
 * exit(), so a handler that fails or hangs fails the test. */
#include "fixture.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/prctl.h>
#endif

static bool inherits_nothing(cushim_ref ref, CUdeviceptr memory, cushim_scope *open_scope)
{
    int64_t calls = sim ? sim->calls(NULL) : 0;
    cushim_scope scope;
    cushim_leave(open_scope);
    return cushim_enter(ref, 0, &scope) == CUSHIM_GONE && cushim_release(ref) == CUSHIM_GONE &&
           cushim_release_later(ref) == CUSHIM_GONE && cushim_disown(ref) == CUSHIM_GONE &&
           cushim_find_allocation(memory, NULL) == CUSHIM_GONE && count().objects == 0 &&
           cushim_flush(-1) == CUSHIM_OK && (!sim || sim->calls(NULL) == calls);
}

static void expect_clean_child(cushim_ref ref, CUdeviceptr memory, cushim_scope *open_scope)
{
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0)
        _exit(!inherits_nothing(ref, memory, open_scope));
    int status;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

static atomic_bool stop;

static void *churn(void *context)
{
    OK(cushim_cuCtxSetCurrent(context));
    for (unsigned turn = 0; !stop; turn++) {
        CUevent event;
        cushim_ref ref;
        OK(cushim_cuEventCreate_owned(&event, 0, &ref));
        EXPECT_EQ((turn % 2 ? cushim_release : cushim_release_later)(ref), CUSHIM_OK);
        EXPECT(count().objects > 0); /* takes each lock of the map in turn */
        if (turn % 16 == 0)
            EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    }
    return NULL;
}

TEST(a_fork_among_busy_threads)
{
    CUcontext context = use_primary_context();
    pthread_t threads[4];
    cushim_ref ref;
    cushim_scope scope;
    CUdeviceptr memory = allocate(256, &ref);
    OK(cushim_cuCtxSetCurrent(NULL));
    EXPECT_EQ(cushim_enter(ref, 0, &scope), CUSHIM_OK);
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = start_thread(churn, context);
    for (int i = 0; i < 30; i++)
        expect_clean_child(ref, memory, &scope);
    stop = true;
    for (size_t i = 0; i < LENGTH(threads); i++)
        join_thread(threads[i]);

    OK(cushim_cuMemsetD8(memory, 1, 256));
    cushim_leave(&scope);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    expect_nothing_left();
}

/* The child's flush must not wait for a worker that only the parent has. */
TEST(a_fork_while_the_worker_is_in_the_driver)
{
    use_primary_context();
    cushim_ref running, queued, kept;
    struct gate gate;
    allocate(256, &running);
    allocate(256, &queued);
    CUdeviceptr memory = allocate(256, &kept);
    stall_stream(&gate, NULL);
    EXPECT_EQ(cushim_release_later(running), CUSHIM_OK);
    EXPECT_EQ(cushim_release_later(queued), CUSHIM_OK);
    settle();
    EXPECT_EQ(cushim_flush(0), CUSHIM_TIMEOUT);
    expect_clean_child(kept, memory, NULL);
    gate_open(&gate);
    EXPECT_EQ(cushim_release(kept), CUSHIM_OK);
    expect_nothing_left();
}

static void require(bool condition)
{
    if (!condition)
        _exit(3);
}

enum { BEFORE_WORKER_STOPS, BEFORE_DRIVER_ENDS, AFTER_DRIVER_ENDS, MOMENTS };
enum { MEMORY, LATE_MEMORY, STREAM, CONTEXT, LEFTOVERS };

static cushim_ref leftovers[MOMENTS][LEFTOVERS];

static void release_leftovers(int moment)
{
    const cushim_ref *refs = leftovers[moment];
    uint64_t allocations = count().allocations;
    require(cushim_release(refs[MEMORY]) == CUSHIM_OK);
    require(cushim_release(refs[STREAM]) == CUSHIM_OK);
    require(cushim_release_later(refs[LATE_MEMORY]) == CUSHIM_OK);
    require(cushim_release(refs[CONTEXT]) == CUSHIM_OK);
    require(cushim_flush(-1) == CUSHIM_OK);
    require(count().allocations == allocations - 1 - (moment == BEFORE_WORKER_STOPS));
}

static void before_worker_stops(void)
{
    release_leftovers(BEFORE_WORKER_STOPS);
}

static void before_driver_ends(void)
{
    release_leftovers(BEFORE_DRIVER_ENDS);
}

static void after_driver_ends(void)
{
#ifndef _WIN32 /* where a DLL ends only after all of the program's handlers */
    CUcontext context;
    require(cushim_cuCtxGetCurrent(&context) == CUDA_ERROR_DEINITIALIZED);
#endif
    release_leftovers(AFTER_DRIVER_ENDS);
}

TEST(exit_handlers_release_before_and_after_the_driver_ends)
{
    atexit(after_driver_ends);
    CUcontext primary = use_primary_context();
    atexit(before_driver_ends);
    for (int moment = 0; moment < MOMENTS; moment++) {
        allocate(256, &leftovers[moment][MEMORY]);
        allocate(256, &leftovers[moment][LATE_MEMORY]);
        create_stream(&leftovers[moment][STREAM]);
        OK(cushim_cuDevicePrimaryCtxRetain_owned(&primary, 0, &leftovers[moment][CONTEXT]));
    }
    atexit(before_worker_stops);
}

static int worker_hold;

static void let_the_worker_go_on(void)
{
    int64_t calls = sim->calls(NULL);
    sim->resume(worker_hold);
    settle();
    require(sim->calls(NULL) == calls);
}

/* The exit gives up on it after a while, and it then leaves the driver alone. */
TEST(an_exit_while_the_worker_is_stuck_in_the_driver)
{
    need_simulator("holds a thread inside the driver");
    use_primary_context();
    atexit(let_the_worker_go_on);
    cushim_ref running, queued;
    allocate(256, &running);
    allocate(256, &queued);
    worker_hold = sim->hold("cuMemFree", 1, CUSHIM_SIM_AFTER);
    EXPECT_EQ(cushim_release_later(running), CUSHIM_OK);
    EXPECT_EQ(cushim_release_later(queued), CUSHIM_OK);
    EXPECT(sim->wait_held(worker_hold, -1));
}

TEST(an_exit_with_a_long_queue)
{
    static cushim_ref refs[2000];
    use_primary_context();
    for (size_t i = 0; i < LENGTH(refs); i++)
        allocate(256, &refs[i]);
    for (size_t i = 0; i < LENGTH(refs); i++)
        EXPECT_EQ(cushim_release_later(refs[i]), CUSHIM_OK);
}

#ifdef _WIN32
LEFT_OUT(a_child_that_returns_from_a_drop_on_the_worker_ends, "Windows has no fork")
#else
enum { CHILD_EXITED = 42 };

static void report_exit(void)
{
    _exit(CHILD_EXITED);
}

static void fork_and_return(void *child)
{
    if ((*(pid_t *)child = fork()) > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* it has the worker's mask, so nothing less would end it */
    atexit(report_exit);
}

static void never_called(void *unused)
{
    (void)unused;
    FAIL("the graph was not launched");
}

TEST(a_child_that_returns_from_a_drop_on_the_worker_ends, .seconds = 60)
{
    use_primary_context();
    CUgraph graph;
    cushim_ref graph_ref, closure;
    pid_t child = 0;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &graph_ref));
    OK(cushim_cuGraphAddHostNode_closure(&(CUgraphNode){NULL}, graph, NULL, 0,
                                         &(CUDA_HOST_NODE_PARAMS){never_called, &child}, NULL,
                                         fork_and_return, &closure));
    OK(cushim_release_later(closure));
    settle();
    OK(cushim_flush(-1));
    int status;
    EXPECT_GT(child, 0);
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == CHILD_EXITED);
    OK(cushim_release(graph_ref));
}
#endif
