import gc

import pytest

import cushim
import support
from cushim import driver as cu
from cushim import runtime
from support import ok


@pytest.fixture
def sim():
    if not support.ON_SIMULATOR:
        pytest.skip("needs the simulator's controls")
    yield support.Simulator()
    support.library.cushim_sim_clear_hooks()


@pytest.fixture
def gpu():
    if support.ON_SIMULATOR:
        pytest.skip("needs a GPU: the simulator runs no kernels")


@pytest.fixture
def manual_gc():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def primary():
    ok(cu.cuInit(0))
    with ok(cu.cuDevicePrimaryCtxRetain_owned(0)) as context:
        yield context


@pytest.fixture
def context(primary):
    """Makes the primary context current, and fails a test that leaks memory or a callback."""
    before = cushim.counts()
    with primary.scope():
        yield primary
        gc.collect()
        cushim.flush()
    support.eventually(
        lambda: cushim.dispatch() >= 0 and cushim.counts().closures <= before.closures
    )
    assert cushim.counts().allocations <= before.allocations


@pytest.fixture
def cudart(context):
    if not runtime.has_function("cudaMalloc"):
        pytest.skip("needs libcudart")
    yield
    runtime.cudaGetLastError()


@pytest.fixture
def stream(context):
    with ok(cu.cuStreamCreate_owned(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)) as stream:
        yield stream


@pytest.fixture
def memory(context):
    with ok(cu.cuMemAlloc_owned(256)) as memory:
        yield memory


@pytest.fixture
def graph(context):
    with ok(cu.cuGraphCreate_owned(0)) as graph:
        yield graph


@pytest.fixture
def kernel(context):
    with ok(cu.cuModuleLoadData_owned(support.PTX)) as module:
        yield ok(cu.cuModuleGetFunction(module, b"store"))
