"""Times cushim beside cuda-bindings, on the driver that CUSHIM_CUDA_LIBRARY names.

Each figure is the best of several rounds, and the two bindings take turns within a round.
"""

import importlib
import os
import subprocess
import sys
import threading
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import ON_SIMULATOR, PTX, STORE_TYPES, ok, together

MODULES = "cushim.driver", "cuda.bindings.driver"
ROUNDS = 25
LAUNCH = "cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)"
COPY = "cuMemcpyHtoDAsync(memory, buffer, 64, stream)"
# What is timed, how many calls a round, and the target on the simulator.
CALLS = [
    ("cuCtxGetCurrent", "cuCtxGetCurrent()", 20_000, 3),
    ("cuDeviceGetCount", "cuDeviceGetCount()", 20_000, 3),
    ("cuDeviceGetAttribute", "cuDeviceGetAttribute(attribute, device)", 20_000, 3),
    ("cuStreamGetFlags (detaches)", "cuStreamGetFlags(stream)", 20_000, 3),
    ("cuMemAlloc + cuMemFree", "cuMemFree(cuMemAlloc(256)[1])", 2_000, 2),
    ("cuLaunchKernel, 4 arguments", LAUNCH, 500, 3),
    ("cuMemcpyHtoDAsync, a buffer", COPY, 500, None),
    ("the same, and a synchronize", f"{COPY}; cuStreamSynchronize(stream)", 500, None),
]


def prepare(name):
    cu = importlib.import_module(name)
    ok(cu.cuInit(0))
    device = ok(cu.cuDeviceGet(0))
    context = ok(cu.cuDevicePrimaryCtxRetain(device))
    ok(cu.cuCtxSetCurrent(context))
    names = {name: getattr(cu, name) for name in dir(cu) if name.startswith("cu")}
    return names | {
        "device": device,
        "context": context,
        "attribute": cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        "stream": ok(cu.cuStreamCreate(1)),
        "kernel": ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(PTX)), b"store")),
        "memory": ok(cu.cuMemAlloc(64)),
        "buffer": bytearray(64),
        "arguments": ((int(ok(cu.cuMemAlloc(16))), 1, 2.0, 3), STORE_TYPES),
    }


def best(measures, rounds=ROUNDS):
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(column) for column in zip(*results, strict=True)]


def time_calls(statement, count, names):
    def measure():
        seconds = timeit.timeit(statement, number=count, globals=names)
        ok(names["cuCtxSynchronize"]())
        return seconds / count * 1e9

    return measure


def time_start(code):
    folder = Path(os.environ.get("CUSHIM_CUDA_LIBRARY", ".")).parent
    environment = os.environ | ({"LD_LIBRARY_PATH": str(folder)} if ON_SIMULATOR else {})
    script = f"import time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
    return (
        lambda: float(subprocess.check_output([sys.executable, "-c", script], env=environment))
        * 1e3
    )


def time_threads(count, names):
    """Nanoseconds a call, over all threads."""
    calls = 500_000

    def work(_):
        ok(names["cuCtxSetCurrent"](names["context"]))
        timer = timeit.Timer("get()", "get = cuCtxGetCurrent", globals=names)
        ready.wait()
        start = time.perf_counter()
        timer.timeit(calls)
        return start, time.perf_counter()

    def measure():
        starts, ends = zip(*together(count, work), strict=True)
        return (max(ends) - min(starts)) / (calls * count) * 1e9

    ready = threading.Barrier(count)
    return measure


def report(what, unit, ours, theirs, target=None):
    ratio = theirs / ours
    verdict = "" if not target else f"  target {target}x: {'met' if ratio >= target else 'MISSED'}"
    print(f"{what:32}{ours:10.1f}{theirs:15.1f} {unit:3}{ratio:7.1f}x{verdict}", flush=True)


def main():
    both = [prepare(name) for name in MODULES]
    version = importlib.import_module("cuda.bindings").__version__
    print(f"Python {sys.version.split()[0]}{sys.abiflags}, cuda-bindings {version}, ", end="")
    print("simulator" if ON_SIMULATOR else "GPU")
    print(f"{'':32}{'cushim':>10}{'cuda-bindings':>15}")
    for what, statement, count, target in CALLS:
        times = best([time_calls(statement, count, names) for names in both])
        report(what, "ns", *times, target if ON_SIMULATOR else None)

    empty = time_calls("empty()", 20_000, both[0] | {"empty": sys.is_finalizing})
    print(f"{'(a built-in that does nothing)':32}{best([empty])[0]:10.1f}{'':15} ns")

    report("import", "ms", *best([time_start(f"import {m}") for m in MODULES], 10), 5)
    first_call = [time_start(f"import {m} as cu; cu.cuDriverGetVersion()") for m in MODULES]
    report("import and first call", "ms", *best(first_call, 10))
    ours, theirs = (Path(sys.modules[name].__file__) for name in MODULES)
    size = sum(path.stat().st_size for path in ours.parent.rglob("*") if path.is_file())
    report("package, against one module", "MB", size / 1e6, theirs.stat().st_size / 1e6, 4)

    if "t" in sys.abiflags:
        for name, names in zip(MODULES, both, strict=True):
            one, two = best([time_threads(1, names), time_threads(2, names)], 10)
            print(f"{name}: two threads make {one / two:.2f}x the calls of one (target 1.7x)")


if __name__ == "__main__":
    main()
