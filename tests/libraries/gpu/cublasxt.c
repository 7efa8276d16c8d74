#include "lifecycle.h"

#include <cushim_cublasxt.h>

static cushim_ref make_handle(void)
{
    cublasXtHandle_t handle;
    cushim_ref ref;
    OK(cushim_cublasXtCreate_owned(&handle, &ref));
    OK(cushim_cublasXtDeviceSelect(handle, 1, (int[]){0}));
    return ref;
}

static void square(void *handle)
{
    float in[] = {1, 2, 3, 4}, out[4] = {0}, one = 1, zero = 0;
    OK(cushim_cublasXtSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, in, 2, in, 2, &zero,
                            out, 2));
    EXPECT(out[0] == 7 && out[1] == 10 && out[2] == 15 && out[3] == 22);
}

LIBRARY(cublasxt, ON_GPU, {"handle", make_handle, square, DIES});
