/* What release 0.2 needs of the driver's ABI beyond gpu.h. It is as frozen as its shims. */
#ifndef WORK_H
#define WORK_H

#include "../gpu/gpu.h"

typedef struct gpu_event *gpu_event;

typedef struct {
    gpu_address target;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
} gpu_fill;

typedef struct {
    gpu_pool_properties pool;
    const void *access;
    size_t access_count, size;
    gpu_address address;
} gpu_allocation;

gpu_status cuEventCreate(gpu_event *event, unsigned flags);
gpu_status cuEventRecord(gpu_event event, gpu_stream stream);
gpu_status cuStreamWaitEvent(gpu_stream stream, gpu_event event, unsigned flags);
gpu_status cuMemsetD8Async(gpu_address address, unsigned char value, size_t size,
                           gpu_stream stream);
gpu_status cuModuleUnload(gpu_module module);

gpu_status cuGraphAddMemsetNode(gpu_node *node, gpu_graph graph, const gpu_node *after,
                                size_t count, const gpu_fill *fill, gpu_context context);
gpu_status cuGraphAddMemAllocNode(gpu_node *node, gpu_graph graph, const gpu_node *after,
                                  size_t count, gpu_allocation *allocation);
gpu_status cuGraphAddMemFreeNode(gpu_node *node, gpu_graph graph, const gpu_node *after,
                                 size_t count, gpu_address address);
gpu_status cuGraphAddChildGraphNode(gpu_node *node, gpu_graph graph, const gpu_node *after,
                                    size_t count, gpu_graph child);
gpu_status cuGraphExecMemsetNodeSetParams(gpu_exec exec, gpu_node node, const gpu_fill *fill,
                                          gpu_context context);
gpu_status cuGraphNodeSetEnabled(gpu_exec exec, gpu_node node, unsigned enabled);

#endif
