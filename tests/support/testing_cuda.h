/* For tests that run as the same binary on the simulator and on a GPU.
 *
 * The driver is CUSHIM_CUDA_LIBRARY, or else the system's. Everything here calls it directly, so
 * the shims record none of it. Leave cuInit to the tests: each runs in a child, and the child of a
 * process that has called cuInit cannot use the driver. */
#ifndef CUSHIM_TESTING_CUDA_H
#define CUSHIM_TESTING_CUDA_H

#include "testing.h"

#include <cuda.h>
#include <cushim_sim.h>

/* The simulator's controls, or NULL on a GPU. */
extern const cushim_sim_api *sim;

/* The driver's own function: OK(RAW(cuMemAlloc)(&address, 16)). */
#define RAW(function) ((__typeof__(&(function)))driver_function(RAW_SYMBOL(function)))
#define RAW_SYMBOL(symbol) #symbol
void (*driver_function(const char *symbol))(void);

/* The driver's dlopen handle. */
void *driver_library(void);
bool driver_has(const char *symbol);

/* Each skips the test if what it needs is not there. `why` says what the test does. */
void need_simulator(const char *why);
void need_gpu(const char *why);
void need_symbol(const char *symbol);
void need_release(int version, const char *why); /* for what is new in an old function */

/* Calls cuInit, retains device 0's primary context and makes it current. */
CUcontext use_primary_context(void);
CUcontext current_context(void);

/* Returns once nothing more will happen until the test acts: see settle_threads. A GPU does not
 * show that, so there this only watches for a moment. That may miss a fault, but cannot fail a
 * correct program. */
void settle(void);

/* Starts a thread, settles, and fails if the thread has ended instead of blocking. */
#define START_BLOCKED(run, argument) start_blocked(run, argument, #run, __FILE__, __LINE__)
pthread_t start_blocked(void *(*run)(void *), void *argument, const char *text, const char *file,
                        int line);

/* Returns once some thread has reached that hold of the simulator's. */
void await_held(int hold);
/* Starts a thread, and returns once the simulator holds it in that driver function. `when` is
 * CUSHIM_SIM_BEFORE or CUSHIM_SIM_AFTER. */
pthread_t start_held(const char *function, int when, void *(*run)(void *), void *argument);
/* Cancels all of the simulator's holds and failures, and joins the thread. */
void finish_held(pthread_t thread);

/* Stops a thread until it is opened. Starts as {0}, and must outlive those that wait at it. */
struct gate {
    atomic_int reached, opened;
};

void gate_wait(struct gate *gate);
/* The same, as a host function or a drop. */
void wait_at(void *gate);
/* Queues a host function that waits there. On a GPU it also holds up those of other streams. */
void gate_close(struct gate *gate, CUstream stream);
void gate_wait_reached(struct gate *gate);
void gate_open(struct gate *gate);

/* PTX for these kernels, which have stand-ins on the simulator:
 *   fill(uint32_t *to, uint32_t value, uint32_t count)   one element per thread
 *   spin(uint64_t nanoseconds)
 *   poke(uint32_t *to)                                   faults if `to` is wild or misaligned */
const char *test_ptx(void);

/* Loads a new module of them into the current context; that waits for the context's work. */
CUfunction test_kernel(const char *name);

static inline CUDA_KERNEL_NODE_PARAMS one_thread_node(CUfunction kernel, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = kernel,
                                     .gridDimX = 1,
                                     .gridDimY = 1,
                                     .gridDimZ = 1,
                                     .blockDimX = 1,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = arguments};
}

/* Queues a kernel that ends in a sticky CUDA_ERROR_ILLEGAL_ADDRESS. provoke_fault loads a module
 * first, so behind a closed gate use launch_fault, with a `poke` that was loaded earlier. */
void provoke_fault(CUstream stream);
void launch_fault(CUfunction poke, CUstream stream);

#endif
