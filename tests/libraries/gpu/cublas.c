#include "lifecycle.h"

#include <cushim_cublas.h>

static cushim_ref make_handle(void)
{
    cushim_ref ref;
    OK(cushim_cublasCreate_owned(&(cublasHandle_t){NULL}, &ref));
    return ref;
}

static void square(void *handle)
{
    float values[] = {1, 2, 3, 4}, one = 1, zero = 0;
    float *in = upload(values, sizeof values), *out = upload(values, sizeof values);
    OK(cushim_cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, in, 2, in, 2, &zero, out,
                          2));
    download(values, out, sizeof values);
    EXPECT(values[0] == 7 && values[1] == 10 && values[2] == 15 && values[3] == 22);
}

LIBRARY(cublas, ON_GPU, {"handle", make_handle, square, DIES});
