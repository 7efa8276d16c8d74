"""
    DeviceModule(context, image)

Loaded code. The image is PTX as a string, such as [`compile`](@ref) gives, or the bytes of a cubin.
"""
struct DeviceModule <: Resource
    owner::Owner
    handle::LibCUDA.CUmodule
end

function DeviceModule(context::Context, image::Union{AbstractString, Vector{UInt8}})
    bytes = [image isa AbstractString ? codeunits(String(image)) : image; 0x00]
    owned = own(LibCUDA.CUmodule) do handle, ref
        call(LibCUDA.cuModuleLoadData_owned, context, handle, bytes, ref)
    end
    return DeviceModule(owned...)
end

"""
    Kernel(device_module, name)

A function of a module, which it keeps alive. Closing either closes both.
"""
struct Kernel <: Resource
    owner::Owner
    handle::LibCUDA.CUfunction
    name::String
    sizes::Union{Vector{Int}, Nothing} # of the parameters; a driver before 12.4 cannot tell
end

function Kernel(code::DeviceModule, name::AbstractString)
    return scoped(code, code) do handle
        kernel = Ref{LibCUDA.CUfunction}()
        checked(LibCUDA.cuModuleGetFunction, kernel, handle, c_string(name))
        Kernel(code.owner, kernel[], name, parameter_sizes(kernel[]))
    end
end

describe(kernel::Kernel) = kernel.name

function c_string(text::AbstractString)
    '\0' in text && throw(ArgumentError("a C string cannot hold a NUL: $(repr(text))"))
    return String(text)
end

function parameter_sizes(kernel::LibCUDA.CUfunction)
    LibCUDA.cushim_cuda_has("cuFuncGetParamInfo") == 0 && return nothing
    sizes, offset, size = Int[], Ref{Csize_t}(), Ref{Csize_t}()
    while (status = LibCUDA.cuFuncGetParamInfo(kernel, length(sizes), offset, size)) == 0
        push!(sizes, size[])
    end
    # That is how the driver says that there are no more.
    status == LibCUDA.CUDA_ERROR_INVALID_VALUE || check(LibCUDA.cuFuncGetParamInfo, status)
    LibCushim.cushim_clear_error()
    return sizes
end

function check_arguments(kernel::Kernel, values::Tuple)
    (; name, sizes) = kernel
    if !isbits(values)
        i = findfirst(!isbits, values)
        throw(ArgumentError("argument $i of $name is a $(typeof(values[i])), and no buffer or bits type"))
    end
    isnothing(sizes) && return
    if length(values) != length(sizes)
        throw(ArgumentError("$name takes $(length(sizes)) arguments, and was given $(length(values))"))
    end
    for (i, size) in enumerate(map(sizeof, values))
        size == sizes[i] && continue
        throw(ArgumentError("argument $i of $name must have $(sizes[i]) bytes, and $(typeof(values[i])) has $size"))
    end
    return
end

dimensions(x::Integer, y::Integer = 1, z::Integer = 1) = Cuint.((x, y, z))

"""
    launch(kernel, arguments...; grid = 1, block = 1, shared_bytes = 0, stream = nothing)

Queue a kernel. `grid` and `block` are integers, or tuples of up to three. A buffer is passed as its
address, and a bits value as it is: write `Int32(n)` for an `int`, and `2.0f0` for a `float`.
"""
function launch(
    kernel::Kernel,
    arguments::Vararg{Any, N};
    grid = 1,
    block = 1,
    shared_bytes = 0,
    stream::Union{Stream, Nothing} = nothing,
) where {N}
    shape = (dimensions(grid...)..., dimensions(block...)..., shared_bytes)
    return scoped(kernel, something(stream, C_NULL), arguments...) do handle, values...
        check_arguments(kernel, values)
        box = Ref(values)
        GC.@preserve box begin
            pointers = ntuple(i -> pointer_from_objref(box) + fieldoffset(typeof(values), i), Val(N))
            checked(LibCUDA.cuLaunchKernel, kernel.handle, shape..., handle, N == 0 ? C_NULL : Ref(pointers), C_NULL)
        end
        keep_foreign(arguments, handle)
    end
end
