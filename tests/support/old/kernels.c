#include "support.h"

#include <string.h>
#include <time.h>

static const char ptx[] =
    ".version 7.0\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .global .align 4 .u32 table[4];\n"
    ".visible .entry fill(.param .u64 to, .param .u32 value, .param .u32 count) {\n"
    "    .reg .u64 %to, %offset;\n"
    "    .reg .u32 %value, %count, %index, %block, %width;\n"
    "    .reg .pred %inside;\n"
    "    ld.param.u64 %to, [to];\n"
    "    ld.param.u32 %value, [value];\n"
    "    ld.param.u32 %count, [count];\n"
    "    mov.u32 %index, %tid.x;\n"
    "    mov.u32 %block, %ctaid.x;\n"
    "    mov.u32 %width, %ntid.x;\n"
    "    mad.lo.u32 %index, %block, %width, %index;\n"
    "    setp.lt.u32 %inside, %index, %count;\n"
    "    mul.wide.u32 %offset, %index, 4;\n"
    "    add.u64 %to, %to, %offset;\n"
    "    @%inside st.global.u32 [%to], %value;\n"
    "    ret;\n"
    "}\n"
    ".visible .entry spin(.param .u64 nanoseconds) {\n"
    "    .reg .u64 %end, %now;\n"
    "    .reg .pred %early;\n"
    "    ld.param.u64 %end, [nanoseconds];\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    add.u64 %end, %end, %now;\n"
    "again:\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    setp.lt.u64 %early, %now, %end;\n"
    "    @%early bra again;\n"
    "    ret;\n"
    "}\n"
    ".visible .entry poke(.param .u64 to) {\n"
    "    .reg .u64 %to;\n"
    "    ld.param.u64 %to, [to];\n"
    "    st.global.u32 [%to], 1;\n"
    "    ret;\n"
    "}\n";

static int store(uint64_t address, uint32_t value, uint64_t count)
{
    if (address % sizeof value != 0)
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    uint32_t *to = simulator()->bytes(address, count * sizeof value);
    if (!to)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (uint64_t i = 0; i < count; i++)
        to[i] = value;
    return CUDA_SUCCESS;
}

static int fill(const cushim_sim_launch *launch, void *unused)
{
    (void)unused;
    struct {
        uint64_t to;
        uint32_t value, count;
    } given;
    memcpy(&given, launch->parameters, sizeof given);
    uint64_t threads = (uint64_t)launch->grid[0] * launch->block[0];
    uint64_t count = given.count < threads ? given.count : threads;
    return count ? store(given.to, given.value, count) : CUDA_SUCCESS;
}

static int spin(const cushim_sim_launch *launch, void *unused)
{
    (void)unused;
    int64_t nanoseconds;
    memcpy(&nanoseconds, launch->parameters, sizeof nanoseconds);
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
    return CUDA_SUCCESS;
}

static int poke(const cushim_sim_launch *launch, void *unused)
{
    (void)unused;
    uint64_t to;
    memcpy(&to, launch->parameters, sizeof to);
    return store(to, 1, 1);
}

const char *test_ptx(void)
{
    const cushim_sim_api *sim = simulator();
    if (sim) {
        sim->set_kernel("fill", fill, NULL);
        sim->set_kernel("spin", spin, NULL);
        sim->set_kernel("poke", poke, NULL);
    }
    return ptx;
}

CUfunction test_kernel(const char *name)
{
    CUmodule module;
    CUfunction function;
    ck_cu(RAW(cuModuleLoadData)(&module, test_ptx()));
    ck_cu(RAW(cuModuleGetFunction)(&function, module, name));
    return function;
}

void launch_fault(CUfunction poke, CUstream stream)
{
    CUdeviceptr wild = 8;
    ck_cu(RAW(cuLaunchKernel)(poke, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&wild}, NULL));
}

void provoke_fault(CUstream stream)
{
    launch_fault(test_kernel("poke"), stream);
}
