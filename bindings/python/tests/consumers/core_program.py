"""A cuda.core 0.3 program, in steps that compare.py can tell apart. It knows nothing of cushim."""

import ctypes
import gc
import pickle
import threading

import numpy as np
import pytest
from cuda.bindings import driver
from cuda.bindings.utils import get_cuda_native_handle
from cuda.core.experimental import (
    Device,
    EventOptions,
    GraphCompleteOptions,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    ObjectCode,
    Program,
    ProgramOptions,
    Stream,
    StreamOptions,
    launch,
    system,
)
from cuda.core.experimental.utils import StridedMemoryView
from sitecustomize import ON_SIMULATOR

SOURCE = """
extern "C" __global__ void add(float *out, float x) { out[threadIdx.x] += x; }
template <typename T> __global__ void put(T *out, T x) { out[threadIdx.x] = x; }
"""
N = 32
ONE_BLOCK = {"grid": 1, "block": N}
CODE = "ptx" if ON_SIMULATOR else "cubin"


@pytest.fixture
def device():
    device = Device()
    device.set_current()
    yield device
    gc.collect()


@pytest.fixture
def stream(device):
    stream = device.create_stream()
    yield stream
    stream.sync()
    stream.close()


def arch():
    return "sm_{}{}".format(*Device().compute_capability)


def compiled(source=SOURCE, target=CODE, names=(), **options):
    program = Program(source, "c++", ProgramOptions(arch=arch(), **options))
    return program.compile(target, name_expressions=names)


@pytest.fixture
def add(device):
    return compiled().get_kernel("add")


@pytest.fixture
def pinned(device):
    """Zeros in pinned memory, and NumPy's view of them."""
    buffer = LegacyPinnedMemoryResource().allocate(4 * N)
    values = np.from_dlpack(buffer).view(np.float32)
    values[:] = 0
    return buffer, values


def holds(values, expected):
    return ON_SIMULATOR or values.tolist() == [expected] * N  # it runs no kernels


def test_the_system():
    assert system.driver_version >= (12, 0)


def test_the_runtimes_devices(device):
    assert system.num_devices == len(system.devices) >= 1
    assert device.pci_bus_id.count(":") == 2
    device.sync()


def test_a_device(device):
    assert device.name.isprintable()
    assert len(device.uuid) == 36
    assert device.compute_capability >= (7, 0)
    assert device.properties.warp_size == 32
    assert int(device.context._handle) == int(driver.cuCtxGetCurrent()[1])


def test_every_property(device):
    kind = type(device.properties)
    names = [name for name in dir(kind) if isinstance(getattr(kind, name), property)]
    assert len(names) > 100
    assert all(isinstance(getattr(device.properties, name), int) for name in names)


def test_another_thread(device):
    seen = []

    def work():
        Device().set_current()
        seen.append(int(driver.cuCtxGetCurrent()[1]))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert seen == [int(driver.cuCtxGetCurrent()[1])]


def test_streams(device, stream):
    other = device.create_stream(options=StreamOptions(nonblocking=False, priority=-1))
    assert (other.is_nonblocking, other.priority, stream.is_nonblocking) == (False, -1, True)
    assert get_cuda_native_handle(other.handle) == other.__cuda_stream__()[1] != 0
    borrowed = Stream.from_handle(int(other.handle))
    assert (borrowed.is_nonblocking, borrowed.priority) == (False, -1)
    assert borrowed.device is device.create_stream(obj=other).device is device
    assert driver.cuStreamSynchronize(other.handle) == (driver.CUresult.CUDA_SUCCESS,)
    stream.wait(other)
    device.default_stream.sync()
    with pytest.raises(ValueError, match="out of range"):
        device.create_stream(options=StreamOptions(priority=1000))


def test_events(device, stream):
    start, end = (stream.record(options=EventOptions(enable_timing=True)) for _ in range(2))
    end.sync()
    assert end.is_done
    assert end - start >= 0
    untimed = stream.record()
    untimed.sync()
    with pytest.raises(RuntimeError, match="timing enabled"):
        untimed - start


def test_copies(device, stream, pinned):
    source, values = pinned
    values[:] = np.arange(N)
    middle = device.allocate(4 * N, stream)
    middle.copy_from(source, stream=stream)
    back = middle.copy_to(LegacyPinnedMemoryResource().allocate(4 * N), stream=stream)
    middle.close(stream)
    stream.sync()
    assert np.from_dlpack(back).view(np.float32).tolist() == list(range(N))


def test_a_view_of_a_device_array(device, stream):
    buffer = device.allocate(4 * N, stream)

    class Array:
        @property
        def __cuda_array_interface__(self):
            data = int(buffer.handle), False
            return {"shape": (N,), "typestr": "<f4", "data": data, "version": 3, "stream": 1}

    view = StridedMemoryView(Array(), int(stream.handle))
    assert (view.ptr, view.device_id) == (int(buffer.handle), device.device_id)
    buffer.close(stream)


def test_running_out_of_memory(device, stream):
    with pytest.raises(Exception, match="CUDA_ERROR_OUT_OF_MEMORY"):
        device.allocate(1 << 45, stream)


def test_a_launch(stream, add, pinned):
    launch(stream, LaunchConfig(**ONE_BLOCK), add, pinned[0], np.float32(2))
    launch(stream, LaunchConfig(**ONE_BLOCK), add, pinned[1].ctypes.data, ctypes.c_float(3))
    stream.sync()
    assert holds(pinned[1], 5)


@pytest.mark.parametrize("more", [{"cooperative_launch": True}, {"cluster": 1}, {"shmem_size": 64}])
def test_a_launch_with_attributes(device, stream, add, pinned, more):
    if "cluster" in more and device.compute_capability < (9, 0):
        pytest.skip("needs compute capability 9.0")
    launch(stream, LaunchConfig(**ONE_BLOCK, **more), add, pinned[0], np.float32(2))
    stream.sync()
    assert holds(pinned[1], 2)


def test_a_template_from_a_pickle(device, stream, pinned):
    code = pickle.loads(pickle.dumps(compiled(names=["put<float>"])))
    kernel = code.get_kernel("put<float>")
    launch(stream, LaunchConfig(**ONE_BLOCK), kernel, pinned[0], np.float32(4))
    stream.sync()
    assert holds(pinned[1], 4)


def test_code_from_a_file(device, tmp_path):
    (tmp_path / "code").write_bytes(compiled().code)
    load = ObjectCode.from_ptx if CODE == "ptx" else ObjectCode.from_cubin
    assert load(str(tmp_path / "code")).get_kernel("add").num_arguments == 2


def test_a_kernels_description(add):
    assert [tuple(argument) for argument in add.arguments_info] == [(0, 8), (8, 4)]
    assert add.attributes.max_threads_per_block() >= N


def test_occupancy(add):
    assert add.occupancy.max_active_blocks_per_multiprocessor(N, 0) > 0
    assert add.occupancy.max_potential_block_size(0, 256).max_block_size == 256
    no_memory = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(lambda _: 0)
    # cuda.core calls what getPtr() gives.
    function = driver.CUoccupancyB2DSize(_ptr=ctypes.cast(no_memory, ctypes.c_void_p).value)
    assert add.occupancy.max_potential_block_size(function, 256).max_block_size == 256


def test_a_compile_error(device):
    with pytest.raises(Exception, match=r"(?s)NVRTC_ERROR_COMPILATION.*oops"):
        compiled("int f() { return oops; }")


def test_a_missing_kernel(device):
    with pytest.raises(Exception, match="CUDA_ERROR_NOT_FOUND"):
        compiled().get_kernel("nothing")


def test_linking_with_nvjitlink(device, stream, pinned):
    sources = (
        '__device__ float six(); extern "C" __global__ void k(float *o){ o[threadIdx.x] = six(); }',
        "__device__ float six() { return 6; }",
    )
    parts = [compiled(source, "ptx", relocatable_device_code=True) for source in sources]
    linker = Linker(*parts, options=LinkerOptions(arch=arch()))
    assert linker.backend == "nvJitLink"
    launch(stream, LaunchConfig(**ONE_BLOCK), linker.link("cubin").get_kernel("k"), pinned[0])
    stream.sync()
    assert holds(pinned[1], 6)


def adding(device, add, buffer, x):
    builder = device.create_graph_builder().begin_building()
    launch(builder, LaunchConfig(**ONE_BLOCK), add, buffer, np.float32(x))
    return builder


def test_a_graph_and_its_update(device, stream, add, pinned):
    graph = adding(device, add, pinned[0], 1).end_building().complete()
    graph.upload(stream)
    graph.launch(stream)
    graph.update(adding(device, add, pinned[0], 10).end_building())
    graph.launch(stream)
    stream.sync()
    assert holds(pinned[1], 11)


def test_a_graph_with_branches_and_a_child(device, stream, add, pinned):
    left, right = adding(device, add, pinned[0], 1).split(2)
    right.add_child(adding(device, add, pinned[0], 2).end_building())
    builder = left.join(left, right).end_building()
    builder.complete(GraphCompleteOptions(auto_free_on_launch=True)).launch(stream)
    stream.sync()
    assert holds(pinned[1], 3)


@pytest.mark.parametrize("condition", [0, 1])
def test_a_conditional_graph(device, stream, add, pinned, condition):
    builder = adding(device, add, pinned[0], 1)
    bodies = builder.if_else(builder.create_conditional_handle(default_value=condition))
    for body, x in zip(bodies, (10, 20), strict=True):
        launch(body.begin_building(), LaunchConfig(**ONE_BLOCK), add, pinned[0], np.float32(x))
        body.end_building()
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert holds(pinned[1], 11 if condition else 21)
