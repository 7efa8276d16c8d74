# A plain call through the generated module, against a bare `ccall` of the same function in the driver.
# The two take turns, and each time is the best of its rounds.

using Cushim
using Cushim: LibCUDA
using Printf

const driver = get(ENV, "CUSHIM_CUDA_LIBRARY", "libcuda.so.1")
const calls, rounds = 200_000, 50

function nanoseconds(f::F, result) where {F}
    start = time_ns()
    for _ in 1:calls
        f(result)
    end
    return (time_ns() - start) / calls
end

function compare(name, ours, bare, result; target = "")
    ours(result) == bare(result) == 0 || error("$name failed")
    times = [(nanoseconds(ours, result), nanoseconds(bare, result)) for _ in 1:rounds]
    best, best_bare = minimum(first, times), minimum(last, times)
    return @printf("%-42s %10.1f %10.1f %6.2fx %7s\n", name, best, best_bare, best / best_bare, target)
end

bare_current(context) = ccall((:cuCtxGetCurrent, driver), Cint, (Ptr{LibCUDA.CUcontext},), context)
bare_flags(flags) = ccall((:cuCtxGetFlags, driver), Cint, (Ptr{Cuint},), flags)
bare_safe_flags(flags) = @ccall gc_safe = true driver.cuCtxGetFlags(flags::Ptr{Cuint})::Cint

@printf("%-42s %10s %10s %7s %7s\n", "Call", "cushim, ns", "ccall, ns", "Cost", "Target")
# `compare` prints, which may yield. That is harmless here, since the one task stays on its thread.
Cushim.scoped(Context()) do
    compare("cuCtxGetCurrent", LibCUDA.cuCtxGetCurrent, bare_current, Ref{LibCUDA.CUcontext}(); target = "1.10x")
    compare("cuCtxGetFlags, which is gc_safe", LibCUDA.cuCtxGetFlags, bare_flags, Ref{Cuint}(); target = "1.10x")
    compare("the same, against a gc_safe ccall", LibCUDA.cuCtxGetFlags, bare_safe_flags, Ref{Cuint}())
end
