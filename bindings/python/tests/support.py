"""What the tests and benchmarks share. The driver is the one that CUSHIM_CUDA_LIBRARY names."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODULES = ("driver", "runtime", "nvrtc")
ON_WINDOWS = sys.platform == "win32"
PATIENCE = 30  # seconds; only a failing test waits this long

# store(out, a, b, c) writes its last three arguments to out[0:4], out[4:8] and out[8:16].
PTX = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry store(.param .u64 out, .param .u32 a, .param .f32 b, .param .u64 c)
{
    .reg .b32 %r<2>;
    .reg .b64 %rd<2>;
    ld.param.u64 %rd0, [out];
    ld.param.b32 %r0, [a];
    ld.param.b32 %r1, [b];
    ld.param.u64 %rd1, [c];
    st.b32 [%rd0], %r0;
    st.b32 [%rd0+4], %r1;
    st.b64 [%rd0+8], %rd1;
    ret;
}
"""
STORE_TYPES = (ctypes.c_void_p, ctypes.c_int, ctypes.c_float, ctypes.c_uint64)

# Those under "never_block" in the specs.
GETTERS = [
    "cuGetErrorName(success)",
    "cuGetErrorString(success)",
    "cuDriverGetVersion()",
    "cuDeviceGet(0)",
    "cuDeviceGetCount()",
    "cuDeviceGetAttribute(attribute, device)",
    "cuCtxGetCurrent()",
    "cuCtxGetDevice()",
    "cuCtxGetId(context)",
    "cuStreamGetFlags(stream)",
    "cuStreamGetId(stream)",
    "cuStreamGetPriority(stream)",
]
RUNTIME_GETTERS = [
    "cudaGetErrorName(runtime_success)",
    "cudaGetErrorString(runtime_success)",
    "cudaDriverGetVersion()",
    "cudaRuntimeGetVersion()",
    "cudaGetLastError()",
    "cudaPeekAtLastError()",
    "cudaGetDevice()",
    "cudaGetDeviceCount()",
    "cudaDeviceGetAttribute(runtime_attribute, 0)",
]

# Loaded first, so that other bindings find the same library under its soname.
library = ctypes.CDLL(
    os.getenv("CUSHIM_CUDA_LIBRARY", "nvcuda.dll" if ON_WINDOWS else "libcuda.so.1")
)
ON_SIMULATOR = hasattr(library, "cushim_sim_table")
if ON_SIMULATOR:
    # NVIDIA's runtime does not run on the simulator. The package has one that does.
    for path in Path(importlib.util.find_spec("cushim").origin).parent.glob("_run/sim/cudart/*"):
        os.environ.setdefault("CUSHIM_CUDART_LIBRARY", str(path))


def ok(result):
    """The outputs of a call that must succeed: nothing, the only one, or a tuple."""
    status, *outputs = result
    assert status == 0, repr(status)
    return tuple(outputs) if len(outputs) > 1 else next(iter(outputs), None)


def together(count, work):
    """Runs work(i) on `count` threads that start at once, and returns the results."""
    barrier = threading.Barrier(count)

    def start(index):
        barrier.wait(PATIENCE)
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(start, range(count)))


def elsewhere(work):
    return together(1, lambda _: work())[0]


def on_c_thread(function, argument=None):
    """Calls a C function as the whole life of a thread that Python does not know."""
    start, argument = ctypes.cast(function, ctypes.c_void_p), ctypes.c_void_p(argument)
    if ON_WINDOWS:
        import _winapi

        thread = ctypes.windll.kernel32.CreateThread(None, None, start, argument, 0, None)
        assert _winapi.WaitForSingleObject(thread, PATIENCE * 1000) == 0
        _winapi.CloseHandle(thread)
    else:
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        assert libc.pthread_create(ctypes.byref(thread), None, start, argument) == 0
        assert libc.pthread_join(thread, None) == 0


def eventually(condition):
    """Waits for what a driver thread does in its own time, such as dropping a graph's callback."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def garbage(*objects):
    """Leaves the objects to the cyclic collector."""
    cycle = [*objects]
    cycle.append(cycle)


def run_script(*parts, **environment):
    """Runs Python code in a fresh process, which must exit cleanly, and returns what it printed."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", "\n".join(map(textwrap.dedent, parts))],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()


WITH_CONTEXT = """
import ctypes, os, sys, threading
import cushim
from cushim import driver as cu
from support import *
ok(cu.cuInit(0))
context = ok(cu.cuDevicePrimaryCtxRetain(0))
ok(cu.cuCtxSetCurrent(context))
"""


class Launch(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 128),
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("shared_bytes", ctypes.c_uint32),
        ("parameter_bytes", ctypes.c_uint32),
        ("stream", ctypes.c_uint64),
        ("context", ctypes.c_uint64),
        ("parameters", ctypes.c_ubyte * 256),
    )


class Simulator:
    """The controls of cushim_sim.h."""

    DEVICE_MEMORY, REGISTERED_MEMORY = 0, 3

    def calls(self, function=None):
        library.cushim_sim_calls.restype = ctypes.c_int64
        return library.cushim_sim_calls(function and function.encode())

    def fail(self, function, status, nth=1):
        name = function and function.encode()
        assert library.cushim_sim_fail(name, ctypes.c_uint64(nth), status) == 0

    def hold(self, function, after=False, nth=1):
        return library.cushim_sim_hold(function.encode(), ctypes.c_uint64(nth), after)

    def wait_held(self, hold):
        assert library.cushim_sim_wait_held(hold, PATIENCE * 1000) == 1

    def resume(self, hold):
        library.cushim_sim_resume(hold)

    def log(self, message):
        return library.cushim_sim_raise_log(1, message)

    def notify(self, over_budget):
        return library.cushim_sim_raise_notification(0, ctypes.c_uint64(over_budget))

    def is_live(self, kind, handle):
        library.cushim_sim_serial.restype = ctypes.c_uint64
        return library.cushim_sim_serial(kind, ctypes.c_uint64(int(handle))) != 0

    def last_launch(self):
        launch = Launch()
        index = ctypes.c_uint64(library.cushim_sim_launch_count() - 1)
        assert library.cushim_sim_get_launch(index, ctypes.byref(launch)) == 0
        return launch


def stored(cu, out):
    """The 16 bytes that the latest launch of `store` wrote, or on the simulator would have."""
    ok(cu.cuCtxSynchronize())
    if ON_SIMULATOR:
        parameters = bytes(Simulator().last_launch().parameters)
        assert int.from_bytes(parameters[:8], "little") == int(out)
        return parameters[8:24]
    result = bytearray(16)
    ok(cu.cuMemcpyDtoH(result, out, 16))
    ok(cu.cuMemsetD8(out, 0, 16))
    return bytes(result)


class Token:
    """User data whose lifetime a test watches through a weak reference."""
