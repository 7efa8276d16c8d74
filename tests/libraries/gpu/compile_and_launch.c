/* From source to result through three libraries' shims. */
#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_nvjitlink.h>
#include <cushim_nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 256 };

static void add_source(nvJitLinkHandle link, const char *source)
{
    nvrtcProgram program;
    cushim_ref ref;
    size_t size;
    ck_ok(cushim_nvrtcCreateProgram_owned(&program, source, "part.cu", 0, NULL, NULL, &ref));
    ck_ok(cushim_nvrtcCompileProgram(program, 1, (const char *[]){"-rdc=true"}));
    ck_ok(cushim_nvrtcGetPTXSize(program, &size));
    char *ptx = malloc(size);
    ck_ok(cushim_nvrtcGetPTX(program, ptx));
    ck_ok(cushim_nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx, size, "part"));
    free(ptx);
    ck_assert_int_eq(cushim_release(ref), CUSHIM_OK);
}

static void *link_kernel(void)
{
    int major, minor;
    char target[32];
    ck_cu(cushim_cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    ck_cu(cushim_cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    snprintf(target, sizeof target, "-arch=sm_%d%d", major, minor);

    nvJitLinkHandle link;
    cushim_ref ref;
    size_t size;
    ck_ok(cushim_nvJitLinkCreate_owned(&link, 1, (const char *[]){target}, &ref));
    add_source(link, "__device__ int square(int x) { return x * x; }");
    add_source(link, "__device__ int square(int);\n"
                     "extern \"C\" __global__ void squares(int *to) {\n"
                     "    to[threadIdx.x] = square(threadIdx.x);\n"
                     "}");
    ck_ok(cushim_nvJitLinkComplete(link));
    ck_ok(cushim_nvJitLinkGetLinkedCubinSize(link, &size));
    void *cubin = malloc(size);
    ck_ok(cushim_nvJitLinkGetLinkedCubin(link, cubin));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_OK);
    return cubin;
}

START_TEST(two_sources_are_compiled_linked_and_launched)
{
    use_primary_context();
    void *cubin = link_kernel();
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory;
    cushim_ref module_ref, memory_ref;
    ck_cu(cushim_cuModuleLoadData_owned(&module, cubin, &module_ref));
    free(cubin);
    ck_cu(cushim_cuModuleGetFunction(&kernel, module, "squares"));

    int squares[COUNT];
    ck_cu(cushim_cuMemAlloc_owned(&memory, sizeof squares, &memory_ref));
    ck_cu(cushim_cuLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, NULL, (void *[]){&memory}, NULL));
    ck_cu(cushim_cuMemcpyDtoH(squares, memory, sizeof squares));
    for (int i = 0; i < COUNT; i++)
        ck_assert(squares[i] == i * i);
    ck_assert_int_eq(cushim_release(module_ref), CUSHIM_OK);
    ck_assert_int_eq(cushim_release(memory_ref), CUSHIM_OK);
    ck_assert_uint_eq(live_objects(), 0);
}
END_TEST

static void set_up(void)
{
    need_gpu();
    need_library(cushim_nvrtc_load(NULL));
    need_library(cushim_nvjitlink_load(NULL));
}

int main(void)
{
    const TTest *tests[] = {two_sources_are_compiled_linked_and_launched, NULL};
    return run_tests("compile and launch", set_up, tests);
}
