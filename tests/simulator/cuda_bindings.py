"""NVIDIA's own Python bindings, unchanged, on the simulator; ctypes reaches its controls."""

import ctypes

from cuda.bindings import driver

DEVICE_MEMORY = 0


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, (
        f"{function.__name__} gave {status!r}"
    )
    return results[0] if results else None


def main():
    simulator = ctypes.CDLL("libcuda.so.1")
    simulator.cushim_sim_serial.restype = ctypes.c_uint64

    def is_live(address):
        return (
            simulator.cushim_sim_serial(DEVICE_MEMORY, ctypes.c_uint64(int(address)))
            != 0
        )

    call(driver.cuInit, 0)
    device = call(driver.cuDeviceGet, 0)
    assert call(driver.cuDeviceGetName, 64, device).startswith(b"cushim simulator")
    context = call(driver.cuCtxCreate, None, 0, device)
    stream = call(driver.cuStreamCreate, 0)

    sent, received = bytes(range(256)), bytearray(256)
    first, second = (
        call(driver.cuMemAlloc, 256),
        call(driver.cuMemAllocAsync, 256, stream),
    )
    assert is_live(first)
    call(driver.cuMemcpyHtoD, first, sent, 256)
    call(driver.cuMemcpyDtoDAsync, second, first, 256, stream)
    call(driver.cuStreamSynchronize, stream)
    call(driver.cuMemcpyDtoH, received, second, 256)
    assert received == sent
    call(driver.cuMemFreeAsync, second, stream)
    call(driver.cuMemFree, first)
    assert not is_live(first)

    out_of_memory = driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    simulator.cushim_sim_fail(b"cuMemAlloc", ctypes.c_uint64(1), int(out_of_memory))
    assert driver.cuMemAlloc(256)[0] == out_of_memory
    call(driver.cuCtxDestroy, context)
    print("cuda-bindings allocated, copied and freed on the simulator")


main()
