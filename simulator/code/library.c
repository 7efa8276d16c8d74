/* Libraries, which belong to no context and lend a module to each that asks. */
#include "code/code.h"
#include "stream/stream.h"

#include <stdlib.h>
#include <string.h>

struct library {
    struct object object;
    char *image;
    struct list declarations, kernels, modules;
};

static void finish(void *self)
{
    struct library *library = self;
    while (library->modules.count > 0)
        object_end(library->modules.items[0], END_RECLAIMED);
    list_clear(&library->modules);
    list_clear(&library->kernels);
    ptx_free(&library->declarations);
    free(library->image);
}

static struct type library_type = {.name = "library",
                                   .size = sizeof(struct library),
                                   .bad_handle = CUDA_ERROR_INVALID_VALUE,
                                   .crashes = true,
                                   .finish = finish};

CUresult sim_cuLibraryLoadData(CUlibrary *handle, const void *image, CUjit_option *jit_options,
                               void **jit_values, unsigned int jit_count, CUlibraryOption *options,
                               void **values, unsigned int count)
{
    struct list declarations = {0};
    REQUIRE(handle && (count == 0 || (options && values)));
    TRY(jit_answer(jit_count, jit_options, jit_values));
    TRY(ptx_parse(image, &declarations));
    struct library *library = object_create(&library_type, CUSHIM_SIM_LIBRARY, NULL);
    library->image = duplicate(image, strlen(image));
    library->declarations = declarations;
    functions_create(&kernel_type, library, &declarations, &library->kernels);
    *handle = (CUlibrary)library;
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                                   void **jit_values, unsigned int jit_count,
                                   CUlibraryOption *options, void **values, unsigned int count)
{
    char *image;
    TRY(ptx_read_file(path, &image));
    CUresult status = sim_cuLibraryLoadData(library, image, jit_options, jit_values, jit_count,
                                            options, values, count);
    free(image);
    return status;
}

/* It waits for each context that it has lent a module to. */
CUresult sim_cuLibraryUnload(CUlibrary handle)
{
    struct library *library = (struct library *)handle;
    TRY(object_check_free(&library_type, CUSHIM_SIM_LIBRARY, library));
    for (size_t i = 0; i < library->modules.count; i++) {
        const struct module *module = library->modules.items[i];
        fence_wait(fence_of_context(module->context));
        TRY(object_check_free(&library_type, CUSHIM_SIM_LIBRARY, library));
    }
    object_end(library, END_FREED);
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    REQUIRE(kernel && name);
    TRY(object_check(&library_type, library));
    *kernel = (CUkernel)functions_find(&((struct library *)library)->kernels, name);
    return *kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult sim_cuLibraryGetKernelCount(unsigned int *count, CUlibrary library)
{
    REQUIRE(count);
    TRY(object_check(&library_type, library));
    *count = (unsigned)((struct library *)library)->kernels.count;
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryEnumerateKernels(CUkernel *kernels, unsigned int count, CUlibrary library)
{
    REQUIRE(kernels);
    TRY(object_check(&library_type, library));
    const struct list *all = &((struct library *)library)->kernels;
    for (size_t i = 0; i < count && i < all->count; i++)
        kernels[i] = all->items[i];
    return CUDA_SUCCESS;
}

static struct module *module_in(const struct library *library, const struct context *context)
{
    for (size_t i = 0; i < library->modules.count; i++)
        if (((struct module *)library->modules.items[i])->context == context)
            return library->modules.items[i];
    return NULL;
}

static CUresult lend_module(struct library *library, struct context *context)
{
    struct module *module;
    TRY(module_load(library->image, context, BORROWED, &module));
    module->siblings = &library->modules;
    list_add(&library->modules, module);
    return CUDA_SUCCESS;
}

bool library_loads_for(CUfunction launched, struct context *context)
{
    if (!object_live(&kernel_type, launched))
        return false;
    struct library *library = (struct library *)((struct object *)launched)->parent;
    return !module_in(library, context) && lend_module(library, context) == CUDA_SUCCESS;
}

CUresult sim_cuLibraryGetModule(CUmodule *handle, CUlibrary library_handle)
{
    struct library *library = (struct library *)library_handle;
    struct context *context;
    REQUIRE(handle);
    TRY(object_check(&library_type, library));
    TRY(context_current(&context));
    if (!module_in(library, context))
        TRY(lend_module(library, context));
    *handle = (CUmodule)module_in(library, context);
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                const char *name)
{
    CUmodule module;
    TRY(sim_cuLibraryGetModule(&module, library));
    return sim_cuModuleGetGlobal_v2(address, size, module, name);
}

CUresult sim_cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
    REQUIRE(library);
    TRY(object_check(&kernel_type, kernel));
    *library = (CUlibrary)((struct object *)kernel)->parent;
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CUlibrary library;
    CUmodule module;
    TRY(sim_cuKernelGetLibrary(&library, kernel));
    TRY(sim_cuLibraryGetModule(&module, library));
    return sim_cuModuleGetFunction(function, module,
                                   ((struct function *)kernel)->declaration->name);
}
