"""Copying and pickling structs and handles."""

import copy
import gc
import pickle
import weakref

import pytest

import cushim
from cushim import driver as cu
from cushim import raising, runtime
from support import PTX, Token, ok, run_script

both_ways = pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])


class Slotted(cu.CUuuid):
    __slots__ = ("label", "unset")


class Labelled(cu.CUuuid):
    def __init__(self, label):
        self.label = label


@both_ways
def test_a_copy_has_memory_of_its_own(duplicate):
    original = cu.CUmemAllocationProp()
    original.location.id = 3
    for source in original, cu.CUmemAllocationProp(original.getPtr()), original.location:
        other = duplicate(source)
        assert (type(other), bytes(other)) == (type(source), bytes(source))
        getattr(other, "location", other).id = 4
        assert original.location.id == 3
    assert duplicate(cu.CUtensorMap()).getPtr() % 64 == 0


@both_ways
def test_a_copy_keeps_what_its_pointers_point_to(context, duplicate):
    data, memory = bytearray(b"12345678"), ok(cu.cuMemAlloc_owned(8))
    address, kinds = int(memory), cu.CUmemorytype
    original = cu.CUDA_MEMCPY2D(srcHost=data, dstDevice=memory, WidthInBytes=8, Height=1)
    original.srcMemoryType = kinds.CU_MEMORYTYPE_HOST
    original.dstMemoryType = kinds.CU_MEMORYTYPE_DEVICE
    other = duplicate(original)
    del original, memory
    cushim.flush()
    with pytest.raises(BufferError):
        data.clear()
    result = bytearray(8)
    ok(cu.cuMemcpy2D(other))
    ok(cu.cuMemcpyDtoH(result, address, 8))
    assert result == data

    other.WidthInBytes = 9
    with pytest.raises(ValueError, match="too short"):
        cu.cuMemcpy2D(other)
    del other
    data.clear()
    cushim.flush()
    assert not cushim.find_allocation(address)


@both_ways
def test_a_copy_shares_a_callback_and_its_data(duplicate):
    token = Token()
    alive, other = weakref.ref(token), duplicate(cu.CUDA_HOST_NODE_PARAMS(fn=id, userData=token))
    del token
    assert (other.fn, other.userData) == (id, alive())
    del other
    assert alive() is None


@pytest.mark.parametrize(("duplicate", "is_shared"), [(copy.copy, True), (copy.deepcopy, False)])
def test_only_a_deep_copy_has_lists_of_its_own(duplicate, is_shared):
    original = cu.CUlaunchConfig(attrs=[cu.CUlaunchAttribute()] * 2, numAttrs=2)
    original.attrs[1].value.priority = 1
    other = duplicate(original)
    original.attrs[1].value.priority = 2
    del original
    gc.collect()
    assert [each.value.priority for each in other.attrs] == [0, 2 if is_shared else 1]
    assert duplicate(cu.CUlaunchConfig(attrs=[])).attrs == []


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_a_subclass_keeps_its_attributes(duplicate):
    original = Labelled.__new__(Labelled)
    original.bytes, original.label = bytes(range(16)), [original]
    other = duplicate(original)
    assert (type(other), other.bytes) == (Labelled, original.bytes)
    assert other.label[0] is (original if duplicate is copy.copy else other)


@both_ways
def test_the_copy_of_a_function_keeps_its_module(context, duplicate):
    module = ok(cu.cuModuleLoadData_owned(PTX))
    function = duplicate(ok(cu.cuModuleGetFunction(module, b"store")))
    module.release()
    with pytest.raises(ValueError, match="which was released"):
        cu.cuFuncGetName(function)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize(
    "kind",
    [
        cu.CUipcMemHandle,
        cu.CUipcEventHandle,
        cu.CUmemPoolPtrExportData,
        cu.CUmemFabricHandle,
        runtime.cudaIpcMemHandle_t,
        runtime.cudaIpcEventHandle_t,
    ],
)
def test_a_handle_for_another_process_pickles(kind, protocol):
    handle = kind()
    memoryview(handle)[:] = bytes(range(64))
    other = pickle.loads(pickle.dumps(handle, protocol))
    assert (type(other), bytes(other)) == (type(handle), bytes(range(64)))


def test_another_process_reads_a_pickled_handle(memory):
    handle = ok(cu.cuIpcGetMemHandle(memory))
    script = f"import pickle; print(bytes(pickle.loads({pickle.dumps(handle)!r})).hex())"
    assert run_script(script) == bytes(handle).hex()


def test_what_means_nothing_elsewhere_does_not_pickle():
    with pytest.raises(TypeError, match="CUDA_MEMCPY2D: its field 'srcHost' holds a pointer"):
        pickle.dumps(cu.CUDA_MEMCPY2D())
    with pytest.raises(ValueError, match="expected 64 bytes, got 3"):
        cu.CUipcMemHandle().__setstate__((b"abc", None))


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_a_subclass_keeps_its_slots(duplicate):
    other = duplicate(Slotted(label="mine", bytes=bytes(range(16))))
    assert (other.label, other.bytes) == ("mine", bytes(range(16)))
    assert not hasattr(other, "unset")


def test_functions_pickle_by_name():
    for function in cu.cuInit, cu.has_function, runtime.cudaMalloc_owned, raising.driver.cuInit:
        assert pickle.loads(pickle.dumps(function)) is function
