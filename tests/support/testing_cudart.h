/* The CUDA runtime's own functions: OK(RUNTIME(cudaFree)(NULL)). The library is
 * CUSHIM_CUDART_LIBRARY, or else the system's; without one the test is skipped. */
#ifndef CUSHIM_TESTING_CUDART_H
#define CUSHIM_TESTING_CUDART_H

#include "testing_cuda.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#define RUNTIME(function) ((__typeof__(&(function)))runtime_function(RAW_SYMBOL(function)))
/* Its variant for the per-thread default stream, whose suffix is _ptds or _ptsz. */
#define PER_THREAD(function, suffix) ((__typeof__(&(function)))runtime_function(#function #suffix))

static inline void (*runtime_function(const char *symbol))(void)
{
    char name[32];
#ifdef _WIN32
    snprintf(name, sizeof name, "cudart64_%d.dll", CUDART_VERSION / 1000);
#else
    snprintf(name, sizeof name, "libcudart.so.%d", CUDART_VERSION / 1000);
#endif
    const char *path = getenv("CUSHIM_CUDART_LIBRARY");
    void *library = dlopen(path && *path ? path : name, RTLD_NOW);
    if (!library && !sim)
        skip("needs the CUDA runtime: %s", dlerror());
    EXPECT_MSG(library, "cannot load the CUDA runtime: %s", dlerror());
    void *address = dlsym(library, symbol);
    EXPECT_MSG(address, "the CUDA runtime lacks %s", symbol);
    void (*function)(void);
    memcpy(&function, &address, sizeof function);
    return function;
}

#endif
