"""
A C function failed. `status` is its `CUresult` or `nvrtcResult`, or `nothing` if cushim itself
refused. `explanation` is cushim's, and may be empty.
"""
struct CallError <: Exception
    name::Symbol
    status::Union{CUresult, nvrtcResult, Nothing}
    explanation::String
end

"The object was closed, or died with its context."
struct ClosedError <: Exception
    explanation::String
end

"NVRTC refused the source or the options. `log` is what it said."
struct CompileError <: Exception
    status::nvrtcResult
    log::String
end

function Base.showerror(io::IO, error::CallError)
    print(io, "CallError: ", error.name, " failed")
    isnothing(error.status) || print(io, " with ", error.status)
    isempty(error.explanation) || print(io, ": ", error.explanation)
    return
end

Base.showerror(io::IO, error::ClosedError) = print(io, "ClosedError: ", error.explanation)
Base.showerror(io::IO, error::CompileError) = print(io, "CompileError: ", error.status, '\n', error.log)

# The text is the OS thread's, so nothing may yield between a failure and this.
function take_explanation()
    explanation = unsafe_string(LibCushim.cushim_last_error())
    LibCushim.cushim_clear_error()
    return explanation
end

function check(f, status::Union{CUresult, nvrtcResult})
    status == 0 || throw(CallError(c_name(f), status, take_explanation()))
    return
end

function check(f, status::LibCushim.cushim_status)
    status == LibCushim.CUSHIM_OK && return
    status == LibCushim.CUSHIM_GONE && throw(ClosedError(take_explanation()))
    cause = LibCushim.cushim_last_library_status()
    throw(CallError(c_name(f), cause == 0 ? nothing : CUresult(cause), take_explanation()))
end

c_name(f) = Symbol(chopsuffix(String(nameof(f)), r"_owned|_closure"))

"Calls a C function, and throws unless it succeeds."
checked(f::F, arguments::Vararg{Any, N}) where {F, N} = check(f, framed(f, arguments...))

"Calls a C function. If check mode keeps stacks, it is told which of the user's lines led here."
function framed(f::F, arguments::Vararg{Any, N}) where {F, N}
    LibCushim.cushim_wants_frames() == 0 && return f(arguments...)
    set_frame()
    try
        return f(arguments...)
    finally
        LibCushim.cushim_set_frame(C_NULL, 0, C_NULL)
    end
end

@noinline function set_frame()
    frames = stacktrace()
    caller = findfirst(!is_internal, frames)
    isnothing(caller) && return
    (; file, line, func) = frames[caller]
    return LibCushim.cushim_set_frame(file, line, func) # symbols, which are never freed
end

function is_internal(frame)
    file = String(frame.file)
    return startswith(file, @__DIR__) || endswith(file, ".jl") && !isabspath(file) # as Base's files are named
end
