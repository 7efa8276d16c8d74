/* Prints the first GPU's name, or fails and says why there is none. It starts on any machine,
 * because nothing links the driver. */
#include "kernel.h"

#include <cushim_cuda.h>
#include <stdio.h>

int main(void)
{
    if (cushim_cuda_load(NULL) != CUSHIM_OK) {
        fprintf(stderr, "%s\n", cushim_last_error());
        return 1;
    }
    if (kernel_is_simulated()) {
        fputs("the driver that was found is the simulator\n", stderr);
        return 1;
    }

    CUdevice device = 0;
    char name[256];
    CUresult status = cushim_cuInit(0);
    if (status == CUDA_SUCCESS)
        status = cushim_cuDeviceGet(&device, 0);
    if (status == CUDA_SUCCESS)
        status = cushim_cuDeviceGetName(name, sizeof name, device);
    if (status != CUDA_SUCCESS) {
        const char *error = NULL;
        cushim_cuGetErrorName(status, &error);
        fprintf(stderr, "the driver answers %s\n", error ? error : "with an unknown error");
        return 1;
    }
    puts(name);
    return 0;
}
