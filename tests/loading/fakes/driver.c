/* A driver with a handful of symbols. It does not include cuda.h, whose macros would rename them.
 * DEVICES comes from the build. */
#include "fake.h"

/* Not every program that loads this driver watches it load. */
#pragma weak on_driver_load

__attribute__((constructor)) static void announce(void)
{
    if (on_driver_load)
        on_driver_load();
}

/* Tests read it with dlsym. */
int fake_inits;

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = DEVICES;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

/* The symbols below look at no argument. */
#define ANSWER(symbol, status) \
    int symbol(void)           \
    {                          \
        return status;         \
    }

ANSWER(cuDeviceTotalMem, REACHED_OLD_SYMBOL)
ANSWER(cuDeviceTotalMem_v2, REACHED_RENAMED_SYMBOL)
ANSWER(cuMemGetInfo, REACHED_OLD_SYMBOL)
ANSWER(cuCtxGetDevice, REACHED_FIRST_SIBLING)
ANSWER(cuCtxGetDevice_v2, REACHED_SECOND_SIBLING)
ANSWER(cuDeviceGetUuid, REACHED_FIRST_SIBLING)
ANSWER(cuDeviceGetUuid_v2, REACHED_SECOND_SIBLING)
ANSWER(cuStreamQuery, REACHED_LEGACY_STREAM)
ANSWER(cuStreamQuery_ptsz, REACHED_PER_THREAD_STREAM)
ANSWER(cuMemsetD8_v2, REACHED_LEGACY_STREAM)
ANSWER(cuMemsetD8_v2_ptds, REACHED_PER_THREAD_STREAM)

int cuInit(void)
{
    fake_inits++;
    return 0;
}
