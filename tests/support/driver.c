#include "testing_cuda.h"

#include <dlfcn.h>
#include <stdio.h>

#ifdef _WIN32
#define DRIVER_NAME "nvcuda.dll"
#else
#define DRIVER_NAME "libcuda.so.1"
#endif

const cushim_sim_api *sim;

static void *library;
static char why_not[512];

/* Runs before the constructors of the tests. Some need no driver, so its absence is an error only
 * once it is used. */
__attribute__((constructor(101))) static void load(void)
{
    const char *path = getenv("CUSHIM_CUDA_LIBRARY");
    library = dlopen(path && *path ? path : DRIVER_NAME, RTLD_NOW);
    if (library)
        sim = dlsym(library, "cushim_sim_table");
    else
        snprintf(why_not, sizeof why_not, "%s", dlerror());
}

void *driver_library(void)
{
    EXPECT_MSG(library, "cannot load a CUDA driver: %s", why_not);
    return library;
}

bool driver_has(const char *symbol)
{
    return dlsym(driver_library(), symbol) != NULL;
}

void (*driver_function(const char *symbol))(void)
{
    void *address = dlsym(driver_library(), symbol);
    EXPECT_MSG(address, "the driver lacks %s", symbol);
    void (*function)(void);
    memcpy(&function, &address, sizeof function);
    return function;
}

void need_simulator(const char *why)
{
    if (!sim)
        skip("needs the simulator: it %s", why);
}

void need_gpu(const char *why)
{
    if (sim)
        skip("needs a GPU: it %s", why);
}

void need_symbol(const char *symbol)
{
    if (!driver_has(symbol))
        skip("the driver lacks %s", symbol);
}

void need_release(int version, const char *why)
{
    int present;
    OK(RAW(cuDriverGetVersion)(&present));
    if (present < version)
        skip("needs a %d.%d driver: it %s", version / 1000, version % 1000 / 10, why);
}

CUcontext use_primary_context(void)
{
    CUcontext context;
    OK(RAW(cuInit)(0));
    OK(RAW(cuDevicePrimaryCtxRetain)(&context, 0));
    OK(RAW(cuCtxSetCurrent)(context));
    return context;
}

CUcontext current_context(void)
{
    CUcontext context;
    OK(RAW(cuCtxGetCurrent)(&context));
    return context;
}
