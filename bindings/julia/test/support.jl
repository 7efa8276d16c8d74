"The simulator's controls. It runs no PTX, so the tests' one kernel has a stand-in."
module Simulator

using Base.Libc.Libdl

const path = get(ENV, "CUSHIM_CUDA_LIBRARY", "")
const is_used = haskey(ENV, "CUSHIM_CUDA_LIBRARY") &&
    !isnothing(dlsym(dlopen(path), :cushim_sim_table; throw_error = false))

fail_next(name, status) = @ccall path.cushim_sim_fail(name::Cstring, 1::UInt64, status::Cint)::Cint
set_memory(bytes) = @ccall path.cushim_sim_set_device_memory(bytes::UInt64)::Cint
wait_idle() = @ccall gc_safe = true path.cushim_sim_wait_idle(10_000::Cint)::Cint

"Stops the next thread that makes the call, before it has any effect."
hold(name) = @ccall path.cushim_sim_hold(name::Cstring, 1::UInt64, 0::Cint)::Cint
is_held(hold) = 1 == @ccall gc_safe = true path.cushim_sim_wait_held(hold::Cint, 10_000::Cint)::Cint
resume(hold) = @ccall path.cushim_sim_resume(hold::Cint)::Cint

function counts()
    result = Ref{NTuple{5, UInt64}}()
    @ccall path.cushim_sim_count((-1)::Cint, result::Ptr{Cvoid})::Cint
    return NamedTuple{(:created, :live, :freed, :reclaimed, :invalid_frees)}(result[])
end

live() = is_used ? counts().live : 0

struct Launch
    # cushim_sim_launch, with the parameters of `scale`
    name::NTuple{128, UInt8}
    grid::NTuple{3, UInt32}
    block::NTuple{3, UInt32}
    shared_bytes::UInt32
    parameter_bytes::UInt32
    stream::UInt64
    context::UInt64
    x::UInt64
    by::Float32
end

function last_launch()
    count = @ccall path.cushim_sim_launch_count()::UInt64
    bytes = zeros(UInt8, 1024)
    @ccall path.cushim_sim_get_launch((count - 1)::UInt64, bytes::Ptr{Cvoid})::Cint
    return reinterpret(Launch, bytes[1:sizeof(Launch)])[1]
end

function scale(launch::Ptr{Launch}, ::Ptr{Cvoid})
    (; x, by, block) = unsafe_load(launch)
    values = @ccall path.cushim_sim_bytes(x::UInt64, (4 * block[1])::UInt64)::Ptr{Float32}
    values == C_NULL && return Cint(700) # CUDA_ERROR_ILLEGAL_ADDRESS
    for i in 1:block[1]
        unsafe_store!(values, unsafe_load(values, i) * by, i)
    end
    return Cint(0)
end

if is_used
    @ccall path.cushim_sim_set_device_count(2::Cint)::Cint
    stand_in = @cfunction(scale, Cint, (Ptr{Launch}, Ptr{Cvoid}))
    @ccall path.cushim_sim_set_kernel("scale"::Cstring, stand_in::Ptr{Cvoid}, C_NULL::Ptr{Cvoid})::Cint
end

end

const scale_ptx = """
.version 7.0
.target sm_50
.address_size 64
.visible .entry scale(.param .u64 x, .param .f32 by)
{
    .reg .u32 %i;
    .reg .u64 %address;
    .reg .f32 %by, %value;
    mov.u32 %i, %tid.x;
    ld.param.u64 %address, [x];
    ld.param.f32 %by, [by];
    mad.wide.u32 %address, %i, 4, %address;
    ld.f32 %value, [%address];
    mul.f32 %value, %value, %by;
    st.f32 [%address], %value;
    ret;
}
"""

scale_kernel(context) = Kernel(DeviceModule(context, scale_ptx), "scale")

"Runs a test with a new context. Being a function, it leaves nothing rooted afterwards."
function scenario(@nospecialize(body), name; simulator = false, threads = 1)
    @testset "$name" begin
        if simulator && !Simulator.is_used || Threads.nthreads() < threads
            @info "Skipped: $name needs $(simulator ? "the simulator and " : "")$threads threads"
            @test_skip false
        else
            body(Context())
        end
    end
    return
end

"Collects until `done()`. A drop on one of the driver's threads may make more garbage."
function collect_until(done)
    return :ok ==
        timedwait(5; pollint = 0.01) do
            GC.gc()
            Cushim.flush_releases()
            done()
        end
end

function test_that_nothing_is_left()
    left() = (; Cushim.counts()..., boxes = length(Cushim.boxes), in_driver = Simulator.live())
    Threads.@threads :static for _ in 1:Threads.nthreads()
        # an idle thread holds on to its last task
    end
    collect_until(() -> all(iszero, left()))
    return @test filter(!iszero, left()) == (;)
end

"The exception that `f()` throws."
function thrown(f)
    try
        f()
    catch error
        return error
    end
    return
end
