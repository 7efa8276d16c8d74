"""Sharing a process and the primary context with code that bypasses cushim. These need a GPU."""

import importlib.util

import pytest

from support import WITH_CONTEXT, run_script


def needs(*modules):
    missing = [name for name in modules if not importlib.util.find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


@needs("torch", "cupy")
def test_streams_and_memory_of_pytorch_and_cupy(gpu):
    run_script("""
        import cupy, torch, cushim
        from cushim import driver as cu
        from support import ok

        tensor, array = torch.zeros(64, dtype=torch.int32, device="cuda"), cupy.zeros(64, "i")
        torch.cuda.synchronize()
        with ok(cu.cuDevicePrimaryCtxRetain_owned(0)) as primary:
            assert ok(cu.cuCtxGetCurrent()) == primary.handle
            assert cushim.find_allocation(tensor.data_ptr()) is None

            stream, seen = torch.cuda.Stream(), []
            with ok(cu.cuMemAllocAsync_owned(256, stream.cuda_stream)) as ours:
                ok(cu.cuMemsetD32Async(ours, 7, 64, stream.cuda_stream))
                ok(cu.cuMemcpyDtoDAsync(tensor, ours, 256, stream.cuda_stream))
            with torch.cuda.stream(stream):
                tensor += 1
            ok(cu.cuLaunchHostFunc(stream.cuda_stream, seen.append, "torch"))
            ok(cu.cuStreamSynchronize(stream.cuda_stream))

            with cupy.cuda.Stream(non_blocking=True) as stream:
                ok(cu.cuMemcpyDtoDAsync(array, tensor, 256, stream))
                array *= 2
                ok(cu.cuLaunchHostFunc(stream, seen.append, "cupy"))
                ok(cu.cuStreamSynchronize(stream))
            assert array.tolist() == [16] * 64 and seen == ["torch", "cupy"]

            with ok(cu.cuStreamCreate_owned(1)) as stream:
                with torch.cuda.stream(torch.cuda.ExternalStream(int(stream))):
                    tensor += 1
                ok(cu.cuStreamSynchronize(stream))
        assert tensor.tolist() == [9] * 64
        """)


@needs("torch")
def test_collection_during_a_pytorch_capture(gpu):
    run_script("""
        import torch, cushim
        from cushim import driver as cu
        from support import ok

        tensor, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
        tensor += 1
        memory = ok(cu.cuMemAlloc_owned(256))
        with torch.cuda.graph(graph):
            tensor += 1
            del memory
            cushim.flush()
            tensor += 1
        graph.replay()
        assert tensor.tolist() == [3] * 4 and cushim.counts().allocations == 0
        """)


@needs("cuda")
def test_a_device_reset_by_other_code_is_survived(gpu):
    reused = run_script(
        WITH_CONTEXT,
        """
        from cuda.bindings import runtime
        ok(runtime.cudaSetDevice(0))
        # Enough whole pages for the driver to hand some of their addresses out again.
        size, count = 2 << 20, 256
        old = [ok(cu.cuMemAlloc_owned(size)) for _ in range(count)]
        addresses = set(map(int, old))
        old += [ok(cu.cuStreamCreate_owned(0)), ok(cu.cuEventCreate_owned(0))]
        old += [ok(cu.cuModuleLoadData_owned(PTX))]
        ok(runtime.cudaDeviceReset())
        new = [ok(runtime.cudaMalloc(size)) for _ in range(count)]
        old[0].release()
        del old
        cushim.flush()
        for address in new:
            ok(runtime.cudaMemset(address, 0, size))
            ok(runtime.cudaFree(address))
        with ok(cu.cuMemAlloc_owned(256)) as memory:
            ok(cu.cuMemsetD8(memory, 0, 256))
        print(len(addresses & set(new)))
        """,
    )
    if reused == "0":
        pytest.skip("survived, but the driver reused no address, so a late free was harmless")
