/* Most drivers tell how many parameters a kernel has only by failing, which log callbacks hear. So
 * each kernel's are remembered. Its handle may come back for another, so once for each bundle it is
 * asked what succeeds: its name, and its last parameter. */
#include "kernels.h"

#include "../base/hooks.h"
#include "../base/process.h"
#include "../loading/driver.h"

#include <stdlib.h>

struct parameter {
    size_t offset, size;
};

/* Guarded by the holders' lock, once it is in the table. */
struct kernel {
    struct link by_handle;
    uint64_t handle, module, name_hash;
    cushim_ref whole;     /* what it was a part of, when it was learnt */
    uint64_t checked_for; /* a bundle */
    bool is_host_code, is_function;
    size_t count;
    struct parameter parameters[];
};

static struct {
    struct table table;
    struct link *only_bucket;
} kernels;

void csm_kernels_start(void)
{
    csm_table_init(&kernels.table, &kernels.only_bucket);
}

static struct kernel *kernel_at(const struct link *by_handle)
{
    return by_handle ? CSM_CONTAINER(by_handle, struct kernel, by_handle) : NULL;
}

static uint64_t hash_of_kernel(const struct link *by_handle)
{
    return csm_hash(kernel_at(by_handle)->handle);
}

static struct kernel *find_kernel(uint64_t handle)
{
    struct kernel *kernel = kernel_at(*csm_table_chain(&kernels.table, csm_hash(handle)));
    while (kernel && kernel->handle != handle)
        kernel = kernel_at(kernel->by_handle.next);
    return kernel;
}

static void delete_kernel(struct kernel *kernel)
{
    if (kernel)
        csm_table_remove(&kernels.table, &kernel->by_handle, csm_hash(kernel->handle),
                         hash_of_kernel);
    free(kernel);
}

void csm_kernel_handed_out(uint64_t kernel, cushim_ref whole)
{
    struct kernel *known = find_kernel(kernel);
    if (known && (!whole || known->whole != whole))
        delete_kernel(known);
}

static uint64_t hash_of_name(const char *name)
{
    uint64_t hash = 0;
    for (; name && *name; name++)
        hash = hash * 131 + (unsigned char)*name;
    return hash;
}

size_t csm_known_parameter_count(uint64_t kernel, const char *name)
{
    const struct kernel *known = find_kernel(kernel);
    return known && known->name_hash == hash_of_name(name) ? known->count : SIZE_MAX;
}

static bool is_host_address(uint64_t handle)
{
    struct code_address where;
    return csm_describe_address((const void *)(uintptr_t)handle, &where);
}

/* NULL if out of memory. */
static struct kernel *learn_kernel(cushim_driver *driver, uint64_t handle, bool may_be_host_code)
{
    static _Thread_local bool is_function = true;
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return NULL;
    kernel->handle = handle;
    kernel->is_host_code = may_be_host_code && is_host_address(handle);
    const char *name = kernel->is_host_code ? NULL : csm_kernel_name(driver, handle, &is_function);
    kernel->name_hash = hash_of_name(name);
    kernel->is_function = is_function;
    if (!kernel->is_host_code && is_function)
        kernel->module = csm_module_of_function(driver, handle);

    size_t room = 0, most = name ? csm_kernel_parameter_count(driver, handle, is_function) : 0;
    for (struct parameter next;
         kernel->count < most && csm_kernel_parameter(driver, handle, is_function, kernel->count,
                                                      &next.offset, &next.size);) {
        if (kernel->count == room) {
            room = 2 * room + 4;
            struct kernel *larger = realloc(kernel, sizeof *kernel + room * sizeof next);
            if (!larger) {
                free(kernel);
                return NULL;
            }
            kernel = larger;
        }
        kernel->parameters[kernel->count++] = next;
    }
    return kernel;
}

/* With the lock, which it gives up meanwhile. */
static bool is_unchanged(cushim_driver *driver, const struct kernel *known)
{
    const struct kernel was = *known;
    struct parameter last = was.count ? known->parameters[was.count - 1] : (struct parameter){0};
    struct parameter now = last;
    bool is_function = was.is_function;
    csm_holders_unlock();
    bool same = hash_of_name(csm_kernel_name(driver, was.handle, &is_function)) == was.name_hash &&
                is_function == was.is_function &&
                (!is_function || csm_module_of_function(driver, was.handle) == was.module) &&
                (!was.count || csm_kernel_parameter(driver, was.handle, is_function, was.count - 1,
                                                    &now.offset, &now.size));
    size_t count = same ? csm_kernel_parameter_count(driver, was.handle, is_function) : SIZE_MAX;
    csm_holders_lock();
    return same && (count == SIZE_MAX || count == was.count) && now.offset == last.offset &&
           now.size == last.size;
}

/* With the lock, which it may give up meanwhile. NULL if out of memory. */
static const struct kernel *kernel_for(cushim_work *work, uint64_t handle, bool may_be_host_code)
{
    struct kernel *kernel = find_kernel(handle);
    if (kernel && (kernel->checked_for == work->bundle || kernel->is_host_code))
        return kernel;
    if (!kernel || !is_unchanged(work->driver, kernel) || !(kernel = find_kernel(handle))) {
        csm_holders_unlock();
        kernel = learn_kernel(work->driver, handle, may_be_host_code);
        csm_holders_lock();
        if (!kernel)
            return NULL;
        delete_kernel(find_kernel(handle));
        csm_table_insert(&kernels.table, &kernel->by_handle, csm_hash(handle), hash_of_kernel);
    }
    kernel->whole = csm_whole_of(handle);
    kernel->checked_for = work->bundle;
    csm_work_hold(work,
                  kernel->whole || !kernel->module ? kernel->whole : csm_whole_of(kernel->module));
    return kernel;
}

void cushim_work_launches(cushim_work *work, uint64_t kernel, const void *parameters,
                          const void *extra, uint64_t (*function_of)(uint64_t))
{
    if (work->target == INTO_EXEC && csm_checking())
        csm_hooks.exec_node_launches(work, kernel, parameters, extra, function_of);
    if (!kernel || !csm_work_matters)
        return;
    csm_holders_lock();
    const struct kernel *known = kernel_for(work, kernel, function_of != NULL);
    if (known && known->is_host_code) {
        csm_holders_unlock();
        kernel = function_of ? function_of(kernel) : 0;
        csm_holders_lock();
        known = kernel ? kernel_for(work, kernel, false) : NULL;
    }

    const void *const *each = parameters;
    size_t size = 0;
    const char *buffer = each ? NULL : csm_argument_buffer(work->driver, extra, &size);
    for (size_t i = 0; known && each && i < known->count; i++)
        csm_work_use_words(work, each[i], known->parameters[i].size);
    csm_work_use_words(work, buffer, size);
    csm_holders_unlock();
}
