"""cushim.replace_cuda_bindings(), each time in a fresh process."""

import importlib.util
import sys
from pathlib import Path

import pytest

import cushim.raising
from support import MODULES, run_script

needs_nvidias = pytest.mark.skipif(
    not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")),
    reason="needs cuda-bindings",
)

STANDS_IN = f"""
    import importlib, importlib.metadata, cushim
    cushim.replace_cuda_bindings()
    import cuda.bindings.driver
    from cuda.bindings.driver import *
    from cuda.bindings.utils import get_cuda_native_handle
    for name in {MODULES}:
        ours = importlib.import_module("cushim." + name)
        assert importlib.import_module("cuda.bindings." + name) is ours
        assert getattr(cuda.bindings, name) is ours
    assert importlib.metadata.version("cuda-bindings") == cuda.bindings.__version__
    assert importlib.metadata.version("cuda.bindings") == cuda.bindings.__version__

    cushim.replace_cuda_bindings()
    assert cuda.bindings.utils.get_cuda_native_handle is get_cuda_native_handle
    assert get_cuda_native_handle(CUstream(5)) == 5
    cuInit(0)
    with cuDevicePrimaryCtxRetain_owned(0)[1] as context:
        assert get_cuda_native_handle(context) == int(context.handle) != 0
    try:
        get_cuda_native_handle("text")
    except TypeError as error:
        print(error)
    """


@pytest.fixture
def alone(tmp_path):
    """Code that leaves a process no package but cushim, and what is put in tmp_path."""
    return f"""
        import sys, cushim
        assert cushim.__file__ == {cushim.__file__!r} and "cuda.bindings" not in sys.modules
        sys.modules.pop("cuda", None)
        home = {str(Path(cushim.__file__).parents[1])!r}
        sys.path[:] = [p for p in sys.path if "-packages" not in p and p != home]
        sys.path.append({str(tmp_path)!r})
        """


def write(path: Path, text: str):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_importing_cushim_replaces_nothing():
    run_script("""
        import sys, cushim.raising, cushim.driver
        assert not {"cuda.bindings", "cushim._stand_in"} & sys.modules.keys()
        """)


def test_without_nvidias_package(alone):
    check = """
        assert cuda.bindings.__version__ == f"{CUDA_VERSION // 1000}.{CUDA_VERSION // 10 % 100}.0"
        assert {each.name for each in importlib.metadata.distributions()} <= {"cushim"}
        try:
            import cuda.bindings.nvvm
        except ModuleNotFoundError as error:
            print(error.name)
        """
    printed = run_script(alone, STANDS_IN, check)
    assert printed.splitlines() == ["expected a handle, got str", "cuda.bindings.nvvm"]


def test_other_packages_under_cuda_stay(alone, tmp_path):
    write(tmp_path / "cuda/other/__init__.py", "from cuda.bindings import driver")
    run_script(alone, STANDS_IN, "import cuda.other; assert cuda.other.driver is cushim.driver")


@needs_nvidias
def test_the_rest_of_nvidias_package_works():
    check = """
        import sys
        from cuda.bindings import cydriver, nvjitlink, nvvm, utils
        assert nvjitlink.InputType.PTX and nvvm.Result.SUCCESS == 0
        assert utils.get_ptx_ver(".version 7.0") == "7.0"
        assert sys.modules["cuda.bindings.driver"] is cushim.driver
        """
    assert run_script(STANDS_IN, check).startswith("Unknown type")


@needs_nvidias
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nvrtc_is_the_library_that_nvidias_bindings_would_load():
    script = """
        from cuda.bindings import nvrtc
        nvrtc.nvrtcVersion()
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libnvrtc.so" in line})
        """
    if not cushim.raising.nvrtc.has_function("nvrtcVersion"):
        pytest.skip("needs NVRTC")
    ours = run_script(
        "import cushim; cushim.replace_cuda_bindings()", script, CUSHIM_NVRTC_LIBRARY=""
    )
    assert ours == run_script(script) != ""


@needs_nvidias
@pytest.mark.parametrize("name", MODULES)
def test_it_refuses_when_it_is_too_late_and_changes_nothing(name):
    printed = run_script(f"""
        import sys, cushim, cuda.bindings.{name}
        before = vars(cuda.bindings).copy(), vars(cuda.bindings.utils).copy()
        try:
            cushim.replace_cuda_bindings()
        except RuntimeError as error:
            print(error)
        assert before == (vars(cuda.bindings), vars(cuda.bindings.utils))
        assert sys.modules["cuda.bindings.{name}"] is cuda.bindings.{name} is not cushim.{name}
        """)
    assert "too late" in printed
    assert f"cuda.bindings.{name}" in printed


def test_another_major_version_is_warned_of(alone, tmp_path):
    write(tmp_path / "cuda/bindings/__init__.py", "__version__ = '12.9.1'")
    script = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            cushim.replace_cuda_bindings()
        print(caught[0].filename, caught[0].message)
        from cuda.bindings.utils import get_cuda_native_handle
        """
    assert run_script(alone, script).startswith("<string> cuda-bindings 12.9.1 is installed")


def test_a_broken_install_is_not_hidden(alone, tmp_path):
    write(tmp_path / "cuda/bindings/__init__.py", "import what_it_needs")
    script = """
        try:
            cushim.replace_cuda_bindings()
        except ModuleNotFoundError as error:
            print(error.name, "cuda.bindings.driver" in sys.modules)
        """
    assert run_script(alone, script) == "what_it_needs False"
