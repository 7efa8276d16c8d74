/* Peer access. It is recorded and refused as in the driver, but kernels and copies do not need it.
 */
#include "context/context.h"

static bool can_access(CUdevice device, CUdevice peer)
{
    return device != peer && device_attribute(device, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING) &&
           device_attribute(peer, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
}

CUresult sim_cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    REQUIRE(can);
    TRY(device_check(device));
    TRY(device_check(peer));
    *can = can_access(device, peer);
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                                     CUdevice peer)
{
    enum { LAST = CUDA_VERSION >= 13000 ? 5 : CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED };
    int can;
    TRY(sim_cuDeviceCanAccessPeer(&can, device, peer));
    if (device == peer)
        return CUDA_ERROR_INVALID_DEVICE;
    REQUIRE(value && attribute > 0 && (int)attribute <= LAST);
    *value = can && attribute >= CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED &&
             attribute <= CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult find_pair(CUcontext handle, struct context **context, struct context **peer)
{
    TRY(context_current(context));
    TRY(handle ? context_get(handle, peer) : CUDA_ERROR_INVALID_CONTEXT);
    *peer = (*peer)->owner;
    return CUDA_SUCCESS;
}

/* A peer is known by its id, so its end or reset also ends the access. */
static void *key_of(const struct context *peer)
{
    return (void *)(uintptr_t)peer->id;
}

CUresult sim_cuCtxEnablePeerAccess(CUcontext handle, unsigned int flags)
{
    struct context *context, *peer;
    REQUIRE(flags == 0);
    TRY(find_pair(handle, &context, &peer));
    if (peer == context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!can_access(context->device, peer->device))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (list_has(&context->peers, key_of(peer)))
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    list_add(&context->peers, key_of(peer));
    return CUDA_SUCCESS;
}

CUresult sim_cuCtxDisablePeerAccess(CUcontext handle)
{
    struct context *context, *peer;
    TRY(find_pair(handle, &context, &peer));
    return list_remove(&context->peers, key_of(peer)) ? CUDA_SUCCESS
                                                      : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}
