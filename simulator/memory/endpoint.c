/* Logical endpoints, as far as their ids go: nothing can be bound to one. No driver that has them
 * was at hand, so this follows the header alone. */
#include "context/context.h"

#if CUDA_VERSION >= 13030
static enum { VACANT, RESERVED, CREATED } ids[256]; /* guarded by the driver lock */

static bool all_are(size_t first, size_t count, unsigned state)
{
    for (size_t id = first; id < first + count; id++)
        if (id >= COUNT_OF(ids) || ids[id] != state)
            return false;
    return count > 0;
}

static CUresult change(size_t first, size_t count, unsigned from, unsigned to)
{
    REQUIRE(all_are(first, count, from));
    for (size_t id = first; id < first + count; id++)
        ids[id] = to;
    return CUDA_SUCCESS;
}

CUresult sim_cuLogicalEndpointIdReserve(CUlogicalEndpointId *first, cuuint32_t count)
{
    REQUIRE(first && count);
    for (CUlogicalEndpointId id = 0; id < COUNT_OF(ids); id++) {
        if (all_are(id, count, VACANT)) {
            *first = id;
            return change(id, count, VACANT, RESERVED);
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_cuLogicalEndpointIdRelease(CUlogicalEndpointId first, cuuint32_t count)
{
    return change(first, count, RESERVED, VACANT);
}

CUresult sim_cuLogicalEndpointCreate(CUlogicalEndpointId id,
                                     const CUlogicalEndpointProp *properties)
{
    REQUIRE(properties);
    return change(id, 1, RESERVED, CREATED);
}

CUresult sim_cuLogicalEndpointDestroy(CUlogicalEndpointId id)
{
    return change(id, 1, CREATED, RESERVED);
}
#endif
