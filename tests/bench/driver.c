/* Shims against the same calls linked directly, on whichever libcuda.so.1 the loader finds. With
 * CUSHIM_CHECK set, only the launch is measured. */
#include "bench.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static const char kernel_source[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                    ".visible .entry idle(.param .u64 unused) { ret; }\n";

static CUcontext context, current;
static CUstream stream;
static CUfunction kernel;
static CUdeviceptr memory, scratch;
static cushim_ref memory_ref, ref;
static cushim_scope scope;
static cushim_client *client;
static void *arguments[] = {&memory};

static void nothing(void *unused)
{
    (void)unused;
}

/* The statement is compiled into the loop, so that no further call blurs a 12 ns figure. Queued
 * work drains outside the timing. */
#define TRIAL(name, statement)                                              \
    __attribute__((aligned(64), noinline)) static double name(size_t count) \
    {                                                                       \
        double start = seconds_now();                                       \
        for (size_t i = 0; i < count; i++) {                                \
            statement;                                                      \
        }                                                                   \
        double elapsed = seconds_now() - start;                             \
        MUST(cuStreamSynchronize(stream));                                  \
        return elapsed;                                                     \
    }

TRIAL(raw_current, cuCtxGetCurrent(&current))
TRIAL(shim_current, cushim_cuCtxGetCurrent(&current))
TRIAL(raw_alloc, MUST(cuMemAlloc(&scratch, 256) || cuMemFree(scratch)))
TRIAL(shim_alloc, MUST(cushim_cuMemAlloc(&scratch, 256) || cushim_cuMemFree(scratch)))
TRIAL(owned_alloc, MUST(cushim_cuMemAlloc_owned(&scratch, 256, &ref) || cushim_release(ref)))
TRIAL(raw_pool, MUST(cuMemAllocAsync(&scratch, 256, stream) || cuMemFreeAsync(scratch, stream)))
TRIAL(shim_pool,
      MUST(cushim_cuMemAllocAsync(&scratch, 256, stream) || cushim_cuMemFreeAsync(scratch, stream)))
TRIAL(owned_pool,
      MUST(cushim_cuMemAllocAsync_owned(&scratch, 256, stream, &ref) || cushim_release(ref)))
TRIAL(raw_push, MUST(cuCtxPushCurrent(context) || cuCtxPopCurrent(&current)))
TRIAL(shim_enter, MUST(cushim_enter(memory_ref, 0, &scope)); cushim_leave(&scope))
TRIAL(raw_host, MUST(cuLaunchHostFunc(stream, nothing, NULL)))
TRIAL(shim_host,
      MUST(cushim_cuLaunchHostFunc_closure(stream, nothing, NULL, client, nothing, &ref)))
TRIAL(raw_launch, MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)))
TRIAL(shim_launch,
      MUST(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)))

static void call_raw(void)
{
    int version;
    cuDriverGetVersion(&version);
}

static void call_shim(void)
{
    int version;
    cushim_cuDriverGetVersion(&version);
}

/* Steps a child through one warm call. Returns -1 where it cannot be traced. */
static long count_instructions(void (*call)(void))
{
    pid_t child = fork();
    if (child == 0) {
        call();
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            raise(SIGSTOP);
        call();
        _exit(0);
    }
    int status;
    long steps = -1;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        MUST(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
        steps++;
    }
    return steps;
}

static void report_instructions(void)
{
    long raw = count_instructions(call_raw), shim = count_instructions(call_shim);
    if (raw < 0 || shim < 0)
        printf("instructions were not counted: this process may not trace its children\n");
    else
        report("plain call: instructions added, check mode off", "", (double)(shim - raw), "",
               AT_MOST, 2);
}

int main(void)
{
    bool checked = getenv("CUSHIM_CHECK") != NULL;
    if (!checked)
        report_instructions();

    CUmodule module;
    char name[128];
    MUST(cushim_cuInit(0) || cushim_cuDeviceGetName(name, sizeof name, 0));
    MUST(cushim_cuDevicePrimaryCtxRetain(&context, 0) || cushim_cuCtxSetCurrent(context));
    MUST(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cushim_cuModuleLoadData(&module, kernel_source));
    MUST(cushim_cuModuleGetFunction(&kernel, module, "idle"));
    MUST(cushim_cuMemAlloc_owned(&memory, 256, &memory_ref));
    client = cushim_client_open(CUSHIM_DIRECT);

    if (checked) {
        report_ratio("cuLaunchKernel, CUSHIM_CHECK=1", best_of(100, 500, raw_launch, shim_launch),
                     AT_MOST, 1.15);
    } else {
        printf("driver calls on %s\n", name);
        report_ratio("cuCtxGetCurrent", best_of(100, 200000, raw_current, shim_current), AT_MOST,
                     1.10);
        report_ratio("cuMemAlloc + cuMemFree", best_of(100, 500, raw_alloc, shim_alloc), AT_MOST,
                     1.05);
        report_ratio("cuMemAlloc_owned + cushim_release", best_of(100, 500, raw_alloc, owned_alloc),
                     AT_MOST, NO_TARGET);
        report_ratio("cuMemAllocAsync + cuMemFreeAsync", best_of(100, 500, raw_pool, shim_pool),
                     AT_MOST, 1.10);
        report_ratio("cuMemAllocAsync_owned + cushim_release",
                     best_of(100, 500, raw_pool, owned_pool), AT_MOST, NO_TARGET);
        report_ratio("enter + leave, against push + pop", best_of(100, 20000, raw_push, shim_enter),
                     AT_MOST, 1.00);
        report_ratio("cuLaunchHostFunc_closure", best_of(100, 200, raw_host, shim_host), AT_MOST,
                     1.10);
        report_ratio("cuLaunchKernel", best_of(100, 500, raw_launch, shim_launch), AT_MOST,
                     NO_TARGET);
    }
    MUST(cushim_release(memory_ref) || cushim_cuModuleUnload(module));
    MUST(cushim_cuStreamDestroy(stream) || cushim_cuDevicePrimaryCtxRelease(0));
    return 0;
}
