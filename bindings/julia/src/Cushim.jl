"""
The CUDA driver and NVRTC, on cushim's shims. Any task may use, close or drop any object.

`Cushim.LibCUDA`, `Cushim.LibNVRTC` and `Cushim.LibCushim` have every C function, type and constant.
[`Cushim.call`](@ref) passes this package's objects to them.
"""
module Cushim

export Buffer, Context, DeviceModule, Event, Graph, Kernel, Stream
export capture, compile, elapsed, enqueue, launch, record, reset!, synchronize
public CallError, ClosedError, CompileError, LibCUDA, LibCushim, LibNVRTC, Resource
public call, counts, device_count, flush_releases

include("library.jl")

const libcushim = build_library(joinpath(dirname(@__DIR__), "generated"))

include("../generated/cushim.jl")
include("../generated/cushim_cuda.jl")
include("../generated/cushim_nvrtc.jl")

using .LibCushim: cushim_ref
using .LibCUDA: CUresult
using .LibNVRTC: nvrtcResult

include("errors.jl")
include("resources.jl")
include("client.jl")
include("contexts.jl")
include("streams.jl")
include("buffers.jl")
include("kernels.jl")
include("graphs.jl")
include("nvrtc.jl")

function __init__()
    Libc.Libdl.dlopen(library_path(libcushim))
    return open_client()
end

end
