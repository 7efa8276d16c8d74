#include "memory/memory.h"

typedef CUDA_MEMSET_NODE_PARAMS fill_t;

CUresult fill_work(const CUDA_MEMSET_NODE_PARAMS *fill, struct work *work)
{
    REQUIRE(fill);
    unsigned element = fill->elementSize;
    REQUIRE((element == 1 || element == 2 || element == 4) && fill->width <= SIZE_MAX / element);
    REQUIRE(fill->dst % element == 0 && (fill->height <= 1 || fill->pitch % element == 0));
    struct extent extent = {fill->width * element, fill->width ? fill->height : 0, 1};
    struct side side;
    TRY(side_of_box(fill->dst, fill->pitch, fill->height, extent, false, &side));
    *work = (struct work){WORK_FILL, .fill = {side.rows, extent, fill->value, element},
                          .given.to = side.span};
    return CUDA_SUCCESS;
}

static CUresult fill_now(fill_t fill)
{
    struct stream *stream;
    struct work work;
    TRY(stream_get_uncaptured(NULL, &stream));
    TRY(fill_work(&fill, &work));
    /* The host may look at pinned memory as soon as the call returns. */
    if ((uintptr_t)work.fill.to.bytes == fill.dst)
        queue_run(stream->queue, &work);
    else
        submit_soon(stream, &work);
    return CUDA_SUCCESS;
}

static CUresult fill_later(fill_t fill, CUstream handle)
{
    struct stream *stream;
    struct work work;
    TRY(stream_get_for_work(handle, &stream));
    TRY(fill_work(&fill, &work));
    stream_submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count)
{
    return fill_now((fill_t){to, 0, value, sizeof value, count, 1});
}

CUresult sim_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return fill_later((fill_t){to, 0, value, sizeof value, count, 1}, stream);
}

CUresult sim_cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                             size_t height)
{
    return fill_now((fill_t){to, pitch, value, sizeof value, width, height});
}

CUresult sim_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                               size_t height, CUstream stream)
{
    return fill_later((fill_t){to, pitch, value, sizeof value, width, height}, stream);
}

CUresult sim_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count)
{
    return fill_now((fill_t){to, 0, value, sizeof value, count, 1});
}

CUresult sim_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    return fill_later((fill_t){to, 0, value, sizeof value, count, 1}, stream);
}

CUresult sim_cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                              size_t height)
{
    return fill_now((fill_t){to, pitch, value, sizeof value, width, height});
}

CUresult sim_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                size_t height, CUstream stream)
{
    return fill_later((fill_t){to, pitch, value, sizeof value, width, height}, stream);
}

CUresult sim_cuMemsetD32_v2(CUdeviceptr to, unsigned int value, size_t count)
{
    return fill_now((fill_t){to, 0, value, sizeof value, count, 1});
}

CUresult sim_cuMemsetD32Async(CUdeviceptr to, unsigned int value, size_t count, CUstream stream)
{
    return fill_later((fill_t){to, 0, value, sizeof value, count, 1}, stream);
}

CUresult sim_cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned int value, size_t width,
                              size_t height)
{
    return fill_now((fill_t){to, pitch, value, sizeof value, width, height});
}

CUresult sim_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned int value, size_t width,
                                size_t height, CUstream stream)
{
    return fill_later((fill_t){to, pitch, value, sizeof value, width, height}, stream);
}
