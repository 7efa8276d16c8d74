"""Compiles the committed shims and tables, the runtime and native/ into one extension, and
beside it `cushim run` and the simulator.

That takes only a C compiler: generated/ declares the libraries' types itself.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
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
DRIVER_SHIMS = "generated/c/cushim_cuda.c"
FLAGS = ["-std=c11", "-O2", "-g0", "-fvisibility=hidden"]
FASTER_IF_SUPPORTED = ["-fno-plt", "-flto=auto", "-DCUSHIM_FLATTEN", "-mtls-dialect=gnu2"]


def version() -> str:
    header = (ROOT / "runtime/include/cushim.h").read_text()
    return ".".join(re.findall(r"#define CUSHIM_VERSION_[A-Z]+ (\d+)", header))


def files(*patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def borrowed_files() -> list[Path]:
    """What the build needs from outside this folder."""
    patterns = ["runtime/**/*.[ch]", "simulator/**/*.[ch]", "run/**/*.[ch]", "run/*/*.map"]
    patterns += ["generator/support/suggestion.[ch]", "generated/run/*", "generated/sim/*"]
    for name in MODULES:
        patterns += [f"generated/c/cushim_{name}.[ch]", f"generated/python/*{name}*"]
        patterns += [f"generated/c/cushim_{name}_types.h"]
    return files(*patterns)


class BuildExtension(build_ext):
    def supports(self, flag: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            command = [*self.compiler.linker_so, "-fPIC", flag, "-xc", "-", "-o", f"{folder}/a.so"]
            probe = b"_Thread_local int x; int f(void) { return x; }"
            return subprocess.run(command, input=probe, capture_output=True).returncode == 0

    def compile(
        self, part: str, sources: list[Path], folders: list[Path], flags: list[str]
    ) -> list[str]:
        def compile_one(source: Path) -> list[str]:
            objects: list[str] = self.compiler.compile(
                [str(source)],
                output_dir=f"{self.build_temp}/{part}",
                macros=[("CUSHIM_EMBED", None), ("CUSHIM_OWN_TYPES", None), ("_GNU_SOURCE", "1")],
                include_dirs=[str(folder) for folder in folders],
                extra_postargs=flags,
            )
            return objects

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return [name for names in pool.map(compile_one, sources) for name in names]

    def link(self, objects: list[str], output: Path, flags: list[str]) -> None:
        self.compiler.link_shared_object(
            objects,
            str(output),
            libraries=["dl"],
            extra_postargs=[*flags, "-pthread", "-s", "-Wl,-z,nodelete"],
        )

    def build_extension(self, ext: Extension) -> None:
        flags = FLAGS + [flag for flag in FASTER_IF_SUPPORTED if self.supports(flag)]
        folders = [HERE / "native", ROOT / "runtime/include", ROOT / "generated/c"]
        output = Path(self.get_ext_fullpath(ext.name))
        # The forwarder of `cushim run` shares these, so they are not left to the linker to compile.
        shared = self.compile("shims", files(DRIVER_SHIMS), folders, [*flags, "-fno-lto"])
        sources = [HERE / source for source in ext.sources]
        sources += files("runtime/**/*.c", "generated/python/*.c")
        sources += [ROOT / f"generated/c/cushim_{name}.c" for name in MODULES if name != "cuda"]
        self.link(shared + self.compile("module", sources, folders, flags), output, flags)
        if sys.platform == "linux":
            self.build_run(output.with_name("_run"), shared, [*flags, "-fno-lto"])
            self.build_simulator(output.with_name("_run") / "sim")

    def build_run(self, folder: Path, shims: list[str], flags: list[str]) -> None:
        """As run/CMakeLists.txt does."""
        folders = files("run", "runtime", "runtime/include", "generated/c", "generator")

        def objects(*patterns: str, more: Sequence[str] = ()) -> list[str]:
            return self.compile("run", files(*patterns), folders, [*flags, *more])

        tables = objects("run/tables.c", "generated/run/*_tables.c")
        command = objects(
            "run/command/*.c", "generator/support/suggestion.c", more=['-DRUN_LIBRARIES="."']
        )
        self.compiler.link_executable(
            command + tables, "cushim-run", str(folder), libraries=["dl"], extra_postargs=["-s"]
        )
        placeholder = folder / "run/libcushim_driver.so"
        self.link(objects("run/placeholder.c"), placeholder, [f"-Wl,-soname,{placeholder.name}"])
        forwarder = objects("run/forwarder/*.c", "runtime/**/*.c")
        forwarder += objects("generated/run/*_run.c", more=["-O1", "-foptimize-sibling-calls"])
        options = ["-soname=libcuda.so.1", "-Bsymbolic", "--hash-style=both", "--no-as-needed"]
        options += ["--enable-new-dtags", "-rpath=$ORIGIN"]
        options += [f"--version-script={ROOT}/run/forwarder/exports.map", str(placeholder)]
        words = [word for option in options for word in ("-Xlinker", option)]
        self.link(forwarder + shims + tables, folder / "run/libcuda.so.1", words)

    def build_simulator(self, folder: Path) -> None:
        header = Path(self.build_temp, "types/cuda.h")
        header.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / "generated/c/cushim_cuda_types.h", header)
        sources = files("simulator/**/*.c", "generated/sim/*.c")
        sources.remove(ROOT / "simulator/platform/windows.c")
        folders = [header.parent, *files("simulator", "simulator/include", "generated/sim")]
        objects = self.compile("sim", sources, folders, [*FLAGS, "-O0", "-U_FORTIFY_SOURCE"])
        self.link(objects, folder / "libcuda.so.1", ["-Wl,-soname,libcuda.so.1"])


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
