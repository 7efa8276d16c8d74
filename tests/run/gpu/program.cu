// A correct program on the CUDA runtime: streams, a pool, a graph, managed memory and a reset.
#include <cstdio>
#include <cstdlib>

#define MUST(call)                                                \
    if (cudaError_t status = (call)) {                            \
        std::printf("%s: %s\n", #call, cudaGetErrorName(status)); \
        std::exit(1);                                             \
    }

struct View {
    int *data;
    int count;
};

template <int Step> __global__ void advance(View view, int *total)
{
    if (threadIdx.x < view.count)
        atomicAdd(total, view.data[threadIdx.x] += Step);
}

int main()
{
    for (int round = 0; round < 2; round++) {
        View view = {nullptr, 32};
        int *total;
        cudaStream_t stream;
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        MUST(cudaStreamCreate(&stream));
        MUST(cudaMallocManaged(&total, sizeof *total));
        *total = 0;
        MUST(cudaMallocAsync(&view.data, view.count * sizeof(int), 0));
        MUST(cudaMemsetAsync(view.data, 0, view.count * sizeof(int)));
        advance<1><<<1, 32>>>(view, total);
        MUST(cudaDeviceSynchronize());

        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        advance<2><<<1, 32, 0, stream>>>(view, total);
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphInstantiateWithFlags(&exec, graph, 0));
        MUST(cudaGraphDestroy(graph));
        for (int i = 0; i < 3; i++)
            MUST(cudaGraphLaunch(exec, stream));
        MUST(cudaFreeAsync(view.data, stream));
        MUST(cudaStreamSynchronize(stream));
        std::printf("%d\n", *total);
        MUST(cudaDeviceReset());
    }
}
