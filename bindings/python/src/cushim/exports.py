"""Owned memory as an array for other libraries. `Owned.view` makes one."""

import math
import operator
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from numbers import Integral
from typing import Any, SupportsIndex, final

from cushim import driver
from cushim._native import Owned, Share
from cushim.raising import driver as cu

__all__ = ["View"]

# DLPack's device types.
_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_DEVICE_TYPES = {"pinned": _CUDA_HOST, "registered": _CUDA_HOST, "managed": _CUDA_MANAGED}
# Both protocols number the default streams as the driver does, and have no stream 0. What those
# numbers name depends on the current context, and for the second also on the thread.
_NO_STREAM, _LEGACY_STREAM, _PER_THREAD_STREAM = -1, 1, 2

# By name: the type in an array interface, and DLPack's code for its class.
_TYPES = {
    "bool": ("|b1", 6),
    "int8": ("|i1", 0),
    "uint8": ("|u1", 1),
    **{f"int{8 * size}": (f"<i{size}", 0) for size in (2, 4, 8)},
    **{f"uint{8 * size}": (f"<u{size}", 1) for size in (2, 4, 8)},
    **{f"float{8 * size}": (f"<f{size}", 2) for size in (2, 4, 8)},
    "bfloat16": ("<V2", 4),
    **{f"complex{8 * size}": (f"<c{size}", 5) for size in (8, 16)},
}


def _name_of(dtype: object) -> str:
    """Of a name, an array interface's type, or a dtype or scalar class of NumPy or PyTorch."""
    if isinstance(dtype, type) and dtype.__module__ == "numpy":
        with suppress(TypeError):  # an abstract one is refused below
            dtype = dtype().dtype  # the class may have a name of C's, such as longlong
    text = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    text = text.removeprefix("torch.").removesuffix("_")
    for name, (typestr, _) in _TYPES.items():
        if text in (name, typestr, *(order + typestr[1:] for order in ("", "<", "="))):
            return name
    raise TypeError(f"view() argument 'dtype': {dtype!r} is none of {', '.join(_TYPES)}")


def _extents(shape: SupportsIndex | Iterable[SupportsIndex]) -> tuple[int, ...]:
    is_single = not isinstance(shape, Iterable) or getattr(shape, "ndim", None) == 0
    several: Any = [shape] if is_single else shape
    try:
        extents = tuple(map(operator.index, several))
    except TypeError as error:
        raise TypeError(f"view() argument 'shape': {error}") from None
    # An empty array fits any memory, but its strides must still fit 64 bits.
    if any(extent < 0 for extent in extents) or math.prod(filter(None, extents)) >= 1 << 63:
        raise ValueError(f"view() argument 'shape': {extents} is out of range")
    return extents


def _current_context_lives() -> bool:
    return driver.cuCtxGetId(None)[1] is not None


@final
class View:
    """A C-contiguous array in owned memory, which lasts as long as the view and its exports do."""

    __slots__ = (
        "__weakref__",
        "_context",
        "_device",
        "_dtype",
        "_offset",
        "_producer",
        "_shape",
        "_share",
        "_stream",
        "_thread",
    )

    def __init__(
        self,
        owned: Owned[Any],
        share: Share,
        /,
        dtype: object = "uint8",
        shape: SupportsIndex | Iterable[SupportsIndex] | None = None,
        *,
        offset: SupportsIndex = 0,
        stream: Any = 0,
    ) -> None:
        address, size, kind, _ = share.describe()
        self._share, self._dtype, self._offset = share, _name_of(dtype), operator.index(offset)
        room = size - self._offset
        if not 0 <= room <= size:
            raise ValueError(f"view() argument 'offset': {offset} lies outside the {size} bytes")
        if (address + self._offset) % self.itemsize:
            raise ValueError(f"view() argument 'offset': {offset} is not aligned for {self._dtype}")
        if shape is None and room % self.itemsize:
            raise ValueError(f"view(): {room} bytes are not a whole number of {self._dtype}")
        self._shape = (room // self.itemsize,) if shape is None else _extents(shape)
        if self.nbytes > room:
            raise ValueError(f"view() argument 'shape': needs {self.nbytes} bytes, and has {room}")

        # The view refers to no Owned, which may itself be a buffer's or be released.
        self._producer = Share(stream) if isinstance(stream, Owned) else stream
        if isinstance(stream, Owned):
            stream = stream.handle
        self._stream = _NO_STREAM if stream == _NO_STREAM else self._number_of(stream)
        if self._stream == _PER_THREAD_STREAM:
            self._thread = threading.local()  # since a thread's number is used again
            self._thread.is_producer = True
        with owned.scope():
            self._context = cu.cuCtxGetCurrent()
            self._device = (
                (_DEVICE_TYPES[kind], 0)
                if kind in _DEVICE_TYPES
                else (_CUDA, self._ask("DEVICE_ORDINAL"))
            )

    @staticmethod
    def _number_of(stream: Any) -> int:
        if hasattr(stream, "__cuda_stream__"):
            return int(stream.__cuda_stream__()[1]) or _LEGACY_STREAM
        if stream is None or (isinstance(stream, Integral) and 0 <= int(stream) < 1 << 64):
            return int(stream or _LEGACY_STREAM)
        raise TypeError(f"argument 'stream': expected a stream or -1, got {stream!r}")

    def _stream_from_here(self) -> int:
        """No thread can name another's default stream, but the legacy one waits for them all."""
        if self._stream == _PER_THREAD_STREAM and not hasattr(self._thread, "is_producer"):
            return _LEGACY_STREAM
        return self._stream

    def _ask(self, attribute: str) -> int:
        member = getattr(cu.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{attribute}")
        return int(cu.cuPointerGetAttribute(member, self._share.describe()[0]))

    @contextmanager
    def _in_context(self, context: cu.CUcontext) -> Iterator[None]:
        # The share keeps the context from ending.
        if not int(context) or context == cu.cuCtxGetCurrent():
            yield
            return
        cu.cuCtxPushCurrent(context)
        try:
            yield
        finally:
            cu.cuCtxPopCurrent()

    @property
    def dtype(self) -> str:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def itemsize(self) -> int:
        return int(_TYPES[self._dtype][0][2:])

    @property
    def nbytes(self) -> int:
        return math.prod(self._shape) * self.itemsize

    def __repr__(self) -> str:
        address, _, kind, _ = self._share.describe()
        return f"<View {self._dtype}{list(self._shape)} at {address + self._offset:#x}, {kind}>"

    def _host_bytes(self) -> memoryview:
        """What cushim's functions take in place of the view, for a host pointer."""
        return memoryview(self._share)[self._offset : self._offset + self.nbytes]

    def _interface(self, address: int) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self._shape,
            "strides": None,
            "typestr": _TYPES[self._dtype][0],
            "data": (address + self._offset, self._share.describe()[3]),
        }

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self._device[0] == _CUDA:
            raise AttributeError("the host cannot use device memory")
        return self._interface(self._share.describe()[0])

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        """Without this, NumPy would take a view of device memory for one object."""
        if self._device[0] == _CUDA:
            raise TypeError("the host cannot use device memory; copy it with cuMemcpyDtoH")
        return import_module("numpy").asarray(self, dtype, **({"copy": copy} if copy else {}))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        address = self._share.describe()[0]
        if self._device[0] == _CUDA_HOST:  # a device may see it elsewhere
            with self._in_context(self._context):
                address = self._ask("DEVICE_POINTER")
        interface = self._interface(address if self.nbytes else -self._offset)
        stream = self._stream_from_here()
        return interface | {"stream": None if stream == _NO_STREAM else stream}

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule. `stream` is made to wait for the view's stream, unless it is -1.

        With no stream, that is the legacy one for device memory, and otherwise the caller.
        """
        address, _, kind, readonly = self._share.describe()
        device = self._device if dl_device is None else (int(dl_device[0]), dl_device[1])
        is_versioned = max_version is not None and max_version[0] >= 1
        if copy:
            raise BufferError("a view shares its memory, and makes no copy")
        if device != self._device and (device != (_CPU, 0) or self._device[0] == _CUDA):
            raise BufferError(f"{kind} memory on device {self._device} cannot be used on {device}")
        if readonly and not is_versioned:
            raise BufferError("read-only memory needs DLPack 1.0, which can say that it is")
        if stream != _NO_STREAM:
            is_host = stream is None and self._device[0] != _CUDA
            self._order_before(None if is_host else self._number_of(stream))
        element = _TYPES[self._dtype][1], 8 * self.itemsize
        start = address + self._offset if self.nbytes else 0
        return self._share.capsule(start, device, element, self._shape, is_versioned)

    def _order_before(self, consumer: int | None) -> None:
        producer = self._stream_from_here()
        if producer == _NO_STREAM:
            return
        # A consumer's default stream may be that of the memory's context, or of the current one.
        contexts = [] if consumer == producer else [self._context]
        if consumer in (_LEGACY_STREAM, _PER_THREAD_STREAM) and int(self._context):
            current = cu.cuCtxGetCurrent()
            if int(current) and current != self._context and _current_context_lives():
                contexts.append(current)
        if not contexts:
            return
        with self._in_context(self._context):
            with self._in_context(cu.cuStreamGetCtx(producer)):
                event = cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)
            try:
                cu.cuEventRecord(event, producer)
                if consumer is None:
                    cu.cuEventSynchronize(event)
                    return
                for context in contexts:
                    with self._in_context(context):
                        cu.cuStreamWaitEvent(consumer, event, 0)
            finally:
                cu.cuEventDestroy(event)
