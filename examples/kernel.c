#include "kernel.h"

#include <cushim_sim.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

const char kernel_ptx[] = ".version 7.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry scale(.param .u64 values, .param .u32 count,\n"
                          "                      .param .u32 offset)\n"
                          "{\n"
                          "    .reg .pred %past_end;\n"
                          "    .reg .u32 %block, %width, %thread, %i, %count, %offset, %value;\n"
                          "    .reg .u64 %address;\n"
                          "    mov.u32 %block, %ctaid.x;\n"
                          "    mov.u32 %width, %ntid.x;\n"
                          "    mov.u32 %thread, %tid.x;\n"
                          "    mad.lo.u32 %i, %block, %width, %thread;\n"
                          "    ld.param.u32 %count, [count];\n"
                          "    setp.ge.u32 %past_end, %i, %count;\n"
                          "    @%past_end ret;\n"
                          "    ld.param.u64 %address, [values];\n"
                          "    ld.param.u32 %offset, [offset];\n"
                          "    mad.wide.u32 %address, %i, 4, %address;\n"
                          "    ld.u32 %value, [%address];\n"
                          "    mad.lo.u32 %value, %value, 3, %offset;\n"
                          "    st.u32 [%address], %value;\n"
                          "    ret;\n"
                          "}\n";

/* The simulator stays loaded for good, so its table outlives this handle. */
static const cushim_sim_api *find_simulator(void)
{
#ifdef _WIN32
    HMODULE driver = GetModuleHandleA("nvcuda.dll");
    return driver ? (void *)(uintptr_t)GetProcAddress(driver, "cushim_sim_table") : NULL;
#else
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return NULL;
    const cushim_sim_api *simulator = dlsym(driver, "cushim_sim_table");
    dlclose(driver);
    return simulator;
#endif
}

static int scale_on_host(const cushim_sim_launch *launch, void *data)
{
    enum { ILLEGAL_ADDRESS = 700 };
    const cushim_sim_api *simulator = data;
    struct {
        uint64_t values;
        uint32_t count, offset;
    } arguments;
    memcpy(&arguments, launch->parameters, sizeof arguments);

    uint32_t *values = simulator->bytes(arguments.values, arguments.count * sizeof *values);
    if (!values)
        return ILLEGAL_ADDRESS;
    uint32_t threads = launch->grid[0] * launch->block[0];
    for (uint32_t i = 0; i < threads && i < arguments.count; i++)
        values[i] = values[i] * KERNEL_FACTOR + arguments.offset;
    return 0;
}

bool kernel_is_simulated(void)
{
    return find_simulator() != NULL;
}

void kernel_prepare(void)
{
    const cushim_sim_api *simulator = find_simulator();
    if (!simulator)
        return;
    simulator->set_kernel(KERNEL_NAME, scale_on_host, (void *)simulator);
    puts("The simulator runs no PTX: a C function stands in for the kernel.");
}
