/* Loads PTX, launches it from 16 threads and verifies every value, as a binding would: each object
 * has a ref, threads work inside a scope, and finalizers may run in any order. */
#include "kernel.h"

#include <cushim_cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 16, VALUES = 10000, BLOCK = 256 };

#define CHECK(call) check((call) == 0, #call)

static void check(bool succeeded, const char *call)
{
    if (!succeeded) {
        fprintf(stderr, "%s failed. %s\n", call, cushim_last_error());
        exit(1);
    }
}

struct job {
    pthread_t thread;
    cushim_ref module;
    CUfunction kernel;
    uint32_t offset;
    uint32_t values[VALUES];
};

static void *run_job(void *argument)
{
    struct job *job = argument;

    /* This keeps the module alive and makes its context current on this thread. */
    cushim_scope scope;
    CHECK(cushim_enter(job->module, 0, &scope));

    CUstream stream;
    CUdeviceptr buffer;
    cushim_ref stream_ref, buffer_ref;
    CHECK(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &stream_ref));
    CHECK(cushim_cuMemAlloc_owned(&buffer, sizeof job->values, &buffer_ref));

    uint32_t count = VALUES;
    void *arguments[] = {&buffer, &count, &job->offset};
    CHECK(cushim_cuMemcpyHtoDAsync(buffer, job->values, sizeof job->values, stream));
    CHECK(cushim_cuLaunchKernel(job->kernel, (VALUES + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0,
                                stream, arguments, NULL));
    CHECK(cushim_cuMemcpyDtoHAsync(job->values, buffer, sizeof job->values, stream));
    CHECK(cushim_cuStreamSynchronize(stream));
    cushim_leave(&scope);

    /* A garbage collector's whole finalizer: it needs no context and never waits for the GPU. */
    CHECK(cushim_release_later(buffer_ref));
    CHECK(cushim_release_later(stream_ref));
    return NULL;
}

static void start_job(struct job *job, cushim_ref module, CUfunction kernel, uint32_t offset)
{
    job->module = module;
    job->kernel = kernel;
    job->offset = offset;
    for (uint32_t i = 0; i < VALUES; i++)
        job->values[i] = i;
    CHECK(pthread_create(&job->thread, NULL, run_job, job));
}

/* Returns how many values are wrong. */
static int finish_job(struct job *job)
{
    CHECK(pthread_join(job->thread, NULL));
    int wrong = 0;
    for (uint32_t i = 0; i < VALUES; i++)
        wrong += job->values[i] != i * KERNEL_FACTOR + job->offset;
    return wrong;
}

int main(void)
{
    CUdevice device;
    CUcontext context;
    cushim_ref context_ref;
    CHECK(cushim_cuInit(0));
    CHECK(cushim_cuDeviceGet(&device, 0));
    CHECK(cushim_cuDevicePrimaryCtxRetain_owned(&context, device, &context_ref));
    kernel_prepare();

    cushim_scope scope;
    CUmodule module;
    CUfunction kernel;
    cushim_ref module_ref;
    CHECK(cushim_enter(context_ref, 0, &scope));
    CHECK(cushim_cuModuleLoadData_owned(&module, kernel_ptx, &module_ref));
    CHECK(cushim_cuModuleGetFunction(&kernel, module, KERNEL_NAME));
    cushim_leave(&scope);

    static struct job jobs[THREADS];
    int wrong = 0;
    for (uint32_t i = 0; i < THREADS; i++)
        start_job(&jobs[i], module_ref, kernel, i + 1);
    for (uint32_t i = 0; i < THREADS; i++)
        wrong += finish_job(&jobs[i]);

    /* The wrong order, on purpose: the context waits for its children. */
    CHECK(cushim_release(context_ref));
    CHECK(cushim_release(module_ref));
    CHECK(cushim_flush(-1));

    cushim_counts live;
    cushim_count(&live);
    printf("%d threads launched through the shims: %d of %d values wrong, %llu objects left.\n",
           THREADS, wrong, THREADS * VALUES, (unsigned long long)live.objects);
    return wrong != 0 || live.objects != 0;
}
