/* The simulated CUDA runtime: a library of its own, which knows only the driver's public functions.
 *
 * It takes no lock, and has no objects: its handles and statuses are the driver's. A function is
 * either listed in twins.h, or written as sim_<symbol>, or not supported. */
#ifndef SIM_CUDART_H
#define SIM_CUDART_H

#include "cushim_cuda_sim.h"
#include "entry/cudart.h"

#include <stdint.h>

#define TRY(expression)                                \
    do {                                               \
        cudaError_t tried = (cudaError_t)(expression); \
        if (tried != cudaSuccess)                      \
            return tried;                              \
    } while (0)
#define REQUIRE(condition) TRY((condition) ? cudaSuccess : cudaErrorInvalidValue)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* call.c */

struct thread {
    cudaError_t last_error;
    bool per_thread; /* whether the call in progress came by a per-thread stream variant */
    int device;      /* whose primary context to use when none is current */
};

/* LeakSanitizer can crash on the other models in a library that is opened late. */
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else /* musl cannot dlopen a library with that model */
#define THREAD_LOCAL _Thread_local
#endif

extern THREAD_LOCAL struct thread this_thread;

/* driver.c */

enum driver_id {
#define SYMBOL(name, ...) DRIVER_##name,
#include "cushim_cuda_sim_symbols.h"
#undef SYMBOL
    DRIVER_COUNT
};

typedef void (*any_function)(void);

/* The stream variant that suits the call in progress. One that the driver lacks gives an error. */
any_function driver_function(enum driver_id id);
/* The version that cuda.h gives this name, or DRIVER_COUNT. */
enum driver_id driver_find(const char *public_name);
cudaError_t driver_start(void);

/* CU(cuMemFree_v2)(address) calls the driver, and has the runtime's status. */
#define CU(symbol) (cudaError_t)((__typeof__(&sim_##symbol))driver_function(DRIVER_##symbol))

/* context.c */

/* Leaves the thread with a context current, if need be by starting a primary one. */
cudaError_t context_bind(void);
cudaError_t primary_context(int device, CUcontext *context);

/* array.c, copy.c */

/* Only a launch takes a CUfunction too. */
cudaError_t function_of_kernel(const void *code, CUfunction *function);

cudaError_t array_element_size(cudaArray_const_t array, size_t *size);
cudaError_t copy_for_driver(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy);

#endif
