/* Controls for cushim's simulated driver, and what it can tell a test about its caller.
 *
 * Link the simulator and call these directly, or dlopen it and take them all from
 * cushim_sim_table; a real driver lacks that symbol. Only integers, strings and pointers cross
 * the interface, so ctypes needs no help. Any thread may call them, also before cuInit and inside
 * a callback. None counts as a driver call.
 *
 * A `function` is a public name, which covers all of its versions and stream variants
 * ("cuMemFree"), an ABI symbol with a suffix ("cuMemFree_v2"), or NULL for every function. A
 * `status` is a CUresult. Functions that return int give -1 for a bad argument.
 *
 * The environment is read once, as the library loads:
 *   CUSHIM_SIM_DRIVER_VERSION=12080   CUSHIM_SIM_DEVICES=2   CUSHIM_SIM_HIDE=cuA,cuB
 *   CUSHIM_SIM_UNREGISTER_WAITS=0     CUSHIM_SIM_FAIL=cuMemAlloc:3:2 (function:nth:status)
 *   CUSHIM_SIM_DEVICE_MIB=64          CUSHIM_SIM_ABORT_ON_USE_AFTER_FREE=0 */
#ifndef CUSHIM_SIM_H
#define CUSHIM_SIM_H

#include <stdint.h>

#if !defined(_WIN32)
#define CUSHIM_SIM_API __attribute__((visibility("default")))
#elif defined(CUSHIM_SIM_BUILDING)
#define CUSHIM_SIM_API __declspec(dllexport)
#else
#define CUSHIM_SIM_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Settings */

/* Functions newer than the version are hidden. The default is the version of cuda.h. */
CUSHIM_SIM_API int cushim_sim_set_driver_version(int version);

/* 0 to 16, before cuInit. The default is 1. */
CUSHIM_SIM_API int cushim_sim_set_device_count(int count);

/* The size of each device's memory; the default is 16 GiB. What is allocated already stays. */
CUSHIM_SIM_API int cushim_sim_set_device_memory(uint64_t bytes);

/* What a device reports for a CUdevice_attribute from now on. That changes no limit of the
 * simulator's own, but a device without unified addressing has no peers. */
CUSHIM_SIM_API int cushim_sim_set_device_attribute(int device, int attribute, int value);

/* Work whose memory or code was freed while it waited, in a stream or a graph, is reported on
 * stderr and aborts the program. With 0 it is reported and counted, and then runs. */
CUSHIM_SIM_API void cushim_sim_set_abort_on_use_after_free(int aborts);

/* Whether registering and unregistering wait for callbacks that run on other threads, as the real
 * driver's do. With 0, a callback may still start or run after its unregister has returned. */
CUSHIM_SIM_API void cushim_sim_set_unregister_waits(int waits);

/* While a function is hidden, cuGetProcAddress gives NULL for it, as do GetProcAddress and glibc's
 * dlsym. Addresses that were looked up earlier keep working. */
CUSHIM_SIM_API int cushim_sim_hide(const char *function, int hidden);

/* Hooks. `nth` counts calls from now, on all threads: 1 is the next one. */

/* That call does nothing and returns the status. With nth 0, every call does. */
CUSHIM_SIM_API int cushim_sim_fail(const char *function, uint64_t nth, int status);

/* The same for about one call in `one_in`, chosen by the seed and the order of the calls. */
CUSHIM_SIM_API int cushim_sim_fail_randomly(const char *function, uint64_t seed, uint32_t one_in,
                                            int status);

enum { CUSHIM_SIM_BEFORE = 0, CUSHIM_SIM_AFTER = 1 };

/* Stops the thread that makes that call, before it has any effect or just before it returns. The
 * held thread owns no lock of the simulator. Returns the hold's id. */
CUSHIM_SIM_API int cushim_sim_hold(const char *function, uint64_t nth, int when);

/* Returns 1 once a thread is held, or 0 after the timeout. A negative timeout has no limit. */
CUSHIM_SIM_API int cushim_sim_wait_held(int hold, int timeout_ms);

/* Lets the held thread go on, or cancels a hold that no thread has reached. */
CUSHIM_SIM_API int cushim_sim_resume(int hold);

/* Cancels all failures and holds, and resumes the held threads. */
CUSHIM_SIM_API void cushim_sim_clear_hooks(void);

/* Events */

/* Queues a sticky fault, as a bad kernel would. Streams 0, 1 and 2 belong to the current context.
 * Returns a CUresult. */
CUSHIM_SIM_API int cushim_sim_raise_fault(void *stream, int status);

/* These run the registered callbacks on this thread, and return how many ran. */
CUSHIM_SIM_API int cushim_sim_raise_log(int level, const char *message);
CUSHIM_SIM_API int cushim_sim_raise_notification(int device, uint64_t bytes_over_budget);

/* Kernels */

typedef struct {
    char name[128];
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t parameter_bytes;      /* how much of `parameters` is filled */
    uint64_t stream, context;      /* handles; the stream is as the caller gave it */
    unsigned char parameters[256]; /* laid out as cuFuncGetParamInfo says; cut off at this size */
} cushim_sim_launch;

/* Runs when the stream reaches the launch. A status other than 0 becomes a sticky fault. */
typedef int (*cushim_sim_kernel_fn)(const cushim_sim_launch *launch, void *data);

/* Gives the kernels of that name a stand-in on the host; NULL removes it. Others do nothing. */
CUSHIM_SIM_API int cushim_sim_set_kernel(const char *name, cushim_sim_kernel_fn run, void *data);

/* Inside a stand-in: all of its launch's parameters, however long. Elsewhere NULL. */
CUSHIM_SIM_API const void *cushim_sim_parameters(uint64_t *size);

/* The bytes behind an address as a kernel sees them, or NULL where it would fault. */
CUSHIM_SIM_API void *cushim_sim_bytes(uint64_t address, uint64_t size);

/* Launches so far, those of graphs included. The latest 256 can be read; the first has index 0. */
CUSHIM_SIM_API uint64_t cushim_sim_launch_count(void);
CUSHIM_SIM_API int cushim_sim_get_launch(uint64_t index, cushim_sim_launch *launch);

/* Evidence */

/* Calls so far, failed ones included, or -1 for an unknown function. Start the name with '=' to
 * count one symbol alone: "=cuLaunchKernel" leaves out cuLaunchKernel_ptsz. Hooks take that too. */
CUSHIM_SIM_API int64_t cushim_sim_calls(const char *function);

/* Those of them that this thread made. */
CUSHIM_SIM_API int64_t cushim_sim_thread_calls(const char *function);

/* Those made inside a host function, a stream callback or a user object's destructor. */
CUSHIM_SIM_API int64_t cushim_sim_callback_calls(const char *function);

enum {
    CUSHIM_SIM_ANY_KIND = -1,     /* for cushim_sim_count */
    CUSHIM_SIM_DEVICE_MEMORY = 0, /* pitched too */
    CUSHIM_SIM_MANAGED_MEMORY,
    CUSHIM_SIM_PINNED_MEMORY,
    CUSHIM_SIM_REGISTERED_MEMORY,
    CUSHIM_SIM_POOL_MEMORY,
    CUSHIM_SIM_GRAPH_MEMORY, /* allocated under capture */
    CUSHIM_SIM_IPC_MEMORY,
    CUSHIM_SIM_ADDRESS_RANGE,
    CUSHIM_SIM_PHYSICAL_MEMORY,
    CUSHIM_SIM_MAPPING,
    CUSHIM_SIM_CONTEXT, /* a primary one is live while it is active */
    CUSHIM_SIM_GREEN_CONTEXT,
    CUSHIM_SIM_STREAM,
    CUSHIM_SIM_EVENT,
    CUSHIM_SIM_MODULE,
    CUSHIM_SIM_LIBRARY,
    CUSHIM_SIM_LINK_STATE,
    CUSHIM_SIM_ARRAY,
    CUSHIM_SIM_MIPMAPPED_ARRAY,
    CUSHIM_SIM_TEXTURE,
    CUSHIM_SIM_SURFACE,
    CUSHIM_SIM_POOL,
    CUSHIM_SIM_GRAPH,
    CUSHIM_SIM_GRAPH_EXEC,
    CUSHIM_SIM_USER_OBJECT,
    CUSHIM_SIM_LOG_CALLBACK,
    CUSHIM_SIM_NOTIFICATION,
    CUSHIM_SIM_GRAPHICS_RESOURCE,
    CUSHIM_SIM_KINDS
};

/* Borrowed objects (default streams and pools, a library's module) are not counted. */
typedef struct {
    uint64_t created;
    uint64_t live;
    uint64_t freed;         /* by their own destroy call */
    uint64_t reclaimed;     /* by the end of their context or parent */
    uint64_t invalid_frees; /* destroy calls refused because the handle was not live */
} cushim_sim_counts;

CUSHIM_SIM_API int cushim_sim_count(int kind, cushim_sim_counts *counts);

/* 0 unless the handle (for memory, the base address) is live. No two objects share a serial. */
CUSHIM_SIM_API uint64_t cushim_sim_serial(int kind, uint64_t handle);

/* How much work has used what was freed. `latest` may be NULL, or gets the latest report. */
CUSHIM_SIM_API uint64_t cushim_sim_uses_after_free(char *latest, uint64_t room);

/* Waits until every stream is empty and every due destructor has run. Returns 1, or 0 after the
 * timeout. */
CUSHIM_SIM_API int cushim_sim_wait_idle(int timeout_ms);

/* All of the above, for programs that dlopen the library. Members are only ever appended. */
typedef struct {
    int (*set_driver_version)(int version);
    int (*set_device_count)(int count);
    void (*set_unregister_waits)(int waits);
    int (*hide)(const char *function, int hidden);
    int (*fail)(const char *function, uint64_t nth, int status);
    int (*fail_randomly)(const char *function, uint64_t seed, uint32_t one_in, int status);
    int (*hold)(const char *function, uint64_t nth, int when);
    int (*wait_held)(int hold, int timeout_ms);
    int (*resume)(int hold);
    void (*clear_hooks)(void);
    int (*raise_fault)(void *stream, int status);
    int (*raise_log)(int level, const char *message);
    int (*raise_notification)(int device, uint64_t bytes_over_budget);
    int (*set_kernel)(const char *name, cushim_sim_kernel_fn run, void *data);
    void *(*bytes)(uint64_t address, uint64_t size);
    uint64_t (*launch_count)(void);
    int (*get_launch)(uint64_t index, cushim_sim_launch *launch);
    int64_t (*calls)(const char *function);
    int64_t (*thread_calls)(const char *function);
    int64_t (*callback_calls)(const char *function);
    int (*count)(int kind, cushim_sim_counts *counts);
    uint64_t (*serial)(int kind, uint64_t handle);
    int (*wait_idle)(int timeout_ms);
    int (*set_device_memory)(uint64_t bytes);
    void (*set_abort_on_use_after_free)(int aborts);
    uint64_t (*uses_after_free)(char *latest, uint64_t room);
    const void *(*parameters)(uint64_t *size);
    int (*set_device_attribute)(int device, int attribute, int value);
} cushim_sim_api;

CUSHIM_SIM_API extern const cushim_sim_api cushim_sim_table;

#ifdef __cplusplus
}
#endif

#endif
