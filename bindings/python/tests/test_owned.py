"""Objects that free themselves, and context scopes."""

import gc
import threading

import pytest

import cushim
from cushim import driver as cu
from support import WITH_CONTEXT, elsewhere, eventually, garbage, ok, run_script, together

GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL


def is_allocated(address):
    return cu.cuMemGetAddressRange(address)[0] == 0


def test_it_casts_to_its_handle(context):
    with ok(cu.cuMemAlloc_owned(8)) as memory, ok(cu.cuStreamCreate_owned(0)) as stream:
        assert (cu.CUdeviceptr(memory), cu.CUstream(stream)) == (memory.handle, stream.handle)


def test_a_with_block_frees(context):
    with ok(cu.cuMemAlloc_owned(100)) as memory:
        address = int(memory)
        assert memory.handle == cu.CUdeviceptr(address)
        assert cushim.find_allocation(address + 99)[:2] == (address, 100)
    assert not memory.alive
    assert not is_allocated(address)
    assert cushim.find_allocation(address) is None
    memory.release()


def test_the_last_reference_frees(context):
    address = int(ok(cu.cuMemAlloc_owned(8)))
    assert cushim.flush()
    assert not is_allocated(address)


def test_disown_hands_the_object_over(context):
    address = ok(cu.cuMemAlloc_owned(8)).disown()
    cushim.flush()
    ok(cu.cuMemFree(address))


def test_a_plain_destroy_ends_the_owner(context):
    memory = ok(cu.cuMemAlloc_owned(8))
    ok(cu.cuMemFree(memory))
    assert not memory.alive


def test_a_failed_create_owns_nothing(context):
    assert cu.cuMemAlloc_owned(0) == (cu.CUresult.CUDA_ERROR_INVALID_VALUE, None)


def test_a_failed_release_raises(context, sim):
    memory = ok(cu.cuMemAlloc_owned(8))
    address = memory.handle
    sim.fail("cuMemFree", 999)
    with pytest.raises(cushim.Error) as raised:
        memory.release()
    assert raised.value.status == 999
    ok(cu.cuMemFree(address))


def test_a_released_object_is_refused_wherever_it_turns_up(context):
    with ok(cu.cuStreamCreate_owned(0)) as stream:
        config = cu.CUlaunchConfig(hStream=stream)
    for name, use in [
        ("'hStream'", lambda: cu.cuStreamQuery(stream)),
        ("'config': field 'hStream'", lambda: cu.cuLaunchKernelEx(config, 0, 0, 0)),
        ("'kernelParams'", lambda: cu.cuLaunchKernelEx(None, 0, ((stream,), (None,)), 0)),
        ("", lambda: int(stream)),
        ("", stream.disown),
        ("", stream.scope().__enter__),
    ]:
        with pytest.raises(ValueError, match=name + ".*was released"):
            use()


def test_an_object_outlives_a_call_that_another_thread_is_making(context, sim):
    memory = ok(cu.cuMemAlloc_owned(8))
    address, hold = int(memory), sim.hold("cuMemsetD8")

    def use_or_release(index):
        if index == 0:
            with context.scope():
                return cu.cuMemsetD8(memory, 0, 8)
        sim.wait_held(hold)
        memory.release()
        survived = sim.is_live(sim.DEVICE_MEMORY, address)
        sim.resume(hold)
        return survived

    assert together(2, use_or_release) == [(0,), True]
    cushim.flush()
    assert not sim.is_live(sim.DEVICE_MEMORY, address)


def test_a_scope_makes_the_context_current_and_then_restores(context):
    with ok(cu.cuCtxCreate_owned(None, 0, 0)) as other:
        memory = ok(cu.cuMemAlloc_owned(8))
        ok(cu.cuCtxPopCurrent())

        def nest():
            seen = [int(ok(cu.cuCtxGetCurrent()))]
            with memory.scope():
                with context.scope():
                    seen.append(int(ok(cu.cuCtxGetCurrent())))
                seen.append(int(ok(cu.cuCtxGetCurrent())))
            return [*seen, int(ok(cu.cuCtxGetCurrent()))]

        assert elsewhere(nest) == [0, int(context), int(other), 0]
        memory.release()


def test_a_scope_belongs_to_the_thread_that_entered_it(context):
    scope = context.scope()
    with scope:
        with pytest.raises(RuntimeError, match="in use"):
            scope.__enter__()
        with pytest.raises(RuntimeError, match="did not enter"):
            elsewhere(lambda: scope.__exit__(None, None, None))


def test_collection_on_another_thread_leaves_a_capture_valid(stream, memory, manual_gc):
    doomed = [ok(cu.cuMemAlloc_owned(8)), ok(cu.cuMemAllocHost_owned(8))]
    doomed += [ok(cu.cuGraphCreate_owned(0)), ok(cu.cuEventCreate_owned(0))]
    address = int(doomed[0])
    garbage(*doomed)
    del doomed
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    ok(cu.cuMemsetD8Async(memory, 1, 8, stream))
    elsewhere(lambda: (gc.collect(), cushim.flush()))
    ok(cu.cuMemsetD8Async(memory, 2, 8, stream))
    with ok(cu.cuStreamEndCapture_owned(stream)) as graph:
        assert ok(cu.cuGraphGetNodes(graph))[1] == 2
    cushim.flush()
    assert not is_allocated(address)


def test_collection_after_a_reset_spares_the_new_allocation():
    run_script(
        WITH_CONTEXT,
        """
        import gc
        gc.disable()
        old = [ok(cu.cuMemAlloc_owned(256)), ok(cu.cuStreamCreate_owned(0))]
        old.append(old)
        address = int(old[0])
        ok(cu.cuDevicePrimaryCtxReset(0))
        ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
        new = ok(cu.cuMemAlloc(256))
        assert not old[0].alive and (int(new) == address or not ON_SIMULATOR)
        del old
        elsewhere(gc.collect)
        cushim.flush()
        ok(cu.cuMemsetD8(new, 0, 256))
        ok(cu.cuMemFree(new))
        """,
    )


def test_a_callback_may_drop_the_last_reference(stream):
    memory = ok(cu.cuMemAlloc_owned(8))
    address, go = int(memory), threading.Event()
    ok(cu.cuLaunchHostFunc(stream, lambda _: go.wait(), memory))
    del memory
    go.set()
    ok(cu.cuStreamSynchronize(stream))
    cushim.flush()
    eventually(lambda: not is_allocated(address))


def test_many_threads_allocate_and_abandon(context):
    def churn(index):
        with context.scope():
            for _ in range(100):
                memory, result = ok(cu.cuMemAlloc_owned(64)), bytearray(64)
                ok(cu.cuMemcpyHtoD(memory, bytes([index]) * 64, 64))
                ok(cu.cuMemcpyDtoH(result, memory, 64))
                assert set(result) == {index}

    together(8, churn)
