#include "conformance.h"

#include <pthread.h>

/* That something does not happen can only be watched for so long. A slow machine may make such a
 * check miss a difference, but cannot make it fail. */
enum { WATCH_MS = 100 };

CUcontext create_context(void)
{
    CUcontext context;
    OK(cuInit, 0);
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate, &context, NULL, 0, 0);
#else
    OK(cuCtxCreate, &context, 0, 0);
#endif
    return context;
}

CUstream create_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate, &stream, flags);
    return stream;
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address;
    OK(cuMemAlloc, &address, size);
    return address;
}

CUmemGenericAllocationHandle map_granule(CUdeviceptr address)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical;
    OK(cuMemCreate, &physical, GRANULE, &properties, 0);
    OK(cuMemMap, address, GRANULE, 0, physical, 0);
    OK(cuMemSetAccess, address, GRANULE, &access, 1);
    return physical;
}

#if CUDA_VERSION >= 12040
CUgreenCtx create_green_context(void)
{
    CUdevResource whole, part, rest;
    CUdevResourceDesc descriptor;
    CUgreenCtx green;
    OK(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
    OK(cuDevSmResourceSplitByCount, &part, &(unsigned){1}, &whole, &rest, 0, 8);
    OK(cuDevResourceGenerateDesc, &descriptor, &part, 1);
    OK(cuGreenCtxCreate, &green, descriptor, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    return green;
}
#endif

static void make_memory(struct objects *objects)
{
    static char buffer[4096];
    CUmemPoolProps pool = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                           .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    objects->device = allocate(256);
    objects->registered = buffer;
    OK(cuMemAllocManaged, &objects->managed, 256, CU_MEM_ATTACH_GLOBAL);
    OK(cuMemHostAlloc, &objects->pinned, 256, CU_MEMHOSTALLOC_PORTABLE);
    OK(cuMemHostRegister, buffer, sizeof buffer, 0);
    OK(cuMemPoolCreate, &objects->pool, &pool);
    OK(cuMemAllocAsync, &objects->pooled, 256, objects->stream);
    OK(cuStreamSynchronize, objects->stream);
    OK(cuMemAddressReserve, &objects->range, GRANULE, 0, 0, 0);
    objects->physical = map_granule(objects->range);
}

void make_objects(struct objects *objects)
{
    objects->stream = create_stream(CU_STREAM_NON_BLOCKING);
    make_memory(objects);
    OK(cuEventCreate, &objects->event, 0);
    OK(cuModuleLoadData, &objects->module, test_ptx());
    OK(cuLibraryLoadData, &objects->library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0);
    OK(cuLinkCreate, 0, NULL, NULL, &objects->link);

    CUDA_ARRAY3D_DESCRIPTOR shape = {16, 16, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
    OK(cuArray3DCreate, &objects->array, &shape);
    OK(cuMipmappedArrayCreate, &objects->mipmap, &shape, 2);
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY, .res.array = {objects->array}};
    OK(cuTexObjectCreate, &objects->texture, &resource, &(CUDA_TEXTURE_DESC){.flags = 0}, NULL);
    OK(cuSurfObjectCreate, &objects->surface, &resource);

    static struct latch calls;
    CUDA_HOST_NODE_PARAMS host = {count_call, &calls};
    OK(cuGraphCreate, &objects->graph, 0);
    OK(cuGraphAddHostNode, &(CUgraphNode){NULL}, objects->graph, NULL, 0, &host);
    OK(cuGraphInstantiate, &objects->exec, objects->graph, 0);
}

CUcontext current_context(void)
{
    CUcontext context;
    OK(cuCtxGetCurrent, &context);
    return context;
}

bool is_allocated(CUdeviceptr address)
{
    unsigned type;
    return RAW(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CUDA_SUCCESS;
}

void set_capture_mode(CUstreamCaptureMode mode)
{
    OK(cuThreadExchangeStreamCaptureMode, &mode);
}

void count_call(void *latch)
{
    latch_add(latch);
}

void attach_user_object(CUgraph graph, struct latch *destroyed)
{
    CUuserObject object;
    OK(cuUserObjectCreate, &object, destroyed, count_call, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    OK(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

bool stays_at_zero(struct latch *latch)
{
    return !latch_wait_for(latch, 1, WATCH_MS);
}

struct errand {
    void (*function)(void *);
    void *data;
    CUcontext context;
    struct latch started, finished;
    pthread_t thread;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    OK(cuCtxSetCurrent, errand->context);
    latch_add(&errand->started);
    errand->function(errand->data);
    latch_add(&errand->finished);
    return NULL;
}

static void start(struct errand *errand)
{
    errand->context = current_context();
    ck_assert_int_eq(pthread_create(&errand->thread, NULL, run_errand, errand), 0);
    latch_wait(&errand->started, 1);
}

void on_other_thread(void (*function)(void *), void *data)
{
    struct errand errand = {.function = function, .data = data};
    start(&errand);
    pthread_join(errand.thread, NULL);
}

bool waits_for(struct gate *gate, void (*function)(void *), void *data)
{
    struct errand errand = {.function = function, .data = data};
    gate_wait_reached(gate);
    start(&errand);
    bool waited = stays_at_zero(&errand.finished);
    gate_open(gate);
    pthread_join(errand.thread, NULL);
    return waited;
}
