/* Shims against the same calls linked directly, on whichever libcuda.so.1 the loader finds. With
 * CUSHIM_CHECK set, only the launch is measured. With an argument it is count.py's subject. */
#include "bench.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static const char kernel_source[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                    ".visible .entry idle(.param .u64 a, .param .u64 b,\n"
                                    "    .param .u64 c, .param .u32 n) { ret; }\n";

static CUcontext context, current;
static CUstream stream; /* that the trials use */
static CUfunction kernel;
static CUevent mark;
static CUdeviceptr buffers[3], scratch;
static cushim_ref buffer_refs[3], ref;
static cushim_scope scope;
static cushim_client *client;
static unsigned length = 64;
static void *arguments[] = {&buffers[0], &buffers[1], &buffers[2], &length};

static void nothing(void *unused)
{
    (void)unused;
}

/* What the runtime has to ask the driver. */
static int ask_context(void)
{
    unsigned long long id;
    return cuCtxGetCurrent(&current) || cuCtxGetId(NULL, &id);
}

static int ask_capture(void)
{
    CUstreamCaptureStatus status;
    return cuStreamIsCapturing(stream, &status);
}

static int swap_mode(void)
{
    static CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    return cuThreadExchangeStreamCaptureMode(&mode);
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
TRIAL(asked_alloc, MUST(ask_context() || cuMemAlloc(&scratch, 256) || cuMemFree(scratch)))
TRIAL(asked_pool, MUST(ask_capture() || cuMemAllocAsync(&scratch, 256, stream) ||
                       cuMemFreeAsync(scratch, stream)))
TRIAL(asked_release, MUST(ask_capture() || ask_context() ||
                          cuMemAllocAsync(&scratch, 256, stream) || ask_context() || swap_mode() ||
                          ask_capture() || cuMemFreeAsync(scratch, stream) || swap_mode()))
TRIAL(marked_launch, MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL) ||
                          ask_capture() || cuEventRecord(mark, stream)))
TRIAL(raw_push, MUST(cuCtxPushCurrent(context) || cuCtxPopCurrent(&current)))
TRIAL(shim_enter, MUST(cushim_enter(buffer_refs[0], 0, &scope)); cushim_leave(&scope))
TRIAL(raw_host, MUST(cuLaunchHostFunc(stream, nothing, NULL)))
TRIAL(shim_host,
      MUST(cushim_cuLaunchHostFunc_closure(stream, nothing, NULL, client, nothing, &ref)))
TRIAL(raw_launch, MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)))
TRIAL(shim_launch,
      MUST(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)))

/* As put-off frees reach the driver. */
static double raw_batches(size_t count)
{
    CUdeviceptr batch[128];
    const size_t most = sizeof batch / sizeof *batch;
    double start = seconds_now();
    for (size_t done = 0; done < count; done += most) {
        for (size_t i = 0; i < most; i++)
            MUST(cuMemAllocAsync(&batch[i], 256, stream));
        for (size_t i = 0; i < most; i++)
            MUST(cuMemFreeAsync(batch[i], stream));
    }
    double elapsed = seconds_now() - start;
    MUST(cuStreamSynchronize(stream));
    return elapsed;
}

static double later_pool(size_t count)
{
    double start = seconds_now();
    for (size_t i = 0; i < count; i++)
        MUST(cushim_cuMemAllocAsync_owned(&scratch, 256, stream, &ref) ||
             cushim_release_later(ref));
    MUST(cushim_flush(-1));
    double elapsed = seconds_now() - start;
    MUST(cuStreamSynchronize(stream));
    return elapsed;
}

/* From the capture's start to its end, so the graph's first sight of each object counts too. */
static double raw_captured(size_t count)
{
    CUgraph graph;
    double start = seconds_now();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (size_t i = 0; i < count; i++)
        MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
    MUST(cuStreamEndCapture(stream, &graph));
    double elapsed = seconds_now() - start;
    MUST(cuGraphDestroy(graph));
    return elapsed;
}

static double shim_captured(size_t count)
{
    CUgraph graph;
    double start = seconds_now();
    MUST(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (size_t i = 0; i < count; i++)
        MUST(cushim_cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
    MUST(cushim_cuStreamEndCapture(stream, &graph));
    double elapsed = seconds_now() - start;
    MUST(cushim_cuGraphDestroy(graph) || cushim_flush(-1));
    return elapsed;
}

static size_t counted_calls;

/* count.py has callgrind write a profile of each call of this. */
static void counted_trial(trial_fn *shim)
{
    MUST(shim(counted_calls) < 0);
}

static void compare(const char *label, size_t count, trial_fn *raw, trial_fn *shim, double target)
{
    if (!counted_calls) {
        report_ratio(label, best_of(count > 1000 ? 30 : 100, count, raw, shim), AT_MOST, target);
        return;
    }
    void (*volatile never_inlined)(trial_fn *) = counted_trial;
    shim(counted_calls);
    never_inlined(shim);
    printf("counted %s\n", label);
}

static void compare_calls(void)
{
    compare("cuCtxGetCurrent", 200000, raw_current, shim_current, 1.10);
    compare("enter + leave, against push + pop", 20000, raw_push, shim_enter, 1.00);
    compare("cuMemAlloc + cuMemFree", 500, raw_alloc, shim_alloc, 1.03);
    compare("cuMemAlloc_owned + cushim_release", 500, raw_alloc, owned_alloc, NO_TARGET);
    compare("cuMemAllocAsync + cuMemFreeAsync", 500, raw_pool, shim_pool, 1.10);
    compare("cuMemAllocAsync_owned + cushim_release", 500, raw_pool, owned_pool, 1.25);
    compare("the same with release_later, and a flush", 20000, raw_pool, later_pool, 1.50);
    compare("cuLaunchHostFunc_closure", 200, raw_host, shim_host, 1.10);
    compare("cuLaunchKernel", 500, raw_launch, shim_launch, 1.02);
    compare("cuLaunchKernel, captured", 500, raw_captured, shim_captured, 1.25);
}

/* cushim must mark the work on such a stream call by call. */
static void compare_on_other_stream(const char *name, CUstream other)
{
    CUstream own = stream;
    stream = other;
    printf("on %s\n", name);
    compare("cuMemAllocAsync_owned, release_later, flush", 20000, raw_pool, later_pool, 1.50);
    compare("cuLaunchKernel", 500, raw_launch, shim_launch, 1.02);
    stream = own;
}

/* The least that a row could cost, if cushim's own code took no time. */
static void compare_floors(void)
{
    printf("with no cushim, but the further driver calls that it needs\n");
    MUST(cuEventCreate(&mark, CU_EVENT_DISABLE_TIMING));
    compare("cuMemAlloc + cuMemFree", 500, raw_alloc, asked_alloc, NO_TARGET);
    compare("cuMemAllocAsync + cuMemFreeAsync", 500, raw_pool, asked_pool, NO_TARGET);
    compare("the same as by cushim_release", 500, raw_pool, asked_release, NO_TARGET);
    compare("the same in batches", 20480, raw_pool, raw_batches, NO_TARGET);
    compare("cuLaunchKernel and an event", 500, raw_launch, marked_launch, NO_TARGET);
    MUST(cuEventDestroy(mark));
}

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

int main(int argc, char **argv)
{
    bool checked = getenv("CUSHIM_CHECK") != NULL;
    counted_calls = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (!checked && !counted_calls)
        report_instructions();

    CUmodule module;
    char name[128];
    MUST(cushim_cuInit(0) || cushim_cuDeviceGetName(name, sizeof name, 0));
    MUST(cushim_cuDevicePrimaryCtxRetain(&context, 0) || cushim_cuCtxSetCurrent(context));
    MUST(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cushim_cuModuleLoadData(&module, kernel_source));
    MUST(cushim_cuModuleGetFunction(&kernel, module, "idle"));
    for (int i = 0; i < 3; i++)
        MUST(cushim_cuMemAlloc_owned(&buffers[i], 256, &buffer_refs[i]));
    client = cushim_client_open(CUSHIM_DIRECT);
    /* Until a process has a second thread, glibc's locks skip their atomic operations. */
    MUST(cushim_release_later(cushim_own(client, nothing, NULL)) || cushim_flush(-1));

    if (checked) {
        compare("cuLaunchKernel, CUSHIM_CHECK=1", 500, raw_launch, shim_launch, 1.15);
    } else {
        printf("driver calls on %s\n", name);
        compare_calls();
        CUstream foreign;
        MUST(cuStreamCreate(&foreign, CU_STREAM_NON_BLOCKING));
        compare_on_other_stream("a stream that cushim did not make", foreign);
        compare_on_other_stream("the legacy stream", NULL);
        MUST(cuStreamDestroy(foreign));
        if (!counted_calls)
            compare_floors();
    }
    for (int i = 0; i < 3; i++)
        MUST(cushim_release(buffer_refs[i]));
    MUST(cushim_cuModuleUnload(module));
    MUST(cushim_cuStreamDestroy(stream) || cushim_cuDevicePrimaryCtxRelease(0));
    return 0;
}
