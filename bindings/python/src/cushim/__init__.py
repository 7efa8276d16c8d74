"""Thread-safe bindings of CUDA: cushim.driver, cushim.runtime and cushim.nvrtc."""

from cushim._native import (
    Allocation,
    Counts,
    Error,
    Handle,
    Owned,
    Record,
    Scope,
    __version__,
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
    "__version__",
    "counts",
    "dispatch",
    "find_allocation",
    "flush",
    "last_error",
    "queue_fd",
    "queue_handle",
    "replace_cuda_bindings",
    "report_live",
]


def replace_cuda_bindings() -> None:
    """Makes cuda.bindings.driver, .runtime and .nvrtc cushim's modules, for this process.

    Call it before importing anything that uses them; afterwards it raises RuntimeError. A second
    call does nothing. NVIDIA's package need not be installed. If it is, the rest of it still works.
    """
    from cushim._stand_in import replace

    replace()
