"""Users of cuda.bindings do as well with the replacement as without: see consumers/compare.py."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import pytest


def version(name):
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        pytest.skip(f"needs {name}")


@pytest.mark.parametrize("suite", ["core", "numba"])
def test_the_replacement_makes_no_test_worse(gpu, tmp_path, suite):
    version("cuda-bindings")
    if suite == "numba":
        version("numba-cuda")
        version("filecheck")
    elif not version("cuda-core").startswith("0.3."):
        pytest.skip("needs cuda-core 0.3")
    command = [sys.executable, Path(__file__).with_name("consumers") / "compare.py", suite]
    assert subprocess.run([*command, "--logs", tmp_path]).returncode == 0
