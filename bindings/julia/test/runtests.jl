# Runs the named files, or all, on the driver that CUSHIM_CUDA_LIBRARY names, or else on the machine's own.

using Cushim
using Cushim: CallError, ClosedError, CompileError, LibCUDA, LibCushim, LibNVRTC
using Serialization
using Test

if !haskey(ENV, "CUSHIM_CUDA_LIBRARY") && LibCUDA.cuInit(0) != LibCUDA.CUDA_SUCCESS
    @info "Skipped: there is no GPU, and CUSHIM_CUDA_LIBRARY does not name the simulator"
    exit(77)
end

include("support.jl")

const files = isempty(ARGS) ? ["lint", "objects", "work", "collector", "processes", "stress"] : ARGS

@testset "Cushim" verbose = true begin
    @testset "$name" for name in files
        include("$name.jl")
        test_that_nothing_is_left()
    end
end
