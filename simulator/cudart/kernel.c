/* Kernels. They come from libraries or from the driver: nothing registers nvcc's host stubs. */
#include "cudart.h"

#include <limits.h>

/* A launch takes a CUkernel or a CUfunction as it is. */
static CUfunction either(const void *code)
{
    return (CUfunction)(uintptr_t)code;
}

static cudaError_t check(const void *code, size_t shared)
{
    REQUIRE(shared <= UINT_MAX);
    return code ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t sim_cudaLaunchKernel(const void *code, dim3 grid, dim3 block, void **arguments,
                                 size_t shared, cudaStream_t stream)
{
    TRY(check(code, shared));
    return CU(cuLaunchKernel)(either(code), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                              (unsigned)shared, stream, arguments, NULL);
}

cudaError_t sim_cudaLaunchCooperativeKernel(const void *code, dim3 grid, dim3 block,
                                            void **arguments, size_t shared, cudaStream_t stream)
{
    TRY(check(code, shared));
    return CU(cuLaunchCooperativeKernel)(either(code), grid.x, grid.y, grid.z, block.x, block.y,
                                         block.z, (unsigned)shared, stream, arguments);
}

cudaError_t sim_cudaLaunchKernelExC(const cudaLaunchConfig_t *given, const void *code,
                                    void **arguments)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "passed as they are");
    REQUIRE(given);
    TRY(check(code, given->dynamicSmemBytes));
    dim3 grid = given->gridDim, block = given->blockDim;
    CUlaunchConfig config = {grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             (unsigned)given->dynamicSmemBytes,
                             given->stream,
                             (CUlaunchAttribute *)given->attrs,
                             given->numAttrs};
    return CU(cuLaunchKernelEx)(&config, either(code), arguments, NULL);
}

cudaError_t function_of_kernel(const void *code, CUfunction *function)
{
    TRY(check(code, 0));
    return CU(cuKernelGetFunction)(function, (CUkernel)either(code));
}

cudaError_t sim_cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *code)
{
    CUfunction function;
    int values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1] = {0};
    REQUIRE(attributes);
    TRY(function_of_kernel(code, &function));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        TRY(CU(cuFuncGetAttribute)(&values[i], (CUfunction_attribute)i, function));
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = values[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
    };
    return cudaSuccess;
}

cudaError_t sim_cudaFuncSetAttribute(const void *code, enum cudaFuncAttribute attribute, int value)
{
    CUfunction function;
    int device = 0;
    TRY(function_of_kernel(code, &function));
    TRY(CU(cuFuncSetAttribute)(function, (CUfunction_attribute)attribute, value));
    TRY(sim_cudaGetDevice(&device));
    return CU(cuKernelSetAttribute)((CUfunction_attribute)attribute, value, (CUkernel)either(code),
                                    device);
}

#if CUDART_VERSION >= 12030
cudaError_t sim_cudaFuncGetName(const char **name, const void *code)
{
    CUfunction function;
    TRY(function_of_kernel(code, &function));
    return CU(cuFuncGetName)(name, function);
}
#endif

#if CUDART_VERSION >= 12040
cudaError_t sim_cudaFuncGetParamInfo(const void *code, size_t index, size_t *offset, size_t *size)
{
    CUfunction function;
    TRY(function_of_kernel(code, &function));
    return CU(cuFuncGetParamInfo)(function, index, offset, size);
}
#endif

#if CUDART_VERSION >= 12080
cudaError_t sim_cudaKernelSetAttributeForDevice(cudaKernel_t kernel,
                                                enum cudaFuncAttribute attribute, int value,
                                                int device)
{
    return CU(cuKernelSetAttribute)((CUfunction_attribute)attribute, value, kernel, device);
}
#endif

cudaError_t sim_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                       const void *code,
                                                                       int threads, size_t shared,
                                                                       unsigned flags)
{
    CUfunction function;
    TRY(function_of_kernel(code, &function));
    return CU(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(blocks, function, threads,
                                                                    shared, flags);
}

cudaError_t sim_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *code,
                                                              int threads, size_t shared)
{
    return sim_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, code, threads, shared,
                                                                      cudaOccupancyDefault);
}
