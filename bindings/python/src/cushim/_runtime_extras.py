"""The functions of cushim.runtime that libcudart does not export."""

from typing import TYPE_CHECKING, SupportsIndex

from cushim import runtime

if TYPE_CHECKING:
    from cushim.runtime import _Address, _DeviceArray


def getLocalRuntimeVersion() -> "tuple[runtime.cudaError_t, int | None]":
    """The version of the installed libcudart, which is the one that this module calls."""
    return runtime.cudaRuntimeGetVersion()


def make_cudaExtent(w: SupportsIndex, h: SupportsIndex, d: SupportsIndex) -> "runtime.cudaExtent":
    """A cudaExtent of this width, height and depth."""
    return runtime.cudaExtent(width=w, height=h, depth=d)


def make_cudaPitchedPtr(
    d: "_Address | _DeviceArray", p: SupportsIndex, xsz: SupportsIndex, ysz: SupportsIndex
) -> "runtime.cudaPitchedPtr":
    """A cudaPitchedPtr to the memory `d`, which it keeps alive, with the pitch `p`."""
    return runtime.cudaPitchedPtr(ptr=d, pitch=p, xsize=xsz, ysize=ysz)


def make_cudaPos(x: SupportsIndex, y: SupportsIndex, z: SupportsIndex) -> "runtime.cudaPos":
    """A cudaPos at these coordinates."""
    return runtime.cudaPos(x=x, y=y, z=z)
