/* Shims that are exported under the driver's own name and symbols, and so find themselves. */
#define CUSHIM_SYMBOLS_ONLY
#include <cushim_cuda.h>

#include <stdio.h>

CUresult cuDriverGetVersion(int *version)
{
    CUresult status = cushim_cuDriverGetVersion(version);
    puts(cushim_last_error());
    return status;
}
