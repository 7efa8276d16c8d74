/* An ordinary cuda.h program: it loads PTX, launches it from 16 threads and verifies every value.
 * Linked with the drop-in archive in place of -lcuda, it goes through the shims unchanged. */
#include "kernel.h"

#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 16, VALUES = 10000, BLOCK = 256 };

#define CHECK(call) check(call, #call)

static void check(CUresult status, const char *call)
{
    if (status != CUDA_SUCCESS) {
        const char *name = NULL;
        cuGetErrorName(status, &name);
        fprintf(stderr, "%s: %s\n", call, name ? name : "unknown error");
        exit(1);
    }
}

/* Written before the threads start. */
static CUcontext context;
static CUfunction kernel;

struct job {
    pthread_t thread;
    uint32_t offset;
    int wrong;
};

static void *run_job(void *argument)
{
    struct job *job = argument;
    uint32_t count = VALUES, *values;
    size_t bytes = count * sizeof *values;
    CUstream stream;
    CUdeviceptr buffer;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAllocHost((void **)&values, bytes));
    CHECK(cuMemAlloc(&buffer, bytes));
    for (uint32_t i = 0; i < count; i++)
        values[i] = i;

    void *arguments[] = {&buffer, &count, &job->offset};
    CHECK(cuMemcpyHtoDAsync(buffer, values, bytes, stream));
    CHECK(cuLaunchKernel(kernel, (count + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0, stream,
                         arguments, NULL));
    CHECK(cuMemcpyDtoHAsync(values, buffer, bytes, stream));
    CHECK(cuStreamSynchronize(stream));
    for (uint32_t i = 0; i < count; i++)
        job->wrong += values[i] != i * KERNEL_FACTOR + job->offset;

    CHECK(cuMemFree(buffer));
    CHECK(cuMemFreeHost(values));
    CHECK(cuStreamDestroy(stream));
    return NULL;
}

int main(void)
{
    CUdevice device;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, kernel_ptx));
    CHECK(cuModuleGetFunction(&kernel, module, KERNEL_NAME));
    kernel_prepare();

    struct job jobs[THREADS];
    int wrong = 0;
    for (uint32_t i = 0; i < THREADS; i++) {
        jobs[i] = (struct job){.offset = i + 1};
        if (pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]) != 0) {
            fputs("cannot start a thread\n", stderr);
            exit(1);
        }
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        pthread_join(jobs[i].thread, NULL);
        wrong += jobs[i].wrong;
    }

    CHECK(cuModuleUnload(module));
    CHECK(cuDevicePrimaryCtxRelease(device));
    printf("%d threads launched through the drop-in archive: %d of %d values wrong.\n", THREADS,
           wrong, THREADS * VALUES);
    return wrong != 0;
}
