/* What can be asked about a function or a kernel, occupancy included. */
#include "code/code.h"

enum { REGISTERS = 32, WARP = 32, RESIDENT_THREADS = 2048, RESIDENT_BLOCKS = 32 };

static void finish(void *self)
{
    lifetime_retire(&((struct function *)self)->lifetime);
}

struct type function_type = {.name = "function",
                             .size = sizeof(struct function),
                             .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                             .finish = finish};
struct type kernel_type = {.name = "kernel",
                           .size = sizeof(struct function),
                           .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                           .finish = finish};

struct lifetime *function_lifetime(struct function *function)
{
    const struct object *parent = function->object.parent;
    if (!function->lifetime)
        function->lifetime = lifetime_create(parent->type->name, (uintptr_t)parent, 0);
    return function->lifetime;
}

static CUresult function_check(CUfunction handle)
{
    TRY(object_check(&function_type, handle));
    return context_check(((struct module *)((struct object *)handle)->parent)->context);
}

CUresult function_or_kernel_check(CUfunction handle)
{
    return object_live(&kernel_type, handle) ? CUDA_SUCCESS : function_check(handle);
}

static CUresult get_name(const struct function *function, const char **name)
{
    REQUIRE(name);
    *name = function->declaration->name;
    return CUDA_SUCCESS;
}

static CUresult get_count(const struct function *function, size_t *count)
{
    REQUIRE(count);
    *count = function->declaration->parameter_count;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(const struct function *function, size_t index, size_t *offset,
                              size_t *size)
{
    REQUIRE(offset && index < function->declaration->parameter_count);
    *offset = function->declaration->parameters[index].offset;
    if (size)
        *size = function->declaration->parameters[index].size;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(const struct function *function, CUfunction_attribute attribute,
                              int *value)
{
    static const int fixed[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 90,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90,
    };
    REQUIRE(value && attribute < CU_FUNC_ATTRIBUTE_MAX);
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                 ? function->max_dynamic_shared
                 : fixed[attribute];
    return CUDA_SUCCESS;
}

static CUresult set_attribute(struct function *function, CUfunction_attribute attribute, int value)
{
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(value >= 0 && value <= MAX_SHARED_BYTES);
    function->max_dynamic_shared = value;
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncGetName(const char **name, CUfunction function)
{
    REQUIRE(function);
    TRY(function_check(function));
    return get_name((struct function *)function, name);
}

CUresult sim_cuKernelGetName(const char **name, CUkernel kernel)
{
    REQUIRE(kernel);
    TRY(object_check(&kernel_type, kernel));
    return get_name((struct function *)kernel, name);
}

CUresult sim_cuFuncGetParamCount(CUfunction function, size_t *count)
{
    TRY(function_check(function));
    return get_count((struct function *)function, count);
}

CUresult sim_cuKernelGetParamCount(CUkernel kernel, size_t *count)
{
    TRY(object_check(&kernel_type, kernel));
    return get_count((struct function *)kernel, count);
}

CUresult sim_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    REQUIRE(function);
    TRY(function_check(function));
    return get_parameter((struct function *)function, index, offset, size);
}

CUresult sim_cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    REQUIRE(kernel);
    TRY(object_check(&kernel_type, kernel));
    return get_parameter((struct function *)kernel, index, offset, size);
}

CUresult sim_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    TRY(function_check(function));
    return get_attribute((struct function *)function, attribute, value);
}

CUresult sim_cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                                  CUdevice device)
{
    TRY(object_check(&kernel_type, kernel));
    TRY(device_check(device));
    return get_attribute((struct function *)kernel, attribute, value);
}

CUresult sim_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    TRY(function_check(function));
    return set_attribute((struct function *)function, attribute, value);
}

CUresult sim_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                                  CUdevice device)
{
    TRY(object_check(&kernel_type, kernel));
    TRY(device_check(device));
    return set_attribute((struct function *)kernel, attribute, value);
}

CUresult sim_cuFuncGetModule(CUmodule *module, CUfunction function)
{
    REQUIRE(module);
    TRY(function_check(function));
    *module = (CUmodule)((struct object *)function)->parent;
    return CUDA_SUCCESS;
}

static int resident_blocks(int threads, size_t shared)
{
    if (threads > MAX_BLOCK_THREADS || shared > MAX_SHARED_BYTES)
        return 0;
    int blocks = RESIDENT_THREADS / ((threads + WARP - 1) / WARP * WARP);
    if (shared > 0 && MAX_SHARED_BYTES / shared < (size_t)blocks)
        blocks = (int)(MAX_SHARED_BYTES / shared);
    return blocks < RESIDENT_BLOCKS ? blocks : RESIDENT_BLOCKS;
}

CUresult sim_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
                                                                  int threads, size_t shared,
                                                                  unsigned int flags)
{
    REQUIRE(blocks && threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    TRY(function_or_kernel_check(function));
    *blocks = resident_blocks(threads, shared);
    return CUDA_SUCCESS;
}

CUresult sim_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function,
                                                         int threads, size_t shared)
{
    return sim_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                    shared, 0);
}

CUresult sim_cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction function,
                                                       CUoccupancyB2DSize shared_for, size_t shared,
                                                       int limit, unsigned int flags)
{
    REQUIRE(grid && block && limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    TRY(function_or_kernel_check(function));
    int best_blocks = 0, best_threads = 0;
    int threads = limit > 0 && limit < MAX_BLOCK_THREADS ? limit : MAX_BLOCK_THREADS;
    unlock();
    for (; threads > 0 && best_blocks * best_threads < RESIDENT_THREADS;
         threads = (threads - 1) / WARP * WARP) {
        int blocks = resident_blocks(threads, shared_for ? shared_for(threads) : shared);
        if (blocks * threads > best_blocks * best_threads) {
            best_blocks = blocks;
            best_threads = threads;
        }
    }
    lock();
    *grid = best_blocks * MULTIPROCESSORS;
    *block = best_threads;
    return CUDA_SUCCESS;
}

CUresult sim_cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                              CUoccupancyB2DSize shared_for, size_t shared,
                                              int limit)
{
    return sim_cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, shared_for, shared,
                                                         limit, 0);
}
