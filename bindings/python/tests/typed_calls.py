"""Never run: test_docs.py gives it to mypy, which must refuse just the marked lines."""

from typing import assert_type

from cushim import Owned
from cushim import driver as plain
from cushim.raising import driver as cu
from cushim.raising import nvrtc, runtime

assert_type(plain.cuMemGetInfo(), tuple[cu.CUresult, int | None, int | None])
assert_type(plain.cuMemAlloc_owned(1)[1], Owned[cu.CUdeviceptr] | None)
assert_type(plain.cuMemHostRegister_owned(0, 1, 0)[1], Owned[int] | None)
assert_type(plain.cuGraphExecUpdate(0, 0)[1], cu.CUgraphExecUpdateResultInfo)
_, count = plain.cuDeviceGetCount()
range(count)  # type: ignore[arg-type]
if count is not None:
    range(count)

assert_type(cu.cuInit(Flags=0), None)
assert_type(cu.cuStreamQuery(0), bool)
assert_type(cu.cuMemGetInfo(), tuple[int, int])
assert_type(cu.cuMemAlloc_owned(1), Owned[plain.CUdeviceptr])
assert_type(cu.cuGraphExecUpdate(0, 0), cu.CUgraphExecUpdateResultInfo)
assert_type(cu.cuStreamGetCaptureInfo(0)[3], list[cu.CUgraphNode])
assert_type(cu.cuLogsDumpToFile(None, "log", 0), cu.CUlogIterator | None)
assert_type(nvrtc.nvrtcGetErrorString(nvrtc.nvrtcResult.NVRTC_SUCCESS), bytes)
assert_type(runtime.cudaEventQuery(0), bool)
assert_type(runtime.getLocalRuntimeVersion(), int)
assert_type(runtime.make_cudaPos(1, 2, 3), runtime.cudaPos)
cu.cuMemcpyHtoD(0, cu.cuMemAllocHost_owned(8).view(), 8)
cu.cuStreamQuery(cu.CUevent())  # type: ignore[arg-type]
cu.cuInit(flags=0)  # type: ignore[call-arg]
cu.cuNothing()  # type: ignore[attr-defined]
