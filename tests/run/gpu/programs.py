"""Usage: python programs.py NAME

CUDA programs that know nothing of cushim. The correct ones print a result that is the same in
every run.
"""

import ctypes
import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"


def show(array):
    print(hashlib.sha256(array.tobytes()).hexdigest())


def seeded_torch():
    import torch

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    return torch


def torch_training():
    torch = seeded_torch()
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 196, 10),
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(20):
        optimizer.zero_grad()
        model(torch.randn(32, 3, 16, 16).cuda()).square().mean().backward()
        optimizer.step()
    torch.cuda.empty_cache()
    show(model[-1].weight.detach().cpu().numpy())


def torch_graphs():
    torch = seeded_torch()
    model, x = torch.nn.Linear(64, 64).cuda(), torch.randn(8, 64).cuda()
    for _ in range(3):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.no_grad(), torch.cuda.stream(side):
            model(x)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(graph):
            y = model(x).tanh()
        for _ in range(5):
            graph.replay()
            x.copy_(y)
        torch.cuda.synchronize()
        del graph, y
        torch.cuda.empty_cache()
    show(x.cpu().numpy())


def torch_compile():
    torch = seeded_torch()
    x = torch.randn(4096).cuda()
    for mode in ("default", "reduce-overhead"):
        step = torch.compile(lambda x: (x.sin() * 2 + 1).relu(), mode=mode)
        for _ in range(5):
            x = step(x).clone()
    show(x.cpu().numpy())


def torch_workers():
    torch = seeded_torch()
    total = torch.zeros(16, device="cuda")
    data = torch.utils.data.TensorDataset(torch.randn(256, 16))
    for start in ("fork", "spawn"):
        for (batch,) in torch.utils.data.DataLoader(
            data,
            batch_size=16,
            num_workers=2,
            pin_memory=True,
            multiprocessing_context=start,
        ):
            total += batch.cuda(non_blocking=True).sum(0)
    show(total.cpu().numpy())


def torch_out_of_memory():
    torch = seeded_torch()
    try:
        torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
    except torch.cuda.OutOfMemoryError:
        show((torch.arange(16, device="cuda") * 2).cpu().numpy())


def cupy_fft():
    import cupy

    x = cupy.sin(cupy.arange(256 * 256, dtype="float32")).reshape(256, 256)
    show(cupy.fft.ifft2(cupy.fft.fft2(x @ x)).get())


def cupy_threads():
    import cupy
    import numpy

    def copy(seed):
        with cupy.cuda.Stream(non_blocking=True):
            sizes = range(1000, 51000, 1000)
            return sum(
                int((cupy.asarray(numpy.full(n, seed)) + 1).get().sum()) for n in sizes
            )

    with ThreadPoolExecutor(64) as pool:
        show(numpy.array(list(pool.map(copy, range(64)))))
    cupy.get_default_memory_pool().free_all_blocks()


def jax_steps():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    assert jax.default_backend() == "gpu"
    # Small integers, so that no order of summing can change the result.
    x = (jax.numpy.arange(64 * 64) % 3).astype("float32").reshape(64, 64)
    step = jax.jit(lambda x: jax.grad(lambda w: ((x @ w) * x).sum())(x) % 3)
    for _ in range(10):
        x = step(x) + 1
    show(numpy.asarray(x))


def triton_kernel():
    global tl  # Triton looks up a kernel's names among the module's
    import triton
    import triton.language as tl

    @triton.jit
    def double(data, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(data + at, tl.load(data + at, mask=at < count) * 2, mask=at < count)

    x = seeded_torch().randn(1000).cuda()
    double[(8,)](x, 1000, BLOCK=128)
    show(x.cpu().numpy())


def cupy_fault(name, body):
    import cupy

    kernel = cupy.RawKernel(
        f'extern "C" __global__ void {name}(float *x) {{ {body} }}', name
    )
    x = cupy.zeros(256, dtype="float32")
    kernel((1,), (32,), (x,))
    print(x.get().sum())


def cupy_out_of_bounds():
    cupy_fault("read_far", "x[threadIdx.x] = x[threadIdx.x + (1LL << 36)];")


def cupy_misaligned():
    cupy_fault("read_odd", "x[0] = *(volatile float *)((char *)x + 1 + blockIdx.x);")


def torch_bad_index():
    import torch

    x = torch.zeros(4, device="cuda")
    print(x[torch.tensor([100], device="cuda")].cpu())


def start_driver():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    return driver, context


def destroyed_context():
    driver, context = start_driver()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(driver.cuCtxSetCurrent, context).result() == 0
        assert driver.cuCtxDestroy_v2(context) == 0
        print(pool.submit(driver.cuCtxSetCurrent, context).result())


def straddling_copy():
    driver, _ = start_driver()
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    page = os.sysconf("SC_PAGESIZE")
    buffer, device = ctypes.create_string_buffer(4 * page), pointer()
    start = -(-ctypes.addressof(buffer) // page) * page
    assert driver.cuMemHostRegister_v2(pointer(start), size(page), 0) == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(device), size(page)) == 0
    print(
        driver.cuMemcpyHtoDAsync_v2(device, pointer(start + page - 96), size(200), None)
    )


def unseen_lookups():
    """Prints each function that a lookup gives, and that is not the forwarder's."""
    driver, newest = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    assert driver.cuDriverGetVersion(ctypes.byref(newest)) == 0
    # Its place in a build, and in an install or a wheel.
    ends = ("/forwarding/libcuda.so.1\n", "/run/libcuda.so.1\n")
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0] for line in maps if line.endswith(ends)]
    assert spans, "the forwarder is not loaded"
    ranges = [range(*(int(end, 16) for end in span.split("-"))) for span in spans]
    built, *names = sys.stdin.read().split()
    for version in (11030, 12000, 12080, min(newest.value, int(built))):
        for name in names:
            for flags in map(ctypes.c_uint64, (1, 2)):
                found = ctypes.c_void_p()
                driver.cuGetProcAddress_v2(
                    name.encode(), ctypes.byref(found), version, flags, None
                )
                if found.value and not any(found.value in span for span in ranges):
                    print(name, version, flags.value)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
