/* Streams and events: nearly all of it is in twins.h. */
#include "cudart.h"

cudaError_t sim_cudaStreamCreate(cudaStream_t *stream)
{
    return CU(cuStreamCreate)(stream, CU_STREAM_DEFAULT);
}

cudaError_t sim_cudaEventCreate(cudaEvent_t *event)
{
    return CU(cuEventCreate)(event, CU_EVENT_DEFAULT);
}
