"""Puts cushim's modules in the place of cuda.bindings'."""

import contextlib
import importlib
import importlib.metadata
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from cushim import Handle, Owned, driver

PACKAGE = "cuda.bindings"
MODULES = ("driver", "runtime", "nvrtc")
RELEASE = f"{driver.CUDA_VERSION // 1000}.{driver.CUDA_VERSION % 1000 // 10}.0"
SEPARATORS = str.maketrans("_.", "--")  # which are all the same in a distribution's name

_lock = threading.RLock()  # makes a second caller wait until the first is done


class Metadata(importlib.metadata.Distribution):
    """For importlib.metadata.version("cuda-bindings"), by which cuda.core picks signatures."""

    def read_text(self, filename: str) -> str | None:
        text = f"Metadata-Version: 2.1\nName: cuda-bindings\nVersion: {RELEASE}\n"
        return f"{text}Summary: cushim, standing in\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parent / path


class MetadataFinder(importlib.metadata.DistributionFinder):
    def find_spec(self, *arguments: object, **keywords: object) -> None:
        return None

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context | None = None
    ) -> Iterator[Metadata]:
        # Only when asked by name: it is not installed, so no list of packages should have it.
        if context and (context.name or "").lower().translate(SEPARATORS) == "cuda-bindings":
            yield Metadata()


def put(name: str, module: ModuleType) -> None:
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def package(name: str) -> ModuleType:
    """The installed package, or else an empty one."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
    put(name, module_from_spec(ModuleSpec(name, None, is_package=True)))
    return sys.modules[name]


def handle_getter(theirs: Callable[[object], int] | None) -> Callable[[object], int]:
    def get_cuda_native_handle(obj: object) -> int:
        """The value of a handle, as an integer."""
        if isinstance(obj, Handle | Owned):
            return int(obj)
        if theirs:
            return theirs(obj)
        raise TypeError(f"expected a handle, got {type(obj).__name__}")

    return get_cuda_native_handle


def load_their_nvrtc() -> None:
    """NVIDIA's bindings prefer its wheels to a toolkit, and their nvjitlink refuses code from a
    newer NVRTC. A library that is loaded already is the one that cushim finds."""
    if os.environ.get("CUSHIM_NVRTC_LIBRARY"):
        return
    with contextlib.suppress(ImportError, RuntimeError):  # then cushim's own search decides
        importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")


def replace() -> None:
    ours = {f"{PACKAGE}.{name}": importlib.import_module(f"cushim.{name}") for name in MODULES}
    with _lock:
        if all(sys.modules.get(name) is module for name, module in ours.items()):
            return
        if late := [name for name in ours if sys.modules.get(name) not in (None, ours[name])]:
            raise RuntimeError(
                f"it is too late to replace {PACKAGE}: {' and '.join(late)} "
                f"{'has' if len(late) == 1 else 'have'} been imported. Call "
                "cushim.replace_cuda_bindings() before importing anything that uses CUDA"
            )
        package("cuda")
        bindings, utils = vars(package(PACKAGE)), vars(package(f"{PACKAGE}.utils"))
        if "__version__" not in bindings:
            bindings["__version__"] = RELEASE
            sys.meta_path.append(MetadataFinder())
        elif bindings["__version__"].split(".")[0] != RELEASE.split(".")[0]:
            warnings.warn(
                f"cuda-bindings {bindings['__version__']} is installed, and cushim has the "
                f"signatures of {RELEASE}; code that goes by the version may pass wrong arguments",
                RuntimeWarning,
                stacklevel=3,
            )
        load_their_nvrtc()
        utils["get_cuda_native_handle"] = handle_getter(utils.get("get_cuda_native_handle"))
        for name, module in ours.items():
            put(name, module)
