#include "conformance.h"

static const char ptx[] = ".version 7.0\n"
                          ".target sm_70\n"
                          ".address_size 64\n"
                          ".visible .entry nothing() { ret; }\n"
                          ".visible .entry stall(.param .u64 flag) {\n"
                          "    .reg .u64 %flag;\n"
                          "    .reg .u32 %value;\n"
                          "    .reg .pred %unset;\n"
                          "    ld.param.u64 %flag, [flag];\n"
                          "again:\n"
                          "    ld.volatile.global.u32 %value, [%flag];\n"
                          "    setp.eq.u32 %unset, %value, 0;\n"
                          "    @%unset bra again;\n"
                          "    ret;\n"
                          "}\n";

static CUfunction nothing, stalling;
static atomic_int *flag;
static struct gate gates[8], *gate = gates; /* a new one for each stall */

static int stand_in(const cushim_sim_launch *launch, void *closed)
{
    (void)launch;
    gate_wait(closed);
    return CUDA_SUCCESS;
}

void prepare_stalls(void)
{
    CUmodule module;
    void *pinned;
    use_primary_context();
    OK(RAW(cuModuleLoadData)(&module, ptx));
    OK(RAW(cuModuleGetFunction)(&nothing, module, "nothing"));
    OK(RAW(cuModuleGetFunction)(&stalling, module, "stall"));
    OK(RAW(cuMemHostAlloc)(&pinned, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    flag = pinned;
    launch_nothing(NULL);
    OK(RAW(cuStreamSynchronize)(NULL));
}

void launch_nothing(CUstream stream)
{
    OK(RAW(cuLaunchKernel)(nothing, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

void stall(CUstream stream)
{
    EXPECT_LT(gate - gates, LENGTH(gates));
    *flag = 0;
    if (sim)
        sim->set_kernel("stall", stand_in, gate);
    OK(RAW(cuLaunchKernel)(stalling, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&flag}, NULL));
}

void end_stall(void)
{
    *flag = 1;
    gate_open(gate++);
}

bool is_held_up(CUstream stream)
{
    launch_nothing(stream);
    settle();
    CUresult status = RAW(cuStreamQuery)(stream);
    EXPECT(status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY);
    return status == CUDA_ERROR_NOT_READY;
}
