"""Importing, first use and the inspection of functions."""

import ast
import inspect
import sysconfig
from pathlib import Path

import pytest

from cushim import driver as cu
from cushim import nvrtc
from support import WITH_CONTEXT, run_script


def test_imports_and_explains_itself_without_a_driver():
    run_script(
        """
        import cushim
        from cushim import driver as cu
        (status,) = cu.cuInit(0)
        assert status is cu.CUresult.CUDA_ERROR_SHARED_OBJECT_INIT_FAILED
        assert "/no/such/libcuda" in cushim.last_error()
        assert cu.cuGetErrorName(status) == (0, b"CUDA_ERROR_SHARED_OBJECT_INIT_FAILED")
        assert cu.cuDeviceGetCount() == (status, None)
        assert not cu.has_function("cuInit")
        try:
            cu.load_library("/no/other/libcuda")
        except cushim.Error as error:
            assert "/no/other/libcuda" in str(error)
        else:
            raise AssertionError
        """,
        CUSHIM_CUDA_LIBRARY="/no/such/libcuda",
    )


def test_import_loads_no_library():
    run_script("""
        import ctypes, sys
        import cushim.driver, cushim.nvrtc
        if sys.platform == "win32":
            names = "nvcuda.dll", "nvrtc64_130_0.dll"
            assert not any(map(ctypes.windll.kernel32.GetModuleHandleW, names))
        else:
            maps = open("/proc/self/maps").read()
            assert "libcuda" not in maps and "libnvrtc" not in maps
        """)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has a GIL")
def test_the_gil_stays_off():
    assert run_script(WITH_CONTEXT, "import cushim.nvrtc; print(sys._is_gil_enabled())") == "False"


def test_every_function_is_bound():
    assert cu.unbound_functions() == nvrtc.unbound_functions() == {}
    assert len(cu.function_pointers().keys() - {"cuGraphInstantiateWithFlags"}) == 523  # an alias
    assert len(nvrtc.function_pointers()) == 29


def test_threads_that_race_to_first_use_get_the_same_objects():
    run_script("""
        import sys
        from cushim import driver as cu
        from support import ok, together
        sys.setswitchinterval(1e-5)

        def first_use(index):
            pointers = cu.function_pointers() if index % 2 else None
            status, version = cu.cuDriverGetVersion()
            made = [getattr(cu, name) for name in cu.__all__ if not name.startswith("CU_")]
            nested = type(cu.CUmemAllocationProp().allocFlags)
            return [status, nested, *made], version, pointers or cu.function_pointers()

        results = together(8, first_use)
        objects, version, pointers = results[0]
        assert pointers["cuInit"] and version >= 12000
        for other in results:
            assert all(a is b for a, b in zip(objects, other[0], strict=True))
            assert other[1:] == (version, pointers)
        """)


def test_a_thread_that_loses_the_race_to_make_an_enum_uses_the_winners():
    run_script("""
        import enum
        from cushim import driver as cu
        from support import elsewhere

        def overtaken(*arguments, **keywords):
            global winner
            enum.IntEnum = real
            winner = elsewhere(lambda: cu.cuDriverGetVersion()[0])
            return real(*arguments, **keywords)

        real, enum.IntEnum = enum.IntEnum, overtaken
        assert cu.CUresult.CUDA_SUCCESS is winner is cu.cuDriverGetVersion()[0]
        """)


def test_a_function_that_the_driver_lacks_fails_alone(sim):
    run_script(
        WITH_CONTEXT,
        """
        assert cu.cuMemGetInfo()[0] is cu.CUresult.CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND
        assert "cuMemGetInfo" in cushim.last_error()
        assert not cu.has_function("cuMemGetInfo") and cu.has_function("cuMemAlloc")
        assert cu.function_pointers()["cuMemGetInfo"] == 0
        """,
        CUSHIM_SIM_HIDE="cuMemGetInfo",
    )


@pytest.mark.parametrize(("switch", "suffix"), [("1", "_ptsz"), ("0", "")])
def test_the_switch_picks_the_default_stream(sim, switch, suffix):
    run_script(
        WITH_CONTEXT,
        f"""
        ok(cu.cuStreamSynchronize(0))
        ok(cu.cuLaunchHostFunc(0, id, None))
        memory = ok(cu.cuMemAllocAsync_owned(8, 0))
        for name in "cuStreamSynchronize", "cuLaunchHostFunc", "cuMemAllocAsync":
            assert Simulator().calls("=" + name + "{suffix}") == Simulator().calls(name) == 1
        """,
        CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=switch,
    )


def test_functions_describe_themselves():
    assert str(inspect.signature(cu.cuGraphGetNodes)) == "(hGraph, numNodes=0)"
    assert str(inspect.signature(cu.cuLaunchHostFunc)) == "(hStream, fn, userData, *, queued=False)"
    assert cu.CUstream.__module__ == cu.CUresult.__module__ == cu.cuInit.__module__ == cu.__name__
    with pytest.raises(AttributeError, match="has no attribute 'cuNothing'"):
        _ = cu.cuNothing


@pytest.mark.parametrize("module", [cu, nvrtc])
def test_the_stubs_match_the_module(module):
    declared = set()
    for node in ast.parse(Path(module.__file__).with_suffix(".pyi").read_text()).body:
        if isinstance(node, ast.FunctionDef) and node.name in module.__all__:
            names = [argument.arg for argument in node.args.args + node.args.kwonlyargs]
            assert names == list(inspect.signature(getattr(module, node.name)).parameters)
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            declared.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            declared.add((node.target if isinstance(node, ast.AnnAssign) else node.targets[0]).id)
    public = {name for name in dir(module) if not name.startswith("_")}
    assert {name for name in declared if not name.startswith("_")} == public
