/* Operations on closures. Calls and drops release refs in their turn, as a language's
 * finalizers would. */
#include "torture.h"

#include <stdlib.h>

enum { ALIVE = 0x600dda7a };

struct payload {
    int magic;
    bool once;
    struct tenant *tenant; /* NULL for no client */
    atomic_int running, calls;
};

static _Atomic uint64_t made, dropped;

uint64_t closures_made(void)
{
    return made;
}

uint64_t closures_undropped(void)
{
    return made - dropped;
}

static struct payload *new_payload(bool once)
{
    struct payload *payload = calloc(1, sizeof *payload);
    EXPECT(payload);
    payload->magic = ALIVE;
    payload->once = once;
    if (random_below(4))
        payload->tenant = any_tenant();
    made++;
    return payload;
}

static cushim_client *client_of(const struct payload *payload)
{
    return payload->tenant ? payload->tenant->client : NULL;
}

static void call(void *data)
{
    struct payload *payload = data;
    payload->running++;
    EXPECT(payload->magic == ALIVE && !(payload->calls++ && payload->once));
    if (!random_below(4))
        release_any();
    EXPECT(!payload->tenant || !payload->tenant->closed);
    payload->running--;
}

static void drop(void *data)
{
    struct payload *payload = data;
    EXPECT(payload->magic == ALIVE && payload->running == 0);
    payload->magic = 0;
    free(payload);
    if (!random_below(4))
        release_any();
    dropped++;
}

void own_for_client(void)
{
    struct payload *payload = new_payload(false);
    cushim_client *client = client_of(payload);
    cushim_ref ref = cushim_own(client, drop, payload);
    if (!ref) {
        EXPECT(client && cushim_client_dispatch(client, 0) == -1);
        drop(payload);
    } else if (random_below(4)) {
        shelve(&arenas[random_below(ARENAS)], OTHERS, ref);
    } else if (cushim_disown(ref) == CUSHIM_OK) {
        drop(payload);
    }
}

/* Another thread may have closed the client. */
#define REGISTER(client, call) registered(__LINE__, #call, client, call)

static bool registered(int line, const char *what, cushim_client *client, CUresult status)
{
    if (status == CUDA_ERROR_INVALID_VALUE && client && cushim_client_dispatch(client, 0) == -1)
        return false;
    return tried(__FILE__, line, what, status);
}

static void stream_call(CUstream stream, CUresult status, void *data)
{
    (void)stream;
    EXPECT(status == CUDA_SUCCESS);
    call(data);
}

void queue_host_function(const struct bench *bench)
{
    struct payload *payload = new_payload(true);
    cushim_client *client = client_of(payload);
    cushim_ref ref;
    bool queued =
        random_below(2)
            ? REGISTER(client, cushim_cuLaunchHostFunc_closure(bench->stream, call, payload, client,
                                                               drop, &ref))
            : REGISTER(client, cushim_cuStreamAddCallback_closure(bench->stream, stream_call,
                                                                  payload, 0, client, drop, &ref));
    EXPECT(queued == (ref != 0));
    if (queued && !random_below(4))
        shelve(bench->arena, OTHERS, ref);
}

static void instantiate_and_release(const struct bench *bench, CUgraph graph, cushim_ref graph_ref)
{
    CUgraphExec exec;
    cushim_ref ref;
    if (TRY(cushim_cuGraphInstantiateWithFlags_owned(&exec, graph, 0, &ref)))
        shelve(bench->arena, EXECS, ref);
    shelve(bench->arena, OTHERS, graph_ref);
}

/* Whatever is released meanwhile, here or elsewhere, the capture must stay valid. */
void capture_graph(const struct bench *bench)
{
    make_pool_memory(bench);
    if (!TRY(cushim_cuStreamBeginCapture(bench->stream, CU_STREAM_CAPTURE_MODE_GLOBAL)))
        return;
    struct payload *payload = new_payload(false);
    cushim_client *client = client_of(payload);
    REGISTER(client,
             cushim_cuLaunchHostFunc_closure(bench->stream, call, payload, client, drop, NULL));

    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    INSIST(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    for (int i = 0; i < 4; i++)
        release_somehow(pick(bench->arena, (enum shelf)random_below(SHELVES)));
    INSIST(cushim_cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);

    CUgraph graph;
    cushim_ref ref;
    INSIST(cushim_cuStreamEndCapture_owned(bench->stream, &graph, &ref));
    instantiate_and_release(bench, graph, ref);
}

void build_graph(const struct bench *bench)
{
    CUgraph graph;
    CUgraphNode node;
    cushim_ref ref;
    if (!TRY(cushim_cuGraphCreate_owned(&graph, 0, &ref)))
        return;
    CUDA_HOST_NODE_PARAMS parameters = {call, new_payload(false)};
    cushim_client *client = client_of(parameters.userData);
    if (REGISTER(client, cushim_cuGraphAddHostNode_closure(&node, graph, NULL, 0, &parameters,
                                                           client, drop, NULL)) &&
        random_below(2)) {
        cushim_ref setter;
        parameters.userData = new_payload(false);
        client = client_of(parameters.userData);
        if (REGISTER(client, cushim_cuGraphHostNodeSetParams_closure(node, &parameters, client,
                                                                     drop, &setter)))
            shelve(bench->arena, OTHERS, setter);
    }
    instantiate_and_release(bench, graph, ref);
}

/* The driver does not let two threads use one exec, so this one takes it off its shelf. */
void launch_exec(const struct bench *bench)
{
    cushim_ref ref = atomic_exchange(&bench->arena->shelves[EXECS][random_below(SHELF_SLOTS)], 0);
    cushim_scope scope;
    if (cushim_enter(ref, 0, &scope) != CUSHIM_OK)
        return;
    TRY(cushim_cuGraphLaunch((CUgraphExec)(uintptr_t)scope.handle, bench->stream));
    cushim_leave(&scope);
    shelve(bench->arena, EXECS, ref);
}

/* A close may have ended the closure first. */
#define UNREGISTER(client, call) while (!unregistered(__LINE__, #call, client, call))

#if CUDA_VERSION >= 12040
static bool unregistered(int line, const char *what, cushim_client *client, CUresult status)
{
    return registered(line, what, client, status) || status != INJECTED;
}

static void notification_call(CUasyncNotificationInfo *info, void *data,
                              CUasyncCallbackHandle handle)
{
    EXPECT(info && handle);
    call(data);
}
#endif

#if CUDA_VERSION >= 12090
static void log_call(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level;
    EXPECT(message && length);
    call(data);
}
#endif

void register_log_callback(const struct bench *bench)
{
#if CUDA_VERSION >= 12090
    if (!cushim_cuda_has("cuLogsRegisterCallback")) {
        queue_host_function(bench);
        return;
    }
    struct payload *payload = new_payload(false);
    cushim_client *client = client_of(payload);
    CUlogsCallbackHandle handle;
    cushim_ref ref;
    if (!REGISTER(client, cushim_cuLogsRegisterCallback_closure(log_call, payload, &handle, client,
                                                                drop, &ref)))
        return;
    if (random_below(2)) {
        shelve(bench->arena, OTHERS, ref);
        return;
    }
    UNREGISTER(client, cushim_cuLogsUnregisterCallback(handle));
    EXPECT(cushim_cuLogsUnregisterCallback(handle) == CUDA_ERROR_INVALID_VALUE);
#else
    queue_host_function(bench);
#endif
}

void register_notification(const struct bench *bench)
{
#if CUDA_VERSION >= 12040
    if (!cushim_cuda_has("cuDeviceRegisterAsyncNotification")) {
        queue_host_function(bench);
        return;
    }
    struct payload *payload = new_payload(false);
    cushim_client *client = client_of(payload);
    CUasyncCallbackHandle handle;
    cushim_ref ref;
    if (!REGISTER(client, cushim_cuDeviceRegisterAsyncNotification_closure(
                              0, notification_call, payload, &handle, client, drop, &ref)))
        return;
    if (random_below(2))
        shelve(bench->arena, OTHERS, ref);
    else
        UNREGISTER(client, cushim_cuDeviceUnregisterAsyncNotification(0, handle));
#else
    queue_host_function(bench);
#endif
}

void provoke_callbacks(void)
{
    CUdevice device;
    EXPECT(cushim_cuDeviceGet(&device, -1) != CUDA_SUCCESS);
    if (sim)
        sim->raise_notification(0, 1);
}
