/* What a language's own runtime does around cushim: signals, fork handlers and exit handlers. */
#include "fixture.h"
#include "testing_clients.h"

#include <signal.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/mman.h>
#endif

static atomic_int drops;

static void nothing(void *unused)
{
    (void)unused;
}

static void count_drop(void *unused)
{
    (void)unused;
    drops++;
}

/* Its graph is never launched or destroyed, so only its ref or its client ends it. */
static cushim_ref make_closure(cushim_client *client, cushim_drop_fn drop)
{
    CUgraph graph;
    CUgraphNode node;
    cushim_ref ref;
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphAddHostNode_closure(
        &node, graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){nothing, NULL}, client, drop, &ref));
    return ref;
}

/* Signals */

#ifdef _WIN32
LEFT_OUT(a_drop_on_the_worker_can_take_a_fault_that_its_language_handles,
         "Windows has no signal masks")
#else
static char *safepoint;

static void pass_safepoint(int signal)
{
    (void)signal;
    mprotect(safepoint, 1, PROT_READ); /* NOLINT: a plain system call */
}

static void poll_safepoint(void *unused)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    EXPECT(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGTERM));
    EXPECT(!sigismember(&blocked, SIGBUS) && !sigismember(&blocked, SIGFPE) &&
           !sigismember(&blocked, SIGILL) && !sigismember(&blocked, SIGTRAP));
    (void)*(volatile char *)safepoint;
    count_drop(unused);
}

TEST(a_drop_on_the_worker_can_take_a_fault_that_its_language_handles)
{
    use_primary_context();
    safepoint = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_safepoint}, NULL));
    OK(cushim_release_later(make_closure(NULL, poll_safepoint)));
    OK(cushim_flush(-1));
    EXPECT_EQ(drops, 1);
}
#endif

/* Fork */

static cushim_client *client, *childs_client;
static cushim_ref memory, closure;
static bool handler_was_right;

static bool close_client(void)
{
    return cushim_client_close(client, 0) == CUSHIM_OK;
}

static bool release_memory(void)
{
    return cushim_release(memory) == CUSHIM_GONE;
}

static bool release_closure(void)
{
    return cushim_release(closure) == CUSHIM_GONE;
}

static bool count_nothing(void)
{
    return count().objects == 0;
}

static bool open_client(void)
{
    return (childs_client = cushim_client_open(CUSHIM_QUEUED)) != NULL;
}

static bool (*const first_calls[])(void) = {close_client, release_memory, release_closure,
                                            count_nothing, open_client};
static bool (*first_call)(void);

static void bindings_fork_handler(void)
{
    handler_was_right = first_call() && open_client();
}

static void inspect_child(void)
{
    _exit(!handler_was_right || drops || cushim_client_dispatch(childs_client, 0) != 0);
}

TEST(a_fork_handler_older_than_cushims_finds_the_child_fresh, .repeat = LENGTH(first_calls))
{
    first_call = first_calls[_i];
    OK(pthread_atfork(NULL, NULL, bindings_fork_handler));
    use_primary_context();
    client = cushim_client_open(CUSHIM_QUEUED);
    EXPECT(is_waitable(client));
    allocate(256, &memory);
    closure = make_closure(client, count_drop);
    OK(run_in_child(inspect_child));
    EXPECT(!is_readable(client, 0));
}

static void use_cushim_around_the_fork(void)
{
    EXPECT_EQ(count().allocations, 1);
}

static void leave_at_once(void)
{
    _exit(0);
}

TEST(the_parents_fork_handlers_find_everything_in_place)
{
    OK(pthread_atfork(use_cushim_around_the_fork, use_cushim_around_the_fork, NULL));
    use_primary_context();
    allocate(256, &memory);
    OK(run_in_child(leave_at_once));
    OK(cushim_release(memory));
}

/* Exit */

static void tear_language_down(void)
{
    cushim_release_later(closure);
    cushim_flush(-1);
    settle();
    if (drops)
        _exit(1);
}

TEST(the_worker_begins_no_drop_during_the_exit)
{
    use_primary_context();
    OK(atexit(tear_language_down));
    closure = make_closure(NULL, count_drop);
}
