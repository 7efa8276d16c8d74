/* A correct program that owns objects through the shims, and takes one function from a lookup. */
#include <cushim_cuda.h>

#include <stdio.h>

int main(void)
{
    CUcontext context;
    CUstream stream;
    CUdeviceptr memory, other;
    cushim_ref refs[3];
    void *allocate = NULL;
    int failures = cushim_cuInit(0) || cushim_cuDevicePrimaryCtxRetain(&context, 0) ||
                   cushim_cuCtxSetCurrent(context) ||
                   cushim_cuStreamCreate_owned(&stream, 0, &refs[0]) ||
                   cushim_cuMemAlloc_owned(&memory, 256, &refs[1]) ||
                   cushim_cuMemAllocAsync_owned(&other, 256, stream, &refs[2]) ||
                   cushim_keep(refs[1], stream) ||
                   cushim_cuGetProcAddress("cuMemAlloc", &allocate, 12000, 0, NULL);
    if (failures)
        return 1;
    failures += (uintptr_t)allocate != (uintptr_t)cushim_cuMemAlloc;
    for (int i = 0; i < 3; i++)
        failures += cushim_release_later(refs[i]) != CUSHIM_OK;
    failures += cushim_flush(-1) != CUSHIM_OK;
    if (cushim_wants_frames())
        cushim_set_frame("owner.lua", 12, NULL);
    failures += cushim_cuMemAlloc(&memory, 4096) != CUDA_SUCCESS;
    cushim_report_live();
    return failures;
}
