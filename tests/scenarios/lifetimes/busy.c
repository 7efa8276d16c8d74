#include "busy.h"

#include <time.h>

static const char ptx[] = ".version 7.0\n"
                          ".target sm_70\n"
                          ".address_size 64\n"
                          ".visible .entry stall(.param .u64 flag, .param .u64 gate) {\n"
                          "    .reg .u64 %flag, %end, %now;\n"
                          "    .reg .u32 %value;\n"
                          "    .reg .pred %unset, %early;\n"
                          "    ld.param.u64 %flag, [flag];\n"
                          "    mov.u64 %end, %globaltimer;\n"
                          "    add.u64 %end, %end, 20000000000;\n"
                          "again:\n"
                          "    ld.volatile.global.u32 %value, [%flag];\n"
                          "    mov.u64 %now, %globaltimer;\n"
                          "    setp.eq.u32 %unset, %value, 0;\n"
                          "    setp.lt.u64 %early, %now, %end;\n"
                          "    and.pred %unset, %unset, %early;\n"
                          "    @%unset bra again;\n"
                          "    ret;\n"
                          "}\n";

static int stand_in(const cushim_sim_launch *launch, void *unused)
{
    (void)unused;
    void *parameters[2];
    memcpy(parameters, launch->parameters, sizeof parameters);
    if (parameters[1])
        gate_wait(parameters[1]);
    return CUDA_SUCCESS;
}

static void launch(__typeof__(cuLaunchKernel) *launcher, CUfunction kernel, CUstream stream,
                   atomic_int *flag, struct gate *gate)
{
    OK(launcher(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&flag, &gate}, NULL));
}

struct stall *prepare_stall(void)
{
    static struct stall stalls[64];
    static atomic_size_t used;
    size_t index = used++;
    EXPECT_LT(index, LENGTH(stalls));
    struct stall *stall = &stalls[index];
    CUmodule module;
    void *pinned;
    if (sim)
        sim->set_kernel("stall", stand_in, NULL);
    OK(RAW(cuModuleLoadData)(&module, ptx));
    OK(RAW(cuModuleGetFunction)(&stall->kernel, module, "stall"));
    OK(RAW(cuMemHostAlloc)(&pinned, 2 * sizeof(atomic_int), CU_MEMHOSTALLOC_DEVICEMAP));
    stall->flag = pinned;
    stall->done = stall->flag + 1;
    *stall->flag = 0;
    *stall->done = 1;
    launch(RAW(cuLaunchKernel), stall->kernel, NULL, stall->done, NULL); /* which loads it */
    OK(RAW(cuStreamSynchronize)(NULL));
    return stall;
}

static CUresult launch_by_shim(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                               unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream,
                               void **parameters, void **extra)
{
    return cushim_cuLaunchKernel(kernel, grid_x, grid_y, grid_z, x, y, z, shared, stream,
                                 parameters, extra);
}

void begin_stall(struct stall *stall, CUstream stream)
{
    launch(launch_by_shim, stall->kernel, stream, stall->flag, &stall->gate);
}

void begin_stall_unseen(struct stall *stall, CUstream stream)
{
    launch(RAW(cuLaunchKernel), stall->kernel, stream, stall->flag, &stall->gate);
}

void end_stall(struct stall *stall)
{
    *stall->flag = 1;
    gate_open(&stall->gate);
}

static void pause_for(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

enum { LONGEST_WAIT_MS = 10000 }; /* less than a stall on a GPU */

void expect_stream_runs(const struct stall *stall, CUstream stream)
{
    time_t start = time(NULL);
    launch(launch_by_shim, stall->kernel, stream, stall->done, NULL);
    OK(RAW(cuStreamSynchronize)(stream));
    EXPECT_MSG(time(NULL) - start < LONGEST_WAIT_MS / 1000, "the stream waited for a stall");
}

static CUstream new_stream(bool by_shim, unsigned flags)
{
    CUstream stream;
    OK(by_shim ? cushim_cuStreamCreate(&stream, flags) : RAW(cuStreamCreate)(&stream, flags));
    return stream;
}

CUstream made_stream(void)
{
    return new_stream(true, CU_STREAM_NON_BLOCKING);
}

CUstream foreign_stream(void)
{
    return new_stream(false, CU_STREAM_NON_BLOCKING);
}

static CUstream green_stream(enum sort sort)
{
    need_symbol("cuGreenCtxStreamCreate");
#if CUDA_VERSION >= 12050
    CUdevResource resource;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    CUstream stream;
    OK(cushim_cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_SM));
    OK(cushim_cuDevResourceGenerateDesc(&description, &resource, 1));
    OK(cushim_cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    if (sort == GREEN) {
        OK(cushim_cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        return stream;
    }
    OK(cushim_cuCtxFromGreenCtx(&context, green));
    OK(cushim_cuCtxSetCurrent(context));
    return sort == GREEN_LEGACY ? NULL : foreign_stream();
#else
    (void)sort;
    skip("the header has no streams of green contexts");
#endif
}

CUstream stream_of_sort(enum sort sort)
{
    static const char *const names[SORTS] = {
        "made",       "made, blocking", "foreign",        "foreign, blocking", "legacy",
        "per-thread", "green",          "green, foreign", "green, legacy"};
    subject = names[sort];
    if (sort >= GREEN)
        return green_stream(sort);
    if (sort >= LEGACY)
        return sort == LEGACY ? NULL : CU_STREAM_PER_THREAD;
    return new_stream(sort < FOREIGN, sort == MADE || sort == FOREIGN ? CU_STREAM_NON_BLOCKING : 0);
}

struct buffer device_buffer(void)
{
    struct buffer buffer;
    buffer.address = allocate(BUFFER_SIZE, &buffer.ref);
    return buffer;
}

struct buffer pool_buffer(CUstream stream)
{
    struct buffer buffer;
    OK(cushim_cuMemAllocAsync_owned(&buffer.address, BUFFER_SIZE, stream, &buffer.ref));
    return buffer;
}

bool is_there(struct buffer buffer)
{
    cushim_allocation found;
    return cushim_find_allocation(buffer.address, &found) == CUSHIM_OK;
}

void await_free(struct buffer buffer)
{
    for (int waited = 0; is_there(buffer); waited++) {
        EXPECT_MSG(waited < LONGEST_WAIT_MS, "the buffer was never freed");
        pause_for(1);
    }
}

void watch(void)
{
    pause_for(20);
    if (sim)
        settle();
}

static void nothing(void *unused)
{
    (void)unused;
}

void begin_capture_unseen(CUstream stream)
{
    OK(RAW(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuLaunchHostFunc)(stream, nothing, NULL));
}

void end_capture_unseen(CUstream stream)
{
    CUgraph graph;
    OK(RAW(cuStreamEndCapture)(stream, &graph));
    OK(RAW(cuGraphDestroy)(graph));
}

void begin_capture_seen(CUstream stream)
{
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(RAW(cuLaunchHostFunc)(stream, nothing, NULL));
}

void end_capture_seen(CUstream stream)
{
    CUgraph graph;
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
}
