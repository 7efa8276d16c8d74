"""The CUDA driver API, with the calling convention of cuda.bindings.driver."""

from cushim._native import open_library as _open_library

_open_library("cuda", globals())
