#include "layer.h"

#include <cuda.h>
#include <stdlib.h>

static int links;

static layer_status judge(CUresult result)
{
    layer_code failure = result == CUDA_ERROR_INVALID_VALUE ? LAYER_INVALID : LAYER_FAILED;
    return (layer_status){result ? failure : LAYER_OK, (int)result};
}

static CUresult wake(void)
{
    CUcontext context = NULL;
    CUresult result = cuInit(0);
    if (!result)
        result = cuCtxGetCurrent(&context);
    if (result || context)
        return result;
    result = cuDevicePrimaryCtxRetain(&context, 0);
    return result ? result : cuCtxSetCurrent(context);
}

#define AWAKE(call) judge(wake() ? CUDA_ERROR_NOT_INITIALIZED : (call))

layer_status layer_wake(int *ignored)
{
    (void)ignored;
    return judge(wake());
}

layer_status layer_lookup(const char *name, void **function)
{
    return judge(cuGetProcAddress(name, function, 12000, 0, NULL));
}

layer_status layer_alloc(void **memory, size_t size)
{
    CUdeviceptr address = 0;
    layer_status status = AWAKE(cuMemAlloc(&address, size));
    *memory = (void *)(uintptr_t)address;
    return status;
}

layer_status layer_free(void *memory)
{
    return AWAKE(cuMemFree((uintptr_t)memory));
}

layer_status layer_clear(void *memory, size_t size, layer_stream stream)
{
    return AWAKE(cuMemsetD8Async((uintptr_t)memory, 0, size, stream));
}

layer_status layer_call(layer_stream stream, void (*function)(void *), void *data)
{
    return AWAKE(cuLaunchHostFunc(stream, function, data));
}

layer_status layer_function_of(CUfunction *function, const void *kernel)
{
    *function = *(const CUfunction *)kernel;
    return (layer_status){.code = LAYER_OK};
}

layer_status layer_launch(const void *kernel, void **arguments, layer_stream stream)
{
    CUfunction function = *(const CUfunction *)kernel;
    return AWAKE(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

layer_status layer_graph_create(layer_graph *graph)
{
    return AWAKE(cuGraphCreate(graph, 0));
}

layer_status layer_graph_destroy(layer_graph graph)
{
    return AWAKE(cuGraphDestroy(graph));
}

layer_status layer_link_create(layer_link *link)
{
    *link = malloc(1);
    links++;
    return (layer_status){.code = LAYER_BUSY};
}

layer_status layer_link_destroy(layer_link link)
{
    free(link);
    links--;
    return (layer_status){.code = LAYER_BUSY};
}

int layer_links(void)
{
    return links;
}

layer_status layer_handle_create(layer_handle *handle)
{
    *handle = malloc(1);
    return judge(wake());
}

layer_status layer_handle_destroy(layer_handle handle)
{
    free(handle);
    return AWAKE(cuCtxSynchronize());
}
