/* FreeLibrary, the loader's lock and the end of the process. */
#include "fixture.h"

#include "testing_cuda.h"
#include <cushim_cuda.h>

enum { DETACHED_WELL = 42 };

static cushim_ref memory;
static cushim_client *client;
static struct gate gate;
static atomic_int drops, detached;

static void allocate(void)
{
    need_simulator("counts the driver's calls");
    use_primary_context();
    CUdeviceptr address;
    OK(cushim_cuMemAlloc_owned(&address, 16, &memory));
}

/* Of those with which a release or a flush begins, and the free itself. */
static int64_t driver_calls(int64_t (*count)(const char *))
{
    EXPECT_GE(count("cuCtxGetCurrent"), 0);
    return count("cuCtxGetCurrent") + count("cuCtxGetId") + count("cuMemFree");
}

static void wait_at_gate(void *unused)
{
    (void)unused;
    gate_wait(&gate);
}

static void count_drop(void *unused)
{
    (void)unused;
    drops++;
}

static void *use_and_free_plugin(void *unused)
{
    HMODULE plugin = load_plugin("PRIVATE_COPY");
    cushim_status (*drop_later)(cushim_drop_fn, void *) =
        (cushim_status(*)(cushim_drop_fn, void *))(void (*)(void))GetProcAddress(plugin,
                                                                                 "drop_later");
    EXPECT(!GetProcAddress(plugin, "cushim_release"));
    OK(drop_later(wait_at_gate, NULL));
    gate_wait_reached(&gate);
    OK(drop_later(count_drop, NULL));
    EXPECT(FreeLibrary(plugin));
    return unused;
}

/* The runtime's thread is inside the plugin's code, and the freeing thread's end runs more of it.
 */
TEST(a_plugin_with_its_own_runtime_may_be_freed_while_that_works)
{
    join_thread(start_thread(use_and_free_plugin, NULL));
    gate_open(&gate);
    AWAIT(drops, 1);
}

static void *fail_in_plugin(void *words)
{
    ((void (*)(const char **))(void (*)(void))GetProcAddress(load_plugin("PRIVATE_COPY"),
                                                             "fail_now_and_at_thread_end"))(words);
    return NULL;
}

TEST(a_plugin_may_use_its_own_runtime_as_a_thread_detaches)
{
    const char *words = "DllMain crashed";
    join_thread(start_thread(fail_in_plugin, (void *)&words));
    EXPECT_CONTAINS(words, "the client is NULL");
}

static void release_and_flush(void)
{
    int64_t before = driver_calls(sim->thread_calls);
    OK(cushim_release(memory));
    EXPECT_EQ(cushim_flush(-1), CUSHIM_WOULD_DEADLOCK);
    EXPECT_CONTAINS(cushim_last_error(), "the loader's lock");
    EXPECT_EQ(driver_calls(sim->thread_calls), before);
    detached++;
}

TEST(a_release_under_the_loader_lock_is_done_later_by_another_thread)
{
    allocate();
    EXPECT(FreeLibrary(call_on_detach(release_and_flush)));
    EXPECT_EQ(detached, 1);
    OK(cushim_flush(-1));
    EXPECT_EQ(sim->calls("cuMemFree"), 1);
    EXPECT_EQ(sim->thread_calls("cuMemFree"), 0);
}

static void close_busy_client(void)
{
    EXPECT_EQ(cushim_client_close(client, -1), CUSHIM_WOULD_DEADLOCK);
    EXPECT_EQ(cushim_client_dispatch(cushim_client_open(CUSHIM_QUEUED), -1), 0);
    detached++;
}

TEST(a_close_under_the_loader_lock_does_not_wait_for_a_running_call)
{
    allocate();
    client = cushim_client_open(CUSHIM_DIRECT);
    OK(cushim_cuLaunchHostFunc_closure(NULL, wait_at_gate, NULL, client, count_drop, NULL));
    gate_wait_reached(&gate);
    EXPECT(FreeLibrary(call_on_detach(close_busy_client)));
    EXPECT_EQ(detached, 1);
    gate_open(&gate);
    OK(cushim_client_close(client, -1));
    EXPECT_EQ(drops, 1);
}

static void tidy_up_too_late(void)
{
    int64_t before = driver_calls(sim->calls);
    bool fine = cushim_release(memory) == CUSHIM_OK && cushim_flush(-1) == CUSHIM_OK &&
                cushim_client_dispatch(client, -1) == -1 &&
                cushim_client_close(client, -1) == CUSHIM_OK;
    TerminateProcess(GetCurrentProcess(),
                     fine && driver_calls(sim->calls) == before && !drops ? DETACHED_WELL : 1);
}

static void end_with_work_under_way(void)
{
    allocate();
    client = cushim_client_open(CUSHIM_QUEUED);
    EXPECT(cushim_own(client, count_drop, NULL));
    OK(cushim_release_later(cushim_own(NULL, wait_at_gate, NULL)));
    gate_wait_reached(&gate);
    call_on_detach(tidy_up_too_late);
    ExitProcess(0);
}

TEST(at_process_detach_nothing_waits_or_calls_the_driver_or_a_drop)
{
    EXPECT_EQ(run_apart(end_with_work_under_way), DETACHED_WELL);
}

TEST(only_a_queued_client_has_a_handle_and_none_has_a_descriptor)
{
    EXPECT(!cushim_client_handle(cushim_client_open(CUSHIM_DIRECT)));
    EXPECT_CONTAINS(cushim_last_error(), "only a queued client");
    client = cushim_client_open(CUSHIM_QUEUED);
    EXPECT_EQ(cushim_client_fd(client), -1);
    EXPECT_CONTAINS(cushim_last_error(), "cushim_client_handle");

    HANDLE handle = cushim_client_handle(client);
    EXPECT(!wait_for_handle(handle, 0));
    OK(cushim_release_later(cushim_own(client, count_drop, NULL)));
    EXPECT(wait_for_handle(handle, PATIENCE_MS));
    EXPECT(wait_for_handle(handle, 0));
    EXPECT_EQ(cushim_client_dispatch(client, 0), 1);
    EXPECT(!wait_for_handle(handle, 0));
}
