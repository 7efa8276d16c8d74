/* The questions about a kernel and its arguments. */
#include "operations.h"

int csm_kernel_attribute(cushim_driver *driver, uint64_t kernel, bool is_function, int device,
                         int attribute, int *value)
{
    if (is_function)
        return CALL(driver, CUSHIM_OP_FUNCTION_ATTRIBUTE, (int *, int, void *), value, attribute,
                    pointer(kernel));
    return CALL(driver, CUSHIM_OP_KERNEL_ATTRIBUTE, (int *, int, void *, int), value, attribute,
                pointer(kernel), device);
}

const char *csm_kernel_name(cushim_driver *driver, uint64_t kernel, bool *is_function)
{
    /* The guess that was right last time goes first. */
    for (int attempt = 0; attempt < 2; attempt++, *is_function = !*is_function) {
        const char *name = NULL;
        int which = *is_function ? CUSHIM_OP_FUNCTION_NAME : CUSHIM_OP_KERNEL_NAME;
        if (CALL(driver, which, (const char **, void *), &name, pointer(kernel)) == 0)
            return name;
    }
    return NULL;
}

size_t csm_kernel_parameter_count(cushim_driver *driver, uint64_t kernel, bool is_function)
{
    size_t count;
    int which = is_function ? CUSHIM_OP_FUNCTION_PARAMETER_COUNT : CUSHIM_OP_KERNEL_PARAMETER_COUNT;
    return CALL(driver, which, (void *, size_t *), pointer(kernel), &count) ? SIZE_MAX : count;
}

bool csm_kernel_parameter(cushim_driver *driver, uint64_t kernel, bool is_function, size_t index,
                          size_t *offset, size_t *size)
{
    int which = is_function ? CUSHIM_OP_FUNCTION_PARAMETER : CUSHIM_OP_KERNEL_PARAMETER;
    return CALL(driver, which, (void *, size_t, size_t *, size_t *), pointer(kernel), index, offset,
                size) == 0;
}

uint64_t csm_module_of_function(cushim_driver *driver, uint64_t function)
{
    void *module = NULL;
    int status =
        CALL(driver, CUSHIM_OP_FUNCTION_MODULE, (void **, void *), &module, pointer(function));
    return status ? 0 : (uintptr_t)module;
}

const char *csm_argument_buffer(const cushim_driver *driver, const void *extra, size_t *size)
{
    const char *buffer = NULL;
    *size = 0;
    for (void *const *option = extra; option && option[0]; option += 2) {
        if ((uintptr_t)option[0] == (uintptr_t)driver->values.launch_buffer)
            buffer = option[1];
        else if ((uintptr_t)option[0] == (uintptr_t)driver->values.launch_buffer_size && option[1])
            *size = *(const size_t *)option[1];
    }
    return buffer;
}
