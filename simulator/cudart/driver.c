/* The driver's functions. They come from cuGetProcAddress, as the real runtime's do, so that an
 * older driver still loads and `cushim run` sees every call. */
#include "cudart.h"

#include <stdatomic.h>
#include <string.h>

CUresult look_up(const char *name, void **address, int version, cuuint64_t flags,
                 CUdriverProcAddressQueryResult *found) __asm__("cuGetProcAddress_v2");

enum { FIRST_WITH_PER_THREAD_STREAMS = 7000 };

static const struct {
    const char *family, *public_name;
    int since;
    bool per_thread;
} functions[DRIVER_COUNT] = {
#define SYMBOL(name, ...) {__VA_ARGS__},
#include "cushim_cuda_sim_symbols.h"
#undef SYMBOL
};

/* These stand in for any function: in every 64-bit convention the caller clears the arguments. */
static cudaError_t lacking(void)
{
    return cudaErrorCallRequiresNewerDriver;
}

static cudaError_t unloading(void)
{
    return cudaErrorCudartUnloading;
}

any_function driver_function(enum driver_id id)
{
    /* Relaxed, since they publish nothing. */
    static _Atomic(any_function) known[DRIVER_COUNT][2];
    bool per_thread = this_thread.per_thread;
    any_function function = atomic_load_explicit(&known[id][per_thread], memory_order_relaxed);
    if (function)
        return function;
    int since = functions[id].since;
    void *address = NULL;
    CUresult status =
        look_up(functions[id].family, &address,
                since > FIRST_WITH_PER_THREAD_STREAMS ? since : FIRST_WITH_PER_THREAD_STREAMS,
                per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                           : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                NULL);
    if (!address)
        return (any_function)(status == CUDA_ERROR_DEINITIALIZED ? unloading : lacking);
    memcpy(&function, &address, sizeof function);
    atomic_store_explicit(&known[id][per_thread], function, memory_order_relaxed);
    return function;
}

enum driver_id driver_find(const char *public_name)
{
    for (size_t id = DRIVER_COUNT; id-- > 0;)
        if (!functions[id].per_thread && strcmp(functions[id].public_name, public_name) == 0)
            return (enum driver_id)id;
    return DRIVER_COUNT;
}

cudaError_t driver_start(void)
{
    static atomic_bool started;
    if (started)
        return cudaSuccess;
    int version = 0;
    TRY(CU(cuDriverGetVersion)(&version));
    if (version / 1000 < CUDART_VERSION / 1000)
        return cudaErrorInsufficientDriver;
    TRY(CU(cuInit)(0));
    started = true;
    return cudaSuccess;
}

static cudaError_t entry_point(const char *name, void **function, int version,
                               unsigned long long flags, void *found)
{
    if (flags == cudaEnableDefault && this_thread.per_thread)
        flags = cudaEnablePerThreadDefaultStream;
    return CU(cuGetProcAddress_v2)(name, function, version, flags, found);
}

cudaError_t sim_cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                        enum cudaDriverEntryPointQueryResult *found)
{
    int version = 0;
    TRY(CU(cuDriverGetVersion)(&version));
    return entry_point(name, function, version < CUDART_VERSION ? version : CUDART_VERSION, flags,
                       found);
}

#if CUDART_VERSION >= 12050
cudaError_t sim_cudaGetDriverEntryPointByVersion(const char *name, void **function,
                                                 unsigned version, unsigned long long flags,
                                                 enum cudaDriverEntryPointQueryResult *found)
{
    return entry_point(name, function, (int)version, flags, found);
}
#endif

cudaError_t sim_cudaRuntimeGetVersion(int *version)
{
    REQUIRE(version);
    *version = CUDART_VERSION;
    return cudaSuccess;
}
