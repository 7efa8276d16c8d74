"""Compiles the committed shims and tables, the runtime and native/ into one extension.

That takes a C compiler, and the cuda.h and nvrtc.h that generated/ was made for. Headers that no
installed toolkit has come from NVIDIA's wheels, as build requirements.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
# A source distribution carries its own copy of what lies outside this folder.
ROOT = HERE / "vendor" if (HERE / "vendor").is_dir() else HERE.parents[1]
CUDA_MAJOR, CUDA_MINOR = 13, 0
MODULES = {"cuda": "driver", "nvrtc": "nvrtc"}
HEADER_WHEELS = {"cuda.h": "nvidia-cuda-runtime", "nvrtc.h": "nvidia-cuda-nvrtc"}
FLAGS = ["-std=c11", "-O2", "-g0", "-fvisibility=hidden"]
FASTER_IF_SUPPORTED = ["-fno-plt", "-flto=auto", "-mtls-dialect=gnu2"]


def version() -> str:
    header = (ROOT / "runtime/include/cushim.h").read_text()
    return ".".join(re.findall(r"#define CUSHIM_VERSION_[A-Z]+ (\d+)", header))


def toolkit_folders() -> list[Path]:
    """CUDA_PATH or CUDA_HOME, if set, is the only toolkit that is tried."""
    chosen = os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc")
    roots = [Path(chosen)] if chosen else [Path("/usr/local/cuda"), Path(sys.prefix)]
    if nvcc and not chosen:
        roots.insert(0, Path(nvcc).resolve().parents[1])
    return [f for root in roots for f in (root / "include", *root.glob("targets/*/include"))]


def has_fitting_cuda_header(folder: Path) -> bool:
    header = folder / "cuda.h"
    line = f"#define CUDA_VERSION {CUDA_MAJOR * 1000 + CUDA_MINOR * 10}"
    return header.is_file() and line in header.read_text(errors="replace")


def find_header(name: str) -> Path | None:
    """nvrtc.h has no version of its own, so the cuda.h beside it vouches for it."""
    wheels = [Path(entry, f"nvidia/cu{CUDA_MAJOR}/include") for entry in sys.path]
    for folder in toolkit_folders() + wheels:
        if (folder / name).is_file() and has_fitting_cuda_header(folder):
            return folder
    return None


def header_requirements() -> list[str]:
    if all(find_header(name) for name in HEADER_WHEELS):
        return []
    return [f"{wheel}=={CUDA_MAJOR}.{CUDA_MINOR}.*" for wheel in HEADER_WHEELS.values()]


def borrowed_files() -> list[Path]:
    """What the build needs from outside this folder."""
    patterns = ["runtime/**/*.[ch]"]
    for name in MODULES:
        patterns += [f"generated/c/cushim_{name}.[ch]", f"generated/python/*{name}*"]
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


class BuildExtension(build_ext):
    def supports(self, flag: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            command = [*self.compiler.linker_so, "-fPIC", flag, "-xc", "-", "-o", f"{folder}/a.so"]
            probe = b"_Thread_local int x; int f(void) { return x; }"
            return subprocess.run(command, input=probe, capture_output=True).returncode == 0

    def build_extension(self, ext: Extension) -> None:
        toolkit = find_header("nvrtc.h")
        if not toolkit:
            raise SystemExit(
                f"error: found no cuda.h and nvrtc.h of CUDA {CUDA_MAJOR}.{CUDA_MINOR}. Set "
                f"CUDA_PATH to that toolkit, or: pip install {' '.join(header_requirements())}"
            )
        flags = FLAGS + [flag for flag in FASTER_IF_SUPPORTED if self.supports(flag)]
        folders = [HERE / "native", ROOT / "runtime/include", ROOT / "generated/c", toolkit]
        sources = [HERE / source for source in ext.sources]
        sources += [path for path in borrowed_files() if path.suffix == ".c"]

        def compile_one(source: Path) -> list[str]:
            objects: list[str] = self.compiler.compile(
                [str(source)],
                output_dir=self.build_temp,
                macros=[("CUSHIM_EMBED", None), ("_GNU_SOURCE", "1")],
                include_dirs=[str(folder) for folder in folders],
                extra_postargs=flags,
            )
            return objects

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = [name for names in pool.map(compile_one, sources) for name in names]
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(ext.name),
            libraries=["dl"],
            extra_postargs=[*flags, "-pthread", "-s", "-Wl,-z,nodelete"],
        )


class BuildWithStubs(build_py):
    def run(self) -> None:
        super().run()
        package = Path(self.build_lib, "cushim")
        package.mkdir(parents=True, exist_ok=True)
        for name, module in MODULES.items():
            shutil.copyfile(ROOT / f"generated/python/{name}.pyi", package / f"{module}.pyi")


class SourcesWithVendor(sdist):
    def make_release_tree(self, base_dir: str | os.PathLike[str], files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        for path in borrowed_files():
            copy = Path(base_dir, "vendor", path.relative_to(ROOT))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def native(pattern: str) -> list[str]:
    return sorted(str(path.relative_to(HERE)) for path in HERE.glob(f"native/**/{pattern}"))


setup(
    version=version(),
    setup_requires=header_requirements(),
    ext_modules=[Extension("cushim._native", native("*.c"), depends=native("*.h"))],
    cmdclass={"build_ext": BuildExtension, "build_py": BuildWithStubs, "sdist": SourcesWithVendor},
)
