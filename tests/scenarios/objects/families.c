#include "families.h"

enum { SIZE = 4096 };

/* Where the next member's ref goes. */
static cushim_ref *next(struct family *family)
{
    return &family->members[family->size].ref;
}

#define ADD(family, kind, handle, parent) add(family, CUSHIM_SIM_##kind, (uint64_t)(handle), parent)

static int add(struct family *family, int sim_kind, uint64_t handle, int parent)
{
    struct member *member = &family->members[family->size];
    EXPECT(member->ref != 0);
    *member = (struct member){member->ref, handle, identity(sim_kind, handle), sim_kind, parent};
    return family->size++;
}

static void device_memory(struct family *family)
{
    CUdeviceptr memory;
    size_t pitch;
    OK(cushim_cuMemAlloc_owned(&memory, SIZE, next(family)));
    ADD(family, DEVICE_MEMORY, memory, NO_PARENT);
    OK(cushim_cuMemAllocPitch_owned(&memory, &pitch, 100, 7, 4, next(family)));
    ADD(family, DEVICE_MEMORY, memory, NO_PARENT);
    OK(cushim_cuMemAllocManaged_owned(&memory, SIZE, CU_MEM_ATTACH_GLOBAL, next(family)));
    ADD(family, MANAGED_MEMORY, memory, NO_PARENT);
}

static void host_memory(struct family *family)
{
    static char buffers[2][SIZE];
    static unsigned turn; /* a test has at most two such families at once */
    void *host;
    OK(cushim_cuMemAllocHost_owned(&host, SIZE, next(family)));
    ADD(family, PINNED_MEMORY, host, NO_PARENT);
    OK(cushim_cuMemHostAlloc_owned(&host, SIZE, CU_MEMHOSTALLOC_PORTABLE, next(family)));
    ADD(family, PINNED_MEMORY, host, NO_PARENT);
    host = buffers[turn++ % 2];
    OK(cushim_cuMemHostRegister_owned(host, SIZE, 0, next(family)));
    ADD(family, REGISTERED_MEMORY, host, NO_PARENT);
}

static void pool_memory(struct family *family)
{
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemoryPool pool;
    CUdeviceptr memory;
    CUstream stream = create_stream(next(family));
    ADD(family, STREAM, stream, NO_PARENT);
    OK(cushim_cuMemPoolCreate_owned(&pool, &properties, next(family)));
    int parent = ADD(family, POOL, pool, NO_PARENT);
    OK(cushim_cuMemAllocFromPoolAsync_owned(&memory, SIZE, pool, stream, next(family)));
    ADD(family, POOL_MEMORY, memory, parent);
    OK(cushim_cuMemAllocAsync_owned(&memory, SIZE, NULL, next(family)));
    ADD(family, POOL_MEMORY, memory, NO_PARENT);
    OK(cushim_cuCtxSynchronize());
}

static void virtual_memory(struct family *family)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    size_t size;
    CUdeviceptr range;
    CUmemGenericAllocationHandle physical;
    OK(cushim_cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cushim_cuMemAddressReserve_owned(&range, 2 * size, 0, 0, 0, next(family)));
    int parent = ADD(family, ADDRESS_RANGE, range, NO_PARENT);
    OK(cushim_cuMemCreate_owned(&physical, size, &properties, 0, next(family)));
    ADD(family, PHYSICAL_MEMORY, physical, NO_PARENT);
    OK(cushim_cuMemMap_owned(range + size, size, 0, physical, 0, next(family)));
    ADD(family, MAPPING, range + size, parent);
    OK(cushim_cuMemRetainAllocationHandle_owned(&physical, (void *)(range + size), next(family)));
    ADD(family, PHYSICAL_MEMORY, physical, NO_PARENT);
}

static void stream_and_event(struct family *family)
{
    CUstream stream;
    CUevent event;
    OK(cushim_cuStreamCreateWithPriority_owned(&stream, CU_STREAM_NON_BLOCKING, 0, next(family)));
    ADD(family, STREAM, stream, NO_PARENT);
    OK(cushim_cuEventCreate_owned(&event, 0, next(family)));
    ADD(family, EVENT, event, NO_PARENT);
}

static void code(struct family *family)
{
    CUmodule module;
    CUlibrary library;
    CUlinkState link;
    OK(cushim_cuModuleLoadData_owned(&module, test_ptx(), next(family)));
    ADD(family, MODULE, module, NO_PARENT);
    OK(cushim_cuLibraryLoadData_owned(&library, test_ptx(), NULL, NULL, 0, NULL, NULL, 0,
                                      next(family)));
    ADD(family, LIBRARY, library, NO_PARENT);
    OK(cushim_cuLinkCreate_owned(0, NULL, NULL, &link, next(family)));
    ADD(family, LINK_STATE, link, NO_PARENT);
}

static const CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = 16,
                                              .Height = 16,
                                              .Format = CU_AD_FORMAT_FLOAT,
                                              .NumChannels = 1,
                                              .Flags = CUDA_ARRAY3D_SURFACE_LDST};

static void add_texture(struct family *family, const CUDA_RESOURCE_DESC *resource, int parent)
{
    const CUDA_TEXTURE_DESC sampling = {.flags = CU_TRSF_NORMALIZED_COORDINATES *
                                                 (resource->resType != CU_RESOURCE_TYPE_LINEAR)};
    CUtexObject texture;
    OK(cushim_cuTexObjectCreate_owned(&texture, resource, &sampling, NULL, next(family)));
    ADD(family, TEXTURE, texture, parent);
}

static void arrays(struct family *family)
{
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY};
    CUsurfObject surface;
    OK(cushim_cuArray3DCreate_owned(&resource.res.array.hArray, &shape, next(family)));
    int parent = ADD(family, ARRAY, resource.res.array.hArray, NO_PARENT);
    add_texture(family, &resource, parent);
    OK(cushim_cuSurfObjectCreate_owned(&surface, &resource, next(family)));
    ADD(family, SURFACE, surface, parent);
}

static void other_textures(struct family *family)
{
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
    CUmipmappedArray *levels = &resource.res.mipmap.hMipmappedArray;
    OK(cushim_cuMipmappedArrayCreate_owned(levels, &shape, 2, next(family)));
    add_texture(family, &resource, ADD(family, MIPMAPPED_ARRAY, *levels, NO_PARENT));

    CUdeviceptr memory = allocate(SIZE, next(family));
    resource = (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_LINEAR,
                                    .res.linear = {memory, CU_AD_FORMAT_FLOAT, 1, SIZE}};
    add_texture(family, &resource, ADD(family, DEVICE_MEMORY, memory, NO_PARENT));
}

static void graphs(struct family *family)
{
    CUgraph graph, clone;
    CUgraphNode node;
    CUgraphExec exec;
    OK(cushim_cuGraphCreate_owned(&graph, 0, next(family)));
    ADD(family, GRAPH, graph, NO_PARENT);
    OK(cushim_cuGraphAddHostNode(&node, graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){free, NULL}));
    OK(cushim_cuGraphClone_owned(&clone, graph, next(family)));
    ADD(family, GRAPH, clone, NO_PARENT);
    OK(cushim_cuGraphInstantiateWithFlags_owned(&exec, graph, 0, next(family)));
    ADD(family, GRAPH_EXEC, exec, NO_PARENT);
}

static const struct {
    const char *name;
    void (*make)(struct family *);
} makers[] = {
    {"device memory", device_memory},
    {"host memory", host_memory},
    {"pool memory", pool_memory},
    {"virtual memory", virtual_memory},
    {"a stream and an event", stream_and_event},
    {"code", code},
    {"an array", arrays},
    {"other textures", other_textures},
    {"graphs", graphs},
};

_Static_assert(LENGTH(makers) == FAMILY_COUNT, "every family has its maker");

struct family make_family(size_t index)
{
    struct family family = {.name = makers[index].name};
    makers[index].make(&family);
    return family;
}

bool dies_with_context(const struct member *member)
{
    switch (member->sim_kind) {
    case CUSHIM_SIM_POOL:
    case CUSHIM_SIM_POOL_MEMORY:
    case CUSHIM_SIM_ADDRESS_RANGE:
    case CUSHIM_SIM_PHYSICAL_MEMORY:
    case CUSHIM_SIM_MAPPING:
    case CUSHIM_SIM_LIBRARY:
    case CUSHIM_SIM_LINK_STATE:
    case CUSHIM_SIM_GRAPH:
        return false;
    default:
        return true;
    }
}

void expect_live(const struct family *family, int index)
{
    const struct member *member = &family->members[index];
    if (identity(member->sim_kind, member->handle) != member->identity)
        FAIL("%s: member %d was freed too early", family->name, index);
}

void expect_freed(const struct family *family)
{
    for (int i = 0; i < family->size; i++) {
        const struct member *member = &family->members[i];
        if (member->identity && identity(member->sim_kind, member->handle) == member->identity)
            FAIL("%s: member %d was not freed", family->name, i);
    }
}
