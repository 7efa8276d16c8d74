"""What help() and the stubs say."""

import ast
import importlib
import pydoc
import re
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
