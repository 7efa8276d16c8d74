"""The CUDA runtime API: each function returns its outputs, or raises cushim.Error."""

from cushim._native import open_library as _open_library

_open_library("cudart", globals(), raises=True)


def getLocalRuntimeVersion() -> int:
    """The version of the installed libcudart, which is the one that this module calls."""
    from cushim.raising.runtime import cudaRuntimeGetVersion

    return cudaRuntimeGetVersion()
