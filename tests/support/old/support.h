/* For tests that run as the same binary on the simulator and on a GPU.
 *
 * Everything here calls the driver directly, so none of it shows in the shims' books. The driver
 * is CUSHIM_CUDA_LIBRARY, or else libcuda.so.1. Check runs each test in a child, so leave cuInit to
 * the tests: a child of a process that has called it cannot use the driver. */
#ifndef CUSHIM_TEST_SUPPORT_H
#define CUSHIM_TEST_SUPPORT_H

#include <check.h>
#include <cuda.h>

#undef fail /* Check's macro would swallow simulator()->fail */
#include <cushim_sim.h>

#include <stdbool.h>

/* Unlike Check's own, these cost nothing when they hold, so they suit loops and many threads. */
#define ck_cu(call) ck_cu_is(call, CUDA_SUCCESS)
#define ck_cu_is(call, expected) check_status((call), (expected), #call, __FILE__, __LINE__)
void check_status(int actual, int expected, const char *call, const char *file, int line);

/* Runs and frees the suite, and returns the exit status: 77 if every test was skipped. */
int run_suite(Suite *suite);

/* Says why and ends the test, which then does not fail; outside a test, ends the program. */
_Noreturn void skip(const char *why);

/* The driver's own function: RAW(cuMemAlloc)(&address, 16). */
#define RAW(function) ((__typeof__(&(function)))driver_function(RAW_SYMBOL(function)))
#define RAW_SYMBOL(symbol) #symbol
void (*driver_function(const char *symbol))(void);

/* The driver's dlopen handle. */
void *driver_library(void);

/* The simulator's controls, or NULL on a GPU. */
const cushim_sim_api *simulator(void);

/* Calls cuInit, retains device 0's primary context and makes it current. */
CUcontext use_primary_context(void);

/* A counter that threads can wait for. Starts as {0}. */
struct latch {
    int count; /* under a lock that all latches share */
};

void latch_add(struct latch *latch);
void latch_wait(struct latch *latch, int count);
/* False if the count is not reached in time. */
bool latch_wait_for(struct latch *latch, int count, int timeout_ms);
int latch_count(struct latch *latch);

/* A host function that blocks its stream until it is opened. Starts as {0}, and must outlive the
 * stream's work. On a GPU it also holds up the host functions of other streams. */
struct gate {
    struct latch reached, opened;
};

void gate_close(struct gate *gate, CUstream stream);
void gate_wait_reached(struct gate *gate);
void gate_open(struct gate *gate);

/* Runs the function in a forked child, which then calls exit(0). Returns the exit status, or minus
 * the signal. A failed assertion gives 1. No core is dumped, and no sanitizer catches the signal.
 */
int run_in_child(void (*function)(void));

/* PTX for these kernels, which have stand-ins on the simulator:
 *   fill(uint32_t *to, uint32_t value, uint32_t count)   one element per thread
 *   spin(uint64_t nanoseconds)
 *   poke(uint32_t *to)                                   faults if `to` is wild or misaligned */
const char *test_ptx(void);

/* Loads a new module of them into the current context; that waits for the context's work. */
CUfunction test_kernel(const char *name);

/* Queues a kernel that ends in a sticky CUDA_ERROR_ILLEGAL_ADDRESS. provoke_fault loads a module
 * first, so behind a closed gate use launch_fault, with a `poke` that was loaded earlier. */
void provoke_fault(CUstream stream);
void launch_fault(CUfunction poke, CUstream stream);

#endif
