"""NVRTC, with the calling convention of cuda.bindings.nvrtc."""

from cushim._native import open_library as _open_library

_open_library("nvrtc", globals())
