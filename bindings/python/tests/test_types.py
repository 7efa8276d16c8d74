"""Handles, enums and records."""

import array
import copy
import ctypes
import enum
import gc
import pickle
import weakref

import pytest

import cushim
from cushim import driver as cu
from support import ON_WINDOWS, Token, ok, run_script, together


def test_handles_convert_compare_and_pickle():
    stream = cu.CUstream(0xFFFF_FFFF_FFFF_FFF0)
    assert (int(stream), hex(stream)) == (2**64 - 16, "0xfffffffffffffff0")
    assert (repr(cu.CUstream(16)), repr(cu.CUdevice(-1))) == ("<CUstream 0x10>", "<CUdevice -1>")
    assert stream == cu.CUstream(stream) == pickle.loads(pickle.dumps(stream)) == copy.copy(stream)
    assert len({stream, cu.CUstream(int(stream)), cu.CUevent(int(stream))}) == 2
    assert cu.CUdeviceptr_v2 is cu.CUdeviceptr


def test_a_handle_can_view_foreign_memory():
    cell = ctypes.c_uint64(5)
    view = cu.CUstream(_ptr=ctypes.addressof(cell))
    cell.value = 6
    assert (int(view), view.getPtr()) == (6, ctypes.addressof(cell))


def test_an_integer_handle_writes_its_value_to_the_memory_that_it_views():
    cells = (ctypes.c_int * 2)(7, 7)
    assert int(cu.CUdevice(0, _ptr=ctypes.addressof(cells))) == 7
    assert int(cu.CUdevice(-9, _ptr=ctypes.addressof(cells))) == -9
    assert list(cells) == [-9, 7]


def test_classes_can_be_extended_but_their_bases_not_made():
    class Named(cu.CUstream):
        name = "main"

    class Place(cu.CUmemLocation):
        pass

    assert cu.CUlaunchConfig(hStream=Named(3)).hStream == cu.CUstream(3)
    assert cu.CUmemAccessDesc(location=Place(id=4)).location.id == 4
    for base in cushim.Handle, cushim.Record, cushim.Owned, cushim.Scope:
        with pytest.raises(TypeError):
            base()


def test_a_subclass_may_pass_its_arguments_up():
    class Place(cu.CUmemLocation):
        def __init__(self, _ptr=0):
            super().__init__(_ptr, type=1)

    class Named(cu.CUstream):
        def __init__(self, init_value=0, _ptr=0):
            super().__init__(init_value, _ptr=_ptr)

    other = cu.CUmemLocation(id=4)
    assert (Place().type, Place(other.getPtr()).id, int(Named(3))) == (1, 4, 3)


def test_a_class_of_two_records_cannot_reach_past_its_memory():
    class Both(cu.CUmemLocation, cu.CUDA_MEMCPY3D):
        pass

    with pytest.raises(AttributeError, match="no field 'Depth'"):
        Both().Depth = 1


def test_enums_are_int_enums():
    assert issubclass(cu.CUresult, enum.IntEnum)
    assert pickle.loads(pickle.dumps(cu.CUresult(2))) is cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    assert cu.CUmemLocation(type=1).type is cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    assert cu.CUmemLocation(type=77).type == 77


def test_every_record_starts_zeroed_and_can_be_printed():
    classes = {getattr(cu, name) for name in cu.__all__ if name.startswith("CU")}
    records = [c for c in classes if isinstance(c, type) and issubclass(c, cushim.Record)]
    assert len(records) > 100
    for record in records:
        value = record()
        assert not any(bytes(value))
        memoryview(value)[:] = b"\x55" * len(bytes(value))
        assert repr(value).startswith(record.__name__ + "(")


def test_over_aligned_records_are_aligned():
    maps = [cu.CUtensorMap() for _ in range(50)]
    assert {tensor_map.getPtr() % 128 for tensor_map in maps} == {0}


def test_nested_fields_are_views_that_keep_their_record_alive():
    properties = cu.CUmemAllocationProp()
    properties.location.id = 3
    properties.allocFlags.usage = 9
    location = properties.location
    assert location.getPtr() == properties.getPtr() + 8
    assert properties.allocFlags.usage == 9
    del properties
    assert location.id == 3


def test_anonymous_unions_overlap():
    operation = cu.CUstreamBatchMemOpParams()
    operation.waitValue.value64 = 0x1_0000_0002
    assert int(operation.waitValue.value) == 2


def test_array_fields():
    texture = cu.CUDA_TEXTURE_DESC(borderColor=(1, 2, 3, 4.5), addressMode=[1, 2, 3])
    assert texture.borderColor == [1, 2, 3, 4.5]
    assert texture.addressMode[0] is cu.CUaddress_mode.CU_TR_ADDRESS_MODE_CLAMP
    assert cu.CUipcMemHandle(reserved=bytes(range(64))).reserved == bytes(range(64))


def test_a_list_field_is_copied_and_travels_with_its_record():
    access = cu.CUmemAccessDesc(flags=3)
    allocation = cu.CUDA_MEM_ALLOC_NODE_PARAMS_v2(accessDescs=[access, access])
    access.flags = 0
    node = cu.CUgraphNodeParams(alloc=allocation)
    del allocation
    node.alloc.accessDescs[1].location.id = 7
    assert [(a.flags, a.location.id) for a in node.alloc.accessDescs] == [(3, 0), (3, 7)]


def test_graphs_that_are_not_made_yet_are_null():
    assert cu.CUDA_CONDITIONAL_NODE_PARAMS(size=2).phGraph_out == [cu.CUgraph(0)] * 2
    assert cu.CUDA_CONDITIONAL_NODE_PARAMS().phGraph_out == []


def test_a_pointer_field_keeps_its_buffer_until_it_is_replaced():
    buffer = array.array("B", bytes(8))
    alive = weakref.ref(buffer)
    transfer = cu.CUDA_MEMCPY2D(srcHost=buffer)
    assert transfer.srcHost == buffer.buffer_info()[0]
    del buffer
    assert alive()
    transfer.srcHost = None
    assert not alive()


def test_what_is_assigned_through_a_view_lives_as_long_as_the_viewed_record():
    buffer = array.array("B", bytes(8))
    alive, transfer = weakref.ref(buffer), cu.CUDA_MEMCPY2D(WidthInBytes=9, Height=1)
    view = cu.CUDA_MEMCPY2D(_ptr=transfer.getPtr())
    view.srcHost, view.srcMemoryType = buffer, cu.CUmemorytype.CU_MEMORYTYPE_HOST
    del buffer, view
    assert alive()
    with pytest.raises(ValueError, match="'srcHost': too short"):
        cu.cuMemcpy2D(transfer)
    del transfer
    assert not alive()


def test_what_is_assigned_through_a_view_travels_with_the_record_and_can_be_replaced():
    token, host = Token(), cu.CUDA_HOST_NODE_PARAMS_v2()
    alive = weakref.ref(token)
    cu.CUDA_HOST_NODE_PARAMS_v2(_ptr=host.getPtr()).userData = token
    node = cu.CUgraphNodeParams(host=host)
    assert host.userData is node.host.userData is token
    del token, node
    host.userData = None
    assert not alive()


def view_of(record, kind=None):
    return (kind or type(record))(_ptr=record.getPtr())


@pytest.mark.parametrize("kind", [cu.CUDA_HOST_NODE_PARAMS_v2, cu.CUDA_HOST_NODE_PARAMS])
def test_a_view_has_the_callback_of_its_record(graph, kind):
    heard, node = [], cu.CUgraphNodeParams()
    node.host.fn, node.host.userData = heard.append, "data"
    view = view_of(node.host, kind)
    del node
    assert (view.fn, view.userData) == (heard.append, "data")
    ok(cu.cuGraphAddHostNode(graph, None, 0, view_of(view, cu.CUDA_HOST_NODE_PARAMS)))
    with ok(cu.cuGraphInstantiate_owned(graph, 0)) as executable:
        ok(cu.cuGraphLaunch(executable, 0))
        ok(cu.cuCtxSynchronize())
    assert heard == ["data"]


def test_a_view_is_checked_and_copied_as_its_record_is():
    buffer, host = bytearray(8), cu.CUmemorytype.CU_MEMORYTYPE_HOST
    view = view_of(cu.CUDA_MEMCPY2D(srcMemoryType=host, srcHost=buffer, WidthInBytes=9, Height=1))
    with pytest.raises(ValueError, match="'srcHost': too short"):
        cu.cuMemcpy2D(view)
    other = copy.copy(view)
    del view
    with pytest.raises(BufferError):
        buffer.clear()
    del other
    buffer.clear()


def test_a_node_keeps_the_buffer_of_a_viewed_record(context, graph, memory):
    buffer = bytearray(8)
    transfer = cu.CUDA_MEMCPY3D(srcMemoryType=1, srcHost=buffer, dstMemoryType=2, dstDevice=memory)
    transfer.WidthInBytes, transfer.Height, transfer.Depth = 8, 1, 1
    ok(cu.cuGraphAddMemcpyNode(graph, None, 0, view_of(transfer), context))
    del transfer
    with pytest.raises(BufferError):
        buffer.clear()


def test_each_view_finds_its_own_record():
    def churn(index):
        for _ in range(50):
            records = [cu.CUDA_HOST_NODE_PARAMS(userData=(index, i)) for i in range(50)]
            addresses = [record.getPtr() for record in records]
            del records[::2]
            views = [cu.CUDA_HOST_NODE_PARAMS(address) for address in addresses[1::2]]
            assert [view.userData for view in views] == [(index, i) for i in range(1, 50, 2)]

    together(4, churn)


def test_a_record_that_is_ending_is_not_brought_back():
    class Viewer:
        def __del__(self):
            seen.append(cu.CUmemLocation(_ptr=address).id)

    record, seen = type("Place", (cu.CUmemLocation,), {})(id=3), []
    address, record.viewer = record.getPtr(), Viewer()
    del record
    assert seen == [3]


def test_what_is_assigned_in_foreign_memory_lives_until_it_is_replaced():
    memory = (ctypes.c_uint64 * 32)()
    buffer = array.array("B", bytes(8))
    alive = weakref.ref(buffer)
    cu.CUDA_MEMCPY2D(_ptr=ctypes.addressof(memory)).srcHost = buffer
    del buffer
    assert alive()
    cu.CUDA_MEMCPY2D(_ptr=ctypes.addressof(memory)).srcHost = None
    assert not alive()


def test_a_list_will_do_for_chars():
    assert cu.CUuuid(bytes=[-1, 255, *range(14)]).bytes == bytes([255, 255, *range(14)])
    for wrong, error in ([256] * 16, OverflowError), ([1], ValueError), (["a"] * 16, TypeError):
        with pytest.raises(error, match=r"CUuuid\.bytes: "):
            cu.CUuuid(bytes=wrong)


def test_enum_members_say_what_they_are():
    assert cu.CUresult.CUDA_ERROR_NOT_INITIALIZED.__doc__.startswith("cuInit has not been called")
    assert cu.CUresult.CUDA_ERROR_MAP_FAILED.__doc__ == "Map failed (CUresult 205)."
    assert cu.CUlimit.CU_LIMIT_STACK_SIZE.__doc__ == "Stack size (CUlimit 0)."


def test_a_cycle_through_user_data_is_collected():
    token = Token()
    token.parameters = cu.CUDA_HOST_NODE_PARAMS(fn=print, userData=token)
    assert (token.parameters.fn, token.parameters.userData) == (print, token)
    alive = weakref.ref(token)
    del token
    gc.collect()
    assert not alive()


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        ("flags", -1, OverflowError),
        ("flags", "1", TypeError),
        ("borderColor", [9, 9, 9], ValueError),
        ("borderColor", [9, 9, 9, "9"], TypeError),
        ("mipmapLevelBias", 1e300, OverflowError),
        ("filterMode", cu.CUresult.CUDA_ERROR_INVALID_VALUE, TypeError),
    ],
)
def test_a_bad_assignment_names_the_field_and_changes_nothing(field, value, error):
    texture = cu.CUDA_TEXTURE_DESC()
    with pytest.raises(error, match=f"CUDA_TEXTURE_DESC.{field}: "):
        setattr(texture, field, value)
    assert not any(bytes(texture))


def test_a_pointer_and_what_it_keeps_alive_change_together():
    seen = []

    class Spy:
        def __del__(self):  # runs in the middle of the assignment that replaces it
            seen.append(parameters.userData)

    parameters = cu.CUDA_HOST_NODE_PARAMS(userData=Spy())
    parameters.userData = 5
    assert seen == [5]


def test_threads_may_share_a_record():
    config = cu.CUlaunchConfig()

    def churn(index):
        for _ in range(5000):
            config.attrs = [cu.CUlaunchAttribute(id=index)] * 3
            assert [attribute.id < 4 for attribute in config.attrs] == [True] * 3

    together(4, churn)


def test_paired_lists_are_set_together_or_not_at_all():
    batch = cu.CUgraphNodeParams().memcpyBatch
    batch.set_dsts_srcs([1, 2, 3], srcs=[4, 5, 6])
    with pytest.raises(ValueError, match="same length, and have 1 and 2"):
        batch.set_dsts_srcs([7], [8, 9])
    with pytest.raises(TypeError, match=r"\.srcs: item 1"):
        batch.set_dsts_srcs([7, 8], [9, "ten"])
    gc.collect()
    assert (batch.count, [int(each) for each in batch.dsts + batch.srcs]) == (3, [1, 2, 3, 4, 5, 6])


def test_a_result_that_is_still_in_use_is_not_filled_again(context):
    whole = cu.cuMemAlloc(8)
    first = int(whole[1])
    handle = cu.cuMemAlloc(8)[1]
    second = int(handle)
    others = [int(cu.cuMemAlloc(8)[1]) for _ in range(2)]
    assert (int(whole[1]), int(handle), len({first, second, *others})) == (first, second, 4)
    hashes = [(hash(result := cu.cuMemAlloc(8)), int(result[1]), result := None) for _ in range(2)]
    for hashed, address, _ in hashes:
        assert hashed == hash((whole[0], cu.CUdeviceptr(address)))
    for address in first, second, *others, *(each[1] for each in hashes):
        ok(cu.cuMemFree(address))


def test_a_list_that_contains_itself_is_refused(context):
    node = cu.CUgraphNodeParams()
    node.memOp.paramArray = [cu.CUstreamBatchMemOpParams()] * 8
    cu.CUgraphNodeParams(_ptr=node.memOp.paramArray[0].getPtr()).memOp = node.memOp
    with ok(cu.cuGraphCreate_owned(0)) as graph, pytest.raises(RecursionError):
        cu.cuGraphAddNode(graph, None, None, 0, node)


@pytest.mark.skipif(ON_WINDOWS, reason="Windows has no fork")
def test_a_forked_child_can_ask_for_an_address_while_other_threads_did():
    run_script("""
        import os, signal, sys, threading, warnings
        from cushim import driver as cu

        def churn():
            while forks:
                cu.CUmemLocation().getPtr()

        warnings.simplefilter("ignore", DeprecationWarning)
        sys.setswitchinterval(1e-4)
        forks = 150
        threads = [threading.Thread(target=churn, daemon=True) for _ in range(6)]
        for thread in threads:
            thread.start()
        while forks:
            if os.fork() == 0:
                signal.alarm(10)
                os._exit(not cu.CUmemLocation().getPtr())
            assert os.wait()[1] == 0
            forks -= 1
        for thread in threads:
            thread.join()
        """)
