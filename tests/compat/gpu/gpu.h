/* Just enough of the driver's ABI for its shims to use all of cushim_shim.h. It is as frozen as
 * they are, which is why it does not include cuda.h. */
#ifndef GPU_H
#define GPU_H

#include <stddef.h>

typedef enum {
    GPU_OK = 0,
    GPU_INVALID = 1,
    GPU_NO_MEMORY = 2,
    GPU_NOT_INITIALIZED = 3,
    GPU_DEINITIALIZED = 4,
    GPU_NO_FUNCTION = 302,
    GPU_NO_LIBRARY = 303,
    GPU_INVALID_HANDLE = 400,
    GPU_BAD_ADDRESS = 700,
    GPU_NOT_PERMITTED = 800
} gpu_status;

enum { GPU_MOVE = 1 };

typedef int gpu_device;
typedef unsigned long long gpu_address;
typedef struct gpu_context *gpu_context;
typedef struct gpu_stream *gpu_stream;
typedef struct gpu_pool *gpu_pool;
typedef struct gpu_module *gpu_module;
typedef struct gpu_kernel *gpu_kernel;
typedef struct gpu_graph *gpu_graph;
typedef struct gpu_node *gpu_node;
typedef struct gpu_exec *gpu_exec;
typedef struct gpu_object *gpu_object;
typedef struct gpu_logger *gpu_logger;

typedef void (*gpu_host_fn)(void *data);
typedef void (*gpu_log_fn)(void *data, int level, char *text, size_t length);

typedef struct {
    gpu_host_fn function;
    void *data;
} gpu_host_call;

typedef struct {
    int allocation_type, handle_types, location_type, location;
    unsigned char rest[72];
} gpu_pool_properties;

#define cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
#define cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2
#define cuCtxCreate cuCtxCreate_v2
#define cuCtxDestroy cuCtxDestroy_v2
#define cuMemAlloc cuMemAlloc_v2
#define cuMemFree cuMemFree_v2
#define cuMemsetD8 cuMemsetD8_v2
#define cuStreamDestroy cuStreamDestroy_v2
#define cuStreamBeginCapture cuStreamBeginCapture_v2

gpu_status cuInit(unsigned flags);
gpu_status cuGetErrorName(gpu_status status, const char **name);
gpu_status cuGetProcAddress(const char *name, void **function, int version, unsigned long flags);

gpu_status cuDevicePrimaryCtxRetain(gpu_context *context, gpu_device device);
gpu_status cuDevicePrimaryCtxRelease(gpu_device device);
gpu_status cuDevicePrimaryCtxReset(gpu_device device);
gpu_status cuCtxCreate(gpu_context *context, unsigned flags, int device);
gpu_status cuCtxDestroy(gpu_context context);
gpu_status cuCtxGetCurrent(gpu_context *context);

gpu_status cuMemAlloc(gpu_address *address, size_t size);
gpu_status cuMemFree(gpu_address address);
gpu_status cuMemsetD8(gpu_address address, unsigned char value, size_t size);
gpu_status cuMemPoolCreate(gpu_pool *pool, const gpu_pool_properties *properties);
gpu_status cuMemPoolDestroy(gpu_pool pool);
gpu_status cuDeviceGetDefaultMemPool(gpu_pool *pool, int device);
gpu_status cuMemAllocFromPoolAsync(gpu_address *address, size_t size, gpu_pool pool,
                                   gpu_stream stream);
gpu_status cuMemFreeAsync(gpu_address address, gpu_stream stream);

gpu_status cuStreamCreate(gpu_stream *stream, unsigned flags);
gpu_status cuStreamDestroy(gpu_stream stream);
gpu_status cuStreamSynchronize(gpu_stream stream);
gpu_status cuStreamBeginCapture(gpu_stream stream, int mode);
gpu_status cuStreamEndCapture(gpu_stream stream, gpu_graph *graph);

gpu_status cuModuleLoadData(gpu_module *module, const void *image);
gpu_status cuModuleGetFunction(gpu_kernel *kernel, gpu_module module, const char *name);
gpu_status cuLaunchKernel(gpu_kernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          gpu_stream stream, void **parameters, void **extra);
gpu_status cuLaunchHostFunc(gpu_stream stream, gpu_host_fn function, void *data);

gpu_status cuGraphCreate(gpu_graph *graph, unsigned flags);
gpu_status cuGraphDestroy(gpu_graph graph);
gpu_status cuGraphAddHostNode(gpu_node *node, gpu_graph graph, const gpu_node *after, size_t count,
                              const gpu_host_call *call);
gpu_status cuGraphHostNodeGetParams(gpu_node node, gpu_host_call *call);
gpu_status cuGraphHostNodeSetParams(gpu_node node, const gpu_host_call *call);
gpu_status cuGraphInstantiateWithFlags(gpu_exec *exec, gpu_graph graph, unsigned long long flags);
gpu_status cuGraphExecHostNodeSetParams(gpu_exec exec, gpu_node node, const gpu_host_call *call);
gpu_status cuGraphLaunch(gpu_exec exec, gpu_stream stream);
gpu_status cuGraphExecDestroy(gpu_exec exec);

gpu_status cuUserObjectCreate(gpu_object *object, void *data, gpu_host_fn destroy, unsigned count,
                              unsigned flags);
gpu_status cuUserObjectRetain(gpu_object object, unsigned count);
gpu_status cuUserObjectRelease(gpu_object object, unsigned count);
gpu_status cuGraphRetainUserObject(gpu_graph graph, gpu_object object, unsigned count,
                                   unsigned flags);

gpu_status cuLogsRegisterCallback(gpu_log_fn function, void *data, gpu_logger *logger);
gpu_status cuLogsUnregisterCallback(gpu_logger logger);

#endif
