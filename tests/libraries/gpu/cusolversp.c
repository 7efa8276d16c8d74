/* Its matrix descriptors come from the shims of cusparse. */
#include "lifecycle.h"

#include <cushim_cusolversp.h>
#include <cushim_cusparse.h>
#include <math.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* The matrix {{2, 0}, {0, 4}}. */
static const float values[] = {2, 4};
static const int rows[] = {0, 1, 2}, columns[] = {0, 1};

static cushim_ref make_handle(void)
{
    cushim_ref ref;
    OK(cushim_cusolverSpCreate_owned(&(cusolverSpHandle_t){NULL}, &ref));
    return ref;
}

static void solve(void *handle)
{
    cusparseMatDescr_t matrix;
    float x[] = {0, 0}, b[] = {6, 20}, *solution = upload(x, sizeof x);
    int singular_at;
    OK(cushim_cusparseCreateMatDescr(&matrix));
    OK(cushim_cusolverSpScsrlsvqr(handle, 2, 2, matrix, upload(values, sizeof values),
                                  upload(rows, sizeof rows), upload(columns, sizeof columns),
                                  upload(b, sizeof b), 1e-6F, 0, solution, &singular_at));
    download(x, solution, sizeof x);
    EXPECT_EQ(singular_at, -1);
    EXPECT(fabsf(x[0] - 3) < 1e-3F && fabsf(x[1] - 5) < 1e-3F);
    OK(cushim_cusparseDestroyMatDescr(matrix));
}

static cushim_ref make_info(void)
{
    cushim_ref ref;
    OK(cushim_cusolverSpCreateCsrqrInfo_owned(&(csrqrInfo_t){NULL}, &ref));
    return ref;
}

static void analyse(void *info)
{
    cusolverSpHandle_t handle;
    cusparseMatDescr_t matrix;
    const int *on_gpu_rows = upload(rows, sizeof rows);
    const int *on_gpu_columns = upload(columns, sizeof columns);
    size_t kept = 0, work = 0;
    OK(cushim_cusolverSpCreate(&handle));
    OK(cushim_cusparseCreateMatDescr(&matrix));
    OK(cushim_cusolverSpXcsrqrAnalysisBatched(handle, 2, 2, 2, matrix, on_gpu_rows, on_gpu_columns,
                                              info));
    OK(cushim_cusolverSpScsrqrBufferInfoBatched(handle, 2, 2, 2, matrix,
                                                upload(values, sizeof values), on_gpu_rows,
                                                on_gpu_columns, 1, info, &kept, &work));
    EXPECT_GT(kept + work, 0);
    OK(cushim_cusparseDestroyMatDescr(matrix));
    OK(cushim_cusolverSpDestroy(handle));
}

LIBRARY(cusolversp, ON_GPU, {"handle", make_handle, solve, DIES},
        {"qr info", make_info, analyse, DIES});
