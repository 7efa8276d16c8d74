/* Fails each allocation of the runtime in turn, and then each with all that follow it in the same
 * call. The call either succeeds, or reports it and changes nothing, so that trying again works.
 * The linker sends the runtime's allocations here; the simulator's stay as they are. */
#include "fixture.h"

#include <errno.h>
#include <stdatomic.h>
#ifdef _WIN32
#include <windows.h>
#endif

static _Atomic long countdown; /* the allocation that takes it to 0 fails */
static atomic_bool exhausted;
INHERITED static atomic_bool keeps_failing;
INHERITED static int failing_allocation;

#ifdef _WIN32
/* mingw's gcc allocates the harness's thread variables at first use, and aborts if it cannot. */
static DWORD is_in_compilers_code;
void *__real___emutls_get_address(void *variable);

__attribute__((constructor(101))) static void take_slot(void)
{
    is_in_compilers_code = TlsAlloc();
}

void *__wrap___emutls_get_address(void *variable)
{
    TlsSetValue(is_in_compilers_code, variable);
    void *address = __real___emutls_get_address(variable);
    TlsSetValue(is_in_compilers_code, NULL);
    return address;
}
#endif

static bool fails(void)
{
#ifdef _WIN32
    if (TlsGetValue(is_in_compilers_code))
        return false;
#endif
    bool now = --countdown == 0;
    if (now && keeps_failing)
        exhausted = true;
    return now || exhausted;
}

/* NOLINTBEGIN: the linker chooses these names. */
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;

void *__wrap_malloc(size_t size)
{
    return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails() ? NULL : __real_calloc(count, size);
}

#ifdef _WIN32
/* These two are called through the table of imports. */
extern __typeof__(&_aligned_malloc) __real___imp__aligned_malloc;
extern __typeof__(&CreateThread) __real___imp_CreateThread;

static void *allocate_aligned(size_t size, size_t alignment)
{
    return fails() ? NULL : __real___imp__aligned_malloc(size, alignment);
}

static HANDLE WINAPI create_thread(SECURITY_ATTRIBUTES *security, SIZE_T stack,
                                   LPTHREAD_START_ROUTINE run, void *data, DWORD flags, DWORD *id)
{
    return fails() ? NULL : __real___imp_CreateThread(security, stack, run, data, flags, id);
}

__typeof__(&_aligned_malloc) __wrap___imp__aligned_malloc = allocate_aligned;
__typeof__(&CreateThread) __wrap___imp_CreateThread = create_thread;
#else
__typeof__(aligned_alloc) __real_aligned_alloc, __wrap_aligned_alloc;
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : __real_aligned_alloc(alignment, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *data)
{
    return fails() ? EAGAIN : __real_pthread_create(thread, attributes, run, data);
}
#endif

/* NOLINTEND */

static _Atomic uint64_t given, called, dropped;

struct snapshot {
    uint64_t objects, bytes, created;
};

static struct snapshot snapshot(void)
{
    cushim_sim_counts driver;
    sim->count(CUSHIM_SIM_ANY_KIND, &driver);
    cushim_counts counts = count();
    return (struct snapshot){counts.objects, counts.bytes, driver.created};
}

static bool must_retry(CUresult status, struct snapshot before, const char *call)
{
    exhausted = false;
    if (status == CUDA_SUCCESS)
        return false;
    struct snapshot after = snapshot();
    if (status != CUDA_ERROR_OUT_OF_MEMORY || countdown > 0 ||
        !strstr(cushim_last_error(), "memory") || memcmp(&before, &after, sizeof after) != 0)
        FAIL("allocation %d: %s gave %d: %s", failing_allocation, call, status,
             cushim_last_error());
    return true;
}

#define ATTEMPT(call) for (struct snapshot before = snapshot(); must_retry(call, before, #call);)

static void flush(void)
{
    cushim_status status = cushim_flush(-1);
    exhausted = false;
    if (status == CUSHIM_FAILED && strstr(cushim_last_error(), "thread"))
        status = cushim_flush(-1);
    EXPECT_EQ(status, CUSHIM_OK);
}

static void use_objects(void)
{
    static cushim_ref refs[100]; /* enough to grow some tables */
    CUdeviceptr memory;
    for (size_t i = 0; i < LENGTH(refs); i++) {
        if (i % 10)
            ATTEMPT(cushim_cuMemAllocHost_owned(&(void *){0}, 0, &refs[i]));
        else
            ATTEMPT(cushim_cuMemAlloc_owned(&memory, 8192, &refs[i]));
    }
    EXPECT_EQ(count().allocations, LENGTH(refs) / 10);
    EXPECT_EQ(cushim_find_allocation(memory + 8191, NULL), CUSHIM_OK);
    for (size_t i = 0; i < LENGTH(refs); i++)
        EXPECT_EQ((i % 20 ? cushim_release : cushim_release_later)(refs[i]), CUSHIM_OK);
    flush();
}

static void use_contexts(void)
{
    CUcontext context;
    CUstream stream;
    cushim_ref context_ref, stream_ref;
    for (int explicitly = 0; explicitly < 2; explicitly++) {
        ATTEMPT(any_context_create(&context, &context_ref));
        ATTEMPT(cushim_cuStreamCreate_owned(&stream, 0, &stream_ref));
        OK(cushim_cuCtxPopCurrent(&context));
        if (explicitly)
            ATTEMPT(cushim_cuCtxDestroy(context));
        EXPECT_EQ(cushim_release(context_ref), explicitly ? CUSHIM_GONE : CUSHIM_OK);
        EXPECT_EQ(cushim_release(stream_ref), explicitly ? CUSHIM_GONE : CUSHIM_OK);
        flush();
    }
}

/* Makes both the green and the primary context known at once. */
static void use_green_context(void)
{
#if CUDA_VERSION >= 12050
    if (!driver_has("cuGreenCtxCreate"))
        return;
    CUdevResource resource;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    cushim_ref green_ref, stream_ref;
    OK(cushim_cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    OK(cushim_cuDevResourceGenerateDesc(&description, &resource, 1));
    ATTEMPT(cushim_cuGreenCtxCreate_owned(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM,
                                          &green_ref));
    cushim_scope scope;
    EXPECT_EQ(cushim_enter(green_ref, 0, &scope), CUSHIM_OK);
    EXPECT(current_context() == (CUcontext)green);
    ATTEMPT(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &stream_ref));
    cushim_leave(&scope);
    EXPECT_EQ(cushim_release(green_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_OK);
    flush();
#endif
}

static void call(void *data)
{
    (void)data;
    called++;
}

static void drop(void *data)
{
    (void)data;
    dropped++;
}

/* Each attempt consumes its data. */
static void *data(void)
{
    given++;
    return NULL;
}

#if CUDA_VERSION >= 12090
static void log_call(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level;
    EXPECT_EQ(strlen(message), length);
    call(data);
}
#endif

/* A repeating call that cannot be copied is lost, and counted. */
static void use_log_callback(cushim_client *client)
{
#if CUDA_VERSION >= 12090
    if (driver_has("cuLogsRegisterCallback")) {
        cushim_ref ref;
        ATTEMPT(cushim_cuLogsRegisterCallback_closure(log_call, data(), NULL, client, drop, &ref));
        EXPECT_EQ(sim->raise_log(CU_LOG_LEVEL_ERROR, "text"), 1 + log_listeners());
        cushim_client_dispatch(client, 0);
        EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
        return;
    }
#endif
    (void)client;
    called++;
}

static void use_closures(unsigned flags)
{
    CUstream stream;
    CUgraph graph;
    CUgraphExec exec;
    cushim_ref refs[3];
    cushim_client *client;
    while (!(client = cushim_client_open(flags)))
        exhausted = false;
    ATTEMPT(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &refs[0]));
    uint64_t expected = called + count().lost_calls + 3;

    ATTEMPT(cushim_cuLaunchHostFunc_closure(stream, call, data(), client, drop, NULL));
    ATTEMPT(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ATTEMPT(cushim_cuLaunchHostFunc_closure(stream, call, data(), client, drop, NULL));
    ATTEMPT(cushim_cuStreamEndCapture_owned(stream, &graph, &refs[1]));
    ATTEMPT(cushim_cuGraphInstantiateWithFlags_owned(&exec, graph, 0, &refs[2]));
    OK(cushim_cuGraphLaunch(exec, stream));
    OK(cushim_cuStreamSynchronize(stream));
    use_log_callback(client);
    for (size_t i = 0; i < LENGTH(refs); i++)
        EXPECT_EQ(cushim_release(refs[i]), CUSHIM_OK);
    flush();
    EXPECT(sim->wait_idle(-1));
    while (cushim_client_dispatch(client, 0) > 0)
        continue;

    EXPECT_EQ(called + count().lost_calls, expected);
    EXPECT_EQ(dropped, given);
    EXPECT_EQ(cushim_client_close(client, -1), CUSHIM_OK);
}

enum { NOTHING_FAILED = 10 };

static void use_everything(void)
{
    countdown = failing_allocation;
    ATTEMPT(cushim_cuInit(0));
    use_green_context();
    use_primary_context();
    use_objects();
    use_contexts();
    use_closures(CUSHIM_DIRECT);
    use_closures(CUSHIM_QUEUED);
    ATTEMPT(cushim_cuDevicePrimaryCtxReset(0));
    expect_nothing_left();
    bool nothing_failed = atomic_exchange(&countdown, -1) > 0;
    exit(nothing_failed ? NOTHING_FAILED : 0);
}

static void fail_each_in_turn(void)
{
    int status = 0;
    for (failing_allocation = 1; status == 0; failing_allocation++)
        status = run_apart(use_everything);
    if (status != NOTHING_FAILED || failing_allocation < 20)
        FAIL("allocation %d: status %d", failing_allocation - 1, status);
}

TEST(one_allocation_fails)
{
    need_simulator("asks what the driver has made");
    fail_each_in_turn();
}

TEST(all_fail_until_the_call_returns)
{
    need_simulator("asks what the driver has made");
    keeps_failing = true;
    fail_each_in_turn();
}
