#include "core/core.h"

const char *status_name(CUresult status)
{
    for (size_t i = 0; i < CUDA_STATUS_COUNT; i++)
        if (statuses[i].value == (int)status)
            return statuses[i].name;
    return NULL;
}

CUresult sim_cuGetErrorName(CUresult status, const char **name)
{
    REQUIRE(name);
    *name = status_name(status);
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The real descriptions are NVIDIA's text, so the name stands in for them. */
CUresult sim_cuGetErrorString(CUresult status, const char **description)
{
    return sim_cuGetErrorName(status, description);
}
