/* cuBLAS and cuFFT, whose handles hold device memory of a context that they do not own. */
#include "../real.h"

#include <cushim_cublas.h>
#include <cushim_cudart.h>
#include <cushim_cufft.h>
#include <math.h>

enum { SIDE = 32, POINTS = 1000 };

struct handles {
    cublasHandle_t blas;
    cufftHandle plan;
    cushim_ref blas_ref, plan_ref;
};

static struct handles make_handles(void)
{
    struct handles handles;
    OK(cushim_cublasCreate_owned(&handles.blas, &handles.blas_ref));
    OK(cushim_cufftPlan1d_owned(&handles.plan, POINTS, CUFFT_C2C, 1, &handles.plan_ref));
    return handles;
}

static void *upload(const void *values, size_t size)
{
    void *memory;
    OK(cushim_cudaMalloc(&memory, size));
    OK(cushim_cudaMemcpy(memory, values, size, cudaMemcpyHostToDevice));
    return memory;
}

static void multiply(cublasHandle_t handle)
{
    /* Small integers, so the product is exact. cuBLAS sees each row here as a column. */
    float a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE] = {0}, one = 1, zero = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        a[i / SIDE][i % SIDE] = (float)(i % 7);
        b[i / SIDE][i % SIDE] = (float)(i % 5);
    }
    float *on_gpu[] = {upload(a, sizeof a), upload(b, sizeof b), upload(c, sizeof c)};
    OK(cushim_cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, on_gpu[1], SIDE,
                          on_gpu[0], SIDE, &zero, on_gpu[2], SIDE));
    OK(cushim_cudaMemcpy(c, on_gpu[2], sizeof c, cudaMemcpyDeviceToHost));
    for (int i = 0; i < SIDE * SIDE; i++) {
        float sum = 0;
        for (int k = 0; k < SIDE; k++)
            sum += a[i / SIDE][k] * b[k][i % SIDE];
        EXPECT(c[i / SIDE][i % SIDE] == sum);
    }
    for (int i = 0; i < 3; i++)
        OK(cushim_cudaFree(on_gpu[i]));
}

static void transform_and_back(cufftHandle plan)
{
    cufftComplex signal[POINTS], result[POINTS];
    for (int i = 0; i < POINTS; i++)
        signal[i] = (cufftComplex){(float)(i % 10), 0};
    cufftComplex *on_gpu = upload(signal, sizeof signal);
    OK(cushim_cufftExecC2C(plan, on_gpu, on_gpu, CUFFT_FORWARD));
    OK(cushim_cudaMemcpy(result, on_gpu, sizeof result, cudaMemcpyDeviceToHost));
    EXPECT(fabsf(result[0].x - 4.5F * POINTS) < 0.1F);
    OK(cushim_cufftExecC2C(plan, on_gpu, on_gpu, CUFFT_INVERSE));
    OK(cushim_cudaMemcpy(result, on_gpu, sizeof result, cudaMemcpyDeviceToHost));
    for (int i = 0; i < POINTS; i++)
        EXPECT(hypotf(result[i].x / POINTS - signal[i].x, result[i].y / POINTS) < 1e-3F);
    OK(cushim_cudaFree(on_gpu));
}

static void expect_no_plan(cufftHandle plan)
{
    size_t size;
    EXPECT_EQ((int)cushim_cufftGetSize(plan, &size), CUFFT_INVALID_PLAN);
}

TEST(handles_compute_and_are_released_late)
{
    struct handles handles = make_handles();
    multiply(handles.blas);
    transform_and_back(handles.plan);
    EXPECT_EQ(live_objects(), 2);
    EXPECT_EQ(cushim_release_later(handles.blas_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release_later(handles.plan_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(live_objects(), 0);
    expect_no_plan(handles.plan);
}

TEST(handles_from_before_a_reset_leave_their_successors_alone)
{
    struct handles old = make_handles();
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    OK(cushim_cudaSetDevice(0));
    struct handles handles = make_handles();
    EXPECT_EQ(cushim_release(old.blas_ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(old.plan_ref), CUSHIM_GONE);
    multiply(handles.blas);
    transform_and_back(handles.plan);
    EXPECT_EQ(cushim_release(handles.blas_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(handles.plan_ref), CUSHIM_OK);
}

TEST(a_release_during_a_capture_waits_for_its_end)
{
    struct handles handles = make_handles();
    multiply(handles.blas);
    int value = 0, *on_gpu = upload(&value, sizeof value);
    cudaStream_t stream;
    OK(cushim_cudaStreamCreate(&stream));
    OK(cushim_cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    uint64_t before = live_objects();
    EXPECT_EQ(cushim_release(handles.blas_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release_later(handles.plan_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(live_objects(), before);
    OK(cushim_cudaMemsetAsync(on_gpu, 1, sizeof value, stream));

    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cushim_cudaStreamEndCapture(stream, &graph));
    OK(cushim_cudaGraphInstantiate(&exec, graph, 0));
    OK(cushim_cudaGraphDestroy(graph));
    OK(cushim_cudaGraphLaunch(exec, stream));
    OK(cushim_cudaMemcpy(&value, on_gpu, sizeof value, cudaMemcpyDeviceToHost));
    EXPECT_EQ(value, 0x01010101);
    OK(cushim_cudaGraphExecDestroy(exec));
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(live_objects(), before - 2);
    expect_no_plan(handles.plan);
}

BEFORE_EACH
{
    need_gpu("runs the toolkit's own libraries");
    need_library(cushim_cudart_load(NULL));
    need_library(cushim_cublas_load(NULL));
    need_library(cushim_cufft_load(NULL));
}
