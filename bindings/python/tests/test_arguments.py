"""What each kind of parameter accepts, and that a bad argument never reaches the driver."""

import array
import ctypes
import re
import struct
import warnings

import pytest

from cushim import driver as cu
from support import PTX, STORE_TYPES, ok, stored

HOST, DEVICE = cu.CUmemorytype.CU_MEMORYTYPE_HOST, cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
LOG_OPTIONS = [
    cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
    cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
]


def launch(arguments, kernel=0):
    return cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)


def launch_with(**fields):
    return cu.cuLaunchKernelEx(cu.CUlaunchConfig(**fields), 0, 0, 0)


def rows(host, **fields):
    """Three rows of four bytes, ten apart: they end at byte 24."""
    shape = {"srcPitch": 10, "WidthInBytes": 4, "Height": 3, "dstPitch": 4, **fields}
    return cu.CUDA_MEMCPY2D(srcMemoryType=HOST, srcHost=host, dstMemoryType=DEVICE, **shape)


def volume(host):
    shape = {"WidthInBytes": 4, "Height": 2, "Depth": 2, "dstPitch": 8, "dstHeight": 3}
    return cu.CUDA_MEMCPY3D(dstMemoryType=HOST, dstHost=host, **shape)


class OneElement:
    """Like a tensor: it converts to its only element."""

    def __len__(self):
        return 1

    def __index__(self):
        return 7


REFUSED = [
    ("bytesize", TypeError, lambda: cu.cuMemAlloc("8")),
    ("bytesize", TypeError, lambda: cu.cuMemAlloc(8j)),
    ("bytesize", ValueError, lambda: cu.cuMemAlloc(float("nan"))),
    ("bytesize", OverflowError, lambda: cu.cuMemAlloc(float("inf"))),
    ("bytesize", OverflowError, lambda: cu.cuMemAlloc(-8.0)),
    ("bytesize", TypeError, lambda: cu.cuMemAlloc(None)),
    ("bytesize", OverflowError, lambda: cu.cuMemAlloc(-1)),
    ("bytesize", OverflowError, lambda: cu.cuMemAlloc(2**64)),
    ("bytesize", OverflowError, lambda: cu.cuMemAlloc(10**5000)),
    ("bytesize", TypeError, lambda: cu.cuMemAlloc()),
    ("bytesize", TypeError, lambda: cu.cuMemAlloc(1, bytesize=1)),
    ("size", TypeError, lambda: cu.cuMemAlloc(size=1)),
    ("queued", TypeError, lambda: cu.cuMemAlloc(1, queued=True)),
    ("Flags", OverflowError, lambda: cu.cuInit(2**32)),
    ("ordinal", OverflowError, lambda: cu.cuDeviceGet(2**31)),
    ("ordinal", OverflowError, lambda: cu.cuDeviceGet(-(2**31) - 1)),
    ("uc", OverflowError, lambda: cu.cuMemsetD8(0, 256, 1)),
    ("dptr", TypeError, lambda: cu.cuMemFree(OneElement())),
    ("dptr", TypeError, lambda: cu.cuMemFree(cu.CUstream(1))),
    ("hStream", TypeError, lambda: cu.cuStreamQuery(cu.CUevent(1))),
    ("hStream", TypeError, lambda: cu.cuStreamQuery("12")),
    ("attrib", TypeError, lambda: cu.cuDeviceGetAttribute(cu.CUlimit(1), 0)),
    ("name", TypeError, lambda: cu.cuModuleGetFunction(0, None)),
    ("name", ValueError, lambda: cu.cuModuleGetFunction(0, b"a\0b")),
    ("name", ValueError, lambda: cu.cuModuleGetFunction(0, "\ud800")),
    ("len", ValueError, lambda: cu.cuDeviceGetName(-1, 0)),
    ("srcHost", ValueError, lambda: cu.cuMemcpyHtoD(0, bytes(7), 8)),
    ("srcHost", ValueError, lambda: cu.cuMemcpyHtoD(0, bytes(7), 2**64 - 1)),
    ("srcHost", ValueError, lambda: cu.cuMemcpyHtoD(0, memoryview(bytes(16))[::2], 8)),
    ("srcHost", TypeError, lambda: cu.cuMemcpyHtoD(0, "text", 4)),
    ("dstHost", ValueError, lambda: cu.cuMemcpyDtoH(bytearray(7), 0, 8)),
    ("dstHost", ValueError, lambda: cu.cuMemcpyDtoH(None, 0, 8)),
    ("dstHost", TypeError, lambda: cu.cuMemcpyDtoH(bytes(8), 0, 8)),
    ("p", ValueError, lambda: cu.cuMemHostRegister(bytearray(8), 9, 0)),
    ("buffer", ValueError, lambda: cu.cuLogsDumpToMemory(None, bytearray(8), 9, 0)),
    ("pCopy", TypeError, lambda: cu.cuMemcpy2D(cu.CUDA_MEMCPY3D())),
    ("srcHost", ValueError, lambda: cu.cuMemcpy2D(rows(bytes(23)))),
    ("srcHost", ValueError, lambda: cu.cuMemcpy2D(rows(bytes(24), srcXInBytes=1))),
    ("srcHost", ValueError, lambda: cu.cuMemcpy2D(rows(bytes(24), srcPitch=2**63))),
    ("dstHost", ValueError, lambda: cu.cuMemcpy3D(volume(bytearray(35)))),
    ("dependencies", ValueError, lambda: cu.cuGraphAddEmptyNode(0, [1], 2)),
    ("dependencies", ValueError, lambda: cu.cuGraphAddEmptyNode(0, None, 1)),
    ("dependencies", TypeError, lambda: cu.cuGraphAddEmptyNode(0, [1, 2.0], 2)),
    ("dependencies", TypeError, lambda: cu.cuGraphAddEmptyNode(0, b"12", 2)),
    ("nodes", MemoryError, lambda: cu.cuGraphGetNodes(0, 2**62)),
    ("attrs", ValueError, lambda: launch_with(attrs=[], numAttrs=1)),
    ("optionValues", ValueError, lambda: cu.cuModuleLoadDataEx(PTX, 2, LOG_OPTIONS, [0])),
    ("optionValues", ValueError, lambda: cu.cuLinkCreate(2, LOG_OPTIONS, [bytearray(8), 9])),
    ("attribute", ValueError, lambda: cu.cuPointerGetAttribute(999, 0)),
    ("value", OverflowError, lambda: cu.cuMemPoolSetAttribute(0, 1, 2**31)),
    ("fn", TypeError, lambda: cu.cuLaunchHostFunc(0, "print", 0)),
    ("userData", TypeError, lambda: cu.cuLaunchHostFunc(0, 1234, object())),
    ("kernelParams", TypeError, lambda: launch([1, 2])),
    ("kernelParams", ValueError, lambda: launch(bytes(7))),
    ("kernelParams", ValueError, lambda: launch(((1, 2), (ctypes.c_int,)))),
    ("kernelParams", TypeError, lambda: launch(((1,), (None,)))),
    ("kernelParams", TypeError, lambda: launch(((1,), (int,)))),
    ("kernelParams", TypeError, lambda: launch(((1.5,), (ctypes.c_int,)))),
    ("kernelParams", TypeError, lambda: launch(((1.0,), (ctypes.c_void_p,)))),
    ("kernelParams", TypeError, lambda: launch((("ab",), (ctypes.c_wchar,)))),
    ("kernelParams", TypeError, lambda: launch(((bytes(8),), (None,)))),
    ("kernelParams", OverflowError, lambda: launch(((2**31,), (ctypes.c_int,)))),
    ("kernelParams", OverflowError, lambda: launch(((-(2**31) - 1,), (ctypes.c_uint,)))),
    ("kernelParams", OverflowError, lambda: launch(((2**32,), (ctypes.c_uint,)))),
]  # fmt: skip


@pytest.mark.skipif(ctypes.sizeof(ctypes.c_wchar) == 4, reason="every character fits a wchar_t")
def test_a_character_must_fit_a_wchar():
    with pytest.raises(OverflowError, match="does not fit a wchar_t"):
        launch((("\U0001f600",), (ctypes.c_wchar,)))


@pytest.mark.parametrize(("name", "error", "call"), REFUSED, ids=[case[0] for case in REFUSED])
def test_a_bad_argument_is_named_and_never_reaches_the_driver(sim, name, error, call):
    before = sim.calls()
    with pytest.raises(error) as raised:
        call()
    assert re.match(rf"cu\w+\(\) .*'{name}", str(raised.value))
    assert sim.calls() == before


def test_a_refused_call_lets_go_of_its_buffers():
    buffer = bytearray(8)
    with pytest.raises(ValueError, match="too short"):
        cu.cuMemcpyDtoH(buffer, 0, 9)
    buffer.append(0)  # BufferError while exported


def test_a_float_will_do_for_an_integer_but_a_fraction_warns(context):
    with pytest.warns(RuntimeWarning, match=r"8\.5 is cut to the integer 8"):
        memory = ok(cu.cuMemAlloc_owned(8.5))
    assert ok(cu.cuMemGetAddressRange(memory))[1] == 8
    with warnings.catch_warnings(action="error"):
        ok(cu.cuMemsetD8(memory, 0, 8.0))
        with pytest.raises(RuntimeWarning):
            cu.cuMemsetD8(memory, 0, 7.5)


def test_a_float_will_do_for_an_integer_handle(memory):
    assert ok(cu.cuDeviceGetName(64, 0.0)) == ok(cu.cuDeviceGetName(64, 0))
    assert ok(cu.cuMemGetAddressRange(float(int(memory))))[0] == memory.handle
    with pytest.warns(RuntimeWarning, match=r"5\.5 is cut to the integer 5"):
        assert cu.CUdeviceptr(5.5) == cu.CUdeviceptr(5)


def test_keywords(context):
    assert cu.cuDeviceGetName(dev=0, length=64) == cu.cuDeviceGetName(64, 0)


def test_getters_give_fresh_answers(context):
    for _ in range(2):
        for attribute in range(1, 40):
            by_keyword = cu.cuDeviceGetAttribute(attrib=attribute, dev=0)
            assert cu.cuDeviceGetAttribute(attribute, 0) == by_keyword
    current = ok(cu.cuCtxGetCurrent())
    ctypes.c_uint64.from_address(current.getPtr()).value = 0
    assert ok(cu.cuCtxGetCurrent()) == context.handle


def test_an_unknown_status_comes_back_as_an_int(sim):
    sim.fail("cuMemGetInfo", 54321)
    assert cu.cuMemGetInfo() == (54321, None, None)


def test_other_libraries_handles(stream, memory):
    class Integer:
        def __int__(self):
            return int(stream)

    class Stream:
        def __cuda_stream__(self):
            return 0, int(stream)

    class Array:
        def __init__(self, strides):
            self.__cuda_array_interface__ = {"data": (int(memory), False), "strides": strides}

    for form in stream, stream.handle, int(stream), Integer(), Stream():
        assert ok(cu.cuStreamGetFlags(form)) == 1
    assert int(ok(cu.cuMemGetAddressRange(Array(None)))[0]) == int(memory)
    with pytest.raises(ValueError, match="not contiguous"):
        cu.cuMemGetAddressRange(Array((8,)))


def test_buffers_and_addresses_for_host_pointers(memory):
    source = array.array("i", range(4))
    for form in source, bytes(source), memoryview(source), source.buffer_info()[0]:
        ok(cu.cuMemsetD8(memory, 0, 16))
        ok(cu.cuMemcpyHtoD(memory, form, 16))
        result = (ctypes.c_int * 4)()
        ok(cu.cuMemcpyDtoH(result, memory, 16))
        assert list(result) == [0, 1, 2, 3]


def test_a_strided_copy_may_end_at_the_last_byte(memory):
    ok(cu.cuMemcpy2D(rows(bytes(range(24)), dstDevice=memory)))
    result = bytearray(12)
    ok(cu.cuMemcpyDtoH(result, memory, 12))
    assert list(result) == [0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23]


def test_long_lists(graph):
    nodes = [ok(cu.cuGraphAddEmptyNode(graph, None, 0)) for _ in range(300)]
    last = ok(cu.cuGraphAddEmptyNode(graph, nodes, 300))
    found, _, count = ok(cu.cuGraphNodeGetDependencies(last, 300))
    assert (set(found), count) == (set(nodes), 300)


def test_every_form_of_kernel_arguments(kernel, memory):
    class Halves(ctypes.Structure):
        _fields_ = (("low", ctypes.c_uint32), ("high", ctypes.c_uint32))

    values = (int(memory), -2, 1.5, 2**63 + 1)
    boxed = tuple(kind(value) for kind, value in zip(STORE_TYPES, values, strict=True))
    pointers = (ctypes.c_void_p * 4)(*map(ctypes.addressof, boxed))
    record = cu.CUmemLocation(type=1, id=-(2**31))
    for form in (
        (values, STORE_TYPES),
        (boxed, STORE_TYPES),
        (boxed, (None,) * 4),
        ((memory, -2, 1.5, Halves(1, 2**31)), (None, *STORE_TYPES[1:3], None)),
        ((memory, cu.CUdevice(-2), 1.5, record), (ctypes.c_void_p, None, ctypes.c_float, None)),
        ((memory.handle, *values[1:]), STORE_TYPES),
        pointers,
        ctypes.addressof(pointers),
    ):
        ok(launch(form, kernel))
        assert stored(cu, memory) == struct.pack("ifQ", *values[1:])


def test_kernel_arguments_wrap_and_overflow_as_in_c(kernel, memory):
    types = None, ctypes.c_uint, ctypes.c_float, ctypes.c_uint64
    for large in 1e300, 10**300, ctypes.c_double(1e300):
        ok(launch(((memory, -1, large, -(2**63)), types), kernel))
        assert stored(cu, memory) == struct.pack("IfQ", 2**32 - 1, float("inf"), 2**63)


def test_numpys_bool_is_a_bool():
    numpy = pytest.importorskip("numpy")
    for value in False, True:
        node = cu.CUDA_KERNEL_NODE_PARAMS(kernelParams=((numpy.bool_(value),), (ctypes.c_bool,)))
        assert ctypes.POINTER(ctypes.c_bool).from_address(node.kernelParams)[0] is value


def test_kernel_arguments_in_a_node_outlive_their_tuple(kernel, memory, graph):
    node = cu.CUDA_KERNEL_NODE_PARAMS(func=kernel)
    node.gridDimX = node.gridDimY = node.gridDimZ = 1
    node.blockDimX = node.blockDimY = node.blockDimZ = 1
    node.kernelParams = ((memory, ctypes.c_int(4), 0.5, 6), STORE_TYPES)
    ok(cu.cuGraphAddKernelNode(graph, None, 0, node))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        ok(cu.cuGraphLaunch(executable, 0))
        assert stored(cu, memory) == struct.pack("ifQ", 4, 0.5, 6)


def test_a_link_state_keeps_its_log_buffer(context):
    log = bytearray(256)
    state = ok(cu.cuLinkCreate(2, LOG_OPTIONS, [log, len(log)]))
    with pytest.raises(BufferError):
        log.clear()
    ok(cu.cuLinkDestroy(state))
    del state
    log.clear()
