"""The same calls through cuda-bindings and through cushim must give the same results."""

import ctypes
import enum
import functools
import inspect
import json
import os
import re
import shutil
import struct
import sys

import pytest

import cushim
import recorder
import support
from cushim import driver, nvrtc, runtime
from support import PTX, STORE_TYPES, ok, stored

their_driver = pytest.importorskip("cuda.bindings.driver", reason="needs cuda-bindings")
their_nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="needs cuda-bindings")
if support.ON_SIMULATOR:
    recorder.redirect("runtime", ctypes.CDLL(os.environ["CUSHIM_CUDART_LIBRARY"]))
their_runtime = pytest.importorskip("cuda.bindings.runtime", reason="needs cuda-bindings")
PAIRS = [(driver, their_driver), (runtime, their_runtime), (nvrtc, their_nvrtc)]
same_release = pytest.mark.skipif(
    their_driver.CUDA_VERSION != driver.CUDA_VERSION,
    reason="cuda-bindings was built from another release's headers",
)


def shape(value):
    """What must be equal. Handles differ between runs, so only their class and nullness count."""
    kind = type(value).__name__
    if isinstance(value, list | tuple):
        return kind, [shape(item) for item in value]
    if isinstance(value, int) and hasattr(value, "name"):
        return kind, value.name
    if hasattr(value, "getPtr"):
        return kind, hasattr(value, "__int__") and int(value) != 0
    return value


def devices(cu):
    yield cu.cuDriverGetVersion(), cu.cuDeviceGetCount(), cu.cuDeviceGet(0), cu.cuDeviceGet(99)
    yield cu.cuDeviceGetName(64, 0), cu.cuDeviceGetPCIBusId(16, 0), cu.cuDeviceTotalMem(0)
    yield ok(cu.cuDeviceGetUuid(0)).bytes, cu.cuDeviceComputeCapability(0)
    yield cu.cuDeviceGetAttribute(cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)
    yield cu.cuGetErrorName(cu.CUresult(2)), cu.cuGetErrorString(cu.CUresult(2))
    yield cu.cuCtxGetCurrent(), int(ok(cu.cuCtxGetCurrent())), cu.cuCtxGetDevice()
    yield cu.cuCtxGetFlags(), cu.cuCtxGetId(None), cu.cuCtxGetStreamPriorityRange()
    yield cu.cuDevicePrimaryCtxGetState(0), cu.cuGetProcAddress(b"cuNothing", 12000, 0)


def memory(cu):
    yield cu.cuMemAlloc(0)
    address, result = ok(cu.cuMemAlloc(64)), bytearray(64)
    yield address, cu.cuMemGetAddressRange(int(address) + 8)
    yield cu.cuMemcpyHtoD(address, bytes(range(64)), 64), cu.cuMemsetD16(address, 0xABCD, 4)
    yield cu.cuMemcpyDtoH(result, address, 64), bytes(result)
    yield cu.cuMemcpyHtoD(address, bytes(65), 65)
    names = ["CONTEXT", "MEMORY_TYPE", "DEVICE_POINTER", "IS_MANAGED", "DEVICE_ORDINAL"]
    attributes = [getattr(cu.CUpointer_attribute, "CU_POINTER_ATTRIBUTE_" + n) for n in names]
    yield [cu.cuPointerGetAttribute(attribute, address) for attribute in attributes]
    yield cu.cuPointerGetAttributes(len(attributes), attributes, address)

    copy = cu.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcDevice, copy.srcPitch = cu.CUmemorytype(2), address, 16
    copy.dstMemoryType, copy.dstHost, copy.dstPitch = cu.CUmemorytype(1), result, 4
    copy.WidthInBytes, copy.Height = 4, 3
    yield cu.cuMemcpy2D(copy), bytes(result), copy.srcDevice, copy.srcMemoryType
    pinned = ok(cu.cuMemHostAlloc(64, cu.CU_MEMHOSTALLOC_PORTABLE))
    yield type(pinned), cu.cuMemcpyDtoH(pinned, address, 64), ctypes.string_at(pinned, 64)
    yield cu.cuMemFreeHost(pinned), cu.cuMemFree(address), cu.cuMemFree(address)


def pools(cu):
    properties = cu.CUmemPoolProps()
    properties.allocType = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    pool = ok(cu.cuMemPoolCreate(properties))
    threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    yield pool, cu.cuMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(2**40))
    value = ok(cu.cuMemPoolGetAttribute(pool, threshold))
    yield value, int(value)
    address = ok(cu.cuMemAllocFromPoolAsync(64, pool, 0))
    yield address, cu.cuMemFreeAsync(address, 0), cu.cuStreamSynchronize(0)
    yield cu.cuMemPoolDestroy(pool)


def streams(cu):
    stream, event = ok(cu.cuStreamCreateWithPriority(1, -1)), ok(cu.cuEventCreate(0))
    yield stream, event, cu.cuStreamGetFlags(stream), cu.cuStreamGetPriority(stream)
    yield cu.cuEventRecord(event, stream), cu.cuEventSynchronize(event), cu.cuStreamQuery(stream)
    yield cu.cuEventElapsedTime(event, event), cu.cuStreamGetCtx(stream)
    mode = ok(cu.cuThreadExchangeStreamCaptureMode(cu.CUstreamCaptureMode(2)))
    yield mode, cu.cuThreadExchangeStreamCaptureMode(mode)

    address = ok(cu.cuMemAlloc(8))
    yield cu.cuStreamBeginCapture(stream, mode), cu.cuMemsetD8Async(address, 1, 8, stream)
    status, state, _, *rest = cu.cuStreamGetCaptureInfo(stream)
    yield status, state, rest, cu.cuStreamIsCapturing(stream)
    graph = ok(cu.cuStreamEndCapture(stream))
    yield graph, cu.cuGraphDestroy(graph), cu.cuMemFree(address)
    yield cu.cuEventDestroy(event), cu.cuStreamDestroy(stream)


def graphs(cu):
    graph = ok(cu.cuGraphCreate(0))
    first = ok(cu.cuGraphAddEmptyNode(graph, None, 0))
    second = ok(cu.cuGraphAddEmptyNode(graph, [first], 1))
    third = ok(cu.cuGraphAddEmptyNode(graph, [], 0))
    yield cu.cuGraphAddDependencies(graph, [second], [third], None, 1)
    yield cu.cuGraphGetNodes(graph), cu.cuGraphGetNodes(graph, 5), cu.cuGraphGetRootNodes(graph, 1)
    yield cu.cuGraphGetEdges(graph, numEdges=2), cu.cuGraphNodeGetDependencies(third, 1)
    yield cu.cuGraphNodeGetType(first), ok(cu.cuGraphGetRootNodes(graph, 1))[0] == [first]
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    yield ok(cu.cuGraphExecUpdate(executable, graph)).result
    yield cu.cuGraphExecDestroy(executable), cu.cuGraphDestroy(graph)


def kernels(cu):
    module, out = ok(cu.cuModuleLoadData(PTX)), ok(cu.cuMemAlloc(16))
    kernel = ok(cu.cuModuleGetFunction(module, b"store"))
    yield module, kernel, cu.cuModuleGetFunction(module, b"nothing")
    yield cu.cuFuncGetName(kernel), cu.cuFuncGetParamInfo(kernel, 3)
    arguments = (out, cu.CUresult(2), 0.25, 7), (None, None, *STORE_TYPES[2:])
    yield cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
    assert stored(cu, out) == struct.pack("ifQ", 2, 0.25, 7)

    config, attribute = cu.CUlaunchConfig(), cu.CUlaunchAttribute()
    config.gridDimX = config.gridDimY = config.gridDimZ = 1
    config.blockDimX = config.blockDimY = config.blockDimZ = 1
    attribute.id, attribute.value.priority = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PRIORITY, -1
    config.attrs, config.numAttrs = [attribute], 1
    yield cu.cuLaunchKernelEx(config, kernel, ((int(out), -3, 2.0, 9), STORE_TYPES), 0)
    yield stored(cu, out), config.attrs[0].value.priority
    yield cu.cuMemFree(out), cu.cuModuleUnload(module)


def loose_values(cu):
    numpy = pytest.importorskip("numpy")
    for size in 64.0, numpy.float32(64), numpy.array(64), numpy.array(64.0), numpy.int8(64):
        address = ok(cu.cuMemAlloc(size))
        yield cu.cuMemGetAddressRange(address)[2], cu.cuMemFree(address)
    location, handle = cu.CUmemLocation(), cu.CUmemFabricHandle()
    location.id, handle.data = 3.0, list(range(64))
    yield location.id, handle.data, int(cu.cuuint64_t(numpy.array(5)))


def loose_kernel_arguments(cu):
    if ctypes.sizeof(ctypes.c_wchar) != 4:
        pytest.skip("the kernel has no parameter as narrow as Windows' wchar_t")
    module, out = ok(cu.cuModuleLoadData(PTX)), ok(cu.cuMemAlloc(16))
    kernel = ok(cu.cuModuleGetFunction(module, b"store"))
    types = ctypes.c_void_p, ctypes.c_wchar, ctypes.c_float, ctypes.c_double
    for maker in driver, their_driver:
        for pointer in maker.CUdeviceptr(_ptr=int(out)), maker.CUmemLocation(_ptr=int(out)):
            arguments = (pointer, "\u20ac", 2, ctypes.c_float(0.5)), types
            yield cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
            assert stored(cu, out) == struct.pack("ifd", 0x20AC, 2, 0.5)
    yield cu.cuMemFree(out), cu.cuModuleUnload(module)


@pytest.mark.parametrize(
    "calls",
    [devices, memory, pools, streams, graphs, kernels, loose_values, loose_kernel_arguments],
)
def test_the_same_calls_give_the_same_results(context, calls):
    assert [shape(step) for step in calls(driver)] == [shape(step) for step in calls(their_driver)]


def runtime_devices(rt):
    yield rt.cudaDriverGetVersion(), rt.cudaRuntimeGetVersion(), rt.cudaGetDeviceCount()
    yield rt.cudaSetDevice(99), rt.cudaPeekAtLastError(), rt.cudaGetLastError()
    yield rt.cudaGetLastError(), rt.cudaGetDevice(), rt.cudaDeviceGetPCIBusId(16, 0)
    properties = ok(rt.cudaGetDeviceProperties(0))
    yield properties.name, properties.uuid.bytes, properties.maxGridSize, properties.major
    yield rt.cudaDeviceGetAttribute(rt.cudaDeviceAttr.cudaDevAttrWarpSize, 0)
    yield rt.cudaGetErrorName(rt.cudaError_t(2)), rt.cudaGetErrorString(rt.cudaError_t(2))


def runtime_memory(rt):
    kind, result = rt.cudaMemcpyKind, bytearray(64)
    address = ok(rt.cudaMalloc(64))
    yield type(address), ok(rt.cudaPointerGetAttributes(address)).type
    yield rt.cudaMemcpy(address, bytes(range(64)), 64, kind.cudaMemcpyHostToDevice)
    yield rt.cudaMemset2D(address, 16, 255, 2, 4)
    yield rt.cudaMemcpy2D(result, 4, address, 16, 4, 4, kind.cudaMemcpyDefault), bytes(result)

    description = ok(rt.cudaCreateChannelDesc(8, 0, 0, 0, rt.cudaChannelFormatKind(1)))
    array = ok(rt.cudaMalloc3DArray(description, rt.make_cudaExtent(4, 4, 4), 0))
    copy = rt.cudaMemcpy3DParms()
    copy.srcPtr, copy.dstArray = rt.make_cudaPitchedPtr(address, 4, 4, 4), array
    copy.extent, copy.kind = rt.make_cudaExtent(4, 4, 4), kind.cudaMemcpyDeviceToDevice
    yield array, rt.cudaMemcpy3D(copy), ok(rt.cudaArrayGetInfo(array))[1].depth
    yield rt.cudaFreeArray(array), rt.cudaFree(address)


def runtime_graphs(rt):
    stream, address = ok(rt.cudaStreamCreateWithFlags(1)), ok(rt.cudaMalloc(8))
    yield stream, rt.cudaStreamBeginCapture(stream, rt.cudaStreamCaptureMode(2))
    yield rt.cudaMemsetAsync(address, 7, 8, stream), rt.cudaStreamIsCapturing(stream)
    graph = ok(rt.cudaStreamEndCapture(stream))
    (node,), _ = ok(rt.cudaGraphGetNodes(graph, 1))
    yield rt.cudaGraphGetNodes(graph), rt.cudaGraphNodeGetType(node)
    yield rt.cudaGraphAddEmptyNode(graph, [node], 1), rt.cudaGraphGetEdges(graph, 1)
    executable, result = ok(rt.cudaGraphInstantiate(graph, 0)), bytearray(8)
    yield rt.cudaGraphLaunch(executable, stream), rt.cudaStreamSynchronize(stream)
    yield rt.cudaMemcpy(result, address, 8, rt.cudaMemcpyKind.cudaMemcpyDefault), bytes(result)
    yield rt.cudaGraphExecDestroy(executable), rt.cudaGraphDestroy(graph)
    yield rt.cudaFree(address), rt.cudaStreamDestroy(stream)


@pytest.mark.parametrize("calls", [runtime_devices, runtime_memory, runtime_graphs])
def test_the_same_calls_of_the_runtime_give_the_same_results(cudart, calls):
    if ok(runtime.cudaRuntimeGetVersion()) != ok(their_runtime.cudaRuntimeGetVersion()):
        pytest.skip("the installed libcudart is not the release that cuda-bindings has built in")
    ours, theirs = ([shape(step) for step in calls(rt)] for rt in (runtime, their_runtime))
    assert ours == theirs


def compiled(compiler, source):
    program = ok(compiler.nvrtcCreateProgram(source, b"a.cu", 0, [], []))
    ok(compiler.nvrtcCompileProgram(program, 1, [b"--fmad=false"]))
    ptx = b" " * ok(compiler.nvrtcGetPTXSize(program))
    ok(compiler.nvrtcGetPTX(program, ptx))
    ok(compiler.nvrtcDestroyProgram(program))
    return ptx


SCALE = b'extern "C" __global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }'


def test_nvrtc_gives_the_same_results():
    ours, theirs = (
        shape([m.nvrtcVersion(), m.nvrtcGetSupportedArchs(), compiled(m, SCALE)])
        for m in (nvrtc, their_nvrtc)
    )
    assert ours == theirs


@pytest.mark.parametrize(("cu", "compiler"), [(driver, nvrtc), (their_driver, their_nvrtc)])
def test_a_compiled_kernel_works_on_cupys_memory(gpu, context, cu, compiler):
    cupy = pytest.importorskip("cupy")
    module = ok(cu.cuModuleLoadData(compiled(compiler, SCALE)))
    kernel, values = ok(cu.cuModuleGetFunction(module, b"scale")), cupy.arange(64, dtype="f")
    arguments = (values.data.ptr, 3.0), (ctypes.c_void_p, ctypes.c_float)
    ok(cu.cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, arguments, 0))
    ours = ok(cu.cuMemAlloc(256))
    ok(cu.cuMemcpyDtoD(ours, values.data.ptr, 256))
    pointer = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(int(ours), 256, None), 0)
    assert cupy.ndarray(64, "f", pointer).tolist() == [3.0 * i for i in range(64)]
    ok(cu.cuMemFree(ours))
    ok(cu.cuModuleUnload(module))


@pytest.mark.parametrize("maker", [driver, runtime, their_driver, their_runtime])
def test_each_takes_the_others_handles(cudart, maker):
    create = getattr(maker, "cuStreamCreate", None) or maker.cudaStreamCreateWithFlags
    stream = ok(create(1))
    assert [ok(cu.cuStreamGetFlags(stream)) for cu in (driver, their_driver)] == [1, 1]
    assert [ok(rt.cudaStreamGetFlags(stream)) for rt in (runtime, their_runtime)] == [1, 1]
    ok(driver.cuStreamDestroy(stream))


def test_the_runtimes_handles_derive_from_the_same_classes():
    derived = [
        (name, other.__base__.__name__)
        for name, _, other in shared(runtime, their_runtime)
        if isinstance(other, type) and other.__base__.__module__ == their_driver.__name__
    ]
    assert len(derived) >= 9
    for name, base in derived:
        assert getattr(runtime, name).__base__ is getattr(driver, base)


def test_their_structs_pass_for_ours(cudart):
    copy, source, result = their_runtime.cudaMemcpy3DParms(), b"abcdefgh", bytearray(8)
    copy.srcPtr = their_runtime.make_cudaPitchedPtr(source, 4, 4, 2)
    copy.dstPtr = their_runtime.make_cudaPitchedPtr(result, 4, 4, 2)
    copy.extent = their_runtime.make_cudaExtent(3, 2, 1)
    ok(runtime.cudaMemcpy3D(copy))
    assert result == b"abc\0efg\0"
    assert runtime.cudaMemcpy3DParms(extent=copy.extent).extent.width == 3
    with pytest.raises(TypeError, match=r"expected cushim\.runtime\.cudaPos"):
        runtime.cudaMemcpy3DParms(srcPos=copy.extent)

    attribute = their_driver.CUlaunchAttribute()
    attribute.value.priority = 7
    assert driver.CUlaunchConfig(attrs=[attribute]).attrs[0].value.priority == 7


def shared(ours, theirs):
    return [(n, getattr(ours, n), getattr(theirs, n)) for n in ours.__all__ if hasattr(theirs, n)]


def public(names):
    return {name for name in names if not name.startswith(("_", "anon_"))}


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_every_name_is_there(ours, theirs):
    leaked = {"Any", "Optional", "ctypes", "cuda"}
    leaked |= {"cudaBindingsDriverGlobal", "cudaBindingsRuntimeGlobal"}
    assert public(dir(theirs)) - set(dir(ours)) <= leaked
    assert ours.unbound_functions() == {}


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_functions_have_the_same_parameters(ours, theirs):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in found if p.name != "queued"]

    for name, mine, other in shared(ours, theirs):
        if inspect.isroutine(mine):
            assert parameters(mine) == parameters(other), name


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
@same_release
def test_enums_and_constants_have_the_same_values(ours, theirs):
    for name, mine, other in shared(ours, theirs):
        if isinstance(mine, int):
            assert mine == other, name
        elif isinstance(mine, type) and issubclass(mine, int):
            assert dict(mine.__members__) == dict(other.__members__), name


def classes(ours, theirs, base):
    found = [
        (name, mine, other)
        for name, mine, other in shared(ours, theirs)
        if isinstance(mine, type) and issubclass(mine, base)
        # Theirs are only views, which CUstreamBatchMemOpParams has as its fields.
        if not re.fullmatch("CUstreamMemOp.*Params_st", name)
    ]
    assert found
    return found


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
@same_release
def test_classes_have_the_same_sizes_and_first_bytes(ours, theirs):
    for name, mine, other in classes(ours, theirs, (cushim.Record, cushim.Handle)):
        size, made = ours.sizeof(mine), (mine(), other())
        if support.ON_WINDOWS and name == "cudaPointerAttributes":
            # It ends in eight unused longs, and the tables have Linux's. See docs/windows.md.
            size -= 8 * (8 - ctypes.sizeof(ctypes.c_long))
        assert size == theirs.sizeof(other), name
        assert len({ctypes.string_at(each.getPtr(), size) for each in made}) == 1, name


# cuda-bindings has the first read-only. See "Differences" in docs/python.md for the others.
UNLIKE_FIELDS = {"bytes", "dstActBytes", "nextResource"}


def sample_for(name, value):
    """Something else that a field with this value should take, or None."""
    if isinstance(value, enum.Enum):
        return max(type(value))
    if isinstance(value, int | float | cushim.Handle):
        return 1
    if isinstance(value, list) and value and isinstance(value[0], int | float):
        return list(range(1, len(value) + 1))
    if name == "name" and value == b"":
        return b"GPU".ljust(256, b"\0")
    return bytes(i % 99 + 1 for i in range(len(value))) if isinstance(value, bytes) else None


def fields_of(ours, theirs, path=()):
    """Ours also shows padding and what is reserved."""
    names = public(dir(theirs)) - UNLIKE_FIELDS - {"getPtr"}
    extra = public(vars(type(ours))) - names - UNLIKE_FIELDS
    assert all(name.startswith(("reserved", "pad", "unused")) for name in extra), path
    for name in names:
        value = getattr(ours, name)
        if isinstance(value, cushim.Record):
            yield from fields_of(value, getattr(theirs, name), (*path, name))
        elif sample_for(name, value) is not None:
            yield path, name, sample_for(name, value)


def reading(record, field):
    try:
        value = getattr(record, field)
    except ValueError:  # theirs refuses what is no member of the enum
        return None
    if hasattr(value, "name") or hasattr(value, "getPtr"):
        return hasattr(value, "name"), int(value)
    return type(value), value


@pytest.mark.parametrize(("ours", "theirs"), PAIRS[:2])
@same_release
def test_every_field_of_every_struct_has_the_same_bytes_and_reads_the_same(ours, theirs):
    compared = 0
    for name, mine, other in classes(ours, theirs, cushim.Record):
        for path, field, sample in fields_of(mine(), other(), (name,)):
            written, memory = mine(), mine()
            holders = [
                functools.reduce(getattr, path[1:], record)
                for record in (written, other(memory.getPtr()))
            ]
            is_enum = isinstance(sample, enum.Enum)
            setattr(holders[0], field, sample)
            setattr(
                holders[1],
                field,
                getattr(theirs, type(sample).__name__)(sample) if is_enum else sample,
            )
            assert bytes(written) == bytes(memory), (path, field)
            if type(sample) is not int or reading(holders[1], field):
                assert reading(holders[0], field) == reading(holders[1], field), (path, field)
            compared += 1
    assert compared > 700


@same_release
def test_a_list_sets_its_count_where_theirs_does():
    compared = 0
    for ours, theirs in PAIRS[:2]:
        for name, mine, other in classes(ours, theirs, cushim.Record):
            for field, item in re.findall(r"^ *(\w+) : (?:list\[)?(\w+)", other.__doc__, re.M):
                records = mine(), other()
                if field in ("dsts", "srcs", "phGraph_out", *UNLIKE_FIELDS) or any(
                    not isinstance(value, list) or value
                    for value in (getattr(record, field) for record in records)
                ):
                    continue
                for module, record in zip((ours, theirs), records, strict=True):
                    setattr(record, field, [getattr(module, item)()] * 3)
                counts = [count for count in vars(mine) if re.search("^num|ount$", count)]
                assert len({tuple(getattr(r, c) for c in counts) for r in records}) == 1, name
                compared += 1
    assert compared > 30


# By function, as a pattern: the cases in which the two are meant to differ in what they return.
UNLIKE_RESULTS = {
    "cu(da)?GraphExecUpdate|cuMemBatchDecompressAsync|nvrtc.*BundledHeaders.*": "status 1",
    "cuGetError(Name|String)": "status 1",  # ours knows the header's names without the driver
    "cuDeviceGetLuid|cuTexRefGetBorderColor": "status 0",
    ".*Register.*(Callback|Notification)": "status 0",  # the handle is a token of cushim's
}
# No argument suits both of the first two, and the recorder cannot answer the third's question.
NOT_COMPARED = (
    "cuTexRefSetBorderColor .*|cuPointerSetAttribute .*P2P_TOKENS.*|nvrtcGetSupportedArchs .*"
)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
@same_release
def test_every_function_passes_and_returns_the_same(ours, theirs, tmp_path):
    module = ours.__name__.removeprefix("cushim.")
    script = f"recorder.report({module!r}, {str(tmp_path / 'recorder.so')!r})"
    compared = set()
    for name, case, mine, other in json.loads(support.run_script("import recorder", script)):
        if re.fullmatch(NOT_COMPARED, f"{name} {case}"):
            compared.add(name)
        elif other["reached"] is not None:  # it has no type for some attributes
            compared.add(name)
            assert mine["reached"] == other["reached"], (name, case)
            unlike = any(re.fullmatch(key, name) for key, c in UNLIKE_RESULTS.items() if c == case)
            assert (mine["returned"] != other["returned"]) == unlike, (name, case, mine, other)
    functions = {function["name"] for function in recorder.model_of(module)["functions"]}
    assert compared == functions & set(dir(theirs))
