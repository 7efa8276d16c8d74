#include "binding.h"

#include <cushim_cuda.h>

static cushim_ref allocate(uint64_t *address)
{
    CUcontext context;
    CUdeviceptr memory = 0;
    cushim_ref ref = 0;
    if (cushim_cuInit(0) || cushim_cuDevicePrimaryCtxRetain(&context, 0) ||
        cushim_cuCtxSetCurrent(context) || cushim_cuMemAlloc_owned(&memory, 256, &ref))
        return 0;
    *address = memory;
    return ref;
}

static const struct binding table = {
    .allocate = allocate,
    .release_later = cushim_release_later,
    .flush = cushim_flush,
    .find_allocation = cushim_find_allocation,
    .last_error = cushim_last_error,
};

const struct binding *binding(void)
{
    return &table;
}
