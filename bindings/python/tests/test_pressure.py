"""An allocation that finds no memory collects the garbage, and tries again."""

import gc
import threading

import pytest

import cushim
from cushim import driver as cu
from support import ON_WINDOWS, PATIENCE, garbage, ok, run_script

OUT_OF_MEMORY = cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY


@pytest.fixture
def most(context, manual_gc):
    """A size of which the device has room for one."""
    return ok(cu.cuMemGetInfo())[0] // 10 * 6


def full_collections():
    return gc.get_stats()[-1]["collections"]


def test_cycles_are_collected_even_while_the_collector_is_off(most):
    for _ in range(3):
        garbage(ok(cu.cuMemAlloc_owned(most)))
    ok(cu.cuMemFree(ok(cu.cuMemAlloc(most))))
    assert not gc.isenabled()


def test_nothing_is_collected_while_waiting_is_enough(most):
    before = full_collections()
    for _ in range(3):
        ok(cu.cuMemAlloc_owned(most))
    assert full_collections() == before


def test_a_true_shortage_is_reported_after_one_collection(most):
    before = full_collections()
    with ok(cu.cuMemAlloc_owned(most)):
        assert cu.cuMemAlloc_owned(most) == (OUT_OF_MEMORY, None)
        assert f"{most} bytes live" in cushim.last_error()
    assert full_collections() == before + 1


class Finalizer:
    def __init__(self, action):
        self.action = action

    def __del__(self):
        self.action()


def test_a_finalizer_may_allocate(most):
    statuses = []
    garbage(Finalizer(lambda: statuses.append(cu.cuMemAlloc_owned(2 * most)[0])))
    garbage(ok(cu.cuMemAlloc_owned(most)))
    ok(cu.cuMemAlloc_owned(most))
    assert statuses == [OUT_OF_MEMORY]


def test_a_collection_on_another_thread_is_waited_for(most):
    inside, refused = threading.Event(), threading.Event()

    def linger():
        # A collection that does nothing leaves the allocating thread's probe behind.
        inside.set()
        while not refused.wait(0.001):
            if any(
                type(x) is list and len(x) == 2 and x[1] is x and x[0] == []
                for x in gc.get_objects()
            ):
                refused.set()

    garbage(ok(cu.cuMemAlloc_owned(most)), Finalizer(linger))
    collector = threading.Thread(target=gc.collect)
    collector.start()
    assert inside.wait(PATIENCE)
    status, _ = cu.cuMemAlloc_owned(most)
    refused.set()
    collector.join()
    assert status == 0


@pytest.mark.skipif(ON_WINDOWS, reason="Windows has no fork")
def test_the_child_of_a_fork_collects_too():
    run_script(
        """
        import gc, os
        from cushim import driver as cu
        from support import *
        if child := os.fork():
            os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        gc.disable()
        ok(cu.cuInit(0))
        ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
        most = ok(cu.cuMemGetInfo())[0] // 10 * 6
        for _ in range(2):
            garbage(ok(cu.cuMemAlloc_owned(most)))
        """
    )
