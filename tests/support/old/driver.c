#include "support.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library;

static void load(void)
{
    const char *path = getenv("CUSHIM_CUDA_LIBRARY");
    library = dlopen(path && *path ? path : "libcuda.so.1", RTLD_NOW);
    if (library)
        return;
    fprintf(stderr, "cannot load a CUDA driver: %s\n", dlerror());
    exit(EXIT_FAILURE);
}

void *driver_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return library;
}

void (*driver_function(const char *symbol))(void)
{
    void *address = dlsym(driver_library(), symbol);
    if (!address)
        ck_abort_msg("the driver lacks %s", symbol);
    void (*function)(void);
    memcpy(&function, &address, sizeof function);
    return function;
}

const cushim_sim_api *simulator(void)
{
    return dlsym(driver_library(), "cushim_sim_table");
}

CUcontext use_primary_context(void)
{
    CUcontext context;
    ck_cu(RAW(cuInit)(0));
    ck_cu(RAW(cuDevicePrimaryCtxRetain)(&context, 0));
    ck_cu(RAW(cuCtxSetCurrent)(context));
    return context;
}
