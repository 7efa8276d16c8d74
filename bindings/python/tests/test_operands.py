"""A kernel's arguments and another library's device arrays are checked before the driver's call."""

import ctypes
import enum
import inspect
import struct
import traceback

import pytest

from cushim import driver as cu
from cushim import runtime
from support import PTX, STORE_TYPES, WITH_CONTEXT, ok, run_script, stored

# Kernel arguments

VALUES = (0, 1, 2.0, 3)
CELL = ctypes.c_int64(5)
Wide = enum.IntEnum(
    "Wide", {"LOW": -(2**31) - 1, "LEAST": -(2**31), "MOST": 2**32 - 1, "HIGH": 2**32, "TOP": 2**63}
)


class Empty(ctypes.Structure):
    _fields_ = ()


def foreign(name):
    """Like an object of another binding's class."""
    return type(name, (), {"getPtr": lambda _: ctypes.addressof(CELL)})()


def untyped(index, value):
    values, types = list(VALUES), list(STORE_TYPES)
    values[index], types[index] = value, None
    return tuple(values), tuple(types)


WRONG = [
    ((VALUES[:3], STORE_TYPES[:3]), "has 3 values, and the kernel takes 4"),
    (((*VALUES, 4), (*STORE_TYPES, ctypes.c_int)), "has 5 values, and the kernel takes 4"),
    ((VALUES, (*STORE_TYPES[:3], ctypes.c_int)), "value 3 has 4 bytes, and the kernel takes 8"),
    (
        ((0, 1, ctypes.c_double(), 3), (*STORE_TYPES[:2], None, STORE_TYPES[3])),
        "value 2 has 8 bytes",
    ),
    (untyped(1, Wide.HIGH), "value 1 has 8 bytes, and the kernel takes 4"),
    (untyped(1, Wide.LOW), "value 1 has 8 bytes, and the kernel takes 4"),
    (untyped(3, Empty()), "value 3 has 0 bytes, and the kernel takes 8"),
    (untyped(1, foreign("CUdeviceptr")), "value 1 has 8 bytes, and the kernel takes 4"),
    (untyped(3, foreign("CUdevice")), "value 3 has 4 bytes, and the kernel takes 8"),
    (untyped(3, foreign("dim3")), "value 3 has 12 bytes, and the kernel takes 8"),
    (((), ()), "has 0 values, and the kernel takes 4"),
    (b"", "has 0 pointers, and the kernel takes 4"),
    ((ctypes.c_void_p * 3)(), "has 3 pointers, and the kernel takes 4"),
]
ONES = dict.fromkeys([f"{what}Dim{axis}" for what in ("grid", "block") for axis in "XYZ"], 1)


def launch(kernel, arguments, stream=0):
    return cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)


def expect_refusals(kernel, graph, arguments, message):
    def add_in_union(**fields):
        fields = cu.CUDA_KERNEL_NODE_PARAMS_v3(kernelParams=arguments, **fields, **ONES)
        return cu.cuGraphAddNode(graph, None, None, 0, cu.CUgraphNodeParams(kernel=fields))

    with ok(cu.cuLibraryLoadData_owned(PTX, [], [], 0, [], [], 0)) as library:
        other = ok(cu.cuLibraryGetKernel(library, b"store"))
        node = cu.CUDA_KERNEL_NODE_PARAMS(func=kernel, kernelParams=arguments, **ONES)
        for call in (
            lambda: launch(kernel, arguments),
            lambda: launch(other, arguments),
            lambda: launch(int(other), arguments),
            lambda: launch(cu.CUfunction(other), arguments),
            lambda: cu.cuLaunchKernelEx(cu.CUlaunchConfig(**ONES), kernel, arguments, 0),
            lambda: cu.cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments),
            lambda: cu.cuGraphAddKernelNode(graph, None, 0, node),
            lambda: add_in_union(func=kernel),
            lambda: add_in_union(kern=other),
        ):
            with pytest.raises(ValueError, match=f"'kernelParams'.*{message}"):
                call()


def test_wrong_arguments_are_refused_wherever_they_go():
    run_script(  # where no other test has left a log callback
        WITH_CONTEXT,
        """
        from test_operands import WRONG, expect_refusals
        kernel = ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(PTX)), b"store"))
        for case in WRONG:
            expect_refusals(kernel, ok(cu.cuGraphCreate(0)), *case)
        """,
    )


@pytest.mark.parametrize(
    ("narrow", "wide", "expected"),
    [
        (Wide.LEAST, Wide.TOP, (2**31, 2**63)),
        (Wide.MOST, Wide.LEAST, (2**32 - 1, 2**64 - 2**31)),
        (foreign("CUdevice"), foreign("CUdeviceptr"), (5, 5)),
        (foreign("Unheard"), foreign("Unheard"), (5, 5)),
    ],
)
def test_an_untyped_value_passes_where_it_fits(kernel, memory, narrow, wide, expected):
    ok(launch(kernel, ((memory, narrow, 0, wide), (None, None, ctypes.c_float, None))))
    assert stored(cu, memory) == struct.pack("I4xQ", *expected)


def test_no_arguments_will_do_if_extra_has_them(kernel, memory, graph):
    packed, size = struct.pack("QifQ", int(memory), 1, 2, 3), ctypes.c_size_t(24)
    buffer = ctypes.create_string_buffer(packed)
    extra = (ctypes.c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 0)
    ok(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, ((), ()), extra))
    assert stored(cu, memory) == packed[8:]
    node = cu.CUDA_KERNEL_NODE_PARAMS(func=kernel, kernelParams=((), ()), extra=extra, **ONES)
    ok(cu.cuGraphAddKernelNode(graph, None, 0, node))


def test_the_driver_is_asked_once_and_a_capture_survives_that(sim, kernel, stream, memory):
    arguments, before = ((memory, *VALUES[1:]), STORE_TYPES), sim.calls("cuFuncGetParamInfo")
    ok(launch(kernel, arguments, stream))
    after = sim.calls("cuFuncGetParamInfo")
    ok(launch(kernel, arguments, stream))
    assert sim.calls("cuFuncGetParamInfo") == after > before
    ok(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    try:
        with pytest.raises(ValueError, match="has 5 values"):
            launch(kernel, WRONG[1][0], stream)
    finally:
        ok(cu.cuGraphDestroy(ok(cu.cuStreamEndCapture(stream))))
    ok(cu.cuStreamSynchronize(stream))


def test_what_has_passed_is_forgotten_when_code_is_loaded(sim, kernel, memory):
    arguments = (memory, *VALUES[1:]), STORE_TYPES
    ok(launch(kernel, arguments))
    before = sim.calls("cuFuncGetParamInfo")
    ok(cu.cuModuleLoadData_owned(PTX)).release()
    ok(launch(kernel, arguments))
    assert sim.calls("cuFuncGetParamInfo") > before
    ok(cu.cuCtxSynchronize())


@pytest.mark.parametrize(
    ("hidden", "listens", "refused"),
    [
        (["Count"], False, "11111"),
        (["Count"], True, "01110"),
        ([], True, "11111"),
        (["Count", "Info"], False, "00000"),
    ],
)
def test_older_drivers_tell_less_and_listeners_hear_nothing(sim, hidden, listens, refused):
    if not hidden and not cu.has_function("cuFuncGetParamCount"):
        pytest.skip("the simulator is of a release without cuFuncGetParamCount")
    output = run_script(
        f"""
        from support import library
        for name in {hidden}:
            for prefix in "cuFunc", "cuKernel":
                library.cushim_sim_hide(f"{{prefix}}GetParam{{name}}".encode(), 1)
        """,
        WITH_CONTEXT,
        f"listens = {listens}",
        inspect.getsource(launch),
        """
        heard, sim = [], Simulator()
        if listens:
            ok(cu.cuLogsRegisterCallback(lambda *message: heard.append(message), None))
        function = ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(PTX)), b"store"))
        code = ok(cu.cuLibraryLoadData(PTX, [], [], 0, [], [], 0))
        kernel, values = ok(cu.cuLibraryGetKernel(code, b"store")), (0, 1, 2, 3)
        for form in function, int(kernel), kernel:
            ok(launch(form, (values, STORE_TYPES)))
        assert (heard, cushim.last_error()) == ([], "")

        sim.fail("cuLaunchKernel", 801, nth=0)  # which would read what is not there
        for arguments in (
            (values[:3], STORE_TYPES[:3]),
            ((*values, 4), (*STORE_TYPES, ctypes.c_int)),
            (values, (ctypes.c_int,) * 4),
            (values, (ctypes.c_int64,) * 4),
            bytes(24),
        ):
            try:
                launch(function, arguments)
                print(0, end="")
            except ValueError:
                print(1, end="")
        """,
    )
    assert output == refused


# Device arrays

DEVICE, UNIFIED = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE, cu.CUmemorytype.CU_MEMORYTYPE_UNIFIED


class Array:
    def __init__(self, address, size, readonly=False):
        self.__cuda_array_interface__ = {
            "data": (int(address), readonly),
            "shape": (1, size // 2),
            "typestr": "<u2",
            "version": 3,
        }


def rows(to, source, kind=DEVICE):
    sides = {"srcMemoryType": kind, "srcDevice": source, "dstMemoryType": kind, "dstDevice": to}
    return cu.CUDA_MEMCPY2D(srcPitch=8, dstPitch=12, WidthInBytes=4, Height=2, **sides)


def fill_node(to):
    with ok(cu.cuGraphCreate_owned(0)) as graph:
        fill = cu.CUDA_MEMSET_NODE_PARAMS(dst=to, pitch=12, elementSize=2, width=2, height=2)
        return cu.cuGraphAddMemsetNode(graph, None, 0, fill, ok(cu.cuCtxGetCurrent()))


def batch(to, other):
    order = cu.CUmemcpyAttributes(srcAccessOrder=1)
    return cu.cuMemcpyBatchAsync([other + 64, to], [other] * 2, [4, 16], 2, [order], [0], 1, 2)


# Each touches the first 16 bytes of `array`.
USES = [
    (True, lambda array, other: cu.cuMemsetD8(array, 0, 16)),
    (True, lambda array, other: cu.cuMemsetD16Async(array, 0, 8, 0)),
    (True, lambda array, other: cu.cuMemsetD32(array, 0, 4)),
    (True, lambda array, other: cu.cuMemsetD2D16(array, 12, 0, 2, 2)),
    (True, lambda array, other: cu.cuMemcpyHtoD(array, bytes(16), 16)),
    (True, lambda array, other: cu.cuMemcpyAsync(array, other, 16, 0)),
    (True, lambda array, other: cu.cuMemcpy2D(rows(array, other))),
    (True, lambda array, other: cu.cuMemcpy2D(rows(array, other, UNIFIED))),
    (True, lambda array, other: fill_node(array)),
    (True, batch),
    (False, lambda array, other: cu.cuMemcpyDtoH(bytearray(16), array, 16)),
    (False, lambda array, other: cu.cuMemcpyDtoD(other, array, 16)),
]


@pytest.mark.parametrize(("writes", "use"), USES)
def test_a_device_array_is_checked_like_a_host_buffer(memory, writes, use):
    other = int(memory) + 128
    ok(use(Array(memory, 16, readonly=not writes), other))
    with pytest.raises(ValueError, match="too short: has 14 bytes, and the call needs 16"):
        use(Array(memory, 14), other)
    if writes:
        with pytest.raises(TypeError, match="writable device array"):
            use(Array(memory, 16, readonly=True), other)
    ok(cu.cuCtxSynchronize())


@pytest.mark.parametrize("fill", [cu.cuMemsetD8, runtime.cudaMemset])
def test_a_device_array_that_is_an_integer_too_is_checked(cudart, memory, fill):
    class Both(Array):
        def __int__(self):
            return self.__cuda_array_interface__["data"][0]

    ok(fill(Both(memory, 16), 0, 16))
    with pytest.raises(ValueError, match="too short"):
        fill(Both(memory, 16), 0, 17)
    with pytest.raises(TypeError, match="writable device array"):
        fill(Both(memory, 16, readonly=True), 0, 16)


@pytest.mark.parametrize(
    ("shape", "strides", "is_contiguous"),
    [
        ((2, 4), (8, 2), True),
        ((2, 4), (2, 4), True),
        ((1, 8), (-6, 2), True),
        ((2, 4), (10, 2), False),
        ((2, 4), (2, 2), False),
        ((2, 4), (8,), False),
        ((8,), (-2,), False),
    ],
)
def test_a_device_array_may_spell_out_its_strides(memory, shape, strides, is_contiguous):
    array = Array(memory, 16)
    array.__cuda_array_interface__ |= {"shape": shape, "strides": strides}
    with pytest.raises(ValueError, match="has 16 bytes" if is_contiguous else "not contiguous"):
        cu.cuMemsetD8(array, 0, 17)


# Protocols that raise


@pytest.mark.parametrize("error", [RuntimeError, AttributeError, ValueError])
def test_what_a_protocol_raises_is_the_cause(error):
    def refuse(_):
        raise error("it needs a gradient")

    def having(**members):
        return type("Foreign", (), members)()

    for call in (
        lambda: cu.cuMemFree(having(__cuda_array_interface__=property(refuse))),
        lambda: cu.cuStreamQuery(having(__cuda_stream__=refuse)),
        lambda: cu.CUDA_MEMCPY2D(srcDevice=having(__cuda_array_interface__=property(refuse))),
        lambda: launch(0, ((having(getPtr=refuse),), (None,))),
    ):
        with pytest.raises(TypeError, match="it needs a gradient") as raised:
            call()
        assert type(raised.value.__cause__) is error
        assert traceback.extract_tb(raised.value.__cause__.__traceback__)[-1].name == "refuse"


def test_only_the_users_own_exceptions_are_chained():
    class Index:
        def __index__(self):
            raise ValueError("not yet")

    with pytest.raises(ValueError, match="item 0: not yet") as raised:
        cu.cuGraphAddEmptyNode(0, [Index()], 1)
    assert str(raised.value.__cause__) == "not yet"
    with pytest.raises(TypeError) as raised:
        cu.cuMemFree("text")
    assert raised.value.__cause__ is None
