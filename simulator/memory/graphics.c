/* Graphics resources, with no graphics API behind them. Any OpenGL name but 0 is a buffer, and any
 * EGL image but NULL is one too. An OpenGL context is taken to be current only on the thread that
 * registered a resource, so other threads are refused. */
#include "memory/memory.h"

enum { BUFFER_BYTES = 1 << 16 };

struct resource {
    struct object object;
    uint64_t gl_thread;        /* its serial, or 0 for EGL */
    struct allocation *mapped; /* or NULL */
    uint64_t mapped_serial;
    bool refused; /* the real driver frees part of it even when it refuses to unregister it */
};

static bool is_mapped(const struct resource *resource)
{
    return resource->mapped && object_survives(resource->mapped, resource->mapped_serial);
}

static void unmap(void *self)
{
    struct resource *resource = self;
    if (is_mapped(resource))
        object_end(resource->mapped, END_FREED);
    resource->mapped = NULL;
}

static struct type resource_type = {.name = "graphics resource",
                                    .size = sizeof(struct resource),
                                    .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                    .crashes = true,
                                    .finish = unmap};

static CUresult check(CUgraphicsResource handle, struct resource **resource)
{
    TRY(object_check(&resource_type, handle));
    *resource = (struct resource *)handle;
    if ((*resource)->refused)
        crash("graphics resource %p failed to unregister; the real driver crashes here",
              (void *)handle);
    uint64_t thread = (*resource)->gl_thread;
    return thread && thread != this_thread->serial ? CUDA_ERROR_INVALID_GRAPHICS_CONTEXT
                                                   : CUDA_SUCCESS;
}

static CUresult create(CUgraphicsResource *handle, bool exists, bool of_gl)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(handle && exists);
    struct resource *resource =
        object_create(&resource_type, CUSHIM_SIM_GRAPHICS_RESOURCE, context);
    resource->gl_thread = of_gl ? this_thread->serial : 0;
    *handle = (CUgraphicsResource)resource;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphicsGLRegisterBuffer(CUgraphicsResource *handle, unsigned int buffer,
                                        unsigned int flags)
{
    REQUIRE(flags <= CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD);
    return create(handle, buffer != 0, true);
}

CUresult sim_cuGraphicsEGLRegisterImage(CUgraphicsResource *handle, void *image, unsigned int flags)
{
    REQUIRE(flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD);
    return create(handle, image != NULL, false);
}

CUresult sim_cuGraphicsUnregisterResource(CUgraphicsResource handle)
{
    struct resource *resource = NULL;
    CUresult status = check(handle, &resource);
    if (resource)
        resource->refused = status != CUDA_SUCCESS || is_mapped(resource);
    if (status != CUDA_SUCCESS)
        return invalid_free(CUSHIM_SIM_GRAPHICS_RESOURCE, status);
    if (is_mapped(resource))
        return CUDA_ERROR_ALREADY_MAPPED;
    return context_free_child((struct context *)resource->object.parent, resource);
}

CUresult sim_cuGraphicsResourceSetMapFlags_v2(CUgraphicsResource handle, unsigned int flags)
{
    struct resource *resource;
    TRY(check(handle, &resource));
    REQUIRE(flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD);
    return is_mapped(resource) ? CUDA_ERROR_ALREADY_MAPPED : CUDA_SUCCESS;
}

/* Either all of them change, or none. */
static CUresult check_all(unsigned int count, CUgraphicsResource *handles, CUstream stream,
                          bool mapped)
{
    struct context *context;
    struct resource *resource;
    TRY(context_current(&context));
    TRY(stream_check(stream));
    REQUIRE(count > 0 && handles);
    for (unsigned int i = 0; i < count; i++) {
        TRY(check(handles[i], &resource));
        if (is_mapped(resource) != mapped)
            return mapped ? CUDA_ERROR_NOT_MAPPED : CUDA_ERROR_ALREADY_MAPPED;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphicsMapResources(unsigned int count, CUgraphicsResource *handles,
                                    CUstream stream)
{
    TRY(check_all(count, handles, stream, false));
    for (unsigned int i = 0; i < count; i++) {
        struct resource *resource = (struct resource *)handles[i];
        TRY(allocation_make(BORROWED, BUFFER_BYTES, (struct context *)resource->object.parent,
                            &resource->mapped));
        resource->mapped_serial = resource->mapped->object.serial;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphicsUnmapResources(unsigned int count, CUgraphicsResource *handles,
                                      CUstream stream)
{
    TRY(check_all(count, handles, stream, true));
    for (unsigned int i = 0; i < count; i++)
        unmap(handles[i]);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphicsResourceGetMappedPointer_v2(CUdeviceptr *address, size_t *size,
                                                   CUgraphicsResource handle)
{
    TRY(object_check(&resource_type, handle));
    const struct resource *resource = (struct resource *)handle;
    if (!is_mapped(resource))
        return CUDA_ERROR_NOT_MAPPED;
    if (address)
        *address = resource->mapped->block->address;
    if (size)
        *size = resource->mapped->size;
    return CUDA_SUCCESS;
}
