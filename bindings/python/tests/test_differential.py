"""The same calls through cuda-bindings and through cushim must give the same results."""

import ast
import ctypes
import enum
import functools
import inspect
import struct
from pathlib import Path

import pytest

import cushim
import support
from cushim import driver, nvrtc
from support import PTX, STORE_TYPES, ok, stored

their_driver = pytest.importorskip("cuda.bindings.driver", reason="needs cuda-bindings")
their_nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="needs cuda-bindings")
PAIRS = [(driver, their_driver), (nvrtc, their_nvrtc)]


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


def test_each_takes_the_others_handles(context):
    for maker, user in (driver, their_driver), (their_driver, driver):
        stream = ok(maker.cuStreamCreate(1))
        assert ok(user.cuStreamGetFlags(stream)) == 1
        ok(maker.cuStreamDestroy(stream))


def shared(ours, theirs):
    return [(n, getattr(ours, n), getattr(theirs, n)) for n in ours.__all__ if hasattr(theirs, n)]


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_functions_have_the_same_names_and_parameters(ours, theirs):
    missing = {name for name in ours.function_pointers() if not hasattr(theirs, name)}
    deprecated = {name for name in missing if name.startswith("cuGL")} - {"cuGLGetDevices"}
    assert missing - deprecated <= {"cuGraphInstantiateWithFlags", "cuProfilerInitialize"}
    for name in ours.function_pointers().keys() - missing:
        mine, other = (inspect.signature(getattr(m, name)).parameters for m in (ours, theirs))
        assert [p for p in mine if p != "queued"] == list(other), name


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_enums_constants_and_fields_agree(ours, theirs):
    """cuda-bindings may be of a later toolkit, which adds and renames a few things."""
    absent, compared = set(), 0
    for name, mine, other in shared(ours, theirs):
        if isinstance(mine, int) and name != "CUDA_VERSION":
            assert mine == other, name
        elif isinstance(mine, type) and issubclass(mine, int):
            for member, value in mine.__members__.items():
                if not hasattr(other, member):
                    absent.add(name)
                elif not member.endswith(("MAX", "OPTIONS")):
                    assert getattr(other, member) == value, member
        elif isinstance(mine, type) and issubclass(mine, cushim.Record):
            fields = {f for f in vars(mine) if not f.startswith(("_", "reserved", "pad"))}
            assert fields <= set(dir(other)), name
        compared += isinstance(mine, type)
    assert absent <= {"CUatomicOperationCapability"}
    assert compared >= (250 if ours is driver else 2)


# cuda-bindings has the first two read-only, and the last as a list.
UNLIKE_FIELDS = {"bytes", "dstActBytes", "nextResource"}


def sample_for(value):
    """Something else that a field with this value should take, or None."""
    if isinstance(value, enum.Enum):
        return max(type(value))
    if isinstance(value, int | float | cushim.Handle):
        return 1
    return bytes(range(1, len(value) + 1)) if isinstance(value, bytes) and value else None


def fields_of(record, path=()):
    for name in vars(type(record)):
        value = None if name.startswith(("_", "reserved", "pad")) else getattr(record, name)
        if isinstance(value, cushim.Record):
            yield from fields_of(value, (*path, name))
        elif sample_for(value) is not None:
            yield path, name, sample_for(value)


def test_every_field_of_every_struct_sets_the_same_bytes():
    compared = 0
    for name, mine, other in shared(driver, their_driver):
        if not (isinstance(mine, type) and issubclass(mine, cushim.Record)):
            continue
        for path, field, sample in fields_of(mine()):
            if field in UNLIKE_FIELDS:
                continue
            ours, memory = mine(), mine()
            theirs = other(memory.getPtr())
            setattr(functools.reduce(getattr, path, ours), field, sample)
            is_enum = isinstance(sample, enum.Enum)
            value = getattr(their_driver, type(sample).__name__)(sample) if is_enum else sample
            setattr(functools.reduce(getattr, path, theirs), field, value)
            assert bytes(ours) == bytes(memory), (name, path, field)
            compared += 1
    assert compared > 1000


def harmless_arguments(cu, function):
    """Values of the types that the stubs give, for a call that the simulator will refuse."""
    special = {
        "cuMemBatchDecompressAsync": (cu.CUmemDecompressParams(), 1, 0, 0),
        "cuPointerSetAttribute": (1, cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 0),
        "cuStreamSetAttribute": (0, cu.CUstreamAttrID(1), cu.CUstreamAttrValue()),
        "cuGraphKernelNodeSetAttribute": (0, cu.CUkernelNodeAttrID(1), cu.CUkernelNodeAttrValue()),
        "cuDeviceSetGraphMemAttribute": (0, cu.CUgraphMem_attribute(1), cu.cuuint64_t(0)),
        "cuLogicalEndpointExport": (0, cu.CUlogicalEndpointIpcHandleType(1)),
        "cuMemGetLocationInfo": (0, 0, 0, 0, None),
        "cuGraphicsMapResources": (1, cu.CUgraphicsResource(), 0),
        "cuGraphicsUnmapResources": (1, cu.CUgraphicsResource(), 0),
        "cuTexRefSetBorderColor": (0, [0.0] * 4 if cu is driver else 0.0),
    }

    def by_type(argument):
        first = ast.unparse(argument.annotation).split(" | ")[0].split("[")[0]
        if first.startswith("_") or first in ("int", "float", "object"):
            return {"_List": [], "_Text": b"x"}.get(first, 0)
        kind = getattr(cu, first)
        return next(iter(kind)) if issubclass(kind, int) else kind()

    return special.get(function.name) or map(by_type, function.args.args)


def test_every_function_returns_as_many_outputs(context, sim):
    stubs = ast.parse(Path(driver.__file__).with_suffix(".pyi").read_text()).body
    functions = [
        function
        for function in stubs
        if isinstance(function, ast.FunctionDef)
        and hasattr(their_driver, function.name)
        and driver.has_function(function.name)  # the simulator may be of an older release
        # cuda-bindings asks for these at a version that hides them.
        and not function.name.startswith("cuLogs")
        # It changes its argument there, and ours returns the resource.
        and function.name != "cuEGLStreamConsumerAcquireFrame"
    ]
    assert len(functions) >= 440
    ok(their_driver.cuInit(0))  # it looks all its functions up now
    sim.fail(None, 801, nth=0)
    try:
        for function in functions:
            ours, theirs = (
                getattr(cu, function.name)(*harmless_arguments(cu, function))
                for cu in (driver, their_driver)
            )
            assert len(ours) == len(theirs), function.name
    finally:
        support.library.cushim_sim_clear_hooks()
