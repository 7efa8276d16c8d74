#include "conformance.h"

CUcontext create_context(void)
{
    CUcontext context;
    OK(RAW(cuInit)(0));
#if CUDA_VERSION >= 13000
    OK(RAW(cuCtxCreate)(&context, NULL, 0, 0));
#else
    OK(RAW(cuCtxCreate)(&context, 0, 0));
#endif
    return context;
}

CUstream create_stream(unsigned flags)
{
    CUstream stream;
    OK(RAW(cuStreamCreate)(&stream, flags));
    return stream;
}

CUevent create_event(void)
{
    CUevent event;
    OK(RAW(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address;
    OK(RAW(cuMemAlloc)(&address, size));
    return address;
}

CUmemGenericAllocationHandle map_granule(CUdeviceptr address)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical;
    OK(RAW(cuMemCreate)(&physical, GRANULE, &properties, 0));
    OK(RAW(cuMemMap)(address, GRANULE, 0, physical, 0));
    OK(RAW(cuMemSetAccess)(address, GRANULE, &access, 1));
    return physical;
}

#if CUDA_VERSION >= 12040
CUgreenCtx create_green_context(void)
{
    CUdevResource whole, part, rest;
    CUdevResourceDesc descriptor;
    CUgreenCtx green;
    OK(RAW(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(RAW(cuDevSmResourceSplitByCount)(&part, &(unsigned){1}, &whole, &rest, 0, 8));
    OK(RAW(cuDevResourceGenerateDesc)(&descriptor, &part, 1));
    OK(RAW(cuGreenCtxCreate)(&green, descriptor, 0, CU_GREEN_CTX_DEFAULT_STREAM));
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
    OK(RAW(cuMemAllocManaged)(&objects->managed, 256, CU_MEM_ATTACH_GLOBAL));
    OK(RAW(cuMemHostAlloc)(&objects->pinned, 256, CU_MEMHOSTALLOC_PORTABLE));
    OK(RAW(cuMemHostRegister)(buffer, sizeof buffer, 0));
    OK(RAW(cuMemPoolCreate)(&objects->pool, &pool));
    OK(RAW(cuMemAllocAsync)(&objects->pooled, 256, objects->stream));
    OK(RAW(cuStreamSynchronize)(objects->stream));
    OK(RAW(cuMemAddressReserve)(&objects->range, GRANULE, 0, 0, 0));
    objects->physical = map_granule(objects->range);
}

void make_objects(struct objects *objects)
{
    objects->stream = create_stream(CU_STREAM_NON_BLOCKING);
    make_memory(objects);
    OK(RAW(cuEventCreate)(&objects->event, 0));
    OK(RAW(cuModuleLoadData)(&objects->module, test_ptx()));
    OK(RAW(cuLibraryLoadData)(&objects->library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    OK(RAW(cuLinkCreate)(0, NULL, NULL, &objects->link));

    CUDA_ARRAY3D_DESCRIPTOR shape = {16, 16, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
    OK(RAW(cuArray3DCreate)(&objects->array, &shape));
    OK(RAW(cuMipmappedArrayCreate)(&objects->mipmap, &shape, 2));
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY, .res.array = {objects->array}};
    OK(RAW(cuTexObjectCreate)(&objects->texture, &resource, &(CUDA_TEXTURE_DESC){.flags = 0},
                              NULL));
    OK(RAW(cuSurfObjectCreate)(&objects->surface, &resource));

    static atomic_int calls;
    CUDA_HOST_NODE_PARAMS host = {count_call, &calls};
    OK(RAW(cuGraphCreate)(&objects->graph, 0));
    OK(RAW(cuGraphAddHostNode)(&(CUgraphNode){NULL}, objects->graph, NULL, 0, &host));
    OK(RAW(cuGraphInstantiate)(&objects->exec, objects->graph, 0));
}

bool is_allocated(CUdeviceptr address)
{
    unsigned type;
    return RAW(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CUDA_SUCCESS;
}

void set_capture_mode(CUstreamCaptureMode mode)
{
    OK(RAW(cuThreadExchangeStreamCaptureMode)(&mode));
}

void count_call(void *counter)
{
    ++*(atomic_int *)counter;
}

void attach_user_object(CUgraph graph, atomic_int *destroyed)
{
    CUuserObject object;
    OK(RAW(cuUserObjectCreate)(&object, destroyed, count_call, 1,
                               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(RAW(cuGraphRetainUserObject)(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
}

bool stays_at_zero(atomic_int *counter)
{
    settle();
    return *counter == 0;
}

struct errand {
    void (*function)(void *);
    void *data;
    CUcontext context;
    atomic_int started, finished;
    pthread_t thread;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    OK(RAW(cuCtxSetCurrent)(errand->context));
    errand->started++;
    errand->function(errand->data);
    errand->finished++;
    return NULL;
}

static void start(struct errand *errand)
{
    errand->context = current_context();
    errand->thread = start_thread(run_errand, errand);
    AWAIT(errand->started, 1);
}

void on_other_thread(void (*function)(void *), void *data)
{
    struct errand errand = {.function = function, .data = data};
    start(&errand);
    join_thread(errand.thread);
}

bool waits_for(struct gate *gate, void (*function)(void *), void *data)
{
    struct errand errand = {.function = function, .data = data};
    gate_wait_reached(gate);
    start(&errand);
    bool waited = stays_at_zero(&errand.finished);
    gate_open(gate);
    join_thread(errand.thread);
    return waited;
}
