"""python -m cushim run, from the installed package."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="run is for Linux only")

OVERRUN = """
from cushim import driver as cu
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0)[1])
print(cu.cuMemsetD8(cu.cuMemAlloc(256)[1], 0, 4096)[0].name)
"""


def run(*words, env=None):
    command = [sys.executable, "-m", "cushim", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=env)


def test_a_fault_is_reported_once_and_fails_the_job():
    result = run("run", "--sim", "--error-exitcode", "9", sys.executable, "-c", OVERRUN)
    assert (result.returncode, result.stdout) == (9, "CUDA_ERROR_INVALID_VALUE\n")
    assert result.stderr.count("cushim: ") == 1
    assert "overruns" in result.stderr


def test_the_program_does_not_inherit_what_python_ignores():
    assert run("run", "--sim", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


@pytest.mark.parametrize("given", [None, "", "C", "C.UTF-8"])
def test_the_program_gets_the_callers_locale(given):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("LC_", "LANG", "PYTHONCOERCE"))}
    if given is not None:
        env["LC_CTYPE"] = given
    result = run("run", "--sim", "sh", "-c", "echo ${LC_CTYPE-None}", env=env)
    assert result.stdout == f"{given}\n"


def test_a_misspelt_function_gets_a_suggestion():
    result = run("run", "--fail", "cuMemAloc:1:2", "true")
    assert result.returncode == 2
    assert 'did you mean "cuMemAlloc"' in result.stderr


def test_run_is_the_only_command():
    result = run("generate")
    assert result.returncode == 2
    assert "python -m cushim run" in result.stderr
