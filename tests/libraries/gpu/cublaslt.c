#include "lifecycle.h"

#include <cushim_cublaslt.h>

static cushim_ref make_handle(void)
{
    cushim_ref ref;
    OK(cushim_cublasLtCreate_owned(&(cublasLtHandle_t){NULL}, &ref));
    return ref;
}

static void square(void *handle)
{
    float values[] = {1, 2, 3, 4}, one = 1, zero = 0;
    float *in = upload(values, sizeof values), *out = upload(values, sizeof values);
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layout;
    cushim_ref refs[2];
    OK(cushim_cublasLtMatmulDescCreate_owned(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F, &refs[0]));
    OK(cushim_cublasLtMatrixLayoutCreate_owned(&layout, CUDA_R_32F, 2, 2, 2, &refs[1]));
    OK(cushim_cublasLtMatmul(handle, product, &one, in, layout, in, layout, &zero, out, layout, out,
                             layout, NULL, NULL, 0, NULL));
    download(values, out, sizeof values);
    EXPECT(values[0] == 7 && values[1] == 10 && values[2] == 15 && values[3] == 22);
    OK(cushim_release(refs[0]));
    OK(cushim_release(refs[1]));
}

LIBRARY(cublaslt, ON_GPU, {"handle", make_handle, square, SURVIVES});
