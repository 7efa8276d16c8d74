/* Texture and surface objects. Their handles are small numbers that mean something only in the
 * current context, and destroying one that is not there succeeds. */
#include "memory/memory.h"

struct view {
    struct object object;
    size_t index;
    CUDA_RESOURCE_DESC resource;
};

static void finish(void *self)
{
    struct view *view = self;
    ((struct context *)view->object.parent)->views.items[view->index] = NULL;
}

static struct type view_type = {
    .name = "texture or surface", .size = sizeof(struct view), .finish = finish};

struct object *view_find(uint64_t handle)
{
    if (!this_thread || !this_thread->current)
        return NULL;
    const struct list *views = &this_thread->current->owner->views;
    return handle - 1 < views->count ? views->items[handle - 1] : NULL;
}

static CUresult check_resource(const CUDA_RESOURCE_DESC *resource)
{
    struct side side;
    switch (resource->resType) {
    case CU_RESOURCE_TYPE_ARRAY:
        return array_check(resource->res.array.hArray);
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        return mipmap_check(resource->res.mipmap.hMipmappedArray);
    case CU_RESOURCE_TYPE_LINEAR:
        return side_at(resource->res.linear.devPtr, resource->res.linear.sizeInBytes, false, &side);
    case CU_RESOURCE_TYPE_PITCH2D:
        return side_at(resource->res.pitch2D.devPtr, 1, false, &side);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

static CUresult create(int kind, unsigned long long *handle, const CUDA_RESOURCE_DESC *resource)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(handle && resource);
    TRY(check_resource(resource));
    struct view *view = object_create(&view_type, kind, context);
    view->resource = *resource;
    while (view->index < context->views.count && context->views.items[view->index])
        view->index++;
    if (view->index == context->views.count)
        list_add(&context->views, NULL);
    context->views.items[view->index] = view;
    *handle = view->index + 1;
    return CUDA_SUCCESS;
}

static CUresult destroy(int kind, uint64_t handle)
{
    struct context *context;
    TRY(context_current(&context));
    struct object *view = view_find(handle);
    if (!view || view->kind != kind)
        return invalid_free(kind, CUDA_SUCCESS);
    object_end(view, END_FREED);
    return CUDA_SUCCESS;
}

static CUresult describe(int kind, CUDA_RESOURCE_DESC *resource, uint64_t handle)
{
    struct context *context;
    TRY(context_current(&context));
    const struct view *view = (struct view *)view_find(handle);
    REQUIRE(resource && view && view->object.kind == kind);
    *resource = view->resource;
    return CUDA_SUCCESS;
}

CUresult sim_cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                               const CUDA_TEXTURE_DESC *sampling,
                               const CUDA_RESOURCE_VIEW_DESC *format)
{
    (void)format;
    REQUIRE(sampling);
    return create(CUSHIM_SIM_TEXTURE, texture, resource);
}

CUresult sim_cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource)
{
    REQUIRE(resource && resource->resType == CU_RESOURCE_TYPE_ARRAY);
    return create(CUSHIM_SIM_SURFACE, surface, resource);
}

CUresult sim_cuTexObjectDestroy(CUtexObject texture)
{
    return destroy(CUSHIM_SIM_TEXTURE, texture);
}

CUresult sim_cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUtexObject texture)
{
    return describe(CUSHIM_SIM_TEXTURE, resource, texture);
}

CUresult sim_cuSurfObjectDestroy(CUsurfObject surface)
{
    return destroy(CUSHIM_SIM_SURFACE, surface);
}

CUresult sim_cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUsurfObject surface)
{
    return describe(CUSHIM_SIM_SURFACE, resource, surface);
}
