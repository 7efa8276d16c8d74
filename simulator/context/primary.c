/* Each device's primary context. It keeps its address for ever, and its retain count across a
 * reset; the next retain starts it again under a new id. */
#include "stream/stream.h"

static bool is_active(const struct device *device)
{
    return device->primary && device->primary->object.live;
}

CUresult primary_retain(CUdevice ordinal)
{
    TRY(device_check(ordinal));
    struct device *device = &devices[ordinal];
    if (!is_active(device)) {
        TRY(device->fault);
        if (device->primary)
            context_revive(device->primary);
        else
            device->primary = context_create(ordinal, CUSHIM_SIM_CONTEXT, NULL);
        device->primary->flags = device->primary_flags;
    }
    device->primary_retains++;
    return CUDA_SUCCESS;
}

CUresult primary_release(CUdevice ordinal)
{
    TRY(device_check(ordinal));
    struct device *device = &devices[ordinal];
    if (device->primary_retains == 0)
        return invalid_free(CUSHIM_SIM_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
    if (--device->primary_retains > 0 || !is_active(device))
        return CUDA_SUCCESS;
    fence_wait(fence_of_context(device->primary));
    if (device->primary_retains == 0 && is_active(device))
        object_end(device->primary, END_FREED);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
    REQUIRE(handle);
    TRY(primary_retain(device));
    *handle = (CUcontext)devices[device].primary;
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    TRY(device_check(device));
    bool is_first_version = this_thread->calling == &symbols[SYMBOL_cuDevicePrimaryCtxRelease];
    if (is_first_version && devices[device].primary_retains == 0)
        return CUDA_SUCCESS;
    return primary_release(device);
}

CUresult sim_cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
    TRY(device_check(ordinal));
    struct device *device = &devices[ordinal];
    if (is_active(device) && device->primary->greens > 0)
        return CUDA_ERROR_NOT_PERMITTED;
    /* The first version also releases it once. */
    if (this_thread->calling == &symbols[SYMBOL_cuDevicePrimaryCtxReset] && device->primary_retains)
        device->primary_retains--;
    if (is_active(device))
        context_destroy(device->primary);
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned int flags)
{
    TRY(device_check(ordinal));
    REQUIRE(flags <= CU_CTX_FLAGS_MASK);
    struct device *device = &devices[ordinal];
    device->primary_flags = flags;
    if (is_active(device))
        device->primary->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned int *flags, int *active)
{
    TRY(device_check(ordinal));
    REQUIRE(flags && active);
    *flags = devices[ordinal].primary_flags;
    *active = is_active(&devices[ordinal]);
    return CUDA_SUCCESS;
}
