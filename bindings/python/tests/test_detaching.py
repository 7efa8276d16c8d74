"""A call that waits must not hold up the interpreter. A failure hangs, so each has a process."""

import pytest

from cushim import driver as cu
from support import GETTERS, WITH_CONTEXT, eventually, ok, run_script, together


@pytest.mark.parametrize(
    ("function", "call"),
    [
        ("cuCtxSynchronize", "cu.cuCtxSynchronize()"),
        ("cuMemAlloc", "cu.cuMemAlloc_owned(8)"),
        ("cuLaunchHostFunc", "cu.cuLaunchHostFunc(0, id, None)"),
        ("cuMemFree", "memory.release()"),
        ("cuCtxPushCurrent", "cu.cuCtxSetCurrent(0); memory.scope().__enter__()"),
        ("cuDeviceGetCount", "cu.cuDeviceGetCount()"),
        ("cuDeviceGet", "cu.cuDeviceGet(0)"),
    ],
)
def test_the_collector_runs_while_a_thread_is_in_the_driver(sim, function, call):
    # The two getters detach only here: on a first call, and just after a callback was registered.
    run_script(
        WITH_CONTEXT,
        f"""
        import gc
        memory, sim = ok(cu.cuMemAlloc_owned(8)), Simulator()
        if "{function}" == "cuDeviceGet":
            ok(cu.cuDeviceGet(0))
            ok(cu.cuLogsRegisterCallback(print, None))
        hold = sim.hold("{function}")

        def work():
            cu.cuCtxSetCurrent(context)
            {call}

        thread = threading.Thread(target=work)
        thread.start()
        sim.wait_held(hold)
        gc.collect()  # needs the GIL, or every attached thread to stop
        sim.resume(hold)
        thread.join()
        """,
    )


def test_getters_that_stay_attached_do_not_wait_for_a_blocked_driver():
    waited = run_script(
        WITH_CONTEXT,
        f"getters = {GETTERS}",
        """
        import time
        stream, memory = ok(cu.cuStreamCreate(1)), ok(cu.cuMemAlloc(1 << 24))
        ready, ask, blocked, go = threading.Semaphore(0), *(threading.Event() for _ in range(3))

        def get(getter):
            ok(cu.cuCtxSetCurrent(context))
            call = compile(getter, getter, "eval")
            ready.release()
            ask.wait()
            for _ in range(2000):
                ok(eval(call, vars(cu), globals()))

        device, success, attribute = ok(cu.cuDeviceGet(0)), 0, 1
        for getter in getters:
            getattr(cu, getter.partition("(")[0])
        threads = [threading.Thread(target=get, args=(g,), name=g) for g in getters]
        for thread in threads:
            thread.start()
            ready.acquire()
        # While this callback runs the getters detach too, so one that waits can be named.
        ok(cu.cuLaunchHostFunc(stream, lambda _: (blocked.set(), go.wait()), None))
        blocked.wait()
        freeing = threading.Thread(target=cu.cuMemFree, args=(memory,))
        freeing.start()
        while cushim.find_allocation(memory):  # it leaves the map just before the driver's call
            time.sleep(0)
        ask.set()
        deadline = time.monotonic() + PATIENCE
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        print(freeing.is_alive(), [thread.name for thread in threads if thread.is_alive()])
        go.set()
        """,
    )
    assert waited == "True []"


# These make 2000 calls to outlast the detaching that follows a new callback.


@pytest.mark.parametrize(
    ("getter", "hazard"),
    [
        ("cu.cuDeviceGet(0)", "ok(cu.cuLaunchHostFunc(0, block, None))"),
        (
            "cu.cuDeviceGet(0)",
            "ok(cu.cuLogsRegisterCallback(block, None)); "
            "threading.Thread(target=sim.log, args=[b'']).start()",
        ),
        ("cu.cuDeviceGet(0)", "ok(cu.cuLogsRegisterCallback(c_function, None)); running.set()"),
        (
            "runtime.cudaDeviceGetAttribute(1, 0)",
            "ok(cu.cuGraphAddHostNode(graph, [], 0, cu.CUDA_HOST_NODE_PARAMS(fn=id))); "
            "running.set()",
        ),
    ],
    ids=["a running host function", "a running log callback", "a C callback", "cudart"],
)
def test_a_getter_goes_on_detaching_beside(sim, getter, hazard):
    held = "cuDeviceGetAttribute" if "Attribute" in getter else "cuDeviceGet"
    run_script(
        WITH_CONTEXT,
        f"""
        from cushim import runtime
        sim, graph = Simulator(), ok(cu.cuGraphCreate(0))
        running, go = threading.Event(), threading.Event()
        block = lambda *_: (running.set(), go.wait())
        c_function = ctypes.CFUNCTYPE(None)(lambda: None)
        {hazard}
        running.wait()
        for _ in range(2000):
            ok({getter})
        hold = sim.hold("{held}")
        thread = threading.Thread(target=lambda: {getter})
        thread.start()
        sim.wait_held(hold)
        import gc; gc.collect()
        sim.resume(hold)
        thread.join()
        go.set()
        """,
    )


def test_a_log_callback_that_an_attached_getter_waits_for_is_put_off(sim):
    # Three of the simulator's controls are log callbacks too, and get their user data and the
    # level as arguments. So with the log's lock held, and with no need of the interpreter, the
    # other thread lets the main one go, waits until it is inside its getter, and has that fail.
    heard = run_script(
        WITH_CONTEXT,
        """
        sim, heard = Simulator(), []
        start, inside = sim.hold("cuCtxSynchronize"), sim.hold("cuDeviceGet", nth=2001)
        for control, hold in ("resume", start), ("wait_held", inside), ("resume", inside):
            function = getattr(library, "cushim_sim_" + control)
            assert library.cuLogsRegisterCallback(function, ctypes.c_void_p(hold), None) == 0
        note = lambda data, level, text, size: heard.append((text[:9], threading.get_ident()))
        ok(cu.cuLogsRegisterCallback(note, None))
        for _ in range(2000):
            ok(cu.cuDeviceGet(0))
        other = threading.Thread(target=library.cushim_sim_raise_log, args=[30000, b"put off"])
        other.start()
        ok(cu.cuCtxSynchronize())
        assert cu.cuDeviceGet(99)[0] != 0
        other.join()
        eventually(lambda: len(heard) == 2)
        threads = {threading.get_ident(): "main", other.ident: "other"}
        print(sorted((text, threads.get(thread, "worker")) for text, thread in heard))
        """,
    )
    assert heard == "[(b'Returning', 'main'), (b'put off', 'worker')]"


def test_failing_getters_on_many_threads_are_all_heard(context):
    heard = []

    def work(_):
        for _ in range(5):
            for _ in range(1500):
                ok(cu.cuDeviceGet(0))
            assert cu.cuDeviceGet(99)[0] != 0

    if not cu.has_function("cuLogsRegisterCallback"):
        pytest.skip("the driver has no log")
    with ok(cu.cuLogsRegisterCallback_owned(lambda *call: heard.append(call), None))[1]:
        together(4, work)
        eventually(lambda: len(heard) >= 20)
