"""cushim.raising: outputs alone, or an exception."""

import gc
import importlib
import inspect
import pickle
import threading
import weakref

import pytest

import cushim
from cushim import driver as plain
from cushim import raising
from cushim.raising import driver as cu
from cushim.raising import nvrtc, runtime
from support import MODULES, PATIENCE, Token, run_script, together


@pytest.mark.parametrize("name", MODULES)
def test_the_modules_have_the_same_names_signatures_and_classes(name):
    theirs, ours = importlib.import_module(f"cushim.{name}"), getattr(raising, name)
    assert ours.__all__ == theirs.__all__
    for member in ours.__all__:
        a, b = getattr(ours, member), getattr(theirs, member)
        if inspect.isbuiltin(a):
            assert (a.__text_signature__, a.__module__) == (b.__text_signature__, ours.__name__)
        elif member != "getLocalRuntimeVersion":
            assert a is b or (type(a) is int and a == b)


def test_a_call_returns_nothing_one_value_or_a_tuple(context):
    assert cu.cuCtxSynchronize() is None
    assert cu.cuCtxGetCurrent() == context.handle
    assert cu.cuDeviceGet(ordinal=0) == cu.CUdevice(0)
    free, total = cu.cuMemGetInfo()
    assert 0 < free <= total
    with cu.cuMemAlloc_owned(4) as memory:
        cu.cuMemsetD8(memory, 7, 4)
        assert plain.cuMemcpyDtoH(copy := bytearray(4), memory, 4) == (0,)
    assert copy == b"\7\7\7\7"


def test_an_owned_input_comes_back_alone(context):
    with cu.cuMemHostRegister_owned(bytearray(4096), 4096, 0) as registration:
        assert registration.alive


def test_a_failure_has_its_status_function_and_meaning(context):
    with pytest.raises(cushim.Error) as caught:
        cu.cuDeviceGet(1000)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert error.status is cu.CUresult.CUDA_ERROR_INVALID_DEVICE
        assert (error.function, error.explanation, error.details) == ("cuDeviceGet", "", {})
        assert str(error) == f"cuDeviceGet: {error.status.name}: {error.status.__doc__}"


def test_a_bad_argument_is_still_a_type_error():
    with pytest.raises(TypeError, match=r"cuStreamQuery\(\) argument 'hStream'"):
        cu.cuStreamQuery(cu.CUevent())


def test_an_explanation_is_never_that_of_an_earlier_call(memory):
    with pytest.raises(cushim.Error, match="cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY: ") as caught:
        cu.cuMemAlloc(1 << 50)
    assert caught.value.explanation == cushim.last_error() != ""
    assert str(caught.value).endswith(caught.value.explanation)
    with pytest.raises(cushim.Error) as caught:
        cu.cuDeviceGet(1000)
    assert caught.value.explanation == ""


def test_a_message_names_the_call_and_status_once_in_check_mode():
    script = """
        import os
        from cushim.raising import Error, driver as cu
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # check mode prints it too
        cu.cuInit(0)
        cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
        try:
            cu.cuMemcpyHtoD(cu.cuMemAlloc(8), bytes(4096), 4096)
        except Error as error:
            print(error)
        """
    printed = run_script(script, CUSHIM_CHECK="1")
    assert printed.startswith("cuMemcpyHtoD: CUDA_ERROR_INVALID_VALUE: dstDevice spans")


def test_a_missing_driver_is_explained():
    script = """
        from cushim.raising import Error, driver as cu
        try:
            cu.cuInit(0)
        except Error as error:
            print(error)
        """
    printed = run_script(script, CUSHIM_CUDA_LIBRARY="/no/such/libcuda")
    assert printed.startswith("cuInit: CUDA_ERROR_SHARED_OBJECT_INIT_FAILED: ")
    assert "/no/such/libcuda" in printed


def test_a_status_that_the_header_lacks_is_a_number(sim, context):
    sim.fail("cuCtxSynchronize", 12345)
    with pytest.raises(cushim.Error, match=r"^cuCtxSynchronize: status 12345$") as caught:
        cu.cuCtxSynchronize()
    assert caught.value.status == 12345


def test_a_query_answers_and_anything_else_raises(stream):
    with cu.cuEventCreate_owned(0) as event:
        go = threading.Event()
        cu.cuLaunchHostFunc(stream, go.wait, PATIENCE)
        try:
            cu.cuEventRecord(event, stream)
            assert cu.cuStreamQuery(stream) is cu.cuEventQuery(event) is False
            with pytest.raises(cushim.Error, match="CUDA_ERROR_NOT_READY"):
                cu.cuEventElapsedTime(event, event)
        finally:
            go.set()
        cu.cuStreamSynchronize(stream)
        assert cu.cuStreamQuery(stream) is cu.cuEventQuery(event) is True


@pytest.mark.skipif(not runtime.has_function("cudaMalloc"), reason="needs libcudart")
def test_the_runtime_raises_its_own_statuses(stream):
    assert runtime.getLocalRuntimeVersion() == runtime.cudaRuntimeGetVersion() >= 13000
    go = threading.Event()
    runtime.cudaLaunchHostFunc(stream, go.wait, PATIENCE)
    is_done = runtime.cudaStreamQuery(stream)
    go.set()
    assert runtime.cudaStreamSynchronize(stream) is None
    assert (is_done, runtime.cudaStreamQuery(stream)) == (False, True)
    with pytest.raises(cushim.Error, match=r"^cudaSetDevice: cudaErrorInvalidDevice: \w") as caught:
        runtime.cudaSetDevice(1000)
    assert caught.value.status is runtime.cudaError_t.cudaErrorInvalidDevice
    with pytest.raises(cushim.Error, match="cudaErrorInvalidDevice"):
        runtime.cudaGetLastError()
    assert runtime.cudaGetLastError() is None


def test_a_query_that_fails_raises(sim, stream):
    sim.fail("cuStreamQuery", cu.CUresult.CUDA_ERROR_INVALID_HANDLE)
    with pytest.raises(cushim.Error, match="CUDA_ERROR_INVALID_HANDLE"):
        cu.cuStreamQuery(stream)


def test_what_describes_a_failure_is_in_its_details(graph):
    cu.cuGraphAddEmptyNode(graph, None, 0)
    with cu.cuGraphInstantiate_owned(graph, 0) as executable:
        cu.cuGraphAddEmptyNode(graph, None, 0)
        with pytest.raises(cushim.Error, match="UPDATE_FAILURE") as caught:
            cu.cuGraphExecUpdate(executable, graph)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        why = error.details["resultInfo"].result
        assert why is cu.CUgraphExecUpdateResult.CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
        assert (error.function, str(error)) == ("cuGraphExecUpdate", str(caught.value))


@pytest.mark.skipif(not nvrtc.has_function("nvrtcVersion"), reason="needs NVRTC")
def test_a_failed_compilation_brings_its_log():
    with nvrtc.nvrtcCreateProgram_owned(b"int f() { return oops; }", b"a.cu", 0, [], []) as program:
        with pytest.raises(cushim.Error, match=r"(?s)NVRTC_ERROR_COMPILATION: a\.cu\(1\).*oops"):
            nvrtc.nvrtcCompileProgram(program, 0, [])
        with pytest.raises(cushim.Error, match="--nonsense"):
            nvrtc.nvrtcCompileProgram(options=[b"--nonsense"], numOptions=1, prog=program)
    with pytest.raises(cushim.Error, match="INVALID_PROGRAM: The handle is not"):
        nvrtc.nvrtcCompileProgram(None, 0, [])


def test_a_failure_keeps_no_argument(sim, stream):
    token = Token()
    alive = weakref.ref(token)
    sim.fail("cuLaunchHostFunc", cu.CUresult.CUDA_ERROR_INVALID_VALUE)
    with pytest.raises(cushim.Error):
        cu.cuLaunchHostFunc(stream, print, token)
    del token
    gc.collect()
    assert not alive()


def test_each_thread_gets_its_own_explanation(primary):
    def fail(index):
        with primary.scope():
            for _ in range(20):
                with pytest.raises(cushim.Error) as caught:
                    cu.cuMemAlloc(1 << 50) if index == 0 else cu.cuDeviceGet(1000)
                assert bool(caught.value.explanation) == (index == 0)

    together(3, fail)


def test_the_runtimes_own_errors_have_the_same_attributes():
    run_script(
        """
        import cushim, cushim.driver, pytest
        with pytest.raises(cushim.Error) as caught:
            cushim.driver.load_library("/no/such/libcuda")
        error = caught.value
        assert (error.function, error.explanation, error.details) == (None, str(error), {})
        """
    )
