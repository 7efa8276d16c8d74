"""The CUDA driver API: each function returns its outputs, or raises cushim.Error."""

from cushim._native import open_library as _open_library

_open_library("cuda", globals(), raises=True)
