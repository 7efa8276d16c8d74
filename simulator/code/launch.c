/* Launches are checked and recorded. A test may give a kernel a stand-in on the host. */
#include "code/code.h"
#include "graph/graph.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct stand_in {
    char *name;
    cushim_sim_kernel_fn run;
    void *data;
};

static struct list stand_ins;
static cushim_sim_launch recent[256];
static uint64_t launches;
static unsigned char packed[32764]; /* the most that a kernel can take */

static struct stand_in *find_stand_in(const char *name)
{
    for (size_t i = 0; i < stand_ins.count; i++) {
        struct stand_in *stand_in = stand_ins.items[i];
        if (strncmp(stand_in->name, name, sizeof recent->name - 1) == 0)
            return stand_in;
    }
    return NULL;
}

bool kernel_has_stand_in(const char *name)
{
    const struct stand_in *stand_in = find_stand_in(name);
    return stand_in && stand_in->run;
}

CUresult kernel_run(const struct work *work)
{
    const cushim_sim_launch *launch = &work->kernel;
    if (!kernel_has_stand_in(launch->name))
        return CUDA_SUCCESS;
    struct stand_in stand_in = *find_stand_in(launch->name);
    this_thread->standing_in = work->operands;
    unlock();
    int status = stand_in.run(launch, stand_in.data);
    lock();
    this_thread->standing_in = NULL;
    return status;
}

const void *cushim_sim_parameters(uint64_t *size)
{
    const struct operands *operands = this_thread ? this_thread->standing_in : NULL;
    if (size)
        *size = operands ? operands->size : 0;
    return operands ? operands->bytes : NULL;
}

int cushim_sim_set_kernel(const char *name, cushim_sim_kernel_fn run, void *data)
{
    if (!name)
        return -1;
    lock();
    struct stand_in *stand_in = find_stand_in(name);
    if (!stand_in) {
        stand_in = allocate(sizeof *stand_in);
        stand_in->name = duplicate(name, strlen(name));
        list_add(&stand_ins, stand_in);
    }
    stand_in->run = run;
    stand_in->data = data;
    unlock();
    return 0;
}

void launch_record(const cushim_sim_launch *launch)
{
    recent[launches++ % COUNT_OF(recent)] = *launch;
}

uint64_t cushim_sim_launch_count(void)
{
    lock();
    uint64_t count = launches;
    unlock();
    return count;
}

int cushim_sim_get_launch(uint64_t index, cushim_sim_launch *launch)
{
    lock();
    bool known = launch && index < launches && launches - index <= COUNT_OF(recent);
    if (known)
        *launch = recent[index % COUNT_OF(recent)];
    unlock();
    return known ? 0 : -1;
}

static CUresult pack_buffer(size_t *packed_size, void **extra)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    REQUIRE(buffer && size);
    if (*size < *packed_size)
        *packed_size = *size;
    memcpy(packed, buffer, *packed_size);
    return CUDA_SUCCESS;
}

static CUresult store_arguments(struct work *work, const struct declaration *kernel,
                                void **arguments, void **extra)
{
    size_t size = kernel->size;
    REQUIRE((!arguments || !extra) && size <= sizeof packed);
    memset(packed, 0, size);
    if (extra && size > 0)
        TRY(pack_buffer(&size, extra));
    for (size_t i = 0; !extra && i < kernel->parameter_count; i++) {
        REQUIRE(arguments && arguments[i]);
        memcpy(packed + kernel->parameters[i].offset, arguments[i], kernel->parameters[i].size);
    }
    work->given.bytes = packed;
    work->given.size = kernel->size;
    cushim_sim_launch *launch = &work->kernel;
    launch->parameter_bytes =
        (uint32_t)(size < sizeof launch->parameters ? size : sizeof launch->parameters);
    memcpy(launch->parameters, packed, launch->parameter_bytes);
    return CUDA_SUCCESS;
}

static bool is_within(const uint32_t size[3], uint32_t x, uint32_t y, uint32_t z)
{
    return size[0] - 1 < x && size[1] - 1 < y && size[2] - 1 < z;
}

CUresult launch_work(const CUDA_KERNEL_NODE_PARAMS *launch, struct work *work)
{
    REQUIRE(launch);
    CUfunction handle = launch->func ? launch->func : (CUfunction)launch->kern;
    TRY(function_or_kernel_check(handle));
    struct function *function = (struct function *)handle;
    *work = (struct work){
        WORK_KERNEL, .kernel = {.grid = {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                                .block = {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                                .shared_bytes = launch->sharedMemBytes}};
    work->given.function = function;
    cushim_sim_launch *record = &work->kernel;
    REQUIRE(is_within(record->grid, INT_MAX, 65535, 65535));
    REQUIRE(is_within(record->block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64));
    REQUIRE(record->block[0] * record->block[1] * record->block[2] <= MAX_BLOCK_THREADS);
    REQUIRE(record->shared_bytes <= (uint32_t)function->max_dynamic_shared);
    const char *name = function->declaration->name;
    memcpy(record->name, name, strnlen(name, sizeof record->name - 1));
    return store_arguments(work, function->declaration, launch->kernelParams, launch->extra);
}

CUresult sim_cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                            unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                            unsigned int block_z, unsigned int shared, CUstream handle,
                            void **arguments, void **extra)
{
    CUDA_KERNEL_NODE_PARAMS launch = {function, grid_x, grid_y,    grid_z, block_x, block_y,
                                      block_z,  shared, arguments, extra,  NULL,    NULL};
    struct stream *stream;
    struct work work;
    TRY(stream_get_for_work(handle, &stream));
    if (!stream->capture && library_loads_for(function, stream->context->owner)) {
        TRY(context_synchronize(stream->context->owner));
        TRY(stream_get_for_work(handle, &stream));
    }
    TRY(launch_work(&launch, &work));
    const struct object *object = (struct object *)function;
    if (object->type == &function_type &&
        ((struct module *)object->parent)->context != stream->context->owner)
        return CUDA_ERROR_INVALID_HANDLE;
    work.kernel.stream = (uintptr_t)handle;
    work.kernel.context = (uintptr_t)stream->context;
    if (stream->capture)
        action_set_kernel(&capture_add(stream, &work)->action, &launch, stream->context);
    else
        stream_submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult sim_cuLaunchCooperativeKernel(CUfunction function, unsigned int grid_x,
                                       unsigned int grid_y, unsigned int grid_z,
                                       unsigned int block_x, unsigned int block_y,
                                       unsigned int block_z, unsigned int shared, CUstream stream,
                                       void **arguments)
{
    return sim_cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                              stream, arguments, NULL);
}

/* Attributes that only tune how a kernel runs change nothing here; those with events would. */
CUresult sim_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                              void **extra)
{
    REQUIRE(config && (config->attrs || config->numAttrs == 0));
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            config->attrs[i].id > CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN)
            return CUDA_ERROR_NOT_SUPPORTED;
    return sim_cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                              config->blockDimX, config->blockDimY, config->blockDimZ,
                              config->sharedMemBytes, config->hStream, arguments, extra);
}
