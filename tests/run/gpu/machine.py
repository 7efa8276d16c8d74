"""What the tests and the benchmark need to know of the machine."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The command with its first options, such as "build/run/cushim-run --sim".
RUN = shlex.split(os.environ.get("CUSHIM_TEST_RUN", "cushim run"))
ON_SIMULATOR = "--sim" in RUN


@cache
def has_gpu():
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"
    return (
        subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode
        == 0
    )


def tool(name):
    folder = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which(name) or shutil.which(name, path=folder)


def what_is_missing(*modules):
    """Why a program with kernels and these imports cannot run here, or None."""
    if ON_SIMULATOR:
        return "the simulator runs no kernels, and no CUDA runtime"
    if not has_gpu():
        return "there is no GPU"
    absent = [module for module in modules if not importlib.util.find_spec(module)]
    return f"{absent[0]} is not installed" if absent else None
