#include "lifecycle.h"

#include <cushim_cudnn.h>

static cushim_ref make_handle(void)
{
    cushim_ref ref;
    OK(cushim_cudnnCreate_owned(&(cudnnHandle_t){NULL}, &ref));
    return ref;
}

static cushim_ref make_descriptor(void)
{
    cushim_ref ref;
    OK(cushim_cudnnBackendCreateDescriptor_owned(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                                                 &(cudnnBackendDescriptor_t){NULL}, &ref));
    return ref;
}

static void scale(void *handle)
{
    float values[] = {1, 2}, three = 3, *on_gpu = upload(values, sizeof values);
    cudnnTensorDescriptor_t tensor;
    cushim_ref ref;
    OK(cushim_cudnnCreateTensorDescriptor_owned(&tensor, &ref));
    OK(cushim_cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 2));
    OK(cushim_cudnnScaleTensor(handle, tensor, on_gpu, &three));
    download(values, on_gpu, sizeof values);
    EXPECT(values[0] == 3 && values[1] == 6);
    OK(cushim_release(ref));
}

static void describe(void *descriptor)
{
    OK(cushim_cudnnBackendSetAttribute(descriptor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1,
                                       &(int64_t){1}));
}

LIBRARY(cudnn, ON_GPU, {"handle", make_handle, scale, DIES},
        {"backend descriptor", make_descriptor, describe, SURVIVES});
