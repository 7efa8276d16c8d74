/* A program that knows nothing of cushim, and does what its arguments name. It is built three ways:
 * linked to the driver, the same with a DT_RPATH, and on the drop-in shims. */
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) must(call, #call)

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                          ".visible .entry poke(.param .u64 to) { ret; }\n";
static CUcontext context;

static void must(CUresult status, const char *call)
{
    if (status != CUDA_SUCCESS) {
        printf("%s gave %d\n", call, status);
        exit(1);
    }
}

static void start(void)
{
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
}

static CUfunction load_kernel(void)
{
    CUmodule module;
    CUfunction kernel;
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&kernel, module, "poke"));
    return kernel;
}

/* Correct, but like a framework it leaves everything to the exit. */
static void work(void)
{
    CUdeviceptr memory;
    char text[8] = "";
    start();
    MUST(cuMemAlloc(&memory, 256));
    MUST(cuMemcpyHtoD(memory, "copied", 7));
    MUST(cuLaunchKernel(load_kernel(), 3, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&memory}, NULL));
    MUST(cuMemcpyDtoH(text, memory, 7));
    puts(text);
}

static void free_twice(void)
{
    CUdeviceptr memory;
    start();
    MUST(cuMemAlloc(&memory, 256));
    MUST(cuMemFree(memory));
    printf("%d\n", cuMemFree(memory));
}

static void use_dead_stream(void)
{
    CUstream stream;
    CUdeviceptr memory;
    start();
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuStreamDestroy(stream));
    printf("%d\n", cuMemAllocAsync(&memory, 256, stream));
}

static void overrun(void)
{
    CUdeviceptr memory;
    start();
    MUST(cuMemAlloc(&memory, 256));
    printf("%d\n", cuMemsetD8(memory, 0, 4096));
}

static void allocate(void)
{
    CUdeviceptr memory;
    start();
    for (int i = 0; i < 4; i++)
        printf("%d%c", cuMemAlloc(&memory, 256), i < 3 ? ' ' : '\n');
}

static void *ask_often(void *unused)
{
    int version;
    for (int i = 0; i < 200; i++)
        if (cuDriverGetVersion(&version) != CUDA_SUCCESS)
            puts("failed");
    return unused;
}

static void ask_on_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, ask_often, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void pass_awkward_arguments(void)
{
    static char long_name[5000];
    CUmodule module;
    CUfunction kernel;
    CUgraph graph;
    CUgraphNode nodes[2];
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    char name[64];
    int value;
    size_t count = 2;
    start();
    MUST(cuModuleLoadData(&module, ptx));
    cuModuleGetFunction(&kernel, module, "a\"b\\c\nd\033[0m\377%s");
    cuModuleGetFunction(&kernel, module, memset(long_name, 'x', sizeof long_name - 1));
    cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0);
    cuDeviceGetAttribute(&value, (CUdevice_attribute)9999, -1);
    cuDeviceGetName(name, sizeof name, 0);
    cuMemAlloc(NULL, 1);
    cuThreadExchangeStreamCaptureMode(&mode);
    cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST, .Height = 7});
    cuTexRefSetMipmapLevelBias(NULL, 0.5F);
    cuGraphCreate(&graph, 0);
    cuGraphAddEmptyNode(&nodes[0], graph, NULL, 0);
    cuGraphAddEmptyNode(&nodes[1], graph, nodes, 1);
    cuGraphGetNodes(graph, nodes, &count);
}

/* Only for a run that makes these fail before the driver reads the pointers. */
static void pass_wild_pointers(void)
{
    CUmodule module;
    CUgraphNode node;
    cuModuleLoad(&module, (const char *)8);
    cuGraphAddHostNode(&node, NULL, (const CUgraphNode *)16, 1, (const CUDA_HOST_NODE_PARAMS *)24);
}

/* What follows is then done by the child, and the parent ignores how that ends. */
static void go_on_in_child(void)
{
    fflush(stdout);
    if (fork() != 0) {
        wait(NULL);
        exit(0);
    }
}

static void behave_as_daemon(void)
{
    for (int file = 3; file < 256; file++)
        close(file);
    if (chdir("/") != 0)
        exit(1);
}

static void become_nobody(void)
{
    if (setgid(65534) != 0 || setuid(65534) != 0)
        exit(1);
}

static void ask_once(void)
{
    int version;
    printf("%d\n", cuDriverGetVersion(&version));
}

static void ask_too_early(void)
{
    printf("%d\n", cuCtxGetCurrent(&context));
}

static void die(void)
{
    fflush(stdout);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } acts[] = {{"work", work},
                {"free-twice", free_twice},
                {"dead-stream", use_dead_stream},
                {"overrun", overrun},
                {"allocate", allocate},
                {"threads", ask_on_threads},
                {"awkward", pass_awkward_arguments},
                {"wild", pass_wild_pointers},
                {"fork", go_on_in_child},
                {"daemon", behave_as_daemon},
                {"nobody", become_nobody},
                {"ask", ask_once},
                {"early", ask_too_early},
                {"die", die}};
    for (int i = 1; i < argc; i++) {
        size_t act = 0;
        while (strcmp(acts[act].name, argv[i]) != 0)
            if (++act == sizeof acts / sizeof *acts)
                return 2;
        acts[act].run();
    }
    return 0;
}
