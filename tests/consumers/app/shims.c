/* Succeeds if the shims allocate and the runtime frees. */
#include <cushim_cuda.h>

int main(void)
{
    CUcontext context;
    CUdeviceptr memory;
    cushim_ref ref;
    return cushim_cuInit(0) || cushim_cuDevicePrimaryCtxRetain(&context, 0) ||
           cushim_cuCtxSetCurrent(context) || cushim_cuMemAlloc_owned(&memory, 64, &ref) ||
           cushim_release(ref) || cushim_release(ref) != CUSHIM_GONE;
}
