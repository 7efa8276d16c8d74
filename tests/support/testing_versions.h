/* Functions whose signature changed, through the shim of the version that the driver has. A test is
 * built against one header and then runs on every driver from 12.0 on. */
#ifndef CUSHIM_TESTING_VERSIONS_H
#define CUSHIM_TESTING_VERSIONS_H

#include "testing_cuda.h"

#include <cushim_cuda.h>

/* On device 0, and current. It is owned unless `ref` is NULL. */
static inline CUresult any_context_create(CUcontext *context, cushim_ref *ref)
{
#if CUDA_VERSION >= 12050
    if (cushim_cuda_has("cuCtxCreate_v4"))
        return ref ? cushim_cuCtxCreate_v4_owned(context, NULL, 0, 0, ref)
                   : cushim_cuCtxCreate_v4(context, NULL, 0, 0);
#endif
    return ref ? cushim_cuCtxCreate_v2_owned(context, 0, 0, ref)
               : cushim_cuCtxCreate_v2(context, 0, 0);
}

#if CUDA_VERSION >= 12020
/* With no dependencies. */
static inline CUresult any_graph_add_node(CUgraphNode *node, CUgraph graph,
                                          CUgraphNodeParams *parameters, cushim_client *client,
                                          cushim_drop_fn drop, cushim_ref *ref)
{
#if CUDA_VERSION >= 13000
    if (cushim_cuda_has("cuGraphAddNode_v2"))
        return cushim_cuGraphAddNode_closure(node, graph, NULL, NULL, 0, parameters, client, drop,
                                             ref);
    return cushim_cuGraphAddNode_v1_closure(node, graph, NULL, 0, parameters, client, drop, ref);
#else
    return cushim_cuGraphAddNode_closure(node, graph, NULL, 0, parameters, client, drop, ref);
#endif
}
#endif

#endif
