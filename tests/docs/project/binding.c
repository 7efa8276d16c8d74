#include <cushim_cuda.h>

int main(void)
{
    return cushim_cuInit(0) != CUDA_SUCCESS;
}
