/* The driver returns the same value again and counts. Each ref owns one count. */
#include "fixture.h"

#include <sys/wait.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/socket.h>
#endif

static bool primary_is_active(void)
{
    unsigned flags;
    int active;
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    OK(cushim_cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

static cushim_ref retain_primary(void)
{
    CUcontext context;
    cushim_ref ref;
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &ref));
    return ref;
}

TEST(a_plain_release_takes_a_count_that_nobody_owns)
{
    CUcontext context;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain(&context, 0));
    cushim_ref first = retain_primary(), second = retain_primary();
    OK(cushim_cuDevicePrimaryCtxRetain(&context, 0));
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    EXPECT_EQ(cushim_disown(second), CUSHIM_OK);
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    OK(cushim_cuDevicePrimaryCtxRelease(0));

    cushim_scope scope;
    EXPECT_EQ(cushim_enter(first, 0, &scope), CUSHIM_OK);
    EXPECT(scope.handle == (uintptr_t)context && current_context() == context);
    cushim_leave(&scope);
    EXPECT_EQ(cushim_release(first), CUSHIM_OK);
    EXPECT(!primary_is_active());

    /* With no other count left it takes an owned one, which is then not released twice. */
    first = retain_primary();
    OK(cushim_cuDevicePrimaryCtxRelease(0));
    second = retain_primary();
    EXPECT_EQ(cushim_release(first), CUSHIM_GONE);
    EXPECT(primary_is_active());
    EXPECT_EQ(cushim_release(second), CUSHIM_OK);
    expect_nothing_left();
}

TEST(counts_of_the_primary_context_outlive_a_reset)
{
    OK(cushim_cuInit(0));
    cushim_ref before = retain_primary();
    OK(cushim_cuDevicePrimaryCtxReset(0));
    cushim_ref after = retain_primary();
    EXPECT_EQ(cushim_release(after), CUSHIM_OK);
    EXPECT(primary_is_active());
    EXPECT_EQ(cushim_release(before), CUSHIM_OK);
    EXPECT(!primary_is_active());
    expect_nothing_left();
}

TEST(several_released_counts_wait_for_one_child)
{
    OK(cushim_cuInit(0));
    cushim_ref counts[] = {retain_primary(), retain_primary(), retain_primary()}, child;
    cushim_scope scope;
    EXPECT_EQ(cushim_enter(counts[0], 0, &scope), CUSHIM_OK);
    CUdeviceptr memory = allocate(256, &child);
    cushim_leave(&scope);
    for (size_t i = 0; i < LENGTH(counts); i++)
        EXPECT_EQ(cushim_release(counts[i]), CUSHIM_OK);
    EXPECT(primary_is_active() && memory_identity(memory));
    EXPECT_EQ(cushim_release(child), CUSHIM_OK);
    EXPECT(!primary_is_active());
    expect_nothing_left();
}

static void note_destruction(void *destroyed)
{
    ++*(atomic_int *)destroyed;
}

TEST(a_user_object_ends_with_its_last_count)
{
    use_primary_context();
    atomic_int destroyed = 0;
    CUuserObject object;
    CUgraph graph;
    cushim_ref one, two;
    OK(cushim_cuUserObjectCreate(&object, &destroyed, note_destruction, 3,
                                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cushim_cuUserObjectRetain_owned(object, 1, &one));
    OK(cushim_cuUserObjectRetain_owned(object, 2, &two));
    OK(cushim_cuUserObjectRelease(object, 2));
    OK(cushim_cuGraphCreate(&graph, 0));
    OK(cushim_cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cushim_cuGraphDestroy(graph));

    EXPECT_EQ(cushim_release(two), CUSHIM_OK);
    EXPECT(!sim || (sim->wait_idle(-1) && identity(CUSHIM_SIM_USER_OBJECT, (uintptr_t)object)));
    EXPECT_EQ(cushim_release(one), CUSHIM_OK);
    AWAIT(destroyed, 1);
    expect_nothing_left();
}

enum { SHARED_SIZE = 4 << 20, SMALLER_SIZE = 3 << 20 };

INHERITED static struct {
    CUipcMemHandle shared, smaller;
} handles;

static bool export_both(void)
{
    use_primary_context();
    return !cushim_cuIpcGetMemHandle(&handles.shared, allocate(SHARED_SIZE, NULL)) &&
           !cushim_cuIpcGetMemHandle(&handles.smaller, allocate(SMALLER_SIZE, NULL));
}

static CUdeviceptr import(CUipcMemHandle handle, cushim_ref *ref)
{
    CUdeviceptr memory;
    OK(cushim_cuIpcOpenMemHandle_owned(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, ref));
    return memory;
}

static void import_across_a_reset(CUipcMemHandle first)
{
    allow_in_log(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    cushim_ref ref;
    cushim_allocation found;
    CUdeviceptr dead = import(first, &ref);
    pthread_t resetter =
        start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_AFTER, only_reset_primary, NULL);
    use_primary_context();
    EXPECT_EQ(import(handles.shared, &ref), dead);
    OK(cushim_find_allocation(dead + SHARED_SIZE - 1, &found));
    EXPECT_EQ(found.ref, ref);
    finish_held(resetter);
    OK(cushim_release(ref));
}

/* The count that a plain close takes must not be the dead import's. */
static void close_across_a_reset(void)
{
    cushim_ref ref;
    CUdeviceptr dead = import(handles.shared, &ref);
    OK(cushim_disown(ref));
    pthread_t resetter =
        start_held("cuDevicePrimaryCtxReset", CUSHIM_SIM_AFTER, only_reset_primary, NULL);
    use_primary_context();
    EXPECT_EQ(import(handles.shared, &ref), dead);
    OK(cushim_cuIpcCloseMemHandle(dead));
    finish_held(resetter);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
}

static void import_after_an_unseen_close(void)
{
    cushim_ref ref;
    cushim_allocation found;
    CUdeviceptr dead = import(handles.smaller, &ref);
    OK(cushim_disown(ref));
    OK(RAW(cuIpcCloseMemHandle)(dead));
    EXPECT_EQ(import(handles.shared, &ref), dead);
    OK(cushim_find_allocation(dead + SHARED_SIZE - 1, &found));
    EXPECT_EQ(found.ref, ref);
    OK(cushim_release(ref));
}

static void import_memory(void)
{
    use_primary_context();
    if (sim) {
        import_across_a_reset(handles.shared);
        import_across_a_reset(handles.smaller);
        close_across_a_reset();
        import_after_an_unseen_close();
    }
    cushim_ref first, second;
    cushim_allocation found;
    CUdeviceptr memory = import(handles.shared, &first);
    EXPECT_EQ(import(handles.shared, &second), memory);

    EXPECT_EQ(release_elsewhere(first, NULL), CUSHIM_OK);
    EXPECT_EQ(cushim_find_allocation(memory + SHARED_SIZE - 1, &found), CUSHIM_OK);
    EXPECT(found.size == SHARED_SIZE && found.ref == second);
    OK(cushim_cuMemsetD8(memory, 1, SHARED_SIZE));
    OK(cushim_cuCtxSynchronize());
    EXPECT_EQ(cushim_release(second), CUSHIM_OK);
    expect_nothing_left();
}

#ifdef _WIN32
TEST(memory_of_another_process_is_closed_by_its_last_ref)
{
    if (!export_both())
        skip("this driver shares no memory between processes");
    OK(run_apart(import_memory));
    OK(cushim_cuDevicePrimaryCtxReset(0));
}
#else
/* Keeps the memory until the other end of the socket closes. */
static void export_memory(int socket)
{
    if (export_both() && write(socket, &handles, sizeof handles) == sizeof handles)
        EXPECT_EQ(read(socket, &handles, 1), 0);
    _exit(0);
}

TEST(memory_of_another_process_is_closed_by_its_last_ref)
{
    int sockets[2];
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    pid_t exporter = fork();
    close(sockets[exporter == 0]);
    if (exporter == 0)
        export_memory(sockets[0]);

    if (read(sockets[1], &handles, sizeof handles) != sizeof handles)
        skip("this driver shares no memory between processes");
    import_memory();
    close(sockets[1]);
    EXPECT_EQ(waitpid(exporter, NULL, 0), exporter);
}
#endif
