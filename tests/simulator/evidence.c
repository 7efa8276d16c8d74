#include "simulator.h"

#include <stdlib.h>
#include <string.h>

static void call_driver(void *unused)
{
    (void)unused;
    EXPECT_EQ(RAW(cuStreamQuery)(NULL), CUDA_ERROR_NOT_PERMITTED);
}

TEST(calls_are_counted_by_function_symbol_and_thread)
{
    use_primary_context();
    OK(RAW(cuStreamQuery)(NULL));
    OK(((CUresult(*)(CUstream))driver_function("cuStreamQuery_ptsz"))(NULL));
    OK(RAW(cuLaunchHostFunc)(NULL, call_driver, NULL));
    sim->wait_idle(-1);
    EXPECT_EQ(sim->calls("cuStreamQuery"), 3);
    EXPECT_EQ(sim->calls("=cuStreamQuery"), 2);
    EXPECT_EQ(sim->calls("cuStreamQuery_ptsz"), 1);
    EXPECT_EQ(sim->thread_calls("cuStreamQuery"), 2);
    EXPECT_EQ(sim->callback_calls(NULL), 1);
    EXPECT_EQ(sim->calls(NULL), 7);
}

TEST(objects_are_counted_and_a_reused_address_has_a_new_serial)
{
    CUdeviceptr first, second;
    CUstream stream;
    CUcontext context = use_primary_context();
    OK(RAW(cuMemAlloc)(&first, 16));
    uint64_t serial = sim->serial(CUSHIM_SIM_DEVICE_MEMORY, first);
    EXPECT(serial != 0 && sim->serial(CUSHIM_SIM_POOL_MEMORY, first) == 0);
    OK(RAW(cuMemFree)(first));
    EXPECT_EQ(sim->serial(CUSHIM_SIM_DEVICE_MEMORY, first), 0);
    EXPECT_EQ(RAW(cuMemFree)(first), CUDA_ERROR_INVALID_VALUE);
    OK(RAW(cuMemAlloc)(&second, 16));
    EXPECT(second == first && sim->serial(CUSHIM_SIM_DEVICE_MEMORY, second) > serial);

    OK(RAW(cuStreamCreate)(&stream, 0));
    EXPECT_NE(sim->serial(CUSHIM_SIM_STREAM, (uintptr_t)stream), 0);
    EXPECT_EQ(counts_of(CUSHIM_SIM_ANY_KIND).live, 3);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    EXPECT_EQ(sim->serial(CUSHIM_SIM_CONTEXT, (uintptr_t)context), 0);
    cushim_sim_counts counts = counts_of(CUSHIM_SIM_DEVICE_MEMORY);
    EXPECT(counts.created == 2 && counts.freed == 1 && counts.reclaimed == 1);
    EXPECT(counts.live == 0 && counts.invalid_frees == 1);
}

TEST(freed_pinned_memory_is_poisoned)
{
    unsigned char *bytes;
    use_primary_context();
    OK(RAW(cuMemAllocHost)((void **)&bytes, 8));
    bytes[0] = 1;
    OK(RAW(cuMemFreeHost)(bytes));
    EXPECT_EQ(bytes[0], 0xdd);
}

static const char awkward_ptx[] =
    "// a comment with .entry in it\n"
    ".version 8.0\n.target sm_80, debug\n.address_size 64\n"
    ".extern .func (.param .b32 r) outside(.param .b64 p);\n"
    ".global .align 4 .b8 given[4] = {1, 2, 3, 4};\n"
    ".func helper() { { ret; } } /* } */\n"
    ".entry bare { ret; }\n"
    ".entry mixed(.param .u8 a, .param .align 8 .b8 b[12],\n"
    "    .param .u64 .ptr .global .align 16 c) .maxntid 64 { ret; }\n";

TEST(a_launch_is_recorded_with_its_parameters_laid_out)
{
    CUmodule module;
    CUfunction function;
    cushim_sim_launch launch;
    uint8_t a = 7;
    char b[12] = "eleven long";
    uint64_t c = 99;
    CUcontext context = use_primary_context();
    OK(RAW(cuModuleLoadData)(&module, awkward_ptx));
    OK(RAW(cuModuleGetFunction)(&function, module, "bare"));
    EXPECT_EQ(RAW(cuModuleGetFunction)(&function, module, "helper"), CUDA_ERROR_NOT_FOUND);
    EXPECT_EQ(RAW(cuModuleGetGlobal)(NULL, NULL, module, "given"), CUDA_ERROR_NOT_SUPPORTED);
    OK(RAW(cuModuleGetFunction)(&function, module, "mixed"));
    for (unsigned i = 1; i <= 257; i++)
        OK(RAW(cuLaunchKernel)(function, i, 2, 3, 4, 5, 1, 6, NULL, (void *[]){&a, b, &c}, NULL));

    EXPECT_EQ(sim->launch_count(), 257);
    EXPECT_EQ(sim->get_launch(0, &launch), -1);
    EXPECT_EQ(sim->get_launch(1, &launch), 0);
    EXPECT_STR(launch.name, "mixed");
    EXPECT(launch.grid[0] == 2 && launch.block[1] == 5 && launch.shared_bytes == 6);
    EXPECT(launch.context == (uintptr_t)context && launch.parameter_bytes == 32);
    EXPECT_EQ(launch.parameters[0], a);
    EXPECT_EQ(memcmp(launch.parameters + 8, b, sizeof b), 0);
    EXPECT_EQ(memcmp(launch.parameters + 24, &c, sizeof c), 0);
}

TEST(ptx_that_is_cut_short_loads_or_is_refused)
{
    int refused = 0;
    use_primary_context();
    for (size_t length = 0; length < sizeof awkward_ptx; length++) {
        char *text = memcpy(calloc(length + 1, 1), awkward_ptx, length);
        CUresult status = RAW(cuModuleLoadData)(&(CUmodule){NULL}, text);
        EXPECT(status == CUDA_SUCCESS || status == CUDA_ERROR_INVALID_PTX ||
               status == CUDA_ERROR_INVALID_IMAGE);
        refused += status != CUDA_SUCCESS;
        free(text);
    }
    EXPECT_GT(refused, sizeof awkward_ptx / 2);
}
