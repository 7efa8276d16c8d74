#include "kinds.h"

enum { SMALL = 256, LARGE = 8192, GRANULE = 2 << 20 };

CUcontext push_new_context(void)
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    DRIVER(cuCtxCreate, &context, NULL, 0, 0);
#else
    DRIVER(cuCtxCreate, &context, 0, 0);
#endif
    return context;
}

CUstream new_stream(void)
{
    CUstream stream;
    DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static void allocate(struct thing *thing, cushim_ref *ref, size_t size)
{
    CUdeviceptr address;
    CREATE(cuMemAlloc, ref, &address, size);
    thing->number = address;
}

static void create_memory(struct thing *thing, cushim_ref *ref)
{
    allocate(thing, ref, SMALL);
}

static void create_large_memory(struct thing *thing, cushim_ref *ref)
{
    allocate(thing, ref, LARGE);
}

static void destroy_memory(const struct thing *thing)
{
    DRIVER(cuMemFree, thing->number);
}

static CUstream pool_stream(void)
{
    static CUstream stream;
    return stream ? stream : (stream = new_stream());
}

static void create_pool_memory(struct thing *thing, cushim_ref *ref)
{
    CUdeviceptr address;
    CREATE(cuMemAllocAsync, ref, &address, SMALL, pool_stream());
    thing->number = address;
}

static void destroy_pool_memory(const struct thing *thing)
{
    DRIVER(cuMemFreeAsync, thing->number, pool_stream());
}

/* Each is the child of one large reservation. */
static void create_mapping(struct thing *thing, cushim_ref *ref)
{
    enum { PLACES = 4096 };
    static CUmemGenericAllocationHandle physical;
    static CUdeviceptr range;
    static size_t made;
    if (!range) {
        const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
        DRIVER(cuMemCreate, &physical, GRANULE, &properties, 0);
        DRIVER(cuMemAddressReserve, &range, (size_t)PLACES * GRANULE, 0, 0, 0);
    }
    thing->number = range + made++ % PLACES * GRANULE;
    CREATE(cuMemMap, ref, thing->number, GRANULE, 0, physical, 0);
}

static void destroy_mapping(const struct thing *thing)
{
    DRIVER(cuMemUnmap, thing->number, GRANULE);
}

static void create_stream(struct thing *thing, cushim_ref *ref)
{
    CUstream stream;
    CREATE(cuStreamCreate, ref, &stream, CU_STREAM_NON_BLOCKING);
    thing->pointer = stream;
}

static void destroy_stream(const struct thing *thing)
{
    DRIVER(cuStreamDestroy, thing->pointer);
}

static void create_event(struct thing *thing, cushim_ref *ref)
{
    CUevent event;
    CREATE(cuEventCreate, ref, &event, 0);
    thing->pointer = event;
}

static void destroy_event(const struct thing *thing)
{
    DRIVER(cuEventDestroy, thing->pointer);
}

static void create_graph(struct thing *thing, cushim_ref *ref)
{
    CUgraph graph;
    CREATE(cuGraphCreate, ref, &graph, 0);
    thing->pointer = graph;
}

static void destroy_graph(const struct thing *thing)
{
    DRIVER(cuGraphDestroy, thing->pointer);
}

static void create_link(struct thing *thing, cushim_ref *ref)
{
    CUlinkState link;
    CREATE(cuLinkCreate, ref, 0, NULL, NULL, &link);
    thing->pointer = link;
}

static void destroy_link(const struct thing *thing)
{
    DRIVER(cuLinkDestroy, thing->pointer);
}

static void retain_primary(struct thing *thing, cushim_ref *ref)
{
    CUcontext context;
    CREATE(cuDevicePrimaryCtxRetain, ref, &context, 0);
    thing->pointer = context;
}

static void release_primary(const struct thing *thing)
{
    (void)thing;
    DRIVER(cuDevicePrimaryCtxRelease, 0);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void retain_user_object(struct thing *thing, cushim_ref *ref)
{
    static CUuserObject object;
    if (!object)
        DRIVER(cuUserObjectCreate, &object, NULL, do_nothing, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    CREATE(cuUserObjectRetain, ref, object, 1);
    thing->pointer = object;
}

static void release_user_object(const struct thing *thing)
{
    DRIVER(cuUserObjectRelease, thing->pointer, 1);
}

static void create_context(struct thing *thing, cushim_ref *ref)
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    CREATE(cuCtxCreate, ref, &context, NULL, 0, 0);
#else
    CREATE(cuCtxCreate, ref, &context, 0, 0);
#endif
    DRIVER(cuCtxPopCurrent, NULL);
    thing->pointer = context;
}

static void destroy_context(const struct thing *thing)
{
    DRIVER(cuCtxDestroy, thing->pointer);
}

static void create_green(struct thing *thing, cushim_ref *ref)
{
    static CUdevResourceDesc description;
    CUgreenCtx green;
    if (!description) {
        CUdevResource resource;
        DRIVER(cuDeviceGetDevResource, 0, &resource, CU_DEV_RESOURCE_TYPE_SM);
        DRIVER(cuDevResourceGenerateDesc, &description, &resource, 1);
    }
    CREATE(cuGreenCtxCreate, ref, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    thing->pointer = green;
}

static void destroy_green(const struct thing *thing)
{
    DRIVER(cuGreenCtxDestroy, thing->pointer);
}

/* Each in a context of its own, which stays: so all have the same handle. */
static void create_texture(struct thing *thing, cushim_ref *ref)
{
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_LINEAR,
                                   .res.linear = {0, CU_AD_FORMAT_FLOAT, 1, SMALL}};
    CUtexObject texture;
    thing->context = push_new_context();
    DRIVER(cuMemAlloc, &resource.res.linear.devPtr, SMALL);
    CREATE(cuTexObjectCreate, ref, &texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL);
    DRIVER(cuCtxPopCurrent, NULL);
    thing->number = texture;
}

static void destroy_texture(const struct thing *thing)
{
    DRIVER(cuCtxPushCurrent, thing->context);
    DRIVER(cuTexObjectDestroy, thing->number);
    DRIVER(cuCtxPopCurrent, NULL);
}

const struct kind memory_kind = {"memory", create_memory, destroy_memory, 0, 0};
const struct kind large_memory_kind = {"large memory", create_large_memory, destroy_memory, 0, 0};
const struct kind stream_kind = {"stream", create_stream, destroy_stream, 0, 0};
const struct kind link_kind = {"link state", create_link, destroy_link, 0, 0};
const struct kind primary_kind = {"primary count", retain_primary, release_primary,
                                  WAITS_FOR_CAPTURES, 0};
const struct kind context_kind = {"context", create_context, destroy_context, WAITS_FOR_CAPTURES,
                                  0};
const struct kind green_kind = {"green context", create_green, destroy_green, WAITS_FOR_CAPTURES,
                                0};

const struct kind *const all_kinds[] = {
    &memory_kind,
    &large_memory_kind,
    &(const struct kind){"pool memory", create_pool_memory, destroy_pool_memory, 0, 0},
    &(const struct kind){"mapping", create_mapping, destroy_mapping, 0, 100},
    &stream_kind,
    &(const struct kind){"event", create_event, destroy_event, 0, 0},
    &(const struct kind){"graph", create_graph, destroy_graph, 0, 0},
    &link_kind,
    &(const struct kind){"texture", create_texture, destroy_texture, 0, 0},
    &(const struct kind){"user object count", retain_user_object, release_user_object, 0, 0},
    &primary_kind,
    &context_kind,
    &green_kind,
    NULL};
