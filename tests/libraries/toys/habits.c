#include "habits.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdlib.h>

struct habits_plan_st {
    CUdeviceptr memory;
};

struct habits_link_st {
    CUdeviceptr memory;
    _Atomic habits_status state;
    atomic_int graphs;
};

static atomic_int live, aborted;
static habits_link *split_output;
static int split_gives_none;
static CUstream registration;

static habits_status count(int change, CUresult result)
{
    live += result ? 0 : change;
    return result ? HABITS_FAILED : HABITS_OK;
}

static CUcontext primary(void)
{
    CUcontext context = NULL;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    return context;
}

int habits_live(void)
{
    return live;
}

int habits_aborted(void)
{
    return aborted;
}

habits_status habits_plan_create(habits_plan *plan)
{
    static struct habits_plan_st plans[4];
    static int used;
    *plan = &plans[used++];
    return count(1, CUDA_SUCCESS);
}

habits_status habits_plan_run(habits_plan plan)
{
    CUcontext current = NULL;
    cuInit(0);
    cuCtxGetCurrent(&current);
    cuCtxPushCurrent(current ? current : primary());
    CUresult result = plan->memory ? CUDA_SUCCESS : cuMemAlloc(&plan->memory, 64);
    cuCtxPopCurrent(NULL);
    return count(0, result);
}

habits_status habits_plan_create_ready(habits_plan *plan)
{
    habits_plan_create(plan);
    return habits_plan_run(*plan);
}

habits_status habits_plan_destroy(habits_plan plan)
{
    return count(-1, plan->memory ? cuMemFree(plan->memory) : CUDA_SUCCESS);
}

habits_status habits_hub_create(habits_hub *hub)
{
    static char only;
    *hub = (habits_hub)&only;
    return count(1, CUDA_SUCCESS);
}

habits_status habits_hub_destroy(habits_hub hub)
{
    (void)hub;
    return count(-1, CUDA_SUCCESS);
}

/* A destroyed link's address is the next one handed out. */
static habits_link take_link(void)
{
    static struct habits_link_st links[8];
    habits_link link = links;
    while (link->memory)
        link++;
    return link;
}

habits_status habits_link_create(habits_link *link, habits_status state)
{
    if (state == HABITS_INVALID)
        return state;
    habits_link made = take_link();
    made->state = state;
    cuCtxPushCurrent(primary());
    count(1, cuMemAlloc(&made->memory, 64));
    cuCtxPopCurrent(NULL);
    __atomic_store_n(link, made, __ATOMIC_RELEASE);
    return state;
}

habits_status habits_link_state(habits_link link, habits_status *state)
{
    *state = link->state;
    return HABITS_OK;
}

habits_status habits_link_set_state(habits_link link, habits_status state)
{
    link->state = state;
    return HABITS_OK;
}

static void graph_is_gone(void *link)
{
    ((habits_link)link)->graphs--;
}

habits_status habits_link_send(habits_link link, cudaStream_t stream)
{
    CUstreamCaptureStatus status;
    CUgraph graph;
    CUuserObject object;
#if CUDA_VERSION >= 13000
    CUresult result = cuStreamGetCaptureInfo(stream, &status, NULL, &graph, NULL, NULL, NULL);
#else
    CUresult result = cuStreamGetCaptureInfo(stream, &status, NULL, &graph, NULL, NULL);
#endif
    if (result || status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return count(0, result);
    link->graphs++;
    cuUserObjectCreate(&object, link, graph_is_gone, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    return count(0, cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
}

static habits_status end_link(habits_link link)
{
    while (link->graphs)
        continue;
    CUdeviceptr memory = link->memory;
    link->memory = 0;
    return count(-1, cuMemFree(memory));
}

habits_status habits_link_destroy(habits_link link)
{
    if (link->state != HABITS_OK)
        abort();
    return end_link(link);
}

habits_status habits_link_abort(habits_link link)
{
    aborted++;
    return end_link(link);
}

habits_status habits_link_split(habits_link *link, int none)
{
    *link = NULL;
    split_output = link;
    split_gives_none = none;
    return HABITS_OK;
}

habits_status habits_finish_unseen(void)
{
    if (!split_gives_none)
        return habits_link_create(split_output, HABITS_OK);
    *split_output = NULL;
    return HABITS_OK;
}

habits_status habits_finish(void)
{
    return habits_finish_unseen();
}

habits_status habits_alloc(void **memory, size_t size, int plain)
{
    CUdeviceptr address = 0;
    CUresult result = plain ? cuMemAlloc(&address, size) : cuMemAllocAsync(&address, size, NULL);
    *memory = (void *)(uintptr_t)address;
    return count(1, result);
}

habits_status habits_free(void *memory)
{
    cuCtxSetCurrent(primary());
    return count(-1, cuMemFree((uintptr_t)memory));
}

habits_status habits_register(const void *address)
{
    (void)address;
    return registration ? HABITS_INVALID : count(1, cuStreamCreate(&registration, 0));
}

habits_status habits_deregister(const void *address)
{
    (void)address;
    CUresult result = cuStreamDestroy(registration);
    registration = NULL;
    return count(-1, result);
}
