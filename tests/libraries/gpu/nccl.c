/* Each communicator has one rank, and talks to itself over the loopback interface. */
#include "lifecycle.h"

#include <cushim_nccl.h>
#include <sched.h>

__attribute__((constructor)) static void stay_on_loopback(void)
{
    static const char *const settings[][2] = {{"NCCL_SOCKET_IFNAME", "lo"},
                                              {"NCCL_NET", "Socket"},
                                              {"NCCL_IB_DISABLE", "1"},
                                              {"NCCL_NET_PLUGIN", "none"},
                                              {"NCCL_RAS_ENABLE", "0"}};
    for (size_t i = 0; i < LENGTH(settings); i++)
        setenv(settings[i][0], settings[i][1], 1);
    unsetenv("NCCL_COMM_ID");
}

static ncclResult_t start(bool blocking, ncclComm_t *communicator, cushim_ref *ref)
{
    ncclUniqueId id;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking;
    OK(cushim_ncclGetUniqueId(&id));
    return cushim_ncclCommInitRankConfig_owned(communicator, 1, id, 0, &config, ref);
}

static ncclResult_t finish(ncclComm_t communicator)
{
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress && sched_yield() == 0)
        OK(cushim_ncclCommGetAsyncError(communicator, &state));
    return state;
}

static cushim_ref make_communicator(void)
{
    cushim_ref ref;
    OK(start(true, &(ncclComm_t){NULL}, &ref));
    return ref;
}

static cushim_ref make_memory(void)
{
    cushim_ref ref;
    OK(cushim_ncclMemAlloc_owned(&(void *){NULL}, 4096, &ref));
    return ref;
}

static void exchange(ncclComm_t communicator, const int *from, int *to, CUstream stream)
{
    OK(cushim_ncclGroupStart());
    OK(cushim_ncclSend(from, 1, ncclInt, 0, communicator, stream));
    OK(cushim_ncclRecv(to, 1, ncclInt, 0, communicator, stream));
    OK(cushim_ncclGroupEnd());
}

static void send_to_self(void *communicator)
{
    int value = 0, *to = upload(&value, sizeof value);
    exchange(communicator, upload(&(int){7}, sizeof value), to, NULL);
    download(&value, to, sizeof value);
    EXPECT_EQ(value, 7);
}

static void fill(void *memory)
{
    int value;
    OK(RAW(cuMemsetD32)((uintptr_t)memory, 7, 1));
    download(&value, memory, sizeof value);
    EXPECT_EQ(value, 7);
}

LIBRARY(nccl, ON_GPU, {"communicator", make_communicator, send_to_self, DIES},
        {"memory", make_memory, fill, SURVIVES});

static void await_objects(uint64_t count)
{
    while (live_objects() != count)
        OK(cushim_flush(-1));
}

TEST(a_graph_keeps_its_communicator, .seconds = 60)
{
    ncclComm_t communicator;
    CUstream stream;
    CUgraph graph;
    cushim_ref ref, graph_ref;
    OK(start(true, &communicator, &ref));
    send_to_self(communicator);
    int *from = upload(&(int){7}, sizeof *from), *to = upload(&(int){0}, sizeof *to);
    OK(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    exchange(communicator, from, to, stream);
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &graph_ref));
    OK(cushim_release(ref));
    EXPECT_EQ(live_objects(), 2);
    OK(cushim_release_later(graph_ref));
    await_objects(0);
}

TEST(a_release_waits_for_a_communicator_in_progress, .seconds = 60)
{
    cushim_ref ref;
    EXPECT_EQ(start(false, &(ncclComm_t){NULL}, &ref), ncclInProgress);
    OK(cushim_release(ref));
    await_objects(0);
}

TEST(a_communicator_that_failed_to_start_is_released, .repeat = 2)
{
    ncclComm_t communicator;
    cushim_ref ref;
    setenv("NCCL_NET", "Nonesuch", 1);
    ncclResult_t status = start(_i, &communicator, &ref);
    EXPECT_EQ(status == ncclInProgress ? finish(communicator) : status, ncclInvalidUsage);
    OK(cushim_release(ref));
    EXPECT_EQ(live_objects(), 0);
}

TEST(a_ref_owns_the_result_of_a_split_that_ends_later, .repeat = 2)
{
    bool grouped = _i;
    ncclComm_t parent, child, none;
    cushim_ref parent_ref, ref, null_ref;
    cushim_scope scope;
    start(grouped, &parent, &parent_ref);
    OK(finish(parent));
    if (grouped)
        OK(cushim_ncclGroupStart());
    OK(cushim_ncclCommSplit_owned(parent, 0, 0, &child, NULL, &ref));
    OK(grouped ? cushim_ncclGroupEnd() : finish(parent));
    OK(cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope));
    EXPECT(child && scope.handle == (uintptr_t)child);
    cushim_leave(&scope);

    OK(cushim_ncclCommSplit_owned(parent, NCCL_SPLIT_NOCOLOR, 0, &none, NULL, &null_ref));
    OK(finish(parent));
    OK(cushim_release(null_ref));
    OK(cushim_release(ref));
    OK(cushim_release(parent_ref));
    EXPECT_EQ(live_objects(), 0);
}

TEST(a_communicator_belongs_to_the_primary_context_whichever_is_current, .repeat = 2)
{
    ncclComm_t communicator;
    cushim_ref ref;
    use_new_context();
    start(_i, &communicator, &ref);
    OK(finish(communicator));
    EXPECT_EQ(release_after_reset(ref), CUSHIM_GONE);
}

TEST(a_release_of_memory_leaves_its_own_context_current)
{
    CUcontext other = use_new_context();
    cushim_ref ref = make_memory();
    OK(cushim_cuCtxSetCurrent(other));
    OK(cushim_release(ref));
    EXPECT_EQ(current_context(), other);
}

TEST(memory_dies_with_its_context_where_virtual_memory_is_off)
{
    setenv("NCCL_CUMEM_ENABLE", "0", 1);
    EXPECT_EQ(release_after_reset(make_memory()), CUSHIM_GONE);
}

BEFORE_EACH
{
    need_this_library();
    use_primary_context();
}
