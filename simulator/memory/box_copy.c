/* Copies in two and three dimensions, and to and from arrays. All become a CUDA_MEMCPY3D. */
#include "memory/memory.h"

#include <string.h>

struct plan {
    struct side to, from;
    struct extent extent;
};

struct operand {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t pitch, height;
    struct extent origin;
};

static CUresult resolve(struct operand operand, struct extent extent, struct side *side)
{
    if (operand.type == CU_MEMORYTYPE_ARRAY)
        return side_of_array(operand.array, operand.origin, extent, side);
    REQUIRE(operand.type >= CU_MEMORYTYPE_HOST && operand.type <= CU_MEMORYTYPE_UNIFIED);
    CUdeviceptr base =
        operand.type == CU_MEMORYTYPE_HOST ? (uintptr_t)operand.host : operand.device;
    size_t row = operand.origin.depth * operand.height + operand.origin.height;
    return side_of_box(base + row * operand.pitch + operand.origin.width, operand.pitch,
                       operand.height, extent, operand.type != CU_MEMORYTYPE_DEVICE, side);
}

static CUresult make_plan(const CUDA_MEMCPY3D *copy, struct plan *plan)
{
    REQUIRE(copy);
    struct operand to = {copy->dstMemoryType,
                         copy->dstHost,
                         copy->dstDevice,
                         copy->dstArray,
                         copy->dstPitch,
                         copy->dstHeight,
                         {copy->dstXInBytes, copy->dstY, copy->dstZ}};
    struct operand from = {copy->srcMemoryType,
                           copy->srcHost,
                           copy->srcDevice,
                           copy->srcArray,
                           copy->srcPitch,
                           copy->srcHeight,
                           {copy->srcXInBytes, copy->srcY, copy->srcZ}};
    plan->extent = (struct extent){copy->WidthInBytes, copy->Height, copy->Depth};
    TRY(resolve(to, plan->extent, &plan->to));
    return resolve(from, plan->extent, &plan->from);
}

CUresult copy_work(const CUDA_MEMCPY3D *copy, struct work *work)
{
    struct plan plan;
    TRY(make_plan(copy, &plan));
    REQUIRE(plan.extent.width > 0 && plan.extent.height > 0 && plan.extent.depth > 0);
    *work = copy_between(&plan.to, &plan.from, plan.extent);
    return CUDA_SUCCESS;
}

static CUresult copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream, bool synchronous)
{
    struct plan plan;
    TRY(stream_check(stream));
    TRY(make_plan(copy, &plan));
    return copy_submit(&plan.to, &plan.from, plan.extent, stream, synchronous);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *flat, CUstream stream, bool synchronous)
{
    REQUIRE(flat);
    CUDA_MEMCPY3D copy = {
        .srcXInBytes = flat->srcXInBytes,
        .srcY = flat->srcY,
        .srcMemoryType = flat->srcMemoryType,
        .srcHost = flat->srcHost,
        .srcDevice = flat->srcDevice,
        .srcArray = flat->srcArray,
        .srcPitch = flat->srcPitch,
        .dstXInBytes = flat->dstXInBytes,
        .dstY = flat->dstY,
        .dstMemoryType = flat->dstMemoryType,
        .dstHost = flat->dstHost,
        .dstDevice = flat->dstDevice,
        .dstArray = flat->dstArray,
        .dstPitch = flat->dstPitch,
        .WidthInBytes = flat->WidthInBytes,
        .Height = flat->Height,
        .Depth = 1,
    };
    return copy_3d(&copy, stream, synchronous);
}

CUresult sim_cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
    return copy_3d(copy, NULL, true);
}

CUresult sim_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return copy_3d(copy, stream, false);
}

/* The same structure, with contexts in what are otherwise reserved fields. */
static CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *given, CUstream stream, bool synchronous)
{
    CUDA_MEMCPY3D copy;
    _Static_assert(sizeof copy == sizeof *given, "it is copied as it is");
    REQUIRE(given);
    TRY(peers_check(given->dstContext, given->srcContext));
    memcpy(&copy, given, sizeof copy);
    return copy_3d(&copy, stream, synchronous);
}

CUresult sim_cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *copy)
{
    return copy_3d_peer(copy, NULL, true);
}

CUresult sim_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
    return copy_3d_peer(copy, stream, false);
}

CUresult sim_cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
    return copy_2d(copy, NULL, true);
}

CUresult sim_cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy)
{
    return copy_2d(copy, NULL, true);
}

CUresult sim_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    return copy_2d(copy, stream, false);
}

static struct operand in_array(CUarray array, size_t offset)
{
    return (struct operand){CU_MEMORYTYPE_ARRAY, .array = array, .origin.width = offset};
}

static struct operand on_host(const void *bytes)
{
    return (struct operand){CU_MEMORYTYPE_HOST, .host = bytes};
}

static struct operand on_device(CUdeviceptr address)
{
    return (struct operand){CU_MEMORYTYPE_DEVICE, .device = address};
}

static CUresult copy_row(struct operand to, struct operand from, size_t size, CUstream stream,
                         bool synchronous)
{
    struct plan plan = {.extent = {size, 1, 1}};
    TRY(stream_check(stream));
    TRY(resolve(to, plan.extent, &plan.to));
    TRY(resolve(from, plan.extent, &plan.from));
    return copy_submit(&plan.to, &plan.from, plan.extent, stream, synchronous);
}

CUresult sim_cuMemcpyHtoA_v2(CUarray to, size_t offset, const void *from, size_t size)
{
    return copy_row(in_array(to, offset), on_host(from), size, NULL, true);
}

CUresult sim_cuMemcpyAtoH_v2(void *to, CUarray from, size_t offset, size_t size)
{
    return copy_row(on_host(to), in_array(from, offset), size, NULL, true);
}

CUresult sim_cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void *from, size_t size,
                                  CUstream stream)
{
    return copy_row(in_array(to, offset), on_host(from), size, stream, false);
}

CUresult sim_cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t offset, size_t size,
                                  CUstream stream)
{
    return copy_row(on_host(to), in_array(from, offset), size, stream, false);
}

CUresult sim_cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size)
{
    return copy_row(in_array(to, offset), on_device(from), size, NULL, true);
}

CUresult sim_cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size)
{
    return copy_row(on_device(to), in_array(from, offset), size, NULL, true);
}

CUresult sim_cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                             size_t size)
{
    return copy_row(in_array(to, to_offset), in_array(from, from_offset), size, NULL, true);
}

#if CUDA_VERSION >= 12080
static struct operand batch_operand(const CUmemcpy3DOperand *given, CUextent3D extent,
                                    size_t element)
{
    if (given->type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
        CUoffset3D at = given->op.array.offset;
        return (struct operand){CU_MEMORYTYPE_ARRAY, .array = given->op.array.array,
                                .origin = {at.x * element, at.y, at.z}};
    }
    size_t length = given->op.ptr.rowLength, height = given->op.ptr.layerHeight;
    return (struct operand){CU_MEMORYTYPE_UNIFIED, .device = given->op.ptr.ptr,
                            .pitch = (length ? length : extent.width) * element,
                            .height = height ? height : extent.height};
}

/* Sizes count bytes, unless an array gives them its element. */
static CUresult plan_batch_copy(const CUDA_MEMCPY3D_BATCH_OP *copy, struct plan *plan)
{
    size_t element = 1;
    const CUmemcpy3DOperand *sides[] = {&copy->src, &copy->dst};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (sides[i]->type == CU_MEMCPY_OPERAND_TYPE_POINTER)
            continue;
        REQUIRE(sides[i]->type == CU_MEMCPY_OPERAND_TYPE_ARRAY);
        TRY(array_check(sides[i]->op.array.array));
        element = array_element_size(sides[i]->op.array.array);
    }
    plan->extent =
        (struct extent){copy->extent.width * element, copy->extent.height, copy->extent.depth};
    TRY(resolve(batch_operand(&copy->dst, copy->extent, element), plan->extent, &plan->to));
    return resolve(batch_operand(&copy->src, copy->extent, element), plan->extent, &plan->from);
}

CUresult sim_cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
                                  unsigned long long flags, CUstream handle)
{
    struct stream *stream;
    struct plan plan;
    size_t ignored;
    failed = failed ? failed : &ignored;
    *failed = SIZE_MAX;
    REQUIRE(copies && count > 0 && flags == 0);
    TRY(stream_get_uncaptured(handle, &stream));
    REQUIRE(stream->ordering != ORDER_LEGACY);
    for (*failed = 0; *failed < count; ++*failed)
        TRY(plan_batch_copy(&copies[*failed], &plan));
    *failed = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        TRY(plan_batch_copy(&copies[i], &plan));
        TRY(copy_submit(&plan.to, &plan.from, plan.extent, handle, false));
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                     unsigned long long flags, CUstream stream)
{
    return sim_cuMemcpy3DBatchAsync(count, copies, NULL, flags, stream);
}
#endif
