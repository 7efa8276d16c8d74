"""Thread-safe bindings of the CUDA driver (cushim.driver) and NVRTC (cushim.nvrtc)."""

from cushim._native import (
    Allocation,
    Counts,
    Error,
    Handle,
    Owned,
    Record,
    Scope,
    counts,
    dispatch,
    find_allocation,
    flush,
    last_error,
    queue_fd,
    queue_handle,
    report_live,
)

__all__ = [
    "Allocation",
    "Counts",
    "Error",
    "Handle",
    "Owned",
    "Record",
    "Scope",
    "counts",
    "dispatch",
    "find_allocation",
    "flush",
    "last_error",
    "queue_fd",
    "queue_handle",
    "report_live",
]
