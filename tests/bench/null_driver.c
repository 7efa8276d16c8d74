/* A driver that does as little as it can, so that what is left is cushim's own cost. An allocation
 * keeps the address that its caller put there, and a host function runs at once. */
#include <cuda.h>

static char the_context;

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = (CUcontext)&the_context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    (void)ctx;
    *ctxId = 1;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    return *dptr && bytesize ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    (void)dptr;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    (void)hStream;
    return cuCtxGetCurrent(pctx);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    (void)hStream;
    *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

/* Its name and later parameters differ from header to header. */
CUresult capture_info(CUstream stream,
                      CUstreamCaptureStatus *status) __asm__("cuStreamGetCaptureInfo_v3");

CUresult capture_info(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamIsCapturing(stream, status);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    (void)hStream;
    fn(userData);
    return CUDA_SUCCESS;
}
