#include "simulator.h"

#include <stdlib.h>
#include <string.h>

static void call_driver(void *unused)
{
    (void)unused;
    ck_cu_is(RAW(cuStreamQuery)(NULL), CUDA_ERROR_NOT_PERMITTED);
}

START_TEST(calls_are_counted_by_function_symbol_and_thread)
{
    const cushim_sim_api *sim = simulator();
    use_primary_context();
    ck_cu(RAW(cuStreamQuery)(NULL));
    ck_cu(((CUresult(*)(CUstream))driver_function("cuStreamQuery_ptsz"))(NULL));
    ck_cu(RAW(cuLaunchHostFunc)(NULL, call_driver, NULL));
    sim->wait_idle(-1);
    ck_assert_int_eq(sim->calls("cuStreamQuery"), 3);
    ck_assert_int_eq(sim->calls("=cuStreamQuery"), 2);
    ck_assert_int_eq(sim->calls("cuStreamQuery_ptsz"), 1);
    ck_assert_int_eq(sim->thread_calls("cuStreamQuery"), 2);
    ck_assert_int_eq(sim->callback_calls(NULL), 1);
    ck_assert_int_eq(sim->calls(NULL), 7);
}

START_TEST(objects_are_counted_and_a_reused_address_has_a_new_serial)
{
    const cushim_sim_api *sim = simulator();
    CUdeviceptr first, second;
    CUstream stream;
    CUcontext context = use_primary_context();
    ck_cu(RAW(cuMemAlloc)(&first, 16));
    uint64_t serial = sim->serial(CUSHIM_SIM_DEVICE_MEMORY, first);
    ck_assert(serial != 0 && sim->serial(CUSHIM_SIM_POOL_MEMORY, first) == 0);
    ck_cu(RAW(cuMemFree)(first));
    ck_assert_uint_eq(sim->serial(CUSHIM_SIM_DEVICE_MEMORY, first), 0);
    ck_cu_is(RAW(cuMemFree)(first), CUDA_ERROR_INVALID_VALUE);
    ck_cu(RAW(cuMemAlloc)(&second, 16));
    ck_assert(second == first && sim->serial(CUSHIM_SIM_DEVICE_MEMORY, second) > serial);

    ck_cu(RAW(cuStreamCreate)(&stream, 0));
    ck_assert_uint_ne(sim->serial(CUSHIM_SIM_STREAM, (uintptr_t)stream), 0);
    ck_assert_uint_eq(counts_of(CUSHIM_SIM_ANY_KIND).live, 3);
    ck_cu(RAW(cuDevicePrimaryCtxReset)(0));
    ck_assert_uint_eq(sim->serial(CUSHIM_SIM_CONTEXT, (uintptr_t)context), 0);
    cushim_sim_counts counts = counts_of(CUSHIM_SIM_DEVICE_MEMORY);
    ck_assert(counts.created == 2 && counts.freed == 1 && counts.reclaimed == 1);
    ck_assert(counts.live == 0 && counts.invalid_frees == 1);
}

START_TEST(freed_pinned_memory_is_poisoned)
{
    unsigned char *bytes;
    use_primary_context();
    ck_cu(RAW(cuMemAllocHost)((void **)&bytes, 8));
    bytes[0] = 1;
    ck_cu(RAW(cuMemFreeHost)(bytes));
    ck_assert_uint_eq(bytes[0], 0xdd);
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

START_TEST(a_launch_is_recorded_with_its_parameters_laid_out)
{
    CUmodule module;
    CUfunction function;
    cushim_sim_launch launch;
    uint8_t a = 7;
    char b[12] = "eleven long";
    uint64_t c = 99;
    CUcontext context = use_primary_context();
    ck_cu(RAW(cuModuleLoadData)(&module, awkward_ptx));
    ck_cu(RAW(cuModuleGetFunction)(&function, module, "bare"));
    ck_cu_is(RAW(cuModuleGetFunction)(&function, module, "helper"), CUDA_ERROR_NOT_FOUND);
    ck_cu_is(RAW(cuModuleGetGlobal)(NULL, NULL, module, "given"), CUDA_ERROR_NOT_SUPPORTED);
    ck_cu(RAW(cuModuleGetFunction)(&function, module, "mixed"));
    for (unsigned i = 1; i <= 257; i++)
        ck_cu(
            RAW(cuLaunchKernel)(function, i, 2, 3, 4, 5, 1, 6, NULL, (void *[]){&a, b, &c}, NULL));

    ck_assert_uint_eq(simulator()->launch_count(), 257);
    ck_assert_int_eq(simulator()->get_launch(0, &launch), -1);
    ck_assert_int_eq(simulator()->get_launch(1, &launch), 0);
    ck_assert_str_eq(launch.name, "mixed");
    ck_assert(launch.grid[0] == 2 && launch.block[1] == 5 && launch.shared_bytes == 6);
    ck_assert(launch.context == (uintptr_t)context && launch.parameter_bytes == 32);
    ck_assert_uint_eq(launch.parameters[0], a);
    ck_assert_mem_eq(launch.parameters + 8, b, sizeof b);
    ck_assert_mem_eq(launch.parameters + 24, &c, sizeof c);
}

START_TEST(ptx_that_is_cut_short_loads_or_is_refused)
{
    int refused = 0;
    use_primary_context();
    for (size_t length = 0; length < sizeof awkward_ptx; length++) {
        char *text = strndup(awkward_ptx, length);
        CUresult status = RAW(cuModuleLoadData)(&(CUmodule){NULL}, text);
        ck_assert(status == CUDA_SUCCESS || status == CUDA_ERROR_INVALID_PTX ||
                  status == CUDA_ERROR_INVALID_IMAGE);
        refused += status != CUDA_SUCCESS;
        free(text);
    }
    ck_assert_int_gt(refused, sizeof awkward_ptx / 2);
}

void add_evidence_tests(TCase *tests)
{
    tcase_add_test(tests, calls_are_counted_by_function_symbol_and_thread);
    tcase_add_test(tests, objects_are_counted_and_a_reused_address_has_a_new_serial);
    tcase_add_test(tests, freed_pinned_memory_is_poisoned);
    tcase_add_test(tests, a_launch_is_recorded_with_its_parameters_laid_out);
    tcase_add_test(tests, ptx_that_is_cut_short_loads_or_is_refused);
}
