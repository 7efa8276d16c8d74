/* A program that links the simulator, and prints what the environment has made of it. */
#include <cuda.h>
#include <cushim_sim.h>

#include <stdio.h>

int main(void)
{
    int version = 0, devices = 0;
    void *hidden = NULL;
    CUresult first = cuInit(0);
    CUresult second = cuInit(0);
    cuDriverGetVersion(&version);
    cuDeviceGetCount(&devices);
    cuGetProcAddress("cuMemAlloc", &hidden, 12000, 0, NULL);
    printf("init %d %d, version %d, devices %d, cuMemAlloc %s, calls %d\n", first, second, version,
           devices, hidden ? "found" : "hidden", (int)cushim_sim_calls(NULL));
    size_t bytes = 0;
    cuDeviceTotalMem(&bytes, 0);
    printf("%zu MiB\n", bytes >> 20);
    return 0;
}
