/* Succeeds if a plain cuda.h call lands in the runtime's allocation map. */
#include <cuda.h>
#include <cushim.h>

int main(void)
{
    CUcontext context;
    CUdeviceptr memory;
    cushim_allocation allocation;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
           cuMemAlloc(&memory, 64) || cushim_find_allocation(memory + 1, &allocation) ||
           allocation.size != 64 || cuMemFree(memory);
}
