/* On the simulator the CUDA runtime gets as far as cuInit, which is enough to show its way in. */
#include <stdio.h>

int cudaGetDeviceCount(int *count);

int main(void)
{
    int count;
    printf("%d\n", cudaGetDeviceCount(&count));
    return 0;
}
