/* What happens around every call: the lazy start of the driver and a context, and the last error.
 */
#include "cudart.h"

#include <string.h>

THREAD_LOCAL struct thread this_thread;

enum need { NEEDS_CONTEXT, NEEDS_DRIVER, NEEDS_NOTHING };

static const struct {
    const char *function;
    enum need need;
} exceptions[] = {
    {"cudaDriverGetVersion", NEEDS_NOTHING},
    {"cudaGetDeviceCount", NEEDS_NOTHING}, /* it starts the driver itself */
    {"cudaGetLastError", NEEDS_NOTHING},
    {"cudaLogsRegisterCallback", NEEDS_NOTHING},
    {"cudaLogsUnregisterCallback", NEEDS_NOTHING},
    {"cudaPeekAtLastError", NEEDS_NOTHING},
    {"cudaRuntimeGetVersion", NEEDS_NOTHING},

    {"cudaChooseDevice", NEEDS_DRIVER},
    {"cudaDeviceCanAccessPeer", NEEDS_DRIVER},
    {"cudaDeviceGetAttribute", NEEDS_DRIVER},
    {"cudaDeviceGetByPCIBusId", NEEDS_DRIVER},
    {"cudaDeviceGetP2PAttribute", NEEDS_DRIVER},
    {"cudaDeviceGetPCIBusId", NEEDS_DRIVER},
    {"cudaDeviceReset", NEEDS_DRIVER},
    {"cudaGetDevice", NEEDS_DRIVER},
    {"cudaGetDeviceFlags", NEEDS_DRIVER},
    {"cudaGetDeviceProperties", NEEDS_DRIVER},
    {"cudaGetDriverEntryPoint", NEEDS_DRIVER},
    {"cudaGetDriverEntryPointByVersion", NEEDS_DRIVER},
    {"cudaInitDevice", NEEDS_DRIVER},
    {"cudaPointerGetAttributes", NEEDS_DRIVER},
    {"cudaSetDevice", NEEDS_DRIVER},
    {"cudaSetDeviceFlags", NEEDS_DRIVER},
    {"cudaThreadExit", NEEDS_DRIVER},

    /* The driver allows these in a callback, where asking for the context is an error. */
    {"cudaEventQuery", NEEDS_DRIVER},
    {"cudaThreadExchangeStreamCaptureMode", NEEDS_DRIVER},
    {"cudaUserObjectRelease", NEEDS_DRIVER},
    {"cudaUserObjectRetain", NEEDS_DRIVER},
};

static const struct {
    const char *function, *twin;
} twins[] = {
#define TWIN(runtime, driver) {"cuda" #runtime, "cu" #driver},
#define SAME(name) TWIN(name, name)
#include "twins.h"
};

/* Constant once the library has loaded. */
static struct {
    enum need need;
    enum driver_id twin;
} traits[SYMBOL_COUNT];

__attribute__((constructor)) static void set_up(void)
{
    for (size_t id = 0; id < SYMBOL_COUNT; id++) {
        const char *name = symbols[id].public_name;
        traits[id].twin = DRIVER_COUNT;
        for (size_t i = 0; i < COUNT_OF(exceptions); i++)
            if (strcmp(name, exceptions[i].function) == 0)
                traits[id].need = exceptions[i].need;
        for (size_t i = 0; i < COUNT_OF(twins); i++)
            if (strcmp(name, twins[i].function) == 0)
                traits[id].twin = driver_find(twins[i].twin);
    }
}

cudaError_t call_begin(struct call *call, enum symbol_id id, bool written)
{
    /* A log callback may make a call inside this one. */
    *call = (struct call){.id = id, .was_per_thread = this_thread.per_thread};
    this_thread.per_thread = symbols[id].per_thread;
    bool has_twin = traits[id].twin != DRIVER_COUNT;
    if (!written && !has_twin)
        return cudaErrorNotSupported;
    if (traits[id].need != NEEDS_NOTHING)
        TRY(driver_start());
    if (traits[id].need == NEEDS_CONTEXT)
        TRY(context_bind());
    if (has_twin)
        call->twin = driver_function(traits[id].twin);
    return cudaSuccess;
}

cudaError_t call_end(const struct call *call, cudaError_t status)
{
    this_thread.per_thread = call->was_per_thread;
    if (call->id == SYMBOL_cudaGetLastError)
        this_thread.last_error = cudaSuccess;
    else if (status != cudaSuccess && status != cudaErrorNotReady)
        this_thread.last_error = status;
    return status;
}

cudaError_t sim_cudaGetLastError(void)
{
    return this_thread.last_error;
}

cudaError_t sim_cudaPeekAtLastError(void)
{
    return this_thread.last_error;
}

const char *sim_cudaGetErrorName(cudaError_t status)
{
    for (size_t i = 0; i < CUDART_STATUS_COUNT; i++)
        if (statuses[i].value == (int)status)
            return statuses[i].name;
    return "unrecognized error code";
}

/* The real descriptions are NVIDIA's text, so the name stands in for them. */
const char *sim_cudaGetErrorString(cudaError_t status)
{
    return sim_cudaGetErrorName(status);
}
