"""What help() and the stubs say."""

import ast
import importlib.util
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cushim
from cushim import driver as cu
from cushim import raising
from support import MODULES


def test_the_version_is_the_runtimes():
    header = (Path(__file__).resolve().parents[3] / "runtime/include/cushim.h").read_text()
    assert cushim.__version__.split(".") == re.findall(r"#define CUSHIM_VERSION_\w+ (\d+)", header)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (cu.cuInit, "Returns (status,)."),
        (cu.cuMemGetInfo, "Returns (status, free, total).\n\n  free: int\n  total: int"),
        (raising.driver.cuInit, "Returns None."),
        (raising.driver.cuMemGetInfo, "Returns (free, total)."),
        (raising.driver.cuMemAlloc_owned, "Returns dptr.\n\n  dptr: Owned[CUdeviceptr]"),
        (raising.driver.cuMemHostRegister_owned, "Returns owned."),
        (raising.driver.cuStreamQuery, "False stands for CUDA_ERROR_NOT_READY."),
        (cu.cuGraphGetNodes, "nodes: list[CUgraphNode]"),
        (cu.cuPointerGetAttribute, "data: depends on attribute"),
        (cu.cuModuleGetFunction, "hfunc: CUfunction, which keeps an Owned hmod alive"),
        (cu.cuDeviceGetCount, "Does not block."),
        (cu.cuStreamQuery, "Does not wait for the GPU."),
        (cu.cuLaunchKernel, "does not wait for it"),
        (cu.cuMemcpyDtoH, "Blocks until"),
        (cu.cuMemcpyDtoHAsync, "pageable"),
        (cu.cuEventSynchronize, "Blocks until"),
        (cu.cuStreamCreate, "May block"),
        (cu.cuMemAlloc, "cuMemAlloc_owned"),
        (cu.cuMemAlloc_owned, "ends it with cuMemFree"),
        (cu.cuDevicePrimaryCtxRetain_owned, "ends it with cuDevicePrimaryCtxRelease"),
        (cu.cuLogsRegisterCallback_owned, "holds the callback, and unregisters it"),
    ],
)
def test_help_says_what_a_function_returns_waits_for_and_owns(function, said):
    assert said in function.__doc__


@pytest.mark.parametrize("name", MODULES)
def test_every_function_has_help(name):
    for module in importlib.import_module(f"cushim.{name}"), getattr(raising, name):
        for member in module.function_pointers():
            assert re.match(r"(?s)Returns .*([Bb]lock|wait)", getattr(module, member).__doc__)
        for member in module.__all__:
            if member.endswith("_owned"):
                assert "The Owned holds" in getattr(module, member).__doc__


def test_help_on_a_module_lists_its_functions():
    assert "nvrtcVersion()" in pydoc.render_doc(raising.nvrtc, renderer=pydoc.plaintext)


@pytest.mark.parametrize("name", MODULES)
def test_the_raising_stubs_match_the_module(name):
    module = getattr(raising, name)
    body = ast.parse(Path(module.__file__).with_suffix(".pyi").read_text()).body
    declared = {node.targets[0].id for node in body if isinstance(node, ast.Assign)}
    assert declared == {*module.__all__, *(other for other in dir(module) if other[0] != "_")}


TYPED = """
from typing import assert_type
from cushim import Owned, driver as plain
from cushim.raising import driver as cu, nvrtc, runtime

assert_type(plain.cuMemGetInfo(), tuple[cu.CUresult, int | None, int | None])
assert_type(plain.cuMemAlloc_owned(1)[1], Owned[cu.CUdeviceptr] | None)
assert_type(plain.cuMemHostRegister_owned(0, 1, 0)[1], Owned[int] | None)
assert_type(plain.cuGraphExecUpdate(0, 0)[1], cu.CUgraphExecUpdateResultInfo)
_, count = plain.cuDeviceGetCount()
range(count)  # type: ignore[arg-type]
if count is not None:
    range(count)

assert_type(cu.cuInit(Flags=0), None)
assert_type(cu.cuStreamQuery(0), bool)
assert_type(cu.cuMemGetInfo(), tuple[int, int])
assert_type(cu.cuMemAlloc_owned(1), Owned[plain.CUdeviceptr])
assert_type(cu.cuGraphExecUpdate(0, 0), cu.CUgraphExecUpdateResultInfo)
assert_type(cu.cuStreamGetCaptureInfo(0)[3], list[cu.CUgraphNode])
assert_type(cu.cuLogsDumpToFile(None, "log", 0), cu.CUlogIterator | None)
assert_type(nvrtc.nvrtcGetErrorString(nvrtc.nvrtcResult.NVRTC_SUCCESS), bytes)
assert_type(runtime.cudaEventQuery(0), bool)
assert_type(runtime.getLocalRuntimeVersion(), int)
assert_type(runtime.make_cudaPos(1, 2, 3), runtime.cudaPos)
cu.cuStreamQuery(cu.CUevent())  # type: ignore[arg-type]
cu.cuInit(flags=0)  # type: ignore[call-arg]
cu.cuNothing()  # type: ignore[attr-defined]
"""


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="needs mypy")
def test_the_stubs_give_none_where_it_can_be(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--strict", "--no-silence-site-packages", "typed.py"]
    command.append(f"--cache-dir={tmp_path.parent}/mypy")  # which another test shares
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "(checked 1 source file)" in report or report.startswith("Success"), report
    assert not re.findall(r"(?m)^(?:typed|.*cushim[/\\][\w/\\]+)\.pyi?:.*error.*", report)
