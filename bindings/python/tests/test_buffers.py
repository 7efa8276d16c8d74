"""A host buffer lives, and cannot be resized, for as long as the GPU or the driver may use it."""

import array
import contextlib
import ctypes
import gc
import mmap
import sys
import threading
import time
import weakref

import pytest

import cushim
from cushim import driver as cu
from support import (
    ON_SIMULATOR,
    PATIENCE,
    PTX,
    WITH_CONTEXT,
    Token,
    elsewhere,
    eventually,
    garbage,
    ok,
    run_script,
    together,
)

SIZE = 256
HOST, DEVICE = cu.CUmemorytype.CU_MEMORYTYPE_HOST, cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL


class Buffer(bytearray):
    """Unlike a plain bytearray, it can have weak references."""


def filled(byte):
    return Buffer([byte] * SIZE)


def is_lent(buffer):
    try:
        buffer.append(0)
    except BufferError:
        return True
    buffer.pop()
    return False


def stays_lent(buffer):
    assert cushim.flush(PATIENCE)
    return is_lent(buffer)


def contents(memory):
    result = bytearray(SIZE)
    ok(cu.cuMemcpyDtoH(result, memory, SIZE))
    return set(result)


@contextlib.contextmanager
def stalled(stream, seconds=PATIENCE):
    go = threading.Event()
    ok(cu.cuLaunchHostFunc(stream, lambda _: go.wait(seconds), None))
    try:
        yield
    finally:
        go.set()


def upload(source, memory, kind=cu.CUDA_MEMCPY3D):
    copy = kind(srcMemoryType=HOST, srcHost=source, dstMemoryType=DEVICE, dstDevice=memory)
    copy.WidthInBytes = copy.srcPitch = copy.dstPitch = SIZE
    copy.Height = 1
    if kind is cu.CUDA_MEMCPY3D:
        copy.Depth = copy.srcHeight = copy.dstHeight = 1
    return copy


def run(executable, stream, memory):
    ok(cu.cuGraphLaunch(executable, stream))
    ok(cu.cuStreamSynchronize(stream))
    return contents(memory)


UPLOADS = {
    "argument": lambda source, to, stream: cu.cuMemcpyHtoDAsync(to, source, SIZE, stream),
    "view": lambda source, to, stream: cu.cuMemcpyHtoDAsync(to, memoryview(source), SIZE, stream),
    "2D": lambda source, to, stream: cu.cuMemcpy2DAsync(
        upload(source, to, cu.CUDA_MEMCPY2D), stream
    ),
    "3D": lambda source, to, stream: cu.cuMemcpy3DAsync(upload(source, to), stream),
}
each_upload = pytest.mark.parametrize("copy", UPLOADS.values(), ids=UPLOADS)


# Copies on a stream


@each_upload
def test_a_source_lives_until_its_copy_is_done(stream, memory, copy):
    source = filled(7)
    watch = weakref.ref(source)
    with stalled(stream, PATIENCE if ON_SIMULATOR else 5):
        start = time.monotonic()
        ok(copy(source, memory, stream))
        if not ON_SIMULATOR and time.monotonic() - start > 4:
            pytest.skip("this driver waits for the stream before such a copy of pageable memory")
        del source
        assert stays_lent(watch())
    eventually(lambda: watch() is None)  # with no further call
    assert contents(memory) == {7}


@pytest.mark.parametrize("kind", ["array", "ctypes", "mmap", "numpy"])
def test_any_buffer_is_kept(stream, memory, kind):
    source = {
        "array": lambda: array.array("B", bytes(SIZE)),
        "ctypes": lambda: ctypes.create_string_buffer(SIZE),
        "mmap": lambda: mmap.mmap(-1, SIZE),
        "numpy": lambda: pytest.importorskip("numpy").zeros((2, SIZE)),
    }[kind]()
    watch = weakref.ref(source)
    with stalled(stream):
        ok(cu.cuMemcpyHtoDAsync(memory, source, SIZE, stream))
        del source
        assert cushim.flush(PATIENCE)
        assert watch() is not None
    ok(cu.cuStreamSynchronize(stream))
    assert watch() is None


def test_a_destination_is_kept_too(stream, memory):
    target = filled(0)
    address = ctypes.addressof(ctypes.c_char.from_buffer(target))
    ok(cu.cuMemsetD8Async(memory, 5, SIZE, stream))
    with ok(cu.cuMemHostRegister_owned(address, SIZE, 0)):  # or the copy would wait
        with stalled(stream):
            ok(cu.cuMemcpyDtoHAsync(target, memory, SIZE, stream))
            assert stays_lent(target)
        ok(cu.cuStreamSynchronize(stream))
    assert (is_lent(target), set(target)) == (False, {5})


def poll(stream):
    while cu.cuStreamQuery(stream)[0] == cu.CUresult.CUDA_ERROR_NOT_READY:
        pass


def wait_for_event_and_flush(stream):
    with ok(cu.cuEventCreate_owned(0)) as event:
        ok(cu.cuEventRecord(event, stream))
        ok(cu.cuStreamWaitEvent(0, event, 0))
        ok(cu.cuStreamSynchronize(0))
    cushim.flush()


WAITS = {
    "stream": cu.cuStreamSynchronize,
    "plain handle": lambda stream: cu.cuStreamSynchronize(stream.handle),
    "query": poll,
    "context": lambda _: cu.cuCtxSynchronize(),
    "flush": wait_for_event_and_flush,
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_buffer_is_free_as_soon_as_a_wait_returns(stream, memory, wait):
    source = filled(1)
    for _ in range(50):
        ok(cu.cuMemcpyHtoDAsync(memory, source, SIZE, stream))
        wait(stream)
        assert not is_lent(source)


def test_a_wait_for_something_else_frees_nothing(stream, memory):
    source = filled(1)
    with ok(cu.cuStreamCreate_owned(1)) as other, ok(cu.cuCtxCreate_owned(None, 0, 0)) as second:
        ok(cu.cuCtxPopCurrent())
        with stalled(stream):
            ok(cu.cuMemcpyHtoDAsync(memory, source, SIZE, stream))
            ok(cu.cuStreamSynchronize(other))
            assert cu.cuStreamQuery(stream)[0] == cu.CUresult.CUDA_ERROR_NOT_READY
            with second.scope():
                ok(cu.cuCtxSynchronize())
            assert stays_lent(source)
        ok(cu.cuStreamSynchronize(stream))


def test_a_wait_does_not_free_what_was_queued_after_it(stream, memory, sim):
    first, second = filled(1), filled(2)
    ok(cu.cuMemcpyHtoDAsync(memory, first, SIZE, stream))
    hold = sim.hold("cuStreamSynchronize", after=True)
    waiter = threading.Thread(target=cu.cuStreamSynchronize, args=[stream])
    waiter.start()
    sim.wait_held(hold)
    with stalled(stream):
        ok(cu.cuMemcpyHtoDAsync(memory, second, SIZE, stream))
        sim.resume(hold)
        waiter.join()
        assert (is_lent(first), is_lent(second)) == (False, True)
    ok(cu.cuStreamSynchronize(stream))


def test_each_thread_has_its_own_default_stream():
    run_script(
        WITH_CONTEXT,
        """
        from test_buffers import SIZE, filled, is_lent, stalled, stays_lent
        memory, source = ok(cu.cuMemAlloc(SIZE)), filled(1)
        with stalled(0):
            ok(cu.cuMemcpyHtoDAsync(memory, source, SIZE, 0))
            elsewhere(lambda: (cu.cuCtxSetCurrent(context), ok(cu.cuStreamSynchronize(0))))
            assert stays_lent(source)
        ok(cu.cuStreamSynchronize(0))
        assert not is_lent(source)
        """,
        CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1",
    )


def test_other_calls_keep_nothing(stream, memory, kernel):
    source = filled(1)
    ok(cu.cuMemcpyHtoD(memory, source, SIZE))
    assert not is_lent(source)
    assert cu.cuMemcpyHtoDAsync(0, source, SIZE, stream)[0] != 0
    assert not is_lent(source)

    values = [ctypes.c_uint64(int(memory)) for _ in range(4)]
    arguments = bytearray(array.array("Q", map(ctypes.addressof, values)))
    ok(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0))
    with stalled(stream):
        ok(cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0))
        assert not is_lent(arguments)
    ok(cu.cuStreamSynchronize(stream))


def test_many_threads_copy_and_wait(context):
    def work(index):
        with context.scope(), ok(cu.cuStreamCreate_owned(1)) as stream:
            memory, source = ok(cu.cuMemAlloc_owned(SIZE)), filled(index)
            for _ in range(200):
                ok(cu.cuMemcpyHtoDAsync(memory, filled(99), SIZE, stream))
                ok(cu.cuMemcpyHtoDAsync(memory, source, SIZE, stream))
                ok(cu.cuStreamSynchronize(stream))
                assert not is_lent(source)
            return contents(memory)

    assert together(4, work) == [{0}, {1}, {2}, {3}]


# Graphs


@each_upload
def test_a_captured_source_lives_as_long_as_the_graph_and_its_execs(stream, memory, copy):
    source = filled(3)
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    ok(copy(source, memory, stream))
    with ok(cu.cuStreamEndCapture_owned(stream)) as graph:
        ok(cu.cuStreamSynchronize(stream))
        assert stays_lent(source)
        clone = ok(cu.cuGraphClone_owned(graph))
    assert stays_lent(source)
    with clone:
        executable = ok(cu.cuGraphInstantiate_owned(clone, 0))
    with executable:
        assert run(executable, stream, memory) == {3}
        assert stays_lent(source)
    eventually(lambda: not is_lent(source))


def test_a_graph_that_nobody_owns_keeps_its_source_too(context, stream, memory):
    source, graph = filled(4), ok(cu.cuGraphCreate(0))
    node = ok(cu.cuGraphAddMemcpyNode(graph, [], 0, upload(source, memory), context))
    assert stays_lent(source)
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    other = filled(5)
    ok(cu.cuGraphExecMemcpyNodeSetParams(executable, node, upload(other, memory), context))
    ok(cu.cuGraphDestroy(graph))
    assert run(executable, stream, memory) == {5}
    assert stays_lent(other)
    ok(cu.cuGraphExecDestroy(executable))
    eventually(lambda: not is_lent(source) and not is_lent(other))


def test_a_node_keeps_its_latest_source_and_its_memory(context, stream, graph):
    first, second, memory = filled(1), filled(2), ok(cu.cuMemAlloc_owned(SIZE))
    address = memory.handle
    node = ok(cu.cuGraphAddMemcpyNode(graph, [], 0, upload(first, memory), context))
    assert stays_lent(first)
    ok(cu.cuGraphMemcpyNodeSetParams(node, upload(second, memory)))
    del memory
    eventually(lambda: not is_lent(first))
    assert stays_lent(second)
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        assert run(executable, stream, address) == {2}
    graph.release()
    eventually(lambda: not is_lent(second) and not cushim.find_allocation(address))


def test_an_exec_keeps_its_latest_source(context, stream, memory, graph):
    sources = [filled(byte) for byte in range(3)]
    node = ok(cu.cuGraphAddMemcpyNode(graph, [], 0, upload(sources[0], memory), context))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        for source in sources[1:]:
            ok(cu.cuGraphExecMemcpyNodeSetParams(executable, node, upload(source, memory), context))
        eventually(lambda: not is_lent(sources[1]))
        assert run(executable, stream, memory) == {2}
        assert stays_lent(sources[2])
    eventually(lambda: not is_lent(sources[2]))


# Registered memory


def register(buffer):
    return ok(cu.cuMemHostRegister_owned(buffer, len(buffer), 0))


def is_registered(address):
    return cu.cuMemHostGetFlags(address)[0] == 0


def test_collected_registered_memory_is_unregistered_in_the_background(stream):
    buffer = filled(0)
    registration = register(buffer)
    address = int(registration)
    assert address == ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    with stalled(stream):  # for which an unregister would wait
        del registration
        assert not cushim.flush(0.05)
        assert is_lent(buffer)
    cushim.flush()
    assert (is_lent(buffer), is_registered(address)) == (False, False)


def test_the_buffer_is_let_go_only_after_the_unregister(context, sim):
    buffer, hold = filled(0), sim.hold("cuMemHostUnregister")
    register(buffer)
    sim.wait_held(hold)
    assert not cushim.flush(0.05)
    assert is_lent(buffer)
    sim.resume(hold)
    eventually(lambda: not is_lent(buffer))


def test_a_release_lets_go_of_the_buffer_at_once(context):
    with mmap.mmap(-1, 8192) as pages, register(pages) as registration:
        address = int(registration)
        with pytest.raises(BufferError):
            pages.close()
    assert not is_registered(address)


def test_a_buffer_that_could_not_be_unregistered_stays(context, sim):
    buffer = filled(0)
    registration = register(buffer)
    address = int(registration)
    sim.fail("cuMemHostUnregister", 999)
    with pytest.raises(cushim.Error):
        registration.release()
    del registration
    assert stays_lent(buffer)
    ok(cu.cuMemHostUnregister(address))


def test_a_buffer_that_could_not_be_unregistered_in_the_background_stays(context, sim):
    buffer = filled(0)
    registration = register(buffer)
    address = int(registration)
    sim.fail("cuMemHostUnregister", 999)
    del registration
    with pytest.raises(cushim.Error):
        cushim.flush()
    assert stays_lent(buffer)
    ok(cu.cuMemHostUnregister(address))


def test_a_buffer_that_holds_its_own_registration_is_collected_behind_its_work(stream, memory, sim):
    class Pinned(bytearray):
        pass

    buffer, token = Pinned(SIZE), Token()
    buffer.registration, buffer.token = register(buffer), token
    address, held = int(buffer.registration), sys.getrefcount(token)
    with stalled(stream):
        ok(cu.cuMemcpyDtoHAsync(address, memory, SIZE, stream))
        del buffer
        gc.collect()
        assert not cushim.flush(0.05)
        assert sys.getrefcount(token) == held  # so the buffer is whole
    assert cushim.flush(PATIENCE)
    assert not sim.is_live(sim.REGISTERED_MEMORY, address)
    eventually(lambda: sys.getrefcount(token) == held - 1)


def test_no_finalizer_of_borrowed_memory_runs_before_the_unregister(stream):
    memory, freed = filled(0), []
    borrowed = (ctypes.c_char * SIZE).from_address(
        ctypes.addressof(ctypes.c_char.from_buffer(memory))
    )
    weakref.finalize(borrowed, freed.append, True)
    garbage(register(borrowed))
    with stalled(stream):
        del borrowed
        gc.collect()
        assert not freed
    eventually(lambda: freed)


def test_a_release_that_is_put_off_keeps_the_buffer(stream):
    buffer = filled(0)
    registration = register(buffer)
    with stalled(stream):
        with registration.scope():
            registration.release()
        del registration
        assert not cushim.flush(0.05)
        assert is_lent(buffer)
    eventually(lambda: not is_lent(buffer))


def test_a_callbacks_data_may_hold_many_registrations(stream):
    buffers = [filled(0) for _ in range(100)]
    with stalled(stream):
        ok(cu.cuLaunchHostFunc(stream, id, [register(buffer) for buffer in buffers]))
    eventually(lambda: not any(map(is_lent, buffers)))


def test_a_disowned_registration_keeps_its_buffer_until_the_plain_unregister(context):
    buffer = filled(0)
    address = register(buffer).disown()
    assert stays_lent(buffer)
    ok(cu.cuMemHostUnregister(address))
    assert not stays_lent(buffer)


def test_a_callback_may_drop_a_registration(stream):
    buffer, seen = filled(0), []
    registrations = [register(buffer)]
    address = int(registrations[0])
    ok(
        cu.cuLaunchHostFunc(
            stream, lambda _: (registrations.clear(), seen.append(is_lent(buffer))), 0
        )
    )
    ok(cu.cuStreamSynchronize(stream))
    assert seen == [True]
    eventually(lambda: not is_lent(buffer))
    assert not is_registered(address)


def test_a_graph_keeps_a_registration_that_it_uses_by_address(context, memory, graph):
    buffer = filled(0)
    registration = register(buffer)
    ok(cu.cuGraphAddMemcpyNode(graph, [], 0, upload(int(registration), memory), context))
    del registration
    assert stays_lent(buffer)
    elsewhere(graph.release)
    eventually(lambda: not is_lent(buffer))


# Libraries


@pytest.mark.parametrize("is_owned", [False, True])
def test_a_preserved_image_lives_until_the_unload(context, is_owned):
    image, options = Buffer(PTX + b"\0"), [cu.CUlibraryOption.CU_LIBRARY_BINARY_IS_PRESERVED]
    load = cu.cuLibraryLoadData_owned if is_owned else cu.cuLibraryLoadData
    with ok(cu.cuLibraryLoadData_owned(image, [], [], 0, [], [], 0)):
        assert not is_lent(image)
    library = ok(load(image, [], [], 0, options, [1], 1))
    library = library if is_owned else int(library)
    assert stays_lent(image)
    if is_owned:
        library.release()
    else:
        ok(cu.cuLibraryUnload(library))
        cushim.flush()
    assert not is_lent(image)


def test_a_librarys_log_buffer_outlives_its_owned(context):
    log, option = filled(0), cu.CUjit_option
    options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    library = int(ok(cu.cuLibraryLoadData_owned(PTX, options, [log, SIZE], 2, [], [], 0)).disown())
    assert stays_lent(log)
    ok(cu.cuLibraryUnload(library))
    assert not stays_lent(log)


# Exit


def test_exit_does_not_wait_to_unregister():
    run_script(
        WITH_CONTEXT,
        """
        registration = ok(cu.cuMemHostRegister_owned(bytearray(64), 64, 0))
        flag = ok(cu.cuMemHostAlloc(4, cu.CU_MEMHOSTALLOC_DEVICEMAP))
        ctypes.memset(flag, 0, 4)
        never = ok(cu.cuMemHostGetDevicePointer(flag, 0))
        ok(cu.cuStreamWaitValue32(ok(cu.cuStreamCreate(1)), never, 1, 0))
        """,
    )


def test_exit_frees_no_buffer_under_a_copy():
    output = run_script(
        """
        import atexit, weakref

        @atexit.register  # before cushim's own, so it runs after that
        def finish():
            cushim.flush(0)  # lets go of whatever counts as finished
            print([watch() is not None for watch in watches])
            flag[0] = 1
            ok(cu.cuStreamSynchronize(stream))
            print(contents(memory))
        """,
        WITH_CONTEXT,
        """
        from test_buffers import SIZE, contents, filled, register
        memory, stream = ok(cu.cuMemAlloc(SIZE)), ok(cu.cuStreamCreate(1))
        address = ok(cu.cuMemHostAlloc(4, cu.CU_MEMHOSTALLOC_DEVICEMAP))
        flag = (ctypes.c_uint32 * 1).from_address(address)
        flag[0] = 0
        sources = [filled(1), filled(2)]
        watches = [weakref.ref(source) for source in sources]
        registration = register(sources[1])
        ok(cu.cuStreamWaitValue32(stream, ok(cu.cuMemHostGetDevicePointer(address, 0)), 1, 0))
        ok(cu.cuMemcpyHtoDAsync(memory, sources[0], SIZE, stream))
        ok(cu.cuMemcpyHtoDAsync(memory, int(registration), SIZE, stream))
        del sources, registration
        """,
    )
    assert output.splitlines() == ["[True, True]", "{2}"]


def test_exit_with_copies_just_ending_is_clean():
    run_script(
        WITH_CONTEXT,
        """
        memory, stream = ok(cu.cuMemAlloc(64)), ok(cu.cuStreamCreate(1))
        for _ in range(2000):
            ok(cu.cuMemcpyHtoDAsync(memory, bytearray(64), 64, stream))
        """,
    )
