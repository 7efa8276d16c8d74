"""Times cushim beside cuda-bindings, on the driver that CUSHIM_CUDA_LIBRARY names.

A call's figure is the CPU time of its thread in the best of many short rounds, loop included. The
two bindings and an empty built-in take turns within a round. Arguments choose among the sections:
getters, calls, start, size and threads.
"""

import contextlib
import importlib
import os
import subprocess
import sys
import threading
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import GETTERS, ON_SIMULATOR, PTX, RUNTIME_GETTERS, STORE_TYPES, ok, together

PACKAGES = "cushim", "cuda.bindings"
MODULES = "driver", "runtime", "nvrtc"
ROUNDS = 40
GETTER_TARGET, GETTER_SLACK_NS = 3, 5
LAUNCH = "cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, {}, 0)"
COPY = "cuMemcpyHtoDAsync(memory, buffer, 64, stream)"
# What is timed, how many calls a round, and the target on the simulator.
CALLS = [
    ("cuMemAlloc + cuMemFree", "cuMemFree(cuMemAlloc(256)[1])", 2_000, 2),
    ("cuLaunchKernel, 4 checked arguments", LAUNCH.format("arguments"), 500, 3),
    ("cuCtxGetFlags, which detaches", "cuCtxGetFlags()", 5_000, None),
    ("cuMemcpyHtoDAsync, a buffer", COPY, 500, None),
    ("the same, and a synchronize", f"{COPY}; cuStreamSynchronize(stream)", 500, None),
]


def prepare(package):
    cu = importlib.import_module(f"{package}.driver")
    cudart = importlib.import_module(f"{package}.runtime")
    ok(cu.cuInit(0))
    device = ok(cu.cuDeviceGet(0))
    context = ok(cu.cuDevicePrimaryCtxRetain(device))
    ok(cu.cuCtxSetCurrent(context))
    names = {n: getattr(m, n) for m in (cu, cudart) for n in dir(m) if n.startswith("cu")}
    return names | {
        "device": device,
        "context": context,
        "success": cu.CUresult.CUDA_SUCCESS,
        "attribute": cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        "runtime_success": cudart.cudaError_t.cudaSuccess,
        "runtime_attribute": cudart.cudaDeviceAttr.cudaDevAttrWarpSize,
        "stream": ok(cu.cuStreamCreate(1)),
        "kernel": ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(PTX)), b"store")),
        "memory": ok(cu.cuMemAlloc(64)),
        "buffer": bytearray(64),
        "arguments": ((int(ok(cu.cuMemAlloc(16))), 1, 2.0, 3), STORE_TYPES),
        "empty": sys.is_finalizing,
    }


def best(measures, rounds=ROUNDS):
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(column) for column in zip(*results, strict=True)]


def time_calls(statement, count, names):
    # Windows counts a thread's time in ticks that are longer than a round.
    clock = time.perf_counter if os.name == "nt" else time.thread_time
    timer = timeit.Timer(statement, timer=clock, globals=names)

    def measure():
        seconds = timer.timeit(count)
        ok(names["cuCtxSynchronize"]())
        return seconds / count * 1e9

    return measure


def report(what, unit, ours, theirs, target=None, is_met=False, more=""):
    is_met = is_met or (theirs is not None and theirs >= ours * (target or 0))
    against = f"{theirs:15.1f} {unit:3}{theirs / ours:6.2f}x" if theirs else f"{'-':>15} {unit:10}"
    verdict = f"  target {target}x: {'met' if is_met else 'MISSED'}" if target else ""
    if target and theirs is None and not is_met:
        verdict = "  nothing to compare with"
    print(f"{what:38}{ours:8.1f}{against}{more}{verdict}", flush=True)


def succeeds(statement, names):
    """NVIDIA's cudart needs private interfaces of the driver, which the simulator lacks."""
    try:
        return eval(statement, names)[0] == 0
    except RuntimeError:
        return False


@contextlib.contextmanager
def host_node():
    cu = importlib.import_module("cushim.driver")
    with ok(cu.cuGraphCreate_owned(0)) as graph:
        ok(cu.cuGraphAddHostNode(graph, [], 0, cu.CUDA_HOST_NODE_PARAMS(fn=id)))
        yield


def log_callback():
    return ok(importlib.import_module("cushim.driver").cuLogsRegisterCallback_owned(print, None))[1]


def bench_getters(ours, theirs):
    getters = GETTERS + RUNTIME_GETTERS
    has_runtime = succeeds("cudaGetDeviceCount()", theirs)
    for title, situation in (
        ("no callback", contextlib.nullcontext),
        ("a Python log callback registered", log_callback),
        ("a Python host function in a graph", host_node),
    ):
        print(f"Getters, with {title}. One also meets its target within 5 ns of an empty built-in.")
        with situation():
            for getter in getters:
                assert succeeds(getter, ours), getter
                sides = [(getter, ours), ("empty()", ours)]
                if getter in GETTERS or has_runtime:
                    sides.append((getter, theirs))
                own, empty, *other = best([time_calls(s, 5_000, names) for s, names in sides])
                report(
                    f"  {getter.partition('(')[0]}",
                    "ns",
                    own,
                    next(iter(other), None),
                    GETTER_TARGET if ON_SIMULATOR else None,
                    is_met=own <= empty + GETTER_SLACK_NS,
                    more=f"  empty {own - empty:+5.1f}",
                )


def bench_calls(ours, theirs):
    try:
        eval(LAUNCH.format("(arguments[0][:3], arguments[1][:3])"), ours)
    except ValueError:
        pass
    else:
        sys.exit("error: the launch's arguments are not being checked")
    for what, statement, count, target in CALLS:
        times = best([time_calls(statement, count, names) for names in (ours, theirs)])
        report(what, "ns", *times, target if ON_SIMULATOR else None)


def run_fresh(script):
    folder = Path(os.environ.get("CUSHIM_CUDA_LIBRARY", ".")).parent
    environment = os.environ | ({"LD_LIBRARY_PATH": str(folder)} if ON_SIMULATOR else {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


def time_start(code):
    script = f"from time import process_time as now; start = now(); {code}; print(now() - start)"
    return lambda: float(run_fresh(script)) * 1e3


def bench_start(*_):
    for what, code, target in (
        ("import driver", "from {} import driver", 20),
        ("import all three modules", f"from {{}} import {', '.join(MODULES)}", 20),
        ("import and first call", "from {} import driver; driver.cuDriverGetVersion()", None),
    ):
        report(what, "ms", *best([time_start(code.format(p)) for p in PACKAGES], 8), target)


def bench_size(*_):
    """All that cushim installs, against the binaries that NVIDIA's three modules load, and their
    declarations."""
    ours = list(Path(importlib.import_module("cushim").__file__).parent.rglob("*"))
    theirs = run_fresh(
        f"import sys; from cuda.bindings import {', '.join(MODULES)}\n"
        "for name, module in sys.modules.items():\n"
        "    if name.startswith('cuda.bindings.'):\n"
        "        print(getattr(module, '__file__', ''))"
    )
    binaries = [p for p in map(Path, theirs.splitlines()) if p.suffix in (".so", ".pyd")]
    declarations = [p.with_name(p.name.partition(".")[0] + ".pxd") for p in binaries]

    def size(paths):
        return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6

    baseline = size(binaries + declarations)
    report("installed size", "MB", size(ours), baseline, 4)
    bindings = [path for path in ours if "_run" not in path.parts]
    report("without cushim run and the simulator", "MB", size(bindings), baseline)


def time_threads(count, names):
    """Nanoseconds a call by the clock, over all threads."""
    calls = 500_000
    cores = sorted(os.sched_getaffinity(0))

    def work(index):
        # A round is over before the scheduler would spread the threads.
        os.sched_setaffinity(0, {cores[index % len(cores)]})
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


def bench_threads(*both):
    if "t" not in getattr(sys, "abiflags", ""):
        return
    for package, names in zip(PACKAGES, both, strict=True):
        one, two = best([time_threads(1, names), time_threads(2, names)], 10)
        print(f"{package}: two threads make {one / two:.2f}x the calls of one (target 1.7x)")


SECTIONS = {
    "getters": bench_getters,
    "calls": bench_calls,
    "start": bench_start,
    "size": bench_size,
    "threads": bench_threads,
}


def main():
    chosen = sys.argv[1:] or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        sys.exit(f"error: no section is called {unknown.pop()}; try: {' '.join(SECTIONS)}")
    both = [prepare(package) for package in PACKAGES]
    version = importlib.import_module("cuda.bindings").__version__
    python = sys.version.split()[0] + getattr(sys, "abiflags", "")
    print(f"Python {python}, cuda-bindings {version}, {'simulator' if ON_SIMULATOR else 'GPU'}")
    print(f"{'':38}{'cushim':>8}{'cuda-bindings':>15}")
    for name in chosen:
        SECTIONS[name](*both)


if __name__ == "__main__":
    main()
