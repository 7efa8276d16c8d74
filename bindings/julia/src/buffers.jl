"""
    Buffer{T}(context, undef, length)
    Buffer(context, array)

Device memory for elements of a bits type. If the device is full, the collector runs first.
"""
struct Buffer{T} <: Resource
    owner::Owner
    handle::LibCUDA.CUdeviceptr
    length::Int
    device::LibCUDA.CUdevice
end

function Buffer{T}(context::Context, ::UndefInitializer, length::Integer) where {T}
    isbitstype(T) || throw(ArgumentError("a buffer cannot hold $T, which is not a bits type"))
    length >= 0 || throw(ArgumentError("a buffer cannot have the length $length"))
    bytes = Base.checked_mul(Int(length), Base.elsize(Vector{T}))
    owner, handle = own(LibCUDA.CUdeviceptr) do handle, ref
        call(LibCUDA.cuMemAlloc_owned, context, handle, max(bytes, 1), ref) # the driver refuses 0
    end
    return Buffer{T}(owner, handle, length, context.device)
end

function Buffer(context::Context, array::AbstractArray{T}) where {T}
    return copyto!(Buffer{T}(context, undef, length(array)), convert(Array{T}, array))
end

Base.length(buffer::Buffer) = buffer.length
Base.eltype(::Type{Buffer{T}}) where {T} = T
Base.sizeof(buffer::Buffer{T}) where {T} = length(buffer) * Base.elsize(Vector{T})
describe(buffer::Buffer) = "$(length(buffer)) elements"

function Base.deepcopy_internal(::Buffer, ::IdDict)
    throw(ArgumentError("deepcopy cannot copy device memory: make a Buffer, and use copyto!"))
end

"""
    copyto!(destination, source; stream = nothing)

Copy between a buffer and an `Array` or another buffer. The destination must have room.

With no stream, it uses the default stream and returns when the copy is done. With one, it queues the
copy, and the stream or the captured graph keeps the array alive: do not resize it meanwhile.
"""
function Base.copyto!(to::Buffer{T}, from::Array{T}; stream = nothing) where {T}
    return transfer(LibCUDA.cuMemcpyHtoDAsync, to, from, stream, to, from)
end

function Base.copyto!(to::Array{T}, from::Buffer{T}; stream = nothing) where {T}
    return transfer(LibCUDA.cuMemcpyDtoHAsync, to, from, stream, from, to)
end

function Base.copyto!(to::Buffer{T}, from::Buffer{T}; stream = nothing) where {T}
    return transfer(LibCUDA.cuMemcpyDtoDAsync, to, from, stream, to, nothing)
end

function transfer(f, to, from, stream::Union{Stream, Nothing}, buffer, array)
    length(from) <= length(to) || throw(BoundsError(to, 1:length(from)))
    bytes = sizeof(from)
    scoped(something(stream, buffer), to, from, something(stream, C_NULL)) do target, source, handle
        queue() = checked(f, target, source, bytes, handle)
        if isnothing(stream)
            queue()
            checked(LibCUDA.cuStreamSynchronize, handle)
        else
            isnothing(array) ? queue() : keeping(queue, array, handle)
            keep_foreign((to, from), handle)
        end
    end
    return to
end

"Runs `queue()`, and keeps the array until the stream has done that work."
function keeping(queue, array, stream::LibCUDA.CUstream)
    # The second is the array's present memory, which a resize would let go of.
    ref = own_value((array, Base.cconvert(Ptr{eltype(array)}, array)))
    try
        queue()
        keep(ref, stream)
    finally
        LibCushim.cushim_release_later(ref)
    end
    return
end

"Makes an object outlive the stream's present work. Failing that, it waits for the work."
function keep(ref::cushim_ref, stream)
    LibCushim.cushim_keep(ref, stream) == LibCushim.CUSHIM_OK && return
    LibCushim.cushim_clear_error()
    return checked(LibCUDA.cuStreamSynchronize, stream)
end

"Keeps the buffers of other devices than the current one, since a release waits only for its own context."
function keep_foreign(operands::Tuple, stream)
    device = current_device()
    map(it -> it isa Buffer && it.device != device && keep(ref_of(it.owner), stream), operands)
    return
end

"""
    Array(buffer; stream = nothing)

The buffer's elements, once the stream has done its work.
"""
function Base.Array(buffer::Buffer{T}; stream = nothing) where {T}
    # The driver would wait too, but without letting other tasks run.
    isnothing(stream) || synchronize(stream)
    array = copyto!(Vector{T}(undef, length(buffer)), buffer; stream)
    isnothing(stream) || synchronize(stream)
    return array
end
