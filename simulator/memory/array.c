/* Arrays and mipmapped arrays, stored as packed rows. */
#include "memory/memory.h"

enum { MAX_LEVELS = 18, MAX_LENGTH = 1 << 17 };

struct array {
    struct object object;
    struct context *context;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    struct extent extent;
    struct block *block;
};

struct mipmap {
    struct object object;
    struct context *context;
    struct array *levels[MAX_LEVELS];
};

static void finish(void *self)
{
    block_put(((struct array *)self)->block);
}

static struct type array_type = {.name = "array",
                                 .size = sizeof(struct array),
                                 .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                 .crashes = true,
                                 .finish = finish};
static struct type mipmap_type = {.name = "mipmapped array",
                                  .size = sizeof(struct mipmap),
                                  .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                  .crashes = true};

static size_t element_size(const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    switch (descriptor->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return descriptor->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * (size_t)descriptor->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * (size_t)descriptor->NumChannels;
    default:
        return 0;
    }
}

size_t array_element_size(CUarray handle)
{
    return element_size(&((struct array *)handle)->descriptor);
}

CUresult array_check(CUarray handle)
{
    TRY(object_check(&array_type, handle));
    return context_check(((struct array *)handle)->context);
}

CUresult mipmap_check(CUmipmappedArray handle)
{
    TRY(object_check(&mipmap_type, handle));
    return context_check(((struct mipmap *)handle)->context);
}

static bool fits(size_t start, size_t length, size_t limit)
{
    return start <= limit && length <= limit - start;
}

CUresult side_of_array(CUarray handle, struct extent origin, struct extent extent,
                       struct side *side)
{
    TRY(array_check(handle));
    const struct array *array = (struct array *)handle;
    struct extent whole = array->extent;
    REQUIRE(fits(origin.width, extent.width, whole.width) &&
            fits(origin.height, extent.height, whole.height) &&
            fits(origin.depth, extent.depth, whole.depth));
    size_t offset = (origin.depth * whole.height + origin.height) * whole.width + origin.width;
    array->block->touched = true;
    *side = (struct side){
        .rows = {array->block->bytes + offset, whole.width, whole.width * whole.height},
        .span = {array->block->address, 1}};
    return CUDA_SUCCESS;
}

static CUresult check_descriptor(const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    REQUIRE(descriptor && descriptor->Format && descriptor->Width > 0);
    unsigned channels = descriptor->NumChannels;
    REQUIRE(channels == 1 || channels == 2 || channels == 4);
    REQUIRE(descriptor->Width <= MAX_LENGTH && descriptor->Height <= MAX_LENGTH &&
            descriptor->Depth <= MAX_LENGTH);
    unsigned unmodelled = CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING;
    return element_size(descriptor) && !(descriptor->Flags & unmodelled) ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_NOT_SUPPORTED;
}

static struct array *create(const CUDA_ARRAY3D_DESCRIPTOR *descriptor, struct context *context,
                            struct mipmap *mipmap)
{
    struct extent extent = {descriptor->Width * element_size(descriptor),
                            descriptor->Height ? descriptor->Height : 1,
                            descriptor->Depth ? descriptor->Depth : 1};
    struct block *block =
        block_take(SPACE_DEVICE, extent.width * extent.height * extent.depth, context->device);
    if (!block)
        return NULL;
    struct array *array = mipmap ? object_create(&array_type, BORROWED, mipmap)
                                 : object_create(&array_type, CUSHIM_SIM_ARRAY, context);
    array->context = context;
    array->descriptor = *descriptor;
    array->extent = extent;
    array->block = block;
    block->array = (CUarray)array;
    return array;
}

CUresult sim_cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(handle);
    TRY(check_descriptor(descriptor));
    struct array *array = create(descriptor, context, NULL);
    if (!array)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = (CUarray)array;
    return CUDA_SUCCESS;
}

CUresult sim_cuArrayCreate_v2(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    REQUIRE(flat);
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {flat->Width,  flat->Height,      0,
                                          flat->Format, flat->NumChannels, 0};
    return sim_cuArray3DCreate_v2(handle, &descriptor);
}

CUresult sim_cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray handle)
{
    REQUIRE(descriptor);
    TRY(array_check(handle));
    *descriptor = ((struct array *)handle)->descriptor;
    return CUDA_SUCCESS;
}

CUresult sim_cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *flat, CUarray handle)
{
    CUDA_ARRAY3D_DESCRIPTOR whole;
    TRY(sim_cuArray3DGetDescriptor_v2(&whole, handle));
    REQUIRE(flat && whole.Depth == 0);
    *flat = (CUDA_ARRAY_DESCRIPTOR){whole.Width, whole.Height, whole.Format, whole.NumChannels};
    return CUDA_SUCCESS;
}

CUresult sim_cuArrayDestroy(CUarray handle)
{
    struct array *array = (struct array *)handle;
    TRY(object_check_free(&array_type, CUSHIM_SIM_ARRAY, array));
    if (array->object.kind == BORROWED)
        return invalid_free(CUSHIM_SIM_ARRAY, CUDA_ERROR_INVALID_VALUE);
    return context_free_child(array->context, array);
}

static size_t halved(size_t length)
{
    return length > 1 ? length / 2 : length;
}

CUresult sim_cuMipmappedArrayCreate(CUmipmappedArray *handle,
                                    const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned int levels)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(handle);
    TRY(check_descriptor(descriptor));
    struct mipmap *mipmap = object_create(&mipmap_type, CUSHIM_SIM_MIPMAPPED_ARRAY, context);
    mipmap->context = context;
    CUDA_ARRAY3D_DESCRIPTOR level = *descriptor;
    for (unsigned i = 0; i == 0 || (i < levels && i < MAX_LEVELS); i++) {
        mipmap->levels[i] = create(&level, context, mipmap);
        if (!mipmap->levels[i]) {
            object_end(mipmap, END_RECLAIMED);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        level.Width = halved(level.Width);
        level.Height = halved(level.Height);
        if (!(level.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)))
            level.Depth = halved(level.Depth);
    }
    *handle = (CUmipmappedArray)mipmap;
    return CUDA_SUCCESS;
}

CUresult sim_cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray handle, unsigned int level)
{
    const struct mipmap *mipmap = (struct mipmap *)handle;
    TRY(mipmap_check(handle));
    REQUIRE(array && level < MAX_LEVELS && mipmap->levels[level]);
    *array = (CUarray)mipmap->levels[level];
    return CUDA_SUCCESS;
}

CUresult sim_cuMipmappedArrayDestroy(CUmipmappedArray handle)
{
    TRY(object_check_free(&mipmap_type, CUSHIM_SIM_MIPMAPPED_ARRAY, handle));
    return context_free_child(((struct mipmap *)handle)->context, handle);
}
