"""Compiles the committed shims and tables, the runtime and native/ into one extension, and on
Linux puts `cushim run` and the simulator beside it.

That takes only a C compiler: generated/ declares the libraries' types itself. Besides CC, CFLAGS
and LDFLAGS, it reads:

CUSHIM_BUILD_CACHE      a folder in which builds share what they compile
CUSHIM_WINDOWS_PYTHON   the folder of a Windows Python, for which to build with mingw-w64
"""

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist
from setuptools.errors import PlatformError

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE))

from toolchain import Made, Toolchain, Word, find_compiler  # noqa: E402

# A source distribution carries its own copy of what lies outside this folder.
ROOT = HERE / "vendor" if (HERE / "vendor").is_dir() else HERE.parents[1]
MODULES = {"cuda": "driver", "cudart": "runtime", "nvrtc": "nvrtc"}
FLAGS = ["-std=c11", "-O2", "-Wall", "-DNDEBUG", "-DCUSHIM_EMBED", "-DCUSHIM_OWN_TYPES"]
SHARED = ["-shared", "-s", "-pthread", "-Wl,-z,nodelete", "-Wl,--gc-sections"]
SHARED += ["-Wl,--sort-section=alignment"]
NEW_GLIBC = '#include <features.h>\n_Static_assert(__GLIBC_PREREQ(2, 36), "");'


class WindowsPython:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()
        libraries = sorted(self.folder.glob("python3[0-9]*.dll"))
        if len(libraries) != 1:
            sys.exit(f"error: CUSHIM_WINDOWS_PYTHON: expected one python3NN.dll in {folder}")
        self.library = libraries[0]
        self.abi = self.library.stem.replace("python", "cp")


WINDOWS = WindowsPython(folder) if (folder := os.getenv("CUSHIM_WINDOWS_PYTHON")) else None


def version() -> str:
    header = (ROOT / "runtime/include/cushim.h").read_text()
    return ".".join(re.findall(r"#define CUSHIM_VERSION_[A-Z]+ (\d+)", header))


def cuda_major() -> int:
    header = (ROOT / "generated/c/cushim_cudart_types.h").read_text()
    return int(re.findall(r"#define CUDART_VERSION (\d+)", header)[0]) // 1000


def files(*patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def native(pattern: str) -> list[Path]:
    return sorted([*HERE.glob(f"native/**/{pattern}"), *HERE.glob(f"toolkit/{pattern}")])


def includes(*folders: str) -> list[str]:
    return [f"-I{ROOT / folder}" for folder in folders]


def borrowed_files() -> list[Path]:
    """What the build needs from outside this folder."""
    patterns = ["runtime/**/*.[ch]", "simulator/**/*.[ch]", "run/**/*.[ch]", "run/*/*.map"]
    patterns += ["generator/support/suggestion.[ch]", "generated/run/*", "generated/sim/*"]
    patterns += ["generated/python/*", "generated/c/*_types.h"]
    for name in MODULES:
        patterns += [f"generated/c/cushim_{name}.[ch]"]
    return files(*patterns)


class Parts:
    """Starts the compiler on each binary of the package. The longest jobs come first."""

    def __init__(self, tools: Toolchain) -> None:
        self.tools = tools
        self.flags = FLAGS + includes("runtime/include", "generated/c")
        if WINDOWS:
            self.flags += ["-D_UCRT"]
        else:
            self.flags += ["-D_GNU_SOURCE=1", "-fPIC", "-fvisibility=hidden"]
            self.flags += ["-ffunction-sections", "-fdata-sections"]  # each binary uses only a part
            self.flags += tools.supported("-fno-plt", "-mtls-dialect=gnu2")
        # The tables' relocations are otherwise a fifth of the package. Older loaders lack this.
        self.packed = tools.supported("-Wl,-z,pack-relative-relocs", given=NEW_GLIBC)
        self.compact = ["-Os", *tools.supported("-malign-data=abi")]  # for tables
        # Only tuning: a shim then zeroes its locals with stores, not with the slow `rep stos`.
        tuning = tools.supported("-mtune=skylake")
        self.shims = {
            name: self.compile(f"generated/c/cushim_{name}.c", *tuning) for name in MODULES
        }
        # As one unit, like the standalone file, so that its hot paths are inlined across files.
        *others, last = files("runtime/**/*.c")
        as_one = [word for path in [HERE / "native/hot.h", *others] for word in ("-include", path)]
        self.runtime = tools.compile([last], *self.flags, *as_one)

    def compile(self, pattern: str, *flags: Word) -> list[Made]:
        return self.tools.compile(files(pattern), *self.flags, *flags)

    def extension(self) -> Made:
        objects = self.runtime + self.compile(
            "generated/python/*.c", f"-I{HERE}/native", *self.compact
        )
        objects += [shims for group in self.shims.values() for shims in group]
        flags = [*self.flags, "-fwrapv", *self.tools.supported("-flto=auto")]
        libraries: list[Word]
        if WINDOWS:
            flags += [f"-I{WINDOWS.folder}/include", "-DMS_WIN64="]
            flags += [f"-DPYTHON_ABI={WINDOWS.abi}"]  # for the cache: the folder's name may not say
            flags += ["-DPy_GIL_DISABLED=1"] if WINDOWS.abi.endswith("t") else []
            # Python's own C library, where mingw-w64 would take msvcrt.dll: that has a copy of the
            # environment which os.environ does not change.
            libraries = ["-shared", "-s", "-nodefaultlibs", WINDOWS.library, "-Wl,--start-group"]
            libraries += ["-lmingw32", "-lgcc", "-lgcc_eh", "-lmingwex", "-lucrt", "-lkernel32"]
            libraries += ["-Wl,--end-group"]
        else:
            flags += [f"-I{sysconfig.get_path(name)}" for name in ("include", "platinclude")]
            libraries = [*SHARED, *self.packed, "-ldl"]
        objects += self.tools.compile(native("*.c"), f"-I{HERE}/native", *flags)
        return self.tools.link(
            "_native.dll" if WINDOWS else "_native.so", *flags, *objects, *libraries
        )

    def library(self, name: str, *words: Word) -> Made:
        return self.tools.link(name, *SHARED, *self.packed, f"-Wl,-soname,{name}", *words)

    def run(self) -> dict[str, Made]:
        """As run/CMakeLists.txt does."""
        flags = includes("run", "runtime", "generator")
        forwarder = self.compile("generated/run/*_run.c", *flags, "-Os")
        forwarder += self.compile("run/forwarder/*.c", *flags) + self.runtime + self.shims["cuda"]
        tables = self.compile("generated/run/*_tables.c", *flags, *self.compact)
        tables += self.compile("run/tables.c", *flags)
        command = self.compile("run/command/*.c", *flags, '-DRUN_LIBRARIES="."')
        command += self.compile("generator/support/suggestion.c", *flags)
        placeholder = self.library("libcushim_driver.so", *self.compile("run/placeholder.c"))
        options = ["-Bsymbolic", "--hash-style=both", "--enable-new-dtags", "-rpath=$ORIGIN"]
        options += [f"--version-script={ROOT}/run/forwarder/exports.map", "--no-as-needed"]
        words = [word for option in options for word in ("-Xlinker", option)]
        return {
            "_run/cushim-run": self.tools.link(
                "cushim-run", "-s", *self.packed, *command, *tables, "-ldl"
            ),
            "_run/run/libcushim_driver.so": placeholder,
            "_run/run/libcuda.so.1": self.library(
                "libcuda.so.1", *forwarder, *tables, *words, placeholder, "-ldl"
            ),
        }

    def simulator(self) -> dict[str, Made]:
        """As simulator/CMakeLists.txt does, but as small as can be."""
        flags = ["-Os", "-fno-asynchronous-unwind-tables", f"-I{HERE}/toolkit"]
        flags += includes("simulator", "simulator/include", "generated/sim")
        own = files("generated/sim/cushim_cudart_*.c", "simulator/cudart/*.c")
        others = {*own, ROOT / "simulator/platform/windows.c"}
        sources = [
            one for one in files("generated/sim/*.c", "simulator/*/*.c") if one not in others
        ]
        objects = self.tools.compile(sources, *self.flags, *flags)
        driver = self.library("libcuda.so.1", *objects, "-ldl")
        objects = self.tools.compile(own, *self.flags, *flags)
        name = f"libcudart.so.{cuda_major()}"
        runtime = self.library(name, *objects, driver, "-Wl,--enable-new-dtags,-rpath=$ORIGIN/..")
        return {"_run/sim/libcuda.so.1": driver, f"_run/sim/cudart/{name}": runtime}


class BuildExtension(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        if WINDOWS:
            return f"{fullname.replace('.', '/')}.{WINDOWS.abi}-win_amd64.pyd"
        return str(super().get_ext_filename(fullname))  # type: ignore[no-untyped-call]

    def build_extension(self, ext: Extension) -> None:
        if sys.platform != "linux":
            raise PlatformError(
                "cushim builds only on Linux; scripts/wheels makes Windows' wheel there"
            )
        compiler = find_compiler(["x86_64-w64-mingw32-gcc"] if WINDOWS else ["cc", "gcc", "clang"])
        inputs = {ROOT: borrowed_files(), HERE: native("*.[ch]")}
        output = Path(self.get_ext_fullpath(ext.name))
        with (
            tempfile.TemporaryDirectory() as temporary,
            ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
        ):
            cache = Path(os.getenv("CUSHIM_BUILD_CACHE") or temporary).resolve()
            try:
                parts = Parts(Toolchain(compiler, pool, cache, inputs))
                binaries = {output.name: parts.extension()}
                if not WINDOWS:
                    binaries |= parts.run() | parts.simulator()
                for name, made in binaries.items():
                    place = output.parent / name
                    place.parent.mkdir(parents=True, exist_ok=True)
                    place.unlink(missing_ok=True)  # a running program may have it mapped
                    shutil.copy(made.result(), place)
            finally:
                pool.shutdown(cancel_futures=True)


class BuildWithStubs(build_py):
    def run(self) -> None:
        super().run()
        package = Path(self.build_lib, "cushim")
        (package / "raising").mkdir(parents=True, exist_ok=True)
        for name, module in MODULES.items():
            shutil.copyfile(ROOT / f"generated/python/{name}.pyi", package / f"{module}.pyi")
            shutil.copyfile(
                ROOT / f"generated/python/{name}_raising.pyi", package / f"raising/{module}.pyi"
            )


class SourcesWithVendor(sdist):
    def make_release_tree(self, base_dir: str | os.PathLike[str], files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        for path in borrowed_files():
            copy = Path(base_dir, "vendor", path.relative_to(ROOT))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


class WheelForTarget(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return (WINDOWS.abi.rstrip("t"), WINDOWS.abi, "win_amd64") if WINDOWS else super().get_tag()


def relative(paths: list[Path]) -> list[str]:
    return [str(path.relative_to(HERE)) for path in paths]


setup(
    version=version(),
    ext_modules=[
        Extension(
            "cushim._native",
            relative(native("*.c")),
            depends=["toolchain.py", *relative(native("*.h"))],
        )
    ],
    cmdclass={
        "bdist_wheel": WheelForTarget,
        "build_ext": BuildExtension,
        "build_py": BuildWithStubs,
        "sdist": SourcesWithVendor,
    },
    # Or the wheel would take in what an earlier build for Linux left.
    options={"build": {"build_base": f"build/windows-{WINDOWS.abi}"}} if WINDOWS else {},
)
