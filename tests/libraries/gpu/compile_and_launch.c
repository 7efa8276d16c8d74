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
    OK(cushim_nvrtcCreateProgram_owned(&program, source, "part.cu", 0, NULL, NULL, &ref));
    OK(cushim_nvrtcCompileProgram(program, 1, (const char *[]){"-rdc=true"}));
    OK(cushim_nvrtcGetPTXSize(program, &size));
    char *ptx = malloc(size);
    OK(cushim_nvrtcGetPTX(program, ptx));
    OK(cushim_nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx, size, "part"));
    free(ptx);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
}

static void *link_kernel(void)
{
    int major, minor;
    char target[32];
    OK(cushim_cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    OK(cushim_cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    snprintf(target, sizeof target, "-arch=sm_%d%d", major, minor);

    nvJitLinkHandle link;
    cushim_ref ref;
    size_t size;
    OK(cushim_nvJitLinkCreate_owned(&link, 1, (const char *[]){target}, &ref));
    add_source(link, "__device__ int square(int x) { return x * x; }");
    add_source(link, "__device__ int square(int);\n"
                     "extern \"C\" __global__ void squares(int *to) {\n"
                     "    to[threadIdx.x] = square(threadIdx.x);\n"
                     "}");
    OK(cushim_nvJitLinkComplete(link));
    OK(cushim_nvJitLinkGetLinkedCubinSize(link, &size));
    void *cubin = malloc(size);
    OK(cushim_nvJitLinkGetLinkedCubin(link, cubin));
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    return cubin;
}

TEST(two_sources_are_compiled_linked_and_launched)
{
    use_primary_context();
    void *cubin = link_kernel();
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory;
    cushim_ref module_ref, memory_ref;
    OK(cushim_cuModuleLoadData_owned(&module, cubin, &module_ref));
    free(cubin);
    OK(cushim_cuModuleGetFunction(&kernel, module, "squares"));

    int squares[COUNT];
    OK(cushim_cuMemAlloc_owned(&memory, sizeof squares, &memory_ref));
    OK(cushim_cuLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, NULL, (void *[]){&memory}, NULL));
    OK(cushim_cuMemcpyDtoH(squares, memory, sizeof squares));
    for (int i = 0; i < COUNT; i++)
        EXPECT(squares[i] == i * i);
    EXPECT_EQ(cushim_release(module_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(memory_ref), CUSHIM_OK);
    EXPECT_EQ(live_objects(), 0);
}

BEFORE_EACH
{
    need_gpu("runs the toolkit's own libraries");
    need_library(cushim_nvrtc_load(NULL));
    need_library(cushim_nvjitlink_load(NULL));
}
