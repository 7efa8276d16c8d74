"""A function, kernel or global keeps its owned module or library alive."""

import pytest

import cushim
from cushim import driver as cu
from support import PTX, STORE_TYPES, ok, stored

IMAGE = PTX + b".visible .global .align 4 .u32 counter;\n"


def module():
    return ok(cu.cuModuleLoadData_owned(IMAGE))


def library():
    return ok(cu.cuLibraryLoadData_owned(IMAGE, [], [], 0, [], [], 0))


def function():
    return ok(cu.cuModuleGetFunction(module(), b"store"))


def library_kernel():
    return ok(cu.cuLibraryGetKernel(library(), b"store"))


def live_objects():
    cushim.flush()
    return cushim.counts().objects


def launch(kernel, out):
    return cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, ((out, 1, 0.0, 2), STORE_TYPES), 0)


KERNELS = {
    "function": function,
    "enumerated function": lambda: ok(cu.cuModuleEnumerateFunctions(1, module()))[0],
    "kernel": library_kernel,
    "enumerated kernel": lambda: ok(cu.cuLibraryEnumerateKernels(1, library()))[0],
    "kernel's function": lambda: ok(cu.cuKernelGetFunction(library_kernel())),
    "cast": lambda: cu.CUfunction(library_kernel()),
    "library's module": lambda: ok(
        cu.cuModuleGetFunction(ok(cu.cuLibraryGetModule(library())), b"store")
    ),
}
OTHERS = {
    "module's global": lambda: ok(cu.cuModuleGetGlobal(module(), b"counter"))[0],
    "library's global": lambda: ok(cu.cuLibraryGetGlobal(library(), b"counter"))[0],
    "function's module": lambda: ok(cu.cuFuncGetModule(function())),
    "field": lambda: cu.CUDA_KERNEL_NODE_PARAMS(func=function()),
}


@pytest.mark.parametrize("name", KERNELS | OTHERS)
def test_a_part_keeps_its_whole_and_then_lets_go(memory, name):
    before = live_objects()
    part = (KERNELS | OTHERS)[name]()
    assert live_objects() == before + 1
    if name in KERNELS:
        ok(launch(part, memory))
        assert stored(cu, memory)[0] == 1
    del part
    assert live_objects() == before


def test_a_part_of_what_was_released_is_refused(memory, graph):
    with module() as whole:
        part = ok(cu.cuModuleGetFunction(whole, b"store"))
        node = cu.CUDA_KERNEL_NODE_PARAMS(func=part)
    for use in [
        lambda: launch(part, memory),
        lambda: cu.cuFuncGetAttribute(0, part),
        lambda: cu.cuGraphAddKernelNode(graph, [], 0, node),
    ]:
        with pytest.raises(ValueError, match=r"CUfunction .* belongs to <CUmodule .* was released"):
            use()


def test_a_part_of_what_was_disowned_stays_usable(memory):
    with module() as whole:
        part = ok(cu.cuModuleGetFunction(whole, b"store"))
        handle = whole.disown()
    ok(launch(part, memory))
    assert stored(cu, memory)[0] == 1
    ok(cu.cuModuleUnload(handle))
