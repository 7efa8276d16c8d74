/* The current device, and the primary contexts, which start when a call first needs one. The
 * runtime holds one count of each that it has used, until the device is reset. */
#include "cudart.h"

#include <stdatomic.h>

enum { MAX_DEVICES = 64 };

static _Atomic(CUcontext) held[MAX_DEVICES];

static cudaError_t is_active(int device, int *active)
{
    unsigned flags;
    TRY(device >= 0 && device < MAX_DEVICES ? cudaSuccess : cudaErrorInvalidDevice);
    return CU(cuDevicePrimaryCtxGetState)(device, &flags, active);
}

cudaError_t primary_context(int device, CUcontext *context)
{
    for (;;) {
        int active = 0;
        TRY(is_active(device, &active));
        *context = held[device];
        if (*context && active)
            return cudaSuccess;
        /* Only a retain revives a context that other code has reset. If that code also took the
         * runtime's count, the release ends it again, and the next turn starts afresh. */
        TRY(CU(cuDevicePrimaryCtxRetain)(context, device));
        if (!atomic_exchange(&held[device], *context))
            return cudaSuccess;
        TRY(CU(cuDevicePrimaryCtxRelease_v2)(device));
        TRY(is_active(device, &active));
        if (!active)
            held[device] = NULL;
    }
}

cudaError_t sim_cudaSetDevice(int device)
{
    CUcontext context;
    TRY(primary_context(device, &context));
    TRY(CU(cuCtxSetCurrent)(context));
    this_thread.device = device;
    return cudaSuccess;
}

cudaError_t context_bind(void)
{
    CUcontext current = NULL, primary;
    TRY(CU(cuCtxGetCurrent)(&current));
    if (!current)
        return sim_cudaSetDevice(this_thread.device);

    /* A context of the caller's own must not start the primary one. Without the runtime's count,
     * only a retain can tell which is current. */
    int device = 0, active = 0;
    TRY(CU(cuCtxGetDevice)(&device));
    TRY(is_active(device, &active));
    primary = held[device];
    if (primary)
        return current == primary && !active ? primary_context(device, &primary) : cudaSuccess;
    if (!active && CU(cuCtxGetId)(current, &(unsigned long long){0}) != cudaErrorContextIsDestroyed)
        return cudaSuccess;
    TRY(CU(cuDevicePrimaryCtxRetain)(&primary, device));
    if (primary == current && !atomic_exchange(&held[device], primary))
        return cudaSuccess;
    return CU(cuDevicePrimaryCtxRelease_v2)(device);
}

cudaError_t sim_cudaGetDevice(int *device)
{
    CUcontext current = NULL;
    REQUIRE(device);
    TRY(CU(cuCtxGetCurrent)(&current));
    if (current)
        return CU(cuCtxGetDevice)(device);
    *device = this_thread.device;
    return cudaSuccess;
}

cudaError_t sim_cudaDeviceReset(void)
{
    int device = 0;
    TRY(sim_cudaGetDevice(&device));
    TRY(CU(cuDevicePrimaryCtxReset_v2)(device));
    if (device < MAX_DEVICES && atomic_exchange(&held[device], NULL))
        (void)CU(cuDevicePrimaryCtxRelease_v2)(device); /* other code may have taken the count */
    return cudaSuccess;
}

#if CUDART_VERSION < 13000
cudaError_t sim_cudaThreadExit(void)
{
    return sim_cudaDeviceReset();
}
#endif

/* Host memory is always mapped, so that flag is dropped on the way in and added on the way out. */
static cudaError_t set_flags(int device, unsigned flags)
{
    unsigned schedule = flags & cudaDeviceScheduleMask;
    REQUIRE(!(flags & ~(unsigned)cudaDeviceMask) && !(schedule & (schedule - 1)));
    return CU(cuDevicePrimaryCtxSetFlags_v2)(device, flags & ~(unsigned)cudaDeviceMapHost);
}

cudaError_t sim_cudaSetDeviceFlags(unsigned flags)
{
    int device = 0;
    TRY(sim_cudaGetDevice(&device));
    return set_flags(device, flags);
}

cudaError_t sim_cudaGetDeviceFlags(unsigned *flags)
{
    CUcontext current = NULL;
    int device = 0, active = 0;
    REQUIRE(flags);
    TRY(sim_cudaGetDevice(&device));
    TRY(CU(cuCtxGetCurrent)(&current));
    if (!current || CU(cuCtxGetFlags)(flags) != cudaSuccess)
        TRY(CU(cuDevicePrimaryCtxGetState)(device, flags, &active));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t sim_cudaInitDevice(int device, unsigned device_flags, unsigned flags)
{
    CUcontext context;
    REQUIRE(flags <= cudaInitDeviceFlagsAreValid);
    if (flags)
        TRY(set_flags(device, device_flags));
    return primary_context(device, &context);
}

cudaError_t sim_cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    int device = 0;
    TRY(sim_cudaGetDevice(&device));
    TRY(peer != device ? primary_context(peer, &context) : cudaErrorInvalidDevice);
    return CU(cuCtxEnablePeerAccess)(context, flags);
}

cudaError_t sim_cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    TRY(primary_context(peer, &context));
    return CU(cuCtxDisablePeerAccess)(context);
}
