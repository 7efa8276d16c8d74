"""Python callables as callbacks: what they get, how long they live, and where they run."""

import ctypes
import select
import sys
import threading
import weakref

import pytest

import cushim
from cushim import driver as cu
from support import (
    ON_WINDOWS,
    PATIENCE,
    WITH_CONTEXT,
    Token,
    eventually,
    ok,
    on_c_thread,
    run_script,
    together,
)

GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL


def watched():
    token = Token()
    return token, weakref.ref(token)


def replay(executable, stream, times=1):
    for _ in range(times):
        ok(cu.cuGraphLaunch(executable, stream))
    ok(cu.cuStreamSynchronize(stream))


def test_a_host_function_gets_its_data_and_then_lets_go(stream):
    token, alive = watched()
    seen = []
    ok(cu.cuLaunchHostFunc(stream, lambda data: seen.append(data is alive()), token))
    del token
    ok(cu.cuStreamSynchronize(stream))
    assert seen == [True]
    assert not alive()


def test_a_stream_callback_gets_typed_arguments(stream):
    seen = []
    ok(cu.cuStreamAddCallback(stream, lambda *arguments: seen.extend(arguments), "data", 0))
    ok(cu.cuStreamSynchronize(stream))
    assert seen == [stream.handle, 0, "data"]
    assert seen[1] is cu.CUresult.CUDA_SUCCESS


def test_a_failed_registration_keeps_nothing(context, sim):
    token, alive = watched()
    sim.fail("cuLaunchHostFunc", 1)
    assert cu.cuLaunchHostFunc(0, print, token) == (1,)
    del token
    assert not alive()


def test_a_c_function_passes_straight_through(stream):
    seen = []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(seen.append)
    forms = function, cu.CUhostFn(_ptr=ctypes.addressof(function)), int(cu.CUhostFn(function))
    for data, form in enumerate(forms, 1):
        ok(cu.cuLaunchHostFunc(stream, form, data))
    ok(cu.cuStreamSynchronize(stream))
    assert seen == [1, 2, 3]


def test_a_failing_getter_lets_a_ctypes_log_callback_finish(sim):
    run_script(
        """
        import ctypes, threading
        from cushim import driver as cu
        from support import Simulator, eventually, ok

        sim, entered = Simulator(), threading.Event()
        ok(cu.cuInit(0))
        ok(cu.cuDeviceGet(0))
        calls = sim.calls("cuDeviceGet")

        @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
        def log(*_):
            entered.set()
            eventually(lambda: sim.calls("cuDeviceGet") > calls)

        handle = ok(cu.cuLogsRegisterCallback(log, None))
        logger = threading.Thread(target=sim.log, args=["first"])
        logger.start()
        entered.wait()
        assert cu.cuDeviceGet(999)[0] != 0
        logger.join()
        ok(cu.cuLogsUnregisterCallback(handle))
        """
    )


def test_exceptions_go_to_the_unraisable_hook(stream, monkeypatch):
    raised = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: raised.append(report.exc_type))
    ok(cu.cuLaunchHostFunc(stream, lambda data: 1 / data, 0))
    ok(cu.cuLaunchHostFunc(stream, sys.exit, 3))
    ok(cu.cuStreamSynchronize(stream))
    assert raised == [ZeroDivisionError, SystemExit]


@pytest.mark.skipif(ON_WINDOWS, reason="on Windows each callback has a new thread state")
def test_a_driver_thread_keeps_one_thread_state(stream):
    local, seen = threading.local(), []

    def count(_):
        local.calls = getattr(local, "calls", 0) + 1
        seen.append((threading.get_native_id(), local.calls))

    for _ in range(50):
        ok(cu.cuLaunchHostFunc(stream, count, None))
    ok(cu.cuStreamSynchronize(stream))
    assert len(set(seen)) == 50


def test_a_library_thread_gives_its_state_back_when_it_ends(context, sim):
    local = threading.local()
    states = []

    def remember(*_):
        local.token, alive = watched()
        states.append(alive)

    _, registration = ok(cu.cuLogsRegisterCallback_owned(remember, None))
    with registration:
        on_c_thread(cu.function_pointers()["cuInit"], 99)  # which fails
    assert states
    assert not any(alive() for alive in states)


def test_a_captured_lambda_is_replayed_and_dies_with_its_graph(stream):
    token, alive = watched()
    seen = []
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    ok(cu.cuLaunchHostFunc(stream, lambda data: seen.append(data is alive()), token))
    del token
    graph = ok(cu.cuStreamEndCapture(stream))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphDestroy(graph))
    replay(executable, stream, 5)
    assert seen == [True] * 5
    ok(cu.cuGraphExecDestroy(executable))
    eventually(lambda: not alive())


def test_host_nodes_hold_callables_and_give_them_back(stream, graph):
    seen = []
    parameters = cu.CUDA_HOST_NODE_PARAMS(fn=seen.append, userData=["old"])
    node = ok(cu.cuGraphAddHostNode(graph, None, 0, parameters))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as old:
        found = ok(cu.cuGraphHostNodeGetParams(node))
        assert (found.fn, found.userData) == (seen.append, ["old"])
        found.userData = ["new"]
        ok(cu.cuGraphHostNodeSetParams(node, found))
        with ok(cu.cuGraphInstantiate_owned(graph, 0)) as new:
            replay(old, stream)
            replay(new, stream)
    assert seen == [["old"], ["new"]]


def test_a_callable_in_a_tagged_union(stream, graph):
    seen = []
    parameters = cu.CUgraphNodeParams(type=cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_HOST)
    parameters.host.fn, parameters.host.userData = seen.append, "data"
    ok(cu.cuGraphAddNode(graph, None, None, 0, parameters))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        replay(executable, stream, 2)
    assert seen == ["data"] * 2


def test_a_callback_set_on_an_executable_graph_ends_with_its_owner(stream, graph):
    token, alive = watched()
    seen = []
    node = ok(cu.cuGraphAddHostNode(graph, None, 0, cu.CUDA_HOST_NODE_PARAMS(fn=id)))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        parameters = cu.CUDA_HOST_NODE_PARAMS(fn=lambda _: seen.append(1), userData=token)
        with ok(cu.cuGraphExecHostNodeSetParams_owned(executable, node, parameters)):
            del token, parameters
            replay(executable, stream)
            assert (seen, bool(alive())) == ([1], True)
        assert not alive()


def test_a_user_object_calls_its_destructor_once(context):
    seen = []
    user_object = ok(cu.cuUserObjectCreate("data", seen.append, 1, 1))
    ok(cu.cuUserObjectRelease(user_object, 1))
    eventually(lambda: seen == ["data"])


def test_a_callback_that_returns_a_value(kernel):
    asked = []

    def shared_memory(block_size):
        asked.append(block_size)
        return 0 if block_size <= 64 else 1 << 30

    _, block_size = ok(cu.cuOccupancyMaxPotentialBlockSize(kernel, shared_memory, 0, 0))
    assert block_size == 64
    assert 64 in asked


def test_a_log_callback_gets_the_message(context):
    seen = []
    handle = ok(cu.cuLogsRegisterCallback(lambda *arguments: seen.append(arguments), "data"))
    assert cu.cuDeviceGet(99)[0] != 0
    ok(cu.cuLogsUnregisterCallback(handle))
    assert cu.cuLogsUnregisterCallback(handle) == (cu.CUresult.CUDA_ERROR_INVALID_VALUE,)
    data, level, message, _ = seen[-1]
    assert (data, type(level)) == ("data", cu.CUlogLevel)
    assert b"cuDeviceGet" in message


def test_a_notification_gets_a_copy_of_its_record(context, sim):
    seen = []
    handle = ok(cu.cuDeviceRegisterAsyncNotification(0, lambda *a: seen.extend(a), "data"))
    sim.notify(4096)
    ok(cu.cuDeviceUnregisterAsyncNotification(0, handle))
    assert (seen[0].info.overBudget.bytesOverBudget, *seen[1:]) == (4096, "data", handle)


def test_eight_threads_register_and_unregister_log_callbacks(context):
    def churn(_):
        lives = []
        for _ in range(200):
            token, alive = watched()
            token.calls = []
            handle = ok(cu.cuLogsRegisterCallback(lambda data, *_: data.calls.append(1), token))
            assert cu.cuDeviceGet(99)[0] != 0
            ok(cu.cuLogsUnregisterCallback(handle))
            assert token.calls
            lives.append(alive)
        return lives

    assert not any(alive() for lives in together(8, churn) for alive in lives)


def queue_is_ready():
    with pytest.raises(OSError, match="use queue_"):
        (cushim.queue_fd if ON_WINDOWS else cushim.queue_handle)()
    if ON_WINDOWS:
        return ctypes.windll.kernel32.WaitForSingleObject(cushim.queue_handle(), 0) == 0
    return bool(select.select([cushim.queue_fd()], [], [], 0)[0])


def test_a_queued_callback_runs_inside_dispatch(stream):
    token, alive = watched()
    seen = []
    ok(
        cu.cuLaunchHostFunc(
            stream, lambda _: seen.append(threading.get_ident()), token, queued=True
        )
    )
    del token
    ok(cu.cuStreamSynchronize(stream))
    assert (seen, bool(alive())) == ([], True)
    assert queue_is_ready()
    assert cushim.dispatch(None) > 0
    assert (seen, alive()) == ([threading.get_ident()], None)
    assert cushim.dispatch(0.001) == 0
    assert not queue_is_ready()


def test_a_queued_callback_cannot_deadlock_on_its_callers_lock(stream):
    lock, seen = threading.Lock(), []

    def needs_lock(_):
        with lock:
            seen.append(1)

    with lock:
        memory = ok(cu.cuMemAlloc(8))
        ok(cu.cuLaunchHostFunc(stream, needs_lock, None, queued=True))
        ok(cu.cuMemFree(memory))
    cushim.dispatch(PATIENCE)
    assert seen == [1]


def test_a_signal_interrupts_dispatch():
    run_script("""
        import cushim, signal, sys, threading
        signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        cushim.dispatch(None)
        sys.exit(1)
        """)


@pytest.mark.parametrize("timeout", [-1, float("nan"), "1"])
def test_a_bad_timeout_is_named(timeout):
    with pytest.raises((TypeError, ValueError), match="'timeout'"):
        cushim.dispatch(timeout)


@pytest.mark.skipif(ON_WINDOWS, reason="Windows has no fork")
def test_a_forked_child_gets_clients_of_its_own(sim):
    run_script("""
        import os, cushim
        from cushim import driver as cu
        from support import ok
        cushim.queue_fd()
        if os.fork() == 0:
            seen = []
            ok(cu.cuInit(0))
            ok(cu.cuLogsRegisterCallback(lambda *_: seen.append(1), None, queued=True))
            cu.cuDeviceGet(99)
            assert cushim.dispatch() > 0 and seen
        else:
            assert os.wait()[1] == 0
        """)


EXITS = {
    "pending": "for _ in range(2000): ok(cu.cuLaunchHostFunc(stream, sum, range(999)))",
    "queued": "ok(cu.cuLaunchHostFunc(stream, print, 'never', queued=True))",
    "running for ever": """
        started = threading.Event()
        def spin(_):
            started.set()
            while True:
                threading.Event().wait(0.001)
        ok(cu.cuLaunchHostFunc(stream, spin, None))
        started.wait()
        """,
    "daemon threads": """
        def churn():
            cu.cuCtxSetCurrent(context)
            while True:
                cu.cuLogsRegisterCallback_owned(lambda *_: None, None)
                cu.cuLaunchHostFunc(stream, id, cu.cuMemAlloc_owned(8))
                cu.cuStreamSynchronize(stream)
                started.release()
        started = threading.Semaphore(0)
        threading.Thread(target=cushim.dispatch, args=(None,), daemon=True).start()
        for _ in range(4):
            threading.Thread(target=churn, daemon=True).start()
        for _ in range(40):
            started.acquire()
        """,
    "owned objects": """
        kept = [cu.cuMemAlloc_owned(8), cu.cuCtxCreate_owned(None, 0, 0), cu.cuEventCreate_owned(0)]
        kept.append(cu.cuLogsRegisterCallback_owned(lambda *_: None, kept))
        """,
}


@pytest.mark.parametrize("case", EXITS)
def test_exit_neither_hangs_nor_crashes(case):
    assert run_script(WITH_CONTEXT, "stream = ok(cu.cuStreamCreate(1))", EXITS[case]) == ""


def test_nothing_is_called_after_the_exit_handler():
    late = """
        import atexit
        def late():
            assert cu.cuLaunchHostFunc(0, print, "too late")[0] != 0
            ok(cu.cuCtxSynchronize())
            print(cushim.dispatch())
        atexit.register(late)
        """
    assert run_script(late, WITH_CONTEXT) == "-1"


def test_a_node_may_be_read_while_its_callback_is_released():
    run_script(
        WITH_CONTEXT,
        """
        import time
        graph, nodes, seen, rounds = ok(cu.cuGraphCreate(0)), [], set(), 300
        sys.setswitchinterval(1e-4)

        def read():
            while len(nodes) < rounds:
                found = ok(cu.cuGraphHostNodeGetParams(nodes[-1]))
                if callable(found.fn):
                    seen.add((found.fn, found.userData))

        reader = threading.Thread(target=read)
        while len(nodes) < rounds:
            parameters = cu.CUDA_HOST_NODE_PARAMS(fn=id, userData="data")
            node, callback = ok(cu.cuGraphAddHostNode_owned(graph, [], 0, parameters))
            nodes.append(node)
            if len(nodes) == 1:
                reader.start()
            time.sleep(1e-4)
            callback.release()
        reader.join()
        assert seen <= {(id, "data")}, seen
        """,
        PYTHONMALLOC="debug",
    )


@pytest.mark.parametrize("allocator", ["default", "debug"])
def test_a_driver_threads_end_runs_finalizers_that_attach_again(sim, allocator):
    # No stream's thread ends, so a C thread stands in: its failing call runs the log callback.
    output = run_script(
        WITH_CONTEXT,
        """
        local = threading.local()
        attach = ctypes.PYFUNCTYPE(None)(lambda: print("finalized"))

        class Resource:
            def __del__(self):
                attach()

        def listen(*_):
            local.resource = Resource()

        ok(cu.cuLogsRegisterCallback(listen, None))
        for _ in range(2):
            on_c_thread(library.cuCtxSynchronize)
        """,
        PYTHONMALLOC=allocator,
    )
    assert output.split() == ["finalized"] * 2


@pytest.mark.skipif(not ON_WINDOWS, reason="only Windows ends a thread under the loader's lock")
def test_a_library_may_be_loaded_while_a_driver_thread_ends(sim):
    output = run_script(
        WITH_CONTEXT,
        """
        local = threading.local()

        class Resource:
            def __del__(self):
                print(elsewhere(lambda: bool(ctypes.WinDLL("version.dll"))))

        ok(cu.cuLogsRegisterCallback(lambda *_: setattr(local, "resource", Resource()), None))
        on_c_thread(library.cuCtxSynchronize)
        """,
    )
    assert output == "True"
