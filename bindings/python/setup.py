"""Compiles the committed shims and tables, the runtime and native/ into one extension.

That takes only a C compiler: generated/ declares the libraries' types itself.
"""

import os
import re
import shutil
import subprocess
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
MODULES = {"cuda": "driver", "nvrtc": "nvrtc"}
FLAGS = ["-std=c11", "-O2", "-g0", "-fvisibility=hidden"]
FASTER_IF_SUPPORTED = ["-fno-plt", "-flto=auto", "-DCUSHIM_FLATTEN", "-mtls-dialect=gnu2"]


def version() -> str:
    header = (ROOT / "runtime/include/cushim.h").read_text()
    return ".".join(re.findall(r"#define CUSHIM_VERSION_[A-Z]+ (\d+)", header))


def borrowed_files() -> list[Path]:
    """What the build needs from outside this folder."""
    patterns = ["runtime/**/*.[ch]"]
    for name in MODULES:
        patterns += [f"generated/c/cushim_{name}.[ch]", f"generated/python/*{name}*"]
        patterns += [f"generated/c/cushim_{name}_types.h"]
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


class BuildExtension(build_ext):
    def supports(self, flag: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            command = [*self.compiler.linker_so, "-fPIC", flag, "-xc", "-", "-o", f"{folder}/a.so"]
            probe = b"_Thread_local int x; int f(void) { return x; }"
            return subprocess.run(command, input=probe, capture_output=True).returncode == 0

    def build_extension(self, ext: Extension) -> None:
        flags = FLAGS + [flag for flag in FASTER_IF_SUPPORTED if self.supports(flag)]
        folders = [HERE / "native", ROOT / "runtime/include", ROOT / "generated/c"]
        sources = [HERE / source for source in ext.sources]
        sources += [path for path in borrowed_files() if path.suffix == ".c"]

        def compile_one(source: Path) -> list[str]:
            objects: list[str] = self.compiler.compile(
                [str(source)],
                output_dir=self.build_temp,
                macros=[("CUSHIM_EMBED", None), ("CUSHIM_OWN_TYPES", None), ("_GNU_SOURCE", "1")],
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
    ext_modules=[Extension("cushim._native", native("*.c"), depends=native("*.h"))],
    cmdclass={"build_ext": BuildExtension, "build_py": BuildWithStubs, "sdist": SourcesWithVendor},
)
