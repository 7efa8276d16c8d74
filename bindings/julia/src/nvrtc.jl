struct Program <: Resource
    owner::Owner
    handle::LibNVRTC.nvrtcProgram
end

"""
    compile(source; name = "kernel.cu", options = String[]) -> String

Compile CUDA C++ to PTX with NVRTC, or throw a [`CompileError`](@ref) with its log. It needs no GPU.
"""
function compile(source::AbstractString; name::AbstractString = "kernel.cu", options = String[])
    words = String[c_string(option) for option in options]
    owned = own(LibNVRTC.nvrtcProgram) do handle, ref
        checked(LibNVRTC.nvrtcCreateProgram_owned, handle, c_string(source), c_string(name), 0, C_NULL, C_NULL, ref)
    end
    program = Program(owned...)
    try
        status = scoped(nothing, program) do handle
            LibNVRTC.nvrtcCompileProgram(handle, length(words), words)
        end
        if status != LibNVRTC.NVRTC_SUCCESS
            LibCushim.cushim_clear_error()
            log = read_text(program, LibNVRTC.nvrtcGetProgramLogSize, LibNVRTC.nvrtcGetProgramLog)
            throw(CompileError(status, log))
        end
        return read_text(program, LibNVRTC.nvrtcGetPTXSize, LibNVRTC.nvrtcGetPTX)
    finally
        close(program)
    end
end

function read_text(program::Program, get_size, get_text)
    size = Ref{Csize_t}()
    call(get_size, nothing, program, size)
    bytes = zeros(UInt8, size[] + 1)
    call(get_text, nothing, program, bytes)
    return GC.@preserve bytes unsafe_string(pointer(bytes))
end
