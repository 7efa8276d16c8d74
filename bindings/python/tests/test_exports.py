"""Owned memory and streams in the hands of other libraries."""

import contextlib
import ctypes
import gc
import importlib.util
import threading
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import pytest

import cushim
from cushim import driver as cu
from cushim import runtime
from support import PATIENCE, WITH_CONTEXT, elsewhere, ok, run_script, together

NOT_PERMITTED = cu.CUresult.CUDA_ERROR_NOT_PERMITTED
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


DELETER = ctypes.CFUNCTYPE(None, c_void_p)  # which ctypes calls with the thread detached


class Legacy(ctypes.Structure):
    NAMES = b"dltensor", b"used_dltensor"
    _fields_ = (("tensor", Tensor), ("manager", c_void_p), ("deleter", DELETER))


class Versioned(ctypes.Structure):
    NAMES = b"dltensor_versioned", b"used_dltensor_versioned"
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", DELETER),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


def consume(capsule, layout=Legacy):
    """Takes the tensor as a library would. The caller must `delete` it."""
    get = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
    address = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, layout.NAMES[0])
    rename(("PyCapsule_SetName", ctypes.pythonapi))(capsule, layout.NAMES[1])
    return layout.from_address(address)


def delete(managed):
    managed.deleter(ctypes.addressof(managed))


def is_allocated(address):
    cushim.flush()
    return cushim.find_allocation(address) is not None


def pinned(size=64):
    return ok(cu.cuMemAllocHost_owned(size))


@pytest.fixture
def numpy():
    return pytest.importorskip("numpy")


def test_the_array_interface_describes_the_bytes(context):
    memory = ok(cu.cuMemAlloc_owned(100))
    assert memory.__cuda_array_interface__ == {
        "version": 3,
        "shape": (100,),
        "strides": None,
        "typestr": "|u1",
        "data": (int(memory), False),
        "stream": 1,
    }


@pytest.mark.parametrize(
    ("make", "device"),
    [
        (lambda: ok(cu.cuMemAlloc_owned(512)), CUDA),
        (lambda: ok(cu.cuMemAllocAsync_owned(512, 0)), CUDA),
        (lambda: ok(cu.cuMemAllocPitch_owned(512, 1, 4))[0], CUDA),
        (lambda: ok(cu.cuMemAllocManaged_owned(512, 1)), CUDA_MANAGED),
        (lambda: ok(cu.cuMemHostAlloc_owned(512, 2)), CUDA_HOST),
        (lambda: ok(cu.cuMemHostRegister_owned(bytearray(512), 512, 2)), CUDA_HOST),
    ],
)
def test_each_kind_of_memory_says_where_it_is(context, make, device):
    memory = make()
    assert memory.__dlpack_device__() == (device, 0)
    assert memory.__cuda_array_interface__["shape"] == (512,)
    if device == CUDA:
        with pytest.raises(TypeError, match="only pinned, registered and managed memory"):
            memoryview(memory)
    else:
        assert memoryview(memory).nbytes == 512


@pytest.mark.parametrize(
    ("make", "device"),
    [
        (lambda: runtime.cudaMalloc_owned(512), CUDA),
        (lambda: runtime.cudaMalloc3D_owned(runtime.make_cudaExtent(512, 1, 1)), CUDA),
        (lambda: runtime.cudaMallocManaged_owned(512, 1), CUDA_MANAGED),
        (lambda: runtime.cudaMallocHost_owned(512), CUDA_HOST),
    ],
)
def test_the_runtime_modules_memory_is_exported_alike(context, make, device):
    with ok(make()) as memory:
        managed = consume(memory.view("int32").__dlpack__())
    address = managed.tensor.data
    assert (managed.tensor.device[0], managed.tensor.shape[0]) == (device, 128)
    free = runtime.cudaFreeHost if device == CUDA_HOST else runtime.cudaFree
    assert free(address) == (runtime.cudaError_t.cudaErrorNotPermitted,)
    assert runtime.cudaDeviceReset() == (runtime.cudaError_t.cudaErrorNotPermitted,)
    delete(managed)
    assert not is_allocated(address)


def test_the_runtime_modules_streams_are_exported_alike(context):
    stream = ok(runtime.cudaStreamCreate_owned())
    assert stream.__cuda_stream__() == stream.handle.__cuda_stream__() == (0, int(stream))


def test_other_objects_have_no_such_attributes(context, stream, memory):
    callback = ok(cu.cuLaunchHostFunc_owned(0, id, None))
    reservation = ok(cu.cuMemAddressReserve_owned(2 << 20, 0, 0, 0))
    for other in stream, context, callback, reservation:
        for name in "__cuda_array_interface__", "__dlpack__", "__dlpack_device__":
            assert not hasattr(other, name)
        with pytest.raises(TypeError, match="not allocated memory"):
            other.view()
    for other in memory, context, callback, memory.handle, cu.CUevent():
        assert not hasattr(other, "__cuda_stream__")


def test_numpy_refuses_a_view_of_device_memory(context, numpy):
    with pytest.raises(TypeError, match="copy it with cuMemcpyDtoH"):
        numpy.asarray(ok(cu.cuMemAlloc_owned(8)).view())
    view = pinned().view()
    assert numpy.shares_memory(view.__array__(), view)
    assert not numpy.shares_memory(view.__array__(copy=True), view)


def test_released_memory_exports_nothing(context):
    with pinned() as memory:
        view = memory.view()
    for export in memoryview, cushim.Owned.view, lambda m: m.__cuda_array_interface__:
        with pytest.raises(ValueError, match="was released"):
            export(memory)
    delete(consume(view.__dlpack__()))


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(
    "export", [memoryview, cushim.Owned.view, lambda memory: memory.__dlpack__()]
)
def test_an_export_keeps_the_memory_until_it_ends(context, export, is_released):
    memory = pinned()
    address, exported = int(memory), export(memory)
    if is_released:
        memory.release()
        assert not memory.alive
    else:
        del memory
    assert is_allocated(address)
    del exported
    assert not is_allocated(address)


def test_after_its_exports_a_release_frees_at_once(context):
    with pinned() as memory:
        address = int(memory)
        memoryview(memory).release()
        memory.__dlpack__()
    assert cushim.find_allocation(address) is None


def test_the_array_interface_keeps_the_memory_as_long_as_its_owner(context):
    with ok(cu.cuMemAlloc_owned(8)) as memory:
        address = memory.__cuda_array_interface__["data"][0]
    assert is_allocated(address)
    del memory
    assert not is_allocated(address)


def test_an_exported_registration_that_its_buffer_refers_to_is_collected(context):
    class Buffer(bytearray):
        pass

    buffer = Buffer(64)
    buffer.owner = ok(cu.cuMemHostRegister_owned(buffer, 64, 2))
    address = int(buffer.owner)
    assert buffer.owner.__cuda_array_interface__
    del buffer
    gc.collect()
    assert not is_allocated(address)


def test_exported_memory_is_not_freed_by_a_plain_call_or_disowned(context):
    memory = pinned()
    with memoryview(memory) as view:
        assert cu.cuMemFreeHost(memory) == (NOT_PERMITTED,)
        assert "end those exports first" in cushim.last_error()
        with pytest.raises(cushim.Error, match="still using"):
            memory.disown()
        view[0] = 1
    ok(cu.cuMemFreeHost(memory.disown()))


def test_a_reset_is_refused_while_an_export_lives():
    run_script(
        WITH_CONTEXT,
        """
        memory = ok(cu.cuMemAllocHost_owned(64))
        with memoryview(memory) as view:
            for end in cu.cuDevicePrimaryCtxReset, cu.cuDevicePrimaryCtxRelease:
                assert end(0) == (cu.CUresult.CUDA_ERROR_NOT_PERMITTED,)
            view[:] = bytes(64)
        ok(cu.cuDevicePrimaryCtxReset(0))
        assert not memory.alive
        """,
    )


def test_an_export_during_a_reset_awaits_its_outcome(sim):
    run_script(
        WITH_CONTEXT,
        """
        sim, memory = Simulator(), ok(cu.cuMemAllocHost_owned(64))
        hold = sim.hold("cuDevicePrimaryCtxReset")
        threading.Thread(target=cu.cuDevicePrimaryCtxReset, args=[0]).start()
        sim.wait_held(hold)
        threading.Timer(0.1, sim.resume, [hold]).start()
        try:
            memoryview(memory)
        except (ValueError, cushim.Error):  # the latter if the timer is seconds late
            pass
        else:
            sys.exit("it exported memory that was about to end")
        """,
    )


def test_pinned_memory_is_a_buffer_that_the_device_fills(memory):
    host = pinned(8)
    ok(cu.cuMemsetD8(memory, 7, 8))
    ok(cu.cuMemcpyDtoH(host, memory, 8))
    assert bytes(host) == b"\7" * 8
    words = (c_uint32 * 2).from_buffer(host)
    assert ctypes.addressof(words) == int(host)
    address = int(host)
    host.release()
    assert is_allocated(address)
    assert list(words) == [0x07070707] * 2


def test_a_read_only_buffer_stays_so_when_registered(context):
    memory = ok(cu.cuMemHostRegister_owned(memoryview(bytearray(64)).toreadonly(), 64, 2))
    assert memoryview(memory).readonly
    assert memory.view().__cuda_array_interface__["data"][1]
    with pytest.raises(BufferError, match="read-only"):
        memory.__dlpack__()
    managed = consume(memory.__dlpack__(max_version=(1, 0)), Versioned)
    assert managed.flags == 1
    delete(managed)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda numpy, memory: numpy.asarray(memory),
        lambda numpy, memory: numpy.frombuffer(memory, "u1"),
        lambda numpy, memory: numpy.ndarray(64, "u1", memory),
        lambda numpy, memory: numpy.from_dlpack(memory),
        lambda numpy, memory: numpy.from_dlpack(memory, device="cpu"),
        lambda numpy, memory: numpy.asarray(memory.view()),
    ],
)
def test_numpy_shares_pinned_memory_and_keeps_it(context, numpy, wrap):
    with pinned() as memory:
        address, array = int(memory), wrap(numpy, memory)
    assert is_allocated(address)
    del memory
    assert is_allocated(address)
    array[:] = 5
    assert ctypes.string_at(address, 64) == b"\5" * 64
    del array
    assert not is_allocated(address)


def test_a_view_has_a_type_a_shape_and_an_offset(context, numpy):
    memory = pinned(96)
    for name in "bool", "int8", "uint16", "int32", "uint64", "float16", "float64", "complex128":
        dtype = numpy.dtype(name)
        for form in name, dtype, dtype.type, dtype.str:
            view = memory.view(form, (2, 2), offset=16)
            assert (view.dtype, view.shape, view.nbytes) == (name, (2, 2), 4 * dtype.itemsize)
            for array in numpy.asarray(view), numpy.from_dlpack(view):
                assert (array.dtype, array.shape) == (dtype, (2, 2))
                assert array.flags.c_contiguous
                assert array.ctypes.data == int(memory) + 16
    assert memory.view("f4", offset=8).shape == (22,)
    assert memory.view(numpy.longlong).dtype == memory.view("=i8").dtype == "int64"
    assert memory.view("<u1", numpy.array(3), stream=numpy.int64(0)).shape == (3,)
    assert numpy.from_dlpack(memory.view("f4", ())).shape == ()
    assert numpy.from_dlpack(memory.view("f4", (0, 3))).shape == (0, 3)
    assert memory.view("f4", 0).__cuda_array_interface__["data"][0] == 0


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"dtype": "float"}, TypeError, "'dtype': 'float' is none of bool, "),
        ({"dtype": ">f4"}, TypeError, "'dtype'"),
        ({"dtype": "f4", "shape": (8, 9)}, ValueError, "needs 288 bytes, and has 256"),
        ({"shape": 256, "offset": 1}, ValueError, "needs 256 bytes, and has 255"),
        ({"shape": (-2, -2)}, ValueError, "out of range"),
        ({"shape": (0, 1 << 63)}, ValueError, "out of range"),
        ({"shape": (0, 1 << 62, 2)}, ValueError, "out of range"),
        ({"stream": 1 << 64}, TypeError, "'stream'"),
        ({"shape": 1.5}, TypeError, "'shape'"),
        ({"offset": -1}, ValueError, "lies outside the 256 bytes"),
        ({"offset": 257}, ValueError, "lies outside"),
        ({"dtype": "f8", "offset": 4}, ValueError, "not aligned for float64"),
        ({"stream": "0"}, TypeError, "'stream'"),
    ],
)
def test_a_bad_view_is_refused(memory, arguments, error, words):
    with pytest.raises(error, match=words) as raised:
        memory.view(**arguments)
    del raised  # its traceback has the share


def test_a_view_is_checked_as_an_operand(memory):
    part = memory.view("int32", 4, offset=16)
    ok(cu.cuMemsetD8(memory, 0, 256))
    ok(cu.cuMemsetD32(part, 0xFFFFFFFF, 4))
    with pytest.raises(ValueError, match="too short"):
        cu.cuMemsetD32(part, 0, 5)
    result = bytearray(48)
    ok(cu.cuMemcpyDtoH(result, memory, 48))
    assert result == bytes(16) + b"\xff" * 16 + bytes(16)


def test_a_view_of_pinned_memory_is_a_host_pointer(memory, stream):
    host = pinned(12)
    memoryview(host)[:] = bytes(12)
    ok(cu.cuMemsetD8(memory, 7, 256))
    ok(cu.cuCtxSynchronize())
    ok(cu.cuMemcpyDtoHAsync(host.view("f4", 1, offset=4), memory, 4, stream))
    ok(cu.cuStreamSynchronize(stream))
    assert bytes(host) == bytes(4) + b"\7" * 4 + bytes(4)
    with pytest.raises(ValueError, match="'srcHost': too short: has 4 bytes"):
        cu.cuMemcpyHtoD(memory, host.view("f4", 1), 8)
    with pytest.raises(TypeError, match=r"'srcHost': only pinned.* not device memory"):
        cu.cuMemcpyHtoD(memory, memory.view(), 8)


def test_no_call_writes_to_a_read_only_registration(cudart, memory):
    host = ok(cu.cuMemHostRegister_owned(memoryview(bytearray(64)).toreadonly(), 64, 2))
    kind = runtime.cudaMemcpyKind.cudaMemcpyDefault
    for write in (
        lambda: cu.cuMemcpyDtoH(host, memory, 8),
        lambda: cu.cuMemcpyDtoH(host.view(), memory, 8),
        lambda: cu.cuMemcpy(host, memory, 8),
        lambda: cu.CUDA_MEMCPY2D(dstHost=host),
        lambda: runtime.cudaMemcpy(host, memory, 8, kind),
    ):
        with pytest.raises(TypeError, match="writable buffer"):
            write()
    ok(cu.cuMemcpyHtoD(memory, host, 8))
    ok(runtime.cudaMemcpy(memory, host, 8, kind))
    ok(cu.cuMemHostGetDevicePointer(host, 0))
    ok(runtime.cudaHostGetDevicePointer(host, 0))
    gc.collect()
    ok(cu.cuMemHostUnregister(host))


@pytest.mark.parametrize(
    ("max_version", "layout"),
    [(None, Legacy), ((0, 8), Legacy), ((1, 0), Versioned), ((2, 3), Versioned)],
)
def test_a_capsule_describes_the_view_and_its_deleter_frees(context, max_version, layout):
    memory = ok(cu.cuMemAlloc_owned(256))
    address = int(memory)
    view = memory.view("bfloat16", (2, 3, 4), offset=32)
    managed = consume(view.__dlpack__(max_version=max_version), layout)
    del memory, view
    tensor = managed.tensor
    assert (tensor.data, tensor.byte_offset, list(tensor.device)) == (address + 32, 0, [CUDA, 0])
    assert (tensor.code, tensor.bits, tensor.lanes, tensor.ndim) == (4, 16, 1, 3)
    assert (tensor.shape[:3], tensor.strides[:3]) == ([2, 3, 4], [12, 4, 1])
    if layout is Versioned:
        assert (list(managed.version), managed.flags) == ([1, 0], 0)
    assert is_allocated(address)
    elsewhere(lambda: delete(managed))
    assert not is_allocated(address)


def test_dlpack_refuses_a_copy_and_another_device(memory):
    for request in {"copy": True}, {"dl_device": (CPU, 0)}, {"dl_device": (CUDA, 1)}:
        with pytest.raises(BufferError):
            memory.__dlpack__(**request)
    assert memory.__dlpack__(copy=False, dl_device=(CUDA, 0))


def test_the_deleter_may_run_in_a_callback_and_after_the_interpreter_has_ended(sim):
    printed = run_script(
        WITH_CONTEXT,
        """
        from test_exports import consume, is_allocated
        def export():
            managed = consume(ok(cu.cuMemAlloc_owned(8)).__dlpack__())
            return managed, ctypes.cast(managed.deleter, ctypes.c_void_p), ctypes.addressof(managed)

        managed, deleter, argument = export()
        address = managed.tensor.data
        ok(cu.cuLaunchHostFunc(0, deleter.value, argument))
        ok(cu.cuCtxSynchronize())
        print(is_allocated(address))
        if sys.platform == "linux":
            _, deleter, argument = export()
            ctypes.CDLL(None)["__cxa_atexit"](deleter, ctypes.c_void_p(argument), None)
        """,
    )
    assert printed == "False"


def test_the_consumers_stream_waits_for_the_views(memory, stream):
    go = threading.Event()
    with ok(cu.cuStreamCreate_owned(1)) as consumer:
        view = memory.view(stream=stream)
        assert view.__cuda_array_interface__["stream"] == int(stream)
        ok(cu.cuLaunchHostFunc(stream, go.wait, PATIENCE))
        try:
            view.__dlpack__(stream=-1)
            memory.view(stream=-1).__dlpack__(stream=int(consumer))
            ok(cu.cuStreamQuery(consumer))
            elsewhere(lambda: view.__dlpack__(stream=int(consumer)))  # which has no context
            assert cu.cuStreamQuery(consumer) == (cu.CUresult.CUDA_ERROR_NOT_READY,)
        finally:
            go.set()
        ok(cu.cuStreamSynchronize(consumer))


@contextlib.contextmanager
def held(stream):
    go = threading.Event()
    ok(cu.cuLaunchHostFunc(stream, go.wait, PATIENCE))
    try:
        yield
    finally:
        go.set()


@pytest.mark.parametrize(("producer", "consumer"), [(1, 1), (1, 2), (2, 2)])
def test_a_default_stream_of_another_context_waits_too(memory, producer, consumer):
    with ok(cu.cuCtxCreate_owned(None, 0, 0)) as other:
        ok(cu.cuCtxPopCurrent())
        with held(producer), other.scope():
            memory.view(stream=producer).__dlpack__(stream=consumer)
            assert cu.cuStreamQuery(consumer) == (cu.CUresult.CUDA_ERROR_NOT_READY,)
    ok(cu.cuCtxSynchronize())


def test_a_current_context_that_has_ended_has_no_consumer(context, memory):
    view, other = memory.view(), ok(cu.cuCtxCreate(None, 0, 0))
    elsewhere(lambda: ok(cu.cuCtxDestroy(other)))
    assert view.__dlpack__(stream=1)
    assert ok(cu.cuCtxPopCurrent()) == other


def test_another_thread_waits_for_the_default_stream_of_the_views(context, memory):
    def use():
        with context.scope():
            view.__dlpack__(stream=2)
            return view.__cuda_array_interface__["stream"], *cu.cuStreamQuery(2)

    view = memory.view(stream=2)
    with held(2):
        assert view.__cuda_array_interface__["stream"] == 2
        assert elsewhere(use) == (1, cu.CUresult.CUDA_ERROR_NOT_READY)
    ok(cu.cuCtxSynchronize())


def test_a_consumer_on_the_host_finds_the_work_done(sim, memory, stream):
    host = pinned(8)
    ok(cu.cuMemsetD8Async(memory, 3, 8, stream))
    ok(cu.cuMemcpyDtoHAsync(host, memory, 8, stream))
    waits = sim.calls("cuEventSynchronize")
    host.view(stream=stream).__dlpack__()
    assert (sim.calls("cuEventSynchronize"), bytes(host)) == (waits + 1, b"\3" * 8)


def test_a_stream_lasts_as_long_as_the_owner_that_exported_it(sim, context):
    destroyed = sim.calls("cuStreamDestroy")
    with ok(cu.cuStreamCreate_owned(0)) as stream:
        handle = stream.handle
        assert stream.__cuda_stream__() == handle.__cuda_stream__() == (0, int(handle))
    cushim.flush()
    assert cu.cuStreamDestroy(handle) == (NOT_PERMITTED,)
    assert sim.calls("cuStreamDestroy") == destroyed
    with pytest.raises(ValueError, match="was released"):
        stream.__cuda_stream__()
    del stream
    cushim.flush()
    assert sim.calls("cuStreamDestroy") == destroyed + 1


def test_exports_race_with_a_release(context):
    def work(index):
        if index == 0:
            return memory.release()
        try:
            return memoryview(memory) if index % 2 else memory.__cuda_array_interface__
        except ValueError:
            return None

    for _ in range(20):
        memory = pinned()
        address, exports = int(memory), together(4, work)
        assert is_allocated(address) == any(export is not None for export in exports)
        memory = exports = None
        assert not is_allocated(address)


@pytest.mark.parametrize(
    ("library", "wrap"),
    [
        ("torch", "torch.as_tensor(source, device='cuda')"),
        ("torch", "torch.from_dlpack(source)"),
        ("cupy", "cupy.asarray(source)"),
        ("cupy", "cupy.from_dlpack(source)"),
    ],
)
def test_pytorch_and_cupy_share_device_memory_and_keep_it(gpu, library, wrap):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    run_script(
        WITH_CONTEXT,
        f"""
        import gc, {library}
        from test_exports import is_allocated

        for is_typed in False, True:
            memory = ok(cu.cuMemAlloc_owned(256))
            address = int(memory)
            ok(cu.cuMemsetD8(memory, 1, 256))
            source = memory.view("int32", (8, 8)) if is_typed else memory
            array = {wrap}
            assert array.__cuda_array_interface__["data"][0] == address
            assert tuple(array.shape) == ((8, 8) if is_typed else (256,))
            memory.release()
            del memory, source
            assert is_allocated(address)

            array += array
            ok(cu.cuCtxSynchronize())
            result = bytearray(256)
            ok(cu.cuMemcpyDtoH(result, address, 256))
            assert result == bytes([2]) * 256
            del array
            gc.collect()
            assert not is_allocated(address)
        """,
    )
