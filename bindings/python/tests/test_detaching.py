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


def test_getters_that_stay_attached_do_not_wait_for_a_blocked_driver():
    run_script(
        WITH_CONTEXT,
        """
        import time
        libc, semaphore = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        stream, memory = ok(cu.cuStreamCreate(1)), ok(cu.cuMemAlloc(1 << 24))

        def get_everything():
            for getter in cu.cuGetErrorName, cu.cuGetErrorString, cu.cuDeviceGet:
                ok(getter(0))
            for getter in cu.cuDriverGetVersion, cu.cuDeviceGetCount, cu.cuCtxGetCurrent:
                ok(getter())
            for getter in cu.cuStreamGetFlags, cu.cuStreamGetId, cu.cuStreamGetPriority:
                ok(getter(stream))
            ok(cu.cuCtxGetDevice()), ok(cu.cuCtxGetFlags()), ok(cu.cuCtxGetId(context))
            ok(cu.cuDeviceGetAttribute(1, 0))

        get_everything()
        libc.sem_init(semaphore, 0, 0)
        ok(cu.cuLaunchHostFunc(stream, libc.sem_wait, semaphore))
        freeing = threading.Thread(target=cu.cuMemFree, args=(memory,))
        freeing.start()
        while cushim.find_allocation(memory):  # it leaves the map just before the driver's call
            time.sleep(0)
        for _ in range(5000):
            get_everything()
        assert freeing.is_alive()
        libc.sem_post(semaphore)
        freeing.join()
        """,
    )
