"""The CUDA runtime API, with the calling convention of cuda.bindings.runtime."""

from cushim._native import open_library as _open_library

_open_library("cudart", globals())
