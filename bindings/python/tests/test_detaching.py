"""A call that waits must not hold up the interpreter. A failure hangs, so each has a process."""

import pytest

from support import WITH_CONTEXT, run_script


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
    # The two getters detach only here: on a first call, and while a callback is registered.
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


# Those under "never_block" in the spec.
GETTERS = [
    "cuGetErrorName(0)",
    "cuGetErrorString(0)",
    "cuDriverGetVersion()",
    "cuDeviceGet(0)",
    "cuDeviceGetCount()",
    "cuDeviceGetAttribute(1, 0)",
    "cuCtxGetCurrent()",
    "cuCtxGetDevice()",
    "cuCtxGetId(None)",
    "cuStreamGetFlags(stream)",
    "cuStreamGetId(stream)",
    "cuStreamGetPriority(stream)",
]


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

        for getter in getters:
            getattr(cu, getter.partition("(")[0])
        threads = [threading.Thread(target=get, args=(g,), name=g) for g in getters]
        for thread in threads:
            thread.start()
            ready.acquire()
        # While this callback lives the getters detach too, so one that waits can be named.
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
