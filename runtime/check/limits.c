/* Explaining a launch that the driver has refused: which limit did it break? */
#include "launches.h"

#include "../loading/driver.h"

#include <inttypes.h>

struct limits {
    cushim_driver *driver;
    const struct attempted_launch *launch;
    int device;
    struct message *report;
};

/* Each gives UINT64_MAX if the driver will not say. */
static uint64_t limit_of_device(const struct limits *limits, int attribute)
{
    int value;
    return csm_device_attribute(limits->driver, limits->device, attribute, &value)
               ? UINT64_MAX
               : (uint64_t)value;
}

static uint64_t limit_of_kernel(const struct limits *limits, int attribute)
{
    const struct known_kernel *kernel = &limits->launch->kernel;
    int value;
    return !kernel->signature ||
                   csm_kernel_attribute(limits->driver, kernel->handle, kernel->is_function,
                                        limits->device, attribute, &value)
               ? UINT64_MAX
               : (uint64_t)value;
}

static bool say_bad_extent(const struct limits *limits, const char *name, const uint32_t *extents,
                           int first_attribute)
{
    for (int axis = 0; axis < 3; axis++) {
        uint64_t most = limit_of_device(limits, first_attribute + axis);
        if (extents[axis] && extents[axis] <= most)
            continue;
        csm_say(limits->report, "%s %c is %u, and ", name, 'x' + axis, extents[axis]);
        if (extents[axis])
            csm_say(limits->report, "the device's limit is %" PRIu64, most);
        else
            csm_say(limits->report, "must be at least 1");
        return true;
    }
    return false;
}

static bool say_too_many_threads(const struct limits *limits, uint64_t threads)
{
    uint64_t most = limit_of_device(limits, DEVICE_BLOCK_THREADS);
    if (threads <= most)
        return false;
    csm_say(limits->report,
            "it has %" PRIu64 " threads per block, and the device's limit is %" PRIu64, threads,
            most);
    return true;
}

static bool say_too_many_for_kernel(const struct limits *limits, uint64_t threads)
{
    uint64_t most = limit_of_kernel(limits, KERNEL_BLOCK_THREADS);
    if (threads <= most)
        return false;
    csm_say(limits->report,
            "it has %" PRIu64 " threads per block, and this kernel's limit is %" PRIu64
            ", from its launch bounds or its %" PRIu64 " registers per thread",
            threads, most, limit_of_kernel(limits, KERNEL_REGISTERS));
    return true;
}

static bool say_too_much_shared(const struct limits *limits)
{
    uint64_t bytes = limits->launch->shared_bytes;
    uint64_t most = limit_of_kernel(limits, KERNEL_DYNAMIC_SHARED);
    if (bytes <= most)
        return false;
    csm_say(limits->report,
            "it asks for %" PRIu64
            " bytes of dynamic shared memory, and this kernel's limit is %" PRIu64,
            bytes, most);
    uint64_t device = limit_of_device(limits, DEVICE_SHARED_OPT_IN);
    uint64_t fixed = limit_of_kernel(limits, KERNEL_STATIC_SHARED);
    if (device != UINT64_MAX && fixed <= device)
        csm_say(limits->report, "; its attribute for that can be raised to %s%" PRIu64,
                bytes > device - fixed ? "only " : "", device - fixed);
    return true;
}

void csm_check_limits(const cushim_call *call, int64_t status,
                      const struct attempted_launch *launch)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    struct message report = {0};
    struct limits limits = {call->library->driver, launch, 0, &report};
    uint64_t context = csm_current_context(limits.driver);
    if (!csm_has_shape(grid, block) || !context ||
        csm_device_of_context(limits.driver, context, &limits.device))
        return;

    csm_say(&report, "%s: %s: the launch", call->name, csm_code_text(call->library, status).text);
    csm_say_kernel(&report, launch->kernel.signature, grid, block);
    csm_say(&report, " breaks a limit: ");
    uint64_t threads = (uint64_t)block[0] * block[1];
    threads *= threads >> 32 ? 1 : block[2];
    if (say_too_many_threads(&limits, threads) ||
        say_bad_extent(&limits, "block", block, DEVICE_BLOCK_X) ||
        say_bad_extent(&limits, "grid", grid, DEVICE_GRID_X) ||
        say_too_many_for_kernel(&limits, threads) || say_too_much_shared(&limits))
        csm_report(status, call->name, &report);
}
