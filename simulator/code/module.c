#include "code/code.h"
#include "memory/memory.h"

#include <stdlib.h>
#include <string.h>

static void finish(void *self)
{
    struct module *module = self;
    for (size_t i = 0; i < module->variables.count; i++)
        if (module->variables.items[i])
            object_end(module->variables.items[i], END_RECLAIMED);
    if (module->siblings)
        list_remove(module->siblings, module);
    list_clear(&module->variables);
    list_clear(&module->functions);
    ptx_free(&module->declarations);
}

static struct type module_type = {.name = "module",
                                  .size = sizeof(struct module),
                                  .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                  .finish = finish};

void functions_create(struct type *type, void *parent, const struct list *declarations,
                      struct list *functions)
{
    for (size_t i = 0; i < declarations->count; i++) {
        const struct declaration *declaration = declarations->items[i];
        if (!declaration->is_kernel)
            continue;
        struct function *function = object_create(type, BORROWED, parent);
        function->declaration = declaration;
        function->max_dynamic_shared = 48 << 10;
        list_add(functions, function);
    }
}

struct function *functions_find(const struct list *functions, const char *name)
{
    for (size_t i = 0; i < functions->count; i++)
        if (strcmp(((struct function *)functions->items[i])->declaration->name, name) == 0)
            return functions->items[i];
    return NULL;
}

CUresult module_load(const char *image, struct context *context, int kind, struct module **module)
{
    struct list declarations = {0};
    TRY(ptx_parse(image, &declarations));
    *module = object_create(&module_type, kind, context);
    (*module)->context = context;
    (*module)->declarations = declarations;
    functions_create(&function_type, *module, &declarations, &(*module)->functions);
    for (size_t i = 0; i < declarations.count; i++)
        list_add(&(*module)->variables, NULL);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleLoadData(CUmodule *handle, const void *image)
{
    struct context *context;
    struct module *module;
    TRY(context_current(&context));
    REQUIRE(handle);
    TRY(context_synchronize(context));
    TRY(context_current(&context));
    TRY(module_load(image, context, CUSHIM_SIM_MODULE, &module));
    *handle = (CUmodule)module;
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int count,
                                CUjit_option *options, void **values)
{
    TRY(jit_answer(count, options, values));
    return sim_cuModuleLoadData(module, image);
}

CUresult sim_cuModuleLoad(CUmodule *module, const char *path)
{
    char *image;
    TRY(ptx_read_file(path, &image));
    CUresult status = sim_cuModuleLoadData(module, image);
    free(image);
    return status;
}

CUresult sim_cuModuleUnload(CUmodule handle)
{
    struct module *module = (struct module *)handle;
    TRY(object_check_free(&module_type, CUSHIM_SIM_MODULE, module));
    if (module->siblings)
        return invalid_free(CUSHIM_SIM_MODULE, CUDA_ERROR_NOT_PERMITTED);
    return context_free_child(module->context, module);
}

static CUresult module_check(CUmodule handle)
{
    TRY(object_check(&module_type, handle));
    return context_check(((struct module *)handle)->context);
}

CUresult sim_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    REQUIRE(function && name);
    TRY(module_check(module));
    *function = (CUfunction)functions_find(&((struct module *)module)->functions, name);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult sim_cuModuleGetFunctionCount(unsigned int *count, CUmodule module)
{
    REQUIRE(count);
    TRY(module_check(module));
    *count = (unsigned)((struct module *)module)->functions.count;
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleEnumerateFunctions(CUfunction *functions, unsigned int count, CUmodule module)
{
    REQUIRE(functions);
    TRY(module_check(module));
    const struct list *all = &((struct module *)module)->functions;
    for (size_t i = 0; i < count && i < all->count; i++)
        functions[i] = all->items[i];
    return CUDA_SUCCESS;
}

/* A variable gets its memory when it is first asked for. */
static CUresult place_variable(struct module *module, size_t index)
{
    const struct declaration *variable = module->declarations.items[index];
    if (variable->initialized)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct block *block = block_take(SPACE_DEVICE, variable->size, module->context->device);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(block->bytes, 0, variable->size);
    module->variables.items[index] = allocation_create(BORROWED, block, variable->size, NULL);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle,
                                  const char *name)
{
    struct module *module = (struct module *)handle;
    REQUIRE(name);
    TRY(module_check(handle));
    for (size_t i = 0; i < module->declarations.count; i++) {
        const struct declaration *variable = module->declarations.items[i];
        if (variable->is_kernel || strcmp(variable->name, name) != 0)
            continue;
        if (!module->variables.items[i])
            TRY(place_variable(module, i));
        if (address)
            *address = ((struct allocation *)module->variables.items[i])->block->address;
        if (size)
            *size = variable->size;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult sim_cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    REQUIRE(mode);
    *mode = CU_MODULE_EAGER_LOADING;
    return CUDA_SUCCESS;
}
