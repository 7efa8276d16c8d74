"""What cushim.runtime does beyond the conventions that it shares with cushim.driver."""

import ctypes
import gc
import struct
import sys
import threading

import pytest

import cushim
import support
from cushim import driver as cu
from cushim import runtime as rt
from support import PTX, STORE_TYPES, ok, stored

pytestmark = pytest.mark.usefixtures("cudart")
DEFAULT = rt.cudaMemcpyKind.cudaMemcpyDefault


class DeviceArray:
    def __init__(self, address, size, readonly=False):
        self.__cuda_array_interface__ = {
            "data": (int(address), readonly),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_driver_alone_does_not_load_the_runtime():
    script = """
        import sys, cushim.driver
        cushim.driver.cuInit(0)
        print("cushim.runtime" in sys.modules, "cudart" in open("/proc/self/maps").read())
    """
    assert support.run_script(script) == "False False"


def test_without_the_library_each_call_says_why():
    script = """
        import cushim
        from cushim import runtime as rt
        print(rt.cudaMalloc(1)[0].name, "nowhere" in cushim.last_error())
        print(rt.cudaCreateChannelDesc(8, 0, 0, 0, 0)[1], rt.cudaGetErrorName(2)[1])
    """
    assert support.run_script(script, CUSHIM_CUDART_LIBRARY="/nowhere").split("\n") == [
        "cudaErrorSharedObjectInitFailed True",
        "None b'cudaErrorMemoryAllocation'",
    ]


def test_a_handle_is_the_drivers_too():
    with ok(rt.cudaStreamCreateWithFlags_owned(1)) as stream:
        assert isinstance(stream.handle, cu.CUstream)
        assert {stream.handle} == {cu.CUstream(int(stream))}
        assert ok(cu.cuStreamGetFlags(stream)) == 1
        assert cu.CUlaunchConfig(hStream=stream).hStream == stream.handle
        with pytest.raises(TypeError, match="expected cudaEvent_t"):
            rt.cudaEventQuery(cu.CUstream(int(stream)))


def test_an_enum_passes_for_the_other_modules_but_not_for_its_neighbour():
    assert ok(cu.cuDeviceGetAttribute(rt.cudaDeviceAttr.cudaDevAttrWarpSize, 0)) == 32
    with pytest.raises(TypeError, match="expected cudaDeviceAttr"):
        rt.cudaDeviceGetAttribute(rt.cudaLimit.cudaLimitStackSize, 0)


def test_members_are_explained_in_their_own_words_or_the_drivers():
    status = rt.cudaError_t
    assert status.cudaErrorIllegalAddress.__doc__ == cu.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS.__doc__
    assert "cuInit" not in status.cudaErrorInitializationError.__doc__
    assert rt.cudaLimit.cudaLimitStackSize.__doc__ == "Stack size (cudaLimit 0)."


def test_either_module_frees_what_the_other_made():
    ours, theirs = ok(rt.cudaMalloc_owned(64)), ok(cu.cuMemAlloc_owned(64))
    assert cushim.find_allocation(int(ours) + 63).size == 64
    ok(cu.cuMemFree(ours.handle))
    ok(rt.cudaFree(theirs.handle))
    assert (ours.alive, theirs.alive) == (False, False)


def test_collected_memory_is_freed():
    memory = ok(rt.cudaMalloc_owned(64))
    address = int(memory)
    del memory
    cushim.flush()
    assert cushim.find_allocation(address) is None


def test_pitched_memory_is_owned_as_its_struct():
    extent = rt.make_cudaExtent(8, 2, 2)
    with ok(rt.cudaMalloc3D_owned(extent)) as memory:
        assert cushim.find_allocation(memory.handle.ptr).size == memory.handle.pitch * 4
        ok(rt.cudaMemset3D(memory, 1, extent))
    with pytest.raises(ValueError, match="released"):
        rt.cudaMemset3D(memory, 1, extent)


def test_memory_may_be_a_buffer_or_a_device_array(memory):
    result = bytearray(4)
    ok(rt.cudaMemcpy(DeviceArray(memory, 4), b"abcd", 4, DEFAULT))
    ok(rt.cudaMemcpy(result, DeviceArray(memory, 4, readonly=True), 4, DEFAULT))
    assert result == b"abcd"


def copy_3d(source, target):
    """Touches 23 bytes of each."""
    ends = [rt.make_cudaPitchedPtr(memory, 4, 3, 3) for memory in (source, target)]
    extent = rt.make_cudaExtent(3, 3, 2)
    return rt.cudaMemcpy3DParms(srcPtr=ends[0], dstPtr=ends[1], extent=extent, kind=DEFAULT)


def add_copy_node(source, target):
    parameters = rt.cudaGraphNodeParams(type=rt.cudaGraphNodeType.cudaGraphNodeTypeMemcpy)
    parameters.memcpy.copyParams = copy_3d(source, target)
    with ok(rt.cudaGraphCreate_owned(0)) as graph:
        return rt.cudaGraphAddNode(graph, None, None, 0, parameters)


def batch_3d(source, target, call=rt.cudaMemcpy3DBatchAsync, operation=rt.cudaMemcpy3DBatchOp):
    operations = [operation(srcAccessOrder=1), operation(srcAccessOrder=1)]
    for each, width in zip(operations, (1, 23), strict=True):
        each.src.type = each.dst.type = 1
        each.src.op.ptr.ptr, each.dst.op.ptr.ptr = source, target
        each.extent.width, each.extent.height, each.extent.depth = width, 1, 1
    with ok(rt.cudaStreamCreate_owned()) as stream:
        return call(2, operations, 0, stream)


COPIES = {
    "1D": lambda source, target: rt.cudaMemcpy(target, source, 23, DEFAULT),
    "2D": lambda source, target: rt.cudaMemcpy2D(target, 10, source, 10, 3, 3, DEFAULT),
    "3D": lambda source, target: rt.cudaMemcpy3D(copy_3d(source, target)),
    "node": add_copy_node,
    "batch": lambda source, target: rt.cudaMemcpyBatchAsync(
        [target], [source], [23], 1, [rt.cudaMemcpyAttributes(srcAccessOrder=1)], [0], 1, 2
    ),
    "3D batch": batch_3d,
    "driver's 3D batch": lambda source, target: batch_3d(
        source, target, cu.cuMemcpy3DBatchAsync, cu.CUDA_MEMCPY3D_BATCH_OP
    ),
}


@pytest.mark.parametrize(
    ("name", "on_host"),
    [(name, False) for name in COPIES] + [(name, True) for name in COPIES if "driver" not in name],
)
def test_both_ends_of_a_copy_are_checked(memory, name, on_host):
    def end(size, readonly=False, offset=0):
        if on_host:
            return bytes(size) if readonly else bytearray(size)
        return DeviceArray(int(memory) + offset, size, readonly)

    copy = COPIES[name]
    copy(end(23, readonly=True), end(23, offset=64))
    ok(rt.cudaDeviceSynchronize())
    for ends in (end(22), end(23)), (end(23), end(22)):
        with pytest.raises(ValueError, match="too short: has 22 bytes, and the call needs 23"):
            copy(*ends)
    with pytest.raises(TypeError, match="writable"):
        copy(end(23), end(23, readonly=True))


def test_a_fill_stays_within_its_array(memory):
    ok(rt.cudaMemset(DeviceArray(memory, 4), 0, 4))
    with pytest.raises(ValueError, match=r"cudaMemset\(\) argument 'devPtr': too short"):
        rt.cudaMemset(DeviceArray(memory, 4), 0, 5)


@pytest.mark.parametrize("wait", ["runtime's stream", "driver's stream", "device"])
def test_a_buffer_is_kept_until_its_copy_has_been_awaited(stream, memory, wait):
    gate, data = threading.Event(), bytearray(b"x" * 64)
    ok(rt.cudaLaunchHostFunc(stream, gate.wait, support.PATIENCE))
    try:
        ok(rt.cudaMemcpyAsync(memory, data, 64, DEFAULT, stream))
        with pytest.raises(BufferError):
            data.clear()
    finally:
        gate.set()
    if wait == "device":
        ok(rt.cudaDeviceSynchronize())
    else:
        ok((cu.cuStreamSynchronize if "driver" in wait else rt.cudaStreamSynchronize)(stream))
    data.clear()


def test_a_graph_keeps_the_buffers_and_callbacks_of_its_nodes(stream):
    heard, result = [], bytearray(23)
    with ok(rt.cudaGraphCreate_owned(0)) as graph:
        copy = ok(rt.cudaGraphAddMemcpyNode(graph, None, 0, copy_3d(bytes(range(23)), result)))
        host = rt.cudaHostNodeParams(fn=heard.append, userData="copied")
        ok(rt.cudaGraphAddHostNode(graph, [copy], 1, host))
        del host
        gc.collect()
        with pytest.raises(BufferError):
            result.clear()
        with ok(rt.cudaGraphInstantiate_owned(graph, 0)) as executable:
            ok(rt.cudaGraphLaunch(executable, stream))
            ok(rt.cudaStreamSynchronize(stream))
    assert (heard, result[20:]) == (["copied"], bytes([20, 21, 22]))


HOST_NODES = {
    "driver": (cu.CUDA_HOST_NODE_PARAMS, cu.cuGraphAddHostNode, cu.cuGraphHostNodeGetParams),
    "runtime": (rt.cudaHostNodeParams, rt.cudaGraphAddHostNode, rt.cudaGraphHostNodeGetParams),
}


@pytest.mark.parametrize("is_captured", [False, True])
@pytest.mark.parametrize("reader", HOST_NODES)
@pytest.mark.parametrize("writer", HOST_NODES)
def test_either_module_reads_a_host_node_back(graph, stream, writer, reader, is_captured):
    heard = []
    if is_captured:
        ok(cu.cuStreamBeginCapture(stream, 0))
        launch = cu.cuLaunchHostFunc if writer == "driver" else rt.cudaLaunchHostFunc
        ok(launch(stream, heard.append, "data"))
        first = ok(cu.cuStreamEndCapture(stream))
    else:
        make, add, _ = HOST_NODES[writer]
        first = ok(cu.cuGraphCreate(0))
        ok(add(first, None, 0, make(fn=heard.append, userData="data")))
    _, add, read = HOST_NODES[reader]
    parameters = ok(read(ok(cu.cuGraphGetNodes(first, 1))[0][0]))
    ok(cu.cuGraphDestroy(first))
    assert (parameters.fn, parameters.userData) == (heard.append, "data")
    ok(add(graph, None, 0, parameters))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        ok(cu.cuGraphLaunch(executable, stream))
        ok(cu.cuStreamSynchronize(stream))
    assert heard == ["data"]


def test_a_stream_callback_gets_the_runtimes_classes(stream):
    heard = []
    ok(rt.cudaStreamAddCallback(stream, lambda *given: heard.extend(given), "data", 0))
    ok(rt.cudaStreamSynchronize(stream))
    assert heard == [stream.handle, 0, "data"]
    assert [type(each) for each in heard[:2]] == [rt.cudaStream_t, rt.cudaError_t]


def test_a_registration_keeps_its_buffer():
    data = bytearray(8192)
    with ok(rt.cudaHostRegister_owned(data, len(data), 0)), pytest.raises(BufferError):
        data.clear()
    data.clear()


def test_a_kernel_keeps_its_library_and_has_its_arguments_checked(memory):
    library = ok(rt.cudaLibraryLoadData_owned(PTX, [], [], 0, [], [], 0))
    kernel, one = ok(rt.cudaLibraryGetKernel(library, b"store")), rt.dim3()
    ok(rt.cudaLaunchKernel(kernel, one, one, ((memory, 1, 2.0, 3), STORE_TYPES), 0, 0))
    assert stored(cu, memory) == struct.pack("ifQ", 1, 2.0, 3)

    wrong = (memory, 1, 2.0, 3), (*STORE_TYPES[:3], ctypes.c_int)
    with pytest.raises(ValueError, match="value 3 has 4 bytes, and the kernel takes 8"):
        rt.cudaLaunchKernel(kernel, one, one, wrong, 0, 0)
    node = rt.cudaKernelNodeParams(func=kernel, kernelParams=wrong)
    with ok(rt.cudaGraphCreate_owned(0)) as graph, pytest.raises(ValueError, match="value 3"):
        rt.cudaGraphAddKernelNode(graph, None, 0, node)

    library.release()
    with pytest.raises(ValueError, match="was released"):
        rt.cudaFuncGetAttributes(kernel)


def test_a_list_of_numbers_in_a_struct_may_be_an_address():
    sizes = (ctypes.c_size_t * 2)(5, 6)
    assert rt.cudaMemcpyBatchNodeParams(count=2, sizes=ctypes.addressof(sizes)).sizes == [5, 6]


def test_sizeof_takes_only_the_classes_of_structs_and_handles():
    assert (rt.sizeof(rt.dim3), rt.sizeof(rt.cudaStream_t), cu.sizeof(cu.CUdevice)) == (12, 8, 4)
    for other in int, cushim.Record, rt.cudaError_t, rt.dim3():
        with pytest.raises(TypeError, match="not the class of a struct or handle"):
            rt.sizeof(other)


def test_a_zero_dimensional_array_is_checked_like_any_buffer(memory):
    numpy = pytest.importorskip("numpy")
    with pytest.raises(ValueError, match="too short: has 4 bytes"):
        rt.cudaMemcpy(numpy.zeros((), "i4"), memory, 8, DEFAULT)
    with pytest.raises(TypeError, match="writable"):
        rt.cudaMemcpy(numpy.int64(0), memory, 8, DEFAULT)
