#include "per_thread.h"

#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <cushim_cuda.h>

int per_thread_query(void)
{
    return cushim_cuStreamQuery(NULL);
}

int per_thread_fill(void)
{
    return cushim_cuMemsetD8(0, 0, 0);
}
